"""Teach the table network to give an ensemble's scores."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from mus4mc.engines import fused_cpu_engine
from mus4mc.model.stages import Floats
from mus4mc.sequence.bases import Codes
from mus4mc_export.networks import Network, Recipe
from mus4mc_export.networks.table import TableNetwork, Tables
from mus4mc_export.training.fitting import optimise, shuffled_batches

_RECIPE = Recipe(epochs=4, batch=1024, rate=2e-3, weight_decay=0)


def fused_logits(network: Network, windows: Codes) -> Floats:
    """Score with the scanner's engine, which is many times as fast as torch."""
    stages = network.for_export().stages()
    assert stages is not None
    return logit(fused_cpu_engine(stages).score_windows(windows).clip(1e-6, 1 - 1e-6))


def ensemble_logits(members: Sequence[Network], windows: Codes) -> Floats:
    return np.mean([fused_logits(member, windows) for member in members], axis=0)


def distil(members: Sequence[Network], student: TableNetwork, windows: Codes, seed: int) -> Tables:
    """Fold `student`, then train every table entry towards the members' mean logit on unlabelled windows."""
    targets = expit(ensemble_logits(members, windows))
    draws = shuffled_batches(len(windows), _RECIPE.batch, np.random.default_rng(seed))
    tables = student.fold()
    batches = ((windows[chosen], targets[chosen]) for chosen in draws)
    optimise(tables, batches, _RECIPE.epochs * len(windows) // _RECIPE.batch, _RECIPE)
    return tables
