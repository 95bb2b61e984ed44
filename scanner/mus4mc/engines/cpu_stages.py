"""The fused CPU engine for any network of stages: it lays them out as a program for the kernels."""

import numpy as np

from mus4mc.engines.base import Engine
from mus4mc.engines.cpu_stage_kernels import (
    ADD_TO_TARGET,
    BOUNDED_DENSE,
    INSTRUCTION,
    LANES,
    LSTM,
    ONE,
    PAIR_STRIP,
    PRODUCT,
    PRODUCTS_OF_SUMS,
    SUM_LANES,
    SUMMED_TABLE,
    TABLE,
    THEN_RELU,
    run_program,
)
from mus4mc.engines.sigmoid import sigmoid
from mus4mc.model.stages import BiLSTM, Convolution, Floats, KmerTable, Stages, View, halve_sigmoid_gates, pad_to
from mus4mc.runtime.simd import aligned, aligned_copy
from mus4mc.sequence.bases import Codes, Positions

_LARGEST_INT16 = 2**15 - 1


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _even(weights: Floats) -> Floats:
    return pad_to(weights, *weights.shape[:-1], _round_up(weights.shape[-1], 2))


def _as_pairs(weights: Floats, bias: Floats) -> Floats:
    """Round (groups, 4, even inputs) weights to int16, for inputs of at most 1, so that no int32 sum can overflow.

    Return them as the kernels read them: (groups, 2 + pairs, 4), the scales and the (groups, 4) biases first.
    """
    sizes = np.abs(weights)
    room_in_sum = (2**31 - 1) // ONE - weights.shape[-1]
    scale = np.maximum(sizes.sum(axis=-1) / room_in_sum, sizes.max(axis=-1) / _LARGEST_INT16).clip(1e-20)
    pairs = np.rint(weights / scale[..., None]).astype(np.int16, order="C").view(np.float32)
    return np.concatenate([scale[..., None] / ONE, bias[..., None], pairs], axis=-1).transpose(0, 2, 1)


