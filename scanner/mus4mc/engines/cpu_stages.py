"""The fused CPU engine for any network of stages.

Windows lie along the vector lanes. A tile of them goes through the whole network in one block of memory,
whose rows are vectors: an array of steps and channels takes `steps * channels` rows. Every product is
made four outputs at a time, so that one loaded row feeds four sums that stay in registers.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.engines.base import Engine, sigmoid
from mus4mc.engines.simd import aligned, aligned_copy, at_least, at_most, load, splat, store
from mus4mc.model.stages import BiLSTM, Convolution, Floats, KmerTable, Stages, View, halve_sigmoid_gates, pad_to
from mus4mc.runtime.jit import CPU_FEATURES, inlined, kernel, unsigned
from mus4mc.sequence.bases import Codes, Positions

LANES = 64 if "+avx512f" in CPU_FEATURES else 16  # four sums then fill half of the registers
STRIP = 96  # rows of a long product that stay in the first-level cache together
SUM_LANES = 32

TABLE, SUMMED_TABLE, LSTM, PRODUCT, PAIRS = range(5)
ADD_TO_TARGET, THEN_RELU = 1, 2
# An instruction's places count floats. `width` is the steps that a product reads.
INSTRUCTION = np.dtype(
    [
        (name, np.int64)
        for name in ("kind", "source", "target", "weights", "steps", "inputs", "outputs", "width", "flags", "lookups")
    ]
)


@inlined
def _tanh(x: Any) -> Any:
    """A minimax rational function, within 2e-6 everywhere."""
    x = at_most(at_least(x, -7.0), 7.0)
    s = x * x
    above = ((s * 3.93001526e-06 + 0.00227698937) * s + 0.123021833) * s + 0.999995687
    return x * above / (((s * 0.000142350899 + 0.0210721817) * s + 0.456340318) * s + 1.0)


@inlined
def _four_biases(weights: Floats, at: int) -> Any:
    w = unsigned(at)
    one, two, three = unsigned(1), unsigned(2), unsigned(3)
    return (
        splat(weights[w], LANES),
        splat(weights[w + one], LANES),
        splat(weights[w + two], LANES),
        splat(weights[w + three], LANES),
    )


@inlined
def _four_sums(sums: Any, weights: Floats, at: int, memory: Floats, source: int, rows: int) -> Any:
    a, b, c, d = sums
    for row in range(rows):
        x = load(memory, source + row * LANES, LANES)
        wa, wb, wc, wd = _four_biases(weights, at + 4 * row)
        a, b, c, d = a + x * wa, b + x * wb, c + x * wc, d + x * wd
    return a, b, c, d


@inlined
def _table_row(codes: Codes, start: int, lookups: NDArray[np.int32], step: int) -> int:
    """A row of `lookups` is a step's first table row, its number of taps, then the taps."""
    row = lookups[step, 0]
    for tap in range(lookups[step, 1]):
        row += codes[unsigned(start + lookups[step, 2 + tap])] << 2 * tap
    return row


@inlined
def _table(op: Any, codes: Codes, starts: Positions, lookups: Any, weights: Floats, memory: Floats) -> None:
    for step in range(op.steps):
        for lane in range(LANES):
            row = op.weights + _table_row(codes, starts[lane], lookups, op.lookups + step) * op.outputs
            target = op.target + step * op.outputs * LANES + lane
            for channel in range(op.outputs):
                memory[unsigned(target + channel * LANES)] = weights[unsigned(row + channel)]


@inlined
def _summed_table(
    op: Any, codes: Codes, starts: Positions, lookups: Any, weights: Floats, memory: Floats, rows: Positions
) -> None:
    """Add each window's rows in scratch, then turn the sums on to the lanes."""
    for step in range(op.steps):
        for lane in range(LANES):
            row = _table_row(codes, starts[lane], lookups, op.lookups + step)
            rows[unsigned(lane * op.steps + step)] = op.weights + row * op.outputs
    for lane in range(LANES):
        for at in range(0, op.outputs, SUM_LANES):
            sums = splat(0, SUM_LANES)
            for step in range(op.steps):
                sums = sums + load(weights, rows[unsigned(lane * op.steps + step)] + at, SUM_LANES)
            store(memory, op.source + lane * op.outputs + at, sums)
    for unit in range(op.outputs):
        for lane in range(LANES):
            memory[unsigned(op.target + unit * LANES + lane)] = memory[unsigned(op.source + lane * op.outputs + unit)]


