# mypy: allow-untyped-defs, allow-incomplete-defs
# Triton reads annotations as its own types, so only compile-time arguments carry one.
"""Triton kernels for the stages. `gpu_layout` describes their weights.

Activations are half-precision arrays [step, plane, window, 16], with room for `capacity` windows.
Table rows are [row, 32], and `rows[step, window]` says which one a window needs at a step.
"""

import triton
import triton.language as tl

from mus4mc.engines import gpu_layout

INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)
PLANE = tl.constexpr(gpu_layout.PLANE)
CHANNELS = tl.constexpr(gpu_layout.CHANNELS)
TAPS = tl.constexpr(gpu_layout.TAPS)


@triton.jit
def tanh(x):
    if INTERPRETED:
        return 2 * tl.sigmoid(2 * x) - 1
    else:
        return tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1)


@triton.jit
def table_row(windows, taps, first_row, step):
    row = tl.zeros(windows.shape, tl.int32) + tl.load(first_row + step)
    for tap in tl.static_range(TAPS):
        offset = tl.load(taps + step * TAPS + tap)
        if offset >= 0:
            row += tl.load(windows + offset).to(tl.int32) << (2 * tap)
    return row


@triton.jit
def places(step, window, channel, capacity):
    return (
        (step * 2 + channel[None, :] // PLANE) * capacity * PLANE + window[:, None] * PLANE + channel[None, :] % PLANE
    )


@triton.jit
def load_step(source, rows, step, window, capacity, FROM_TABLE: tl.constexpr):
    channel = tl.arange(0, CHANNELS)
    if FROM_TABLE:
        return tl.load(source + tl.load(rows + step * capacity + window)[:, None] * CHANNELS + channel[None, :])
    else:
        return tl.load(source + places(step, window, channel, capacity))


@triton.jit
def load_matrix(weights, index, columns, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    return tl.load(weights + (tl.arange(0, ROWS) + index * ROWS)[:, None] * WIDTH + columns[None, :])


@triton.jit
def table_network(codes, starts, taps, first_row, table, weights, out,
                  STEPS: tl.constexpr, UNITS: tl.constexpr, BLOCK: tl.constexpr):  # fmt: skip
    """A whole table network: add int16 rows, then ReLU and one unit, whose bias is its last weight."""
    window = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    windows = codes + tl.load(starts + window)
    unit = tl.arange(0, UNITS)
    hidden = tl.zeros([BLOCK, UNITS], tl.int32)
    for step in range(STEPS):
        hidden += tl.load(table + table_row(windows, taps, first_row, step)[:, None] * UNITS + unit[None, :])
    logit = tl.sum(tl.maximum(hidden, 0).to(tl.float32) * tl.load(weights + unit)[None, :], 1)
    tl.store(out + window, tl.sigmoid(logit + tl.load(weights + UNITS)))


@triton.jit
def find_rows(codes, starts, taps, first_row, rows, capacity, BLOCK: tl.constexpr):
    step = tl.program_id(1)
    window = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(rows + step * capacity + window, table_row(codes + tl.load(starts + window), taps, first_row, step))


@triton.jit
def bilstm(source, rows, target, from_input, from_state, bias, capacity,
           STEPS: tl.constexpr, FROM_TABLE: tl.constexpr, BLOCK: tl.constexpr):  # fmt: skip
    """One direction of one layer. The state never leaves the registers."""
    backward = tl.program_id(1)
    window = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.arange(0, 4 * PLANE)
    input_weights = load_matrix(from_input, backward, gate, CHANNELS, 4 * PLANE)
    state_weights = load_matrix(from_state, backward, gate, PLANE, 4 * PLANE)
    biases = tl.load(bias + backward * 4 * PLANE + gate)
    state = tl.zeros([BLOCK, PLANE], tl.float16)
    cell = tl.zeros([BLOCK, PLANE], tl.float32)
    for done in range(STEPS):
        step = done + backward * (STEPS - 1 - 2 * done)
        gates = tl.dot(load_step(source, rows, step, window, capacity, FROM_TABLE), input_weights)
        gates = tanh(tl.dot(state, state_weights, gates) + biases[None, :])
        even, odd = tl.split(tl.permute(tl.reshape(gates, [BLOCK, 2, 2, PLANE]), [0, 3, 1, 2]))
        input_gate, candidate = tl.split(even)
        forget_gate, output_gate = tl.split(odd)
        cell = (forget_gate * 0.5 + 0.5) * cell + (input_gate * 0.5 + 0.5) * candidate
        state = ((output_gate * 0.5 + 0.5) * tanh(cell)).to(tl.float16)
        tl.store(target + places(step, window, tl.arange(0, PLANE), capacity) + backward * capacity * PLANE, state)


@triton.jit
def convolution(source, rows, target, weights, bias, capacity,
                STEPS: tl.constexpr, WIDTH: tl.constexpr, FROM_TABLE: tl.constexpr, BLOCK: tl.constexpr):  # fmt: skip
    """A program takes its windows through every step, so that what it reads again is still in cache."""
    window = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    channel = tl.arange(0, CHANNELS)
    biases = tl.load(bias + channel)
    for step in range(STEPS):
        sums = tl.zeros([BLOCK, CHANNELS], tl.float32) + biases[None, :]
        for tap in tl.static_range(WIDTH):
            if step + tap < STEPS:
                inputs = load_step(source, rows, step + tap, window, capacity, FROM_TABLE)
                sums = tl.dot(inputs, load_matrix(weights, tap, channel, CHANNELS, CHANNELS), sums)
        tl.store(target + places(step, window, channel, capacity), tl.maximum(sums, 0).to(tl.float16))


@triton.jit
def add_steps(wide_sums, rest_sums, source, rows, weights, window, capacity,
              STEPS: tl.constexpr, FROM_TABLE: tl.constexpr, WIDE: tl.constexpr, REST: tl.constexpr):  # fmt: skip
    for step in range(STEPS):
        inputs = load_step(source, rows, step, window, capacity, FROM_TABLE)
        wide_sums = tl.dot(inputs, load_matrix(weights, step, tl.arange(0, WIDE), CHANNELS, WIDE + REST), wide_sums)
        if REST > 0:
            rest_weights = load_matrix(weights, step, WIDE + tl.arange(0, REST), CHANNELS, WIDE + REST)
            rest_sums = tl.dot(inputs, rest_weights, rest_sums)
    return wide_sums, rest_sums


@triton.jit
def second_layer(sums, first_bias, second, unit):
    hidden = tl.maximum(sums + tl.load(first_bias + unit)[None, :], 0).to(tl.float16)
    return tl.dot(hidden, tl.load(second + unit[:, None] * PLANE + tl.arange(0, PLANE)[None, :]))


@triton.jit
def head(features, table, rows, first, first_bias, second, second_bias, last, out, capacity,
         FEATURE_STEPS: tl.constexpr, TABLE_STEPS: tl.constexpr, WIDE: tl.constexpr, REST: tl.constexpr,
         THREE_LAYERS: tl.constexpr, BLOCK: tl.constexpr):  # fmt: skip
    """All dense layers, over the layered views' outputs and then the table-only views' rows."""
    window = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    wide = tl.zeros([BLOCK, WIDE], tl.float32)
    rest = tl.zeros([BLOCK, REST if REST > 0 else PLANE], tl.float32)
    wide, rest = add_steps(wide, rest, features, rows, first, window, capacity, FEATURE_STEPS, False, WIDE, REST)
    first += FEATURE_STEPS * CHANNELS * (WIDE + REST)
    wide, rest = add_steps(wide, rest, table, rows, first, window, capacity, TABLE_STEPS, True, WIDE, REST)
    unit = tl.arange(0, PLANE)
    hidden = second_layer(wide, first_bias, second, tl.arange(0, WIDE)) + tl.load(second_bias + unit)[None, :]
    if REST > 0:
        hidden += second_layer(rest, first_bias, second, WIDE + tl.arange(0, REST))
    if THREE_LAYERS:
        hidden = tl.maximum(hidden, 0)
    logit = tl.sum(hidden * tl.load(last + unit)[None, :], 1) + tl.load(last + PLANE)
    tl.store(out + window, tl.sigmoid(logit))
