"""Score every cytosine of a genome for N4-methylcytosine."""

import os
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Unless this is set before it loads, ONNX Runtime keeps a device id in the home folder and reports to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use, so that `mus4mc --help` does not wait for NumPy and Numba.
_HOMES = {
    "Mus4mcError": "errors",
    "scan": "pipeline.api",
    "plan": "pipeline.api",
    "work": "pipeline.array_steps",
    "status": "pipeline.array_steps",
    "merge": "pipeline.array_steps",
    "predict": "analysis.predict",
    "variants": "analysis.variants",
    "summarize": "analysis.summarize",
    "doctor": "engines.doctor",
    "list_models": "model.loading",
    "load_model": "model.loading",
    "view": "browser.server",
    "write_browser_files": "browser.configs",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mus4mc' has no attribute {name!r}")
    return getattr(import_module(f"mus4mc.{_HOMES[name]}"), name)
