"""Ask the NVIDIA driver for its GPUs, without the seconds that importing torch takes."""

import ctypes
import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mus4mc.errors import Mus4mcError

Capability = tuple[int, int]  # NVIDIA's compute capability: (7, 0) is a V100, (8, 0) an A100

_CAPABILITY_ATTRIBUTES = (75, 76)  # its major and minor number, in the driver's CUdevice_attribute
_GRID_ENGINE_GRANTS = ("SGE_HGR_gpu", "SGE_HGR_gpu_card", "SGE_GPU")
_DEVICE_FILES = Path("/dev")


class Driver(NamedTuple):
    cuda_version: tuple[int, int]  # the newest CUDA that it runs
    gpus: list[Capability]  # those that this process may use


@cache
def open_driver() -> Driver:
    """Return the driver with at least one GPU, or raise an error that names what is missing."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise Mus4mcError("no usable GPU: the NVIDIA driver (libcuda.so.1) is not installed") from error
    _keep_to_grid_engines_grant()
    count, version = ctypes.c_int(), ctypes.c_int()
    status = library.cuInit(0) or library.cuDeviceGetCount(ctypes.byref(count))
    if status or not count.value:
        raise Mus4mcError(
            f"no usable GPU: the NVIDIA driver shows none (status {status}); "
            "check CUDA_VISIBLE_DEVICES and that the job asked for one"
        )
    library.cuDriverGetVersion(ctypes.byref(version))
    major, minor = divmod(version.value // 10, 100)  # 12020 is 12.2
    return Driver((major, minor), [_capability(library, number) for number in range(count.value)])


def has_gpu() -> bool:
    try:
        open_driver()
    except Mus4mcError:
        return False
    return True


def _capability(library: ctypes.CDLL, gpu_number: int) -> Capability:
    major, minor = ctypes.c_int(), ctypes.c_int()
    for answer, attribute in zip((major, minor), _CAPABILITY_ATTRIBUTES, strict=True):
        library.cuDeviceGetAttribute(ctypes.byref(answer), attribute, gpu_number)
    return major.value, minor.value


def _keep_to_grid_engines_grant() -> None:
    """Hide other jobs' GPUs before CUDA starts. The other schedulers do that themselves."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return
    reachable = sum(os.access(device, os.W_OK) for device in _DEVICE_FILES.glob("nvidia[0-9]*"))
    grant = next((os.environ[name] for name in _GRID_ENGINE_GRANTS if os.environ.get(name)), "")
    # A site names its GPUs 0, gpu0 or by their UUIDs.
    granted = re.findall(r"(?:GPU|MIG)-[0-9a-f]{8}[-0-9a-f]*|\d+", grant)
    task = os.environ.get("SGE_TASK_ID", "")
    if not granted and task.isdecimal():
        # This Grid Engine counts GPUs but does not name them, so neighbouring tasks take them in turn.
        granted = [str((int(task) - 1) % max(reachable, 1))]
    # Where the site has locked the other GPUs away, CUDA numbers the granted ones from 0.
    if granted and len(granted) != reachable:
        os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # the numbers that nvidia-smi shows
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(granted)
