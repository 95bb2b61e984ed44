"""Add up a track's values over many stretches, reading each part of the track once.

The stretches' starts and ends cut the genome into segments, which do not overlap. Each site is added to its segment,
and a stretch's totals are those of the segments in it:

    stretches   |---------|         |-----|
                      |-------|
    segments    |  0  | 1 | 2 |     |  3  |
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.model.card import SCALE
from mus4mc.runtime.threads import batches_of, map_in_order
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import Stretches, cut_at_multiples, genome_key, split_key
from mus4mc.tracks.reader import TrackReader

_LONGEST_SEGMENT = 1 << 20  # so that threads can share a chromosome
_BASES_PER_JOB = 8 * _LONGEST_SEGMENT
_COST_PER_GAP = 10_000  # in bases: a read decompresses about this much around what it wants
_MOST_UNCOMPILED_BASES = 50_000_000  # beyond this cost, loading Numba takes less time than it saves
_LARGEST_VALUE = 1e6  # larger ones could overflow 32 bits as thousandths
_NO_VALUE = np.iinfo(np.int64).min

Integers = NDArray[np.int64]
AddSites = Callable[..., bool]  # `_add_sites`, as it is or compiled


class Totals(NamedTuple):
    """An item for each stretch. Scores are in thousandths, and `highest` means nothing where there are no sites."""

    sites: Integers
    score_sum: Integers
    calls: Integers
    highest: Integers

    @classmethod
    def of_nothing(cls, count: int) -> "Totals":
        sites, score_sum, calls = np.zeros((3, count), np.int64)
        return cls(sites, score_sum, calls, np.full(count, _NO_VALUE))

    def joined(self, owners: Positions, count: int) -> "Totals":
        """Return the totals of `count` wholes, given the one that each stretch is a part of."""
        wholes = Totals.of_nothing(count)
        np.add.at(wholes.sites, owners, self.sites)
        np.add.at(wholes.score_sum, owners, self.score_sum)
        np.add.at(wholes.calls, owners, self.calls)
        np.maximum.at(wholes.highest, owners, self.highest)
        return wholes


def _add_sites(
    origin: int, positions: NDArray[Any], values: NDArray[Any], keys: Integers, threshold: int, table: Integers
) -> bool:
    """Add some sites of one contig to their segments, and return whether their values are sound.

    `origin` is the contig's genome key, `keys` has the segments' starts and ends, and `table` the rows of `Totals`.
    """
    first_segment = np.searchsorted(keys[1], origin + int(positions[0]), "right")
    end_segment = np.searchsorted(keys[0], origin + int(positions[-1]), "right")
    for segment in range(first_segment, end_segment):
        first = np.searchsorted(positions, keys[0, segment] - origin)
        end = np.searchsorted(positions, keys[1, segment] - origin)
        if first == end:
            continue
        if np.count_nonzero(np.abs(values[first:end]) <= _LARGEST_VALUE) < end - first:
            return False
        scores = np.rint(values[first:end] * np.float64(SCALE)).astype(np.int32)  # in float32, 0.7 falls below 0.7
        table[0, segment] += end - first
        table[1, segment] += scores.sum()
        table[2, segment] += np.count_nonzero(scores >= threshold)
        table[3, segment] = max(table[3, segment], scores.max())
    return True


@cache
def _compiled_add_sites() -> AddSites:
    from mus4mc.runtime.jit import kernel

    return kernel(_add_sites)


def _keys(stretches: Stretches) -> Integers:
    """Return a (2, n) array of the genome keys of the starts and of the ends."""
    return genome_key(stretches.contig, [stretches.start, stretches.end])


def _segments(stretches: Stretches) -> Stretches:
    starts, ends = np.sort(_keys(stretches))
    borders = np.sort(np.append(starts, ends))
    depth = starts.searchsorted(borders[:-1], "right") - ends.searchsorted(borders[:-1], "right")
    is_segment = (depth > 0) & (borders[:-1] < borders[1:])
    contig, start = split_key(borders[:-1][is_segment])
    _, end = split_key(borders[1:][is_segment])
    return cut_at_multiples(Stretches(contig, start, end), _LONGEST_SEGMENT)


def _jobs(segments: Stretches) -> list[Stretches]:
    starts, ends = _keys(segments)
    gap_before = starts - np.append(0, ends)[:-1]
    cost = segments.length + np.minimum(gap_before, _COST_PER_GAP)
    return [segments[part] for part in batches_of(cost, _BASES_PER_JOB)]


def _read_totals(reader: TrackReader, compiled: bool, threshold: int, segments: Stretches) -> Integers:
    """Return a (4, len(segments)) table with the rows of `Totals`."""
    add_sites = _compiled_add_sites() if compiled else _add_sites
    table, keys = np.array(Totals.of_nothing(len(segments))), _keys(segments)
    origins = {contig: int(genome_key(contig, 0)) for contig in set(segments.contig.tolist())}
    for contig, positions, _, values in reader.sites_over(segments, compiled):
        if len(positions) and not add_sites(origins[contig], positions, values, keys, threshold, table):
            raise Mus4mcError(f"{reader.path} is not a track of scores: {reader.names[contig]} has NaN or a huge value")
    return table


def _range_sums(values: Integers, firsts: Positions, ends: Positions) -> Integers:
    running = np.append(0, values.cumsum())
    return running[ends] - running[firsts]


def _range_maxima(values: Integers, firsts: Positions, ends: Positions) -> Integers:
    """Cover each range with two spans of a power of two, so that nested ranges cost no more than others."""
    maxima = np.full(len(firsts), _NO_VALUE)
    span = 1  # values[i] is the maximum of this many, from i on
    while (long_enough := ends - firsts >= span).any():
        maxima[long_enough] = np.maximum(values[firsts[long_enough]], values[ends[long_enough] - span])
        values = np.maximum(values[:-span], values[span:])
        span *= 2
    return maxima


def region_totals(reader: TrackReader, stretches: Stretches, threshold: int, workers: int, batches: int = 1) -> Totals:
    """`stretches` number contigs as the reader does. They may overlap or be empty, in any order.

    `batches` is the number of like calls that make up the whole task, which decides whether compiling pays.
    """
    segments = _segments(stretches)
    cost = batches * (segments.length + _COST_PER_GAP).sum()
    compiled = cost > _MOST_UNCOMPILED_BASES
    tables = [np.empty((len(Totals._fields), 0), np.int64)]
    map_in_order(partial(_read_totals, reader, compiled, threshold), _jobs(segments), tables.append, workers)
    sites, score_sum, calls, highest = np.concatenate(tables, axis=1)

    segment_starts = genome_key(segments.contig, segments.start)
    firsts, ends = segment_starts.searchsorted(_keys(stretches))
    sites, score_sum, calls = (_range_sums(column, firsts, ends) for column in (sites, score_sum, calls))
    return Totals(sites, score_sum, calls, _range_maxima(highest, firsts, ends))
