"""Reproduce the three papers on their own data, and print our figures beside theirs.

    python benchmarks/papers.py DATA runs/papers

Each fit's scores are kept in the folder, so an interrupted run resumes where it stopped. Empty the folder
after changing a network or a recipe.
"""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from scipy import special
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import authors_protocol
from mus4mc.engines import fused_cpu_engine
from mus4mc.inputs.genome import open_genome
from mus4mc.io.writing import write_whole
from mus4mc.runtime.resources import worker_count
from mus4mc.sequence.bases import Codes
from mus4mc_export.data.datasets import DataOptions, Examples, against_background, read_windows, sample_background
from mus4mc_export.data.examples import Labels
from mus4mc_export.data.folds import assign_folds
from mus4mc_export.networks.deep5hmc import Deep5HMC
from mus4mc_export.networks.descriptors import DESCRIPTORS
from mus4mc_export.reporting.metrics import NAMES, Numbers, class_weights, figures
from mus4mc_export.training.fitting import logits
from mus4mc_export.training.validation import Split, Trainer, run_fits
from timing import row

SHOWN = ("sensitivity", "specificity", "accuracy", "mcc", "auroc")
SEEDS = 5
PUBLISHED_FOLDS = {"mus4mcpred": "0.8469, 0.7835, 0.8149, 0.6345", "multiscale": "0.8008, 0.8294, 0.8166, 0.6335"}
PUBLISHED_TEST = {"mus4mcpred": "0.7688, 0.9375, 0.8531, 0.7165", "multiscale": "0.8563, 0.8375, 0.8469, 0.6939"}
VIEWS = ("word", "token", "character")
ABLATIONS: list[tuple[str, str, dict[str, Any], str]] = [
    ("mus4mcpred", "whole", {}, "MCC 0.717"),
    ("mus4mcpred", "1 BiLSTM in the word view", {"word_layers": 1}, "MCC 0.695"),
    ("mus4mcpred", "3 BiLSTMs in the word view", {"word_layers": 3}, "MCC 0.679"),
    ("mus4mcpred", "no residual link", {"residual": False}, "MCC 0.651"),
    ("mus4mcpred", "1 convolution in the character view", {"convolutions": 1}, "MCC 0.662"),
    ("mus4mcpred", "3 convolutions in the character view", {"convolutions": 3}, "MCC 0.676"),
    *(("mus4mcpred", f"only {' and '.join(v)}", {"views": v}, "") for n in (1, 2) for v in combinations(VIEWS, n)),
    ("multiscale", "whole", {}, "MCC 0.694"),
    *(("multiscale", f"widths {w}", {"widths": w}, "") for w in ([3], [5], [7], [3, 5], [1, 3, 5], [5, 7, 9])),
    *(("multiscale", f"{e} encoding", {"encoding": e}, "") for e in ("one-hot", "word2vec")),
]
CLASSIFIERS = {
    "KNN": KNeighborsClassifier,
    "random forest": partial(RandomForestClassifier, 300, random_state=0),
    "naive Bayes": GaussianNB,
    "SVM": SVC,
}

Learner = Callable[[Examples, Codes, int], Numbers]  # training data, windows to score, seed: probabilities


def network(architecture: str, device: str, **variant: Any) -> Learner:
    def learn(training: Examples, windows: Codes, seed: int) -> Numbers:
        trained = Trainer(architecture, variant, device=device)(training, seed)
        if len(windows) > 10_000 and (stages := trained.stages()):
            return fused_cpu_engine(stages).score_windows(windows)
        return special.expit(logits(trained, windows))

    return learn


def classifier(make: Callable[[], Any]) -> Learner:
    def learn(training: Examples, windows: Codes, seed: int) -> Numbers:
        encoder = Deep5HMC()
        encoder.prepare(training.windows, seed)
        known, new = (encoder.features(torch.tensor(part).long()).numpy() for part in (training.windows, windows))
        fitted = make().fit(known, training.labels)
        return (
            fitted.predict_proba(new)[:, 1]
            if hasattr(fitted, "predict_proba")
            else special.expit(fitted.decision_function(new))
        )

    return learn


@dataclass
class Line:
    """A row of a table: some fits, whose scores are pooled (folds) or averaged (seeds)."""

    title: str
    name: str
    learner: Learner
    fits: list[tuple[Examples, Examples]]
    published: str = ""
    pooled: bool = False
    # For a learner that gives scores for each epoch. Such rows of one table share their fits.
    choose_epoch: Callable[[Labels, Numbers], tuple[Labels, Numbers]] | None = None

    def path(self, folder: Path, fit: int) -> Path:
        name = "epochs" if self.choose_epoch else self.name
        return folder / (re.sub(r"\W+", "-", f"{self.title} {name} {fit}") + ".npy")

    def run(self, folder: Path, fit: int) -> None:
        training, testing = self.fits[fit]
        np.save(saved := io.BytesIO(), self.learner(training, testing.windows, fit))
        write_whole(self.path(folder, fit), saved.getvalue())

    def cells(self, folder: Path) -> list[str]:
        results = [(testing.labels, np.load(self.path(folder, i))) for i, (_, testing) in enumerate(self.fits)]
        if self.choose_epoch:
            results = [self.choose_epoch(labels, scores) for labels, scores in results]
        if self.pooled:
            labels, scores = map(np.concatenate, zip(*results, strict=True))
            results = [(labels, scores)]
        prevalence = 0.5 if self.fits[0][1].is_background else None
        measured = [figures(labels, scores, class_weights(labels, prevalence)) for labels, scores in results]
        columns = np.array([[values[name] for name in SHOWN] for values in measured]).T
        return [f"{c.mean():.3f}" + (f" ± {c.std(ddof=1):.3f}" if len(c) > 1 else "") for c in columns]


