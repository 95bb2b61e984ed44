"""Names of files, as users give them."""

import os
from pathlib import Path

from mus4mc.errors import Mus4mcError

PathLike = str | os.PathLike[str]
STANDARD_STREAM = "-"
STANDARD_OUTPUT = 1
INDEX_SUFFIXES = (".tbi", ".csi")
_MOST_LINKS = 40


def extension(path: PathLike) -> str:
    """Return the extension in lower case, looking past a .gz."""
    return Path(str(path).lower().removesuffix(".gz")).suffix


def is_bgzipped(output: PathLike) -> bool:
    return str(output).lower().endswith(".gz")


def descriptor_of(output: PathLike) -> int | None:
    """Return the open file that `-`, /dev/stdout or /dev/fd/N stands for, or None for an ordinary name.

    The shell may have opened it to append, so it is written to, and never replaced.
    """
    if output == STANDARD_STREAM:
        return STANDARD_OUTPUT
    path, descriptors = Path(output).absolute(), Path("/dev/fd").resolve()
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == descriptors:
            return int(path.name)
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise Mus4mcError(f"cannot write {output}: it is a link that leads to itself")
