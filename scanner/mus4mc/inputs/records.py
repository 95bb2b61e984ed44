"""Named sequences in blocks, as `predict` scores them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError, quote_first
from mus4mc.inputs.genome import ALL_CONTIGS
from mus4mc.inputs.splitting import Cells, split_lines
from mus4mc.io.digits import Bytes
from mus4mc.io.writing import to_bytes
from mus4mc.runtime.jit import inlined, kernel, unsigned
from mus4mc.sequence.bases import FLANK, Positions

_TEXTS_AT_ONCE = 50_000
_SPACE, _UNKNOWN, _LOWER_A = b" ?a"
_NO_BREAK_SPACE = tuple("\N{NO-BREAK SPACE}".encode())
_IS_GAP = np.isin(np.arange(256), list(b"-.*"))
_ONE_LINE = str.maketrans("\t\n\r", "   ")


class Records(NamedTuple):
    """Record i has the letters from `borders[i]` to `borders[i + 1]`."""

    first_number: int  # in the whole list, from 1
    letters: Bytes
    borders: Positions
    names: Cells  # without tabs; a record with an empty one is known by its number
    labels: Cells | None = None  # FASTA headers, or the cells of the label column
    guessed_label_title: str = ""  # that column's title, if it was chosen by its cells alone
    is_circle: NDArray[np.bool_] | None = None  # see `with_circles_closed`

    def name_texts(self) -> list[str]:
        return [name or str(number) for number, name in enumerate(self.names.texts(), self.first_number)]

    def text(self, record: int) -> str:
        flank = FLANK if self.is_circle is not None and self.is_circle[record] else 0
        return self.letters[self.borders[record] + flank : self.borders[record + 1] - flank].tobytes().decode()


def _closed(records: Records, is_circle: NDArray[np.bool_]) -> Records:
    starts, lengths = records.borders[:-1][is_circle, None], np.diff(records.borders)[is_circle, None]
    around = np.arange(-FLANK, FLANK)  # a circle's last letters go before it, and its first ones after it
    places = np.where(around < 0, starts, starts + lengths)
    letters = np.insert(records.letters, places.ravel(), records.letters[starts + around % lengths].ravel())
    borders = records.borders + 2 * FLANK * np.append(0, is_circle.cumsum())
    return records._replace(letters=letters, borders=borders, is_circle=is_circle)


def with_circles_closed(blocks: Iterable[Records], circular: Sequence[str]) -> Iterator[Records]:
    """Give each circle its other end as a flank on both sides. `circular` names further circles, or "all"."""
    named = set(circular) - {ALL_CONTIGS}
    unseen = set(named)
    for records in blocks:
        is_circle = np.full(len(records.names), ALL_CONTIGS in circular)
        if records.is_circle is not None:
            is_circle |= records.is_circle
        if named:
            is_circle |= [name in named for name in records.name_texts()]
            unseen.difference_update(records.name_texts())
        if is_circle.any():
            is_circle &= np.diff(records.borders) > 0
            records = _closed(records, is_circle)
        yield records
    if unseen:
        raise Mus4mcError(f"--circular: no record is called {quote_first(sorted(unseen))}")


def join_letters(cells: Cells) -> tuple[Bytes, Positions, int]:
    """Return the cells' characters without blanks, the borders between cells, and the first that has a non-letter.

    That is -1 if there is none; - . and * count as letters. A character beyond ASCII becomes a question mark.
    """
    letters, borders, first_odd = _join_letters(cells.data, cells.starts, cells.ends)
    return letters, borders, first_odd


@inlined
def _is_letter(byte: int) -> bool:
    return bool(np.uint8((byte | 32) - _LOWER_A) < 26)


@kernel
def _join_letters(data: Bytes, starts: Positions, ends: Positions) -> Any:
    letters, borders = np.empty(ends.sum() - starts.sum(), np.uint8), np.zeros(len(starts) + 1, np.int64)
    count, first_odd = 0, -1
    for cell in range(len(starts)):
        start, length, others = starts[cell], ends[cell] - starts[cell], False
        for i in range(length):  # nearly every cell is all letters, and this loop vectorises
            byte = data[unsigned(start + i)]
            letters[unsigned(count + i)] = byte
            others |= not _is_letter(byte)
        if others:
            length = 0
            for at in range(start, ends[cell]):
                byte = data[at]
                continues_character = 0x80 <= byte < 0xC0 and at > start and data[at - 1] >= 0x80
                if byte <= _SPACE or continues_character or (byte, data[at + 1]) == _NO_BREAK_SPACE:
                    continue
                letters[count + length] = byte if byte < 0x80 else _UNKNOWN
                length += 1
                if first_odd < 0 and not (_is_letter(byte) or _IS_GAP[byte]):
                    first_odd = cell
        count += length
        borders[cell + 1] = count
    return letters[:count], borders, first_odd


def first_words(cells: Cells) -> Cells:
    return Cells(cells.data, *_first_words(cells.data, cells.starts.copy(), cells.ends.copy()))


@kernel
def _first_words(data: Bytes, starts: Positions, ends: Positions) -> Any:
    for cell in range(len(starts)):
        at = starts[cell]
        while at < ends[cell] and data[unsigned(at)] <= _SPACE:
            at += 1
        starts[cell] = at
        while at < ends[cell] and data[unsigned(at)] > _SPACE:
            at += 1
        ends[cell] = at
    return starts, ends


def _as_cells(texts: list[str]) -> Cells:
    cells = split_lines(to_bytes("\n".join([*texts, ""])))
    return cells if len(cells) == len(texts) else _as_cells([text.translate(_ONE_LINE) for text in texts])


def records_of(sequences: Iterable[str], names: Iterable[object] | None = None) -> Iterator[Records]:
    """Yield sequences that are already in memory, in blocks."""
    waiting, waiting_names, number = iter(sequences), iter(names or ()), 1
    while texts := list(islice(waiting, _TEXTS_AT_ONCE)):
        own_names = [str(name).translate(_ONE_LINE) for name in islice(waiting_names, len(texts))] or [""] * len(texts)
        try:
            letters, borders, _ = join_letters(_as_cells(texts))
        except TypeError:
            at = next(at for at, text in enumerate(texts) if not isinstance(text, str))
            kind = type(texts[at]).__name__
            raise Mus4mcError(f"record {own_names[at] or number + at}: a sequence must be a str, not {kind}") from None
        yield Records(number, letters, borders, _as_cells(own_names))
        number += len(texts)
