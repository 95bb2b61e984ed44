"""Time the choice of a model, and a scan with defaults, on the real genomes of DATA (docs/data.md lists it).

python benchmarks/models.py DATA runs/models
"""

import json
from functools import partial
from pathlib import Path

import click

import mus4mc
from mus4mc.inputs.genome import open_genome
from mus4mc.model.catalog import SPECIES
from mus4mc.model.choosing import model_for
from timing import command, row, seconds, table


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=Path)
def main(data: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    columns = "Genome", "Mb", "Model", "Choosing (s)", "Sites", "Called", "Scan (s)", "MB", "Scan with `mouse` (s)"
    table("Each genome to bigWig, with defaults, once it is indexed", *columns)
    track = folder / "a.bw"
    for path in (data / f"species/{species}.fa.gz" for species in SPECIES if species != "mouse"):
        genome = open_genome(path)
        name = model_for(genome, None).name
        choosing = seconds(partial(model_for, genome, None)) - seconds(partial(mus4mc.load_model, name))
        with_mouse = command("scan", path, "-o", track, "--model", "mouse", repeats=3)
        scan = command("scan", path, "-o", track, repeats=3)
        summary = json.loads(Path(f"{track}.json").read_bytes())
        counts = f"{summary['sites_scored']:,}", f"{summary['share_called']:.2%}"
        row(path.name, genome.lengths.sum() / 1e6, name, choosing, *counts, *scan, with_mouse.seconds)


if __name__ == "__main__":
    main()
