"""`train` and `evaluate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from mus4mc import __version__
from mus4mc.engines import choose_engine, open_engine, open_on_cpu
from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import check_outputs
from mus4mc.model.card import Card, count_at_or_above
from mus4mc.model.loading import Model, load_model
from mus4mc.model.stages import Floats
from mus4mc.runtime.resources import worker_count
from mus4mc_export.data.datasets import DataOptions
from mus4mc_export.networks import ARCHITECTURES, Network
from mus4mc_export.onnx_file import ModelFile, load_network
from mus4mc_export.reporting.metrics import Evaluation, assess
from mus4mc_export.reporting.report import write_report
from mus4mc_export.training.validation import (
    SCORED_BACKGROUND,
    Split,
    Trainer,
    baseline_logits,
    fold_jobs,
    platt,
    run_fits,
)

_QUANTILE_WINDOWS = 400_000


@dataclass(frozen=True)
class Trained:
    model: Model
    evaluation: Evaluation
    report: Path | None

    def __str__(self) -> str:
        return f"{self.evaluation}\nmodel  {self.model.path}" + (f"\nreport {self.report}" if self.report else "")


def finish(
    network: Network, split: Split, held_out_logits: Floats, method: str, output: PathLike, report: Path | None
) -> Trained:
    """Calibrate a final network on the held-out logits, and write it with its card."""
    held_out = split.held_out
    evaluation = assess(held_out, expit(held_out_logits), method)
    slope, intercept = platt(held_out_logits, held_out.labels)
    calibrated = expit(slope * held_out_logits + intercept)
    network.calibrate(slope, intercept)
    file = ModelFile(network, output)

    def card(background: Floats) -> Card:
        training = split.examples.description | {"positive_windows": int(held_out.labels.sum())}
        kind = network.architecture, network.modification, network.molecule
        return Card(*kind, training, evaluation.to_dict(), count_at_or_above(background), f"mus4mc {__version__}")

    model = file.with_card(card(calibrated[~held_out.labels]))
    if split.examples.is_background:
        spared = np.random.default_rng(0).permutation(split.spared_background)[:_QUANTILE_WINDOWS]
        model = file.with_card(card(open_on_cpu(model).score_windows(spared)))
    file.write(model)
    if report:
        write_report(report, model, held_out, evaluation, {"model": calibrated, "baseline": baseline_logits(split)})
    return Trained(model, evaluation, report)


def _torch_device(device: str) -> str:
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"--device must be auto, cpu or cuda, not {device!r}")
    if device == "cuda" and not torch.cuda.is_available():
        raise Mus4mcError(f"no usable GPU: torch {torch.__version__} sees no CUDA card")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def train(
    output: PathLike,
    *,
    arch: str | None = None,
    init: PathLike | None = None,
    folds: int = 5,
    random_folds: bool = False,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: int | None = None,
    report: PathLike | None = None,
    progress: bool = False,
    **data: Any,
) -> Trained:
    """Cross-validate, fit on all the data, calibrate, and write a model and its report.

    `data` are the fields of `DataOptions`: sites="modifications.gff", genome="genome.fa".
    """
    sources, start = DataOptions(**data), load_model(init) if init else None
    arch = arch or (start.card.architecture if start else "table")
    if arch not in ARCHITECTURES:
        raise UsageError(f"--arch must be one of {', '.join(ARCHITECTURES)}, not {arch!r}")
    if start and arch != start.card.architecture:
        raise UsageError(f"{init} is a {start.card.architecture} network, so --arch cannot be {arch}")
    if Path(output).suffix.lower() != ".onnx":
        raise UsageError(f"{output}: unknown extension; a model's name ends in .onnx")
    report_path = Path(report or Path(output).with_suffix(".html"))
    check_outputs([output, report_path], [*sources.files, start.path if start else None])

    changes = {"epochs": epochs, "least_steps": 1, "most_steps": 10**9} if epochs else {}
    torch.manual_seed(seed)  # a table network that is fine-tuned gets new convolutions
    trainer = Trainer(arch, {}, changes, load_network(start) if start else None, _torch_device(device))
    examples = sources.load(ARCHITECTURES[arch].molecule, seed)
    examples.description.update({"seed": seed} | ({"fine-tuned from": Path(start.name).name} if start else {}))
    split = Split.of(examples, folds, seed, random_folds)
    jobs = [lambda: trainer(split.training(None), seed), *fold_jobs(trainer, split, seed)]
    network, *by_fold = run_fits(jobs, worker_count(workers) if trainer.device == "cpu" else 1, progress)
    method = f"{folds}-fold cross-validation, {'random folds' if random_folds else 'related windows kept together'}"
    return finish(network, split, split.gather(by_fold), method, output, report_path)


def evaluate(
    model: PathLike | Model, *, report: PathLike | None = None, seed: int = 0, device: str = "auto", **data: Any
) -> Evaluation:
    """Score labelled data with a model. The figures mean nothing if the model was trained on them."""
    sources, loaded = DataOptions(**data), load_model(model)
    check_outputs([report] if report else [], [*sources.files, loaded.path])
    examples = sources.load(loaded.card.molecule, seed)
    examples = examples.where(examples.thinned(SCORED_BACKGROUND, seed))
    engine = open_engine(loaded, choose_engine(loaded, "auto", device, len(examples.labels)))
    probabilities = engine.score_windows(examples.windows)
    evaluation = assess(examples, probabilities, "scored as given", seed)
    if report:
        write_report(report, loaded, examples, evaluation, {"model": probabilities})
    return evaluation
