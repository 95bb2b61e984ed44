"""Tables of sequences: which column holds the sequences, which their names and which their labels."""

import logging
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from mus4mc.errors import Mus4mcError
from mus4mc.inputs.records import Records, join_letters
from mus4mc.inputs.splitting import BLANKS, Cells
from mus4mc.inputs.table import MISSING, Row, Rows, Table, title_of, usual_width

log = logging.getLogger(__name__)

_POSITIVE = re.compile(r"\+?1([.,]0+)?(e\+0+)?|true|yes|p|pos|positive", re.I)
_NEGATIVE = re.compile(r"(0|-1)([.,]0+)?(e\+0+)?|false|no|n|neg|negative", re.I)
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?", re.I)
_NO_BASES = str.maketrans("", "", "ACGTUNacgtun")
_LOOKED_AT = 200  # characters of a cell

# As `title_of` spells them.
_SEQUENCE_TITLE = re.compile(r".*(seq|sequence|window|context|mer)s?(nt|bp)?|data|dna|rna|bases")
_LABEL_TITLE = re.compile(r"labels?|class|target|y")
_NAME_TITLE = re.compile(r"(?!valid).*(id|name)|identifier|accession|gene")
_KNOWN_TITLE = re.compile("|".join(title.pattern for title in (_SEQUENCE_TITLE, _LABEL_TITLE, _NAME_TITLE)))
_DEFAULT_TITLE = re.compile(r"(v|x|column)?[0-9]+")  # as R, pandas and spreadsheets number their columns
_NEVER_A_LABEL = re.compile(
    r".*(strand|orientation|direction|sense|position|start|fold|split|replicate|batch|count|score|index).*|.*end"
    r"|(?!.*label).*(train|test|valid|reverse|forward|plus|minus).*|chr|chrom|chromosome|contig|pos|rep|sample|n|no|number"
)


def plain_label(cell: str) -> bool | None:
    return True if _POSITIVE.fullmatch(cell) else False if _NEGATIVE.fullmatch(cell) else None


def is_sequence(cell: str) -> bool:
    """Spaces may group the bases, and a few may be ambiguous."""
    letters = "".join(cell[:_LOOKED_AT].split())
    return len(letters) > 3 and len(letters.translate(_NO_BASES)) <= 0.2 * len(letters)


def _is_clean_sequence(cell: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z.*\s-]{12,}", cell[:_LOOKED_AT])) and is_sequence(cell)


def _has_word_beside_bases(row: Row) -> bool:
    named = any(word[:_LOOKED_AT].translate(_NO_BASES) and not is_sequence(word) for word in row.cells)
    return named and any(len(word) >= 20 and is_sequence(word) for word in row.cells)


def _find_separator(table: Table) -> str:
    """Return what stands beside most sequences. For one sequence a line that is a tab, which cuts nothing."""
    counts = {}
    for separator in "\t;,|":
        rows = table.sample(separator)
        counts[separator] = sum(len(row.cells) > 1 and any(map(_is_clean_sequence, row.cells)) for row in rows)
    best = max(counts, key=counts.__getitem__)
    with_words = sum(_has_word_beside_bases(row) for row in table.sample(BLANKS) if not row.is_comment)
    return BLANKS if with_words > 2 * counts[best] else best


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


