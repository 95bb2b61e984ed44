"""Turn torch layers into the stages that the fused engines run."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn

from mus4mc.model.stages import BiLSTM, Dense, Floats, KmerTable, join_tables
from mus4mc.sequence.bases import WINDOW


def array(tensor: Tensor) -> Floats:
    return np.ascontiguousarray(tensor.detach().numpy())


@torch.no_grad()
def probe(features: Callable[[Tensor], Tensor], taps: Iterable[Iterable[int]]) -> KmerTable:
    """Tabulate `features`, which gives (n, steps, channels), by trying every k-mer that a step can see."""
    steps = [tuple(step) for step in taps]
    tables: list[Floats] = []
    for step, positions in enumerate(steps):
        kmers = torch.arange(4 ** len(positions))
        codes = kmers.new_zeros(len(kmers), WINDOW)
        for i, position in enumerate(positions):
            codes[:, position] = kmers >> 2 * i & 3
        table = array(features(codes)[:, step])
        # Shifted copies of one convolution differ only by rounding, and should share their rows.
        twins = (t for t in tables if t.shape == table.shape and np.allclose(t, table, rtol=0, atol=1e-5))
        tables.append(next(twins, table))
    return join_tables(tables, steps)


def single_bases(table: Tensor) -> KmerTable:
    """A stage that gives each base its row of `table`."""
    return join_tables([array(table)] * WINDOW, [(position,) for position in range(WINDOW)])


def bilstm_layers(lstm: nn.LSTM) -> tuple[BiLSTM, ...]:
    def both(name: str, layer: int) -> Floats:
        return array(torch.stack([getattr(lstm, f"{name}_l{layer}{way}") for way in ("", "_reverse")]))

    return tuple(
        BiLSTM(both("weight_ih", i), both("weight_hh", i), both("bias_ih", i) + both("bias_hh", i))
        for i in range(lstm.num_layers)
    )


def dense(layer: nn.Linear) -> Dense:
    return Dense(array(layer.weight), array(layer.bias))
