"""The kernels of the fused CPU engine, which run a program of stages.

Windows lie along the vector lanes. A tile of them goes through the whole network in one block of memory,
whose rows are vectors: an array of steps and channels takes `steps * channels` rows. Every product is
made four outputs at a time, so that one loaded row feeds four sums that stay in registers.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.engines.simd import at_least, at_most, load, splat, store
from mus4mc.model.stages import Floats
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
def run_program(codes: Codes, starts: Positions, program: Any, lookups: Any, weights: Floats, memory: Floats) -> Floats:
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
