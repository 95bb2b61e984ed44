"""One self-contained HTML page about a model's figures."""

import base64
import io
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.figure import Figure
from scipy.special import logit

from mus4mc.engines import open_on_cpu
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import write_whole
from mus4mc.model.loading import Model
from mus4mc.sequence.bases import FLANK, LETTERS, WINDOW, C, Codes
from mus4mc_export.data.datasets import Examples
from mus4mc_export.reporting import plots
from mus4mc_export.reporting.metrics import NAMES, Evaluation, Numbers

_MUTATED_WINDOWS = 500
_MOTIF_SHARE = 0.25  # of the largest effect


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


def motif(effects: Numbers) -> str:
    """Spell the strong positions, with the scored C in brackets."""
    strong = effects.max(axis=1) > _MOTIF_SHARE * effects.max()
    letters = [LETTERS[base] if kept else "N" for base, kept in zip(effects.argmax(axis=1), strong, strict=True)]
    letters[FLANK] = "[C]"
    return "".join(letters).strip("N")


def _embedded(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def write_report(
    path: PathLike, model: Model, examples: Examples, evaluation: Evaluation, scores: dict[str, Numbers]
) -> None:
    """The first of `scores` is the model's probabilities for the examples."""
    known = examples.prevalence is not None or not examples.is_background
    prevalence = examples.prevalence or (0.5 if examples.is_background else float(examples.labels.mean()))
    effects = mutagenesis(model, examples.positives)
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(), autoescape=True)
    page = template.render(
        name=model.path.name,
        card=model.card,
        data=examples.description,
        evaluation=evaluation,
        names=NAMES,
        prevalence=prevalence if known else None,
        with_baseline=len(scores) > 1,
        curves=_embedded(plots.curves(examples.labels, scores, prevalence)),
        logo=_embedded(plots.logo(effects)),
        motif=motif(effects),
    )
    write_whole(path, page)
