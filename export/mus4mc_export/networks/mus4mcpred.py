"""Mus4mCPred (2024), as its paper describes it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mus4mc.model.stages import Stages, View
from mus4mc.sequence.bases import WINDOW, Codes
from mus4mc_export.networks.base import Dropout, Network, Recipe
from mus4mc_export.networks.encodings import eiip_table, kmer_tokens, word2vec_table
from mus4mc_export.networks.folding import bilstm_layers, dense, probe, single_bases

UNITS = 12


class WordView(nn.Module):
    """Word2vec vectors into BiLSTMs."""

    vectors: Tensor

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.eye(4))
        self.lstm = nn.LSTM(4, UNITS, num_layers=layers, batch_first=True, bidirectional=True)
        self.steps = WINDOW
        self.positions = [torch.arange(WINDOW).float()]

    def forward(self, codes: Tensor) -> Tensor:
        return self.lstm(self.vectors[codes])[0]

    def stages(self) -> View:
        return View(single_bases(self.vectors), bilstm_layers(self.lstm))


class TokenView(nn.Module):
    """Dinucleotide tokens into an embedding, a residual block of two convolutions, and two BiLSTMs."""

    def __init__(self, residual: bool) -> None:
        super().__init__()
        self.embedding = nn.Embedding(16, 16)
        self.first = nn.Conv1d(16, 19, 3, padding=1)
        self.link = nn.Conv1d(16, 19, 1) if residual else None
        self.dropout = Dropout(0.5)
        self.norm = nn.BatchNorm1d(19)
        self.second = nn.Conv1d(19, 19, 3, padding=1)
        self.lstm = nn.LSTM(19, UNITS, num_layers=2, batch_first=True, bidirectional=True)
        self.steps = WINDOW - 1
        self.positions = [torch.arange(self.steps) + 0.5]

    def local(self, codes: Tensor) -> Tensor:
        embedded = self.embedding(kmer_tokens(codes, 2)).transpose(1, 2)
        features = self.dropout(self.first(embedded).relu())
        if self.link is not None:
            features = features + self.link(embedded)
        return self.second(self.norm(features)).relu().transpose(1, 2)

    def forward(self, codes: Tensor) -> Tensor:
        return self.lstm(self.local(codes))[0]

    def stages(self) -> View:
        taps = [range(max(step - 2, 0), min(step + 4, WINDOW)) for step in range(self.steps)]
        return View(probe(self.local, taps), bilstm_layers(self.lstm))


class CharacterView(nn.Module):
    """The characters, then their EIIP values (82 items), into an embedding and unpadded convolutions.

    An EIIP value is a real number, so its embedding is a linear map and not a look-up.
    """

    eiip: Tensor

    def __init__(self, convolutions: int) -> None:
        super().__init__()
        self.register_buffer("eiip", eiip_table())
        self.characters = nn.Embedding(4, 2 * UNITS)
        self.potentials = nn.Linear(1, 2 * UNITS)
        widths = [2 * UNITS, *[UNITS] * (convolutions - 1), 2 * UNITS]
        self.convolutions = nn.ModuleList(nn.Conv1d(widths[i], widths[i + 1], 3) for i in range(convolutions))
        self.steps = 2 * (WINDOW - convolutions)
        self.positions = list(((torch.arange(self.steps) + convolutions) % WINDOW).float().chunk(2))

    def forward(self, codes: Tensor) -> Tensor:
        items = torch.cat([self.characters.weight, self.potentials(self.eiip)])
        features = nn.functional.embedding(torch.cat([codes, codes + 4], 1), items).transpose(1, 2)
        for convolution in self.convolutions:
            features = convolution(features).relu()
        return features.transpose(1, 2)

    def stages(self) -> View:
        reach = 2 * len(self.convolutions) + 1
        return View(probe(self, [[(step + i) % WINDOW for i in range(reach)] for step in range(self.steps)]))


class Mus4mCPred(Network):
    """Three views joined by two dense layers. The arguments give the paper's ablations."""

    architecture = "mus4mcpred"
    recipe = Recipe(25, 128, 6e-3, weight_decay=1, mutation=(0.03, 0.03), sharing=0.3, reach=3)
    background_recipe = Recipe(
        20, 256, 1e-2, weight_decay=0.5, mutation=(0, 0.4), sharing=0.1, far_freedom=0.1, most_steps=1200
    )

    def __init__(
        self,
        views: Sequence[str] = ("word", "token", "character"),
        word_layers: int = 2,
        residual: bool = True,
        convolutions: int = 2,
    ) -> None:
        super().__init__()
        built: dict[str, WordView | TokenView | CharacterView] = {
            "word": WordView(word_layers),
            "token": TokenView(residual),
            "character": CharacterView(convolutions),
        }
        self._views = [built[name] for name in views]
        self.views = nn.ModuleDict({name: built[name] for name in views})
        self.dropout = Dropout(0.5)
        self.hidden = nn.Linear(sum(view.steps for view in self._views) * 2 * UNITS, 160)
        self.out = nn.Linear(160, 1)

    def prepare(self, windows: Codes, seed: int) -> None:
        for view in self._views:
            if isinstance(view, WordView):
                view.vectors.copy_(word2vec_table(windows, seed))

    def flattened(self) -> tuple[nn.Linear, Tensor, Tensor]:
        runs, channels = [run for view in self._views for run in view.positions], 2 * UNITS
        features = [(torch.arange(channels) + i * channels).repeat(len(run)) for i, run in enumerate(runs)]
        return self.hidden, torch.cat(runs).repeat_interleave(channels), torch.cat(features)

    def forward(self, codes: Tensor) -> Tensor:
        joined = torch.cat([view(codes) for view in self.views.values()], 1).flatten(1)
        return self.out(self.hidden(self.dropout(joined)).relu())[:, 0]

    def stages(self) -> Stages:
        return Stages(tuple(view.stages() for view in self._views), (dense(self.hidden), dense(self.out)))
