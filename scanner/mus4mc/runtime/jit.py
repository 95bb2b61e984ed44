"""Numba, set up once: no GIL, NumPy's error rules, and a cache that works with a read-only install."""

from collections.abc import Callable
from typing import Any

import numba
from numba import extending

from mus4mc.runtime.kernel_cache import CPU_FEATURES as CPU_FEATURES
from mus4mc.runtime.kernel_cache import KernelCache


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy")
    compiled._cache = KernelCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It allocates nothing, so it counts no references."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, error_model="numpy", forceinline=True, **options)


# Numba tests a signed index for wrap-around at each use, which also stops loops from vectorising.
unsigned: Any = numba.uint64
signed: Any = numba.int64
intrinsic: Any = extending.intrinsic
