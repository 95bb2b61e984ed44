"""The sets of regions that `enrich` tests: those of a file, and the genome's soft-masked sequence."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from mus4mc.analysis.resampling import GROUPS, group_neighbours
from mus4mc.sequence.bases import FLANK, Codes, Positions
from mus4mc.sequence.stretches import Stretches, genome_key


class Members(NamedTuple):
    """The stretches of a set that reach into one chunk, in order and without overlaps."""

    starts: Positions  # as `genome_key` gives them
    ends: Positions
    groups: Positions  # the group that each is resampled with, below `GROUPS`
    new_regions: int  # those that begin in this chunk


class RegionSet(ABC):
    @abstractmethod
    def members_in(self, chunk: Stretches, letters: Codes) -> Members:
        """`letters` are those of the chunk's stretches, each with its flanks, end to end."""


class ListedSet(RegionSet):
    """Regions that overlap become one. Those that only touch stay apart."""

    def __init__(self, stretches: Stretches, owners: Positions) -> None:
        """Two stretches with one owner are the two parts of a region across a circle's origin."""
        order = np.lexsort((stretches.start, stretches.contig))
        stretches, owners = stretches[order], owners[order]
        starts, ends = genome_key(stretches.contig, stretches.start), genome_key(stretches.contig, stretches.end)
        reached = np.maximum.accumulate(np.append(0, ends))
        is_first = starts >= reached[:-1]
        self._starts, self._ends = starts[is_first], np.maximum.reduceat(ends, np.flatnonzero(is_first))

        region_of = _join_across_origins(is_first.cumsum() - 1, owners)
        _, openers, region_of = np.unique(region_of, return_index=True, return_inverse=True)
        self._region_starts = self._starts[openers]
        self._groups = group_neighbours(len(openers))[region_of]

    def members_in(self, chunk: Stretches, letters: Codes) -> Members:
        start, end = genome_key(chunk.contig[0], chunk.start[0]), genome_key(chunk.contig[-1], chunk.end[-1])
        inside = slice(self._ends.searchsorted(start, "right"), self._starts.searchsorted(end))
        new_regions = self._region_starts.searchsorted(end) - self._region_starts.searchsorted(start)
        return Members(self._starts[inside], self._ends[inside], self._groups[inside], int(new_regions))


def _join_across_origins(merged_of: Positions, owners: Positions) -> Positions:
    """Return a region's number for each merged stretch. `merged_of` is the one that each listed stretch went into."""
    by_owner = np.argsort(owners, kind="stable")
    same_owner = np.diff(owners[by_owner]) == 0
    after_origin, before_origin = by_owner[:-1][same_owner], by_owner[1:][same_owner]
    region_of = np.unique(merged_of)
    region_of[merged_of[before_origin]] = merged_of[after_origin]
    return region_of


class MaskedSet(RegionSet):
    """Each run of lower-case letters is a region.

    Their number is not known before the pass, so they are grouped by the equal part of the genome in which they lie.
    """

    def __init__(self, contig_lengths: Positions) -> None:
        self._bases_before = contig_lengths.cumsum() - contig_lengths
        self._bases = contig_lengths.sum()

    def members_in(self, chunk: Stretches, letters: Codes) -> Members:
        # Where each stretch lies in `letters`.
        first_letters = (chunk.length + 2 * FLANK).cumsum() - chunk.length - FLANK
        is_masked = letters >= ord("a")
        continued = is_masked[first_letters - 1] & is_masked[first_letters] & (chunk.start > 0)
        for flank_starts in (first_letters - FLANK, first_letters + chunk.length):
            is_masked[np.add.outer(flank_starts, np.arange(FLANK))] = False

        changes = np.flatnonzero(is_masked[1:] != is_masked[:-1]) + 1
        stretch = first_letters.searchsorted(changes, "right") - 1
        contig, position = chunk.contig[stretch], changes + (chunk.start - first_letters)[stretch]
        keys = genome_key(contig, position)
        groups = (self._bases_before[contig] + position) * GROUPS // self._bases
        starts, ends = keys[0::2], keys[1::2]
        return Members(starts, ends, groups[0::2], len(starts) - int(continued.sum()))
