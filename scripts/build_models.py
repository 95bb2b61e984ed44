"""Rebuild the bundled models from public data (docs/data.md lists it).

    python scripts/build_models.py DATA

It takes about an hour of CPU time, most of it for the mouse models. Every figure in the cards comes from
windows that were held out of the whole procedure, distillation included.
"""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import click
import mouse_networks
import torch
from sklearn.metrics import roc_auc_score
from species_data import SEED, Species, as_split, genome_path, load_species
from species_networks import (
    CROSS_VALIDATION_FOLDS,
    TEACHERS,
    VALIDATION_FOLD,
    WITH_FEW_SITES,
    WITH_MANY_SITES,
    train_tables,
    train_teacher,
)

from mus4mc.engines import open_on_cpu
from mus4mc.inputs.genome import open_genome
from mus4mc.model.catalog import BUNDLED_FOLDER, COMPOSITIONS_FILE, SPECIES
from mus4mc.model.rounding import count_at_or_above
from mus4mc.runtime.resources import worker_count
from mus4mc.sequence.composition import composition_of
from mus4mc_export import train
from mus4mc_export.data.datasets import sample_background
from mus4mc_export.networks import ARCHITECTURES
from mus4mc_export.onnx_file import ModelFile, load_network
from mus4mc_export.training.distillation import fast_logits
from mus4mc_export.training.finishing import finish
from mus4mc_export.training.validation import Split, run_fits

FLY_BASES = 2_000_000  # for the thresholds of deep5hmc


def _saved(path: Path, job: Callable[[], Any]) -> Any:
    if not path.exists():
        unfinished = path.with_suffix(".part")
        torch.save(job(), unfinished)
        unfinished.replace(path)
    return torch.load(path, weights_only=False)


@dataclass(frozen=True)
class Build:
    data: Path
    folder: Path
    work: Path
    effort: float
    workers: int

    def _run(self, jobs: dict[str, Callable[[], Any]]) -> list[Any]:
        """Return each job's result. One that the work folder holds is not computed again."""
        saving = [partial(_saved, self.work / f"{name}.pt", job) for name, job in jobs.items()]
        return run_fits(saving, self.workers, progress=True)

    def _composition(self, species: str) -> list[float]:
        return composition_of(open_genome(genome_path(self.data, species))).to_list()

    def compositions(self) -> None:
        lines = [f'"{species}": {json.dumps(self._composition(species))}' for species in SPECIES]
        (self.folder / COMPOSITIONS_FILE).write_text("{\n" + ",\n".join(lines) + "\n}\n")

    def mouse(self) -> None:
        examples = mouse_networks.mouse_examples(
            self.data / "mouse_sites/positives.txt", genome_path(self.data, "mouse")
        )
        split = Split.of(replace(examples, composition=self._composition("mouse")), mouse_networks.FOLDS, SEED)
        fit_all = partial(mouse_networks.fit_all, split, effort=self.effort)
        networks, *by_fold = self._run({f"mouse.{fold}": partial(fit_all, fold) for fold in (None, *split.folds)})
        method = f"{mouse_networks.FOLDS}-fold cross-validation, related windows kept together"
        for name in by_fold[0]:
            logits = split.gather([fold[name] for fold in by_fold])
            print(f"\n{name}: cross-validated AUROC {roc_auc_score(split.held_out.labels, logits):.4f}")
            if name in networks:
                print(finish(networks[name], split, logits, method, self.folder / f"{name}.onnx", None))

    def species(self) -> None:
        with_many_sites = [load_species(self.data, name) for name in WITH_MANY_SITES]
        teach = partial(train_teacher, with_many_sites, effort=self.effort)
        teachers = self._run({f"teacher{seed}": partial(teach, seed) for seed in range(TEACHERS)})

        def tables_without(species: Species, *held_out: tuple[int, ...]) -> list[Any]:
            job = partial(train_tables, teachers, species, seed=SEED, effort=self.effort)
            names = [f"{species.name}.without{''.join(map(str, folds))}" for folds in held_out]
            return self._run({name: partial(job, folds) for name, folds in zip(names, held_out, strict=True)})

        for species in with_many_sites:
            (final,) = tables_without(species, VALIDATION_FOLD)
            self._write(species, final, {VALIDATION_FOLD: final}, "a tenth of the genome, held out in whole blocks")
        for species in (load_species(self.data, name) for name in WITH_FEW_SITES):
            final, *by_fold = tables_without(species, (), *CROSS_VALIDATION_FOLDS)
            tested = dict(zip(CROSS_VALIDATION_FOLDS, by_fold, strict=True))
            self._write(species, final, tested, "seven tenths of the genome, held out in turn in whole blocks")

    def _write(self, species: Species, final: Any, tested: dict[tuple[int, ...], Any], method: str) -> None:
        """`tested` has a network for each set of folds that it has not seen."""
        split = as_split(species, list(tested), self._composition(species.name))
        by_fold = [fast_logits(network, split.testing(fold)) for fold, network in enumerate(tested.values(), 1)]
        print(f"\n{species.name}")
        print(finish(final, split, split.gather(by_fold), method, self.folder / f"{species.name}.onnx", None))

    def deep5hmc(self) -> None:
        """The paper's negatives are unlike real sequence, so the thresholds come from fly, the source of its data."""
        trained = train(
            self.work / "deep5hmc.onnx",
            arch="deep5hmc",
            labelled=self.data / "rna_5hmc/windows.fa",
            epochs=ceil(self.effort * ARCHITECTURES["deep5hmc"].recipe.epochs),
            device="cpu",
            workers=self.workers,
        )
        print(f"\ndeep5hmc\n{trained.evaluation}")
        background, _ = sample_background(open_genome(genome_path(self.data, "fly")), "+", SEED, FLY_BASES)
        card = replace(
            trained.model.card,
            training=trained.model.card.training | {"thresholds": "cytosines of fly chromosome arm 2L"},
            validation=replace(trained.evaluation, threshold=None, default_calls=None).to_dict(),
            background_at_or_above=count_at_or_above(open_on_cpu(trained.model).score_windows(background)),
        )
        file = ModelFile(load_network(trained.model), self.folder / "deep5hmc.onnx")
        file.write(file.with_card(card))


PARTS = {part.__name__: part for part in (Build.compositions, Build.species, Build.deep5hmc, Build.mouse)}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--folder", type=Path, default=BUNDLED_FOLDER, help="Where to write the models.")
@click.option("--only", "parts", type=click.Choice(list(PARTS)), multiple=True, help="Build just this part.")
@click.option("--work", type=Path, help="Keep the trained networks here, and use those that are there already.")
@click.option("--effort", type=click.FloatRange(0, min_open=True), default=1.0, help="Scale the length of training.")
@click.option("--workers", type=int)
def main(
    data: Path, folder: Path, parts: tuple[str, ...], work: Path | None, effort: float, workers: int | None
) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        build = Build(data, folder, work or Path(temporary), effort, worker_count(workers))
        for needed in (build.folder, build.work):
            needed.mkdir(parents=True, exist_ok=True)
        for part in parts or PARTS:
            PARTS[part](build)


if __name__ == "__main__":
    main()
