"""Add up a track's values over many stretches, reading each part of the track once."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from mus4mc.runtime.threads import batches_of, map_in_order
from mus4mc.sequence.stretches import Stretches, cut_at_multiples
from mus4mc.tracks.reader import TrackReader

SITES, SUM, CALLS, MOST = range(4)
Totals = NDArray[np.int64]  # those four columns for each stretch, in thousandths

_CELL = 1 << 20  # no read is longer
_NEAR = 2000  # stretches this close are quicker to read as one
_BASES_A_JOB = 2 * _CELL


def _totals(reader: TrackReader, threshold: int, pieces: Stretches) -> Totals:
    """`pieces` are in order of their starts, and may overlap."""
    contigs = pieces[:, 0] << 32
    starts, ends = contigs + pieces[:, 1], contigs + pieces[:, 2]
    reached = np.maximum.accumulate(ends)
    firsts = np.flatnonzero(np.append(True, (starts[1:] > reached[:-1] + _NEAR) | (np.diff(starts // _CELL) > 0)))
    reads = np.column_stack([pieces[firsts, :2], np.maximum.reduceat(pieces[:, 2], firsts)]).tolist()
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
    filled = np.flatnonzero(stretches[:, 2] > stretches[:, 1])
    numbered = cut_at_multiples(np.column_stack([filled, stretches[filled, 1:]]), _CELL)
    pieces = np.column_stack([stretches[numbered[:, 0], 0], numbered[:, 1:]])
    order = np.lexsort((pieces[:, 1], pieces[:, 0]))
    pieces, owners = pieces[order], numbered[order, 0]
    jobs = [pieces[part] for part in batches_of(pieces[:, 2] - pieces[:, 1] + _NEAR, _BASES_A_JOB)]
    parts = [totals[:0]]
    map_in_order(partial(_totals, reader, threshold), jobs, parts.append, workers)
    found = np.concatenate(parts)
    np.add.at(totals[:, :MOST], owners, found[:, :MOST])
    np.maximum.at(totals[:, MOST], owners, found[:, MOST])
    return totals
