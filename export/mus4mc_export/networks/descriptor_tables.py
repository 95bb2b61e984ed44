"""Deep5HMC's descriptors as a table of 5-mers, for the fused engine.

A composition is a sum over a window's steps. So is each part of a covariance. For properties x and y of n k-mers,
with means X and Y, at lag L:

    (n - L) * covariance = sum(x[i] * y[i + L]) + Y * sum(last L of x) + X * sum(first L of y) - (n + L) * X * Y
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from mus4mc.model.stages import Floats, ProductsOfSums, View, join_tables
from mus4mc.sequence.bases import WINDOW
from mus4mc_export.networks.descriptors import COVARIANCES, LAGS, Descriptors
from mus4mc_export.networks.encodings import kmer_tokens
from mus4mc_export.networks.folding import array

_REACH = 3 + max(LAGS)  # bases from the start of one 3-mer to the end of its furthest partner
_SIZES = (2, 3)
Sum = tuple[str, int, int, int]  # its kind ("mean", "first" or "last"), the k-mer size, the property and the lag


def _all_kmers(size: int) -> Tensor:
    """Return (4 ** size, `_REACH`) codes, first base lowest. Bases past `size` are there only to fill the shape."""
    return torch.arange(4**size)[:, None] >> 2 * torch.arange(_REACH) & 3


def _steps(k: int) -> int:
    return WINDOW - k + 1


def _joined(descriptors: Descriptors, rows: int, shares: list[Tensor] | None, covariances: dict[str, Tensor]) -> Tensor:
    """Return the (rows, features) descriptors, with zeros for the parts that are not given."""
    zeros = {name: torch.zeros(rows, len(pairs) * len(LAGS)) for name, (_, pairs) in COVARIANCES.items()}
    two_shares, three_shares = shares or [torch.zeros(rows, 4**k) for k in _SIZES]
    return descriptors.joined(two_shares, three_shares, zeros | covariances)


def _summed_part(descriptors: Descriptors, codes: Tensor, step: int) -> Tensor:
    """Return what one step adds to each feature: its k-mers' shares, and their products with later k-mers."""
    shares = [torch.eye(4**k)[kmer_tokens(codes, k)[:, 0]] * (step < _steps(k)) / _steps(k) for k in _SIZES]
    lagged = {}
    for name, (k, pairs) in COVARIANCES.items():
        values = descriptors.properties(codes, k)
        columns = [
            values[:, 0, x] * values[:, lag, y] * (step + lag < _steps(k)) / (_steps(k) - lag)
            for lag in LAGS
            for x, y in pairs
        ]
        lagged[name] = torch.stack(columns, 1)
    return _joined(descriptors, len(codes), shares, lagged)


def _share_of_sum(descriptors: Descriptors, codes: Tensor, step: int, of: Sum) -> Tensor:
    kind, k, index, lag = of
    weight = {"mean": 1 / _steps(k), "first": step < lag, "last": step >= _steps(k) - lag}[kind]
    return descriptors.properties(codes, k)[:, 0, index] * weight * (step < _steps(k))


def _products(descriptors: Descriptors) -> list[tuple[Sum, Sum, Tensor]]:
    """Return each product of two sums, and its weight in each feature."""
    products: list[tuple[Sum, Sum, Tensor]] = []
    for name, (k, pairs) in COVARIANCES.items():
        columns = [(lag, x, y) for lag in LAGS for x, y in pairs]
        for column, (lag, x, y) in zip(torch.eye(len(columns)), columns, strict=True):
            feature = _joined(descriptors, 1, None, {name: column[None]})[0] / (_steps(k) - lag)
            mean_x, mean_y = ("mean", k, x, 0), ("mean", k, y, 0)
            products += [
                (mean_y, ("last", k, x, lag), feature),
                (mean_x, ("first", k, y, lag), feature),
                (mean_x, mean_y, -(_steps(k) + lag) * feature),
            ]
    return products


def linear_map_as_view(descriptors: Descriptors, weights: Tensor) -> tuple[View, Floats]:
    """Return a view, and the (outputs, channels) weights that turn it into `descriptors(codes) @ weights`.

    The table's channels are the outputs' summed parts, then one that sums to 1, then the sums that are multiplied.
    """
    products, outputs, steps = _products(descriptors), weights.shape[1], _steps(min(_SIZES))
    sums = sorted({factor for left, right, _ in products for factor in (left, right)})
    tables, taps = [], []
    for step in range(steps):
        taps.append(tuple(range(step, min(step + _REACH, WINDOW))))
        codes = _all_kmers(len(taps[-1]))
        factors = torch.stack(list(map(partial(_share_of_sum, descriptors, codes, step), sums)), 1)
        one = torch.full((len(codes), 1), 1 / steps)
        tables.append(array(torch.cat([_summed_part(descriptors, codes, step) @ weights, one, factors], 1)))

    channel_of = {factor: outputs + 1 + i for i, factor in enumerate(sums)}
    pairs = [(output, outputs) for output in range(outputs)]
    pairs += [(channel_of[left], channel_of[right]) for left, right, _ in products]
    product_weights = torch.stack([feature for *_, feature in products]) @ weights
    view = View(join_tables(tables, taps), products=ProductsOfSums(*np.array(pairs, np.int32).T.copy()))
    return view, array(torch.cat([torch.eye(outputs), product_weights]).T)
