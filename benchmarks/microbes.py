"""Time `motifs`, and the memory of the commands that read a whole-genome pileup.

    python benchmarks/microbes.py FOLDER [--data DATA]

The alternative is a regular expression in Python, which can count known motifs but cannot find one.
"""

import re
from pathlib import Path

import click
import numpy as np
import polars

from mus4mc.analysis.motif_letters import Motif
from mus4mc.inputs.cytosines import iter_cytosines
from mus4mc.inputs.genome import Genome, open_genome
from mus4mc.sequence.bases import LETTERS
from mus4mc.sequence.stretches import split_key, whole_contigs
from timing import command, row, seconds, table

PLANTED = ["CCGG:1", "CGCGCNY:1", "CCWGG:2", "GATC:4", "GGNCC:4", "GCANNNNNNNTGC:2"]
AS_EXPRESSION = str.maketrans({"N": ".", "W": "[AT]", "Y": "[CT]"})


def write_run(folder: Path, bases: int) -> tuple[Path, Path]:
    """Return a random genome, and a bedMethyl file of all its cytosines with 80% of the planted sites modified."""
    fasta, pileup = folder / f"microbe-{bases}.fa", folder / f"microbe-{bases}.bed"
    if pileup.exists():
        return fasta, pileup
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    letters = rng.choice(np.frombuffer(LETTERS.encode(), np.uint8), bases)
    fasta.write_bytes(b">chromosome\n" + letters.tobytes() + b"\n")
    genome = open_genome(fasta)
    with pileup.with_suffix(".part").open("wb") as file:
        for sites in iter_cytosines(genome, whole_contigs(genome.lengths)):
            planted = np.any([Motif.parse(text).matches_at(sites.codes, sites.starts) for text in PLANTED], axis=0)
            modified = rng.random(len(planted)) < np.where(planted, 0.8, 0.005)
            _, start = split_key(sites.keys)
            place = {"contig": "chromosome", "start": start, "end": start + 1, "code": 21839, "score": 30}
            look = {"strand": np.where(sites.signs > 0, "+", "-"), "from": start, "to": start + 1, "colour": "255,0,0"}
            rows = polars.DataFrame(place | look | {"coverage": 30, "percent": 90.0 * modified})
            rows.write_csv(file, separator="\t", include_header=False)
    pileup.with_suffix(".part").rename(pileup)
    return fasta, pileup


def count_with_expressions(genome: Genome, pileup: Path) -> list[int]:
    """Count each planted motif's calls, as a user's own script would."""
    with pileup.open() as lines:
        called = {(int(cells[1]), cells[5]) for cells in map(str.split, lines) if float(cells[10]) >= 50}
    forward = "".join(genome.source.read_text().split("\n")[1:])
    backward = forward.translate(str.maketrans("ACGT", "TGCA"))[::-1]
    counts = []
    for motif in map(Motif.parse, PLANTED):
        expression, offset = re.compile(f"(?={motif.letters.translate(AS_EXPRESSION)})"), motif.position - 1
        sites = [(match.start() + offset, "+") for match in expression.finditer(forward)]
        sites += [(len(forward) - 1 - match.start() - offset, "-") for match in expression.finditer(backward)]
        counts.append(len(called.intersection(sites)))
    return counts


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="The public data, for three real runs.")
@click.option("--bases", default=10_000_000, show_default=True, help="Half as many are rows of the pileup.")
def main(folder: Path, data: Path | None, bases: int) -> None:
    table("Motifs", "Task", "Seconds", "Peak MB")
    for organism in ("mbovis", "mjann", "ecoli_k12") if data else ():
        run = f"{data}/site_calls/{organism}"
        row(
            f"Find, {organism}",
            *command("motifs", f"{run}.modifications.gff.gz", "--genome", f"{run}.fa.gz", repeats=3),
        )

    small_fasta, small_pileup = write_run(folder, 20_000)
    fasta, pileup = write_run(folder, bases)
    known = [word for motif in PLANTED for word in ("--motif", motif)]
    size = f"{bases // 2:,} rows"
    row("Find six, 10,000 rows", *command("motifs", small_pileup, "--genome", small_fasta))
    row(f"Find six, {size}", *command("motifs", pileup, "--genome", fasta))
    row(f"Count six, {size}", *command("motifs", pileup, "--genome", fasta, *known))
    genome = open_genome(fasta)
    row(f"Count six with regular expressions, {size}", seconds(lambda: count_with_expressions(genome, pileup), 1), "")
    evaluate = ["evaluate", "--model", "mouse", "--device", "cpu"]
    row("evaluate, 10,000 rows", *command(*evaluate, "--sites", small_pileup, "--genome", small_fasta, repeats=2))
    row(f"evaluate, {size}", *command(*evaluate, "--sites", pileup, "--genome", fasta))


if __name__ == "__main__":
    main()
