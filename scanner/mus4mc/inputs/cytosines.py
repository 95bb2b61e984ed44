"""Every cytosine of some stretches, for counting calls and motifs.

Unlike the sites that a model scores, these include the Cs near a gap or a contig's end.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.inputs.genome import Genome
from mus4mc.sequence.bases import CODE_OF_BYTE, FLANK, WINDOW, C, Codes, G, Positions
from mus4mc.sequence.stretches import Stretches, cut_at_multiples, genome_key

_BASES_PER_BATCH = 1 << 19
Signs = NDArray[np.int8]  # 1 for the plus strand, -1 for the minus strand


class Cytosines(NamedTuple):
    codes: Codes  # the stretches with their flanks, and then the reverse complement of all that
    starts: Positions  # of each cytosine's window in `codes`
    keys: Positions  # see `genome_key`
    signs: Signs


def _cytosines_of_batch(genome: Genome, stretches: Stretches) -> Cytosines:
    flanked = stretches.widened(FLANK)
    letters, offsets = genome.fetch_letters(flanked)
    forward = CODE_OF_BYTE[letters]
    codes = np.concatenate([forward, forward[::-1] ^ 3], dtype=np.uint8)

    owner = np.repeat(np.arange(len(stretches)), stretches.length)  # of each base that is no flank
    centres = np.arange(len(owner)) + (2 * owner + 1) * FLANK
    bases = forward[centres]
    is_cytosine = (bases == C) | (bases == G)
    owner, centres, on_minus = owner[is_cytosine], centres[is_cytosine], bases[is_cytosine] == G

    positions = centres + (flanked.start - offsets[:-1])[owner]
    starts = np.where(on_minus, len(codes) - 1 - centres, centres) - FLANK
    signs = np.where(on_minus, np.int8(-1), np.int8(1))
    return Cytosines(codes, starts, genome_key(stretches.contig[owner], positions), signs)


def iter_cytosines(genome: Genome, stretches: Stretches) -> Iterator[Cytosines]:
    """Yield the cytosines of both strands, in the order of the stretches, a batch at a time."""
    parts = cut_at_multiples(stretches, _BASES_PER_BATCH)
    batch_of_part = (parts.length + WINDOW).cumsum() // _BASES_PER_BATCH
    for batch in np.split(np.arange(len(parts)), np.flatnonzero(np.diff(batch_of_part)) + 1):
        yield _cytosines_of_batch(genome, parts[batch])
