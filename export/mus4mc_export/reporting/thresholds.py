"""What a threshold gives on a genome, where the positives are rare."""

import numpy as np
from numpy.typing import NDArray

from mus4mc_export.data.examples import Labels
from mus4mc_export.results import CallFigures

Numbers = NDArray[np.floating]
_LOGIT_CUTS = np.arange(-5, 20, 0.02)
_AS_GOOD = 0.004  # an F1 this near the best is no worse, for all that the held-out sites can tell


def _precision_and_f1(recall: Numbers, false_positive_rate: Numbers, prevalence: float) -> tuple[Numbers, Numbers]:
    true_calls = prevalence * recall
    all_calls = true_calls + (1 - prevalence) * false_positive_rate
    return true_calls / np.maximum(all_calls, 1e-300), 2 * true_calls / (all_calls + prevalence)


def call_figures(labels: Labels, called: Labels, prevalence: float | None) -> CallFigures:
    recall, false_positive_rate = called[labels].mean(), called[~labels].mean()
    if prevalence is None:
        return CallFigures(float(recall), float(false_positive_rate), None, None)
    precision, f1 = _precision_and_f1(recall, false_positive_rate, prevalence)
    return CallFigures(float(recall), float(false_positive_rate), float(precision), float(f1))


def _share_at_or_above(scores: Numbers, cuts: Numbers) -> Numbers:
    return 1 - np.searchsorted(np.sort(scores), cuts) / len(scores)


def best_logit(labels: Labels, logits: Numbers, prevalence: float) -> float:
    """Return the cut with the best F1 at this prevalence. Of many that are as good, the middle one is the safest."""
    recall = _share_at_or_above(logits[labels], _LOGIT_CUTS)
    false_positive_rate = _share_at_or_above(logits[~labels], _LOGIT_CUTS)
    _, f1 = _precision_and_f1(recall, false_positive_rate, prevalence)
    good_cuts = _LOGIT_CUTS[f1 >= (1 - _AS_GOOD) * f1.max()]
    return float(good_cuts[len(good_cuts) // 2])


def recall_at(labels: Labels, scores: Numbers, false_positive_rate: float) -> float:
    """Return the share of positives that score above all but this share of the negatives."""
    cut = np.quantile(scores[~labels], 1 - false_positive_rate, method="higher")
    return float((scores[labels] > cut).mean())
