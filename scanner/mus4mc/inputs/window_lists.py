"""Lists of sequences for `predict` and `train`: FASTA, plain lines, CSV or TSV."""

import csv
import logging
import re
import string
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import read_text

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 200
_LETTERS_AT_ONCE = 1 << 18  # so that the passing copies stay in cache
_NO_SPACES = str.maketrans("", "", string.whitespace + "\N{NO-BREAK SPACE}")
_NO_BASES = str.maketrans("", "", "ACGTUNacgtun")
_POSITIVE = re.compile(r"\+?1([.,]0+)?(e\+0+)?|true|yes|p|pos|positive", re.I)
_NEGATIVE = re.compile(r"(0|-1)([.,]0+)?(e\+0+)?|false|no|n|neg|negative", re.I)
_COMMENT = re.compile(r"#(?!\d|N/A)")
_NAME_COLUMN = re.compile(r"(.*[ _])?(id|name)|identifier|accession|gene")
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?", re.I)
_LABEL_COLUMNS = ("label", "labels", "class", "target", "y")
_LABEL_IN_HEADER = re.compile(
    r"(p|pos|positive|n|neg|negative)(?:[\W_]|\d|$)|.*?[|\s](?:label=)?([01])(?:\||\s*$)", re.I
)


class Sequences(NamedTuple):
    path: PathLike
    texts: list[str]
    names: list[str]  # its number in the list, where a sequence has no name
    label_cells: list[str] | None  # FASTA headers, or the cells of the label column

    def known_labels(self) -> set[bool | None]:
        """The labels in a label column. FASTA names are not asked, since N1 may be just a name."""
        return {_plain_label(cell) for cell in set(self.label_cells or ())}

    def labels(self) -> NDArray[np.bool_]:
        if self.label_cells is None:
            raise Mus4mcError(f"{self.path} has no column of labels; call it 'label' and fill it with 1 and 0")
        labels = [_label(cell) for cell in self.label_cells]
        if None in labels:
            at = labels.index(None)
            raise Mus4mcError(
                f"{self.path}, record {self.names[at]}: {self.label_cells[at]!r} is not a label like 1 or 0"
            )
        return np.array(labels, bool)


def _plain_label(cell: str) -> bool | None:
    return True if _POSITIVE.fullmatch(cell) else False if _NEGATIVE.fullmatch(cell) else None


def _label(cell: str) -> bool | None:
    if cell.startswith(">") and (found := _LABEL_IN_HEADER.match(cell, 1)):
        cell = found[1] or found[2]
    return _plain_label(cell)


def _is_sequence(cell: str) -> bool:
    letters = cell.translate(_NO_SPACES)
    return len(letters) > 3 and len(letters.translate(_NO_BASES)) <= 0.2 * len(letters)


def _squeeze_all(texts: list[str]) -> list[str]:
    """One pass over the joined texts is many times as quick as one over each. Text never holds a NUL."""
    return "\0".join(texts).translate(_NO_SPACES).split("\0")


def _read_fasta(path: PathLike, text: str, start: int) -> Sequences:
    headers: list[str] = []
    texts: list[str] = []
    names: list[str] = []
    while start < len(text):
        end = text.find("\n>", start + _LETTERS_AT_ONCE) + 1 or len(text)
        parts = re.split(r"\n(>.*)", "\n" + text[start:end])
        bases = _squeeze_all(parts[2::2])
        words = re.findall(r"\n>[^\S\n]*(\S*)", "\n" + "\n".join(parts[1::2]))
        if "" in words:
            words = [word or str(number) for number, word in enumerate(words, len(names) + 1)]
        if ">" in "".join(bases):
            glued = next(word for word, letters in zip(words, bases, strict=True) if ">" in letters)
            raise Mus4mcError(f"{path}, record {glued}: a '>' header is glued on to bases")
        headers += parts[1::2]
        texts += bases
        names += words
        start = end
    return Sequences(path, texts, names, headers)


def _has_words_beside_bases(line: str) -> bool:
    """Spaces may also just group the bases of one sequence."""
    words = line.split()
    named = any(word.translate(_NO_BASES) and not _is_sequence(word) for word in words)
    return named and not _COMMENT.match(line) and any(len(word) >= 20 and _is_sequence(word) for word in words)