def folds(examples: Examples, count: int, at_random: bool = True) -> list[tuple[Examples, Examples]]:
    split = Split.of(examples, count, 0, at_random)
    return [(split.training(fold), examples.where(split.fold_of == fold)) for fold in split.folds]


def mouse_lines(data: Path, device: str) -> Iterator[Line]:
    def part(name: str) -> Examples:
        positives, negatives = (data / f"mouse_benchmark/{label}_{name}.txt" for label in ("Positive", "Negative"))
        return DataOptions(positives, negatives).load("DNA", 0)

    training, testing = part("train"), part("Independent")
    seen = {window.tobytes() for examples in (training, testing) for window in examples.windows}
    others = np.array([w for w in read_windows(data / "mouse_sites/positives.txt", True) if w.tobytes() not in seen])
    background = sample_background(open_genome(data / "mouse_genome/mm10_slices.fa.gz"), "both", 0, 250_000)
    genomic = against_background(others, *background, {})
    for name in PUBLISHED_FOLDS:
        learner = network(name, device)
        yield Line("10-fold cross-validation", name, learner, folds(training, 10), PUBLISHED_FOLDS[name], True)
        yield Line(
            "10-fold cross-validation",
            f"{name}, related windows kept together",
            learner,
            folds(training, 10, False),
            "",
            True,
        )
        yield Line("Independent test, 5 seeds", name, learner, [(training, testing)] * SEEDS, PUBLISHED_TEST[name])
        yield Line(
            "Trained on the benchmark, tried on other sites against genomic cytosines",
            name,
            learner,
            [(training, genomic)],
        )
    by_epoch, ten_folds = partial(authors_protocol.scores_by_epoch, device=device), folds(training, 10)
    for name, choose in authors_protocol.CHOICES.items():
        published = PUBLISHED_FOLDS["mus4mcpred"]
        yield Line("Mus4mCPred by the authors' protocol", name, by_epoch, ten_folds, published, True, choose)
    for name, change, variant, published in ABLATIONS:
        learner = network(name, device, **variant)
        yield Line("Ablations on the independent test", f"{name}, {change}", learner, [(training, testing)], published)


def species_lines(data: Path, device: str) -> Iterator[Line]:
    for folder in sorted((data / "six_species").iterdir()):
        training = DataOptions(labelled=next(folder.glob("train_*"))).load("DNA", 0)
        testing = DataOptions(next(folder.glob("*-positive.txt")), next(folder.glob("*-negative.txt"))).load("DNA", 0)
        for name in PUBLISHED_FOLDS:
            yield Line("Six species", f"{folder.name}, {name}", network(name, device), [(training, testing)])


def rna_lines(data: Path, device: str) -> Iterator[Line]:
    examples = DataOptions(labelled=data / "rna_5hmc/windows.fa").load("RNA", 0)
    tenth = assign_folds(examples.labels, np.arange(len(examples.labels)), 10, 0) == 0
    training, testing = examples.where(~tenth), examples.where(tenth)
    title, five = "Deep5HMC, 5-fold cross-validation on 90%", folds(training, 5)
    yield Line(title, "all descriptors, PCA", network("deep5hmc", device), five, "Acc 0.8407", True)
    yield Line(title, "all descriptors, no PCA", network("deep5hmc", device, components=None), five, "", True)
    for name in DESCRIPTORS:
        yield Line(
            title, f"only {name}", network("deep5hmc", device, descriptors=[name], components=None), five, "", True
        )
    for name, make in CLASSIFIERS.items():
        yield Line(title, name, classifier(make), five, "", True)
    yield Line(
        "Deep5HMC, the other 10%, 5 seeds",
        "all descriptors, PCA",
        network("deep5hmc", device),
        [(training, testing)] * SEEDS,
    )


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=Path)
@click.option("--only", default="", help="Run only the tables whose title has these words, such as 'genomic'.")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu")
@click.option("--workers", type=int)
def main(data: Path, folder: Path, only: str, device: str, workers: int | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = [
        line
        for source in (mouse_lines, species_lines, rna_lines)
        for line in source(data, device)
        if only in line.title
    ]
    jobs = {line.path(folder, fit): partial(line.run, folder, fit) for line in lines for fit in range(len(line.fits))}
    if waiting := [job for path, job in jobs.items() if not path.exists()]:
        run_fits(waiting, worker_count(workers), progress=True)
    for title in dict.fromkeys(line.title for line in lines):
        print(f"\n### {title}\n")
        row("", *(NAMES[name] for name in SHOWN), "Published")
        row(*["---"] * (len(SHOWN) + 2))
        for line in lines:
            if line.title == title:
                row(line.name, *line.cells(folder), line.published)


if __name__ == "__main__":
    main()
