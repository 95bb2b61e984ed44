"""MultiScale-CNN-4mCPred (2023)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mus4mc.model.stages import Convolution, Dense, Stages, View, pad_to
from mus4mc.sequence.bases import WINDOW, Codes
from mus4mc_export.networks.base import Dropout, Network, Recipe
from mus4mc_export.networks.encodings import word2vec_table
from mus4mc_export.networks.folding import array, bilstm_layers, dense, single_bases

UNITS = 6
FILTERS = 9


class MultiScale(Network):
    """An embedding, a BiLSTM, convolutions of several widths, three dense layers.

    The arguments give the paper's ablations; `encoding` is "embedding", "one-hot" or "word2vec".
    """

    architecture = "multiscale"
    recipe = Recipe(30, 64, 2e-2, weight_decay=0.5, mutation=(0.03, 0.03), sharing=0.3, reach=2.5, far_freedom=0.05)
    background_recipe = Recipe(50, 256, 2e-2, weight_decay=0.15, mutation=(0, 0.4), sharing=0.1, far_freedom=0.1)

    def __init__(self, widths: Sequence[int] = (3, 5, 7), encoding: str = "embedding") -> None:
        super().__init__()
        self.widths, self.encoding = tuple(widths), encoding
        learned = encoding == "embedding"
        self.embedding = nn.Embedding(4, 8) if learned else nn.Embedding.from_pretrained(torch.eye(4))
        self.lstm = nn.LSTM(self.embedding.embedding_dim, UNITS, batch_first=True, bidirectional=True)
        self.convolutions = nn.ModuleList(nn.Conv1d(2 * UNITS, FILTERS, width) for width in widths)
        self.dropout = Dropout(0.3)
        self.wide = nn.Linear(FILTERS * sum(WINDOW - width + 1 for width in widths), 27)
        self.wide_dropout = Dropout(0.3)
        self.narrow = nn.Linear(27, 9)
        self.out = nn.Linear(9, 1)

    def prepare(self, windows: Codes, seed: int) -> None:
        if self.encoding == "word2vec":
            self.embedding.weight.copy_(word2vec_table(windows, seed))

    def flattened(self) -> tuple[nn.Linear, Tensor, Tensor]:
        runs = [torch.arange(WINDOW - width + 1) + (width - 1) / 2 for width in self.widths]
        kinds = torch.cat([torch.full(run.shape, i) for i, run in enumerate(runs)])
        features = torch.arange(FILTERS)[:, None] * len(runs) + kinds
        return self.wide, torch.cat(runs).repeat(FILTERS), features.flatten()

    def forward(self, codes: Tensor) -> Tensor:
        states = self.lstm(self.embedding(codes))[0].transpose(1, 2)
        joined = torch.cat([convolve(states).relu() for convolve in self.convolutions], 2).flatten(1)
        hidden = self.wide_dropout(self.wide(self.dropout(joined)).relu())
        return self.out(self.narrow(hidden).relu())[:, 0]

    def stages(self) -> Stages:
        # One convolution of the greatest width stands for all. The steps that a narrower one does not
        # have get zero weights in the dense layer.
        layers = [layer for layer in self.convolutions if isinstance(layer, nn.Conv1d)]
        shape = (FILTERS, max(self.widths), 2 * UNITS)
        filters = np.concatenate([pad_to(array(layer.weight.transpose(1, 2)), *shape) for layer in layers])
        convolution = Convolution(filters, np.concatenate([array(layer.bias) for layer in layers]))  # type: ignore[arg-type]
        by_width = self.wide.weight.view(27, FILTERS, -1).split([WINDOW - w + 1 for w in self.widths], 2)
        weights = [pad_to(array(part.transpose(1, 2)), 27, WINDOW, FILTERS) for part in by_width]
        wide = Dense(np.concatenate(weights, axis=2).reshape(27, -1), array(self.wide.bias))
        view = View(single_bases(self.embedding.weight), (*bilstm_layers(self.lstm), convolution))
        return Stages((view,), (wide, dense(self.narrow), dense(self.out)))
