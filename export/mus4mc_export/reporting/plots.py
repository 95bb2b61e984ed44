"""The report's plots. Each is small and stands alone, so that its text is legible in a narrow window."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.textpath import TextPath
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D
from scipy.stats import entropy
from sklearn.metrics import auc, precision_recall_curve, roc_curve

from mus4mc.sequence.bases import FLANK, LETTERS, C, Codes
from mus4mc_export.data.examples import Labels
from mus4mc_export.reporting.metrics import class_weights
from mus4mc_export.reporting.thresholds import Numbers
from mus4mc_export.results import CallFigures

_COLOURS = {"A": "#1b9e3e", "G": "#e69500", "C": "#2166ac", "T": "#cb181d"}
_CALIBRATION_BINS = 10
_INCHES_WIDE = 4.4
_FONT = FontProperties(family="DejaVu Sans", weight="bold")


def _new_plot(inches_high: float = 3.4) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_INCHES_WIDE, inches_high), layout="constrained")
    return figure, figure.subplots()


def roc(labels: Labels, scores: dict[str, Numbers]) -> Figure:
    figure, axes = _new_plot()
    for name, values in scores.items():
        false_positive_rate, sensitivity, _ = roc_curve(labels, values)
        axes.plot(false_positive_rate, sensitivity, label=f"{name}: area {auc(false_positive_rate, sensitivity):.3f}")
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    axes.legend(loc="lower right")
    axes.set(title="ROC curve", xlabel="false positive rate", ylabel="recall")
    return figure


def precision_recall(
    labels: Labels, scores: dict[str, Numbers], prevalence: float, points: dict[str, CallFigures]
) -> Figure:
    """Draw a curve for each set of scores, and a mark for each of `points`."""
    figure, axes = _new_plot()
    weights = class_weights(labels, prevalence)
    for name, values in scores.items():
        precision, recall, _ = precision_recall_curve(labels, values, sample_weight=weights, drop_intermediate=True)
        axes.plot(recall[:-1], precision[:-1], drawstyle="steps-post", label=name)
    for (name, point), marker in zip(points.items(), "ox", strict=False):
        axes.plot(point.recall, point.precision or 0, marker, color="black", fillstyle="none", label=name)
    axes.legend(loc="best")
    axes.set(title=f"Precision at {prevalence:.2%} positives", xlabel="recall", ylabel="precision", ylim=(0, 1.02))
    return figure


def calibration(labels: Labels, probabilities: Numbers) -> Figure:
    figure, axes = _new_plot()
    weights = class_weights(labels, 0.5)
    bins = np.minimum(probabilities * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    total, predicted, observed = (np.bincount(bins, weights * part) for part in (1, probabilities, labels))
    filled = total > 0.002 * total.sum()  # a point from a few windows would be noise
    axes.plot(predicted[filled] / total[filled], observed[filled] / total[filled], "o-")
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    axes.set(title="Calibration, classes weighed equally", xlabel="score", ylabel="share of positives")
    return figure


def _draw_letter(axes: Axes, letter: str, x: float, bottom: float, height: float, colour: str) -> None:
    """A letter below the axis is drawn pale."""
    glyph = TextPath((0, 0), letter, prop=_FONT)
    box = glyph.get_extents()
    sized = Affine2D().translate(-box.x0, -box.y0).scale(0.9 / box.width, height / box.height)
    path = glyph.transformed(sized.translate(x - 0.45, bottom))
    axes.add_patch(PathPatch(path, facecolor=colour, linewidth=0, alpha=0.3 if bottom < 0 else 1))


def _logo(heights: Numbers, columns: range, top: float, label: str) -> Figure:
    """Stack the letters of some columns of (41, 4) heights, the largest outermost. The scored C is black."""
    figure, axes = _new_plot(1.9)
    for column in columns:
        above = below = 0.0
        for base in np.argsort(np.abs(heights[column])) if column != FLANK else ():
            letter, height = LETTERS[base], heights[column, base]
            if height > 0:
                _draw_letter(axes, letter, column - FLANK, above, height, _COLOURS[letter])
                above += height
            elif height < 0:
                below += height
                _draw_letter(axes, letter, column - FLANK, below, -height, _COLOURS[letter])
    _draw_letter(axes, LETTERS[C], 0, 0, top, "black")
    bottom = -top if heights.min() < 0 else 0
    axes.set(xlim=(columns.start - FLANK - 0.6, columns.stop - FLANK - 0.4), ylim=(1.05 * bottom, 1.05 * top))
    axes.set(xlabel="bases from the C, 5' to 3'", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def sequence_logo(windows: Codes, columns: range) -> Figure:
    """Draw how conserved each of these columns is among (n, 41) windows."""
    shares = np.stack([(windows == base).mean(axis=0) for base in range(4)], axis=1)
    bits = 2 - entropy(shares, base=2, axis=1)
    return _logo(shares * bits[:, None], columns, 2, "bits")


def effect_logo(effects: Numbers, columns: range) -> Figure:
    """Draw (41, 4) effects, upward where a base raises the score."""
    tallest = effects[columns].clip(0).sum(axis=1).max()
    return _logo(effects, columns, max(tallest, 1e-3), "change in log odds")
