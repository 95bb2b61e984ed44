"""One self-contained HTML page about a model's figures."""

import base64
import io
import shlex
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from matplotlib.figure import Figure
from scipy.special import logit

from mus4mc.analysis.motif_letters import Motif
from mus4mc.engines import open_on_cpu
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import write_whole
from mus4mc.model.card import SCALE
from mus4mc.model.loading import Model
from mus4mc.model.rounding import to_thousandths
from mus4mc.sequence.bases import FLANK, WINDOW, C, Codes
from mus4mc_export.data.examples import Examples, Labels
from mus4mc_export.reporting import plots
from mus4mc_export.reporting.thresholds import Numbers, call_figures
from mus4mc_export.results import FULL_NAMES, NAMES, Evaluation

_MUTATED_WINDOWS = 500
_LOGO_MARGIN = 4
_EFFECT_COLUMNS = range(FLANK - 10, FLANK + 11)
_LISTED_THRESHOLDS = (500, 800, 900, 950, 980, 990, 995, 999)


class MotifRow(NamedTuple):
    motif: Motif
    called: int
    sites: int
    found: float  # the share of its called sites that the model's default calls include
    logo: str


def mutagenesis(model: Model, windows: Codes) -> Numbers:
    """Return (41, 4): the mean log odds with each base at each position, less the mean of the four."""
    chosen = np.random.default_rng(0).permutation(windows)[:_MUTATED_WINDOWS]
    mutants = np.tile(chosen, (WINDOW, 4, 1, 1))
    for position in range(WINDOW):
        mutants[position, :, :, position] = np.arange(4)[:, None]
    mutants[..., FLANK] = C
    probabilities = open_on_cpu(model).score_windows(mutants.reshape(-1, WINDOW)).astype(float)
    means = logit(probabilities.clip(1e-7, 1 - 1e-7)).reshape(WINDOW, 4, -1).mean(axis=2)
    return means - means.mean(axis=1, keepdims=True)


def _embedded(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=200)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _motif_rows(examples: Examples, model_calls: Labels) -> list[MotifRow]:
    """Return a row for each motif that has a positive, most positives first."""
    rows = []
    for motif in examples.motifs or ():
        matched = motif.matches(examples.windows)
        is_called = matched & examples.labels
        if not (called := int(is_called.sum())):
            continue
        sites = called + round((matched.sum() - called) * examples.cytosines_per_negative)
        first = FLANK + 1 - motif.position
        columns = range(max(first - _LOGO_MARGIN, 0), min(first + len(motif.letters) + _LOGO_MARGIN, WINDOW))
        logo = _embedded(plots.sequence_logo(examples.windows[is_called], columns))
        rows.append(MotifRow(motif, called, sites, float(model_calls[is_called].mean()), logo))
    return sorted(rows, key=lambda row: -row.called)


def _curves(examples: Examples, evaluation: Evaluation, scores: dict[str, Numbers]) -> dict[str, str]:
    """Return each plot under its description."""
    labels = examples.labels
    prevalence = examples.prevalence or (0.5 if examples.is_background else float(labels.mean()))
    marked = {"default calls": evaluation.default_calls, "motif matching": evaluation.motif_matching}
    points = {name: point for name, point in marked.items() if point and examples.prevalence}
    return {
        "Precision against recall": _embedded(plots.precision_recall(labels, scores, prevalence, points)),
        "ROC curve": _embedded(plots.roc(labels, scores)),
        "Calibration": _embedded(plots.calibration(labels, scores["model"])),
    }


def write_report(
    path: PathLike, model: Model, examples: Examples, evaluation: Evaluation, scores: dict[str, Numbers]
) -> None:
    """`scores` has the examples' probabilities under "model", and may have a baseline's scores too."""
    thousandths = to_thousandths(scores["model"].astype(np.float32))
    default = round((evaluation.threshold or 0) * SCALE)
    thresholds = {
        threshold / SCALE: call_figures(examples.labels, thousandths >= threshold, examples.prevalence)
        for threshold in sorted({default, *_LISTED_THRESHOLDS})
    }
    motifs = _motif_rows(examples, thousandths >= default)
    # One logo of several motifs would show a blend that is none of them.
    effects = None if motifs else plots.effect_logo(mutagenesis(model, examples.positives), _EFFECT_COLUMNS)
    model_option = shlex.quote(Path(model.name).name)
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(), autoescape=True)
    page = template.render(
        name=model.path.name,
        card=model.card,
        data=examples.description,
        evaluation=evaluation,
        names=NAMES,
        full_names=FULL_NAMES,
        motifs=motifs,
        thresholds=thresholds,
        command=f"mus4mc scan genome.fa --model {model_option} -o predicted.bw --calls predicted.bed",
        with_baseline=len(scores) > 1,
        curves=_curves(examples, evaluation, scores),
        effects=effects and _embedded(effects),
    )
    write_whole(path, page)
