"""Write the rows that `summarize` and `enrich` return as tab-separated text."""

from collections.abc import Sequence
from typing import Any

from mus4mc.io.paths import PathLike
from mus4mc.io.tables import TextOutput, spreadsheet_text
from mus4mc.io.writing import to_bytes

_ROWS_PER_WRITE = 20_000


def _cells(column: Sequence[Any]) -> list[str]:
    """A column holds text, whole numbers or fractions. None among numbers is NA."""
    if isinstance(column[0], str):
        one_line_each = "\n".join([text.replace("\n", " ") for text in column])
        return spreadsheet_text(one_line_each).split("\n")
    if isinstance(column[0], int):
        return list(map(str, column))
    return ["NA" if number is None else f"{number:.6g}" for number in column]


def write_table(path: PathLike, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    with TextOutput(path) as table:
        table.write(to_bytes("\t".join(header) + "\n"))
        for first in range(0, len(rows), _ROWS_PER_WRITE):
            columns = map(_cells, zip(*rows[first : first + _ROWS_PER_WRITE], strict=True))
            lines = map("\t".join, zip(*columns, strict=True))
            table.write(to_bytes("\n".join(lines) + "\n"))
        table.publish()
