"""The profile of a track around the 5' ends of regions, with 95% intervals from resampling the regions."""

from typing import NamedTuple

import numpy as np

from mus4mc.analysis.promoters import Reach
from mus4mc.analysis.region_totals import Integers, region_totals
from mus4mc.analysis.resampling import group_neighbours, mean_interval, rate_interval
from mus4mc.inputs.intervals import Intervals
from mus4mc.inputs.regions import Placed
from mus4mc.model.card import SCALE
from mus4mc.runtime.threads import map_in_order
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import Stretches, genome_key
from mus4mc.tracks.reader import TrackReader

_BINS = 80


class ProfileBin(NamedTuple):
    """`start` and `end` count bases from the 5' end, which is 0, in the region's direction. None stands for NA."""

    start: int
    end: int
    sites: int
    mean: float | None = None
    mean_low: float | None = None
    mean_high: float | None = None
    calls: int | None = None
    calls_per_site: float | None = None
    calls_per_site_low: float | None = None
    calls_per_site_high: float | None = None


class Profile(NamedTuple):
    bins: list[ProfileBin]
    regions: int  # those with a site in their window


def _bin_edges(reach: Reach) -> Positions:
    """Return about `_BINS` bins' edges, as distances from the 5' end. No bin lies on both sides of it."""
    width = -(-sum(reach) // _BINS)
    before, after = np.arange(0, reach.upstream, width), np.arange(0, reach.downstream, width)
    return np.unique([-reach.upstream, *-before, *after, reach.downstream])


def _groups(placed: Placed) -> Positions:
    """Return the group of each stretch. Windows that start at one place, as a gene's transcripts do, count as one."""
    _, first_stretch, window_of = np.unique(placed.owners, return_index=True, return_inverse=True)
    first = placed.stretches[first_stretch]
    places, place_of = np.unique(genome_key(first.contig, first.start), return_inverse=True)
    return group_neighbours(len(places))[place_of][window_of]


def _cut_into_bins(windows: Intervals, placed: Placed, chosen: Positions, edges: Positions) -> Stretches:
    """Return the part of each chosen stretch that lies in each bin, 5' to 3'. Many parts may be empty."""
    stretches, owners = placed.stretches[chosen], placed.owners[chosen]
    offsets = edges - edges[0]
    on_plus, on_minus = windows.starts[owners, None] + offsets, windows.ends[owners, None] - offsets
    positions = np.where(windows.strands[owners, None] == "-", on_minus, on_plus) - placed.shifts[chosen, None]
    positions = positions.clip(stretches.start[:, None], stretches.end[:, None])
    five_prime, three_prime = positions[:, :-1].ravel(), positions[:, 1:].ravel()
    contigs = stretches.contig.repeat(len(edges) - 1)
    return Stretches(contigs, np.minimum(five_prime, three_prime), np.maximum(five_prime, three_prime))


def _profile_bin(start: int, end: int, sums: Integers, with_calls: bool) -> ProfileBin:
    """`sums` has the sites, summed scores and calls of each group."""
    sites, score_sums, calls = sums.T
    site_count, call_count = int(sites.sum()), int(calls.sum())
    row = ProfileBin(start, end, site_count, calls=call_count if with_calls else None)
    if not site_count:
        return row
    low, high = np.clip(mean_interval(score_sums / SCALE, sites), 0, 1).tolist()
    row = row._replace(mean=int(score_sums.sum()) / site_count / SCALE, mean_low=low, mean_high=high)
    if not with_calls:
        return row
    low, high = np.clip(rate_interval(calls, sites), 0, 1).tolist()
    return row._replace(calls_per_site=call_count / site_count, calls_per_site_low=low, calls_per_site_high=high)


def profile_around_starts(
    reader: TrackReader, windows: Intervals, placed: Placed, reach: Reach, threshold: int | None, workers: int
) -> Profile:
    """`windows` span `reach` around the regions' starts, and `placed` says where they lie in the track."""
    edges, groups = _bin_edges(reach), _groups(placed)
    bins, group_numbers = len(edges) - 1, np.unique(groups).tolist()
    has_sites = np.zeros(len(groups), bool)

    def sums_of(group: int) -> Integers:
        chosen = np.flatnonzero(groups == group)
        parts = _cut_into_bins(windows, placed, chosen, edges)
        totals = region_totals(reader, parts, threshold or 0, workers=1, batches=len(group_numbers))
        has_sites[chosen] = totals.sites.reshape(-1, bins).any(axis=1)
        columns = np.column_stack([totals.sites, totals.score_sum, totals.calls])
        return columns.reshape(-1, bins, 3).sum(axis=0)

    by_group = [np.zeros((bins, 3), np.int64)]
    map_in_order(sums_of, group_numbers, by_group.append, workers)
    by_bin = np.stack(by_group, axis=1)
    starts, ends = edges[:-1].tolist(), edges[1:].tolist()
    rows = [_profile_bin(*columns, threshold is not None) for columns in zip(starts, ends, by_bin, strict=True)]
    return Profile(rows, len(np.unique(placed.owners[has_sites])))
