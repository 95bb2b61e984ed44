"""Keep compiled kernels between runs, and never load one that is stale or damaged."""

import hashlib
import pickle
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core import caching, serialize
from numba.core.runtime import rtsys

from mus4mc.runtime.cache import kernel_directory

_config: Any = numba.config
CPU_FEATURES: str = _config.CPU_FEATURES or binding.get_host_cpu_features().flatten()


@cache
def compiled_kernels() -> Path:
    """The folder of the kernels for this CPU and these sources.

    A kernel compiles in constants and functions from any module that it imports, and Numba watches only its own.
    """
    digest = hashlib.sha256(f"{numba.__version__} {binding.get_host_cpu_name()} {CPU_FEATURES}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return kernel_directory() / digest.hexdigest()[:16]


class _CheckedFiles(caching.IndexDataCacheFile):
    """The checksum covers the signature too, since processes that compile at once may mix up Numba's file numbers."""

    def save(self, key: Any, data: Any) -> None:
        # The last item names the modules of the Numba functions that were compiled in. Only object mode needs them,
        # and loading would import them all, SciPy too.
        packed = serialize.dumps((*data[:-1], ()))
        super().save(key, (self._checksum(key, packed), packed))

    def load(self, key: Any) -> Any:
        try:
            if (stored := super().load(key)) is None:
                return None
            checksum, packed = stored
            return pickle.loads(packed) if checksum == self._checksum(key, packed) else None
        except Exception:  # damaged pickles can fail in any way
            self.flush()
            return None

    @staticmethod
    def _checksum(key: Any, packed: bytes) -> int:
        return zlib.crc32(packed, zlib.crc32(repr(key).encode()))


class KernelCache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        # Numba's own place is beside the source, which may be read-only.
        others, _config.CACHE_DIR = _config.CACHE_DIR, str(compiled_kernels())
        try:
            super().__init__(function)
        finally:
            _config.CACHE_DIR = others
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, source_stamp=None)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import all that it can compile, SciPy too. Compiled code needs only its runtime."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)