class WindowTable:
    """An open table, and what its first rows say of its layout."""

    def __init__(self, table: Table) -> None:
        self._table, self._separator = table, _find_separator(table)
        lines = table.sample(self._separator)
        self._column = self._find_sequences(lines)
        self._header, self._sample = self._find_header(lines)
        self._width = max(len(self._header), usual_width(self._sample))
        others = [number for number in range(self._width) if number != self._column]
        label_columns = self._find_labels(others)
        self._labels = label_columns[0] if len(label_columns) == 1 else None
        self._names = self._find_names([number for number in others if number not in label_columns])

    def _find_sequences(self, rows: list[Row]) -> int:
        lengths: Counter[int] = Counter()
        for row in rows:
            if not row.cell(0).startswith("# "):
                lengths.update({number: len(cell) for number, cell in enumerate(row.cells) if is_sequence(cell)})
        if not lengths:
            raise Mus4mcError(f"{self._table.path} holds no DNA or RNA sequences in its first rows")
        (column, most), *others = lengths.most_common(2)
        if others and others[0][1] > most / 2:
            cause = f"columns {column + 1} and {others[0][0] + 1} both hold sequences; keep one"
            raise Mus4mcError(f"{self._table.path}: {cause}")
        return column

    def _has_sequence(self, row: Row) -> bool:
        """A long word is a sequence, however bad, and no column's title."""
        cell = row.cell(self._column)
        return is_sequence(cell) or bool(re.fullmatch(r"[A-Za-z.*-]{26,}", cell[:_LOOKED_AT]))

    def _is_record(self, comment: Row) -> bool:
        """Tell a record whose name starts with # from a comment."""
        is_named = len(comment.cells) > self._column > 0 and not re.match(r"#(\s|$)", comment.cell(0))
        return self._has_sequence(comment) or (is_named and bool(MISSING.fullmatch(comment.cell(self._column))))

    def _is_row(self, line: Row) -> bool:
        return not line.is_comment or (self._column > 0 and self._is_record(line))

    def _known_titles(self, line: Row, first: Row) -> int:
        """Count the known titles in a line above the first sequence, if it has a header's shape."""
        if _filled(line) < min(_filled(first), 2) or (line.is_comment and len(line.cells) != len(first.cells)):
            return 0
        if self._column < len(line.cells) and MISSING.fullmatch(line.cell(self._column)):
            return 0
        return sum(bool(_KNOWN_TITLE.fullmatch(title_of(cell))) for cell in line.cells)

    def _is_spoilt_record(self, line: Row, first: Row) -> bool:
        """Without a header, a row of the records' shape is one if its sequence is missing or it holds a number.

        A header may hold numbers too, but has no label where the records do.
        """
        has_title_above_label = any(
            plain_label(below) is not None and plain_label(cell) is None and not MISSING.fullmatch(cell)
            for cell, below in zip(line.cells, first.cells, strict=False)
        )
        is_missing = bool(MISSING.fullmatch(line.cell(self._column)))
        if not is_missing and (has_title_above_label or all(map(_DEFAULT_TITLE.fullmatch, map(title_of, line.cells)))):
            return False
        others = [cell for number, cell in enumerate(line.cells) if cell and number != self._column]
        has_shape = len(line.cells) == len(first.cells) and len(others) + 1 >= _filled(first) and self._is_row(line)
        return has_shape and (is_missing or bool(re.search("[0-9]", "".join(others))))

    def _find_header(self, lines: list[Row]) -> tuple[list[str], list[Row]]:
        """Return the header's titles and the rows below it. Those are records even if their sequence is spoilt."""
        first = next((line for line in lines if self._is_row(line) and self._has_sequence(line)), None)
        if first is None:
            raise Mus4mcError(f"{self._table.path} holds no DNA or RNA sequences, but in lines that start with #")
        above = lines[: lines.index(first)]
        header = max(above, key=lambda line: self._known_titles(line, first), default=None)
        if header and self._known_titles(header, first):
            self._table.skip_titles(above[: above.index(header)])
        else:
            while above and self._is_spoilt_record(above[-1], first):
                above.pop()
            self._table.skip_titles(above)
            header = above[-1] if above else Row(0, [])
        titles = list(map(title_of, header.cells))
        is_one_short = len(titles) == len(first.cells) - 1 and self._column > 0
        if is_one_short and _SEQUENCE_TITLE.fullmatch(titles[self._column - 1]):
            titles.insert(0, "")  # R gives its row names no title
        return titles, [line for line in lines if line.line > header.line and self._is_row(line)]

    def _title(self, column: int) -> str:
        return self._header[column] if column < len(self._header) else ""

    def _find_labels(self, columns: list[int]) -> list[int]:
        """Return the columns that may hold the labels: by title, or else by their cells."""
        if titled := [number for number in columns if _LABEL_TITLE.fullmatch(self._title(number))]:
            return [number for number in titled if self._title(number) == "label"] or titled
        return [
            number
            for number in columns
            if not (_NEVER_A_LABEL.fullmatch(self._title(number)) or _NAME_TITLE.fullmatch(self._title(number)))
            and 3 * sum(plain_label(row.cell(number)) is not None for row in self._sample) > 2 * len(self._sample)
        ]

    def _find_names(self, columns: list[int]) -> int | None:
        def differ(number: int) -> bool:
            cells = [row.cell(number) for row in self._sample]
            are_names = not any(map(_DECIMAL.fullmatch, cells)) and self._title(number) != "strand"
            return are_names and len(set(cells) - {""}) == len(cells)

        titled = [number for number in columns if _NAME_TITLE.fullmatch(self._title(number))]
        plainly_titled = [number for number in titled if self._title(number) in ("id", "name")]
        return next(iter(plainly_titled or titled or filter(differ, columns)), None)

    def _name_cells(self, rows: Rows) -> Cells:
        if self._names is None:
            return Cells(rows.cells.data, rows.firsts * 0, rows.firsts * 0)
        names = rows.column(self._names)
        if self._separator != "\t" or not names.data[:-8].all():  # quotes or another separator may let tabs in
            return Cells(np.where(names.data == ord("\t"), np.uint8(ord(" ")), names.data), names.starts, names.ends)
        return names

    def records(self) -> Iterator[Records]:
        number, has_odd_cell = 1, False
        title = "" if self._labels is None else self._title(self._labels)
        guessed = "" if _LABEL_TITLE.fullmatch(title) else title
        for rows in self._table.rows(self._separator, 0, self._sample[0].line, self._is_record, self._column > 0):
            if self._separator != "\t" and self._labels is not None:
                cause = f"the row has more than the others' {self._width} cells, so its label may be another cell"
                rows.refuse(rows.column(self._width).lengths > 0, cause)
            letters, borders, odd = join_letters(rows.column(self._column))
            if odd >= 0 and not has_odd_cell:
                has_odd_cell, text = True, "%s, line %d: characters that are not letters count as unknown bases"
                log.warning(text, self._table.path, rows.lines[odd])
            labels = None if self._labels is None else rows.column(self._labels)
            yield Records(number, letters, borders, self._name_cells(rows), labels, guessed)
            number += len(rows)
