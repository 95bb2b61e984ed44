"""Genes and other regions that are shown beside a scan's tracks. They are held in memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.browser.drawing import MOST_SHAPES, Kind, Shape, merged_marks, plain_label
from mus4mc.browser.gene_models import GeneModels, Region, region_of_interval
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.gff import is_gene, is_transcript
from mus4mc.inputs.intervals import Interval, Intervals, is_gff, iter_gff, read_intervals
from mus4mc.inputs.regions import place_intervals
from mus4mc.io.paths import PathLike
from mus4mc.sequence.bases import Positions
from mus4mc.tracks.bigbed import PLACE_COLUMNS, Columns, Row
from mus4mc.tracks.bigbed_reader import BigBedReader
from mus4mc.tracks.reader import LAST_POSITION

BED12_COLUMNS: Columns = (
    *PLACE_COLUMNS,
    ("string", "name", "Name"),
    ("uint", "score", "Not used"),
    ("char[1]", "strand", "Strand"),
    ("uint", "thickStart", "Start of the coding part"),
    ("uint", "thickEnd", "End of the coding part"),
    ("uint", "reserved", "Not used"),
    ("int", "blockCount", "Number of exons"),
    ("int[blockCount]", "blockSizes", "Lengths of the exons"),
    ("int[blockCount]", "chromStarts", "Starts of the exons, counted from chromStart"),
)
_MOST_ROWS = 50  # regions that overlap more deeply than this share the last row


class RegionFile(NamedTuple):
    path: PathLike
    regions: list[Region]
    kind: Kind
    circles: dict[str, int]  # the length of each contig that the file calls circular

    def intervals(self) -> Intervals:
        def column(name: str) -> list[Any]:
            return [getattr(region, name) for region in self.regions]

        lines, starts, ends = (np.array(column(name), np.int64) for name in ("line", "start", "end"))
        strands = np.array(column("strand"))
        return Intervals(self.path, lines, column("contig"), starts, ends, column("name"), strands, [], self.circles)


def _of_intervals(path: PathLike, intervals: Iterable[Interval]) -> RegionFile:
    regions = [region_of_interval(interval) for interval in intervals]
    return RegionFile(path, regions, Kind.GENES if any(region.exons for region in regions) else Kind.REGIONS, {})


def read_regions(path: PathLike, feature: str | None) -> RegionFile:
    """Read BED, GTF or GFF. With `feature`, take only the GTF or GFF rows of that type, each by itself."""
    if not is_gff(path):
        return _of_intervals(path, read_intervals(path, with_fields=True))
    if feature:
        intervals = read_intervals(path, feature)
        kind = Kind.GENES if is_gene(feature) or is_transcript(feature) else Kind.REGIONS
        return _of_intervals(path, intervals)._replace(kind=kind, circles=intervals.circles)
    models = GeneModels(iter_gff(path))
    if transcripts := models.transcripts():
        return RegionFile(path, transcripts, Kind.GENES, models.circles)
    return RegionFile(path, models.all_rows(), Kind.REGIONS, models.circles)


def read_bigbed_regions(path: PathLike) -> RegionFile:
    with BigBedReader(path) as reader:
        rows: list[Any] = [(contig, *row) for contig in reader.names for row in reader.rows(contig, 0, LAST_POSITION)]
    intervals = []
    for number, row in enumerate(rows, 1):
        contig, start, end, *columns = row
        name, _, strand = (*columns, ".", ".", ".")[:3]
        strand = strand if strand in ("+", "-") else "."
        intervals.append(Interval(number, contig, start, end, name, strand, list(map(str, row))))
    return _of_intervals(path, intervals)


def _rows_without_overlap(regions: list[Region]) -> list[int]:
    """Give each region the first row that is free where it starts."""
    free_from = [0] * _MOST_ROWS
    rows = []
    for region in regions:
        row = next((row for row, start in enumerate(free_from) if start <= region.start), _MOST_ROWS - 1)
        free_from[row] = region.end
        rows.append(row)
    return rows


def _exon_shape(start: int, end: int, coding: tuple[int, int] | None) -> Shape:
    """igv.js draws the parts of an exon that do not code thinner."""
    if coding is None or end <= coding[0] or start >= coding[1]:
        return {"start": start, "end": end, "utr": True}
    return {"start": start, "end": end, "cdStart": max(start, coding[0]), "cdEnd": min(end, coding[1])}


def _shape(region: Region, row: int) -> Shape:
    shape = {"start": region.start, "end": region.end, "name": region.name, "strand": region.strand, "row": row}
    shape["exons"] = [_exon_shape(start, end, region.coding) for start, end in region.exons]
    shape["synonyms"] = [name for name in dict.fromkeys(region.synonyms) if name != region.name]
    return shape


class _OnContig:
    def __init__(self, regions: list[Region]) -> None:
        self.regions = sorted(regions, key=lambda region: (region.start, -region.end))
        self.starts = np.array([region.start for region in self.regions], np.int64)
        self.ends = np.array([region.end for region in self.regions], np.int64)
        self.rows = _rows_without_overlap(self.regions)


class Annotation:
    """Regions placed on the genome. Those that lie off it are left out, with a warning."""

    def __init__(
        self, file: RegionFile, contigs: ContigMatcher, lengths: Positions, is_circle: NDArray[np.bool_]
    ) -> None:
        self.path, self.kind = Path(file.path).absolute(), file.kind
        self.caption = f"{self.path.name}: {self.kind}"
        placed = place_intervals(file.intervals(), contigs, lengths, is_circle)
        by_contig = defaultdict(list)
        for (contig, start, end), owner, shift in zip(
            placed.stretches, placed.owners.tolist(), placed.shifts.tolist(), strict=True
        ):
            by_contig[contig].append(file.regions[owner].part(start, end, shift))
        self._on_contig = {contig: _OnContig(by_contig[contig]) for contig in sorted(by_contig)}

    def first_place(self) -> tuple[int, int] | None:
        """Return the contig and start of the first region."""
        return next(((contig, placed.regions[0].start) for contig, placed in self._on_contig.items()), None)

    def shapes(self, contig: int, start: int, end: int, bases_per_pixel: float, merge: bool) -> list[Shape]:
        if (placed := self._on_contig.get(contig)) is None:
            return []
        inside = np.flatnonzero((placed.starts < end) & (placed.ends >= start))
        if merge or len(inside) > MOST_SHAPES:
            return merged_marks(placed.starts[inside], placed.ends[inside], bases_per_pixel)
        return [_shape(placed.regions[number], placed.rows[number]) for number in inside.tolist()]

    def named(self, name: str) -> Iterator[tuple[int, Region]]:
        """Yield the contig of each region that has this name and the region."""
        for contig, placed in self._on_contig.items():
            for region in placed.regions:
                if region.is_called(name):
                    yield contig, region

    def bed12_rows(self) -> Iterator[Row]:
        """Yield the regions in order, for other browsers."""
        for contig, placed in self._on_contig.items():
            for region in placed.regions:
                exons = region.exons or [(region.start, region.end)]
                thick = region.coding or (region.start, region.start if region.exons else region.end)
                sizes = ",".join(str(end - start) for start, end in exons)
                offsets = ",".join(str(start - region.start) for start, _ in exons)
                columns = (plain_label(region.name), 0, region.strand, *thick, 0, len(exons), sizes, offsets)
                yield contig, region.start, region.end, "\t".join(map(str, columns))
