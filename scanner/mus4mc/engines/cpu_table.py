"""The fused CPU engine for table networks: a site costs one cache line a table."""

import numpy as np
from numpy.typing import NDArray

from mus4mc.engines.base import Engine, sigmoid
from mus4mc.engines.simd import aligned_copy, at_least, load, to_floats, total
from mus4mc.model.stages import Floats, Stages, fixed_point
from mus4mc.runtime.jit import kernel, unsigned
from mus4mc.sequence.bases import Codes, Positions

# The table network's shape. As constants they let the sum unroll.
K, STRIDE, STEPS = 5, 3, 13
UNITS = 32  # of int16: 64 bytes
TABLE = 4**K * UNITS


@kernel
def _logits(codes: Codes, starts: Positions, tables: NDArray[np.int16], weights: Floats, bias: np.float32) -> Floats:
    rows = np.empty(len(codes), np.uint16)  # where the row of the 5-mer at each base lies in a table
    for i in range(len(codes) - K + 1):
        kmer = 0
        for tap in range(K):
            kmer |= (codes[unsigned(i + tap)] & 3) << 2 * tap
        rows[unsigned(i)] = kmer * UNITS
    logits = np.empty(len(starts), np.float32)
    out = load(weights, 0, UNITS)
    for site in range(len(starts)):
        start = starts[site]
        hidden = load(tables, rows[unsigned(start)], UNITS)
        for step in range(1, STEPS):
            hidden += load(tables, step * TABLE + rows[unsigned(start + step * STRIDE)], UNITS)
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
