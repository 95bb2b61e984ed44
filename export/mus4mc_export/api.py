"""`train` and `evaluate`. They import the `train` extra only when called, so `help(mus4mc)` works without it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mus4mc import defaults
from mus4mc.analysis.motif_letters import Motif
from mus4mc.engines import choose_engine, open_engine
from mus4mc.errors import UsageError, needs_extra
from mus4mc.inputs.calls import CallFilters
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import check_outputs
from mus4mc.model.loading import Model, load_model
from mus4mc.runtime.resources import worker_count
from mus4mc_export.data.call_examples import with_motifs_found
from mus4mc_export.data.datasets import DataOptions
from mus4mc_export.data.examples import SCORED_BACKGROUND, Examples
from mus4mc_export.data.fingerprint import share_seen
from mus4mc_export.results import Evaluation, Trained

log = logging.getLogger("mus4mc.train")

_SHARE_IN_REPEATS = 0.1  # of unseen positives may still equal a training window


def _check_seed(seed: int) -> None:
    if not 0 <= seed <= defaults.LARGEST_SEED:
        raise UsageError(f"--seed must be from 0 to {defaults.LARGEST_SEED}, not {seed}")


def _architecture(arch: str | None, start: Model | None) -> str:
    arch = arch or (start.card.architecture if start else defaults.ARCHITECTURE)
    defaults.check_choice("arch", arch, defaults.ARCHITECTURES)
    if start and arch != start.card.architecture:
        raise UsageError(f"{start.name} is a {start.card.architecture} network, so --arch cannot be {arch}")
    return arch


def train(
    output: PathLike,
    *,
    positives: PathLike | None = None,
    negatives: PathLike | None = None,
    labelled: PathLike | None = None,
    sites: PathLike | None = None,
    genome: PathLike | None = None,
    circular: str | Sequence[str] = (),
    min_coverage: float = defaults.MIN_COVERAGE,
    min_quality: float = defaults.MIN_QUALITY,
    min_percent: float | None = None,
    molecule: str | None = None,
    modification: str | None = None,
    arch: str | None = None,
    init: PathLike | None = None,
    folds: int = defaults.FOLDS,
    random_folds: bool = False,
    epochs: int | None = None,
    seed: int = defaults.SEED,
    device: str = defaults.AUTO,
    workers: int | None = None,
    report: PathLike | None = None,
    progress: bool = False,
) -> Trained:
    """Cross-validate, fit on all the data, calibrate, and write a model and its report. Return all three.

    Give `sites` with `genome`, `positives` with `genome` or `negatives`, or `labelled`.
    """
    defaults.check_at_least("folds", folds, defaults.FEWEST_FOLDS)
    if epochs is not None:
        defaults.check_at_least("epochs", epochs, 1)
    _check_seed(seed)
    filters = CallFilters(min_coverage, min_quality, min_percent)
    sources = DataOptions(positives, negatives, labelled, sites, genome, circular, filters)
    start = None if init is None else load_model(init)
    arch, workers = _architecture(arch, start), worker_count(workers)
    if Path(output).suffix.lower() != ".onnx":
        raise UsageError(f"{output}: unknown extension; a model's name ends in .onnx")
    report_path = Path(report or Path(output).with_suffix(".html"))
    check_outputs([output, report_path], [*sources.files, start.path if start else None])

    with needs_extra("train"):
        from mus4mc_export.training.procedure import new_trainer, validate_and_fit

    trainer = new_trainer(arch, start, epochs, seed, device)
    examples = sources.load(molecule, seed, modification, start.card if start else None)
    examples.description.update({"seed": seed} | ({"fine-tuned from": Path(start.name).name} if start else {}))
    if sites is not None:
        examples = with_motifs_found(examples)
    return validate_and_fit(
        trainer,
        examples,
        output,
        report_path,
        folds=folds,
        random_folds=random_folds,
        seed=seed,
        workers=workers,
        progress=progress,
    )


def _warn_of_unfit_data(model: Model, examples: Examples) -> None:
    card = model.card
    if (seen := share_seen(examples.positives, card.training_fingerprint or [])) > _SHARE_IN_REPEATS:
        log.warning(
            "about %.0f%% of these positives are in the training data of %s, so the figures are too good",
            100 * seen,
            model.name,
        )
    elif card.training_fingerprint is None and card.training.get("positives") == examples.description["positives"]:
        log.warning(
            "a file of this name was the training data of %s; if it is this one, the figures are too good", model.name
        )
    if (card.modification, card.molecule) != (examples.modification, examples.molecule):
        kinds = f"{card.modification} in {card.molecule}", f"{examples.modification} in {examples.molecule}"
        log.warning("%s is a model of %s, and these data look like %s", model.name, *kinds)


def evaluate(
    model: PathLike | Model,
    *,
    positives: PathLike | None = None,
    negatives: PathLike | None = None,
    labelled: PathLike | None = None,
    sites: PathLike | None = None,
    genome: PathLike | None = None,
    circular: str | Sequence[str] = (),
    min_coverage: float = defaults.MIN_COVERAGE,
    min_quality: float = defaults.MIN_QUALITY,
    min_percent: float | None = None,
    report: PathLike | None = None,
    seed: int = defaults.SEED,
    device: str = defaults.AUTO,
) -> Evaluation:
    """Return a model's figures on labelled data, given as for `train`. It warns if the model was trained on them."""
    _check_seed(seed)
    loaded, filters = load_model(model), CallFilters(min_coverage, min_quality, min_percent)
    # An RNA model is measured against the one strand that it would scan.
    molecule = "RNA" if loaded.card.molecule == "RNA" and sites is None else None
    sources = DataOptions(positives, negatives, labelled, sites, genome, circular, filters)
    check_outputs([report] if report else [], [*sources.files, loaded.path])
    with needs_extra("train"):
        from mus4mc_export.reporting.metrics import assess, with_default_calls
        from mus4mc_export.reporting.report import write_report

    examples = sources.load(molecule, seed, model=loaded.card)
    _warn_of_unfit_data(loaded, examples)
    if sites is None:
        examples = examples.where(examples.thinned(SCORED_BACKGROUND, seed))
    elif learned := loaded.card.validation.get("motifs"):  # so that neither side has seen these calls
        examples = replace(examples, motifs=tuple(map(Motif.parse, learned)))
    else:
        examples = with_motifs_found(examples)

    engine = open_engine(loaded, choose_engine(loaded, defaults.AUTO, device, len(examples.labels)))
    probabilities = engine.score_windows(examples.windows)
    evaluation = assess(examples, probabilities, "scored as given", seed)
    evaluation = with_default_calls(evaluation, examples, probabilities, loaded.card.threshold())
    if report:
        write_report(report, loaded, examples, evaluation, {"model": probabilities})
    return evaluation
