"""The last steps of training: calibrate, choose a threshold, and write the model and its report."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from mus4mc import __version__
from mus4mc.engines import open_on_cpu
from mus4mc.io.paths import PathLike
from mus4mc.model.card import Card
from mus4mc.model.rounding import count_at_or_above, to_thousandths
from mus4mc.model.stages import Floats
from mus4mc_export.data.examples import Examples
from mus4mc_export.data.fingerprint import fingerprint
from mus4mc_export.networks import Network
from mus4mc_export.onnx_file import ModelFile
from mus4mc_export.reporting.metrics import assess, with_default_calls
from mus4mc_export.reporting.report import write_report
from mus4mc_export.reporting.thresholds import best_logit
from mus4mc_export.results import Trained
from mus4mc_export.training.validation import (
    Split,
    baseline_logits,
    platt,
)

_QUANTILE_WINDOWS = 400_000
_HIGHEST_THRESHOLD = 0.99  # above it, scores in thousandths are too coarse to cut at the right place


def _calibration(held_out: Examples, logits: Floats, own_threshold: bool) -> tuple[float, float, int | None]:
    """Return the slope and intercept for the logits, and the threshold in thousandths with the best F1."""
    slope, intercept = platt(logits, held_out.labels)
    if not own_threshold or held_out.prevalence is None:
        return slope, intercept, None
    cut = best_logit(held_out.labels, slope * logits + intercept, held_out.prevalence)
    flattening = min(logit(_HIGHEST_THRESHOLD) / cut, 1) if cut > 0 else 1
    threshold = to_thousandths(expit(np.array([flattening * cut], np.float32)))
    return float(flattening * slope), float(flattening * intercept), int(threshold[0])


def finish(
    network: Network,
    split: Split,
    held_out_logits: Floats,
    method: str,
    output: PathLike,
    report: Path | None,
    *,
    own_threshold: bool = False,
) -> Trained:
    """Calibrate a final network on the held-out logits, and write it with its card.

    With `own_threshold`, the model calls at the threshold with the best held-out F1, not at the default `--fpr`.
    """
    examples, held_out = split.examples, split.held_out
    slope, intercept, threshold = _calibration(held_out, held_out_logits, own_threshold)
    calibrated = expit(slope * held_out_logits + intercept)
    network.calibrate(slope, intercept)
    card = Card(
        network.architecture,
        examples.modification,
        examples.molecule,
        training={"positive_windows": int(held_out.labels.sum())} | examples.description,
        validation={},
        background_at_or_above=count_at_or_above(calibrated[~held_out.labels]),
        written_by=f"mus4mc {__version__}",
        default_threshold=threshold,
        composition=examples.composition,
        training_fingerprint=fingerprint(examples.positives),
    )
    # Motif units shift the raw scores. Other networks are measured before calibration, as the papers' are.
    evaluation = assess(held_out, calibrated if examples.motifs else expit(held_out_logits), method)
    evaluation = with_default_calls(evaluation, held_out, calibrated, card.threshold())
    card = replace(card, validation=evaluation.to_dict())

    file = ModelFile(network, output)
    model = file.with_card(card)
    if examples.is_background:
        spared = np.random.default_rng(0).permutation(split.spared_background)[:_QUANTILE_WINDOWS]
        background = count_at_or_above(open_on_cpu(model).score_windows(spared))
        model = file.with_card(replace(card, background_at_or_above=background))
    file.write(model)
    if report:
        write_report(report, model, held_out, evaluation, {"model": calibrated, "baseline": baseline_logits(split)})
    return Trained(model, evaluation, report)
