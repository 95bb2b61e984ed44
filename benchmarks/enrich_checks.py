"""Check `enrich` on real mouse sequence: the CpG islands, and how often the interval covers 1 for random regions.

python benchmarks/enrich_checks.py DATA runs/
"""

from pathlib import Path

import click
import numpy as np

import mus4mc
from mus4mc.inputs.genome import open_genome
from mus4mc.inputs.intervals import read_intervals
from timing import row, table

SLICES = "mouse_genome/mm10_slices.fa.gz"
_ISLANDS = "mouse_genome/mm10.cpgIslandExt.bed.gz"


def write_islands(data: Path, path: Path) -> Path:
    """Move mm10's islands on to the slices, whose names are their places in it, from 1: chr1:1001-2000."""
    islands, lines = list(read_intervals(data / _ISLANDS)), []
    for name in open_genome(data / SLICES).names:
        chromosome, span = name.split(":")
        first, last = map(int, span.split("-"))
        inside = [i for i in islands if i.contig == chromosome and first <= i.start + 1 and i.end <= last]
        lines += [f"{name}\t{island.start - first + 1}\t{island.end - first + 1}\n" for island in inside]
    path.write_text("".join(lines))
    return path


def coverage(genome: Path, folder: Path, sets: int, regions: int, length: int) -> float:
    """Return the share of random sets of regions whose interval holds 1."""
    opened, rng = open_genome(genome), np.random.default_rng([regions, length])
    room = (opened.lengths - length).clip(0)
    paths = [folder / f"random{number}.bed" for number in range(sets)]
    for path in paths:
        contigs = rng.choice(len(room), regions, p=room / room.sum())
        places = zip(contigs, rng.integers(0, room[contigs]), strict=True)
        path.write_text("".join(f"{opened.names[contig]}\t{at}\t{at + length}\n" for contig, at in places))
    bounds = np.array([(result.low, result.high) for result in mus4mc.enrich(genome, paths)], float)
    return float(np.mean((bounds[:, 0] <= 1) & (bounds[:, 1] >= 1)))


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=Path)
@click.option("--sets", default=500, show_default=True)
def main(data: Path, folder: Path, sets: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    islands = write_islands(data, folder / "cpg_islands.bed")
    mus4mc.enrich(data / SLICES, islands, "-", masked=True, plot=folder / "enrich.png")
    table(f"Percent of {sets} random sets whose interval holds 1", "Regions in a set", "Of 200 bases", "Of 2,000")
    for regions in (3, 10, 30, 300):
        row(regions, *(100 * coverage(data / SLICES, folder, sets, regions, length) for length in (200, 2000)))


if __name__ == "__main__":
    main()
