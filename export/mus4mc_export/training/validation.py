"""Cross-validation, the final fit beside it, and calibration."""

import copy
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from mus4mc.model.stages import Floats
from mus4mc.runtime.progress import Progress
from mus4mc.sequence.bases import WINDOW, Codes
from mus4mc_export.data.examples import SCORED_BACKGROUND, Examples, Labels
from mus4mc_export.data.folds import assign_folds
from mus4mc_export.networks import ARCHITECTURES, Network
from mus4mc_export.networks.table import TableNetwork
from mus4mc_export.training.fitting import fit, logits
from mus4mc_export.training.motif_units import with_motif_units
from mus4mc_export.training.workers import exit_with_parent

_LEAST_SLOPE = 0.01
Result = TypeVar("Result")


@dataclass(frozen=True)
class Trainer:
    """A way to get a network from examples."""

    architecture: str
    variant: dict[str, Any] = field(default_factory=dict)  # the network's arguments
    changes: dict[str, Any] = field(default_factory=dict)  # to its recipe
    start_from: Network | None = None
    device: str = "cpu"

    def __call__(self, examples: Examples, seed: int) -> Network:
        torch.manual_seed(seed)
        network = copy.deepcopy(self.start_from) or ARCHITECTURES[self.architecture](**self.variant)
        if self.start_from is None:
            network.prepare(examples.windows[examples.thinned(len(examples.positives))], seed)
        recipe = replace(network.background_recipe if examples.is_background else network.recipe, **self.changes)
        if self.start_from:  # tying would first wipe out the far weights that it has learned
            recipe = replace(recipe, sharing=0, rate=recipe.rate / 3)
        positives, negatives = examples.positives, examples.negatives
        fit(network, positives, negatives, recipe, seed, self.device)
        if examples.motifs and isinstance(network, TableNetwork):
            return with_motif_units(network.fold(), examples.motifs, positives, negatives)
        return network


def _on_one_thread(job: Callable[[], Result]) -> Result:
    """These networks are too small to share out, and sums must not depend on the number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with threadpool_limits(1):
            return job()
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(False)


def run_fits(jobs: Sequence[Callable[[], Any]], workers: int, progress: bool = False) -> list[Any]:
    """Run jobs side by side, each in a process, since torch's seed is global."""
    results = []
    pool = Parallel(
        min(workers, len(jobs)), "loky", return_as="generator", initializer=exit_with_parent, initargs=(os.getpid(),)
    )
    with Progress("training", len(jobs), "fits", progress) as bar:
        for result in pool(map(delayed(_on_one_thread), jobs)):
            results.append(result)
            bar.advance(1, 1)
    return results


class Split(NamedTuple):
    examples: Examples
    fold_of: NDArray[np.int64]
    scored: NDArray[np.int64]  # the windows that are scored when their fold is held out

    @classmethod
    def of(
        cls, examples: Examples, folds: int, seed: int, at_random: bool = False, background: int = SCORED_BACKGROUND
    ) -> "Split":
        """Of plentiful negatives, at most `background` are scored."""
        groups = np.arange(len(examples.labels)) if at_random else examples.groups
        return cls(examples, assign_folds(examples.labels, groups, folds, seed), examples.thinned(background, seed))

    @property
    def folds(self) -> range:
        return range(self.fold_of.max() + 1)

    @property
    def held_out(self) -> Examples:
        return self.examples.where(self.scored)

    def training(self, fold: int | None) -> Examples:
        """The final fit (None) takes all but the background of fold 0, which sets the `--fpr` thresholds."""
        return self.examples.where(~self._spared if fold is None else self.fold_of != fold)

    def testing(self, fold: int) -> Codes:
        return self.examples.windows[self.scored[self.fold_of[self.scored] == fold]]

    @property
    def _spared(self) -> Labels:
        return (self.fold_of == 0) & ~self.examples.labels & self.examples.is_background

    @property
    def spared_background(self) -> Codes:
        return self.examples.windows[self._spared]

    def gather(self, by_fold: list[Floats]) -> Floats:
        """Put the folds' results in the order of `held_out`."""
        gathered = np.empty(len(self.scored), np.float32)
        gathered[np.argsort(self.fold_of[self.scored], kind="stable")] = np.concatenate(by_fold)
        return gathered


def fold_jobs(trainer: Trainer, split: Split, seed: int) -> list[Callable[[], Any]]:
    """Return a job for each fold, which gives its held-out logits."""

    def held_out_logits(fold: int) -> Floats:
        network = trainer(split.training(fold), seed + fold)
        return logits(network.for_export(), split.testing(fold))

    return [partial(held_out_logits, fold) for fold in split.folds]


def platt(held_out_logits: Floats, labels: Labels) -> tuple[float, float]:
    """Return the slope and intercept that calibrate logits for equal numbers of both classes."""
    regression = LogisticRegression(class_weight="balanced").fit(held_out_logits[:, None].astype(float), labels)
    slope, intercept = float(regression.coef_[0, 0]), float(regression.intercept_[0])
    return (slope, intercept) if slope > _LEAST_SLOPE else (_LEAST_SLOPE, 0)


def baseline_logits(split: Split) -> Floats:
    """Cross-validate the simplest sensible model: one weight for each base at each position."""

    def one_hot(windows: Codes) -> Floats:
        return np.eye(4, dtype=np.float32)[windows].reshape(len(windows), -1)

    by_fold = []
    for fold in split.folds:
        training = split.training(fold)
        training = training.where(training.thinned(20_000))
        regression = LogisticRegression(C=0.03, class_weight="balanced", max_iter=500)
        regression.fit(one_hot(training.windows), training.labels)
        weights = regression.coef_.reshape(WINDOW, 4).astype(np.float32)
        columns = enumerate(split.testing(fold).T)
        by_fold.append(sum((weights[column, bases] for column, bases in columns), start=regression.intercept_))
    return split.gather(by_fold)
