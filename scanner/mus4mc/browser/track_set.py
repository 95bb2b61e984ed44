"""The tracks and the genome that a browser is to show, checked against each other."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.inputs.contig_names import ContigMatcher, restyle
from mus4mc.inputs.genome import Genome, open_genome
from mus4mc.inputs.intervals import parse_region
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import reading
from mus4mc.io.writing import to_bytes
from mus4mc.tracks import Output
from mus4mc.tracks.reader import LARGE_TEXT, index_of, open_track

_FIRST_VIEW = 5000
WIDEST_TEXT_VIEW = 1_000_000


class Track(NamedTuple):
    path: Path
    format: str
    tabix: Path | None
    is_density: bool
    first_record: tuple[str, int, int] | None
    contig_names: list[str]


def _describe(path: PathLike) -> Track:
    track_format, file = Output.named(path).format, Path(path).absolute()
    if track_format != "bigWig" and file.is_file() and file.stat().st_size > LARGE_TEXT and not index_of(file):
        raise Mus4mcError(f"{path} is too large for a browser without an index as new as itself; write .bw or .gz")
    with open_track(path) as reader:
        return Track(file, track_format, index_of(file), reader.is_density(), reader.first_record(), reader.names)


def _as_the_tracks_spell_them(contigs: ContigMatcher, tracks: list[Track]) -> list[str]:
    """Not every browser knows that 1 is chr1."""
    spelled: dict[int, str] = {}
    for track in tracks:
        for name in track.contig_names:
            if (contig := contigs.find(name)) is not None and spelled.setdefault(contig, name) != name:
                raise Mus4mcError(f"{track.path} calls a contig {name!r} that another track calls {spelled[contig]!r}")
    return [spelled.get(contig, name) for contig, name in enumerate(contigs.names)]


class TrackSet(NamedTuple):
    tracks: list[Track]
    genome: Genome
    names: list[str]  # of the contigs, as the tracks spell them
    locus: tuple[str, int, int]

    def fasta_index(self) -> bytes:
        """Return a .fai with the contigs' names in place of our numbers."""
        with reading(self.genome.fai) as file:
            rows = [line.partition("\t")[2] for line in file]
        named = zip(self.names, rows, self.genome.lengths, strict=True)
        return to_bytes("".join(f"{name}\t{row}" for name, row, length in named if length))

    @property
    def locus_text(self) -> str:
        return f"{self.locus[0]}:{self.locus[1] + 1}-{self.locus[2]}"


def open_track_set(
    tracks: PathLike | Sequence[PathLike],
    genome: PathLike,
    locus: str | None,
    contig_names: str | None,
    aliases: PathLike | None,
) -> TrackSet:
    described = [_describe(path) for path in (tracks if isinstance(tracks, list | tuple) else [tracks])]  # type: ignore[arg-type]
    if not described:
        raise UsageError("give at least one track")
    opened = open_genome(genome)
    contigs = ContigMatcher(restyle(opened.names, contig_names, aliases), genome)
    names = _as_the_tracks_spell_them(contigs, described)
    start: tuple[int, int, int | None] = (int(opened.lengths.argmax()), 0, _FIRST_VIEW)
    for track in reversed(described):
        if first := track.first_record:
            if (contig := contigs.find(first[0])) is None:
                raise Mus4mcError(f"{track.path}: {contigs.complaint(first[0])}; give the scan's --contig-names")
            start = (contig, first[1], first[1] + _FIRST_VIEW)
    contig, low, high = parse_region(locus, contigs) if locus else start
    length = int(opened.lengths[contig])
    return TrackSet(described, opened, names, (names[contig], min(low, length - 1), min(high or length, length)))
