"""Read users' files: plain or compressed, from a path or a pipe, as a stream or as blocks of lines."""

import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from isal import igzip_lib
from xopen import xopen

from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.io import bgzf
from mus4mc.io.paths import STANDARD_STREAM, PathLike

LONGEST_LINE = 16_000_000  # bytes
BLOCK_BYTES = 1 << 20
_DAMAGED: tuple[Any, ...] = (EOFError, gzip.BadGzipFile, zlib.error, igzip_lib.IsalError, lzma.LZMAError)
_BYTE_ORDER_MARK = "\ufeff".encode()
_BINARY_FORMATS = {
    b"BAM\1": "a BAM file",
    b"CRAM": "a CRAM file",
    b"BCF\2": "a BCF file; convert it with `bcftools view`",
    b"\xeb\xf2\x89\x87": "a bigBed file; convert it with `bigBedToBed`",
    b"\x26\xfc\x8f\x88": "a bigWig file",
}


class NotTextError(Mus4mcError):
    """A binary file where text is needed. `magic` is its first four bytes."""

    def __init__(self, path: PathLike, magic: bytes) -> None:
        self.magic = magic
        if magic in _BINARY_FORMATS:
            super().__init__(f"{path} is not text, but {_BINARY_FORMATS[magic]}")
        else:
            super().__init__(f"{path} is not UTF-8 text; if it is UTF-16 or a workbook, save it as plain text")


class LineBlock(NamedTuple):
    first_line: int  # counted from 1
    data: bytes  # whole lines, each ending in a line feed


class _EndChecked(io.RawIOBase):
    """A stream that fails if it is BGZF without the end-of-file block. Cut between two blocks, it is valid gzip."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._start = self._end = b""
        if source.seekable():  # then the fault is found before any work is done
            here, start = source.tell(), source.read(bgzf.HEADER_SIZE)
            source.seek(max(source.seek(0, os.SEEK_END) - len(bgzf.END_OF_FILE), 0))
            self._check(start, source.read(len(bgzf.END_OF_FILE)))
            source.seek(here)

    @staticmethod
    def _check(start: bytes, end: bytes) -> None:
        if bgzf.block_size(start) and end != bgzf.END_OF_FILE:
            raise EOFError("bgzip's end-of-file block is missing")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._source.readinto(buffer)
        if not size:
            self._check(self._start, self._end)
        fresh, kept = memoryview(buffer)[:size], len(bgzf.END_OF_FILE)
        self._start += fresh[: bgzf.HEADER_SIZE - len(self._start)]
        self._end = (self._end + fresh[-kept:])[-kept:]
        return size


@contextmanager
def reading(path: PathLike, mode: str = "rt") -> Iterator[IO[Any]]:
    """Open a plain or compressed input. Bytes that are not UTF-8 pass through unchanged."""
    if path == "":
        raise UsageError("an input's name is empty; is a shell variable unset?")
    text: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "surrogateescape"} if mode == "rt" else {}
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else Path(path).open("rb") as source:
            checked = io.BufferedReader(_EndChecked(source))
            with xopen(checked, mode, threads=0, **text) as file:  # type: ignore[call-overload]
                yield file
    except _DAMAGED as error:
        raise Mus4mcError(f"{path} is truncated or damaged: {error}") from error
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Mus4mcError(f"cannot read {path}: {error.strerror or error}") from error


def _text_chunks(path: PathLike, size: int) -> Iterator[bytes]:
    """Yield a file's bytes with no byte-order mark, and with a line feed for each kind of line end."""
    with reading(path, "rb") as file:
        chunk = file.read(max(size, 4))
        magic, chunk = chunk[:4], chunk.removeprefix(_BYTE_ORDER_MARK)
        while chunk:
            if b"\0" in chunk or magic in _BINARY_FORMATS:
                raise NotTextError(path, magic)
            ends_in_return = chunk.endswith(b"\r")
            yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk
            chunk = file.read(size)
            if ends_in_return and chunk.startswith(b"\n"):
                chunk = chunk[1:] or file.read(size)


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # quicker than bytes.count


def read_line_blocks(
    path: PathLike, *, longest_line: int = LONGEST_LINE, block_bytes: int | None = None
) -> Iterator[LineBlock]:
    """Yield a text file as blocks of whole lines. A line of over `longest_line` bytes is an error."""
    line = 1
    unfinished: list[bytes] = []  # the start of a line that goes on in the next chunk
    for chunk in _text_chunks(path, min(block_bytes or BLOCK_BYTES, longest_line)):
        end = chunk.rfind(b"\n") + 1
        if sum(map(len, unfinished)) + (chunk.index(b"\n") if end else len(chunk)) > longest_line:
            raise Mus4mcError(f"{path}, line {line}: the line is longer than the limit of {longest_line:,} bytes")
        if end:
            data, unfinished = b"".join([*unfinished, memoryview(chunk)[:end]]), []
            yield LineBlock(line, data)
            line += count_lines(data)
        unfinished.append(chunk[end:])
    if any(unfinished):
        yield LineBlock(line, b"".join([*unfinished, b"\n"]))


def from_bytes(data: bytes) -> str:
    """Decode as `reading` does."""
    return data.decode(errors="surrogateescape")


def read_text(path: PathLike) -> str:
    """Return the whole of a small text file."""
    return "".join(from_bytes(block.data) for block in read_line_blocks(path))
