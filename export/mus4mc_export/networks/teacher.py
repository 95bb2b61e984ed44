"""A wide network that learns several species at once. It is never bundled: it teaches table networks."""

import copy

import torch
from torch import Tensor, nn

from mus4mc.sequence.bases import WINDOW
from mus4mc_export.networks.base import Dropout, Network, closeness_to_site
from mus4mc_export.networks.row_sums import sum_rows

_K, _STRIDE = 3, 2
_KMERS = 4**_K
_BLOCKS = (WINDOW - _K) // _STRIDE + 1
_UNITS, _LAST_UNITS = 192, 128
# Rarer patterns get smaller inputs, so weight decay holds them back more.
_PAIR_SCALE, _TRIPLE_SCALE = 0.3, 0.15
_SHARING, _REACH, _FAR_FREEDOM = 0.1, 7, 0.2  # as in `Recipe`


def _kmer_features() -> Tensor:
    """Return a row for each 3-mer: its bases, its pairs and itself, one-hot."""
    bases = torch.arange(_KMERS)[:, None] >> 2 * torch.arange(_K) & 3
    pairs = bases[:, :-1] + 4 * bases[:, 1:]
    of_bases = nn.functional.one_hot(bases, 4).flatten(1) - 1 / 4
    of_pairs = nn.functional.one_hot(pairs, 16).flatten(1) - 1 / 16
    return torch.cat([of_bases, _PAIR_SCALE * of_pairs, _TRIPLE_SCALE * torch.eye(_KMERS)], 1)


class Teacher(Network):
    """Tables of 3-mers, gated units, a dense layer, and an output for each species.

    A batch is an equal run of windows for each species, in turn.
    """

    architecture = "teacher"

    features: Tensor
    freedom: Tensor

    def __init__(self, species: int) -> None:
        super().__init__()
        self.register_buffer("features", _kmer_features())
        closeness = closeness_to_site(torch.arange(_BLOCKS) * _STRIDE, _REACH)
        self.register_buffer("freedom", (_FAR_FREEDOM + (1 - _FAR_FREEDOM) * closeness)[:, None, None])
        self.own = nn.Parameter(0.1 * torch.randn(_BLOCKS, self.features.shape[1], 2 * _UNITS))
        self.shared = nn.Parameter(0.03 * torch.randn(self.features.shape[1], 2 * _UNITS))
        self.bias = nn.Parameter(torch.zeros(2 * _UNITS))
        self.dropout = Dropout(0.1)
        self.hidden = nn.Linear(_UNITS, _LAST_UNITS)
        self.out = nn.Linear(_LAST_UNITS, species)

    def forward(self, codes: Tensor) -> Tensor:
        rows = self.features @ self.own * self.freedom + self.features @ (_SHARING * self.shared) + self.bias / _BLOCKS
        kmers = (codes.unfold(1, _K, _STRIDE) << 2 * torch.arange(_K)).sum(2)
        gates, values = sum_rows(rows.flatten(0, 1), kmers + torch.arange(_BLOCKS) * _KMERS).chunk(2, 1)
        last = self.hidden(self.dropout(nn.functional.silu(gates) * values)).relu()
        by_species = last.view(self.out.out_features, -1, _LAST_UNITS)
        return (by_species @ self.out.weight[:, :, None] + self.out.bias[:, None, None]).flatten()

    @torch.no_grad()
    def for_species(self, number: int | None) -> "Teacher":
        """Return a copy with one output: that of a species, or for a new one (None) the mean of all."""
        chosen = slice(None) if number is None else slice(number, number + 1)
        single = copy.deepcopy(self)
        single.out = nn.Linear(_LAST_UNITS, 1)
        single.out.weight.copy_(self.out.weight[chosen].mean(0))
        single.out.bias.copy_(self.out.bias[chosen].mean())
        return single
