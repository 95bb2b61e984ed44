"""Stretches: intervals of contigs."""

import numpy as np
from numpy.typing import NDArray

from mus4mc.sequence.bases import Positions

Stretches = NDArray[np.int64]  # rows of contig, start, end: in order and apart


def whole_contigs(lengths: Positions) -> Stretches:
    return np.column_stack([np.arange(len(lengths)), np.zeros_like(lengths), lengths])[lengths > 0]


def difference(wanted: Stretches, unwanted: Stretches, lengths: Positions) -> Stretches:
    """Return what `wanted` covers and `unwanted` does not. Rows may overlap, in any order."""

    def ends_of(rows: Stretches) -> NDArray[np.int64]:  # on one line, with a gap between contigs
        return np.sort(rows[:, :1] << 32 | np.minimum(rows[:, 1:], lengths[rows[:, :1]]), axis=0).T

    def covers(ends: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.searchsorted(ends[0], points, "right") > np.searchsorted(ends[1], points, "right")

    inside, outside = ends_of(wanted), ends_of(unwanted)
    points = np.sort(np.append(inside, outside))
    edges = points[np.diff(covers(inside) & ~covers(outside), prepend=False)].reshape(-1, 2)
    return np.column_stack([edges[:, 0] >> 32, edges & 0xFFFFFFFF])


def cut_at_multiples(stretches: Stretches, size: int) -> Stretches:
    first_cells = stretches[:, 1] // size
    counts = (stretches[:, 2] - 1) // size - first_cells + 1
    cells = np.repeat(first_cells - counts.cumsum() + counts, counts) + np.arange(counts.sum())
    contigs, starts, ends = np.repeat(stretches, counts, axis=0).T
    return np.column_stack([contigs, np.maximum(starts, cells * size), np.minimum(ends, (cells + 1) * size)])
