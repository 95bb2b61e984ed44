"""The tracks and the genome that a browser is to show, checked against each other."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.browser.annotations import Annotation, RegionFile, read_bigbed_regions, read_regions
from mus4mc.browser.gene_models import Region, merge_spans
from mus4mc.browser.scan_tracks import SMALL_FILE, ScanTrack, is_scan_row
from mus4mc.errors import Mus4mcError, UsageError, quote_first
from mus4mc.inputs.contig_names import ContigMatcher, restyle
from mus4mc.inputs.genome import open_genome
from mus4mc.inputs.intervals import parse_region
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import reading
from mus4mc.io.writing import to_bytes
from mus4mc.tracks.bigbed_reader import BigBedReader
from mus4mc.tracks.formats import FORMATS, format_of
from mus4mc.tracks.reader import LARGE_TEXT, open_track
from mus4mc.tracks.tabix_check import index_of

WHOLE_GENOME = "all"  # IGV's name for that view
_LINES_TO_LOOK_AT = 10  # enough to see past a track line and comments
_FIRST_VIEW = 5000  # bases
_BED_ROW = re.compile(r"(\S+)\s+(\d+)\s+(\d+)")  # its first three columns
_MARGIN_AROUND_BASE = 50
_MARGIN_AROUND_GENE = 0.1  # of its length


class Locus(NamedTuple):
    contig: int
    start: int
    end: int


def _track_format(path: PathLike) -> str | None:
    """Return None for a file that can only hold regions, such as a GTF."""
    if not Path(path).is_file():
        raise Mus4mcError(f"cannot read {path}: no such file")
    try:
        return format_of(path)
    except UsageError:
        return None


def _holds_regions(path: PathLike, track_format: str) -> bool:
    """Tell a BED or bigBed file of the user's own from one that a scan wrote."""
    first_rows: Sequence[Sequence[str]] = []  # from the fourth column on
    if track_format == "bed":
        with reading(path) as file:
            first_rows = [line.rstrip("\n").split("\t")[3:] for line in islice(file, _LINES_TO_LOOK_AT)]
    elif track_format == "bigBed":
        with BigBedReader(path) as reader:
            first_rows = [row[2:] for row in reader.rows(*first)] if (first := reader.first_record()) else []
    return bool(first_rows) and not any(map(is_scan_row, first_rows))


def _open(path: PathLike, track_format: str | None, feature: str | None, opened: ExitStack) -> ScanTrack | RegionFile:
    if track_format is None:
        return read_regions(path, feature)
    size, is_indexed = Path(path).stat().st_size, not FORMATS[track_format].is_text or index_of(path) is not None
    if size > LARGE_TEXT and not is_indexed:
        raise Mus4mcError(f"{path} is too large for a browser without an index; use .bw, .bb, or bgzip and tabix")
    holds_regions = _holds_regions(path, track_format)
    if holds_regions and not (is_indexed and size > SMALL_FILE):
        return read_bigbed_regions(path) if track_format == "bigBed" else read_regions(path, None)
    try:
        reader = opened.enter_context(open_track(path))
    except Mus4mcError:
        if track_format != "bed" or is_indexed:
            raise
        return read_regions(path, None)  # a scan's rows that were sorted by score, say
    return ScanTrack(reader, track_format, holds_regions)


