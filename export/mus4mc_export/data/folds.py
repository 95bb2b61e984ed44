"""Cross-validation folds that keep related windows together."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mus4mc.errors import Mus4mcError
from mus4mc.sequence.bases import Codes

SHARED_BASES = 16
Groups = NDArray[np.int64]


def groups_sharing_a_16mer(windows: Codes) -> Groups:
    """Number the windows so that any two with a 16-mer in common, on either strand, get one number."""
    places = 4 ** np.arange(SHARED_BASES, dtype=np.uint32)
    pieces = sliding_window_view(windows, SHARED_BASES, axis=1)
    forward, backward = (np.einsum("nsk,k->ns", pieces, order) for order in (places, places[::-1]))
    kmers = np.minimum(forward, ~backward)  # inverting the bits complements the bases
    _, first_seen, kmer_of = np.unique(kmers.ravel(), return_index=True, return_inverse=True)
    owners = np.repeat(np.arange(len(windows)), kmers.shape[1])
    links = coo_array((np.ones(len(owners), bool), (owners, owners[first_seen][kmer_of])), (len(windows),) * 2)
    return connected_components(links, directed=False)[1].astype(np.int64)


def assign_folds(labels: NDArray[np.bool_], groups: Groups, count: int, seed: int) -> Groups:
    """Give each group to the fold that is shortest of its classes, largest groups first."""
    _, group_of = np.unique(groups, return_inverse=True)
    sizes = np.stack([np.bincount(group_of, weights=labels == label) for label in (False, True)], axis=1)
    for name, independent in zip(("negatives", "positives"), (sizes > 0).sum(axis=0), strict=True):
        if independent < count:
            raise Mus4mcError(f"the {name} form only {independent} unrelated groups, too few for {count} folds")
    shares = sizes / sizes.sum(axis=0)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    filled, fold_of = np.zeros((count, 2)), np.empty(len(sizes), np.int64)
    for group in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
        fold_of[group] = np.argmin(filled @ shares[group])
        filled[fold_of[group]] += shares[group]
    return fold_of[group_of]
