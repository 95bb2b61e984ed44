"""BGZF: gzip in blocks that can be found and read alone (SAM specification, section 4.1)."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

BLOCK_TEXT = 0xFF00
_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
HEADER_SIZE = len(_HEADER) + 2
_AS_GZIP = 31
END_OF_FILE = _HEADER + bytes.fromhex("1b0003000000000000000000")


def compress_blocks(text: bytes | memoryview, history_bits: int = 15) -> tuple[memoryview, NDArray[np.int64]]:
    """Return a block for each `BLOCK_TEXT` bytes, with no end-of-file block, and the borders between them."""
    from mus4mc.io.compression import GZIP_TRAILER_ONLY, deflate_blocks  # readers of this module need no Numba

    data = np.frombuffer(memoryview(text).toreadonly(), np.uint8)  # or Numba would compile for both kinds
    cuts = np.append(np.arange(0, len(data), BLOCK_TEXT), len(data))
    blocks, borders = deflate_blocks(data, cuts, GZIP_TRAILER_ONLY, history_bits, HEADER_SIZE)
    headers = b"".join([_HEADER + (size - 1).to_bytes(2, "little") for size in np.diff(borders).tolist()])
    blocks[(borders[:-1, None] + np.arange(HEADER_SIZE)).ravel()] = np.frombuffer(headers, np.uint8)
    return blocks.data, borders


def block_size(header: bytes) -> int | None:
    """Return the whole size of the block that starts with `header`, or None if this is not BGZF."""
    is_bgzf = len(header) == HEADER_SIZE and header[:4] == _HEADER[:4] and header[10:16] == _HEADER[10:]
    return int.from_bytes(header[16:], "little") + 1 if is_bgzf else None


def texts_between(file: BinaryIO, start: int, end: int | None = None) -> Iterator[bytes]:
    """Yield the text between two virtual offsets, a block at a time. Raise `ValueError` if `start` is not one."""
    block_at, inside = divmod(start, 1 << 16)
    if block_at > file.seek(0, 2):
        raise ValueError("an offset lies past the end")
    file.seek(block_at)
    while (end is None or block_at << 16 < end) and (header := file.read(HEADER_SIZE)):
        if (size := block_size(header)) is None:
            raise ValueError("no BGZF block starts where one should")
        text = isal_zlib.decompress(header + file.read(size - len(header)), _AS_GZIP, 1 << 16)
        if inside > len(text):
            break
        yield text[inside : end & 0xFFFF if end is not None and end >> 16 == block_at else None]
        block_at, inside = block_at + size, 0
    if inside:
        raise ValueError("an offset lies past its block's end")
