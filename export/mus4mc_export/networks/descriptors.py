"""Deep5HMC's seven descriptors, 174 features in all, as a torch module that is part of the graph."""

from collections.abc import Sequence
from itertools import permutations

import torch
from torch import Tensor, nn

from mus4mc.sequence.bases import LETTERS
from mus4mc_export.networks.encodings import kmer_tokens, standardise

DESCRIPTORS = ("kmer", "rc-kmer", "psednc", "psetnc", "tac", "tcc", "dcc")
LAGS = (1, 2)

# Published physical properties, as iLearn tabulates them (Chen et al. 2020), with k-mers in ACGT order.
_DINUCLEOTIDE_PROPERTIES = {
    "rise": "3.18 3.24 3.3 3.24 3.09 3.32 3.3 3.3 3.38 3.22 3.32 3.24 3.26 3.38 3.09 3.18",
    "roll": "7 4.8 8.5 7.1 9.9 8.7 12.1 8.5 9.4 6.1 12.1 4.8 10.7 9.4 9.9 7",
    "shift": "-0.08 0.23 -0.04 -0.06 0.11 -0.01 0.3 -0.04 0.07 0.07 -0.01 0.23 -0.02 0.07 0.11 -0.08",
}
_TRINUCLEOTIDE_PROPERTIES = {
    "bendability by DNase": """
        -2.087 -1.509 -0.506 -2.126 0.111 -0.121 -0.121 -1.354 0.381 0.304 -0.313 -1.354 1.615 -0.737 1.229 -2.126
        0.265 0.496 1.576 1.229 -1.856 0.072 -0.969 -0.313 0.111 -0.468 -0.969 -0.121 0.882 0.419 1.576 -0.506
        -0.159 0.034 0.419 -0.737 0.766 1.036 -0.468 0.304 0.265 1.036 0.072 -0.121 0.342 0.034 0.496 -1.509
        0.689 0.342 0.882 1.615 1.73 0.265 0.111 0.381 1.73 0.766 -1.856 0.111 0.689 -0.159 0.265 -2.087""",
    "consensus bendability": """
        -2.745 -1.354 -0.257 -2.585 0.171 0.064 0.064 -0.685 -0.15 0.92 -0.07 -0.685 0.572 -0.391 1.348 -2.585
        -0.231 0.786 0.92 1.348 -1.14 0.358 -0.712 -0.07 1 0.385 -0.712 0.064 -0.097 0.438 0.92 -0.257
        -0.605 0.171 0.438 -0.391 0.839 2.097 0.385 0.92 -0.097 2.097 0.358 0.064 -0.07 0.171 0.786 -1.354
        -0.284 -0.07 -0.097 0.572 1.348 -0.097 1 -0.15 1.348 0.839 -1.14 0.171 -0.284 -0.605 -0.231 -2.745""",
}


def _by_token(properties: dict[str, str], k: int) -> Tensor:
    """Return a standardised (4 ** k, properties) table in the order of our tokens."""
    table = torch.tensor([[float(value) for value in values.split()] for values in properties.values()]).T
    order = torch.tensor(["ACGT".index(letter) for letter in LETTERS])
    return standardise(table[kmer_tokens(torch.cartesian_prod(*[order] * k), k)[:, 0]])


# Each covariance descriptor's size of k-mer, and its pairs of properties.
COVARIANCES: dict[str, tuple[int, list[tuple[int, ...]]]] = {
    "tac": (3, [(0, 0), (1, 1)]),
    "tcc": (3, list(permutations(range(2), 2))),
    "dcc": (2, list(permutations(range(3), 2))),
}


def _covariances(values: Tensor, pairs: Sequence[tuple[int, ...]]) -> Tensor:
    """For (n, steps, properties) values, the covariance of each pair of properties at each lag."""
    centred = values - values.mean(1, keepdim=True)
    first, second = (centred[:, :, list(side)] for side in zip(*pairs, strict=True))
    return torch.cat([(first[:, :-lag] * second[:, lag:]).mean(1) for lag in LAGS], 1)


class Descriptors(nn.Module):
    """The named descriptors, joined.

    The paper's PseDNC has 16 features and its PseTNC 64, which leaves no room for correlation terms:
    they are the 2-mer and 3-mer compositions.
    """

    dinucleotides: Tensor
    trinucleotides: Tensor
    either_strand: Tensor
    each_dinucleotide: Tensor
    each_trinucleotide: Tensor

    def __init__(self, names: Sequence[str] = DESCRIPTORS) -> None:
        super().__init__()
        self.names = tuple(names)
        self.register_buffer("dinucleotides", _by_token(_DINUCLEOTIDE_PROPERTIES, 2))
        self.register_buffer("trinucleotides", _by_token(_TRINUCLEOTIDE_PROPERTIES, 3))
        self.register_buffer("each_dinucleotide", torch.eye(16))
        self.register_buffer("each_trinucleotide", torch.eye(64))
        tokens = torch.arange(16)
        canonical = torch.minimum(tokens, (3 - tokens % 4) * 4 + 3 - tokens // 4)
        self.register_buffer("either_strand", (canonical[:, None] == canonical.unique()).float())

    def properties(self, codes: Tensor, k: int) -> Tensor:
        """Return the (n, steps, properties) values of each k-mer."""
        return (self.dinucleotides if k == 2 else self.trinucleotides)[kmer_tokens(codes, k)]

    def joined(self, two_shares: Tensor, three_shares: Tensor, covariances: dict[str, Tensor]) -> Tensor:
        features = {
            "kmer": three_shares,
            "rc-kmer": two_shares @ self.either_strand,
            "psednc": two_shares,
            "psetnc": three_shares,
            **covariances,
        }
        return torch.cat([features[name] for name in self.names], 1)

    def forward(self, codes: Tensor) -> Tensor:
        two_shares = self.each_dinucleotide[kmer_tokens(codes, 2)].mean(1)
        three_shares = self.each_trinucleotide[kmer_tokens(codes, 3)].mean(1)
        covariances = {name: _covariances(self.properties(codes, k), pairs) for name, (k, pairs) in COVARIANCES.items()}
        return self.joined(two_shares, three_shares, covariances)
