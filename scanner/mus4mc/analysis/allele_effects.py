"""Score the sites around each allele, and pair them with those around the reference.

The edited bases that both alleles have pair up in order. Past them, a longer reference has deleted bases, and a
longer alternative has inserted ones:

    reference    ... a a | C G     | t t ...
    alternative  ... a a | T G C C | t t ...      inserted 1 and 2, after the G's position
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.analysis.alleles import REACH, Edits
from mus4mc.engines.base import Engine
from mus4mc.model.card import Thousandths
from mus4mc.runtime.jit import inlined, kernel, signed
from mus4mc.sequence.bases import FLANK, Positions
from mus4mc.sequence.sites import Filters, find_sites_in

NO_SITE = -1
_OFFSET_SHIFT, _INSERTED_SHIFT = 32, 8
_AFTER_ALL = 1 << 62

SITE = np.dtype(
    [
        ("position", np.uint32),  # on the reference, from 1
        ("inserted", np.uint16),  # 0, or k for the kth inserted base after that position
        ("strand", np.uint8),
        ("ref_score", np.int16),  # in thousandths, or NO_SITE
        ("alt_score", np.int16),
    ],
    align=True,
)


class Effects(NamedTuple):
    """Allele i has the sites from borders[i] to borders[i + 1]."""

    borders: Positions
    sites: NDArray[np.void]  # of SITE


class Summaries(NamedTuple):
    """Arrays with an item for each allele."""

    calls_gained: Positions
    calls_lost: Positions
    largest_change: Positions  # in thousandths, up or down
    most_changed: Positions  # the first site with that change, or NO_SITE


@inlined
def _site_key(offset: int, strand: int, own_length: int, reference_length: int) -> int:
    """Return a number that is the same for a site in both alleles, and sorts as the rows do.

    `offset` counts from `FLANK` before the edit. The lengths are those of the edited bases.
    """
    inserted = 0
    if offset >= FLANK + own_length:
        offset += reference_length - own_length
    elif offset >= FLANK + reference_length:
        inserted = offset - (FLANK + reference_length) + 1
        offset -= inserted
    return (offset << _OFFSET_SHIFT) + (inserted << _INSERTED_SHIFT) + strand


@kernel
def _pair_sites(
    edits: Edits, borders: Positions, offsets: NDArray[np.uint32], strands: NDArray[np.uint8], scores: Thousandths
) -> Effects:
    """Merge each allele's two sorted lists of sites."""
    sites, site_borders = np.empty(len(scores), SITE), np.zeros(len(edits.starts) + 1, np.int64)
    count = 0
    for allele in range(len(edits.starts)):
        old_length = edits.edges[2 * allele + 1] - edits.edges[2 * allele] - 2 * REACH
        new_length = edits.edges[2 * allele + 2] - edits.edges[2 * allele + 1] - 2 * REACH
        old, old_end = borders[2 * allele], borders[2 * allele + 1]
        new, new_end = old_end, borders[2 * allele + 2]
        origin, circle = edits.starts[allele] - FLANK, edits.circles[allele]
        while old < old_end or new < new_end:
            old_key = new_key = _AFTER_ALL
            if old < old_end:
                old_key = _site_key(signed(offsets[old]), strands[old], old_length, old_length)
            if new < new_end:
                new_key = _site_key(signed(offsets[new]), strands[new], new_length, old_length)
            key = min(old_key, new_key)
            position = origin + (key >> _OFFSET_SHIFT)
            site = sites[count]
            site.position = (position % circle if circle else position) + 1
            site.inserted, site.strand = np.uint16(key >> _INSERTED_SHIFT), np.uint8(key)
            site.ref_score = scores[old] if key == old_key else NO_SITE
            site.alt_score = scores[new] if key == new_key else NO_SITE
            old += key == old_key
            new += key == new_key
            count += 1
        site_borders[allele + 1] = count
    return Effects(site_borders, sites[:count])


def score_edits(edits: Edits, engine: Engine, filters: Filters) -> Effects:
    """Return every site whose window an edit touches, with its score before and after."""
    origins = np.zeros(len(edits.edges) - 1, np.int64)
    found = find_sites_in(edits.letters, edits.edges, origins, filters)
    scores = engine.score(found.codes, found.starts)
    return _pair_sites(edits, found.borders, found.positions, found.strands, scores)


@kernel
def summarize_effects(effects: Effects, threshold: int) -> Summaries:
    """Where there is no site there is no call, and the score counts as 0."""
    count = len(effects.borders) - 1
    gained, lost = np.zeros(count, np.int64), np.zeros(count, np.int64)
    largest_change, most_changed = np.zeros(count, np.int64), np.full(count, NO_SITE, np.int64)
    for allele in range(count):
        for index in range(effects.borders[allele], effects.borders[allele + 1]):
            ref_score, alt_score = effects.sites[index].ref_score, effects.sites[index].alt_score
            gained[allele] += ref_score < threshold <= alt_score
            lost[allele] += alt_score < threshold <= ref_score
            change = abs(max(alt_score, 0) - max(ref_score, 0))
            if change > largest_change[allele] or most_changed[allele] == NO_SITE:
                largest_change[allele], most_changed[allele] = change, index
    return Summaries(gained, lost, largest_change, most_changed)
