"""Add up a track's values over many stretches, reading each part of the track once."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mus4mc.runtime.threads import batches_of, map_in_order
from mus4mc.sequence.stretches import Stretches, cut_at_multiples, genome_key
from mus4mc.tracks.reader import TrackReader

SITES, SUM, CALLS, MOST = range(4)
Totals = NDArray[np.int64]  # those four columns for each stretch, in thousandths

_CELL = 1 << 20  # no read is longer
_NEAR = 2000  # stretches this close are quicker to read as one
_BASES_PER_JOB = 2 * _CELL


def _totals(reader: TrackReader, threshold: int, cut: Stretches) -> Totals:
    """`cut` are in order of their starts, and may overlap."""
    contigs = genome_key(cut.contig, 0)
    starts, ends = contigs + cut.start, contigs + cut.end
    reached = np.maximum.accumulate(ends)
    firsts = np.flatnonzero(np.append(True, (starts[1:] > reached[:-1] + _NEAR) | (np.diff(starts // _CELL) > 0)))
    reads = replace(cut[firsts], end=np.maximum.reduceat(cut.end, firsts))
    places, scores = zip(*(reader.sites(reader.names[contig], start, end) for contig, start, end in reads), strict=True)
    keys = np.concatenate(places) + np.repeat(contigs[firsts], list(map(len, places)))
    values = np.concatenate([*scores, [0]])  # a spare, since a border may lie past the last site
    borders = np.searchsorted(keys, np.column_stack([starts, ends]))
    sites = borders[:, 1] - borders[:, 0]
    columns = ((np.add, values), (np.add, (values >= threshold).astype(np.int64)), (np.maximum, values))
    found = [join.reduceat(column, borders.ravel())[::2] * (sites > 0) for join, column in columns]
    return np.column_stack([sites, *found])


def region_totals(reader: TrackReader, stretches: Stretches, threshold: int, workers: int) -> Totals:
    """`stretches` number contigs as the reader does. They may overlap or be empty, in any order."""
    totals = np.zeros((len(stretches), 4), np.int64)
    filled = np.flatnonzero(stretches.length > 0)
    numbered = cut_at_multiples(replace(stretches[filled], contig=filled), _CELL)
    cut = replace(numbered, contig=stretches.contig[numbered.contig])
    order = np.lexsort((cut.start, cut.contig))
    cut, owners = cut[order], numbered.contig[order]
    jobs = [cut[part] for part in batches_of(cut.length + _NEAR, _BASES_PER_JOB)]
    parts = [totals[:0]]
    map_in_order(partial(_totals, reader, threshold), jobs, parts.append, workers)
    found = np.concatenate(parts)
    np.add.at(totals[:, :MOST], owners, found[:, :MOST])
    np.maximum.at(totals[:, MOST], owners, found[:, MOST])
    return totals
