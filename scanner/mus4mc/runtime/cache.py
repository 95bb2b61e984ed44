"""Where compiled kernels, FASTA indexes and normal copies are kept between runs."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from platformdirs import user_cache_path

from mus4mc.errors import Mus4mcError


def _candidates() -> Iterator[Path]:
    if chosen := os.environ.get("MUS4MC_CACHE"):
        yield Path(chosen).absolute()
    yield user_cache_path("mus4mc")
    yield Path(tempfile.gettempdir(), f"mus4mc-{os.getuid()}")


def cache_directory() -> Path:
    """Return the first usable place. Kernels are code, so it must be this user's own."""
    for directory in _candidates():
        try:
            directory.mkdir(0o700, parents=True, exist_ok=True)
        except OSError:
            continue
        if directory.stat().st_uid == os.getuid() and os.access(directory, os.W_OK):
            return directory
    raise Mus4mcError("found no writable cache directory; set MUS4MC_CACHE to one of your own")


_lent_kernels: Path | None = None


def kernel_directory() -> Path:
    return _lent_kernels or cache_directory() / "kernels"


def use_kernels_in(directory: Path) -> None:
    """Take kernels from a work directory, so that a thousand tasks need not each compile them."""
    global _lent_kernels
    if directory.is_dir() and directory.stat().st_uid == os.getuid():
        _lent_kernels = directory
