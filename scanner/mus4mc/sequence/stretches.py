"""Stretches: intervals of contigs, zero-based and half-open."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mus4mc.sequence.bases import Positions

_POSITION_BITS = 32


def genome_key(contig: ArrayLike, position: ArrayLike) -> Positions:
    """Return numbers that sort as places do, by contig and then by position, with a gap between contigs."""
    return np.asarray(contig, np.int64) << _POSITION_BITS | np.asarray(position, np.int64)


def split_key(key: Positions) -> tuple[Positions, Positions]:
    """The inverse of `genome_key`: return the contigs and the positions."""
    return key >> _POSITION_BITS, key & (1 << _POSITION_BITS) - 1


@dataclass(frozen=True)
class Stretches:
    """Three arrays with an item for each stretch. A contig is known by its number."""

    contig: Positions
    start: Positions
    end: Positions

    @classmethod
    def from_rows(cls, rows: Iterable[Any]) -> "Stretches":
        """Take a contig, a start and an end for each stretch."""
        return cls(*np.array(rows, np.int64).reshape(-1, 3).T.copy())

    @property
    def length(self) -> Positions:
        return self.end - self.start

    def rows(self) -> Positions:
        """Return an (n, 3) array of contig, start and end."""
        return np.column_stack([self.contig, self.start, self.end])

    def __len__(self) -> int:
        return len(self.contig)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> "Stretches":
        return Stretches(self.contig[chosen], self.start[chosen], self.end[chosen])

    def __iter__(self) -> Iterator[tuple[int, int, int]]:
        return zip(self.contig.tolist(), self.start.tolist(), self.end.tolist(), strict=True)

    def __add__(self, other: "Stretches") -> "Stretches":
        return Stretches.from_rows(np.concatenate([self.rows(), other.rows()]))

    def widened(self, bases: int) -> "Stretches":
        """Add bases on both sides, even past a contig's ends."""
        return Stretches(self.contig, self.start - bases, self.end + bases)

    def shifted(self, bases: Positions | int) -> "Stretches":
        return Stretches(self.contig, self.start + bases, self.end + bases)

    def clipped(self, contig_lengths: Positions) -> "Stretches":
        """Keep the part of each that lies on its contig, which may be empty."""
        limit = contig_lengths[self.contig]
        return Stretches(self.contig, self.start.clip(0, limit), self.end.clip(0, limit))


NO_STRETCHES = Stretches.from_rows([])


def whole_contigs(lengths: Positions) -> Stretches:
    return Stretches(np.arange(len(lengths)), np.zeros_like(lengths), lengths)[lengths > 0]


def difference(wanted: Stretches, unwanted: Stretches, lengths: Positions) -> Stretches:
    """Return what `wanted` covers and `unwanted` does not, in order and apart. Both may overlap, in any order."""
    wanted, unwanted = wanted.clipped(lengths), unwanted.clipped(lengths)
    both = wanted + unwanted
    borders = np.sort(np.append(genome_key(both.contig, both.start), genome_key(both.contig, both.end)))
    kept = _covers(wanted, borders) & ~_covers(unwanted, borders)
    changes = borders[np.diff(kept, prepend=False)]
    (contig, start), (_, end) = split_key(changes[0::2]), split_key(changes[1::2])
    return Stretches(contig, start, end)


def union(stretches: Stretches, lengths: Positions) -> Stretches:
    """Return what the stretches cover on their contigs, in order and apart."""
    return difference(stretches, NO_STRETCHES, lengths)


def _covers(stretches: Stretches, keys: Positions) -> NDArray[np.bool_]:
    begun = np.searchsorted(np.sort(genome_key(stretches.contig, stretches.start)), keys, "right")
    ended = np.searchsorted(np.sort(genome_key(stretches.contig, stretches.end)), keys, "right")
    return begun > ended


def counted_repeats(counts: Positions) -> tuple[Positions, Positions]:
    """For counts of 2 and 3, return the owners 0 0 1 1 1 and the places 0 1 0 1 2."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (counts.cumsum() - counts)[owner]


def cut_at_multiples(stretches: Stretches, size: int) -> Stretches:
    """Cut stretches wherever they cross a multiple of `size`, so that each part lies in one cell of that size."""
    first_cell, last_cell = stretches.start // size, (stretches.end - 1) // size
    owner, place_in_owner = counted_repeats(last_cell - first_cell + 1)
    cell_start, whole = (first_cell[owner] + place_in_owner) * size, stretches[owner]
    return Stretches(whole.contig, np.maximum(whole.start, cell_start), np.minimum(whole.end, cell_start + size))
