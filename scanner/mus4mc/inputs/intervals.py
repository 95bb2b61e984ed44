"""Intervals from BED, GTF and GFF files and from typed regions. All come out zero-based and half-open."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from mus4mc.errors import Mus4mcError, UsageError, quote_first
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.io.paths import PathLike, extension
from mus4mc.io.reading import read_text

_WHOLE_NUMBER = re.compile(r"[0-9]{1,15}|[0-9]{1,3}(,[0-9]{3}){1,4}")
_NUMBER_LIKE = re.compile(r"[-+.]?[0-9]|#|(na|n/a|nan|null)$", re.I)
_NOT_DATA = re.compile(r'[\s,;"]*($|#|(track|browser)(\s+[a-zA-Z]|\s*$))')
_BED_TITLES = [
    re.compile(title, re.I)
    for title in (
        r"chr|chrom|chromosome([ _]?name)?|contig|seq_?(id|names?)",
        r"(chrom)?start",
        r"(chrom)?end|stop",
        "name",
        "score",
        "strand",
    )
]
_MOST_TITLE_ROWS = 20
_FEATURE_NAMES = [re.compile(rf'(?:^|;)\s*{key}[ =]"?([^";]+)') for key in ("gene_name", "Name", "gene_id", "ID")]


Rows = list[tuple[int, list[str]]]  # the number of a line, and its fields


class Interval(NamedTuple):
    line: int
    contig: str
    start: int
    end: int
    fields: list[str]  # the whole row
    name: str
    strand: str  # "+", "-" or "."


def _coordinate(text: str) -> int | None:
    return int(text.replace(",", "")) if _WHOLE_NUMBER.fullmatch(text) else None


def _has_coordinates(fields: list[str]) -> bool:
    return len(fields) >= 3 and bool(_WHOLE_NUMBER.fullmatch(fields[1]) and _WHOLE_NUMBER.fullmatch(fields[2]))


def _split_bed(line: str) -> list[str]:
    """Take the first separator that yields coordinates, or else the one that yields most fields."""
    plain = line.split("\t")
    if _has_coordinates(plain) and '"' not in line and " " not in line:
        return plain
    tabs, semicolons, commas = ([cell.strip() for cell in next(csv.reader([line], delimiter=d))] for d in "\t;,")
    for cells in (tabs, semicolons):  # even with bad numbers: spaces would cut "12 500" into two good ones
        if len(cells) >= 3 and all(map(_NUMBER_LIKE.match, cells[1:3])) and not _has_coordinates(cells[0].split()):
            return cells
    ways = [[word.strip('"') for word in line.split()], commas, tabs, semicolons]
    return next(filter(_has_coordinates, ways), tabs if len(tabs) >= 3 else max(ways, key=len))


def _data_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.startswith("##FASTA"):
            return
        if not _NOT_DATA.match(line):
            yield number, line


def _follow_header(path: PathLike, rows: Rows) -> Rows:
    """Where a header names the columns, put them in BED's order, and drop it with what stands above it."""
    for at, (_, header) in enumerate(rows[:_MOST_TITLE_ROWS]):
        places = [next((i for i, cell in enumerate(header) if title.fullmatch(cell)), None) for title in _BED_TITLES]
        if None not in places[:3]:
            rows = rows[at + 1 :]
            break
        if _has_coordinates(header):
            return rows
    else:
        return rows
    for line, fields in rows[:1]:
        if len(fields) == len(header) + 1 and fields[0].isdecimal() and _has_coordinates(fields[1:]):
            raise Mus4mcError(f"{path}, line {line}: a column has no title; if it holds row numbers, remove it")
    if all(place in (None, i) for i, place in enumerate(places)):
        return rows
    if places[3] is None and (after_end := (places[2] or 0) + 1) not in places:
        places[3] = after_end
    return [
        (line, ["" if place is None or place >= len(fields) else fields[place] for place in places])
        for line, fields in rows
    ]


