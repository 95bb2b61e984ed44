"""The fused CPU engine for table networks: a site costs one cache line a table."""

import numpy as np
from numpy.typing import NDArray

from mus4mc.engines.base import Engine
from mus4mc.engines.sigmoid import sigmoid
from mus4mc.model.stages import Floats, Stages, fixed_point
from mus4mc.runtime.jit import inlined, kernel, signed, unsigned
from mus4mc.runtime.simd import aligned_copy, at_least, load, to_floats, total
from mus4mc.runtime.words import load_word
from mus4mc.sequence.bases import Codes, Positions

# The table network's shape. As constants they let the sum unroll.
K, STRIDE, STEPS = 5, 3, 13
UNITS = 32  # of int16: 64 bytes
TABLE = 4**K * UNITS
_STEPS_PER_WORD = 8  # their 26 bases fit a word wherever they start in its first byte


@inlined
def _pack(codes: Codes, packed: NDArray[np.uint8]) -> None:
    """Put four bases in each byte, the first in its lowest bits."""
    for byte in range(len(codes) // 4):
        four = 0
        for base in range(4):
            four |= (codes[unsigned(4 * byte + base)] & 3) << 2 * base
        packed[unsigned(byte)] = four
    for base in range(len(codes) // 4 * 4, len(codes)):
        packed[base // 4] |= (codes[base] & 3) << 2 * (base % 4)


@inlined
def _row(packed: NDArray[np.uint8], start: int, step: int) -> int:
    """Return where a window's row lies in the tables. Its 13 k-mers come from two loads, which leaves room for rows."""
    word, inside = divmod(step, _STEPS_PER_WORD)
    bases = load_word(packed, (start >> 2) + word * (_STEPS_PER_WORD * STRIDE // 4)) >> unsigned(2 * (start & 3))
    return step * TABLE + (signed(bases >> unsigned(2 * STRIDE * inside)) & 4**K - 1) * UNITS


@kernel
def _logits(codes: Codes, starts: Positions, tables: NDArray[np.int16], weights: Floats, bias: np.float32) -> Floats:
    packed = np.zeros(len(codes) // 4 + 8, np.uint8)
    _pack(codes, packed)
    logits = np.empty(len(starts), np.float32)
    out = load(weights, 0, UNITS)
    for site in range(len(starts)):
        start = starts[site]
        hidden = load(tables, _row(packed, start, 0), UNITS)
        for step in range(1, STEPS):
            hidden += load(tables, _row(packed, start, step), UNITS)
        logits[site] = total(to_floats(at_least(hidden, 0)) * out) + bias
    return logits


class TableEngine(Engine):
    @staticmethod
    def fits(stages: Stages) -> bool:
        taps = np.arange(STEPS)[:, None] * STRIDE + np.arange(K)
        same_taps = all(np.array_equal(view.table.taps, taps) for view in stages.views)
        return stages.is_table_network and len(stages.dense[0].bias) == UNITS and same_taps

    def __init__(self, stages: Stages) -> None:
        folded = stages.folded_table()
        tables, scale = fixed_point(np.stack([folded.rows_of(step) for step in range(len(folded.taps))]))
        last = stages.dense[-1]
        self._weights = (aligned_copy(tables), last.weights[0] * scale, last.bias[0])

    def probabilities(self, codes: Codes, starts: Positions) -> Floats:
        return sigmoid(_logits(codes, starts, *self._weights))
