"""Turn the rows of an annotation file into things to draw: transcripts with their exons, or plain regions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mus4mc.inputs.gff import gff_attribute, gff_name, is_gene, is_transcript
from mus4mc.inputs.intervals import GffRow, Interval

Span = tuple[int, int]
Key = tuple[str, str | None]  # a contig, and an identifier that holds within it
_NAMING_ATTRIBUTES = ("Name", "gene_name", "gene", "gene_id", "transcript_id", "transcript_name", "locus_tag", "ID")
_PART_OF_TRANSCRIPT = re.compile(r"exon|CDS|.*UTR|(start|stop)_codon", re.I)
_ENSEMBL_ADDITIONS = re.compile(r"^(?:gene:|transcript:)|^(ens[a-z]+\d+)\.\d+$")
_BED12_TAIL = re.compile(r"(\d+)\t(\d+)\t[^\t]*\t\d+\t([\d,]+)\t([\d,]+)")


@dataclass(slots=True)
class Region:
    """A transcript, a gene that has none, or any other interval."""

    line: int
    contig: str
    start: int
    end: int
    name: str  # written beside it
    strand: str
    synonyms: tuple[str, ...] = ()  # it is found by these too
    exons: list[Span] = field(default_factory=list)  # in order and apart, from its start to its end
    coding: Span | None = None

    def is_called(self, name: str) -> bool:
        """Case does not matter, nor what Ensembl adds to an identifier: `gene:` before it, or a version after it."""
        wanted = name.casefold()
        for own in map(str.casefold, (self.name, *self.synonyms)):
            if wanted in own and wanted in (own, _ENSEMBL_ADDITIONS.sub(r"\1", own)):
                return True
        return False

    def part(self, start: int, end: int, shift: int) -> "Region":
        """Return what lies between `start` and `end`, once the region has been moved `shift` bases to the left."""
        if (start, end, shift) == (self.start, self.end, 0):
            return self

        def moved(span: Span) -> Span:
            return min(max(span[0] - shift, start), end), min(max(span[1] - shift, start), end)

        exons = [exon for exon in map(moved, self.exons) if exon[0] < exon[1]]
        if exons:
            start, end = exons[0][0], exons[-1][1]
        return replace(self, start=start, end=end, exons=exons, coding=self.coding and moved(self.coding))


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def region_of_interval(interval: Interval) -> Region:
    """A BED row of twelve columns brings its exons."""
    region = Region(*interval[:6])
    if tail := _BED12_TAIL.fullmatch("\t".join(interval.fields[6:12])):
        sizes, offsets = (map(int, filter(None, column.split(","))) for column in (tail[3], tail[4]))
        blocks = zip(offsets, sizes, strict=False)
        exons = merge_spans((region.start + offset, region.start + offset + size) for offset, size in blocks)
        if exons and (exons[0][0], exons[-1][1]) == (region.start, region.end):  # bedMethyl has other numbers there
            thick_start, thick_end = max(int(tail[1]), region.start), min(int(tail[2]), region.end)
            region.exons, region.coding = exons, (thick_start, thick_end) if thick_start < thick_end else None
    return region


def _region_of_row(row: GffRow) -> Region:
    synonyms = tuple(name for key in _NAMING_ATTRIBUTES if (name := gff_attribute(row.attributes, key)))
    return Region(row.line, row.contig, row.start, row.end, gff_name(row.attributes, "gene"), row.strand, synonyms)


def _identity(row: GffRow) -> tuple[str | None, list[str]]:
    """Return the identifier by which other rows refer to a row, and those of its parents."""
    own, parents = gff_attribute(row.attributes, "ID"), gff_attribute(row.attributes, "Parent")
    if own or parents or (gene := gff_attribute(row.attributes, "gene_id")) is None:
        return own, parents.split(",") if parents else []
    if is_gene(row.type):
        return gene, []
    # GTF has neither attribute, and some files give every bacterial gene the same transcript_id.
    transcript = f"{gene}\t{gff_attribute(row.attributes, 'transcript_id')}"
    return (transcript, [gene]) if is_transcript(row.type) else (None, [transcript])


@dataclass(slots=True)
class _Parts:
    """The exons and coding stretches of one transcript."""

    first_row: GffRow  # names a transcript that has no row of its own
    spans: list[Span] = field(default_factory=list)
    coding: list[Span] = field(default_factory=list)

    def give_to(self, region: Region) -> None:
        region.exons = merge_spans(self.spans)
        region.start, region.end = region.exons[0][0], region.exons[-1][1]
        if self.coding:
            region.coding = (min(start for start, _ in self.coding), max(end for _, end in self.coding))


class _Entry(NamedTuple):
    region: Region
    key: Key
    parent: Key
    is_genic: bool


class GeneModels:
    """The rows of a GTF or GFF file. They may come in any order, so nothing is joined until all have been read."""

    def __init__(self, rows: Iterable[GffRow]) -> None:
        self.circles: dict[str, int] = {}  # the length of each contig that the file calls circular
        self._entries: list[_Entry] = []
        self._parts: dict[Key, _Parts] = {}
        for row in rows:
            own, parents = _identity(row)
            if parents and _PART_OF_TRANSCRIPT.fullmatch(row.type):
                for parent in parents:
                    self._take_part(row, (row.contig, parent))
            else:
                self._take_whole(row, (row.contig, own), (row.contig, parents[0] if parents else None))

    def _take_part(self, row: GffRow, transcript: Key) -> None:
        if (parts := self._parts.get(transcript)) is None:
            parts = self._parts[transcript] = _Parts(row)
        parts.spans.append((row.start, row.end))
        if row.type in ("CDS", "stop_codon"):
            parts.coding.append((row.start, row.end))

    def _take_whole(self, row: GffRow, key: Key, parent: Key) -> None:
        if row.start == 0 and gff_attribute(row.attributes, "Is_circular") == "true":
            self.circles[row.contig] = row.end
        is_genic = is_gene(row.type) or is_transcript(row.type) or row.type == "CDS"
        self._entries.append(_Entry(_region_of_row(row), key, parent, is_genic))

    def all_rows(self) -> list[Region]:
        return [entry.region for entry in self._entries]

    def transcripts(self) -> list[Region]:
        """Return the transcripts under their genes' names, and the genes that have none."""
        entries = [entry for entry in self._entries if entry.is_genic or entry.key in self._parts]
        by_key = {entry.key: entry.region for entry in entries if entry.key[1] is not None}
        for key, parts in self._parts.items():
            if key not in by_key:
                by_key[key] = _region_of_row(parts.first_row)
                gene = (key[0], gff_attribute(parts.first_row.attributes, "gene_id"))
                entries.append(_Entry(by_key[key], key, gene, True))
            parts.give_to(by_key[key])
        parents = {entry.parent for entry in entries if entry.parent in by_key and entry.parent != entry.key}
        drawn = []
        for region, key, parent, _ in entries:
            if gene_region := by_key.get(parent):
                region.name, region.synonyms = gene_region.name, (*region.synonyms, *gene_region.synonyms)
            if region.exons or key not in parents:
                drawn.append(region)
        return drawn
