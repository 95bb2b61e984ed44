"""What a track holds for one chunk, before it takes any format."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.model.card import SCALE, Thousandths
from mus4mc.sequence.bases import Positions

DENSITY_BIN = 1000
Encoded = dict[str, bytes | memoryview]  # a chunk in one format: named streams of bytes

Encoder = Callable[["Records"], Encoded]


class Contigs(NamedTuple):
    names: list[str]
    lengths: Positions


class Records(NamedTuple):
    """Scored intervals in order. Those from `borders[i]` to `borders[i + 1]` lie on `contigs[i]`."""

    contigs: Positions
    borders: Positions
    starts: NDArray[np.uint32]
    ends: NDArray[np.uint32]
    values: Thousandths
    strands: NDArray[np.uint8]

    def by_contig(self) -> "Records":
        """Make one run of each contig's records, and none of a contig that has no records."""
        filled = (self.borders[1:] > self.borders[:-1]).nonzero()[0]
        contigs, opens = self.contigs[filled], np.ones(len(filled) + 1, bool)
        opens[1:-1] = contigs[1:] != contigs[:-1]
        return Records(contigs[opens[:-1]], np.append(self.borders[filled], len(self.starts))[opens], *self[2:])

    def part(self, first: int, end: int) -> "Records":
        low, high = np.searchsorted(self.borders, first, "right") - 1, np.searchsorted(self.borders[:-1], end)
        borders = np.clip(self.borders[low : high + 1], first, end) - first
        return self._select(slice(first, end), self.contigs[low:high], borders)

    def at_least(self, threshold: int) -> "Records":
        kept = np.flatnonzero(self.values >= threshold)
        return self._select(kept, self.contigs, np.searchsorted(kept, self.borders)).by_contig()

    def _select(self, rows: slice | Positions, contigs: Positions, borders: Positions) -> "Records":
        return Records(contigs, borders, self.starts[rows], self.ends[rows], self.values[rows], self.strands[rows])

    def density(self, threshold: int, lengths: Positions) -> "Records":
        """Return the share of these sites that are called, in each 1 kb that has sites."""
        bins = self.starts // np.uint32(DENSITY_BIN)
        opens = np.empty(len(bins), bool)
        opens[1:] = bins[1:] != bins[:-1]
        opens[self.borders[:-1]] = True
        firsts = np.flatnonzero(opens)
        edges = np.append(firsts, len(bins))
        called = np.diff(np.searchsorted(np.flatnonzero(self.values >= threshold), edges))
        shares = np.rint(SCALE * called / np.diff(edges)).astype(np.uint16)
        borders = np.searchsorted(firsts, self.borders)
        starts = bins[firsts] * np.uint32(DENSITY_BIN)
        ends = np.minimum(starts + np.uint32(DENSITY_BIN), np.repeat(lengths[self.contigs], np.diff(borders)))
        unstranded = np.full(len(firsts), ord("."), np.uint8)
        return Records(self.contigs, borders, starts, ends.astype(np.uint32), shares, unstranded)
