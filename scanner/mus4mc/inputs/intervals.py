"""Intervals from BED, GTF and GFF files and from typed regions. All come out zero-based and half-open."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc import defaults
from mus4mc.errors import Mus4mcError, UsageError, quote_first
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.gff import gff_attribute, gff_name, is_gene
from mus4mc.inputs.interval_table import IntervalTable
from mus4mc.inputs.table import MISSING, Rows, whole_number
from mus4mc.io.paths import PathLike
from mus4mc.sequence.bases import Positions

log = logging.getLogger(__name__)

_STRAND_OF_SIGN = np.array([".", "+", "-"])
_WHOLE_CONTIG_TYPES = ("region", "chromosome", "contig", "plasmid", "source", "databank_entry")


class Interval(NamedTuple):
    line: int
    contig: str
    start: int
    end: int
    name: str
    strand: str  # "+", "-" or "."
    fields: list[str]  # the row's cells, if they were asked for


@dataclass(frozen=True)
class Intervals:
    """The intervals of a file, in its order, as columns. Iterating gives an `Interval` for each."""

    path: PathLike
    lines: Positions
    contigs: list[str]
    starts: Positions
    ends: Positions
    names: list[str]
    strands: NDArray[np.str_]
    fields: list[list[str]] = field(default_factory=list)
    circles: dict[str, int] = field(default_factory=dict)  # the length of each contig that a GFF calls circular
    unread_strand: str = ""  # where a BED file has something else in the strand's column
    anchors: Positions | None = None  # for windows around starts: the first base of the interval that each came from

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[Interval]:
        fields = self.fields or [[]] * len(self)
        places = (self.lines.tolist(), self.contigs, self.starts.tolist(), self.ends.tolist())
        return map(Interval, *places, self.names, self.strands.tolist(), fields)

    def around_starts(self, upstream: int, downstream: int) -> "Intervals":
        """Return a window around the 5' end of each interval. It may reach past a contig's ends, even below 0."""
        if self.unread_strand:
            raise Mus4mcError(f"{self.unread_strand}; windows need +, - or . (for none) there")
        minus = self.strands == "-"
        starts = np.where(minus, self.ends - downstream, self.starts - upstream)
        anchors = np.where(minus, self.ends - 1, self.starts)
        return replace(self, starts=starts, ends=starts + upstream + downstream, anchors=anchors)


class GffRow(NamedTuple):
    line: int
    contig: str
    start: int
    end: int
    strand: str
    type: str
    attributes: str  # column 9 as it is written: see `gff_attribute`


def is_gff(path: PathLike) -> bool:
    """Tell GTF and GFF from BED by a file's first rows."""
    return IntervalTable(path).is_gff


def types_of(rows: Rows) -> tuple[list[str], Positions]:
    """Return the different types of GTF or GFF rows, and each row's index among them."""
    types, indexes = rows.column(2).distinct()
    is_missing = np.array([name != "." and bool(MISSING.fullmatch(name)) for name in types], bool)
    rows.refuse(is_missing[indexes], "the row's type is missing")
    return types, indexes


def _gff_rows(table: IntervalTable, is_wanted: Callable[[str], bool], counts: Counter[str]) -> Iterator[GffRow]:
    """Yield the rows of the wanted types, and count those of each type."""
    for rows in table.gff_rows():
        types, type_of = types_of(rows)
        counts.update(dict(zip(types, np.bincount(type_of).tolist(), strict=True)))
        wanted = np.array([is_wanted(name) for name in types], bool)[type_of]
        rows, type_of = rows[wanted], type_of[wanted]
        contigs, contig_of = table.contigs(rows)
        starts, ends, signs = table.spans(rows)
        yield from map(
            GffRow,
            rows.lines.tolist(),
            map(contigs.__getitem__, contig_of.tolist()),
            starts.tolist(),
            ends.tolist(),
            _STRAND_OF_SIGN[signs].tolist(),
            map(types.__getitem__, type_of.tolist()),
            table.attributes(rows),
        )


def iter_gff(path: PathLike, types: Callable[[str], bool] | None = None) -> Iterator[GffRow]:
    """Yield the rows of a GTF or GFF file: all, or those whose type passes `types`."""
    if not (table := IntervalTable(path)).is_gff:
        raise Mus4mcError(f"{path} is not GTF or GFF")
    return _gff_rows(table, types or (lambda _: True), Counter())


