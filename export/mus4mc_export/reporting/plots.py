"""The report's plots."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D
from sklearn.metrics import precision_recall_curve, roc_auc_score, roc_curve

from mus4mc.sequence.bases import FLANK, LETTERS, WINDOW, C
from mus4mc_export.data.datasets import Labels
from mus4mc_export.reporting.metrics import Numbers, class_weights

_COLOURS = {"A": "#1b9e3e", "G": "#e69500", "C": "#2166ac", "T": "#cb181d"}
_CALIBRATION_BINS = 10


def curves(labels: Labels, scores: dict[str, Numbers], prevalence: float) -> Figure:
    """ROC and precision-recall for each set of scores, and the calibration of the first."""
    figure = Figure(figsize=(12, 4), layout="constrained")
    roc, precise, calibration = figure.subplots(1, 3)
    weights = class_weights(labels, prevalence)
    for name, values in scores.items():
        roc.plot(*roc_curve(labels, values)[:2], label=f"{name}: AUROC {roc_auc_score(labels, values):.3f}")
        precision, recall, _ = precision_recall_curve(labels, values, sample_weight=weights)
        precise.plot(recall[:-1], precision[:-1], drawstyle="steps-post")
    roc.legend(loc="lower right")
    roc.set(title="ROC", xlabel="false positive rate", ylabel="sensitivity")
    precise.axhline(prevalence, color="grey", linestyle=":")
    precise.set(title=f"Precision at {prevalence:.2%} positives", xlabel="recall", ylabel="precision", ylim=(0, 1.02))

    probabilities, equal = next(iter(scores.values())), class_weights(labels, 0.5)
    bins = np.minimum(probabilities * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    total, predicted, observed = (np.bincount(bins, equal * part) for part in (1, probabilities, labels))
    calibration.plot(predicted[total > 0] / total[total > 0], observed[total > 0] / total[total > 0], "o-")
    calibration.set(title="Calibration, classes weighed equally", xlabel="probability", ylabel="share of positives")
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    return figure


def logo(effects: Numbers) -> Figure:
    """Draw (41, 4) effects as stacked letters, upward where a base raises the score."""
    figure = Figure(figsize=(12, 3), layout="constrained")
    axes = figure.subplots()
    font = FontProperties(family="DejaVu Sans", weight="bold")

    def draw(letter: str, x: float, bottom: float, height: float, colour: str, alpha: float = 1) -> None:
        glyph = TextPath((0, 0), letter, prop=font)
        box = glyph.get_extents()
        place = Affine2D().translate(-box.x0, -box.y0).scale(0.9 / box.width, height / box.height)
        path = glyph.transformed(place.translate(x - 0.45, bottom))
        axes.add_patch(PathPatch(path, facecolor=colour, linewidth=0, alpha=alpha))

    for position, column in enumerate(effects):
        top = bottom = 0.0
        for base in np.argsort(np.abs(column)):
            letter, height = LETTERS[base], abs(column[base])
            if column[base] > 0:
                draw(letter, position - FLANK, top, height, _COLOURS[letter])
                top += height
            elif column[base] < 0:
                bottom -= height
                draw(letter, position - FLANK, bottom, height, _COLOURS[letter], 0.3)
    reach = max(effects.clip(0).sum(axis=1).max(), 1e-3)
    draw(LETTERS[C], 0, 0, reach, "grey")
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set(xlim=(-FLANK - 1, WINDOW - FLANK), ylim=(-1.05 * reach, 1.05 * reach))
    axes.set(xlabel="bases from the scored C, 5' to 3'", ylabel="change in log odds")
    return figure
