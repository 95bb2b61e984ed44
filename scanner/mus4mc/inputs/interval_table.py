"""The rows of a table of intervals, block by block."""

import logging
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from mus4mc.inputs.interval_layout import BED_COLUMNS, FEWEST_CELLS, IntervalLayout, has_coordinates, read_sign
from mus4mc.inputs.splitting import BLANKS
from mus4mc.inputs.table import Row, Rows
from mus4mc.sequence.bases import Positions

log = logging.getLogger(__name__)


class Spans(NamedTuple):
    """Zero-based and half-open, with an item for each row."""

    starts: Positions
    ends: Positions
    signs: NDArray[np.int8]  # 1, -1, or 0 for no strand


class IntervalTable(IntervalLayout):
    """Reads the rows by the layout that the first of them show."""

    def ignore_strands(self) -> None:
        self.columns.pop("strand", None)
        self.unread_strand = ""

    def _is_record(self, comment: Row) -> bool:
        return comment.cell(0) not in ("#", "##sequence-region") and has_coordinates(comment, self.columns)

    def _rows(self, fewest_cells: int) -> Iterator[Rows]:
        names_come_first = self.columns.get("name") == 0
        return self.table.rows(self._separator, fewest_cells, self.sample[0].line, self._is_record, names_come_first)

    def gff_rows(self) -> Iterator[Rows]:
        for rows in self._rows(0):
            cause = "a GTF or GFF row needs nine columns, parted by tabs"
            rows.refuse((rows.widths < 8) | (self._separator == BLANKS), cause)
            if self._separator != "\t":  # the attributes hold such separators, so the width shows no shifted cell
                phases = rows.column(7)
                is_phase = (phases.lengths == 1) & phases.start_with(b".", b"0", b"1", b"2")
                rows.refuse(~is_phase, "column 8 is not a phase: . or 0 to 2")
            yield rows

    def bed_rows(self, width: int | None = None) -> Iterator[Rows]:
        """Yield the rows, and note those of an unusual width. A row with fewer cells than `width` is cut at blanks."""
        if self.unread_strand:
            log.warning("%s, so no row has one", self.unread_strand)
        usual, ragged, first_ragged = width or self.width, 0, 0
        for rows in self._rows(width or FEWEST_CELLS):
            is_short = rows.widths <= max(self.columns[role] for role in BED_COLUMNS)
            rows.refuse(is_short, "a BED row needs a contig, a start and an end, each in a column of its own")
            yield rows
            lines = rows.lines[rows.widths != usual]
            ragged, first_ragged = ragged + len(lines), first_ragged or lines[:1].sum()
        if ragged:
            text = "%s, line %d: most rows have %d columns, but not this (%d in all); is a cell split or missing?"
            log.warning(text, self.path, first_ragged, usual, ragged)

    def contigs(self, rows: Rows) -> tuple[list[str], Positions]:
        """Return the different contig names, and each row's index among them."""
        names, indexes = rows.column(self.columns["contig"]).distinct()
        rows.refuse(np.array([not name for name in names], bool)[indexes], "the contig's name is missing")
        return [unquote(name) if self.is_gff else name.strip() for name in names], indexes

    def attributes(self, rows: Rows) -> list[str]:
        """Return column 9 of GTF or GFF rows. Where tabs do not part the cells, it may have been cut into several."""
        texts = rows.column(self.columns["attributes"]).texts()
        wide = np.flatnonzero((rows.widths > 9) & (self._separator != "\t"))
        for index, row in zip(wide.tolist(), rows[wide], strict=True):
            texts[index] = self._separator.join(row.cells[8:])
        return texts

    def spans(self, rows: Rows) -> Spans:
        firsts, ends = rows.coordinates(self.columns["start"]), rows.coordinates(self.columns["end"])
        starts = firsts - self._is_one_based
        rows.refuse((starts < 0) | (starts > ends), lambda row: f"{firsts[row]} to {ends[row]} is not an interval")
        return Spans(starts, ends, self._signs(rows))

    def _signs(self, rows: Rows) -> NDArray[np.int8]:
        """A row has no strand if it is too short for one, or if the column is empty from the start."""
        signs = np.zeros(len(rows), np.int8)
        if (column := self.columns.get("strand")) is not None:
            given = rows.widths > column if any(self.cells_of(column)) else rows.column(column).lengths > 0
            signs[given] = rows[given].parse(column, read_sign, np.int8, "the strand {} is not +, - or . (for none)")
        return signs