class TrackSet(ExitStack):
    """Holds the tracks open until its `with` block ends."""

    def __init__(
        self,
        tracks: PathLike | Sequence[PathLike],
        genome: PathLike,
        feature: str | None,
        contig_names: str | None,
        aliases: PathLike | None,
        circular: str | Sequence[str],
    ) -> None:
        super().__init__()
        paths = [tracks] if isinstance(tracks, str | os.PathLike) else list(tracks)
        if not paths:
            raise UsageError("give at least one track")
        formats = [_track_format(path) for path in paths]
        self.genome = open_genome(genome, circular=circular)
        self.names = list(restyle(self.genome.names, contig_names, aliases))  # as the scan's tracks spell them
        self.contigs = ContigMatcher(self.names, genome, also=self.genome.names)
        with ExitStack() as opened:
            files = [_open(*named, feature, opened) for named in zip(paths, formats, strict=True)]
            is_circle = self._circles(files)
            self.tracks = [
                file if isinstance(file, ScanTrack) else Annotation(file, self.contigs, self.genome.lengths, is_circle)
                for file in files
            ]
            self._adopt_spellings()
            self.push(opened.pop_all())

    def _circles(self, files: Sequence[ScanTrack | RegionFile]) -> NDArray[np.bool_]:
        """Return whether each contig is circular, by the genome or by the scan that wrote a track."""
        is_circle = self.genome.circular.copy()
        scanned = [name for file in files if isinstance(file, ScanTrack) for name in file.circles]
        is_circle[[contig for contig in map(self.contigs.find, scanned) if contig is not None]] = True
        return is_circle

    def _adopt_spellings(self) -> None:
        """Name contigs as the tracks do, since not every browser knows that 1 is chr1."""
        spelled: dict[int, str] = {}
        for track in self.tracks:
            names = track.place_on(self.contigs, self.genome.lengths) if isinstance(track, ScanTrack) else {}
            for contig, name in names.items():
                if spelled.setdefault(contig, name) != name:
                    other = spelled[contig]
                    raise Mus4mcError(f"{track.path} calls a contig {name!r} that another track calls {other!r}")
        self.names = [spelled.get(contig, name) for contig, name in enumerate(self.names)]
        self.contigs = ContigMatcher(self.names, self.contigs.owner, also=self.genome.names)

    def fasta_index(self, names: Sequence[str]) -> bytes:
        """Return a .fai that has these names in place of our numbers, and no empty contig."""
        with reading(self.genome.fai) as file:
            rows = [line.partition("\t")[2] for line in file]
        named = zip(names, rows, self.genome.lengths, strict=True)
        return to_bytes("".join(f"{name}\t{row}" for name, row, length in named if length))

    def text_of(self, locus: Locus) -> str:
        return f"{self.names[locus.contig]}:{locus.start + 1}-{locus.end}"

    def means_whole_genome(self, text: str) -> bool:
        return text.lower() == WHOLE_GENOME and text not in self.names

    def first_locus(self, wanted: str | None) -> Locus:
        """Return the wanted locus, or else where the first track that has any record begins."""
        if wanted:
            return self.find(wanted)
        places = (place for track in self.tracks if (place := track.first_place()))
        contig, start = next(places, (int(self.genome.lengths.argmax()), 0))
        return self._within_contig(contig, start, start + _FIRST_VIEW)

    def find(self, text: str) -> Locus:
        """Return the locus of a region as samtools or BED writes it, of one base, or of a gene or region by name."""
        if row := _BED_ROW.fullmatch(text.strip()):
            text = f"{{{row[1]}}}:{int(row[2]) + 1}-{row[3]}"
        try:
            contig, start, end = parse_region(text, self.contigs)
        except Mus4mcError as error:
            if locus := self._find_name(text.strip()):
                return locus
            if any(isinstance(track, Annotation) for track in self.tracks) and not isinstance(error, UsageError):
                complaint = self.contigs.complaint(text.rpartition(":")[0] or text)
                raise Mus4mcError(f"no gene or region is named {text!r}, and {complaint}") from error
            raise
        length = int(self.genome.lengths[contig])
        if start >= length:
            raise Mus4mcError(f"{text!r} lies past the end of {self.names[contig]!r}, which has {length:,} bases")
        if start and end is None and not text.rstrip().endswith("-"):  # browsers centre on it, unlike samtools
            return self._within_contig(contig, start - _MARGIN_AROUND_BASE, start + 1 + _MARGIN_AROUND_BASE)
        return self._within_contig(contig, start, end or length)

    def _within_contig(self, contig: int, start: int, end: int) -> Locus:
        return Locus(contig, max(start, 0), min(end, int(self.genome.lengths[contig])))

    def _find_name(self, name: str) -> Locus | None:
        found: list[tuple[int, Region]] = []
        for track in self.tracks:
            found += track.named(name) if isinstance(track, Annotation) else []
        # Fly has genes whose names differ only in case.
        same_case = [(contig, region) for contig, region in found if name in (region.name, *region.synonyms)]
        places = []
        for contig, named in groupby(sorted(same_case or found, key=itemgetter(0)), itemgetter(0)):
            spans = merge_spans((region.start, region.end) for _, region in named)
            crosses_origin = len(spans) == 2 and (spans[0][0], spans[1][1]) == (0, self.genome.lengths[contig])
            places += [Locus(contig, *span) for span in (spans[1:] if crosses_origin else spans)]
        if len(places) > 1:
            raise UsageError(
                f"{name!r} is in {len(places)} places; choose one: {quote_first(map(self.text_of, places))}"
            )
        if not places:
            return None
        contig, start, end = places[0]
        margin = max(round(_MARGIN_AROUND_GENE * (end - start)), 1)
        return self._within_contig(contig, start - margin, end + margin)
