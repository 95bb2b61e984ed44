"""What the rows of PacBio GFF, bedMethyl and BED say of their bases."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mus4mc import defaults
from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.inputs.gff import gff_attribute
from mus4mc.inputs.interval_layout import NUMBER
from mus4mc.inputs.interval_table import IntervalTable
from mus4mc.inputs.intervals import types_of
from mus4mc.inputs.marks import OTHER_MARK_NAME, holds_marks, names_4mc
from mus4mc.inputs.table import Row, Rows, quoted, title_of, usual_width, whole_number

log = logging.getLogger(__name__)

FORMATS = "give PacBio's modifications.gff, modkit's bedMethyl, or a BED of six columns that lists only the calls"

# What a row says of its base. UNSURE: it was covered, and is neither a 4mC call nor plainly unmodified.
MODIFIED, UNMODIFIED, UNSURE, LOW_COVERAGE = range(4)
Verdicts = NDArray[np.int8]

_UNMODIFIED_PERCENT = 5
_FAR_LOWER = 0.15  # a level that is this share of the highest may be an unmodified base's
_BEDMETHYL_COVERAGE, _BEDMETHYL_PERCENT, _BEDMETHYL_WIDTH = 9, 10, 18
_remembered = lru_cache(1 << 14)  # the same few thousand numbers fill every block
_DENIAL = re.compile(r"no|false|fail|(un|non?|not)[-_ ]?(mod|meth)\w*|neg(ative)?[-_]?[0-9]*", re.I)
_VERDICT_WORD = re.compile(rf"yes|true|pass|(mod|meth)\w*|pos(itive)?|{_DENIAL.pattern}", re.I)


@dataclass(frozen=True)
class CallFilters:
    """A filter applies to the rows that have its value."""

    min_coverage: float = defaults.MIN_COVERAGE
    min_quality: float = defaults.MIN_QUALITY
    min_percent: float | None = None  # 50 for bedMethyl, which also lists unmodified bases; else 0

    def __post_init__(self) -> None:
        defaults.check_at_least("min-coverage", self.min_coverage, 0)
        defaults.check_at_least("min-quality", self.min_quality, 0)
        if self.min_percent is not None and not 0 <= self.min_percent <= 100:
            raise UsageError(f"--min-percent must be from 0 to 100, not {self.min_percent}")


@_remembered
def _decimal(cell: str, most: float = np.inf) -> float | None:
    """Read a number from 0 to `most`, with a decimal point or a decimal comma."""
    if not re.fullmatch(r"([0-9]+[.,]?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?", cell[:100], re.I):
        return None
    return number if (number := float(cell[:100].replace(",", "."))) <= most else None


@_remembered
def _count(cell: str) -> float | None:
    return _decimal(cell.replace(",", "") if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", cell) else cell)


@_remembered
def _percent(cell: str) -> float | None:
    return _decimal(cell.removesuffix("%").strip(), 100)


class PacBioGff:
    """A row for each base whose kinetics stood out. Those of other types show which bases were covered."""

    lists_unmodified = False

    def __init__(self, table: IntervalTable, filters: CallFilters) -> None:
        self._table = table
        self.other_marks: Counter[str] = Counter()
        self.without_coverage = 0
        # The least value of each attribute, and the most that it can be.
        self._ranges = {
            "coverage": (filters.min_coverage, np.inf),
            "identificationQv": (filters.min_quality, np.inf),
            "frac": ((filters.min_percent or 0) / 100, 1),
        }

    def _passes(self, line: int, attributes: str, key: str) -> bool:
        least, most = self._ranges[key]
        if not least or (cell := gff_attribute(attributes, key)) is None:
            return True
        if (number := _decimal(cell, most)) is None:
            raise Mus4mcError(f"{self._table.path}, line {line}: {key} is {quoted(cell)}, which is not a number for it")
        return number >= least

    def _verdict(self, line: int, attributes: str, is_4mc: bool) -> int:
        if not self._passes(line, attributes, "coverage"):
            return LOW_COVERAGE
        if not is_4mc:
            return UNSURE
        self.without_coverage += gff_attribute(attributes, "coverage") is None
        passes = self._passes(line, attributes, "identificationQv") and self._passes(line, attributes, "frac")
        return MODIFIED if passes else UNSURE

    def judge(self) -> Iterator[tuple[Rows, Verdicts, NDArray[np.bool_]]]:
        """Yield rows, their verdicts, and which of them are about 4mC."""
        for rows in self._table.gff_rows():
            types, type_of = types_of(rows)
            is_4mc = np.array([bool(names_4mc(name)) for name in types])[type_of]
            self.other_marks.update(types[index] for index in type_of[~is_4mc].tolist())
            verdicts = map(self._verdict, rows.lines.tolist(), self._table.attributes(rows), is_4mc.tolist())
            yield rows, np.fromiter(verdicts, np.int8, len(rows)), is_4mc


class BedCalls:
    """bedMethyl, or any table with a percent, has a row for each covered base. Plain BED lists only the calls."""

    without_coverage = 0

    def __init__(self, table: IntervalTable, filters: CallFilters) -> None:
        self._table, self._filters, self._columns = table, filters, dict(table.columns)
        self.other_marks: Counter[str] = Counter()
        taken = {number for role, number in self._columns.items() if role in ("contig", "start", "end", "strand")}
        self._own_width = _own_width(table)
        with_marks = (number for number in range(self._own_width) if number not in taken and holds_marks(table, number))
        if (marks := next(with_marks, None)) is not None:
            self._columns["mark"] = marks
        rows = [_cut_at_spaces(row) for row in table.sample]
        self._width = 0  # of a bedMethyl
        if marks == 3 and self._own_width > _BEDMETHYL_COVERAGE and _are_bedmethyl(rows):
            self._width = usual_width(rows)
            self._columns = {"coverage": _BEDMETHYL_COVERAGE, "percent": _BEDMETHYL_PERCENT} | self._columns
        self.lists_unmodified = "percent" in self._columns
        if not self.lists_unmodified:
            self._refuse_unknown_values()
            if "score" in self._columns and not filters.min_quality:
                self._doubt_scores(_numbers(table.cells_of(self._columns["score"])))

    def _refuse_unknown_values(self) -> None:
        """If a column may say how modified each base is, then the rows are not all calls."""
        table, columns = self._table, self._columns
        understood = set(columns.values()) - {columns.get("name"), columns.get("score")}
        understood |= {number for number, cell in enumerate(table.header) if not title_of(cell)}  # row numbers
        if table.cells_of(6) == table.cells_of(1):
            understood |= set(range(6, 12 if set(table.cells_of(9)) <= {"", "1"} else 9))  # how a browser draws it
        has_strands = columns.get("strand", table.width) < table.width
        # PacBio gives its type to calls alone, while modkit gives its code to every covered base.
        is_typed = "mark" in columns and "m4C" in table.cells_of(columns["mark"])
        for column in sorted(set(range(self._own_width)) - understood):
            cells = [cell for cell in table.cells_of(column) if cell]
            values = [cell for cell in cells if NUMBER.fullmatch(cell.rstrip("%")) or _VERDICT_WORD.fullmatch(cell)]
            if column == columns.get("score"):
                values = list(filter(_VERDICT_WORD.fullmatch, values))
            elif column == columns.get("name") and has_strands:  # BED6 may have any name
                are_serial_numbers = all(map(str.isdecimal, values)) and len(set(values)) == len(values)
                if are_serial_numbers or not _may_show_unmodified(_numbers(values)):
                    continue
            elif is_typed and min(numbers := _numbers(values), default=0) > 1 and not _may_show_unmodified(numbers):
                log.info("%s: column %d is not used; each 4mC row is taken as a call", table.path, column + 1)
                continue  # a coverage or an IPD ratio
            if 2 * len(values) > len(cells):
                row = next(row for row in table.sample if row.cell(column) == values[0])
                title = f" ({quoted(table.header[column])})" if column < len(table.header) else ""
                raise Mus4mcError(
                    f"{table.path}, line {row.line}: column {column + 1}{title} holds values such as "
                    f"{quoted(values[0])} whose meaning is unknown; if every row is a call, remove it, "
                    f"or else {FORMATS}"
                )

    def _doubt_scores(self, scores: set[float]) -> None:
        """A score is a call's quality. But labels, or fractions near 0, say how modified each base is."""
        if not _may_show_unmodified(scores):
            return
        lowest, advice = min(scores), "if the scores say how modified each base is, give --min-quality"
        if scores == {0, 1} or (lowest < 1 and not all(score.is_integer() for score in scores)):
            raise Mus4mcError(f"{self._table.path}: a row with a score of {lowest:g} may be no call; {advice}")
        log.warning("%s: every row is taken as a call, even with a score of %g; %s", self._table.path, lowest, advice)

    def _are_4mc(self, rows: Rows) -> NDArray[np.bool_]:
        if (column := self._columns.get("mark", self._columns.get("name"))) is None:
            return np.ones(len(rows), bool)
        if "mark" in self._columns:
            is_4mc = rows.parse(column, names_4mc, bool, "{} is not the name or code of a mark, as in the other rows")
        else:
            is_4mc = rows.parse(column, _may_name_a_call, bool, f"a row named {{}} is no call; {FORMATS}")
        marks, mark_of = rows[~is_4mc].column(column).distinct()
        for mark, count in zip(marks, np.bincount(mark_of).tolist(), strict=True):
            self.other_marks[re.split(r"[,;:|]|_(?=[0-9])", mark)[0]] += count
        return is_4mc

    def _verdicts(self, rows: Rows) -> Verdicts:
        columns, filters = self._columns, self._filters
        verdicts = np.full(len(rows), MODIFIED, np.int8)
        coverages = np.full(len(rows), np.inf)
        if "coverage" in columns:
            coverages = rows.parse(columns["coverage"], _count, float, "the coverage {} is not a number")
        if "percent" in columns:
            has_reads, percents = coverages > 0, np.zeros(len(rows))  # with no reads, the percent may be NaN
            cause = "the percent {} is not a number from 0 to 100"
            percents[has_reads] = rows[has_reads].parse(columns["percent"], _percent, float, cause)
            least = defaults.BEDMETHYL_MIN_PERCENT if filters.min_percent is None else filters.min_percent
            verdicts[percents < least] = UNSURE
            verdicts[(percents < least) & (percents <= _UNMODIFIED_PERCENT)] = UNMODIFIED
        elif filters.min_quality and "score" in columns:
            scored = rows.widths > columns["score"]
            qualities = rows[scored].parse(columns["score"], _quality, float, "the score {} is not a number")
            verdicts[np.flatnonzero(scored)[qualities < filters.min_quality]] = UNSURE
        verdicts[coverages < filters.min_coverage] = LOW_COVERAGE
        return verdicts

    def judge(self) -> Iterator[tuple[Rows, Verdicts, NDArray[np.bool_]]]:
        """Yield rows, their verdicts, and which of them are about 4mC."""
        width = self._width
        for rows in self._table.bed_rows(width):
            is_short = rows.widths < min(width, _BEDMETHYL_WIDTH)
            rows.refuse(is_short, f"this bedMethyl row has fewer than the others' {width} columns")
            is_4mc = self._are_4mc(rows)
            if self.lists_unmodified:  # the same base has a row for each mark
                rows, is_4mc = rows[is_4mc], is_4mc[is_4mc]
            yield rows, np.where(is_4mc, self._verdicts(rows), UNSURE).astype(np.int8), is_4mc


