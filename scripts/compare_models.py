"""Print the AUROC of each species' model on each species' sites, against that species' other cytosines.

    python scripts/compare_models.py DATA

A model on its own species gets the held-out figure of its card. The last column is another SMRT run of E. coli.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from mouse_networks import mouse_examples
from sklearn.metrics import roc_auc_score
from species_data import SEED, genome_path, load_species
from species_networks import VALIDATION_FOLD, WITH_MANY_SITES

import mus4mc
from mus4mc.engines import open_on_cpu
from mus4mc.model.catalog import SPECIES
from mus4mc.sequence.bases import Codes
from mus4mc_export.data.datasets import DataOptions
from mus4mc_export.training.validation import SCORED_BACKGROUND


def _test_sets(data: Path) -> Iterator[tuple[str, Codes, Codes]]:
    """Yield a name, sites and background. The teachers saw the species with many sites, but not their held-out fold."""
    for name in SPECIES:
        if name == "mouse":
            examples = mouse_examples(data / "mouse_sites/positives.txt", genome_path(data, name))
            yield name, examples.positives, examples.negatives
            continue
        species = load_species(data, name)
        sites, background = species.sites, species.background
        if name in WITH_MANY_SITES:
            sites, background = (sample.where(np.isin(sample.folds, VALIDATION_FOLD)) for sample in (sites, background))
        yield name, sites.windows, background.windows
    run = DataOptions(
        sites=data / "site_calls/ecoli_k12.modifications.gff.gz", genome=data / "site_calls/ecoli_k12.fa.gz"
    )
    examples = run.load(None, SEED)
    yield "Another E. coli K-12 run", examples.positives, examples.negatives


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data: Path) -> None:
    models = {name: mus4mc.load_model(name) for name in SPECIES}
    rows: dict[str, list[str]] = {name: [] for name in ("Model", *models)}
    for tested, sites, background in _test_sets(data):
        some_background = np.random.default_rng(SEED).choice(background, SCORED_BACKGROUND)
        windows = np.concatenate([sites, some_background])
        labels = np.arange(len(windows)) < len(sites)
        rows["Model"].append(tested)
        for name, model in models.items():
            if name == tested:
                rows[name].append(f"**{model.card.validation['auroc']:.3f}**")
            else:
                rows[name].append(f"{roc_auc_score(labels, open_on_cpu(model).score_windows(windows)):.3f}")
    header, *body = (f"| {name} | {' | '.join(cells)} |" for name, cells in rows.items())
    print(header, "|---" * (len(rows["Model"]) + 1) + "|", *body, sep="\n")


if __name__ == "__main__":
    main()
