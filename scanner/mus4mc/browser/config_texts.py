"""The texts that open tracks in other browsers: a UCSC hub, an IGV desktop session and a JBrowse 2 config."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

from mus4mc.browser.drawing import Kind, plain_label
from mus4mc.model.card import SCALE


class Listing(NamedTuple):
    """A track, as these files list it. Paths are relative to their folder."""

    name: str
    caption: str
    kind: Kind
    has_bars: bool
    format: str
    path: str
    tabix: str | None = None
    columns: str = "6"  # of a bigBed, as a hub states them
    is_large: bool = False  # text that is too much to read whole


def _address(path: str) -> str:
    return quote(os.fsencode(path))


def _hub_track(number: int, track: Listing) -> str:
    if not track.has_bars:
        track_type = f"bigBed {track.columns}"
        display = "visibility dense" if track.kind == Kind.CALLS else "visibility pack"
    else:
        track_type = "bigWig 0 1"
        scale = "autoScale off\nviewLimits 0:1" if track.kind.is_probability else "autoScale on\nalwaysZero on"
        display = f"visibility full\nwindowingFunction mean\n{scale}"
    return (
        f"track mus4mc{number}\ntype {track_type}\nbigDataUrl {_address(track.path)}\n"
        f"shortLabel {plain_label(track.name)}\nlongLabel {plain_label(track.caption)}\n"
        f"color {track.kind.colour}\npriority {number}\n{display}"
    )


def hub(tracks: Sequence[Listing], assembly: str, two_bit: str | None, locus: str) -> str:
    """With `two_bit`, the hub brings its own assembly."""
    genome = f"genome {assembly}"
    if two_bit:
        genome += f"\ntwoBitPath {two_bit}\norganism {assembly}\ndescription {assembly}\ndefaultPos {locus}"
    head = "hub mus4mc\nshortLabel mus4mc\nlongLabel Cytosine scores from mus4mc\nuseOneFile on\nemail none"
    return "\n\n".join([head, genome, *(_hub_track(*numbered) for numbered in enumerate(tracks, 1))]) + "\n"


def igv_session(tracks: Sequence[Listing], fasta: str, locus: str) -> str:
    """No index is named: IGV does not look for it relative to the session, but finds it beside its track."""
    session = ElementTree.Element("Session", genome=fasta, locus=locus, version="8")
    resources = ElementTree.SubElement(session, "Resources")
    panel = ElementTree.SubElement(session, "Panel", name="DataPanel")
    for track in tracks:
        resource = ElementTree.SubElement(resources, "Resource", path=track.path)
        element = ElementTree.SubElement(panel, "Track", id=track.path, name=plain_label(track.caption))
        element.set("color", track.kind.colour)
        if track.has_bars and not (track.format == "bed" and track.is_large):
            if track.format == "bed":  # the fourth column is the probability; IGV reads a bedGraph whole
                resource.set("type", "bedgraph")
            element.set("autoScale", str(not track.kind.is_probability).lower())
            ElementTree.SubElement(element, "DataRange", minimum="0.0", baseline="0.0", maximum="1.0", type="LINEAR")
        elif track.kind in (Kind.GENES, Kind.REGIONS):
            element.set("displayMode", "EXPANDED")
    ElementTree.indent(session)
    return ElementTree.tostring(session, "unicode", xml_declaration=True) + "\n"


def _location(path: str) -> dict[str, str]:
    return {"uri": _address(path), "locationType": "UriLocation"}


def _jbrowse_adapter(track: Listing) -> dict[str, Any]:
    family = track.format[0].upper() + track.format[1:]
    if not track.tabix:
        return {"type": f"{family}Adapter", f"{track.format}Location": _location(track.path)}
    index = {"location": _location(track.tabix), "indexType": track.tabix.rpartition(".")[2].upper()}
    return {"type": f"{family}TabixAdapter", f"{track.format}GzLocation": _location(track.path), "index": index}


def _jbrowse_track(number: int, track: Listing, assembly: str) -> dict[str, Any]:
    displays = []
    if track.has_bars:
        axis = {"type": "LinearWiggleDisplay", "displayId": f"mus4mc{number}-axis", "minScore": 0}
        if track.kind.is_probability:
            axis["maxScore"] = SCALE if track.format == "bed" else 1  # of a BED it plots the score column
        displays.append(axis)
    return {
        "type": "QuantitativeTrack" if track.has_bars else "FeatureTrack",
        "trackId": f"mus4mc{number}",
        "name": plain_label(track.caption),
        "assemblyNames": [assembly],
        "adapter": _jbrowse_adapter(track),
        "displays": displays,
    }


def jbrowse_config(tracks: Sequence[Listing], assembly: str, fasta: str) -> str:
    sequence = {
        "type": "IndexedFastaAdapter",
        "fastaLocation": _location(fasta),
        "faiLocation": _location(f"{fasta}.fai"),
    }
    if fasta.endswith(".gz"):
        sequence |= {"type": "BgzipFastaAdapter", "gziLocation": _location(f"{fasta}.gzi")}
    reference = {"type": "ReferenceSequenceTrack", "trackId": f"{assembly}-sequence", "adapter": sequence}
    entries = [_jbrowse_track(number, track, assembly) for number, track in enumerate(tracks, 1)]
    return json.dumps({"assemblies": [{"name": assembly, "sequence": reference}], "tracks": entries}, indent=1) + "\n"
