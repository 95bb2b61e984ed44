"""Cut a block of text into cells. A cell is a span of the block's bytes, so a large table makes no Python objects."""

import csv
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.io.reading import from_bytes
from mus4mc.io.writing import to_bytes
from mus4mc.sequence.bases import Positions

BLANKS = " "  # as a separator: any run of spaces and tabs
_UNQUOTED = "\0"  # the separator once quotes are undone; text never holds it
_NEWLINE, _SPACE, _ZERO = b"\n 0"
_MOST_DIGITS = 15
_COMPARED_BYTES = 256  # more than any name or number
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


@dataclass(frozen=True)
class Cells:
    """Cell i is `data[starts[i] : ends[i]]`. Index with a mask, a slice or indexes to take some."""

    data: NDArray[np.uint8]  # with 8 spare bytes at its end
    starts: Positions
    ends: Positions

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: NDArray[Any] | slice) -> "Cells":
        return Cells(self.data, self.starts[chosen], self.ends[chosen])

    @cached_property
    def lengths(self) -> Positions:
        return self.ends - self.starts

    def _eight_bytes(self, offset: int) -> NDArray[np.uint64]:
        """Return each cell's bytes from `offset` on as one number, with zeros past the cell's end."""
        from_each_byte: NDArray[np.uint64] = np.ndarray(len(self.data) - 7, "<u8", self.data.data, strides=1)
        starts = np.minimum(self.starts + offset, self.ends) if offset else self.starts
        return from_each_byte[starts] & _LOW_BYTES.take(self.lengths - offset, mode="clip")

    def start_with(self, *prefixes: bytes) -> NDArray[np.bool_]:
        """Tell which cells start with one of these prefixes, each of at most 8 bytes."""
        heads = self._eight_bytes(0)
        matches = [heads & _LOW_BYTES[len(prefix)] == int.from_bytes(prefix, "little") for prefix in prefixes]
        return np.any(matches, axis=0)

    def trimmed(self) -> "Cells":
        """Drop the spaces and tabs around each cell."""
        has_blank_edge = (self.data.take(self.starts) <= _SPACE) | (self.data.take(self.ends - 1) <= _SPACE)
        padded = np.flatnonzero(has_blank_edge & (self.lengths > 0))
        if not len(padded):
            return self
        word_starts, word_ends = _words(self.data)
        starts, ends = self.starts.copy(), self.ends.copy()
        next_word = np.append(word_starts, len(self.data))[np.searchsorted(word_ends, starts[padded], "right")]
        last_word_end = np.append(0, word_ends)[np.searchsorted(word_starts, ends[padded])]
        starts[padded] = next_word.clip(starts[padded], ends[padded])
        ends[padded] = last_word_end.clip(starts[padded], ends[padded])
        return Cells(self.data, starts, ends)

    def texts(self) -> list[str]:
        text = self.data.tobytes()  # slices of a memoryview are ten times as slow to make
        spans = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return from_bytes(b"\n".join([*[text[start:end] for start, end in spans], b""])).split("\n")[:-1]

    def plain_numbers(self) -> Positions:
        """Return the value of each cell that is 1 to 15 digits, and -1 for any other."""
        lengths = self.lengths
        numbers, is_plain = np.zeros(len(self), np.int64), (lengths > 0) & (lengths <= _MOST_DIGITS)
        for place in range(int(lengths[is_plain].max(initial=0))):
            digits = (self.data.take(self.ends - (1 + place), mode="clip") - _ZERO) * (place < lengths)
            is_plain &= digits <= 9
            numbers += digits * np.int64(10**place)
        return np.where(is_plain, numbers, -1)

    def distinct(self) -> tuple[list[str], Positions]:
        """Return the different texts, and each cell's index among them. Only the first 256 bytes are compared."""
        indexes = np.zeros(len(self), np.int64)
        for offset in range(0, min(int(self.lengths.max(initial=0)), _COMPARED_BYTES), 8):
            part = self._eight_bytes(offset)
            if (part != part[0]).any():
                kinds = np.unique(part, return_inverse=True)[1]
                indexes = np.unique(indexes * len(self) + kinds, return_inverse=True)[1] if indexes.any() else kinds
        examples = np.empty(indexes.max(initial=-1) + 1, np.int64)
        examples[indexes] = np.arange(len(self))
        return self[examples].texts(), indexes


