"""Teach the table network to give an ensemble's scores."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np
from scipy.special import expit, logit

from mus4mc.engines import fused_cpu_engine
from mus4mc.model.stages import Floats
from mus4mc.sequence.bases import Codes
from mus4mc_export.networks import Network, Recipe
from mus4mc_export.networks.table import FOLDED_BATCH, TableNetwork, Tables
from mus4mc_export.training.fitting import logits, optimise, shuffled_batches
from mus4mc_export.training.priors import tied_positions

_FOR_CONVOLUTIONS = replace(TableNetwork.background_recipe, epochs=10, batch=FOLDED_BATCH, rate=3e-2, weight_decay=0.02)
_FOR_ENTRIES = Recipe(epochs=4, batch=1024, rate=2e-3, weight_decay=0)
_FOR_LAST_TOUCHES = Recipe(epochs=1, batch=2048, rate=1e-3, weight_decay=0)


def fast_logits(network: Network, windows: Codes) -> Floats:
    """Return a logit for each window, from the scanner's engine if it fits: that is many times as fast as torch."""
    if (stages := network.for_export().stages()) is None:
        return logits(network, windows)
    return logit(fused_cpu_engine(stages).score_windows(windows).clip(1e-6, 1 - 1e-6))


def ensemble_logits(members: Sequence[Network], windows: Codes) -> Floats:
    return np.mean([fast_logits(member, windows) for member in members], axis=0)


def _imitate(student: Network, windows: Codes, targets: Floats, recipe: Recipe, seed: int) -> None:
    draws = shuffled_batches(len(windows), recipe.batch, np.random.default_rng(seed))
    batches = ((windows[chosen], targets[chosen]) for chosen in draws)
    with tied_positions(student, recipe):
        optimise(student, batches, ceil(recipe.epochs * len(windows) / recipe.batch), recipe)


def distil(members: Sequence[Network], windows: Codes, seed: int, start: TableNetwork | None = None) -> Tables:
    """Return tables that give the members' mean logit, as learned on unlabelled (n, 41) windows.

    Each table entry is trained by itself, from those of `start`. Without one, a new table network learns first.
    """
    targets = expit(ensemble_logits(members, windows))
    student = start or TableNetwork()
    if start is None:
        _imitate(student, windows, targets, _FOR_CONVOLUTIONS, seed)
    tables = student.fold()
    _imitate(tables, windows, targets, _FOR_ENTRIES if start else _FOR_LAST_TOUCHES, seed)
    return tables
