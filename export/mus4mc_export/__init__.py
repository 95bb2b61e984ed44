"""Train, evaluate and export mus4mc's models. Needs the `train` extra."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Evaluation", "Trained", "evaluate", "train"]

if TYPE_CHECKING:
    from mus4mc_export.api import evaluate, train
    from mus4mc_export.results import Evaluation, Trained
else:
    # Imported on first use, so that a worker process can start to watch its parent before the libraries have loaded.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'mus4mc_export' has no attribute {name!r}")
        return getattr(import_module("mus4mc_export.api"), name)

    def __dir__():
        return __all__
