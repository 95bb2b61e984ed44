"""The kernels of the fused CPU engine, which run a program of stages.

Windows lie along the vector lanes. A tile of them goes through the whole network in one block of memory,
whose rows are vectors: an array of steps and channels takes `steps * channels` rows. Every product is
made four outputs at a time, so that one loaded row feeds four sums that stay in registers.

A BiLSTM, and a dense layer over BiLSTMs, have bounded inputs. They multiply those as int16, two to a lane.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.model.stages import Floats
from mus4mc.runtime.jit import CPU_FEATURES, inlined, kernel, unsigned
from mus4mc.runtime.simd import at_least, clamp, load, pack_pairs, pair_products, splat, store, to_floats, unpack
from mus4mc.sequence.bases import Codes, Positions

LANES = 64 if "+avx512f" in CPU_FEATURES else 16  # four sums then fill half of the registers
STRIP = 96  # rows of a long product that stay in the first-level cache together
PAIR_STRIP = 64  # likewise, rows of pairs
ONE = 1 << 14  # the largest input, as int16
SUM_LANES = 32
_SUM_PAIRS = SUM_LANES // 2

TABLE, SUMMED_TABLE, LSTM, PRODUCT, BOUNDED_DENSE, PRODUCTS_OF_SUMS = range(6)
ADD_TO_TARGET, THEN_RELU = 1, 2
# An instruction's places count floats. `width` is the steps that a product reads.
INSTRUCTION = np.dtype(
    [
        (name, np.int64)
        for name in ("kind", "source", "target", "weights", "steps", "inputs", "outputs", "width", "flags", "lookups")
    ]
    + [("input_scale", np.float32)]
)


_TANH_FACTOR = 0.0276079413


@inlined
def _unscaled_tanh(x: Any) -> Any:
    """Times `_TANH_FACTOR`, this minimax rational function is within 2e-6 of tanh. Gates apply the factor for free."""
    x = clamp(x, 7.0)
    s = x * x
    above = ((s + 579.384358) * s + 31303.1438) * s + 254450.841
    return x * above / (((s + 148.029846) * s + 3205.74244) * s + 7024.89417)


@inlined
def _gate(memory: Floats, at: int, factor: float) -> Any:
    """The sigmoid, from the unscaled tanh of half its argument."""
    return load(memory, at, LANES) * (_TANH_FACTOR * factor / 2) + factor / 2


@inlined
def _four_weights(weights: Floats, at: int) -> Any:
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
        wa, wb, wc, wd = _four_weights(weights, at + 4 * row)
        a, b, c, d = a + x * wa, b + x * wb, c + x * wc, d + x * wd
    return a, b, c, d


@inlined
def _pack(memory: Floats, source: int, rows: int, scale: float, target: int) -> None:
    """An odd last row is paired with the one after it, whose weight is zero."""
    for pair in range((rows + 1) // 2):
        first, second = (
            load(memory, source + 2 * pair * LANES, LANES),
            load(memory, source + (2 * pair + 1) * LANES, LANES),
        )
        store(memory, target + pair * LANES, pack_pairs(first * scale, second * scale))


@inlined
def _four_pair_sums(weights: Floats, at: int, memory: Floats, rows: int) -> Any:
    """Multiply the first rows of memory. The weights are four scales, four biases, then four pairs for each row."""
    x = load(memory, 0, LANES)
    wa, wb, wc, wd = _four_weights(weights, at + 8)
    a, b, c, d = pair_products(x, wa), pair_products(x, wb), pair_products(x, wc), pair_products(x, wd)
    for row in range(1, rows):
        x = load(memory, row * LANES, LANES)
        wa, wb, wc, wd = _four_weights(weights, at + 8 + 4 * row)
        a, b = a + pair_products(x, wa), b + pair_products(x, wb)
        c, d = c + pair_products(x, wc), d + pair_products(x, wd)
    (sa, sb, sc, sd), (ba, bb, bc, bd) = _four_weights(weights, at), _four_weights(weights, at + 4)
    return to_floats(a) * sa + ba, to_floats(b) * sb + bb, to_floats(c) * sc + bc, to_floats(d) * sd + bd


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
    """Add each window's rows in scratch, then turn the sums on to the lanes.

    The weights are each channel's scale, then the rows as int16: fetching them from memory is most of the cost.
    """
    for step in range(op.steps):
        for lane in range(LANES):
            row = _table_row(codes, starts[lane], lookups, op.lookups + step)
            rows[unsigned(lane * op.steps + step)] = op.weights + op.outputs + row * (op.outputs // 2)
    for lane in range(LANES):
        for at in range(0, op.outputs, SUM_LANES):
            sums = unpack(load(weights, rows[unsigned(lane * op.steps)] + at // 2, _SUM_PAIRS))
            for step in range(1, op.steps):
                sums = sums + unpack(load(weights, rows[unsigned(lane * op.steps + step)] + at // 2, _SUM_PAIRS))
            scales = load(weights, op.weights + at, SUM_LANES)
            store(memory, op.source + lane * op.outputs + at, to_floats(sums) * scales)
    for unit in range(op.outputs):
        for lane in range(LANES):
            memory[unsigned(op.target + unit * LANES + lane)] = memory[unsigned(op.source + lane * op.outputs + unit)]


@inlined
def _multiply_sums(op: Any, lookups: Any, memory: Floats) -> None:
    """A row of `lookups` is the two channels of one product."""
    for channel in range(op.outputs):
        left, right = lookups[op.lookups + channel, 0], lookups[op.lookups + channel, 1]
        product = load(memory, op.source + left * LANES, LANES) * load(memory, op.source + right * LANES, LANES)
        store(memory, op.target + channel * LANES, product)


@inlined
def _bilstm(op: Any, weights: Floats, memory: Floats) -> None:
    """The first rows of memory hold a step's inputs as pairs, the last state as pairs, the cells, then the gates."""
    units = op.outputs // 2
    input_pairs = (op.inputs + 1) // 2
    pairs = input_pairs + (units + 1) // 2
    gates = (pairs + units) * LANES
    for backward in range(2):
        for row in range(input_pairs, pairs + units):
            store(memory, row * LANES, splat(0, LANES))
        for done in range(op.steps):
            step = op.steps - 1 - done if backward else done
            state = op.target + (step * op.outputs + backward * units) * LANES
            _pack(memory, op.source + step * op.inputs * LANES, op.inputs, op.input_scale, 0)
            # Each step has a loop of its own, since one long chain of dependent work leaves the CPU waiting.
            for unit in range(units):
                at = op.weights + (backward * units + unit) * 4 * (pairs + 2)
                for gate, total in enumerate(_four_pair_sums(weights, at, memory, pairs)):
                    store(memory, gates + (4 * unit + gate) * LANES, total)
            for at in range(gates, gates + 4 * units * LANES, LANES):
                store(memory, at, _unscaled_tanh(load(memory, at, LANES)))
            for unit in range(units):
                at, cell_at = gates + 4 * unit * LANES, (pairs + unit) * LANES
                input_gate, forget_gate = _gate(memory, at, _TANH_FACTOR), _gate(memory, at + LANES, 1.0)
                candidate = load(memory, at + 2 * LANES, LANES)
                store(memory, cell_at, forget_gate * load(memory, cell_at, LANES) + input_gate * candidate)
            for unit in range(units):
                output_gate = _gate(memory, gates + (4 * unit + 3) * LANES, _TANH_FACTOR)
                cell = load(memory, (pairs + unit) * LANES, LANES)
                store(memory, state + unit * LANES, output_gate * _unscaled_tanh(cell))
            _pack(memory, state, units, ONE, input_pairs * LANES)


