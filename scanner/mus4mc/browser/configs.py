"""Write a folder that opens tracks in other browsers."""

import logging
import os
import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mus4mc.browser import config_texts
from mus4mc.browser.annotations import BED12_COLUMNS, Annotation
from mus4mc.browser.assemblies import KNOWN_ASSEMBLIES, recognise_assembly
from mus4mc.browser.config_texts import Listing
from mus4mc.browser.drawing import Kind, readable
from mus4mc.browser.earlier_files import is_from_earlier_release
from mus4mc.browser.own_files import Content, write_own_files
from mus4mc.browser.scan_tracks import ScanTrack
from mus4mc.browser.track_set import TrackSet
from mus4mc.browser.two_bit import write_two_bit
from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.io.paths import INDEX_SUFFIXES, PathLike
from mus4mc.io.writing import PendingFile
from mus4mc.tracks.bigbed import check_contigs, write_bigbed
from mus4mc.tracks.records import Contigs

log = logging.getLogger(__name__)

_HUB, _SESSION, _JBROWSE = "hub.txt", "igv_session.xml", "jbrowse.json"
_GENOME = "mus4mc-genome"
_NOT_IN_ASSEMBLY_NAME = re.compile(r"[^A-Za-z0-9_.-]")


def _copy(source: Path, out: PendingFile) -> None:
    with source.open("rb") as file:
        shutil.copyfileobj(file, out)


class _Folder:
    """Gathers each file's content, by name."""

    def __init__(self, path: Path, track_set: TrackSet) -> None:
        self.path, self._set = path, track_set
        self.contents: dict[str, Content] = {}
        self.listings: list[Listing] = []
        self.hub_listings: list[Listing] = []

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path.parent.resolve() / path.name, self.path)

    def add_fasta(self) -> str:
        """A copy, not a link: IGV would follow a link, and write an index of its own beside the user's file."""
        genome = self._set.genome
        block_index = genome.gzi.read_bytes()
        name = f"{_GENOME}.fa.gz" if block_index else f"{_GENOME}.fa"
        if self.path / name != genome.readable:
            self.contents[name] = partial(_copy, genome.readable)
        self.contents[f"{name}.fai"] = self._set.fasta_index(self._set.names)
        if block_index:
            self.contents[f"{name}.gzi"] = block_index
        return name

    def add_two_bit(self) -> str:
        name = f"{_GENOME}.2bit"
        self.contents[name] = partial(write_two_bit, genome=self._set.genome, names=self._set.names)
        return name

    def add_scan_track(self, track: ScanTrack) -> None:
        if track.is_text and not track.tabix and any(Path(f"{track.path}{end}").exists() for end in INDEX_SUFFIXES):
            raise Mus4mcError(f"the index beside {track.path} is of another file, and IGV would trust it; remove it")
        path, tabix = self._relative(track.path), self._relative(track.tabix) if track.tabix else None
        listing = Listing(track.path.name, track.caption, track.kind, track.has_bars, track.format, path, tabix)
        self.listings.append(listing._replace(is_large=track.widest_view is not None))
        if track.is_text:
            log.warning("%s is left out of the hub, which takes only .bw and .bb", track.path.name)
        else:
            self.hub_listings.append(listing._replace(columns="3 +") if track.kind == Kind.REGIONS else listing)

    def add_annotation(self, number: int, track: Annotation) -> None:
        """Write the regions as the page shows them, since users' files come in forms that other browsers refuse."""
        text, binary = f"mus4mc-track{number}.bed", f"mus4mc-track{number}.bb"
        contigs = Contigs(self._set.names, self._set.genome.lengths)
        check_contigs(binary, contigs)
        rows = list(track.bed12_rows())
        self.contents[text] = "".join(
            f"{contigs.names[contig]}\t{start}\t{end}\t{rest}\n" for contig, start, end, rest in rows
        )
        self.contents[binary] = partial(write_bigbed, contigs=contigs, columns=BED12_COLUMNS, rows=iter(rows))
        listing = Listing(track.path.name, track.caption, track.kind, False, "bed", text)
        self.listings.append(listing)
        self.hub_listings.append(listing._replace(format="bigBed", path=binary, columns="12"))


def _hosted_assembly(track_set: TrackSet, given: str | None) -> str | None:
    """Return the name under which UCSC has the genome, if it has."""
    recognised = recognise_assembly(track_set.names, track_set.genome.lengths)
    if given is None:
        return recognised
    if not given or _NOT_IN_ASSEMBLY_NAME.search(given):
        raise UsageError(f"--assembly must be a name such as mm39 or GCF_000001635.27, not {given!r}")
    if given in KNOWN_ASSEMBLIES and recognised not in (None, given):
        raise UsageError(f"--assembly is {given}, but the contigs have the lengths of {recognised}")
    return given


def write_browser_files(
    tracks: PathLike | Sequence[PathLike],
    genome: PathLike,
    directory: PathLike,
    *,
    assembly: str | None = None,
    locus: str | None = None,
    feature: str | None = None,
    circular: str | Sequence[str] = (),
    contig_names: str | None = None,
    aliases: PathLike | None = None,
) -> list[Path]:
    """Write a UCSC hub, an IGV session and a JBrowse 2 config, and return their paths.

    They name a scan's tracks by relative paths. No file is replaced unless this function wrote it.
    """
    if directory == "":
        raise UsageError("the folder's name is empty; is a shell variable unset?")
    with TrackSet(tracks, genome, feature, contig_names, aliases, circular) as track_set:
        wants_whole_genome = track_set.means_whole_genome(locus or "")
        start = readable(track_set.text_of(track_set.first_locus(None if wants_whole_genome else locus)))
        hosted = _hosted_assembly(track_set, assembly)
        folder = _Folder(Path(directory).resolve(), track_set)
        for number, track in enumerate(track_set.tracks, 1):
            if isinstance(track, ScanTrack):
                folder.add_scan_track(track)
            else:
                folder.add_annotation(number, track)
        fasta, two_bit = folder.add_fasta(), None if hosted else folder.add_two_bit()
        name = hosted or _NOT_IN_ASSEMBLY_NAME.sub("_", track_set.genome.source.name.split(".")[0]) or "assembly"
        texts = {
            _HUB: config_texts.hub(folder.hub_listings, name, two_bit, start),
            _SESSION: config_texts.igv_session(folder.listings, fasta, "All" if wants_whole_genome else start),
            _JBROWSE: config_texts.jbrowse_config(folder.listings, name, fasta),
        }
        inputs = [genome, aliases, *(track.path for track in track_set.tracks)]
        is_ours = partial(is_from_earlier_release, track_set=track_set)
        write_own_files(folder.path, texts | folder.contents, inputs, is_ours)
    if not hosted:
        log.info("the hub holds the genome itself; if UCSC hosts it, give its name there with --assembly")
    return [folder.path / name for name in texts]
