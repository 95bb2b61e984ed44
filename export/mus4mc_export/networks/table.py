"""The table network: small convolutions over four views, which fold into 13 tables of 5-mers.

Nothing before the hidden layer sees more than one block of five bases, and the blocks start every third
base, so the hidden layer is a sum of 13 table rows.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from mus4mc.model.stages import Dense, KmerTable, Stages, View, fixed_point
from mus4mc.sequence.bases import WINDOW, Codes
from mus4mc_export.networks.base import Dropout, Network, Recipe
from mus4mc_export.networks.encodings import eiip_table, kmer_tokens, word2vec_table
from mus4mc_export.networks.folding import array, dense
from mus4mc_export.networks.row_sums import sum_rows

K, STRIDE, HIDDEN = 5, 3, 32
BLOCKS = (WINDOW - K) // STRIDE + 1
KMERS = 4**K
TAPS = torch.arange(BLOCKS)[:, None] * STRIDE + torch.arange(K)

FOLDED_BATCH = 4096  # from this size it is quicker to fold the tables at each step than to run the layers


def block_kmers(codes: Tensor) -> Tensor:
    """Return the (n, 13) 5-mers of the blocks, first base lowest."""
    last = WINDOW - K + 1
    kmers = codes[:, :last:STRIDE]
    for i in range(1, K):
        kmers = kmers + codes[:, i : last + i : STRIDE] * 4**i
    return kmers


class Tables(Network):
    """The folded form, which is what a file holds. Distillation trains it directly."""

    architecture = "table"
    first_rows: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.rows = nn.Parameter(torch.zeros(BLOCKS * KMERS, HIDDEN))
        self.register_buffer("first_rows", torch.arange(BLOCKS) * KMERS)
        self.out = nn.Linear(HIDDEN, 1)

    def forward(self, codes: Tensor) -> Tensor:
        hidden = nn.functional.embedding(block_kmers(codes) + self.first_rows, self.rows).sum(1)
        return self.out(hidden.relu())[:, 0]

    @torch.no_grad()
    def for_export(self) -> "Tables":
        """Put the rows on the engines' int16 grid, so that every engine adds the same numbers."""
        whole, scale = fixed_point(array(self.rows).reshape(BLOCKS, KMERS, HIDDEN))
        self.rows.copy_(torch.tensor(whole * scale).flatten(0, 1))
        return self

    def stages(self) -> Stages:
        table = KmerTable(array(self.rows), self.first_rows.int().numpy(), TAPS.int().numpy())
        total = Dense(np.tile(np.eye(HIDDEN, dtype=np.float32), BLOCKS), np.zeros(HIDDEN, np.float32))
        return Stages((View(table),), (total, dense(self.out)))


class TableNetwork(Network):
    """The trainable form. Its convolutions run once a step over all 1,024 5-mers, not once a window."""

    architecture = "table"
    recipe = Recipe(
        25,
        128,
        1e-2,
        weight_decay=0.5,
        mutation=(0.03, 0.03),
        sharing=0.3,
        reach=4,
        far_freedom=0.05,
        many_sites=40_000,
    )
    background_recipe = Recipe(
        60,
        512,
        1.5e-2,
        weight_decay=0.4,
        mutation=(0, 0.4),
        sharing=0.1,
        far_freedom=0.3,
        least_steps=800,
        most_steps=3000,
        many_sites=10_000,
    )

    all_kmers: Tensor
    eiip: Tensor
    vectors: Tensor
    inherited: Tensor

    def __init__(self, filters: int = 8, dropout: float = 0.15) -> None:
        super().__init__()
        self.register_buffer("all_kmers", torch.arange(KMERS)[:, None] >> 2 * torch.arange(K) & 3)
        self.register_buffer("eiip", eiip_table())
        self.register_buffer("vectors", torch.eye(4))
        self.register_buffer("inherited", torch.zeros(0, HIDDEN))
        self.characters = nn.Embedding(4, 4)
        self.tokens = nn.Embedding(16, 8)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(channels, filters, width) for channels, width in ((4, 3), (8, 2), (1, 3), (4, 3))
        )
        self.whole_block = nn.Linear(4 * filters * STRIDE, 2 * filters)
        self.dropout = Dropout(dropout)
        self.hidden = nn.Linear(BLOCKS * (4 * STRIDE + 2) * filters, HIDDEN)
        self.out = nn.Linear(HIDDEN, 1)

    def recipe_for(self, recipe: Recipe, sites: int) -> Recipe:
        """Many sites allow more steps and larger batches, and need less to stop the network from memorising them."""
        if sites < recipe.many_sites:
            return recipe
        easing = (recipe.many_sites / sites) ** 0.5
        near, far = recipe.mutation
        return replace(
            recipe,
            batch=FOLDED_BATCH,
            rate=2 * recipe.rate,
            weight_decay=easing * recipe.weight_decay,
            mutation=(easing * near, easing * far),
        )

    def prepare(self, windows: Codes, seed: int) -> None:
        self.vectors.copy_(word2vec_table(windows, seed))

    @torch.no_grad()
    def inherit(self, tables: Tables) -> None:
        """Start as `tables`. They stay fixed, and the convolutions learn a correction."""
        self.inherited = tables.rows.detach().clone()
        self.out.load_state_dict(tables.out.state_dict())
        self.hidden.weight.zero_()
        self.hidden.bias.zero_()

    def flattened(self) -> tuple[nn.Linear, Tensor, Tensor]:
        features = self.hidden.in_features // BLOCKS
        return (self.hidden, TAPS.float().mean(1).repeat_interleave(features), torch.arange(features).repeat(BLOCKS))

    def kmer_features(self) -> Tensor:
        kmers = self.all_kmers
        views = [self.characters(kmers), self.tokens(kmer_tokens(kmers, 2)), self.eiip[kmers], self.vectors[kmers]]
        pairs = zip(self.convolutions, views, strict=True)
        local = torch.cat([convolve(view.transpose(1, 2)).relu().flatten(1) for convolve, view in pairs], 1)
        return torch.cat([local, self.whole_block(local).relu()], 1)

    def _own_rows(self) -> Tensor:
        """Return what each 5-mer of each block adds to the hidden layer, as (13 * 1,024, 32)."""
        weights_by_block = self.hidden.weight.view(HIDDEN, BLOCKS, -1).permute(1, 2, 0)
        return (self.kmer_features() @ weights_by_block).flatten(0, 1)

    def forward(self, codes: Tensor) -> Tensor:
        kmers = block_kmers(codes)
        row_numbers = kmers + torch.arange(BLOCKS, device=kmers.device) * KMERS
        if len(codes) >= FOLDED_BATCH:  # folded tables have no features to drop out
            hidden = sum_rows(self._own_rows(), row_numbers) + self.hidden.bias
        else:
            hidden = self.hidden(self.dropout(nn.functional.embedding(kmers, self.kmer_features()).flatten(1)))
        if len(self.inherited):
            hidden = hidden + sum_rows(self.inherited, row_numbers)
        return self.out(hidden.relu())[:, 0]

    @torch.no_grad()
    def fold(self) -> Tables:
        tables = Tables()
        tables.rows.copy_(self._own_rows() + self.hidden.bias / BLOCKS)
        if len(self.inherited):
            tables.rows.add_(self.inherited)
        tables.out.load_state_dict(self.out.state_dict())
        return tables.eval()

    def for_export(self) -> Tables:
        return self.fold().for_export()
