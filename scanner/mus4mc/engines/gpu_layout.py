"""The stages' weights as the Triton kernels want them. Nothing here needs torch or a GPU.

Every step has 32 channels, held as two planes of 16. A BiLSTM direction writes a plane of its own, so
that it fills whole memory sectors.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.model.stages import BiLSTM, Convolution, Floats, KmerTable, Stages, View, halve_sigmoid_gates, pad_to

PLANE = 16
CHANNELS = 2 * PLANE
TAPS = 8
MOST_HIDDEN = 256


def fits_gpu_kernels(stages: Stages) -> bool:
    return (
        all(max(view.widths) <= CHANNELS and view.table.taps.shape[1] <= TAPS for view in stages.views)
        and len(stages.dense) in (2, 3)
        and len(stages.dense[0].bias) <= MOST_HIDDEN
        and len(stages.dense[1].bias) <= PLANE
    )


def power_of_two(number: int) -> int:
    """The least tile side that holds `number`. Tensor cores need 16."""
    return max(PLANE, 1 << (number - 1).bit_length())


def spread_channels(weights: Floats, source: BiLSTM | Convolution | None) -> Floats:
    """Move the channels on axis 1 of (a, channels, b) weights to where `source` writes them."""
    count, channels, outputs = weights.shape
    if isinstance(source, BiLSTM):
        by_direction = weights.reshape(count, 2, channels // 2, outputs)
        return pad_to(by_direction, count, 2, PLANE, outputs).reshape(count, CHANNELS, outputs)
    return pad_to(weights, count, CHANNELS, outputs)


def layer_weights(view: View, index: int) -> tuple[NDArray[np.floating], ...]:
    """Return a layer's matrices in half precision, then its bias."""
    layer, source = view.layers[index], view.layers[index - 1] if index else None
    if isinstance(layer, Convolution):
        weights = spread_channels(layer.weights.transpose(1, 2, 0), source)
        return pad_to(weights, len(weights), CHANNELS, CHANNELS).astype(np.float16), pad_to(layer.bias, CHANNELS)
    joined = halve_sigmoid_gates(layer)
    gates = pad_to(joined, 2, 4, PLANE, joined.shape[3]).reshape(2, 4 * PLANE, -1).transpose(0, 2, 1)
    inputs = layer.input_weights.shape[2]
    from_state = pad_to(gates[:, inputs:-1], 2, PLANE, 4 * PLANE)
    return (spread_channels(gates[:, :inputs], source).astype(np.float16), from_state.astype(np.float16), gates[:, -1])


def joined_tables(views: list[View]) -> KmerTable:
    """Return the views' tables as one, with 32 channels and 8 taps."""
    tables = [view.table for view in views]
    firsts = np.cumsum([0, *(len(table.rows) for table in tables)], dtype=np.int32)
    return KmerTable(
        np.concatenate([pad_to(table.rows, len(table.rows), CHANNELS) for table in tables]),
        np.concatenate([table.first_row + first for table, first in zip(tables, firsts, strict=False)]),
        np.concatenate([pad_to(table.taps + 1, len(table.taps), TAPS) - 1 for table in tables]),
    )


class Head(NamedTuple):
    """The dense layers. The first is two tiles wide, so that 160 units cost 128 + 32 and not 256."""

    arrays: tuple[NDArray[np.floating], ...]
    wide: int
    rest: int


def head_weights(stages: Stages, order: list[int]) -> Head:
    """Lay out the dense layers for views taken in `order`."""
    first, second, *third = stages.dense
    units = len(first.bias)
    wide = max(PLANE, 1 << (units.bit_length() - 1)) if units > CHANNELS else power_of_two(units)
    rest = power_of_two(units - wide) if units > wide else 0
    shares = stages.first_weights()
    steps = np.concatenate([spread_channels(shares[i], (None, *stages.views[i].layers)[-1]) for i in order])
    # With no third layer, one that passes the second's only unit on stands in.
    last = np.append(pad_to(third[0].weights[0], PLANE), third[0].bias) if third else np.eye(PLANE + 1)[0]
    arrays = (
        pad_to(steps, len(steps), CHANNELS, wide + rest).astype(np.float16),
        pad_to(first.bias, wide + rest),
        pad_to(second.weights.T, wide + rest, PLANE).astype(np.float16),
        pad_to(second.bias, PLANE),
        last.astype(np.float32),
    )
    return Head(arrays, wide, rest)
