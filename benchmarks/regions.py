"""Time `summarize` beside figwig with NumPy, and `enrich` beside a scan that writes only the calls.

python benchmarks/regions.py runs/
python benchmarks/regions.py runs/ --bases 2728222451      # the size of mm39; needs 10 GB of disk

A command's time includes its start-up, and so does the figwig script's. The track is in the page cache.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import click
import numpy as np

import figwig_summarize
import mus4mc
from mus4mc.inputs.genome import open_genome
from mus4mc.runtime.resources import worker_count
from timing import command, genome_of, row, seconds, table

_MODEL = "mouse"
_PROMOTER_WIDTH = 2000


def write_promoters(genome: Path, count: int, path: Path) -> Path:
    """Scatter windows evenly at random, and write them in the genome's order."""
    opened, rng = open_genome(genome), np.random.default_rng(0)
    room = (opened.lengths - _PROMOTER_WIDTH).clip(0)
    contigs = rng.choice(len(room), count, p=room / room.sum())
    places = sorted(zip(contigs.tolist(), rng.integers(0, room[contigs]).tolist(), strict=True))
    path.write_text("".join(f"{opened.names[contig]}\t{at}\t{at + _PROMOTER_WIDTH}\n" for contig, at in places))
    return path


def check_same_numbers(ours: Path, theirs: Path) -> None:
    load = partial(np.genfromtxt, delimiter="\t", missing_values="NA")
    np.testing.assert_allclose(load(ours, skip_header=1, usecols=range(5, 9)), load(theirs)[:, 3:], atol=1e-5)


def time_summarize(genome: Path, promoters: Path, folder: Path) -> None:
    track, ours, theirs = folder / "regions.bw", folder / "ours.tsv", folder / "figwig.tsv"
    threshold, threads = mus4mc.scan(genome, track, model=_MODEL).threshold, worker_count()
    in_python = seconds(partial(mus4mc.summarize, track, promoters, ours))
    as_command = command("summarize", track, "--regions", promoters, "-o", ours, repeats=3).seconds

    title = f"Seconds to summarise promoters of a {track.stat().st_size / 1e6:,.0f} MB bigWig"
    table(title, "", "From Python", "Times ours", "As a command", "Times ours")
    row("summarize", in_python, 1, as_command, 1)
    for way in figwig_summarize.WAYS:
        arguments = (way, track, promoters, theirs, threshold, threads)
        script = [sys.executable, figwig_summarize.__file__, *map(str, arguments)]
        their_function = seconds(partial(figwig_summarize.summarize, *arguments))
        their_script = seconds(partial(subprocess.run, script, check=True))
        name = f"figwig with NumPy, {way}"
        row(name, their_function, their_function / in_python, their_script, their_script / as_command)
        check_same_numbers(ours, theirs)
    track.unlink()


def time_enrich(genome: Path, promoters: Path, folder: Path) -> None:
    jobs: dict[str, list[object]] = {
        "scan --calls": ["scan", genome, "--calls", folder / "calls.bed.gz"],
        "enrich, promoters": ["enrich", genome, "--regions", promoters],
        "enrich, promoters and --masked": ["enrich", genome, "--regions", promoters, "--masked"],
    }
    table("One pass over the genome", "", "Seconds", "Times the scan's", "Peak MB")
    runs = {name: command(*words, "--model", _MODEL, repeats=3) for name, words in jobs.items()}
    for name, run in runs.items():
        row(name, run.seconds, run.seconds / runs["scan --calls"].seconds, run.megabytes)


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--bases", default=300_000_000, show_default=True)
@click.option("--promoters", "count", default=50_000, show_default=True)
def main(folder: Path, bases: int, count: int) -> None:
    genome = genome_of(folder, bases)
    promoters = write_promoters(genome, count, folder / "promoters.bed")
    print(f"{count:,} promoters of {_PROMOTER_WIDTH:,} bases, in {bases:,} bases")
    time_summarize(genome, promoters, folder)
    time_enrich(genome, promoters, folder)


if __name__ == "__main__":
    main()
