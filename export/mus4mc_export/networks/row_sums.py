"""Sum rows of a table, for training."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn


class _SparseProduct(torch.autograd.Function):
    """On a CPU this is about three times as fast as `embedding_bag`, which sorts the indexes for its gradient."""

    @staticmethod
    def forward(context: Any, rows: Tensor, indexes: Tensor) -> Tensor:
        count, per_sum = indexes.shape
        parts = np.ones(count * per_sum, np.float32), indexes.numpy().ravel(), np.arange(count + 1) * per_sum
        context.chosen = csr_array(parts, shape=(count, len(rows)))
        return torch.from_numpy(context.chosen @ rows.detach().numpy())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(context.chosen.T @ gradient.numpy()), None


def sum_rows(rows: Tensor, indexes: Tensor) -> Tensor:
    """Return the (n, width) sums of the rows that each line of the (n, k) `indexes` names."""
    if rows.is_cuda:
        return nn.functional.embedding_bag(indexes, rows, mode="sum")
    return _SparseProduct.apply(rows, indexes)
