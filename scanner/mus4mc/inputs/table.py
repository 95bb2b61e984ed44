"""The one reader of tables, which those of regions, calls and windows stand on.

A reader looks at a `Table`'s first rows to find its layout, and then takes its rows block by block, a column at a
time. Every line is used, or skipped for a reason that a note gives, or refused with its number.
"""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.inputs.splitting import BLANKS, Cells, split_cells, split_lines
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import LONGEST_LINE, LineBlock, from_bytes, read_line_blocks
from mus4mc.sequence.bases import Positions

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200
MISSING = re.compile(r"|[-.?]|na|n/a|nan|null|none|#(n/a|\w+[!?]|div/0!)", re.I)  # as R and spreadsheets write it
_SAMPLE_COMMENTS = 20  # those just above the first row
_SAMPLE_BYTES = 1 << 20
_SAMPLE_LINE_BYTES = 20_000
_MOST_COLUMNS = 1_000_000
_DATA_LINE = re.compile(rb"^[^#\n]", re.M)
_BROWSER_LINE = re.compile(r"track( +\w+=.*)?|browser( +(position|hide|dense|pack|squish|full|pix)\b.*)?")
_WHOLE_NUMBER = re.compile(r"([0-9]{1,15})(?:\.00?)?|([0-9]{1,3}(?:,[0-9]{3}){1,4})")


def quoted(cell: str) -> str:
    """Quote a cell for a message, cut short if it is long."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")


def whole_number(cell: str) -> int | None:
    """Read 1000, 1,000 or 1000.0. Digits may be lost in 1e+06, and 1.000 could be 1 or 1000."""
    found = _WHOLE_NUMBER.fullmatch(cell)
    return int(found[1] or found[2].replace(",", "")) if found else None


def title_of(cell: str) -> str:
    """Return a header's cell as it is compared: in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", cell[:100]).lower()


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def is_comment(self) -> bool:
        if self.cell(0).startswith("#"):
            return not MISSING.fullmatch(self.cell(0))
        return bool(_BROWSER_LINE.fullmatch(" ".join(self.cells).strip()))


def _shortened(line: bytes) -> bytes:
    """Keep enough of a long line to show its layout, which may go on after a long sequence."""
    if len(line) > _SAMPLE_LINE_BYTES:
        line = re.sub(rb"([A-Za-z]{1000})[A-Za-z]++", rb"\1", line, count=10)
    return line[:_SAMPLE_LINE_BYTES]


def usual_width(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


@dataclass(frozen=True)
class Rows:
    """Some rows of a table. Row i has `widths[i]` of `cells`, from `firsts[i]` on."""

    path: PathLike
    lines: Positions
    cells: Cells
    firsts: Positions
    widths: Positions
    _columns: dict[int, Cells] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, chosen: NDArray[Any] | slice) -> "Rows":
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool and chosen.all():
            return self
        return replace(self, lines=self.lines[chosen], firsts=self.firsts[chosen], widths=self.widths[chosen])

    def __iter__(self) -> Iterator[Row]:
        places = np.arange(self.widths.sum()) + np.repeat(self.firsts - self.widths.cumsum() + self.widths, self.widths)
        texts = map(str.strip, self.cells[places].texts())
        for line, width in zip(self.lines.tolist(), self.widths.tolist(), strict=True):
            yield Row(line, list(islice(texts, width)))

    def column(self, number: int) -> Cells:
        """Return each row's cell in a column, trimmed. A row that is too short gives an empty one."""
        if number not in self._columns:
            cells = self.cells[self.firsts + np.minimum(number, self.widths - 1)]
            cells = replace(cells, ends=np.where(number < self.widths, cells.ends, cells.starts))
            self._columns[number] = cells.trimmed()
        return self._columns[number]

    def refuse(self, faulty: NDArray[np.bool_], cause: str | Callable[[int], str]) -> None:
        """Raise for the first faulty row, if there is one. A `cause` that is a function is given its index."""
        if faulty.any():
            first = int(faulty.argmax())
            raise Mus4mcError(f"{self.path}, line {self.lines[first]}: {cause(first) if callable(cause) else cause}")

    def parse(self, number: int, read: Callable[[str], Any], dtype: DTypeLike, cause: str) -> NDArray[Any]:
        """Return `read` of each cell of a column. If it gives None, refuse the row: `cause` has {} for the cell."""
        texts, indexes = self.column(number).distinct()
        values = [read(text.strip()) for text in texts]
        if None in values:
            unread = np.array([value is None for value in values])
            self.refuse(unread[indexes], lambda row: cause.format(quoted(texts[indexes[row]])))
        return np.array(values, dtype)[indexes]

    def coordinates(self, number: int) -> Positions:
        numbers = self.column(number).plain_numbers()
        if (others := numbers < 0).any():
            cause = "the coordinate {} is not a whole number written out in full"
            numbers[others] = self[others].parse(number, whole_number, np.int64, cause)
        return numbers


