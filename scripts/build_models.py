"""Rebuild the bundled models from public data (docs/models.md lists it).

    python scripts/build_models.py DATA

It takes about 20 minutes on two cores. Every figure in the cards is cross-validated: for each fold the
whole procedure, distillation included, runs again without that fold.
"""

from functools import partial
from pathlib import Path

import click
import numpy as np
import torch

from mus4mc.inputs.genome import open_genome
from mus4mc.model.catalog import BUNDLED_FOLDER
from mus4mc.model.stages import Floats
from mus4mc.runtime.resources import worker_count
from mus4mc.sequence.bases import C, Codes, G
from mus4mc_export import train
from mus4mc_export.api import finish
from mus4mc_export.data.datasets import Examples, against_background, read_windows, sample_background
from mus4mc_export.networks import Network
from mus4mc_export.networks.table import TableNetwork
from mus4mc_export.training.distillation import distil, ensemble_logits, fused_logits
from mus4mc_export.training.validation import Split, Trainer, run_fits

FOLDS = 5
SEED = 0
SLICE_BASES = 12_000_000
DISTILLED_WINDOWS = 2_000_000
TABLE_TEACHERS = 5
MOUSE_GC = 0.417  # mm39, without its gaps
SLICES_GC = 0.44


def like_the_genome(windows: Codes, rng: np.random.Generator) -> np.ndarray:
    """Choose among the slices' windows so that their GC content falls by as much as the slices' is too high.

    Otherwise a model learns that AT-rich sequence is modified, only because the slices have too little.
    """
    content = np.isin(windows, (C, G)).mean(axis=1)
    tilt = (MOUSE_GC - SLICES_GC) / content.var()
    chance = np.exp(tilt * (content - np.quantile(content, 0.02)))
    return rng.random(len(windows)) < chance


def mouse_examples(data: Path) -> Examples:
    genome = open_genome(data / "mouse_genome/mm10_slices.fa.gz")
    background, blocks = sample_background(genome, "both", SEED, SLICE_BASES)
    kept = like_the_genome(background, np.random.default_rng(SEED))
    description = {
        "positives": "SMRT-called mouse sites from MethSMRT",
        "negatives": "genomic background",
        "genome": "24 Mb of mm10, resampled to the GC content of the whole genome",
    }
    positives = read_windows(data / "mouse_sites/positives.txt", True)
    return against_background(positives, background[kept], blocks[kept], description)


def fit_all(split: Split, fold: int | None) -> dict[str, Network] | dict[str, Floats]:
    """Return the three networks of the final fit, or for a fold their held-out logits."""
    examples, seed = split.training(fold), SEED + 100 * (FOLDS if fold is None else fold)
    networks = {name: Trainer(name)(examples, seed) for name in ("mus4mcpred", "multiscale")}
    tables = [Trainer("table")(examples, seed + member) for member in range(TABLE_TEACHERS)]
    teachers, student = [*networks.values(), *tables], tables[0]
    assert isinstance(student, TableNetwork)
    torch.manual_seed(seed)
    unlabelled = np.random.default_rng(seed).permutation(examples.negatives)[:DISTILLED_WINDOWS]
    networks["mouse"] = distil(teachers, student, unlabelled, seed)
    if fold is None:
        return networks
    held_out = split.testing(fold)
    logits = {name: fused_logits(network, held_out) for name, network in (networks | {"one table": student}).items()}
    return logits | {"ensemble": ensemble_logits(teachers, held_out)}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--folder", type=Path, default=BUNDLED_FOLDER, help="Where to write the models.")
@click.option("--workers", type=int)
def main(data: Path, folder: Path, workers: int | None) -> None:
    from sklearn.metrics import roc_auc_score

    split = Split.of(mouse_examples(data), FOLDS, SEED)
    jobs = [partial(fit_all, split, fold) for fold in (None, *split.folds)]
    networks, *by_fold = run_fits(jobs, worker_count(workers), progress=True)
    for name in by_fold[0]:
        logits = split.gather([fold[name] for fold in by_fold])
        print(f"\n{name}: cross-validated AUROC {roc_auc_score(split.held_out.labels, logits):.4f}")
        if name in networks:
            method = f"{FOLDS}-fold cross-validation, related windows kept together"
            print(finish(networks[name], split, logits, method, folder / f"{name}.onnx", None))
    report = folder / "deep5hmc.html"
    print(train(folder / "deep5hmc.onnx", arch="deep5hmc", labelled=data / "rna_5hmc/windows.fa", workers=workers))
    report.unlink()


if __name__ == "__main__":
    main()
