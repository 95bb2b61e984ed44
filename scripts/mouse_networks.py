"""Train the three mouse networks."""

from math import ceil
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from mus4mc.inputs.genome import open_genome
from mus4mc.model.stages import Floats
from mus4mc.sequence.bases import C, Codes, G
from mus4mc_export.data.datasets import against_background, read_windows, sample_background
from mus4mc_export.data.examples import Examples
from mus4mc_export.networks import ARCHITECTURES, Network
from mus4mc_export.networks.table import TableNetwork
from mus4mc_export.training.distillation import distil, ensemble_logits, fast_logits
from mus4mc_export.training.validation import Split, Trainer

FOLDS = 5
SEED = 0
SLICE_BASES = 12_000_000
DISTILLED_WINDOWS = 2_000_000
TABLE_TEACHERS = 5
MOUSE_GC = 0.417  # mm39, without its gaps
SLICES_GC = 0.44


def like_the_genome(windows: Codes, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Choose among the slices' windows so that their GC content falls by as much as the slices' is too high.

    Otherwise a model learns that AT-rich sequence is modified, only because the slices have too little.
    """
    content = np.isin(windows, (C, G)).mean(axis=1)
    tilt = (MOUSE_GC - SLICES_GC) / content.var()
    chance = np.exp(tilt * (content - np.quantile(content, 0.02)))
    return rng.random(len(windows)) < chance


def mouse_examples(sites: Path, slices: Path) -> Examples:
    background, blocks = sample_background(open_genome(slices), "both", SEED, SLICE_BASES)
    kept = like_the_genome(background, np.random.default_rng(SEED))
    description = {
        "positives": "SMRT-called mouse sites from MethSMRT",
        "negatives": "genomic background",
        "genome": "24 Mb of mm10, resampled to the GC content of the whole genome",
    }
    return against_background(read_windows(sites, True), background[kept], blocks[kept], description)


def _trainer(architecture: str, effort: float) -> Trainer:
    recipe = ARCHITECTURES[architecture].background_recipe
    lengths = {name: ceil(effort * getattr(recipe, name)) for name in ("epochs", "least_steps", "most_steps")}
    return Trainer(architecture, changes=lengths)


def fit_all(split: Split, fold: int | None, effort: float) -> dict[str, Network] | dict[str, Floats]:
    """Return the three networks of the final fit, or for a fold their held-out logits."""
    examples, seed = split.training(fold), SEED + 100 * (FOLDS if fold is None else fold)
    networks = {name: _trainer(name, effort)(examples, seed) for name in ("mus4mcpred", "multiscale")}
    tables = [_trainer("table", effort)(examples, seed + member) for member in range(TABLE_TEACHERS)]
    teachers, student = [*networks.values(), *tables], tables[0]
    assert isinstance(student, TableNetwork)
    torch.manual_seed(seed)
    unlabelled = np.random.default_rng(seed).permutation(examples.negatives)[: ceil(effort * DISTILLED_WINDOWS)]
    networks["mouse"] = distil(teachers, unlabelled, seed, student)
    if fold is None:
        return networks
    held_out = split.testing(fold)
    logits = {name: fast_logits(network, held_out) for name, network in (networks | {"one table": student}).items()}
    return logits | {"ensemble": ensemble_logits(teachers, held_out)}
