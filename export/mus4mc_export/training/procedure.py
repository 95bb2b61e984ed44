"""The whole of a training: cross-validation with the final fit beside it, and then the model file."""

from pathlib import Path

import torch

from mus4mc.io.paths import PathLike
from mus4mc.model.loading import Model
from mus4mc_export.data.examples import Examples
from mus4mc_export.onnx_file import load_network
from mus4mc_export.results import Trained
from mus4mc_export.training.devices import training_device
from mus4mc_export.training.finishing import finish
from mus4mc_export.training.validation import (
    SCORED_BACKGROUND,
    Split,
    Trainer,
    fold_jobs,
    run_fits,
)


def new_trainer(architecture: str, start: Model | None, epochs: int | None, seed: int, device: str) -> Trainer:
    """`start` is a model to fine-tune. With no `epochs`, the architecture's recipe decides."""
    changes = {"epochs": epochs, "least_steps": 1, "most_steps": 10**9} if epochs else {}
    torch.manual_seed(seed)  # a table network that is fine-tuned gets new convolutions
    return Trainer(architecture, {}, changes, load_network(start) if start else None, training_device(device))


def validate_and_fit(
    trainer: Trainer,
    examples: Examples,
    output: PathLike,
    report: Path,
    *,
    folds: int,
    random_folds: bool,
    seed: int,
    workers: int,
    progress: bool,
) -> Trained:
    """Write a model and its report. Where the data give the real prevalence, it gets a threshold of its own."""
    own_threshold = examples.prevalence is not None
    # The best threshold for rare sites lies among the few highest negatives, so then all of them are scored.
    scored_background = len(examples.labels) if own_threshold else SCORED_BACKGROUND
    split = Split.of(examples, folds, seed, random_folds, scored_background)
    jobs = [lambda: trainer(split.training(None), seed), *fold_jobs(trainer, split, seed)]
    network, *by_fold = run_fits(jobs, workers if trainer.device == "cpu" else 1, progress)
    method = f"{folds}-fold cross-validation, {'random folds' if random_folds else 'related windows kept together'}"
    return finish(network, split, split.gather(by_fold), method, output, report, own_threshold=own_threshold)
