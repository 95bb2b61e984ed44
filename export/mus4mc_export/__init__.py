"""Train, evaluate and export mus4mc's models. Needs the `train` extra."""

from importlib import import_module
from typing import Any

__all__ = ["evaluate", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'mus4mc_export' has no attribute {name!r}")
    return getattr(import_module("mus4mc_export.api"), name)
