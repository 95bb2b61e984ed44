"""What each GPU engine needs, and which of the two GPU extras suits this machine."""

import os
import platform
import shutil
import sysconfig
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from mus4mc.engines import cuda
from mus4mc.engines.cuda import Capability, Driver

_EXTRAS = {13: "gpu", 12: "gpu-cuda12"}  # by CUDA generation, the preferred one first
_OLDEST_DRIVER = {13: 580, 12: 525}
_OLDEST_GPU = {13: (7, 5), 12: (6, 0)}
_OLDEST_GPU_FOR_TRITON = (8, 0)
# ONNX Runtime's CUDA 13 wheel has machine code for these alone. Its CUDA 12 wheel also has PTX, for any later GPU.
_ONNX_RUNTIME_CUDA_13_GPUS = {(7, 5), (8, 0), (8, 6), (8, 9), (9, 0), (12, 0)}


def _dotted(version: tuple[int, int]) -> str:
    return f"{version[0]}.{version[1]}"


def _runs_on(generation: int, gpu: Capability, library: str) -> bool:
    if library == "onnxruntime" and generation == 13:
        return gpu in _ONNX_RUNTIME_CUDA_13_GPUS
    return gpu >= _OLDEST_GPU[generation]


def _generations_offered(library: str) -> list[int]:
    if platform.machine() == "x86_64":
        return list(_EXTRAS)
    return [13] if library == "torch" else []


def _generations_that_fit(driver: Driver, library: str) -> list[int]:
    return [
        generation
        for generation in _generations_offered(library)
        if generation <= driver.cuda_version[0] and all(_runs_on(generation, gpu, library) for gpu in driver.gpus)
    ]


def _installed_cudnns() -> list[int]:
    """The generations share one folder, so with more than one neither is whole."""
    return [generation for generation in _EXTRAS if any(distributions(name=f"nvidia-cudnn-cu{generation}"))]


def _install(generation: int) -> str:
    return f"`pip install '.[{_EXTRAS[generation]}]'`"


def first_line(cause: object) -> str:
    """CUDA's libraries follow a cause with paragraphs on how to debug them."""
    return str(cause).strip().partition("\n")[0]


def with_advice(cause: str, library: str, built_for: str | None) -> str:
    """Add to the cause of a failure what to install, unless that is installed already.

    `library` is "torch" or "onnxruntime", and `built_for` is the CUDA version of its installed build, if any.
    """
    offered = _generations_offered(library)
    if not offered:
        return f"{cause}; on {platform.machine()} only the fused engine runs on a GPU"
    if not cuda.has_gpu():  # as on a login node
        ways = (
            f"{_install(generation)} (NVIDIA driver {_OLDEST_DRIVER[generation]} or later)" for generation in offered
        )
        return f"{cause}; in the mus4mc folder, run {' or '.join(ways)}"

    driver = cuda.open_driver()
    machine = (
        f"a driver for CUDA {_dotted(driver.cuda_version)} and a GPU of compute capability {_dotted(min(driver.gpus))}"
    )
    fitting = _generations_that_fit(driver, library)
    if not fitting:
        oldest = min(offered)
        needs = f"driver {_OLDEST_DRIVER[oldest]} and compute capability {_dotted(_OLDEST_GPU[oldest])}"
        return f"{cause}; no extra suits {machine}: the least is {needs}"
    installed = int(built_for.split(".")[0]) if built_for else None
    if installed in fitting and _installed_cudnns() == [installed]:
        return cause
    return f"{cause}; for {machine}, run {_install(fitting[0])} in the mus4mc folder, in a new environment"


def _python_header() -> Path:
    """Where Triton looks. Debian's default scheme would point into /usr/local."""
    return Path(sysconfig.get_path("include", "posix_prefix"), "Python.h")


def triton_obstacle() -> str | None:
    """Say why Triton cannot run here. With no GPU in sight, as on a login node, only the software counts."""
    if cuda.has_gpu() and min(cuda.open_driver().gpus) < _OLDEST_GPU_FOR_TRITON:
        oldest = _dotted(_OLDEST_GPU_FOR_TRITON)
        return f"Triton needs a GPU of compute capability {oldest} or later; use --engine onnxruntime"
    for package in ("torch", "triton"):
        if find_spec(package) is None:
            return with_advice(f"{package} is not installed", "torch", None)
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        return (
            f"Triton needs a C compiler, and finds no {' or '.join(compilers)}; load one, or use --engine onnxruntime"
        )
    if not _python_header().exists():
        return f"Triton needs {_python_header()}; install Python's development files, or use --engine onnxruntime"
    return None