def _padded(text: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(text + bytes(8), np.uint8)


def _words(data: NDArray[np.uint8]) -> tuple[Positions, Positions]:
    """Return where each run of bytes that are not blank starts and ends."""
    changes = np.flatnonzero(np.diff(data > _SPACE, prepend=False))
    return changes[0::2], changes[1::2]


def _cut_at(data: NDArray[np.uint8], is_border: NDArray[np.bool_]) -> Cells:
    ends = np.flatnonzero(is_border[:-8])
    starts = np.zeros(len(ends), np.int64)
    np.add(ends[:-1], 1, out=starts[1:])
    return Cells(data, starts, ends)


def split_lines(text: bytes) -> Cells:
    """Return each line of whole lines as one cell."""
    data = _padded(text)
    return _cut_at(data, data == _NEWLINE)


def split_cells(text: bytes, separator: str, fewest_cells: int = 0) -> tuple[Cells, Positions]:
    """Return the cells of whole lines, and borders: line i has the cells from `borders[i]` to `borders[i + 1]`.

    A line that would have fewer than `fewest_cells` is cut at blanks instead. Quotes are undone as in CSV.
    """
    if _has_quoted_cell(text, separator):
        text, separator = _unquote(text, separator), _UNQUOTED
    data = _padded(text)
    cells = _cut_at(data, (data == ord(separator)) | (data == _NEWLINE))
    last_cells = np.flatnonzero(data.take(cells.ends) == _NEWLINE)
    by_blanks = (np.diff(last_cells, prepend=-1) < fewest_cells) | (separator == BLANKS)
    if by_blanks.any():
        line_ends = cells.ends[last_cells]
        in_such_line = np.repeat(np.append(by_blanks, False), np.diff(line_ends, prepend=-1, append=len(data) - 1))
        cells = _cut_at(data, (data == ord(separator)) | (data == _NEWLINE) | (in_such_line & (data <= _SPACE)))
        cells = cells[(cells.lengths > 0) | ~in_such_line[cells.ends]]
        last_cells = np.searchsorted(cells.ends, line_ends, "right") - 1
    return cells, np.append(0, last_cells + 1)


def _has_quoted_cell(text: bytes, separator: str) -> bool:
    openings = ('\n"', f'{separator}"', f'{separator} "')
    return b'"' in text and (text.startswith(b'"') or any(opening.encode() in text for opening in openings))


def _unquote(text: bytes, separator: str) -> bytes:
    """Return as many lines, with their quotes undone. A quote that encloses no whole cell stays as text."""
    lines = from_bytes(text).split("\n")[:-1]
    if separator == BLANKS:
        lines = [line.replace("\t", " ").strip() for line in lines]
    plain: list[str] = []
    while len(plain) < len(lines):
        first = len(plain)
        following = (lines[number] + "\n" for number in range(first, len(lines)))
        reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                further_lines = first + reader.line_num - len(plain) - 1
                if further_lines and any("\n" in cell and separator in cell for cell in cells):
                    raise csv.Error("two stray quotes, with whole rows between them")
                plain += [_UNQUOTED.join(cells).replace("\n", " "), *[""] * further_lines]
        except csv.Error:
            cells = [cell.strip() for cell in lines[len(plain)].split(None if separator == BLANKS else separator)]
            plain.append(_UNQUOTED.join(cell[1:-1] if cell[:1] == cell[1:][-1:] == '"' else cell for cell in cells))
    return to_bytes("\n".join([*plain, ""]))
