"""Read VCF as blocks of bytes with the places of their cells, so that a record can be written back as it came."""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.io.digits import NEWLINE, SLACK, TAB, Bytes
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import LineBlock, from_bytes, read_line_blocks
from mus4mc.runtime.jit import inlined, kernel, unsigned
from mus4mc.sequence.bases import Positions

COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
CHROM, POS, ID, REF, ALT, QUAL, FILTER, INFO, FORMAT = range(len(COLUMNS))
COMMA, DOT, SPACE, ZERO, NINE = b",. 09"

LONGEST_LINE = 64_000_000  # bytes: 500,000 samples of 128 bytes each
MOST_ALLELES = 65_535  # of one record, as in BCF
_BLOCK_BYTES = 1 << 20
_MOST_DIGITS = 15
_NOT_A_NUMBER = -1
_QUOTED_CELL = re.compile(rb'"(?<![^\t\n]")((?:[^"\t\n]++|"")*+)"(?=[\t\n])')


class Header(NamedTuple):
    path: PathLike
    meta_lines: list[bytes]  # those above the #CHROM line, with no line ends
    columns: list[bytes]
    samples: list[bytes]  # the columns after FORMAT


class Records(NamedTuple):
    """Records that lie in `text`. The other arrays have an item for each."""

    text: Bytes
    cell_starts: Positions  # (n, 9): up to FORMAT, which starts past the line's end if there is none
    line_ends: Positions
    line_numbers: Positions
    positions: Positions  # from 1, as written
    allele_counts: Positions  # of the ALT cell

    def select(self, chosen: slice | NDArray[np.bool_]) -> "Records":
        return Records(self.text, *(array[chosen] for array in self[1:]))

    def cell_lengths(self, column: int) -> Positions:
        return self.cell_starts[:, column + 1] - 1 - self.cell_starts[:, column]

    def cell_text(self, record: int, column: int) -> str:
        start, next_start = self.cell_starts[record, column : column + 2].tolist()
        return from_bytes(self.text[start : next_start - 1].tobytes())


@inlined
def cell(records: Records, record: int, column: int) -> tuple[int, int]:
    """Return the start and end of a cell, up to INFO."""
    return records.cell_starts[record, column], records.cell_starts[record, column + 1] - 1


@inlined
def find_byte(text: Bytes, start: int, end: int, byte: int) -> int:
    """Return where the byte first is, or else `end`."""
    while start < end and text[unsigned(start)] != byte:
        start += 1
    return start


@inlined
def is_text(text: Bytes, start: int, end: int, expected: bytes) -> bool:
    same = end - start == len(expected)
    for i in range(len(expected)):
        same = same and text[start + i] == expected[i]
    return same


@inlined
def _count_byte(text: Bytes, start: int, end: int, byte: int) -> int:
    count = 0
    for at in range(start, end):
        count += text[unsigned(at)] == byte
    return count


@inlined
def _whole_number(text: Bytes, start: int, end: int) -> int:
    if not 0 < end - start <= _MOST_DIGITS:
        return _NOT_A_NUMBER
    number = 0
    for at in range(start, end):
        if not ZERO <= text[at] <= NINE:
            return _NOT_A_NUMBER
        number = 10 * number + text[at] - ZERO
    return number


@kernel
def _split_lines(text: Bytes, newlines: Positions, first_number: int, columns: int) -> tuple[Records, Positions]:
    """Return a record for each line, and its number of columns, which is 0 if the line is blank."""
    count = len(newlines)
    cell_starts, line_ends = np.empty((count, FORMAT + 1), np.int64), np.empty(count, np.int64)
    numbers = np.arange(first_number, first_number + count)
    records = Records(text, cell_starts, line_ends, numbers, np.empty(count, np.int64), np.empty(count, np.int64))
    column_counts = np.empty(count, np.int64)
    for line in range(count):
        start = newlines[line - 1] + 1 if line else 0
        end = newlines[line]
        while end > start and (text[end - 1] == TAB or text[end - 1] == SPACE):  # spreadsheets pad their rows
            end -= 1
        column_counts[line] = _count_byte(text, start, end, TAB) + (end > start)
        if column_counts[line] == INFO and columns == INFO + 1 and text[end] == TAB:  # INFO is there, but empty
            end += 1
            column_counts[line] += 1
        line_ends[line] = end
        for column in range(FORMAT + 1):
            cell_starts[line, column] = start
            start = find_byte(text, start, end, TAB) + 1
        records.positions[line] = _whole_number(text, cell_starts[line, POS], cell_starts[line, ID] - 1)
        records.allele_counts[line] = 1 + _count_byte(text, cell_starts[line, ALT], cell_starts[line, QUAL] - 1, COMMA)
    return records, column_counts


