"""Count the sites of a genome, and of sets of regions, by composition, in one pass.

A site's stratum is the pair of its window's GC count and CpG count. The call rate of a stratum is known only when
the pass ends, so each group of regions keeps its number of sites in each stratum until then.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.analysis.enrich_sets import Members, RegionSet
from mus4mc.analysis.resampling import GROUPS
from mus4mc.engines.base import Engine
from mus4mc.inputs.genome import Genome
from mus4mc.pipeline.chunks import Chunks
from mus4mc.runtime.jit import kernel, unsigned
from mus4mc.runtime.progress import Progress
from mus4mc.runtime.threads import map_in_order
from mus4mc.sequence.bases import WINDOW, C, Codes, G, Positions
from mus4mc.sequence.sites import Filters, Sites, read_sites
from mus4mc.sequence.stretches import Stretches, genome_key

_CPG_COUNTS = WINDOW // 2 + 1
STRATA = (WINDOW + 1) * _CPG_COUNTS  # a stratum's number is its GC count * _CPG_COUNTS + its CpG count

Counts = NDArray[np.int64]


class _SetInChunk(NamedTuple):
    new_regions: int
    groups: Positions  # the few that reach into the chunk
    sites: Counts  # (len(groups), STRATA)
    calls: Counts  # (len(groups),)


class _ChunkCounts(NamedTuple):
    sites: Counts  # (STRATA,)
    calls: Counts  # (STRATA,)
    sets: list[_SetInChunk]


@dataclass
class SetCounts:
    regions: int = 0
    sites: Counts = field(default_factory=lambda: np.zeros((GROUPS, STRATA), np.int64))
    calls: Counts = field(default_factory=lambda: np.zeros(GROUPS, np.int64))


@dataclass
class GenomeCounts:
    sets: list[SetCounts]
    sites: Counts = field(default_factory=lambda: np.zeros(STRATA, np.int64))
    calls: Counts = field(default_factory=lambda: np.zeros(STRATA, np.int64))

    def add(self, chunk: _ChunkCounts) -> None:
        self.sites += chunk.sites
        self.calls += chunk.calls
        for total, part in zip(self.sets, chunk.sets, strict=True):
            total.regions += part.new_regions
            total.sites[part.groups] += part.sites
            total.calls[part.groups] += part.calls


@kernel
def _strata(codes: Codes, starts: Positions) -> NDArray[np.uint16]:
    """Return each site's stratum. It is the same on both strands, so only the first half of `codes` is read."""
    bases = len(codes) // 2
    # A base's share in the number of a stratum, then their running sum. It wraps, but its differences do not.
    running = np.zeros(bases + 1, np.uint16)
    for i in range(bases):
        code, following = codes[unsigned(i)], codes[unsigned(i + 1)]
        running[unsigned(i + 1)] = ((code == C) | (code == G)) * _CPG_COUNTS + ((code == C) & (following == G))
    total = 0
    for i in range(bases + 1):
        total += running[unsigned(i)]
        running[unsigned(i)] = total
    by_start = np.empty(bases, np.uint16)
    for i in range(bases - WINDOW + 1):
        cpg_across_end = (codes[unsigned(i + WINDOW - 1)] == C) & (codes[unsigned(i + WINDOW)] == G)
        by_start[unsigned(i)] = running[unsigned(i + WINDOW)] - running[unsigned(i)] - cpg_across_end
    strata = np.empty(len(starts), np.uint16)
    for site in range(len(starts)):
        start_on_plus = min(starts[site], len(codes) - WINDOW - starts[site])
        strata[site] = by_start[unsigned(start_on_plus)]
    return strata


@kernel
def _count_by_stratum(
    strata: NDArray[np.uint16], firsts: Positions, ends: Positions, rows: Positions, height: int
) -> Counts:
    """Return a (height, STRATA) table, in which the sites from `firsts[i]` to `ends[i]` count in row `rows[i]`."""
    table = np.zeros((height, STRATA), np.int64)
    for i in range(len(rows)):
        counts = table[rows[i]]
        for site in range(firsts[i], ends[i]):
            counts[strata[unsigned(site)]] += 1
    return table


def _histogram(strata: NDArray[np.uint16]) -> Counts:
    """As `np.bincount`, which would hold the GIL and widen the strata first."""
    zero = np.zeros(1, np.int64)
    return _count_by_stratum(strata, zero, zero + len(strata), zero, 1)[0]


def _count_set(members: Members, site_keys: Positions, call_keys: Positions, strata: NDArray[np.uint16]) -> _SetInChunk:
    groups, rows = np.unique(members.groups, return_inverse=True)
    firsts, ends = site_keys.searchsorted(members.starts), site_keys.searchsorted(members.ends)
    sites = _count_by_stratum(strata, firsts, ends, rows, len(groups))
    calls = np.zeros(len(groups), np.int64)
    np.add.at(calls, rows, call_keys.searchsorted(members.ends) - call_keys.searchsorted(members.starts))
    return _SetInChunk(members.new_regions, groups, sites, calls)


def _count_chunk(chunk: Stretches, sites: Sites, called: Positions, sets: Sequence[RegionSet]) -> _ChunkCounts:
    """`called` are the indexes of the sites that are calls."""
    strata = _strata(sites.codes, sites.starts)
    keys = np.repeat(genome_key(chunk.contig, 0), np.diff(sites.borders))
    keys += sites.positions
    call_keys = keys[called]
    in_sets = [_count_set(region_set.members_in(chunk, sites.letters), keys, call_keys, strata) for region_set in sets]
    return _ChunkCounts(_histogram(strata), _histogram(strata[called]), in_sets)


def count_genome(
    genome: Genome,
    chunks: Chunks,
    sets: Sequence[RegionSet],
    engine: Engine,
    filters: Filters,
    threshold: int,
    workers: int,
    progress: bool,
) -> GenomeCounts:
    """Score every site, and return the counts of the genome and of each set."""
    totals = GenomeCounts([SetCounts() for _ in sets])

    def count(number: int) -> _ChunkCounts:
        chunk = chunks.stretches_of(number)
        sites = read_sites(genome, chunk, filters)
        scores = engine.score(sites.codes, sites.starts)
        bar.advance(chunk.length.sum(), len(scores))
        return _count_chunk(chunk, sites, np.flatnonzero(scores >= threshold), sets)

    with Progress("scanning", genome.lengths.sum(), "sites", progress) as bar:
        map_in_order(count, range(chunks.total), totals.add, workers)
    return totals
