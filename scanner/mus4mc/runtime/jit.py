"""Numba, set up once: no GIL, NumPy's error rules, and a cache that works with a read-only install."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba import extending

from mus4mc.runtime.cache import kernel_directory

_config: Any = numba.config
CPU_FEATURES: str = _config.CPU_FEATURES or binding.get_host_cpu_features().flatten()


@cache
def compiled_kernels() -> Path:
    """The folder of the kernels for this CPU and these sources.

    Numba does not notice changes in what a kernel imports, and its cache races when unlike nodes share it.
    """
    package = Path(__file__).parents[1]
    sources = "".join((package / name).read_text() for name in ("sequence/bases.py", "io/digits.py", "engines/simd.py"))
    identity = f"{numba.__version__} {binding.get_host_cpu_name()} {CPU_FEATURES} {sources}"
    return kernel_directory() / hashlib.sha256(identity.encode()).hexdigest()[:16]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    others = _config.CACHE_DIR
    _config.CACHE_DIR = str(compiled_kernels())
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    finally:
        _config.CACHE_DIR = others


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It allocates nothing, so it counts no references."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, error_model="numpy", forceinline=True, **options)


# Numba tests a signed index for wrap-around at each use, which also stops loops from vectorising.
unsigned: Any = numba.uint64
signed: Any = numba.int64
intrinsic: Any = extending.intrinsic