def _check_records(path: PathLike, records: Records, column_counts: Positions, columns: int) -> None:
    """Refuse the first record that cannot be read."""
    fewest_columns = columns if columns > FORMAT + 1 else INFO + 1  # FORMAT means nothing without samples
    faults = {
        "a header line among the records; join VCFs with `bcftools concat`": (
            records.text[records.cell_starts[:, CHROM]] == ord("#")
        ),
        "a record needs eight columns, parted by tabs": column_counts <= INFO,
        "the record has {found:,} columns, but the #CHROM line has {columns:,}": (
            (column_counts < fewest_columns) | (column_counts > columns)
        ),
        "the position {position!r:.40} is not a whole number written out in full": records.positions == _NOT_A_NUMBER,
        "CHROM is empty": records.cell_lengths(CHROM) == 0,
        "REF is empty": records.cell_lengths(REF) == 0,
        f"ALT lists more than {MOST_ALLELES:,} alleles": records.allele_counts > MOST_ALLELES,
    }
    faulty = np.logical_or.reduce(list(faults.values()))
    if faulty.any():
        first = int(faulty.argmax())
        cause = next(cause for cause, holds in faults.items() if holds[first])
        cause = cause.format(found=column_counts[first], columns=columns, position=records.cell_text(first, POS))
        raise Mus4mcError(f"{path}, line {records.line_numbers[first]}: {cause}")


def _read_records(path: PathLike, blocks: Iterable[LineBlock], columns: int) -> Iterator[Records]:
    for block in blocks:
        text = np.frombuffer(block.data + bytes(SLACK), np.uint8)
        lines, column_counts = _split_lines(text, np.flatnonzero(text == NEWLINE), block.first_line, columns)
        filled = column_counts > 0
        records = lines if filled.all() else lines.select(filled)
        _check_records(path, records, column_counts[filled], columns)
        yield records


def _unquoted(block: LineBlock) -> LineBlock:
    """Undo the quotes that a spreadsheet puts around each cell with a comma or a quote in it."""
    if b'"' not in block.data:
        return block
    return block._replace(data=_QUOTED_CELL.sub(lambda found: found[1].replace(b'""', b'"'), block.data))


def _column_names(line: bytes, place: str) -> list[bytes]:
    columns = line.split(b"\t")
    fixed = tuple(from_bytes(name).upper() for name in columns[: FORMAT + 1])
    if fixed not in (COLUMNS, COLUMNS[:FORMAT]):
        raise Mus4mcError(f"{place}: the columns must be {' '.join(COLUMNS[:FORMAT])}, then FORMAT, parted by tabs")
    if not all(columns):
        raise Mus4mcError(f"{place}: column {columns.index(b'') + 1} has no sample name")
    return columns


def read_vcf(path: PathLike) -> tuple[Header, Iterator[Records]]:
    """Return the header, and an iterator that reads and checks the records a block at a time."""
    blocks = map(_unquoted, read_line_blocks(path, longest_line=LONGEST_LINE, block_bytes=_BLOCK_BYTES))
    meta_lines: list[bytes] = []
    for block in blocks:
        lines = BytesIO(block.data)
        for number, line in enumerate(map(bytes.rstrip, lines), block.first_line):
            if line.upper().startswith(b"#CHROM"):
                columns = _column_names(line, f"{path}, line {number}")
                rest = chain([LineBlock(number + 1, lines.read())], blocks)
                return Header(path, meta_lines, columns, columns[FORMAT + 1 :]), _read_records(path, rest, len(columns))
            if line.startswith(b"#"):
                meta_lines.append(line)
            elif line:
                raise Mus4mcError(f"{path}, line {number}: this is not VCF: there is no #CHROM line above it")
    raise Mus4mcError(f"{path} is empty, or has no #CHROM line")


@kernel
def contig_changes(records: Records) -> NDArray[np.bool_]:
    """Return whether each record's CHROM differs from that of the one before."""
    changes = np.ones(len(records.positions), np.bool_)
    for record in range(1, len(changes)):
        earlier, _ = cell(records, record - 1, CHROM)
        start, end = cell(records, record, CHROM)
        at = start
        while at <= end and records.text[at] == records.text[earlier + at - start]:  # its tab too
            at += 1
        changes[record] = at <= end
    return changes


@kernel
def passed_filters(records: Records) -> NDArray[np.bool_]:
    """Return whether each record's FILTER is PASS, or is a dot because no filter was applied."""
    passed = np.empty(len(records.positions), np.bool_)
    for record in range(len(passed)):
        start, end = cell(records, record, FILTER)
        passed[record] = is_text(records.text, start, end, b"PASS") or is_text(records.text, start, end, b".")
    return passed