@inlined
def _multiply_pairs(op: Any, lookups: Any, memory: Floats) -> None:
    """A row of `lookups` is the two channels of one product."""
    for channel in range(op.outputs):
        left, right = lookups[op.lookups + channel, 0], lookups[op.lookups + channel, 1]
        product = load(memory, op.source + left * LANES, LANES) * load(memory, op.source + right * LANES, LANES)
        store(memory, op.target + channel * LANES, product)


@inlined
def _bilstm(op: Any, weights: Floats, memory: Floats) -> None:
    """The cell states use the first rows of memory. A step reads the last state back from its output."""
    units = op.outputs // 2
    for backward in range(2):
        for unit in range(units):
            store(memory, unit * LANES, splat(0, LANES))
        for done in range(op.steps):
            step = op.steps - 1 - done if backward else done
            inputs = op.source + step * op.inputs * LANES
            state = op.target + (step * op.outputs + backward * units) * LANES
            last_state = state + (2 * backward - 1) * op.outputs * LANES
            for unit in range(units):
                at = op.weights + (backward * units + unit) * 4 * (op.inputs + units + 1)
                gates = _four_biases(weights, at + 4 * (op.inputs + units))
                gates = _four_sums(gates, weights, at, memory, inputs, op.inputs)
                gates = _four_sums(gates, weights, at + 4 * op.inputs, memory, last_state, units if done else 0)
                input_gate, forget_gate, candidate, output_gate = gates
                cell = (_tanh(forget_gate) * 0.5 + 0.5) * load(memory, unit * LANES, LANES)
                cell = cell + (_tanh(input_gate) * 0.5 + 0.5) * _tanh(candidate)
                store(memory, unit * LANES, cell)
                store(memory, state + unit * LANES, _tanh(output_gate) * 0.5 + 0.5)
            for unit in range(units):  # apart from the loop above, whose long chain would hold it up
                gate = load(memory, state + unit * LANES, LANES)
                store(memory, state + unit * LANES, gate * _tanh(load(memory, unit * LANES, LANES)))


@inlined
def _product(op: Any, weights: Floats, memory: Floats) -> None:
    """A convolution, or with one step a dense layer. It may write three rows past its target."""
    span = op.width * op.inputs
    floor = 0.0 if op.flags & THEN_RELU else -np.inf
    for step in range(op.steps):
        rows = min(op.width, op.steps - step) * op.inputs
        for first in range(0, max(rows, 1), STRIP):
            source = op.source + (step * op.inputs + first) * LANES
            for unit in range(0, op.outputs, 4):
                at = op.weights + unit * (span + 1)
                target = op.target + (step * op.outputs + unit) * LANES
                if first or op.flags & ADD_TO_TARGET:
                    a, b = load(memory, target, LANES), load(memory, target + LANES, LANES)
                    c, d = load(memory, target + 2 * LANES, LANES), load(memory, target + 3 * LANES, LANES)
                else:
                    a, b, c, d = _four_biases(weights, at + 4 * span)
                a, b, c, d = _four_sums((a, b, c, d), weights, at + 4 * first, memory, source, min(STRIP, rows - first))
                if first + STRIP >= rows:
                    a, b, c, d = (at_least(a, floor), at_least(b, floor), at_least(c, floor), at_least(d, floor))
                store(memory, target, a)
                store(memory, target + LANES, b)
                store(memory, target + 2 * LANES, c)
                store(memory, target + 3 * LANES, d)