class Table:
    """A text file that is read once, so it may be a pipe."""

    def __init__(self, path: PathLike, longest_line: int = LONGEST_LINE) -> None:
        self.path = path
        self.sequence_headers: dict[str, str] = {}  # older PacBio GFF numbers its contigs, and names them in comments
        self._later = self._up_to_fasta(read_line_blocks(path, longest_line=longest_line))
        self._opening = self._read_opening()
        self.head = self._head()

    def _up_to_fasta(self, blocks: Iterator[LineBlock]) -> Iterator[LineBlock]:
        """GFF may end with its genome."""
        for block in blocks:
            if b"#" in block.data:
                headers = re.findall(rb"##sequence-header[ \t]+(\S+)[ \t]+(\S+)", block.data)
                self.sequence_headers |= {from_bytes(number): from_bytes(name) for number, name in headers}
                if (end := (b"\n" + block.data).find(b"\n##FASTA")) >= 0:
                    yield block._replace(data=block.data[:end])
                    return
            yield block

    def _read_opening(self) -> LineBlock:
        """Join blocks until they hold enough rows for a sample. Of blocks without a row, only the last is kept."""
        opening, rows = LineBlock(1, b""), 0
        for block in self._later:
            found = len(list(islice(_DATA_LINE.finditer(block.data), SAMPLE_ROWS)))
            opening = opening._replace(data=opening.data + block.data) if rows + found else block
            rows += found
            if rows >= SAMPLE_ROWS or (rows and len(opening.data) > 2 * _SAMPLE_BYTES):
                break
        if not rows and not opening.data.strip():
            raise Mus4mcError(f"{self.path} is empty")
        return opening

    def _head(self) -> LineBlock:
        """Return the lines of the sample: the first rows, and the comments just above them."""
        text = self._opening.data
        row_starts = [found.start() for found in islice(_DATA_LINE.finditer(text), SAMPLE_ROWS)] or [0]
        start = row_starts[0]
        for _ in range(_SAMPLE_COMMENTS):
            start = text.rfind(b"\n", 0, max(start - 1, 0)) + 1
        last_row = row_starts[-1] if len(row_starts) == SAMPLE_ROWS else len(text) - 1
        # A header and a few rows are taken however long they are.
        end = text.index(b"\n", min(last_row, row_starts[:3][-1] + _SAMPLE_BYTES)) + 1
        lines = map(_shortened, text[start:end].split(b"\n"))
        return LineBlock(self._opening.first_line + text.count(b"\n", 0, start), b"\n".join(lines))

    def blocks(self) -> Iterator[LineBlock]:
        return chain([self._opening], self._later)

    def _refuse_widest(self, block: LineBlock, separators: set[str]) -> None:
        """Cells take many times the memory of their text, so they are counted before they are cut."""
        lines = split_lines(block.data)
        for line in np.flatnonzero(lines.lengths >= _MOST_COLUMNS).tolist():
            counts = (block.data.count(each.encode(), lines.starts[line], lines.ends[line]) for each in separators)
            if sum(counts) >= _MOST_COLUMNS:
                cause = f"the row has more than the limit of {_MOST_COLUMNS:,} columns"
                raise Mus4mcError(f"{self.path}, line {block.first_line + line}: {cause}")

    def _split(self, block: LineBlock, separator: str, fewest_cells: int) -> Rows:
        """Return the rows that are not empty."""
        if len(block.data) > 2 * _MOST_COLUMNS:
            self._refuse_widest(block, {separator, *(" \t" if fewest_cells or separator == BLANKS else "")})
        cells, borders = split_cells(block.data, separator, fewest_cells)
        lines = block.first_line + np.arange(len(borders) - 1)
        rows = Rows(self.path, lines, cells, borders[:-1], np.diff(borders))
        rows = rows[rows.widths > 0]
        if (rows.column(0).lengths == 0).any():
            filled_before = np.append(0, np.cumsum(cells.trimmed().lengths > 0))
            rows = rows[filled_before[rows.firsts + rows.widths] > filled_before[rows.firsts]]
        return rows

    def sample(self, separator: str, fewest_cells: int = 0) -> list[Row]:
        """Return the first rows, with the comments among them. `split_cells` explains the arguments."""
        return list(self._split(self.head, separator, fewest_cells))

    def skip_titles(self, titles: Sequence[Row]) -> None:
        """Note the rows above the data that are neither comments nor a header whose titles are known."""
        if lines := [str(row.line) for row in titles if not row.is_comment]:
            which = f"line {lines[0]}" if len(lines) == 1 else f"{len(lines)} lines from line {lines[0]}"
            log.info("%s: skipped %s as a title or header", self.path, which)

    def rows(
        self,
        separator: str,
        fewest_cells: int,
        first_line: int,
        is_record: Callable[[Row], bool],
        names_come_first: bool = False,
    ) -> Iterator[Rows]:
        """Yield the rows from `first_line` on, without comments.

        A line that starts with # and passes `is_record` is a row if `names_come_first`, for a name may start with #.
        Otherwise it is a row that someone has commented out, and a note counts those.
        """
        commented_out = 0
        for block in self.blocks():
            rows = self._split(block, separator, fewest_cells)
            kept = rows.lines >= first_line
            doubtful = np.flatnonzero(rows.column(0).start_with(b"#", b"track", b"browser"))
            for index, row in zip(doubtful.tolist(), rows[doubtful], strict=True):
                if row.is_comment:
                    looks_like_data = is_record(row)
                    kept[index] &= looks_like_data and names_come_first
                    commented_out += looks_like_data and not kept[index]
            if kept.any():
                yield rows[kept]
        if commented_out:
            log.warning("%s: rows that start with # are skipped as comments: %d", self.path, commented_out)
