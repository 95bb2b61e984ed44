"""Read users' files, plain or compressed."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from isal import igzip_lib
from xopen import xopen

from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.io.paths import PathLike

_DAMAGED: tuple[Any, ...] = (EOFError, zlib.error, igzip_lib.IsalError)


@contextmanager
def reading(path: PathLike, mode: str = "rt") -> Iterator[IO[Any]]:
    """Open a plain or compressed input. Bytes that are not UTF-8 pass through unchanged."""
    if path == "":
        raise UsageError("an input's name is empty; is a shell variable unset?")
    text: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "surrogateescape"} if mode == "rt" else {}
    try:
        with xopen(path, mode, threads=0, **text) as file:  # type: ignore[call-overload]
            yield file
    except _DAMAGED as error:
        raise Mus4mcError(f"{path} is truncated or damaged: {error}") from error
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Mus4mcError(f"cannot read {path}: {error.strerror or error}") from error


def read_text(path: PathLike) -> str:
    with reading(path) as file:
        text: str = file.read()
    if "\0" in text:
        raise Mus4mcError(f"{path} is not UTF-8 text; if it is UTF-16 or a workbook, save it as plain text")
    return text