def _split_rows(path: PathLike, text: str) -> list[list[str]]:
    """The separator is whatever stands beside the first sequence."""
    beside = re.search(r'(?:([\t;,|])[ "]*)?[ACGTUNacgtun]{12}[A-Za-z ]*"?\s*?([\t;,|]|$)', text[:100_000], re.M)
    delimiter = beside and (beside[1] or beside[2])
    lines = text.split("\n")
    if not delimiter:
        spaced = any(map(_has_words_beside_bases, lines[:_SAMPLE_ROWS]))
        return [line.split() if spaced else [line.strip('" \t')] for line in lines]
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise Mus4mcError(f"{path} is not a valid table: {error}") from error


def _is_spoilt_record(above: list[str], row: list[str], column: int) -> bool:
    """A row with a number in it and a header above it is a record, whatever stands in place of its sequence."""
    others = "".join(row[:column] + row[column + 1 :])
    return len(list(filter(None, above))) > 1 and any(map(str.isdigit, others))


def _read_table(path: PathLike, text: str) -> Sequences:
    rows = [row for row in _split_rows(path, text) if "".join(row).strip() and not _COMMENT.match(row[0])]
    lengths: Counter[int] = Counter()
    for row in rows[:_SAMPLE_ROWS]:
        lengths.update({i: len(cell) for i, cell in enumerate(row) if _is_sequence(cell)})
    if not lengths:
        raise Mus4mcError(f"{path} holds no DNA or RNA sequences")
    (column, most), *others = lengths.most_common(2)
    if others and others[0][1] > most / 2:
        raise Mus4mcError(f"{path}: columns {column + 1} and {others[0][0] + 1} both hold sequences; keep one")

    def cells(of: int, among: list[list[str]]) -> list[str]:
        return [row[of].strip() if of < len(row) else "" for row in among]

    def is_data(cell: str) -> bool:  # a long word is a sequence, however bad, and no column's title
        return _is_sequence(cell) or bool(re.fullmatch(r"[A-Za-z.*-]{26,}", cell))

    first = next(i for i, cell in enumerate(cells(column, rows[:_SAMPLE_ROWS])) if is_data(cell))
    while first > 1 and _is_spoilt_record(rows[first - 2], rows[first - 1], column):
        first -= 1
    header = [cell.strip().lower() for cell in rows[first - 1]] if first else []
    rows = rows[first:]
    rest = {i: cells(i, rows[:_SAMPLE_ROWS]) for i in range(len(rows[0])) if i != column}
    label_like = [i for i, sample in rest.items() if None not in map(_plain_label, sample)]
    titled = [i for i in rest if i < len(header) and header[i] in _LABEL_COLUMNS]
    label_columns = titled or label_like
    name_columns = [i for i in rest if i < len(header) and _NAME_COLUMN.fullmatch(header[i])] + [
        i
        for i, sample in rest.items()
        if i not in label_columns
        and len(set(sample) - {""}) == len(sample)
        and not any(map(_DECIMAL.fullmatch, sample))
    ]
    return Sequences(
        path,
        _squeeze_all(cells(column, rows)),
        cells(name_columns[0], rows) if name_columns else [str(n) for n in range(1, len(rows) + 1)],
        cells(label_columns[0], rows) if len(label_columns) == 1 else None,
    )


def read_sequences(path: PathLike) -> Sequences:
    text = read_text(path).lstrip("\n ")
    if not text or text.isspace():
        raise Mus4mcError(f"{path} is empty")
    if re.match(r"@.*\n.*\n\+", text):
        raise Mus4mcError(f"{path}, line 1: this looks like FASTQ; give FASTA, CSV or plain lines")
    start = re.search(r"^>", text[:100_000], re.M)
    if start and any(map(_is_sequence, text[: start.start()].split("\n"))):
        raise Mus4mcError(f"{path}: there are sequences before the first '>' header")
    return _read_fasta(path, text, start.start()) if start else _read_table(path, text)