def _numbers(cells: list[str]) -> set[float]:
    return {number for cell in cells if (number := _decimal(cell.rstrip("%"))) is not None}


def _may_show_unmodified(numbers: set[float]) -> bool:
    """Tell whether these could be fractions or percents, some of them of unmodified bases."""
    return len(numbers) > 1 and max(numbers) <= 100 and min(numbers) <= max(numbers) * _FAR_LOWER


def _may_name_a_call(name: str) -> bool | None:
    """Return False for another mark, and None for a word such as "unmethylated"."""
    return False if OTHER_MARK_NAME.fullmatch(name) else None if _DENIAL.fullmatch(name) else True


def _own_width(table: IntervalTable) -> int:
    """Count the columns before the BED or GFF row of a region that `bedtools intersect` has put beside each call."""
    for row in table.sample:
        for column in range(table.columns["end"] + 1, len(row.cells)):
            if row.cell(column) == row.cell(table.columns["contig"]):
                for start_column in (column + 1, column + 3):
                    start, end = whole_number(row.cell(start_column)), whole_number(row.cell(start_column + 1))
                    call_end = whole_number(row.cell(table.columns["end"])) or 0
                    if start is not None and end is not None and start <= call_end <= end and end - start > 1:
                        return column
    return table.width


def _quality(cell: str) -> float | None:
    return np.inf if cell == "." else _decimal(cell)


def _cut_at_spaces(row: Row) -> Row:
    """Older bedMethyl parts the columns from the tenth on with spaces."""
    return Row(row.line, " ".join(row.cells).split()) if " " in row.cell(_BEDMETHYL_COVERAGE) else row


def _are_bedmethyl(rows: list[Row]) -> bool:
    """BED12 also has numbers in the columns of coverage and percent, but for a single base they are both 1."""
    values = [(row.cell(_BEDMETHYL_COVERAGE), row.cell(_BEDMETHYL_PERCENT)) for row in rows]
    is_bed12 = all(count == "1" and size in ("1", "1,") for count, size in values)
    return 2 * sum(any(map(NUMBER.fullmatch, pair)) and all(pair) for pair in values) > len(rows) and not is_bed12
