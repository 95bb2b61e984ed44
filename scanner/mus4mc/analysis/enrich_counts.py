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
from mus4mc.runtime.jit import inlined, kernel, unsigned
from mus4mc.runtime.progress import Progress
from mus4mc.runtime.threads import map_in_order
from mus4mc.sequence.bases import WINDOW, C, Codes, G, Positions
from mus4mc.sequence.sites import Filters, Sites, read_sites
from mus4mc.sequence.stretches import Stretches, genome_key

_CPG_COUNTS = WINDOW // 2 + 1
STRATA = (WINDOW + 1) * _CPG_COUNTS  # a stratum's number is its GC count * _CPG_COUNTS + its CpG count
_BLOCK = 8  # bases, whose shares fit one byte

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


@inlined
def _gc_share(code: int) -> int:
    return ((code == C) | (code == G)) * _CPG_COUNTS


@kernel
def _strata(codes: Codes, starts: Positions) -> NDArray[np.uint16]:
    """Return each site's stratum. It is the same on both strands, so only the first half of `codes` is read.

    Each base has a share in the stratum's number: as a G or C, and as the C of a CpG. The first 40 of a window's
    shares are summed in blocks, since such loops vectorise and a running sum does not.
    """
    bases = len(codes) // 2
    shares, block_sums, by_start = np.empty(bases, np.uint8), np.empty(bases, np.uint8), np.empty(bases, np.uint16)
    for i in range(bases):
        code, following = codes[unsigned(i)], codes[unsigned(i + 1)]
        shares[unsigned(i)] = _gc_share(code) + ((code == C) & (following == G))
    for i in range(bases - _BLOCK + 1):
        total = 0
        for offset in range(_BLOCK):
            total += shares[unsigned(i + offset)]
        block_sums[unsigned(i)] = total
    for i in range(bases - WINDOW + 1):
        total = _gc_share(codes[unsigned(i + WINDOW - 1)])
        for block in range(WINDOW // _BLOCK):
            total += block_sums[unsigned(i + block * _BLOCK)]
        by_start[unsigned(i)] = total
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
        for stratum in strata[firsts[i] : ends[i]]:
            counts[stratum] += 1
    return table


def _histogram(strata: NDArray[np.uint16]) -> Counts:
    """As `np.bincount`, which would hold the GIL and widen the strata first."""
    zero = np.zeros(1, np.int64)
    return _count_by_stratum(strata, zero, zero + len(strata), zero, 1)[0]


def _count_set(members: Members, site_keys: Positions, call_keys: Positions, strata: NDArray[np.uint16]) -> _SetInChunk:
    if not len(members.groups):  # as in most chunks, for a small set
        return _SetInChunk(0, members.groups, np.empty((0, STRATA), np.int64), np.empty(0, np.int64))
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