@inlined
def _bounded_dense(op: Any, weights: Floats, memory: Floats) -> None:
    """Add a dense layer to its target, a strip of inputs at a time, and apply ReLU."""
    at = op.weights
    for first in range(0, op.inputs, 2 * PAIR_STRIP):
        rows = min(2 * PAIR_STRIP, op.inputs - first)
        pairs, floor = (rows + 1) // 2, 0.0 if first + rows == op.inputs else -np.inf
        _pack(memory, op.source + first * LANES, rows, ONE, 0)
        for unit in range(0, op.outputs, 4):
            target = op.target + unit * LANES
            a, b, c, d = _four_pair_sums(weights, at, memory, pairs)
            store(memory, target, at_least(load(memory, target, LANES) + a, floor))
            store(memory, target + LANES, at_least(load(memory, target + LANES, LANES) + b, floor))
            store(memory, target + 2 * LANES, at_least(load(memory, target + 2 * LANES, LANES) + c, floor))
            store(memory, target + 3 * LANES, at_least(load(memory, target + 3 * LANES, LANES) + d, floor))
            at += 4 * (pairs + 2)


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
                    a, b, c, d = _four_weights(weights, at + 4 * span)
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
            elif op.kind == BOUNDED_DENSE:
                _bounded_dense(op, weights, memory)
            elif op.kind == PRODUCTS_OF_SUMS:
                _multiply_sums(op, lookups, memory)
            elif op.kind == LSTM:
                _bilstm(op, weights, memory)
            else:
                _product(op, weights, memory)
        store(logits, first, load(memory, program[-1].target, LANES))
    return logits
