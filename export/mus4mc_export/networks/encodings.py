"""The papers' views of a window. They take base codes (the character view) and are part of the graph."""

import numpy as np
import torch
from torch import Tensor

from mus4mc.sequence.bases import LETTERS, Codes

EIIP = (0.1260, 0.0806, 0.1340, 0.1335)  # electron-ion interaction potentials of A, G, C and T

# Four vectors settle long before this many windows, and gensim's time grows with each.
_WORD2VEC_WINDOWS = 512


def kmer_tokens(codes: Tensor, k: int) -> Tensor:
    """Return each overlapping k-mer as a base-4 number, first base highest."""
    count = codes.shape[1] - k + 1
    tokens = codes[:, :count]
    for i in range(1, k):
        tokens = tokens * 4 + codes[:, i : count + i]
    return tokens


def standardise(values: Tensor) -> Tensor:
    """Give each column mean 0 and deviation 1."""
    return (values - values.mean(0)) / values.std(0, correction=0)


def eiip_table() -> Tensor:
    """Return the four EIIP values as a standardised (4, 1) table."""
    return standardise(torch.tensor(EIIP)[:, None])


def word2vec_table(windows: Codes, seed: int) -> Tensor:
    """Train CBOW Word2vec on single bases, and return a standardised (4, 4) table by base code."""
    from gensim.models import Word2Vec

    chosen = np.random.default_rng(seed).permutation(windows)[:_WORD2VEC_WINDOWS]
    sentences = [list(LETTERS), *np.array(list(LETTERS))[chosen].tolist()]
    model = Word2Vec(sentences, vector_size=4, window=1, min_count=1, sg=0, epochs=256, workers=1, seed=seed)
    return standardise(torch.tensor(model.wv[list(LETTERS)]))
