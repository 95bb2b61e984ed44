"""ISA-L's functions for kernels, from the copy that python-isal loads. Its Python functions take the GIL too often.

The names and layouts are those of ISA-L's `igzip_lib.h` and `crc.h`. Every pointer is passed as a number.
"""

import ctypes
from typing import Any

import numpy as np
from isal import isal_zlib
from llvmlite import binding
from numba import types

_PRIVATE_STATE = ("private_state", "u1", 1 << 18)  # three times what either needs
DEFLATE_STREAM = np.dtype(
    [
        *(("next_in", "u8"), ("avail_in", "u4"), ("total_in", "u4")),
        *(("next_out", "u8"), ("avail_out", "u4"), ("total_out", "u4")),
        *(("hufftables", "u8"), ("level", "u4"), ("level_buf_size", "u4"), ("level_buf", "u8")),
        *(("end_of_stream", "u2"), ("flush", "u2"), ("gzip_flag", "u2"), ("hist_bits", "u2")),
        _PRIVATE_STATE,
    ]
)
INFLATE_STATE = np.dtype(
    [
        *(("next_out", "u8"), ("avail_out", "u4"), ("total_out", "u4")),
        *(("next_in", "u8"), ("read_in", "u8"), ("avail_in", "u4"), ("read_in_length", "i4")),
        _PRIVATE_STATE,
    ]
)


def _declare(name: str, signature: Any) -> Any:
    function = ctypes.CDLL(isal_zlib.__file__)[name]
    binding.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
    return types.ExternalFunction(name, signature)


deflate_init = _declare("isal_deflate_init", types.void(types.uintp))
set_hufftables = _declare("isal_deflate_set_hufftables", types.intc(types.uintp, types.uintp, types.intc))
deflate = _declare("isal_deflate", types.intc(types.uintp))
inflate_init = _declare("isal_inflate_init", types.void(types.uintp))
inflate = _declare("isal_inflate", types.intc(types.uintp))
crc32 = _declare("crc32_gzip_refl", types.uint32(types.uint32, types.uintp, types.uint64))
