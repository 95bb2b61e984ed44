"""Write words and users' text inside kernels, in the manner of `digits`."""

import numpy as np

from mus4mc.io.digits import Bytes, put_bytes
from mus4mc.runtime.jit import inlined, unsigned
from mus4mc.sequence.bases import Positions

Texts = tuple[Bytes, Positions]  # as `pack_names` returns them: text i is from borders[i] to borders[i + 1]

_STARTS_FORMULA = np.isin(np.arange(256), list(b'-=+@"'))


@inlined
def put_text(out: Bytes, at: int, text: bytes) -> int:
    """Write a short constant."""
    for i in range(len(text)):
        out[unsigned(at + i)] = text[i]
    return at + len(text)


@inlined
def put_cell(out: Bytes, at: int, source: Bytes, start: int, end: int) -> int:
    """Write text that has no tab as `spreadsheet_text` would. That may take one byte more."""
    if end - start > 1 and _STARTS_FORMULA[source[start]]:
        at = put_text(out, at, b"'")
    return put_bytes(out, at, source, start, end)
