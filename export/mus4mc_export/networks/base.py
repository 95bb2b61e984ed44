"""What training and export need from a network."""

from dataclasses import dataclass
from math import inf
from typing import ClassVar

import torch
from torch import Tensor, nn

from mus4mc.model.stages import Stages
from mus4mc.sequence.bases import FLANK, Codes

CENTRE = FLANK + 0.5


@dataclass(frozen=True)
class Recipe:
    """How to fit a network. The rate warms up, then falls to zero, so no epoch has to be picked."""

    epochs: int  # passes over the smaller class
    batch: int
    rate: float
    weight_decay: float
    # See `priors`.
    mutation: tuple[float, float] = (0, 0)  # the share of bases that each batch redraws, near the C and far
    sharing: float = 0  # the scale of the dense weights that all positions share; 0 ties nothing
    reach: float = 6  # bases from the C within which a position has weights of its own
    far_freedom: float = 0  # the scale of its own weights beyond that
    least_steps: int = 200
    most_steps: int = 6000
    many_sites: float = inf  # from this many, `Network.recipe_for` may change the recipe
    sgd: bool = False


def closeness_to_site(positions: Tensor, reach: float) -> Tensor:
    """Return a bell curve over places in the window: 1 at the C, and about a third at `reach` bases from it."""
    return torch.exp(-(((positions - CENTRE) / reach) ** 2))


class Network(nn.Module):
    """Takes (n, 41) int64 base codes and returns n logits."""

    architecture: ClassVar[str]
    recipe: ClassVar[Recipe]  # for a fixed set of negatives
    background_recipe: ClassVar[Recipe]  # for fresh genomic negatives in every batch

    out: nn.Linear

    def prepare(self, windows: Codes, seed: int) -> None:
        """Fit the encodings that learn from unlabelled training windows."""

    def recipe_for(self, recipe: Recipe, sites: int) -> Recipe:
        """Return the recipe as it suits this many windows of the smaller class."""
        return recipe

    def flattened(self) -> tuple[nn.Linear, Tensor, Tensor] | None:
        """Return the first dense layer, and for each input its place in the window and its kind of feature."""
        return None

    def for_export(self) -> "Network":
        """Return the form of this network that is written to a file."""
        return self

    def stages(self) -> Stages | None:
        """Describe the network for the fused engines, if it is made of their stages."""
        return None

    @torch.no_grad()
    def calibrate(self, slope: float, intercept: float) -> None:
        """Make the logit `slope * logit + intercept`."""
        self.out.weight *= slope
        self.out.bias.copy_(self.out.bias * slope + intercept)


class Dropout(nn.Dropout):
    """Dropout with a mask cut from a stock one: on a CPU, drawing each mask costs more than the layers."""

    _stock = torch.empty(0)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.p or values.is_cuda:
            return super().forward(values)
        size = values.numel()
        if len(self._stock) < 4 * size:
            self._stock = (torch.rand(4 * size) >= self.p) / (1 - self.p)
        start = int(torch.randint(len(self._stock) - size, ()))
        return values * self._stock[start : start + size].view(values.shape)