@kernel
def _run(codes: Codes, starts: Positions, program: Any, lookups: Any, weights: Floats, memory: Floats) -> Floats:
    logits, table_rows = np.empty(len(starts), np.float32), np.empty(LANES * len(lookups), np.int64)
    for first in range(0, len(starts), LANES):
        tile = starts[first : first + LANES]
        for op in program:
            if op.kind == TABLE:
                _table(op, codes, tile, lookups, weights, memory)
            elif op.kind == SUMMED_TABLE:
                _summed_table(op, codes, tile, lookups, weights, memory, table_rows)
            elif op.kind == PAIRS:
                _multiply_pairs(op, lookups, memory)
            elif op.kind == LSTM:
                _bilstm(op, weights, memory)
            else:
                _product(op, weights, memory)
        store(logits, first, load(memory, program[-1].target, LANES))
    return logits


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class StageEngine(Engine):
    """Lays the stages out as a program for `_run`.

    Memory holds the cell states, two scratch planes that stages take in turn, then the views' outputs.
    """

    batch = 8192

    def __init__(self, stages: Stages) -> None:
        self._instructions: list[dict[str, int]] = []
        self._parts: list[Floats] = []
        self._lookup_rows: list[list[int]] = []
        views = [view for view in stages.views if view.after_table]
        hidden = _round_up(len(stages.dense[0].bias), SUM_LANES)
        sizes = [view.steps * _round_up(channels, SUM_LANES) for view in views for channels in view.widths]
        plane = (max([hidden, *sizes, *(len(layer.bias) for layer in stages.dense)]) + 4) * LANES
        cells = max((channels for view in views for channels in view.widths), default=0) * LANES
        scratch, features = (cells, cells + plane), cells + 2 * plane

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
            self._add_product(weights[:, None], dense.bias, source, scratch[i % 2], 1, flags)

        fields = INSTRUCTION.names or ()
        self._program = np.array([tuple(op.get(f, 0) for f in fields) for op in self._instructions], INSTRUCTION)
        width = max(map(len, self._lookup_rows))
        self._lookups = np.array([row + [0] * (width - len(row)) for row in self._lookup_rows], np.int32)
        self._weights = aligned_copy(np.concatenate(self._parts))
        del self._parts

    def _add(self, weights: Floats, **fields: int) -> None:
        self._instructions.append({"weights": sum(map(len, self._parts)), **fields})
        self._parts.append(pad_to(weights.ravel(), _round_up(weights.size, SUM_LANES)))

    def _add_view(self, view: View, scratch: tuple[int, int], target: int) -> None:
        if view.products:
            self._add_summed_table(view.table, scratch)
            shape = {"outputs": view.channels, "lookups": len(self._lookup_rows)}
            self._instructions.append({"kind": PAIRS, "source": scratch[0], "target": target, **shape})
            self._lookup_rows += np.column_stack([view.products.left, view.products.right]).tolist()
            return
        places = [*(scratch[i % 2] for i in range(len(view.layers))), target]
        self._add_table(TABLE, view.table, 0, places[0])
        for i, layer in enumerate(view.layers):
            self._add_layer(layer, places[i], places[i + 1], view.steps)

    def _add_summed_table(self, table: KmerTable, scratch: tuple[int, int]) -> None:
        """The sums end in the first scratch plane."""
        rows = pad_to(table.rows, len(table.rows), _round_up(table.rows.shape[1], SUM_LANES))
        self._add_table(SUMMED_TABLE, KmerTable(rows, table.first_row, table.taps), scratch[1], scratch[0])

    def _add_table(self, kind: int, table: KmerTable, source: int, target: int) -> None:
        shape = {"steps": len(table.taps), "outputs": table.rows.shape[1], "lookups": len(self._lookup_rows)}
        self._add(table.rows, kind=kind, source=source, target=target, **shape)
        for first, taps in zip(table.first_row.tolist(), table.taps, strict=True):
            self._lookup_rows.append([first, int((taps >= 0).sum()), *taps.tolist()])

    def _add_layer(self, layer: BiLSTM | Convolution, source: int, target: int, steps: int) -> None:
        if isinstance(layer, Convolution):
            self._add_product(layer.weights, layer.bias, source, target, steps, THEN_RELU)
        else:
            shape = {"steps": steps, "inputs": layer.input_weights.shape[2], "outputs": layer.channels}
            self._add(
                halve_sigmoid_gates(layer).transpose(0, 2, 3, 1), kind=LSTM, source=source, target=target, **shape
            )

    def _add_product(self, weights: Floats, bias: Floats, source: int, target: int, steps: int, flags: int) -> None:
        outputs, width, inputs = weights.shape
        joined = np.column_stack([weights.reshape(outputs, width * inputs), bias])
        fours = pad_to(joined, _round_up(outputs, 4), joined.shape[1]).reshape(-1, 4, joined.shape[1])
        shape = {"steps": steps, "inputs": inputs, "outputs": outputs, "width": width}
        self._add(fours.transpose(0, 2, 1), kind=PRODUCT, source=source, target=target, flags=flags, **shape)

    def probabilities(self, codes: Codes, starts: Positions) -> Floats:
        whole_tiles = np.resize(starts, _round_up(len(starts), LANES))
        memory = aligned(self._memory_size, np.float32)
        return sigmoid(_run(codes, whole_tiles, self._program, self._lookups, self._weights, memory)[: len(starts)])
