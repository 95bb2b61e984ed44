"""Write tables and VCF."""

import re
from typing import Self

from mus4mc.errors import UsageError
from mus4mc.io import bgzf
from mus4mc.io.paths import PathLike, extension, is_bgzipped
from mus4mc.io.writing import open_output, remove_indexes

_FORMULA_START = re.compile(r'\n(?=[-=+@"].)')


def check_table_name(path: PathLike, also: tuple[str, ...] = ()) -> str:
    """Refuse a name that promises another format than tab-separated text. Return its extension."""
    known, suffix = (*also, ".tsv", ".txt"), extension(path)
    if suffix not in ("", ".tab", ".out", *known):
        raise UsageError(f"{path}: unknown extension; use {' or '.join(known)}, each also .gz")
    return suffix


class TextOutput:
    """A table or VCF: bgzipped if its name ends in .gz, and under that name only once published."""

    def __init__(self, path: PathLike) -> None:
        self._file, self._bgzipped = open_output(path), is_bgzipped(path)

    def encode(self, text: bytes | memoryview) -> bytes | memoryview:
        """Return the bytes for `write_encoded`. Any thread may call it."""
        return bgzf.compress_blocks(text)[0] if self._bgzipped else text

    def write_encoded(self, data: bytes | memoryview) -> None:
        self._file.write(data)

    def write(self, text: bytes | memoryview) -> None:
        self.write_encoded(self.encode(text))

    def publish(self) -> None:
        if self._bgzipped:
            self._file.write(bgzf.END_OF_FILE)
            remove_indexes(self._file.name)
        self._file.publish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.discard()


def spreadsheet_text(text: str) -> str:
    """Make each line safe as a table cell: no tabs, and never a formula or an open quote."""
    return _FORMULA_START.sub("\n'", "\n" + text.replace("\t", " "))[1:]
