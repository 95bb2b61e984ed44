"""Deep5HMC (2024): 5-hydroxymethylcytosine in RNA, from composition descriptors."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from mus4mc.model.stages import Dense, Stages
from mus4mc.sequence.bases import WINDOW, Codes
from mus4mc_export.networks.base import Dropout, Network, Recipe
from mus4mc_export.networks.descriptor_tables import linear_map_as_view
from mus4mc_export.networks.descriptors import DESCRIPTORS, Descriptors
from mus4mc_export.networks.folding import array, dense

_PCA_WINDOWS = 20_000


class Deep5HMC(Network):
    """Descriptors, PCA, three hidden layers. The arguments give the paper's comparisons."""

    architecture = "deep5hmc"
    # At the paper's rate of 0.01 it has hardly begun to learn after 700 epochs.
    recipe = Recipe(epochs=300, batch=256, rate=0.1, weight_decay=0.03, mutation=(0.05, 0.05), sgd=True)
    background_recipe = recipe

    centre: Tensor
    axes: Tensor

    def __init__(self, descriptors: Sequence[str] = DESCRIPTORS, components: int | None = 75) -> None:
        super().__init__()
        self.descriptors = Descriptors(descriptors)
        features = self.descriptors(torch.zeros(1, WINDOW, dtype=torch.int64)).shape[1]
        self.components = components
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("axes", torch.eye(features)[:, :components].clone())
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([self.axes.shape[1], 64, 32, 16]):
            linear = nn.Linear(inputs, outputs)
            nn.init.kaiming_uniform_(linear.weight, nonlinearity="relu")
            layers += [linear, nn.ReLU(), Dropout(0.3)]
        self.hidden = nn.Sequential(*layers)
        self.out = nn.Linear(16, 1)

    def prepare(self, windows: Codes, seed: int) -> None:
        from sklearn.decomposition import PCA
        from sklearn.preprocessing import StandardScaler

        chosen = np.random.default_rng(seed).permutation(windows)[:_PCA_WINDOWS]
        features = self.descriptors(torch.tensor(chosen).long()).numpy()
        scaler = StandardScaler().fit(features)
        axes = np.eye(features.shape[1])
        if self.components:
            kept = min(self.components, *features.shape)
            axes[:, :kept] = PCA(kept, svd_solver="full").fit(scaler.transform(features)).components_.T
            axes[:, kept:] = 0
        self.centre.copy_(torch.tensor(scaler.mean_))
        self.axes.copy_(torch.tensor(axes[:, : self.components] / scaler.scale_[:, None]))

    def features(self, codes: Tensor) -> Tensor:
        return (self.descriptors(codes) - self.centre) @ self.axes

    def forward(self, codes: Tensor) -> Tensor:
        return self.out(self.hidden(self.features(codes)))[:, 0]

    @torch.no_grad()
    def stages(self) -> Stages:
        first, *rest = (layer for layer in (*self.hidden, self.out) if isinstance(layer, nn.Linear))
        weights = self.axes @ first.weight.T  # PCA and the first layer, as one
        view, view_weights = linear_map_as_view(self.descriptors, weights)
        return Stages((view,), (Dense(view_weights, array(first.bias - self.centre @ weights)), *map(dense, rest)))
