"""The field's figures, with intervals."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from mus4mc.model.card import SCALE
from mus4mc_export.data.datasets import Examples, Labels

NAMES = {
    "sensitivity": "Sn",
    "specificity": "Sp",
    "accuracy": "Acc",
    "mcc": "MCC",
    "f1": "F1",
    "auroc": "AUROC",
    "average_precision": "AP",
}
_RESAMPLES = 300
Numbers = NDArray[np.floating]


def class_weights(labels: Labels, prevalence: float | None) -> Numbers:
    """Weigh windows so that positives have this share. None leaves them as they are."""
    if prevalence is None:
        return np.ones(len(labels))
    return np.where(labels, prevalence / labels.mean(), (1 - prevalence) / (1 - labels.mean()))


def figures(labels: Labels, probabilities: Numbers, weights: Numbers | None = None) -> dict[str, float]:
    """A window is called at a probability of 0.5 or more."""
    tn, fp, fn, tp = np.bincount(2 * labels + (probabilities >= 0.5), weights, 4).astype(float)
    margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    values = (
        tp / (tp + fn),
        tn / (tn + fp),
        (tp + tn) / (tp + tn + fp + fn),
        (tp * tn - fp * fn) / np.sqrt(margins) if margins else 0,
        2 * tp / (2 * tp + fp + fn),
        roc_auc_score(labels, probabilities, sample_weight=weights),
        average_precision_score(labels, probabilities, sample_weight=weights),
    )
    return dict(zip(NAMES, map(float, values), strict=True))


def _intervals(examples: Examples, probabilities: Numbers, balanced: bool, seed: int) -> dict[str, list[float]]:
    """Resample whole groups, since related windows are not independent. Scores are binned for speed."""
    _, group_of = np.unique(examples.groups, return_inverse=True)
    cells, cell_of = np.unique(np.floor(probabilities * SCALE).astype(int) * 2 + examples.labels, return_inverse=True)
    labels, rng, count, samples = cells % 2 == 1, np.random.default_rng(seed), group_of.max() + 1, []
    for _ in range(_RESAMPLES):
        weights: NDArray[Any] = np.bincount(
            cell_of, np.bincount(rng.integers(0, count, count), minlength=count)[group_of]
        )
        totals = np.bincount(labels, weights, 2)
        if totals.all():
            weights = weights / totals[labels.astype(int)] if balanced else weights
            samples.append(list(figures(labels, cells // 2 / SCALE, weights).values()))
    return dict(zip(NAMES, np.percentile(samples, [2.5, 97.5], axis=0).T.round(4).tolist(), strict=True))


@dataclass(frozen=True)
class Evaluation:
    method: str
    positives: int
    negatives: int
    balanced: bool  # are the classes weighed equally?
    figures: dict[str, float]
    intervals: dict[str, list[float]]  # 95%

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        return {name: round(value, 4) for name, value in fields.pop("figures").items()} | fields

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1)

    def __str__(self) -> str:
        weighing = ", weighed equally" if self.balanced else ""
        lines = [f"{self.method}: {self.positives:,} positives and {self.negatives:,} negatives{weighing}"]
        for name, short in NAMES.items():
            lines.append(
                "{:6} {:.4f}  (95%: {:.4f} to {:.4f})".format(short, self.figures[name], *self.intervals[name])
            )
        return "\n".join(lines)


def assess(examples: Examples, probabilities: Numbers, method: str, seed: int = 0) -> Evaluation:
    labels, balanced = examples.labels, examples.is_background
    point = figures(labels, probabilities, class_weights(labels, 0.5 if balanced else None))
    intervals = _intervals(examples, probabilities, balanced, seed)
    return Evaluation(method, int(labels.sum()), int((~labels).sum()), balanced, point, intervals)
