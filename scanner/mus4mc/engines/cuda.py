"""Ask the NVIDIA driver for its GPUs, without the seconds that importing torch takes."""

import ctypes
from functools import cache
from importlib.util import find_spec

from mus4mc.errors import Mus4mcError

_COMPUTE_CAPABILITY_MAJOR = 75  # in the driver's CUdevice_attribute
_OLDEST_FOR_TRITON = 8


@cache
def generations() -> list[int]:
    """Return each visible GPU's major compute capability, or raise an error that names what is missing."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise Mus4mcError("no usable GPU: the NVIDIA driver (libcuda.so.1) is not installed") from error
    count = ctypes.c_int()
    if (status := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) or not count.value:
        raise Mus4mcError(
            f"no usable GPU: the NVIDIA driver shows no GPU (status {status}); "
            "check CUDA_VISIBLE_DEVICES and that the job asked for one"
        )
    majors = [ctypes.c_int() for _ in range(count.value)]
    for number, major in enumerate(majors):
        driver.cuDeviceGetAttribute(ctypes.byref(major), _COMPUTE_CAPABILITY_MAJOR, number)
    return [major.value for major in majors]


def has_gpu() -> bool:
    try:
        return bool(generations())
    except Mus4mcError:
        return False


def triton_obstacle() -> str | None:
    """Say why Triton cannot run here. With no GPU in sight, as on a login node, only the packages count."""
    for package in ("torch", "triton"):
        if find_spec(package) is None:
            return f"{package} is not installed; run `pip install '.[gpu]'` in the mus4mc folder"
    if has_gpu() and min(generations()) < _OLDEST_FOR_TRITON:
        return f"Triton needs a GPU of compute capability {_OLDEST_FOR_TRITON}.0 or later; use --engine onnxruntime"
    return None


has_card = has_gpu
