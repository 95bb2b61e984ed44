"""Choose an engine and open it."""

import logging
import os
import time
from typing import NamedTuple

import numpy as np

from mus4mc import defaults
from mus4mc.engines import cuda
from mus4mc.engines.base import Engine
from mus4mc.engines.gpu_layout import fits_gpu_kernels
from mus4mc.engines.gpu_requirements import first_line, triton_obstacle, with_advice
from mus4mc.engines.onnx_runtime import CpuSession, CudaSessions
from mus4mc.errors import Mus4mcError
from mus4mc.model.loading import Model
from mus4mc.model.stages import Stages
from mus4mc.runtime.cache import kernel_directory
from mus4mc.sequence.bases import random_windows

log = logging.getLogger(__name__)

TOLERANCE = {"cpu": 0.001, "cuda": 0.005}

# Rough and fixed, for a machine of a few cores, so that the choice does not change with the workers or on resuming.
_GPU_START_SECONDS = 10
_TABLE_SITES_PER_SECOND = 2e8
_OTHER_SITES_PER_SECOND = 4e5


class Choice(NamedTuple):
    engine: str
    device: str


def choose_engine(model: Model, engine: str, device: str, sites: int) -> Choice:
    """Settle "auto" for this model and about this many sites. A GPU that is in sight is tried for real."""
    defaults.check_choice("engine", engine, (defaults.AUTO, *defaults.ENGINES))
    defaults.check_choice("device", device, (defaults.AUTO, *defaults.DEVICES))
    if device == "auto":
        by_table = model.stages and model.stages.is_table_network and engine != "onnxruntime"
        rate = _TABLE_SITES_PER_SECOND if by_table else _OTHER_SITES_PER_SECOND
        if sites / rate > _GPU_START_SECONDS and cuda.has_gpu():
            try:
                on_gpu = choose_engine(model, engine, "cuda", sites)
                open_engine(model, on_gpu)
                return on_gpu
            except Mus4mcError as error:
                log.warning("using the CPU: %s", error)
        device = "cpu"
    if engine == "onnxruntime":
        return Choice(engine, device)
    try:
        _check_fused(model, device)
        if device == "cuda" and cuda.has_gpu():
            open_engine(model, Choice("fused", device))
    except Mus4mcError as error:
        if engine == "fused":
            raise
        if model.stages:
            log.warning("using ONNX Runtime: %s", error)
        return Choice("onnxruntime", device)
    return Choice("fused", device)


def _check_fused(model: Model, device: str) -> Stages:
    if model.stages is None or (device == "cuda" and not fits_gpu_kernels(model.stages)):
        raise Mus4mcError(f"the fused engine cannot run: it has no kernels for this {model.card.architecture} network")
    if device == "cuda" and (obstacle := triton_obstacle()):
        raise Mus4mcError(f"the fused engine cannot run: {obstacle}")
    return model.stages


def build_engine(model: Model, choice: Choice) -> Engine:
    if choice.device == "cpu":
        return fused_cpu_engine(_check_fused(model, "cpu")) if choice.engine == "fused" else CpuSession(model)
    gpu_count = len(cuda.open_driver().gpus)
    if choice.engine == "onnxruntime":
        return CudaSessions(model, gpu_count)
    return _fused_gpu_engine(_check_fused(model, "cuda"), gpu_count)


def _fused_gpu_engine(stages: Stages, gpu_count: int) -> Engine:
    os.environ.setdefault("TRITON_CACHE_DIR", str(kernel_directory() / "triton"))  # home may be read-only
    built_for = None
    try:
        import torch

        from mus4mc.engines.gpu import GpuEngine

        built_for = torch.version.cuda
        return GpuEngine(stages, [f"cuda:{number}" for number in range(gpu_count)])
    except Mus4mcError:
        raise
    except Exception as error:  # a torch without CUDA, a driver that is too old for it, a failed compiler
        cause = f"no usable GPU: the fused engine did not start in torch: {first_line(error)}"
        raise Mus4mcError(with_advice(cause, "torch", built_for)) from error


def fused_cpu_engine(stages: Stages) -> Engine:
    from mus4mc.engines.cpu_table import TableEngine

    if TableEngine.fits(stages):
        return TableEngine(stages)
    from mus4mc.engines.cpu_stages import StageEngine

    return StageEngine(stages)


_last_opened: dict[tuple[str, Choice], Engine] = {}


def open_engine(model: Model, choice: Choice) -> Engine:
    """Build an engine and check it against the reference. The last one is kept for the next call."""
    key = (model.digest, choice)
    if (engine := _last_opened.get(key)) is None:
        _last_opened.clear()
        engine = build_engine(model, choice)
        if not (error := largest_error(engine, model, 64)) <= TOLERANCE[choice.device]:
            raise Mus4mcError(
                f"{model.name}: the {choice.engine} engine on {choice.device} gives scores that are not "
                f"finite or not ONNX Runtime's (largest difference {error:.2g})"
            )
        _last_opened[key] = engine
    return engine


def open_on_cpu(model: Model) -> Engine:
    return open_engine(model, choose_engine(model, "auto", "cpu", 0))


def largest_error(engine: Engine, model: Model, count: int) -> float:
    windows = random_windows(count)
    return float(np.abs(engine.score_windows(windows) - model.reference(windows)).max())


def measure_rate(engine: Engine, seconds: float = 0.2) -> float:
    """Return the sites a second that one thread scores along random sequence."""
    count = 512
    while True:
        codes = np.random.default_rng(0).integers(0, 4, 4 * count + 41, np.uint8)
        starts = np.arange(count) * 4
        began = time.perf_counter()
        engine.score(codes, starts)
        elapsed = time.perf_counter() - began
        if elapsed > seconds / 2 or count >= 1 << 19:
            return count / elapsed
        count *= 2
