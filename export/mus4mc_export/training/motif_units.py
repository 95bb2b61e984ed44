"""Build a run's motifs into a table network.

A network learns where in a common motif the calls fall, but not a rare or a bipartite motif to the letter. So each
motif gets a hidden unit that fires on its sites alone. They then rank above all others, and the best threshold does
at least as well as plain motif matching.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mus4mc.analysis.motif_letters import BASES_OF_LETTER, Motif
from mus4mc.sequence.bases import Codes
from mus4mc_export.networks.table import BLOCKS, HIDDEN, KMERS, STRIDE, Tables, block_kmers

_LOGIT_OF_A_MATCH = 8
_ACTIVATION = 0.25  # of a unit on a match; small, so that the rows keep their fine int16 grid
_MOST_MOTIFS = HIDDEN // 2
_SAMPLED_WINDOWS = 2000


def _rows_of(motif: Motif) -> Tensor:
    """Return (13, 1024) table entries that add up to `_ACTIVATION` on a match, and to less than 0 otherwise."""
    rows = np.full((BLOCKS, KMERS), _ACTIVATION / BLOCKS, np.float32)
    for column, letter in enumerate(motif.pattern):
        block = min(column // STRIDE, BLOCKS - 1)
        base_of_kmer = np.arange(KMERS) // 4 ** (column - block * STRIDE) % 4
        rows[block, ~BASES_OF_LETTER[letter, base_of_kmer]] -= 2 * _ACTIVATION
    return torch.from_numpy(rows)


@torch.no_grad()
def with_motif_units(tables: Tables, motifs: Sequence[Motif], positives: Codes, negatives: Codes) -> Tables:
    """Give the hidden units that matter least to the motifs, in place."""
    sample = [windows[:: len(windows) // _SAMPLED_WINDOWS + 1] for windows in (positives, negatives)]
    kmers = block_kmers(torch.tensor(np.concatenate(sample)).long())
    contributions = tables.rows[kmers + tables.first_rows].sum(1).relu() * tables.out.weight
    for unit, motif in zip(contributions.std(0).argsort(), motifs[:_MOST_MOTIFS], strict=False):
        tables.out.bias.add_(contributions[:, unit].mean())
        tables.rows[:, unit] = _rows_of(motif).flatten()
        tables.out.weight[0, unit] = _LOGIT_OF_A_MATCH / _ACTIVATION
    return tables
