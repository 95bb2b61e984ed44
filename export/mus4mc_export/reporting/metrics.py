"""The field's figures, with intervals."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from sklearn.metrics import average_precision_score, roc_auc_score

from mus4mc.analysis.motif_letters import matches_any
from mus4mc.model.card import SCALE
from mus4mc.model.rounding import to_thousandths
from mus4mc_export.data.examples import Examples, Labels
from mus4mc_export.reporting.thresholds import Numbers, call_figures, recall_at
from mus4mc_export.results import NAMES, Evaluation

_RESAMPLES = 300


def class_weights(labels: Labels, prevalence: float | None) -> Numbers:
    """Return a weight for each window, so that positives have this share. None leaves them as they are."""
    if prevalence is None:
        return np.ones(len(labels))
    share = labels.mean()
    return np.where(labels, prevalence / share, (1 - prevalence) / (1 - share))


def figures(labels: Labels, probabilities: Numbers, weights: Numbers | None = None) -> dict[str, float]:
    """Return the figures in NAMES. A window is called at a probability of 0.5 or more."""
    outcomes = 2 * labels + (probabilities >= 0.5)
    true_negatives, false_positives, false_negatives, true_positives = np.bincount(outcomes, weights, 4).astype(float)
    positives, negatives = true_positives + false_negatives, true_negatives + false_positives
    called, uncalled = true_positives + false_positives, true_negatives + false_negatives
    covariance = true_positives * true_negatives - false_positives * false_negatives
    variances = positives * negatives * called * uncalled
    values = {
        "sensitivity": true_positives / positives,
        "specificity": true_negatives / negatives,
        "accuracy": (true_positives + true_negatives) / (positives + negatives),
        "mcc": covariance / np.sqrt(variances) if variances else 0,
        "f1": 2 * true_positives / (called + positives),
        "auroc": roc_auc_score(labels, probabilities, sample_weight=weights),
        "average_precision": average_precision_score(labels, probabilities, sample_weight=weights),
    }
    return {name: float(value) for name, value in values.items()}


def _intervals(examples: Examples, probabilities: Numbers, balanced: bool, seed: int) -> dict[str, list[float]]:
    """Return each figure's 95% interval. Whole groups are resampled, since related windows are not independent.

    For speed, the windows with one label and one score, in thousandths, are counted together in a bin.
    """
    bin_of_window = 2 * np.floor(probabilities * SCALE).astype(np.int32) + examples.labels
    bins = np.unique(bin_of_window)
    bin_scores, bin_labels = bins // 2 / SCALE, bins % 2 == 1
    groups = np.unique(examples.groups)
    places = np.searchsorted(bins, bin_of_window), np.searchsorted(groups, examples.groups)
    windows_by_bin_and_group = coo_array((np.ones(len(bin_of_window), np.float32), places)).tocsr()

    rng, samples = np.random.default_rng(seed), []
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(rng.integers(0, len(groups), len(groups)), minlength=len(groups))
        weights = windows_by_bin_and_group @ times_drawn
        negatives, positives = weights[~bin_labels].sum(), weights[bin_labels].sum()
        if not negatives or not positives:
            continue
        if balanced:
            weights = weights / np.where(bin_labels, positives, negatives)
        samples.append(list(figures(bin_labels, bin_scores, weights).values()))
    lows_and_highs = np.percentile(samples, [2.5, 97.5], axis=0).T
    return dict(zip(NAMES, lows_and_highs.round(4).tolist(), strict=True))


def assess(examples: Examples, probabilities: Numbers, method: str, seed: int = 0) -> Evaluation:
    """Return the figures that need no threshold of the model's own."""
    labels, balanced = examples.labels, examples.is_background
    return Evaluation(
        method,
        positives=int(labels.sum()),
        negatives=int((~labels).sum()),
        balanced=balanced,
        figures=figures(labels, probabilities, class_weights(labels, 0.5 if balanced else None)),
        intervals=_intervals(examples, probabilities, balanced, seed),
        recall_at_1_percent_fpr=recall_at(labels, probabilities, 0.01),
        prevalence=examples.prevalence,
    )


def with_default_calls(
    evaluation: Evaluation, examples: Examples, probabilities: Numbers, threshold: int
) -> Evaluation:
    """Add the figures of calling at `threshold` thousandths, and those of plain motif matching."""
    labels, prevalence = examples.labels, examples.prevalence
    called = to_thousandths(probabilities.astype(np.float32)) >= threshold
    evaluation = replace(
        evaluation, threshold=threshold / SCALE, default_calls=call_figures(labels, called, prevalence)
    )
    if examples.motifs is None:
        return evaluation
    matching = (
        call_figures(labels, matches_any(examples.motifs, examples.windows), prevalence) if examples.motifs else None
    )
    return replace(evaluation, motifs=[str(motif) for motif in examples.motifs], motif_matching=matching)
