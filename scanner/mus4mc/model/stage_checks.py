"""Check stages that came from a file. The kernels check no bounds, so they must never see arrays that do not fit."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mus4mc.model.stages import BiLSTM, Convolution, Dense, KmerTable, ProductsOfSums, Stages
from mus4mc.sequence.bases import WINDOW


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the stages do not fit together")


def _require_array(array: NDArray[Any], *shape: int, dtype: DTypeLike = np.float32) -> None:
    _require(array.dtype == dtype and array.shape == shape and array.size > 0)


def _check_table(table: KmerTable) -> None:
    _require(isinstance(table, KmerTable))
    (rows, channels), (steps, most_taps) = table.rows.shape, table.taps.shape
    _require_array(table.rows, rows, channels)
    _require_array(table.first_row, steps, dtype=np.int32)
    _require_array(table.taps, steps, most_taps, dtype=np.int32)
    _require(table.taps.min() >= -1 and table.taps.max() < WINDOW)
    kmers = 4.0 ** (table.taps >= 0).sum(axis=1)
    _require(table.first_row.min() >= 0 and (table.first_row + kmers).max() <= rows)


def _check_layer(layer: BiLSTM | Convolution | ProductsOfSums, channels: int) -> None:
    if isinstance(layer, BiLSTM):
        units = layer.channels // 2
        _require_array(layer.input_weights, 2, 4 * units, channels)
        _require_array(layer.state_weights, 2, 4 * units, units)
        _require_array(layer.bias, 2, 4 * units)
    elif isinstance(layer, ProductsOfSums):
        for factors in (layer.left, layer.right):
            _require_array(factors, layer.channels, dtype=np.int32)
            _require(factors.min() >= 0 and factors.max() < channels)
    else:
        _require(isinstance(layer, Convolution))
        _require_array(layer.weights, layer.channels, layer.weights.shape[1], channels)
        _require_array(layer.bias, layer.channels)


def check_shapes(stages: Stages) -> None:
    """Raise ValueError unless each stage takes what the one before it gives, and the last gives one number."""
    _require(stages.views and len(stages.dense) >= 2)
    for view in stages.views:
        _check_table(view.table)
        _require(not any(isinstance(layer, ProductsOfSums) for layer in view.layers))
        for layer, channels in zip(view.after_table, view.widths, strict=False):
            _check_layer(layer, channels)
    inputs = sum(view.steps * view.channels for view in stages.views)
    for dense in stages.dense:
        _require(isinstance(dense, Dense))
        outputs = len(dense.bias)
        _require_array(dense.weights, outputs, inputs)
        _require_array(dense.bias, outputs)
        inputs = outputs
    _require(inputs == 1)
