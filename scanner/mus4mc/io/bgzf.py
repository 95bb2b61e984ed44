"""BGZF: gzip in blocks that can be found and read alone (SAM specification, section 4.1)."""

import numpy as np
from numpy.typing import NDArray

BLOCK_TEXT = 0xFF00
_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
HEADER_SIZE = len(_HEADER) + 2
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
