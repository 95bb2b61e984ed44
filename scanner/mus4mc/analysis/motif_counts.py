"""Count the windows that match a pattern, fast enough to try thousands of patterns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.analysis.motif_letters import ANY_BASE, BASES_OF_LETTER, Pattern
from mus4mc.sequence.bases import WINDOW, Codes

Bits = NDArray[np.uint64]  # one bit for each window
Numbers = NDArray[np.float64]
_WINDOWS_PER_BATCH = 1 << 14  # few enough to transpose within the CPU's cache


class WindowBits:
    """Windows as sets of bits, one for each base at each column, so that matching is a few ANDs."""

    def __init__(self, windows: Codes) -> None:
        words = -(-len(windows) // 64)
        packed = np.zeros((WINDOW, 4, 8 * words), np.uint8)
        for first in range(0, len(windows), _WINDOWS_PER_BATCH):
            columns = np.ascontiguousarray(windows[first : first + _WINDOWS_PER_BATCH].T)
            bits = np.packbits(columns[:, None] == np.arange(4, dtype=np.uint8)[:, None], axis=2)
            packed[..., first // 8 : first // 8 + bits.shape[2]] = bits
        self._has_base: Bits = packed.view(np.uint64)
        self._in_play: Bits = np.full(words, ~np.uint64(0))

    def _allowed_by(self, pattern: Pattern) -> dict[int, Bits]:
        """Return the windows that each of the pattern's letters allows, by column. Every pattern has its C."""
        return {
            column: np.bitwise_or.reduce(self._has_base[column, BASES_OF_LETTER[pattern[column]]])
            for column in np.flatnonzero(pattern != ANY_BASE).tolist()
        }

    def set_aside(self, patterns: list[Pattern]) -> None:
        """Leave the windows that match these patterns, and no others, out of later counts."""
        self._in_play[:] = ~np.uint64(0)
        for pattern in patterns:
            self._in_play &= ~np.bitwise_and.reduce(list(self._allowed_by(pattern).values()))

    def count_by_base(self, pattern: Pattern) -> NDArray[np.int64]:
        """Return (41, 4): the matches that the pattern would have with each base put in each column."""
        allowed = self._allowed_by(pattern)
        matched, one_miss = self._in_play.copy(), np.zeros_like(self._in_play)
        for bits in allowed.values():
            one_miss = (one_miss & bits) | (matched & ~bits)
            matched &= bits
        occupied = np.flatnonzero(matched)
        counts = _count_bits(self._has_base.take(occupied, axis=2) & matched[occupied])
        for column, bits in allowed.items():
            counts[column] += _count_bits(self._has_base[column] & (one_miss & ~bits))
        return counts


def _count_bits(bits: Bits) -> NDArray[np.int64]:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)


class CallCounts(NamedTuple):
    """Calls and sites, as numbers or as arrays of one shape."""

    calls: Numbers
    sites: Numbers

    @property
    def rate(self) -> Numbers:
        return self.calls / np.maximum(self.sites, 1)

    def at(self, *index: int) -> "CallCounts":
        return CallCounts(self.calls[index], self.sites[index])

    def without(self, part: "CallCounts") -> "CallCounts":
        return CallCounts(self.calls - part.calls, self.sites - part.sites)

    def by_letter(self) -> "CallCounts":
        """Sum the (41, 4) counts by base into (41, 16) counts by IUPAC letter."""
        return CallCounts(self.calls @ BASES_OF_LETTER.T, self.sites @ BASES_OF_LETTER.T)

    def log_likelihood(self, rate: Numbers | float) -> Numbers:
        """Return the log likelihood of the calls, if each site is called at this rate."""
        chance = np.clip(rate, 1e-9, 1 - 1e-9)
        return self.calls * np.log(chance) + (self.sites - self.calls) * np.log1p(-chance)

    def evidence_over(self, rate: Numbers | float) -> Numbers:
        """Return the log likelihood ratio for a call rate above `rate`; 0 where it is not above."""
        return self.log_likelihood(np.maximum(self.rate, rate)) - self.log_likelihood(rate)
