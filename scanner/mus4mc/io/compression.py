"""Deflate through ISA-L, with the same bytes on every thread and in every run."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.io.isal_calls import DEFLATE_STREAM, crc32, deflate, deflate_init, set_hufftables
from mus4mc.runtime.jit import kernel

Bytes = NDArray[np.uint8]
Borders = NDArray[np.int64]

GZIP_TRAILER_ONLY, ZLIB = 2, 3  # wrappers
_NO_FLUSH, _SYNC_FLUSH = 0, 1
_STATIC_CODES = 2
_LEVEL_1_BUFFER = 276 << 10
_OPENING = 4
_WORTH_OWN_CODES = 2048  # for fewer bytes, building codes takes far longer than compressing
_MOST_FRAMING = 512


@kernel
def deflate_blocks(data: Bytes, borders: Borders, wrapper: int, history_bits: int, gap: int) -> Any:
    """Compress the bytes between each two borders. Return the blocks, each opening with a gap, and their borders."""
    count, size = len(borders) - 1, borders[-1] - borders[0]
    out = np.empty(size + size // 8 + count * (gap + _MOST_FRAMING), np.uint8)
    memory, level_buffer = np.empty(1, DEFLATE_STREAM), np.empty(_LEVEL_1_BUFFER, np.uint8)
    ends = np.zeros(count + 1, np.int64)
    for block in range(count):
        stream, address = memory[0], memory.ctypes.data  # in the loop, since Numba frees an array after its last use
        text, room = data[borders[block] : borders[block + 1]], out[ends[block] + gap :]
        deflate_init(address)
        stream.next_in, stream.next_out, stream.avail_out = text.ctypes.data, room.ctypes.data, min(len(room), 1 << 31)
        stream.gzip_flag, stream.hist_bits = wrapper, history_bits
        if len(text) < _WORTH_OWN_CODES:
            failed = set_hufftables(address, 0, _STATIC_CODES)
        else:
            # If level 1's fast loop opens a stream, about one block in a thousand varies with the stream's address.
            stream.level, stream.level_buf, stream.level_buf_size = 1, level_buffer.ctypes.data, len(level_buffer)
            stream.avail_in, stream.flush = _OPENING, _SYNC_FLUSH
            failed = deflate(address)
        stream.avail_in, stream.flush, stream.end_of_stream = len(text) - stream.total_in, _NO_FLUSH, 1
        if failed or deflate(address) or stream.avail_in or not stream.avail_out:
            raise RuntimeError("ISA-L could not compress a block")
        ends[block + 1] = ends[block] + gap + stream.total_out
    return out[: ends[-1]], ends


@kernel
def checksums_of(blocks: Bytes, borders: Borders) -> NDArray[np.uint32]:
    """Return the CRC-32 of the bytes between each two borders."""
    checksums = np.empty(len(borders) - 1, np.uint32)
    for block in range(len(checksums)):
        checksums[block] = crc32(0, blocks[borders[block] :].ctypes.data, borders[block + 1] - borders[block])
    return checksums