def _skip_title(rows: Rows) -> Rows:
    """Drop a title and a header row, but never a row that may be data gone wrong."""
    first = next((i for i, (_, fields) in enumerate(rows) if _has_coordinates(fields)), len(rows))
    wordy = [not any(map(_NUMBER_LIKE.match, fields[1:3])) for _, fields in rows[:first]]
    headers = [i for i in range(first) if wordy[i] and len(list(filter(None, rows[i][1]))) >= 3]
    start = headers[-1] + 1 if headers and first < len(rows) else 0
    while start < first and wordy[start]:
        start += 1
    return rows[start:]


def _interval(path: PathLike, line: int, fields: list[str], columns: tuple[int, int], first: int) -> tuple[int, int]:
    start, end = _coordinate(fields[columns[0]]), _coordinate(fields[columns[1]])
    if start is None or end is None:
        bad = fields[columns[start is not None]]
        raise Mus4mcError(f"{path}, line {line}: the coordinate {bad!r} is not a whole number written out in full")
    if not 0 <= start - first <= end:
        raise Mus4mcError(f"{path}, line {line}: {start} to {end} is not an interval")
    return start - first, end


def _strand(fields: list[str], column: int) -> str:
    return fields[column] if len(fields) > column and fields[column] in ("+", "-") else "."


def read_bed(path: PathLike) -> list[Interval]:
    lines = list(_data_lines(path))
    try:
        rows = _skip_title(_follow_header(path, [(number, _split_bed(line)) for number, line in lines]))
    except csv.Error as error:
        raise Mus4mcError(f"{path} is not a BED file: {error}") from error
    if lines and not rows:
        raise Mus4mcError(f"{path}, line {lines[0][0]}: this is not BED: no row has a contig, a start and an end")
    intervals = []
    for line, fields in rows:
        if len(fields) < 3:
            raise Mus4mcError(f"{path}, line {line}: a BED row needs a contig, a start and an end")
        span = _interval(path, line, fields, (1, 2), 0)
        name = fields[3] if len(fields) > 3 and fields[3] else "."
        intervals.append(Interval(line, fields[0], *span, fields, name, _strand(fields, 5)))
    return intervals


def iter_gff(path: PathLike, feature: str | None = None) -> Iterator[Interval]:
    """Yield the rows of a GTF or GFF file, or those of one type."""
    types = {}
    for line, text in _data_lines(path):
        fields = text.split("\t")
        if len(fields) < 8:
            raise Mus4mcError(f"{path}, line {line}: a GTF or GFF row needs nine columns, parted by tabs")
        types[fields[2]] = True
        if feature in (None, fields[2]):
            names = (found[1] for pattern in _FEATURE_NAMES if (found := pattern.search(fields[-1])))
            span = _interval(path, line, fields, (3, 4), 1)
            yield Interval(line, fields[0], *span, fields, next(names, "."), _strand(fields, 6))
    if types and feature and feature not in types:
        raise Mus4mcError(f"{path} has no feature of type {feature!r}; its types are {quote_first(types, 8)}")


def is_gff(path: PathLike) -> bool:
    return extension(path) in (".gtf", ".gff", ".gff3")


def read_intervals(path: PathLike, feature: str = "gene") -> list[Interval]:
    """Read BED, or by the extension GTF or GFF. A file with no rows is an error."""
    intervals = list(iter_gff(path, feature)) if is_gff(path) else read_bed(path)
    if not intervals:
        raise Mus4mcError(f"{path} is empty: it has no rows of data")
    return intervals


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
    start, end = _coordinate(first), _coordinate(last)
    if start is None or (last and end is None):
        raise UsageError(f"region {text!r}: the coordinates must be whole numbers, as in chr1:1,000-2,000")
    if end is not None and end < start:
        raise UsageError(f"region {text!r} ends before it starts")
    return contig, max(start - 1, 0), end