def _read_features(table: IntervalTable, feature: str) -> Intervals:
    def is_feature(row_type: str) -> bool:
        return is_gene(row_type) if feature.lower() == "gene" else row_type.lower() == feature.lower()

    features, names, circles = [], [], {}
    counts: Counter[str] = Counter()
    for row in _gff_rows(table, lambda name: is_feature(name) or name in _WHOLE_CONTIG_TYPES, counts):
        if (gff_attribute(row.attributes, "Is_circular") or "").lower() == "true" and row.start == 0:
            circles[row.contig] = row.end
        if is_feature(row.type):
            features.append(row[:5])
            names.append(gff_name(row.attributes, row.type))
    others = quote_first((name for name, _ in counts.most_common() if not is_feature(name)), 8)
    if not features:
        raise Mus4mcError(f"{table.path} has no feature of type {feature!r}; choose one of {others} with --feature")
    if others:
        skipped = counts.total() - len(features)
        log.info("%s: rows of type %s: %d; skipped %d of type %s", table.path, feature, len(features), skipped, others)
    lines, contigs, starts, ends, strands = zip(*features, strict=True)
    places = (np.array(lines), list(contigs), np.array(starts), np.array(ends))
    return Intervals(table.path, *places, names, np.array(strands), circles=circles)


def _read_bed(table: IntervalTable, with_fields: bool) -> Intervals:
    blocks, contigs, names, fields = [], [], [], []
    for rows in table.bed_rows():
        blocks.append((rows.lines, *table.spans(rows)))
        different, contig_of = table.contigs(rows)
        contigs += [different[index] for index in contig_of.tolist()]
        name_column = table.columns.get("name")
        if name_column is None or not (rows.widths > name_column).any():
            names += ["."] * len(rows)
        else:
            names += [name.replace("\t", " ") or "." for name in rows.column(name_column).texts()]
        if with_fields:
            fields += [row.cells for row in rows]
    lines, starts, ends, signs = map(np.concatenate, zip(*blocks, strict=True))
    columns = (lines, contigs, starts, ends, names, _STRAND_OF_SIGN[signs], fields)
    return Intervals(table.path, *columns, unread_strand=table.unread_strand)


def read_intervals(
    path: PathLike, feature: str = defaults.FEATURE, *, with_fields: bool = False, with_strands: bool = True
) -> Intervals:
    """Read the rows of a BED file or a table, or the rows of one type of a GTF or GFF file. There is at least one.

    `with_fields` also keeps all cells of each row of a BED file or table. Unless `with_strands`, no row has a strand,
    whatever its cell holds.
    """
    table = IntervalTable(path)
    if not with_strands:
        table.ignore_strands()
    return _read_features(table, feature) if table.is_gff else _read_bed(table, with_fields)


def parse_region(text: str, contigs: ContigMatcher) -> tuple[int, int, int | None]:
    """Read `name`, `name:from` or `name:from-to` as samtools does: one-based, and `{name}` quotes a name."""
    text = text.strip()
    name, _, span = text.rpartition(":")
    if quoted := re.fullmatch(r"\{(.*)\}(?::(.*))?", text):
        name, span = quoted[1], quoted[2] or "1"
    elif (whole := contigs.find(text if " " not in text else "")) is not None:
        if name and contigs.find(name) is not None:
            raise UsageError(f"region {text!r} is ambiguous: write {{{text}}} or {{{name}}}:{span}")
        return whole, 0, None
    if (contig := contigs.find(name or text)) is None:
        raise Mus4mcError(f"region {text!r}: {contigs.complaint(name or text)}")
    first, _, last = (part.strip() for part in span.replace("\N{EN DASH}", "-").partition("-"))
    start, end = whole_number(first), whole_number(last)
    if start is None or (last and end is None):
        raise UsageError(f"region {text!r}: the coordinates must be whole numbers, as in chr1:1,000-2,000")
    if end is not None and end < start:
        raise UsageError(f"region {text!r} ends before it starts")
    return contig, max(start - 1, 0), end