class StageEngine(Engine):
    """Lays the stages out as a program for `run_program`.

    Memory holds the kernels' own rows, two scratch planes that stages take in turn, then the views' outputs.
    """

    batch = 8192

    def __init__(self, stages: Stages) -> None:
        self._instructions: list[dict[str, float]] = []
        self._parts: list[Floats] = []
        self._lookup_rows: list[list[int]] = []
        views = [view for view in stages.views if view.after_table]
        hidden = _round_up(len(stages.dense[0].bias), SUM_LANES)
        sizes = [view.steps * _round_up(channels, SUM_LANES) for view in views for channels in view.widths]
        plane = (max([hidden, *sizes, *(len(layer.bias) for layer in stages.dense)]) + 4) * LANES
        own = max([PAIR_STRIP, *(4 * channels for view in views for channels in view.widths)]) * LANES
        scratch, features = (own, own + plane), own + 2 * plane

        end = features
        for view in views:
            self._add_view(view, scratch, end)
            end += view.steps * view.channels * LANES
        self._memory_size = end + 4 * LANES

        self._add_summed_table(stages.folded_table(), scratch)
        for i, dense in enumerate(stages.dense):
            weights = dense.weights if i else stages.layered_weights()
            flags = (0 if i else ADD_TO_TARGET) | (THEN_RELU if i < len(stages.dense) - 1 else 0)
            source = scratch[(i + 1) % 2] if i else features
            if i == 0 and views and all(view.layers and isinstance(view.layers[-1], BiLSTM) for view in views):
                self._add_bounded_dense(weights, source, scratch[0])
            else:
                self._add_product(weights[:, None], dense.bias, source, scratch[i % 2], 1, flags)

        fields = INSTRUCTION.names or ()
        self._program = np.array([tuple(op.get(f, 0) for f in fields) for op in self._instructions], INSTRUCTION)
        width = max(map(len, self._lookup_rows))
        self._lookups = np.array([row + [0] * (width - len(row)) for row in self._lookup_rows], np.int32)
        self._weights = aligned_copy(np.concatenate(self._parts))
        del self._parts

    def _add(self, weights: Floats, **fields: float) -> None:
        self._instructions.append({"weights": sum(map(len, self._parts)), **fields})
        self._parts.append(pad_to(weights.ravel(), _round_up(weights.size, SUM_LANES)))

    def _add_view(self, view: View, scratch: tuple[int, int], target: int) -> None:
        if view.products:
            self._add_summed_table(view.table, scratch)
            shape = {"outputs": view.channels, "lookups": len(self._lookup_rows)}
            self._instructions.append({"kind": PRODUCTS_OF_SUMS, "source": scratch[0], "target": target, **shape})
            self._lookup_rows += np.column_stack([view.products.left, view.products.right]).tolist()
            return
        places = [*(scratch[i % 2] for i in range(len(view.layers))), target]
        self._add_table(view.table, view.table.rows, kind=TABLE, target=places[0], outputs=view.widths[0])
        largest = float(np.abs(view.table.rows).max())  # of the next layer's inputs
        for layer, source, target in zip(view.layers, places, places[1:], strict=False):
            if isinstance(layer, Convolution):
                self._add_product(layer.weights, layer.bias, source, target, view.steps, THEN_RELU)
                largest = float((largest * np.abs(layer.weights).sum(axis=(1, 2)) + np.abs(layer.bias)).max())
            else:
                self._add_bilstm(layer, largest or 1, source, target, view.steps)
                largest = 1

    def _add_summed_table(self, table: KmerTable, scratch: tuple[int, int]) -> None:
        """The sums end in the first scratch plane."""
        channels = _round_up(table.rows.shape[1], SUM_LANES)
        rows = pad_to(table.rows, len(table.rows), channels)
        scales = (np.maximum(rows.max(axis=0), -rows.min(axis=0)) / _LARGEST_INT16).clip(1e-20)
        weights = np.append(scales, np.rint(rows / scales).astype(np.int16).view(np.float32))
        self._add_table(table, weights, kind=SUMMED_TABLE, source=scratch[1], target=scratch[0], outputs=channels)

    def _add_table(self, table: KmerTable, weights: Floats, **fields: int) -> None:
        self._add(weights, steps=len(table.taps), lookups=len(self._lookup_rows), **fields)
        for first, taps in zip(table.first_row.tolist(), table.taps, strict=True):
            self._lookup_rows.append([first, int((taps >= 0).sum()), *taps.tolist()])

    def _add_bilstm(self, layer: BiLSTM, largest_input: float, source: int, target: int, steps: int) -> None:
        inputs = layer.input_weights.shape[2]
        by_unit = np.concatenate(halve_sigmoid_gates(layer).transpose(0, 2, 1, 3))
        of_inputs, of_state, bias = by_unit[..., :inputs], by_unit[..., inputs:-1], by_unit[..., -1]
        weights = _as_pairs(np.concatenate([_even(of_inputs * largest_input), _even(of_state)], axis=-1), bias)
        shape = {"steps": steps, "inputs": inputs, "outputs": layer.channels, "input_scale": ONE / largest_input}
        self._add(weights, kind=LSTM, source=source, target=target, **shape)

    def _add_bounded_dense(self, weights: Floats, source: int, target: int) -> None:
        outputs, inputs = weights.shape
        fours = pad_to(weights, _round_up(outputs, 4), inputs).reshape(-1, 4, inputs)
        no_bias = np.zeros(fours.shape[:2], np.float32)  # the folded table has it
        strips = np.split(fours, range(2 * PAIR_STRIP, inputs, 2 * PAIR_STRIP), axis=-1)
        joined = np.concatenate([_as_pairs(_even(strip), no_bias).ravel() for strip in strips])
        self._add(joined, kind=BOUNDED_DENSE, source=source, target=target, inputs=inputs, outputs=outputs)

    def _add_product(self, weights: Floats, bias: Floats, source: int, target: int, steps: int, flags: int) -> None:
        outputs, width, inputs = weights.shape
        joined = np.column_stack([weights.reshape(outputs, width * inputs), bias])
        fours = pad_to(joined, _round_up(outputs, 4), joined.shape[1]).reshape(-1, 4, joined.shape[1])
        shape = {"steps": steps, "inputs": inputs, "outputs": outputs, "width": width}
        self._add(fours.transpose(0, 2, 1), kind=PRODUCT, source=source, target=target, flags=flags, **shape)

    def probabilities(self, codes: Codes, starts: Positions) -> Floats:
        whole_tiles = np.resize(starts, _round_up(len(starts), LANES))
        memory = aligned(self._memory_size, np.float32)
        return sigmoid(
            run_program(codes, whole_tiles, self._program, self._lookups, self._weights, memory)[: len(starts)]
        )
