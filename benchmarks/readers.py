"""Time the readers of large tables and `predict`, and measure the memory that they add.

    python benchmarks/readers.py runs/
    python benchmarks/readers.py runs/ --scale 10      # needs 12 GB of disk, and leaves out the ordinary way

Added memory is a command's peak, less its peak on a tiny input of the same kind.
"""

from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas
import polars
from isal import igzip

import mus4mc
import ordinary
from mus4mc.inputs.calls import CallFilters, read_calls
from mus4mc.inputs.genome import open_genome
from mus4mc.runtime.resources import worker_count
from mus4mc.sequence.bases import LETTERS, random_windows
from timing import command, row, seconds, table

_ROWS_AT_ONCE = 1_000_000
_LETTER_OF_CODE = np.frombuffer(LETTERS.encode(), np.uint8)


def write_bedmethyl(folder: Path, rows: int) -> tuple[Path, Path]:
    """Return a bedMethyl with a 4mC row for every cytosine of a random genome, CTAG modified, and that genome."""
    calls, genome = folder / f"calls-{rows}.bed", folder / f"calls-{rows}.fa"
    if calls.exists():
        return calls, genome
    rng, length = np.random.default_rng(0), 2 * min(rows, _ROWS_AT_ONCE)
    with calls.with_suffix(".part").open("wb") as bed, genome.open("wb") as fasta:
        for number in range(max(rows // _ROWS_AT_ONCE, 1)):
            letters, name = rng.choice(_LETTER_OF_CODE, length), f"NC_{number:06}.1"
            fasta.write(f">{name}\n".encode() + letters.tobytes() + b"\n")
            is_motif = np.zeros(length, bool)
            motif_starts = np.flatnonzero(np.lib.stride_tricks.sliding_window_view(letters, 4).view("S4") == b"CTAG")
            is_motif[motif_starts] = is_motif[motif_starts + 3] = True
            starts = np.flatnonzero((letters == ord("C")) | (letters == ord("G")))
            coverage = rng.poisson(40, len(starts)) + 1
            modified = rng.binomial(coverage, np.where(is_motif[starts], 0.9, 0.01))
            strands = polars.Series(["-", "+"]).gather((letters[starts] == ord("C")).astype(int))
            columns = [name, starts, starts + 1, 21839, coverage, strands, starts, starts + 1, "255,0,0", coverage]
            columns += [100 * modified / coverage, modified, coverage - modified, 0, 0, 0, 0, 0]
            frame = polars.DataFrame({str(place): column for place, column in enumerate(columns)})
            frame.write_csv(bed, include_header=False, separator="\t", float_precision=2)
    return calls.with_suffix(".part").rename(calls), genome


def write_windows(folder: Path, count: int) -> Path:
    path = folder / f"windows-{count}.fa"
    if not path.exists():
        with path.with_suffix(".part").open("wb") as file:
            for first in range(0, count, _ROWS_AT_ONCE):
                windows = _LETTER_OF_CODE[random_windows(min(count, _ROWS_AT_ONCE), first)].view("S41").ravel()
                file.write(b"".join(b">w%d\n%b\n" % record for record in enumerate(windows.tolist(), first)))
        path.with_suffix(".part").rename(path)
    return path


def _with_pandas(calls: Path) -> None:
    frame = pandas.read_csv(calls, sep="\t", header=None, usecols=[0, 1, 3, 5, 9, 10], dtype={0: str, 3: str})
    frame[(frame[3] == "21839") & (frame[9] >= 10) & (frame[10] >= 50)].sort_values([0, 1])


def _refuse_endless_line(folder: Path) -> float:
    """Return the seconds that `predict` takes to refuse a gzip of one line of 8 GB."""
    path = folder / "endless.gz"
    path.write_bytes(igzip.compress(b"ACGT" * 2_000_000) * 1000)

    def attempt() -> None:
        try:
            mus4mc.predict(path)
        except mus4mc.Mus4mcError as error:
            assert "limit" in str(error), error

    return seconds(attempt, 1)


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--scale", default=1, show_default=True, help="Times 5 million rows and 10 million windows.")
def main(folder: Path, scale: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    table("Readers", "Job", "Seconds", "Ordinary way, seconds", "Added MB")

    def motifs(calls: Path, genome: Path) -> float:
        open_genome(genome)
        return command("motifs", calls, "--genome", genome, "--motif", "CTAG:1").megabytes

    rows = 5_000_000 * scale
    calls, genome = write_bedmethyl(folder, rows)
    idle_megabytes = [motifs(*write_bedmethyl(folder, 10_000)) for _ in range(2)][-1]  # the first compiles
    added = motifs(calls, genome) - idle_megabytes
    ours = seconds(partial(read_calls, calls, open_genome(genome), CallFilters()), 1)
    theirs = seconds(partial(_with_pandas, calls), 1) if scale == 1 else "not run"
    row(f"Read a bedMethyl of {rows:,} rows (memory: all of `motifs`)", ours, theirs, added)

    count, output = 10_000_000 * scale, folder / "predictions.tsv"
    idle = [command("predict", write_windows(folder, 10), "-o", output) for _ in range(2)][-1]
    windows = write_windows(folder, count)
    run = command("predict", windows, "-o", output)
    plainly = partial(ordinary.predict, windows, output, mus4mc.load_model("mouse"), worker_count())
    theirs = seconds(plainly, 1) if scale == 1 else "not run"
    row(f"The `predict` command on {count:,} windows", run.seconds, theirs, run.megabytes - idle.megabytes)
    row("Refuse a gzip of one 8 GB line", _refuse_endless_line(folder), "", "")


if __name__ == "__main__":
    main()
