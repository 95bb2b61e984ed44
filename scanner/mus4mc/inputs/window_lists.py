"""Lists of sequences for `predict` and `train`: FASTA, plain lines, CSV or TSV."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.inputs.fasta_survey import SAYS_CIRCULAR
from mus4mc.inputs.records import Records, first_words, join_letters
from mus4mc.inputs.splitting import split_lines
from mus4mc.inputs.table import Row, Table, quoted
from mus4mc.inputs.window_tables import WindowTable, is_sequence, plain_label
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import LineBlock, count_lines, from_bytes

log = logging.getLogger(__name__)

LONGEST_RECORD = 100_000_000  # bytes
_HEADER, _REMARK, _COMMENT = b">;#"
_BASES_IN_A_CELL = re.compile(r"[\t,;] *[ACGTUN]{20}", re.I)
_LABEL_FIRST = re.compile(r">\s*(p|pos|positive|n|neg|negative)(?:[\W_]|\d|$)", re.I)
_LABEL_LATER = re.compile(r"[|\s](?:label=)?([01])(?:\||\s*$)", re.I)


class Sequences(NamedTuple):
    path: PathLike
    texts: list[str]
    names: list[str]  # its number in the list, where a sequence has no name
    label_cells: list[str] | None  # FASTA headers, or the cells of the label column
    guessed_label_title: str = ""  # see `Records`

    def known_labels(self) -> set[bool | None]:
        """The labels in a label column. FASTA names are not asked, since N1 may be just a name."""
        return {plain_label(cell) for cell in set(self.label_cells or ())}

    def labels(self) -> NDArray[np.bool_]:
        if self.label_cells is None:
            raise Mus4mcError(f"{self.path} has no column of labels, or several; give one called 'label', of 1 and 0")
        if self.guessed_label_title:
            log.info("%s: the column %r is taken as the labels", self.path, self.guessed_label_title)
        labels = [_label(cell) for cell in self.label_cells]
        if None in labels:
            at = labels.index(None)
            cell = quoted(self.label_cells[at])
            raise Mus4mcError(f"{self.path}, record {self.names[at]}: {cell} is not a label like 1 or 0")
        return np.array(labels, bool)


def _label(cell: str) -> bool | None:
    if not cell.startswith(">"):
        return plain_label(cell)
    first, later = _LABEL_FIRST.match(cell), _LABEL_LATER.search(cell)
    if first and later and later[0].strip() == later[1]:  # a serial number, as in ">neg 1"
        later = None
    labels = {plain_label(found[1]) for found in (first, later) if found}
    return labels.pop() if len(labels) == 1 else None  # ">P53|0" says both


def _whole_records(table: Table) -> Iterator[LineBlock]:
    """Yield blocks that end where a FASTA record does."""
    first_line = 0
    held: list[bytes] = []
    for block in table.blocks():
        first_line = first_line or block.first_line
        starts_record = block.data.startswith(b">")
        rest_of_record = 0 if starts_record else block.data.find(b"\n>") + 1 or len(block.data)
        if sum(map(len, held)) + rest_of_record > LONGEST_RECORD:
            cause = f"the record is longer than the limit of {LONGEST_RECORD:,} bytes; give a genome to `mus4mc scan`"
            raise Mus4mcError(f"{table.path}, line {first_line}: {cause}")
        last_header = block.data.rfind(b"\n>") + 1
        if last_header or (held and starts_record):
            text, held = b"".join([*held, memoryview(block.data)[:last_header]]), []
            yield LineBlock(first_line, text)
            first_line += count_lines(text)
        held.append(block.data[last_header:])
    text, held = b"".join(held), []
    yield LineBlock(first_line, text)


def _fasta_records(table: Table, first_header: int) -> Iterator[Records]:
    number = 1
    for block in _whole_records(table):
        first_line = max(first_header, block.first_line)
        lines = split_lines(block.data)[first_line - block.first_line :]
        if (lines.data[lines.starts] == ord(" ")).any():
            lines = lines.trimmed()
        kinds = lines.data[lines.starts]
        header_lines = np.flatnonzero(kinds == _HEADER)
        base_lines = np.flatnonzero((kinds != _HEADER) & (kinds != _REMARK) & (kinds != _COMMENT))
        letters, line_borders, odd = join_letters(lines[base_lines])
        # Each header's place among the lines of bases is where its record starts.
        record_starts = np.append(np.searchsorted(base_lines, header_lines), len(base_lines))
        headers = lines[header_lines]
        names = first_words(replace(headers, starts=headers.starts + 1))
        records = Records(number, letters, line_borders[record_starts], names, headers)
        if b"ircular" in block.data or b"IRCULAR" in block.data:  # few lists do, and this is quick
            remarks = zip(names.ends.tolist(), headers.ends.tolist(), strict=True)
            says_so = [SAYS_CIRCULAR.search(block.data[start:end]) is not None for start, end in remarks]
            records = records._replace(is_circle=np.array(says_so, bool))
        if odd >= 0:
            name = records.name_texts()[np.searchsorted(header_lines, base_lines[odd]) - 1]
            cause = _why_not_bases(lines[base_lines[odd : odd + 1]].texts()[0])
            raise Mus4mcError(f"{table.path}, line {first_line + base_lines[odd]}, record {name}: {cause}")
        if len(headers):
            yield records
        number += len(headers)


def _why_not_bases(line: str) -> str:
    if ">" in line:
        return "a '>' header is glued on to bases"
    others = re.sub(r"[A-Za-z.* \t\N{NO-BREAK SPACE}-]+", "", line)
    return f"{others[:1]!r} is not a base"


def _is_fastq(lines: list[str]) -> bool:
    first, _, third, *_ = [line for line in lines if line.strip()] + [""] * 3
    return first.startswith("@") and third.rstrip() in ("+", "+" + first[1:].rstrip())


def stream_records(path: PathLike) -> Iterator[Records]:
    """Yield a list's records in blocks of about a megabyte. There is at least one record."""
    table = Table(path, longest_line=LONGEST_RECORD)
    lines = from_bytes(table.head.data).split("\n")
    if _is_fastq(lines):
        raise Mus4mcError(f"{path}, line 1: this looks like FASTQ; give FASTA, CSV or plain lines")
    headers = [at for at, line in enumerate(lines) if line.lstrip().startswith(">")]
    # In a table that was made from FASTA the names may have kept their ">".
    if all(_BASES_IN_A_CELL.search(lines[at][:1000]) and not lines[at + 1][:20].isalpha() for at in headers):
        return WindowTable(table).records()
    titles = [Row(number, [line]) for number, line in enumerate(lines[: headers[0]], table.head.first_line)]
    titles = [title for title in titles if title.cell(0).strip() and not title.cell(0).startswith(";")]
    if any(is_sequence(title.cell(0)) and not title.is_comment for title in titles):
        raise Mus4mcError(f"{path}: there are sequences before the first '>' header")
    table.skip_titles(titles)
    return _fasta_records(table, table.head.first_line + headers[0])


def read_sequences(path: PathLike) -> Sequences:
    """Read a whole list into memory."""
    texts, names, label_cells = [], [], []
    for records in stream_records(path):
        letters = records.letters.tobytes().decode()
        texts += [letters[start:end] for start, end in pairwise(records.borders.tolist())]
        names += records.name_texts()
        label_cells += [] if records.labels is None else [cell.strip() for cell in records.labels.texts()]
    return Sequences(path, texts, names, label_cells or None, records.guessed_label_title)
