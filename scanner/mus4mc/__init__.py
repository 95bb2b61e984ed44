"""Score every cytosine of a genome for N4-methylcytosine. Each command is a function here, with the same options."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Unless this is set before it loads, ONNX Runtime keeps a device id in the home folder and reports to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use, so that `mus4mc --help` does not wait for NumPy and Numba.
_NAMES_BY_MODULE = {
    "mus4mc.analysis.enrich": ["Enrichment", "enrich"],
    "mus4mc.analysis.motif_letters": ["Motif"],
    "mus4mc.analysis.motifs": ["MotifTable", "motifs"],
    "mus4mc.analysis.predict": ["PredictionSummary", "Predictions", "predict", "predict_to_file"],
    "mus4mc.analysis.summarize": ["RegionSummary", "summarize"],
    "mus4mc.analysis.variants": ["VariantCounts", "variants"],
    "mus4mc.browser.configs": ["write_browser_files"],
    "mus4mc.browser.server": ["Viewer", "view"],
    "mus4mc.engines.doctor": ["EngineCheck", "doctor"],
    "mus4mc.errors": ["Mus4mcError", "UsageError"],
    "mus4mc.model.card": ["Card"],
    "mus4mc.model.loading": ["Model", "list_models", "load_model"],
    "mus4mc.pipeline.api": ["plan", "scan", "scores"],
    "mus4mc.pipeline.array_planning": ["Forecast"],
    "mus4mc.pipeline.array_steps": ["Status", "merge", "status", "work"],
    "mus4mc.pipeline.in_memory": ["Scores"],
    "mus4mc.pipeline.pieces": ["Tally"],
    "mus4mc.pipeline.summary": ["Summary"],
    "mus4mc_export.api": ["evaluate", "train"],
    "mus4mc_export.results": ["CallFigures", "Evaluation", "Trained"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from mus4mc.analysis.enrich import Enrichment as Enrichment
    from mus4mc.analysis.enrich import enrich as enrich
    from mus4mc.analysis.motif_letters import Motif as Motif
    from mus4mc.analysis.motifs import MotifTable as MotifTable
    from mus4mc.analysis.motifs import motifs as motifs
    from mus4mc.analysis.predict import Predictions as Predictions
    from mus4mc.analysis.predict import PredictionSummary as PredictionSummary
    from mus4mc.analysis.predict import predict as predict
    from mus4mc.analysis.predict import predict_to_file as predict_to_file
    from mus4mc.analysis.summarize import RegionSummary as RegionSummary
    from mus4mc.analysis.summarize import summarize as summarize
    from mus4mc.analysis.variants import VariantCounts as VariantCounts
    from mus4mc.analysis.variants import variants as variants
    from mus4mc.browser.configs import write_browser_files as write_browser_files
    from mus4mc.browser.server import Viewer as Viewer
    from mus4mc.browser.server import view as view
    from mus4mc.engines.doctor import EngineCheck as EngineCheck
    from mus4mc.engines.doctor import doctor as doctor
    from mus4mc.errors import Mus4mcError as Mus4mcError
    from mus4mc.errors import UsageError as UsageError
    from mus4mc.model.card import Card as Card
    from mus4mc.model.loading import Model as Model
    from mus4mc.model.loading import list_models as list_models
    from mus4mc.model.loading import load_model as load_model
    from mus4mc.pipeline.api import plan as plan
    from mus4mc.pipeline.api import scan as scan
    from mus4mc.pipeline.api import scores as scores
    from mus4mc.pipeline.array_planning import Forecast as Forecast
    from mus4mc.pipeline.array_steps import Status as Status
    from mus4mc.pipeline.array_steps import merge as merge
    from mus4mc.pipeline.array_steps import status as status
    from mus4mc.pipeline.array_steps import work as work
    from mus4mc.pipeline.in_memory import Scores as Scores
    from mus4mc.pipeline.pieces import Tally as Tally
    from mus4mc.pipeline.summary import Summary as Summary
    from mus4mc_export.api import evaluate as evaluate
    from mus4mc_export.api import train as train
    from mus4mc_export.results import CallFigures as CallFigures
    from mus4mc_export.results import Evaluation as Evaluation
    from mus4mc_export.results import Trained as Trained
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'mus4mc' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__doc__", "__version__"]
