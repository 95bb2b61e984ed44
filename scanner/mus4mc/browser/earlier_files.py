"""Recognise the files of mus4mc 0.1.0, which kept no checksums of them, by their fixed wording."""

import re
from pathlib import Path

from mus4mc.browser.own_files import sha256_of
from mus4mc.browser.track_set import TrackSet

_HUB = (
    r"hub mus4mc\nshortLabel mus4mc\nlongLabel Cytosine scores from mus4mc\nuseOneFile on\nemail none\n\ngenome \S+\n"
    r"(\ntrack mus4mc\d+\ntype bigWig 0 1\nbigDataUrl \S+\nshortLabel (.+)\nlongLabel \2\nvisibility full\n"
    r"windowingFunction mean\nautoScale (on\nalwaysZero on|off\nviewLimits 0:1)\n)*"
)
_SESSION = (
    r"<\?xml .*\n"
    r'<Session genome="mus4mc-genome\.fa(\.gz)?" locus="[^"]+" version="8">\n'
    r'( +(</?Resources>|<Resource path="[^"]+"( index="[^"]+")? />|<Panel name="DataPanel">|</Panel>|</Track>'
    r'|<Track id="[^"]+" name="[^"]+"( autoScale="\w+">| />)'
    r'|<DataRange minimum="0.0" baseline="0.0" maximum="1.0" type="LINEAR" />)\n)+</Session>\n'
)
_JBROWSE = (
    r'(?=(?s:.*)"uri": "mus4mc-genome\.fa)'
    r'( *([][{},]+|"trackId": "(mus4mc\d+|\S+-sequence)",|"[^" ]+",?|"(assemblies|name|sequence|type|adapter|uri|tracks'
    r'|\w+Location|location|locationType|assemblyNames|displays|displayId|index|indexType)": .*'
    r'|"minScore": 0,?|"maxScore": 1)\n)+'
)
_WORDING = {"hub.txt": _HUB, "igv_session.xml": _SESSION, "jbrowse.json": _JBROWSE}
_LARGEST_TEXT = 1 << 20


def _has_our_wording(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST_TEXT:
        return False
    return re.fullmatch(_WORDING[path.name], path.read_text(errors="replace")) is not None


def is_from_earlier_release(path: Path, track_set: TrackSet) -> bool:
    """A genome's file counts only beside our session, and only if what will replace it says the same."""
    if path.name in _WORDING:
        return _has_our_wording(path)
    if not path.is_file() or not _has_our_wording(path.with_name("igv_session.xml")):
        return False
    genome = track_set.genome
    if path.suffix in (".fa", ".gz"):
        return path.samefile(genome.source) or sha256_of(path) == sha256_of(genome.readable)
    indexes = {".fai": track_set.fasta_index(track_set.names), ".gzi": genome.gzi.read_bytes()}
    return not path.is_symlink() and path.read_bytes() == indexes.get(path.suffix)
