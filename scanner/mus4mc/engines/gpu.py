"""The fused GPU engine.

Each GPU has two CUDA streams, each with its buffers. A worker thread borrows a stream only to copy and score,
so while one stream computes the other copies, and the remaining threads read and encode.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mus4mc.engines import gpu_kernels as kernels
from mus4mc.engines.base import Engine, Pool
from mus4mc.engines.gpu_layout import PLANE, head_weights, joined_tables, layer_weights, power_of_two
from mus4mc.errors import Mus4mcError
from mus4mc.model.stages import BiLSTM, Floats, KmerTable, Stages, View, fixed_point, pad_to
from mus4mc.sequence.bases import Codes, Positions

STREAMS_PER_GPU = 2
GRANULE = 256  # every kernel's block divides this
MOST_WINDOWS = 1 << 18  # in a batch; it also keeps every index within 32 bits


class Launch(NamedTuple):
    """A kernel with all its arguments. Its grid is the batch's blocks by `columns`."""

    kernel: Any
    arguments: tuple[Any, ...]
    constants: dict[str, Any]
    columns: int = 1


def capacity_for(stages: Stages, free_bytes: int) -> int:
    """Return the windows in a batch, such that a GPU's streams take at most half of its free memory."""
    layered = [view.steps for view in stages.views if view.layers]
    activations = (sum(layered) + 2 * max(layered, default=0)) * 2 * PLANE * 2
    bytes_per_window = activations + 4 * sum(view.steps for view in stages.views) + 8
    capacity = min(MOST_WINDOWS, free_bytes // 2 // STREAMS_PER_GPU // bytes_per_window // GRANULE * GRANULE)
    if not capacity:
        raise Mus4mcError(f"no usable GPU: only {free_bytes / 1e6:.0f} MB of its memory are free")
    return capacity


class Stream:
    """A CUDA stream with its buffers and launches. The first launch also takes the sequence and the starts."""

    def __init__(self, stages: Stages, device: torch.device, capacity: int) -> None:
        self.device, self.capacity = device, capacity
        self.out = torch.empty(capacity, dtype=torch.float32, device=device)
        self.launches = self._table_network(stages) if stages.is_table_network else self._stages(stages)
        self._cuda_stream = None
        if device.type == "cuda":
            torch.cuda.synchronize(device)  # the weights went up on the default stream
            self._cuda_stream = torch.cuda.Stream(device)

    def _upload(self, *arrays: NDArray[Any]) -> tuple[Tensor, ...]:
        return tuple(torch.tensor(np.ascontiguousarray(array), device=self.device) for array in arrays)

    def _activations(self, steps: int) -> Tensor:
        return torch.empty(max(steps, 1), 2, self.capacity, PLANE, dtype=torch.float16, device=self.device)

    def _table_network(self, stages: Stages) -> list[Launch]:
        folded, last = stages.folded_table(), stages.dense[-1]
        steps, units = len(folded.taps), power_of_two(folded.rows.shape[1])
        rows = 4 ** folded.taps.shape[1]
        tables, scale = fixed_point(np.stack([pad_to(folded.rows_of(step), rows, units) for step in range(steps)]))
        first_row = np.arange(steps, dtype=np.int32) * rows
        taps = joined_tables([View(KmerTable(folded.rows[:, :1], first_row, folded.taps))]).taps
        weights = np.append(pad_to(last.weights[0], units) * scale, last.bias)
        arguments = (*self._upload(taps, first_row, tables, weights), self.out)
        return [Launch(kernels.table_network, arguments, {"STEPS": steps, "UNITS": units, "BLOCK": 128})]

    def _stages(self, stages: Stages) -> list[Launch]:
        order = sorted(range(len(stages.views)), key=lambda i: not stages.views[i].layers)
        views = [stages.views[i] for i in order]
        joined = joined_tables(views)
        table, taps, first_row = self._upload(joined.rows.astype(np.float16), joined.taps, joined.first_row)
        rows = torch.empty(len(taps) + 1, self.capacity, dtype=torch.int32, device=self.device)
        launches = [Launch(kernels.find_rows, (taps, first_row, rows, self.capacity), {"BLOCK": 256}, len(taps))]

        layered = [view for view in views if view.layers]
        features = self._activations(sum(view.steps for view in layered))
        depth = max((len(view.layers) for view in layered), default=1)
        scratch = [self._activations(max(view.steps for view in layered)) for _ in range(min(depth - 1, 2))]
        at = 0
        for view in layered:
            source = table
            for i, layer in enumerate(view.layers):
                target = features[at:] if i == len(view.layers) - 1 else scratch[i % 2]
                arguments = (source, rows[at:], target, *self._upload(*layer_weights(view, i)), self.capacity)
                constants = {"STEPS": view.steps, "FROM_TABLE": i == 0, "BLOCK": 64}
                if isinstance(layer, BiLSTM):
                    launches.append(Launch(kernels.bilstm, arguments, constants, 2))
                else:
                    launches.append(
                        Launch(kernels.convolution, arguments, {"WIDTH": layer.weights.shape[1], **constants})
                    )
                source = target
            at += view.steps

        dense = head_weights(stages, order)
        shape = {"FEATURE_STEPS": at, "TABLE_STEPS": len(taps) - at, "WIDE": dense.wide, "REST": dense.rest}
        arguments = (features, table, rows[at:], *self._upload(*dense.arrays), self.out, self.capacity)
        return [
            *launches,
            Launch(kernels.head, arguments, {**shape, "THREE_LAYERS": len(stages.dense) == 3, "BLOCK": 128}),
        ]

    def run_batch(self, codes: Tensor, starts: Tensor) -> Tensor:
        """Score starts that are on the GPU already. Their count is a multiple of `GRANULE`."""
        for i, (kernel, arguments, constants, columns) in enumerate(self.launches):
            sequence = () if i else (codes, starts)
            kernel[len(starts) // constants["BLOCK"], columns](*sequence, *arguments, **constants)
        return self.out[: len(starts)]

    def score(self, codes: Tensor, starts: Tensor, result: Tensor) -> None:
        with torch.cuda.stream(self._cuda_stream) if self._cuda_stream else nullcontext():
            codes, starts = (part.to(self.device, non_blocking=True) for part in (codes, starts))
            for batch, part in zip(starts.split(self.capacity), result.split(self.capacity), strict=True):
                part.copy_(self.run_batch(codes, batch), non_blocking=True)
            if self._cuda_stream:
                done = torch.cuda.Event(blocking=True)  # sleep, and leave the core to an encoder
                done.record(self._cuda_stream)
                done.synchronize()


class GpuEngine(Engine):
    """The device "cpu" serves Triton's interpreter."""

    def __init__(self, stages: Stages, devices: Sequence[str], capacity: int | None = None) -> None:
        self._pinned = devices[0] != "cpu"
        sizes = {device: capacity or capacity_for(stages, torch.cuda.mem_get_info(device)[0]) for device in devices}
        self.streams = Pool(Stream(stages, torch.device(d), sizes[d]) for _ in range(STREAMS_PER_GPU) for d in devices)
        for _ in devices if self._pinned else ():  # load the kernels on each GPU before threads race to
            self.probabilities(np.zeros(64, np.uint8), np.zeros(1, np.int64))

    def probabilities(self, codes: Codes, starts: Positions) -> Floats:
        padded = -(-len(starts) // GRANULE) * GRANULE
        staged_codes = torch.empty(len(codes), dtype=torch.uint8, pin_memory=self._pinned)
        staged_starts = torch.empty(padded, dtype=torch.int32, pin_memory=self._pinned)
        result = torch.empty(padded, dtype=torch.float32, pin_memory=self._pinned)
        staged_codes.numpy()[:] = codes
        staged_starts.numpy()[: len(starts)] = starts
        staged_starts.numpy()[len(starts) :] = starts[0]
        with self.streams.borrow() as stream:
            stream.score(staged_codes, staged_starts, result)
        return result.numpy()[: len(starts)]
