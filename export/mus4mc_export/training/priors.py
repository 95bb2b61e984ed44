"""Two ways of telling a network that what matters lies near the C. Neither changes its architecture.

With a few thousand noisy windows, a dense layer over all positions mostly memorises. A polymerase feels
a modified base over about ten bases, and further out little but composition counts.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from mus4mc.sequence.bases import FLANK, WINDOW, Codes
from mus4mc_export.networks.base import CENTRE, Network, Recipe, closeness_to_site

_FROM_NEAR_TO_FAR = np.clip((np.abs(np.arange(WINDOW) - CENTRE - 1) - 4) / 8, 0, 1)


def mutate(windows: Codes, near_and_far: tuple[float, float], rng: np.random.Generator) -> Codes:
    """Redraw flank bases: the first share of those near the C, rising to the second far from it."""
    chances = np.interp(_FROM_NEAR_TO_FAR, (0, 1), near_and_far).astype(np.float32)
    redrawn = rng.random(windows.shape, np.float32) < chances
    redrawn[:, FLANK] = False
    return np.where(redrawn, rng.integers(0, 4, windows.shape, np.uint8), windows)


class _Tied(nn.Module):
    """A weight is one that all positions share, plus the position's own, which fades away from the C."""

    features: Tensor
    freedom: Tensor

    def __init__(self, outputs: int, positions: Tensor, features: Tensor, recipe: Recipe) -> None:
        super().__init__()
        closeness = closeness_to_site(positions, recipe.reach)
        self.register_buffer("freedom", recipe.far_freedom + (1 - recipe.far_freedom) * closeness)
        self.register_buffer("features", features)
        self.shared = nn.Parameter(0.03 * torch.randn(outputs, int(features.max()) + 1))
        self.sharing = recipe.sharing

    def forward(self, own: Tensor) -> Tensor:
        return own * self.freedom + self.sharing * self.shared.index_select(1, self.features)


@contextmanager
def tied_positions(network: Network, recipe: Recipe) -> Iterator[None]:
    """Tie the first dense layer while training. Afterwards it is a plain layer again."""
    if not recipe.sharing or (flattened := network.flattened()) is None:
        yield
        return
    layer, positions, features = flattened
    parametrize.register_parametrization(layer, "weight", _Tied(layer.out_features, positions, features, recipe))
    try:
        yield
    finally:
        parametrize.remove_parametrizations(layer, "weight")
