"""Files that open tracks in other browsers: a UCSC hub, an IGV desktop session and a JBrowse 2 config."""

import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from mus4mc.browser.track_set import Track, TrackSet, open_track_set
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import check_outputs, write_whole

log = logging.getLogger(__name__)

_ASSEMBLY_BY_LONGEST_CONTIG = {195_154_279: "mm39", 195_471_971: "mm10"}
Relative = Callable[[Path], str]


def _label(text: str) -> str:
    """Hubs cannot escape anything, and browsers may show a label as HTML, so keep only plain characters."""
    return re.sub(r"[^A-Za-z0-9_. +-]", "_", text)


def _hub(track_set: TrackSet, assembly: str, relative: Relative) -> str:
    stanzas = [
        "hub mus4mc\nshortLabel mus4mc\nlongLabel Cytosine scores from mus4mc\nuseOneFile on\nemail none",
        f"genome {assembly}",
    ]
    for number, track in enumerate(track_set.tracks, 1):
        if track.format != "bigWig":
            log.warning("%s is left out of the hub, which takes only bigWig", track.path.name)
            continue
        scale = "autoScale on\nalwaysZero on" if track.is_density else "autoScale off\nviewLimits 0:1"
        label = _label(track.path.name)
        stanzas.append(
            f"track mus4mc{number}\ntype bigWig 0 1\nbigDataUrl {quote(os.fsencode(relative(track.path)))}\n"
            f"shortLabel {label}\nlongLabel {label}\nvisibility full\nwindowingFunction mean\n{scale}"
        )
    return "\n\n".join(stanzas) + "\n"


def _igv_session(track_set: TrackSet, fasta: Path, relative: Relative) -> str:
    session = ElementTree.Element("Session", genome=relative(fasta), locus=track_set.locus_text, version="8")
    resources = ElementTree.SubElement(session, "Resources")
    panel = ElementTree.SubElement(session, "Panel", name="DataPanel")
    for track in track_set.tracks:
        path = relative(track.path)
        ElementTree.SubElement(
            resources, "Resource", {"path": path} | ({"index": relative(track.tabix)} if track.tabix else {})
        )
        element = ElementTree.SubElement(panel, "Track", id=path, name=_label(track.path.name))
        if track.format != "bed":
            element.set("autoScale", str(track.is_density).lower())
            ElementTree.SubElement(element, "DataRange", minimum="0.0", baseline="0.0", maximum="1.0", type="LINEAR")
    ElementTree.indent(session)
    return ElementTree.tostring(session, "unicode", xml_declaration=True) + "\n"


def _jbrowse(track_set: TrackSet, assembly: str, fasta: Path, relative: Relative) -> str:
    def location(path: Path | str) -> dict[str, str]:
        return {"uri": quote(os.fsencode(relative(Path(path)))), "locationType": "UriLocation"}

    def adapter(track: Track) -> dict[str, Any]:
        kind = track.format[0].upper() + track.format[1:]
        if not track.tabix:
            return {"type": f"{kind}Adapter", f"{track.format}Location": location(track.path)}
        index = {"location": location(track.tabix), "indexType": track.tabix.suffix[1:].upper()}
        return {"type": f"{kind}TabixAdapter", f"{track.format}GzLocation": location(track.path), "index": index}

    tracks = []
    for number, track in enumerate(track_set.tracks, 1):
        kind = "FeatureTrack" if track.format == "bed" else "QuantitativeTrack"
        entry = {"type": kind, "trackId": f"mus4mc{number}", "name": _label(track.path.name)}
        axis = {"type": "LinearWiggleDisplay", "displayId": f"mus4mc{number}-axis", "minScore": 0}
        displays = [] if track.format == "bed" else [axis | ({} if track.is_density else {"maxScore": 1})]
        tracks.append(entry | {"assemblyNames": [assembly], "adapter": adapter(track), "displays": displays})
    sequence = {
        "type": "IndexedFastaAdapter",
        "fastaLocation": location(fasta),
        "faiLocation": location(f"{fasta}.fai"),
    }
    if fasta.suffix == ".gz":
        sequence |= {"type": "BgzipFastaAdapter", "gziLocation": location(f"{fasta}.gzi")}
    reference = {"type": "ReferenceSequenceTrack", "trackId": f"{assembly}-sequence", "adapter": sequence}
    return json.dumps({"assemblies": [{"name": assembly, "sequence": reference}], "tracks": tracks}, indent=1) + "\n"


def write_browser_files(
    tracks: PathLike | Sequence[PathLike],
    genome: PathLike,
    directory: PathLike,
    *,
    assembly: str | None = None,
    locus: str | None = None,
    contig_names: str | None = None,
    aliases: PathLike | None = None,
) -> list[Path]:
    """Write the three files, and return their paths. They name the tracks by relative paths."""
    track_set, folder = open_track_set(tracks, genome, locus, contig_names, aliases), Path(directory).resolve()
    known = _ASSEMBLY_BY_LONGEST_CONTIG.get(int(track_set.genome.lengths.max()))
    assembly = _label(assembly or known or track_set.genome.source.name.split(".")[0] or "genome").replace(" ", "_")

    def relative(path: Path) -> str:
        return os.path.relpath(path.parent.resolve() / path.name, folder)

    # Browsers look for an index beside the FASTA, and the user's folder is not ours to write in.
    block_index = track_set.genome.gzi.read_bytes()
    fasta = folder / f"mus4mc-genome.fa{'.gz' * bool(block_index)}"
    texts = {
        folder / "hub.txt": _hub(track_set, assembly, relative),
        folder / "igv_session.xml": _igv_session(track_set, fasta, relative),
        folder / "jbrowse.json": _jbrowse(track_set, assembly, fasta, relative),
    }
    indexes = {Path(f"{fasta}.fai"): track_set.fasta_index()} | (
        {Path(f"{fasta}.gzi"): block_index} if block_index else {}
    )
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs([*texts, *indexes], [genome, aliases])
    if fasta != track_set.genome.source:
        fasta.unlink(missing_ok=True)
        if track_set.genome.readable == track_set.genome.source:
            fasta.symlink_to(relative(track_set.genome.source))
        else:
            shutil.copyfile(track_set.genome.readable, fasta)  # the cache may be emptied
    for path in (*texts, *indexes):
        write_whole(path, texts.get(path) or indexes[path])
    return list(texts)
