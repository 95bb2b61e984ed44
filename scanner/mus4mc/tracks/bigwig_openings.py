"""Read many sections of one of our bigWigs in one call, and inflate each only as far as its sites are wanted."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from mus4mc.io.isal_calls import INFLATE_STATE, crc32, inflate, inflate_init
from mus4mc.runtime.jit import kernel, unsigned
from mus4mc.tracks.bigwig_file import SECTION_HEADER_WORDS, SECTION_ITEMS, VARIABLE_STEP

_pread: Any = types.ExternalFunction("pread", types.intp(types.intc, types.uintp, types.uintp, types.int64))
_ZLIB_HEADER, _STEP = 2, 512  # bytes
_FIRST_STEP = 2200  # given under 2 kB, ISA-L takes the stream for short and builds a slower table of codes
_START, _END, _SPAN, _KIND = 1, 2, 4, 5  # words of a section's header


@kernel
def read_openings(file: int, places: NDArray[np.int64], wanted_ends: NDArray[np.int64]) -> Any:
    """A row of `places` is a section's contig, offset, size and checksum.

    Return whether all were sound sections of single sites, and the start and the value of each site as 32-bit words.
    """
    sites, count = np.empty(2 * SECTION_ITEMS * len(places), np.uint32), 0
    words, memory = np.empty(SECTION_HEADER_WORDS + 2 * SECTION_ITEMS, np.uint32), np.empty(1, INFLATE_STATE)
    buffer = np.empty(places[:, 2].max(), np.uint8)
    for section in range(len(places)):
        # Numba frees an array after its last use, and does not see ISA-L's. These live until the loop ends.
        packed, state = buffer[: places[section, 2]], memory[0]
        is_whole = _pread(file, packed.ctypes.data, len(packed), places[section, 1]) == len(packed)
        if not is_whole or crc32(0, packed.ctypes.data, len(packed)) != places[section, 3]:
            return False, sites[:0]
        inflate_init(memory.ctypes.data)
        state.next_out, state.avail_out = words.ctypes.data, words.nbytes
        at, end, filled = _ZLIB_HEADER, _FIRST_STEP, 0
        while at < len(packed):
            state.next_in, state.avail_in = packed.ctypes.data + unsigned(at), min(end, len(packed)) - at
            if inflate(memory.ctypes.data):
                return False, sites[:0]
            filled = max((words.nbytes - state.avail_out) // 4 - SECTION_HEADER_WORDS, 0) // 2 * 2
            at, end = end, end + _STEP
            if filled:
                if words[SECTION_HEADER_WORDS + filled - 2] >= wanted_ends[section]:
                    break
                # Each call costs time, so go at once as far as evenly spread sites would need.
                share = min((wanted_ends[section] - words[_START]) / (words[_END] - words[_START]), 1)
                end = max(end, int(share * len(packed)) + _STEP // 2)
        if not filled or words[_SPAN] != 1 or words[_KIND] & 0xFF != VARIABLE_STEP:
            return False, sites[:0]
        for word in range(filled):
            sites[unsigned(count + word)] = words[unsigned(SECTION_HEADER_WORDS + word)]
        count += filled
    return True, sites[:count]
