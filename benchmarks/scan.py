"""Time each stage of a scan and the whole command, beside the ordinary way.

python benchmarks/scan.py runs/                      # an mm39-sized genome: 25 GB of disk
python benchmarks/scan.py runs/ --bases 100000000
"""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import click
import numpy as np

import mus4mc
import ordinary
from mus4mc.engines import open_on_cpu
from mus4mc.inputs.genome import open_genome
from mus4mc.runtime.resources import worker_count
from mus4mc.sequence.bases import FLANK
from mus4mc.sequence.sites import Filters, find_sites
from mus4mc.tracks import Output
from mus4mc.tracks.records import Contigs, Records
from synthetic_genome import MM39_BASES
from timing import command, genome_of, row, seconds, table

_SAMPLE_BASES, _COMPARED_BASES = 30_000_000, 500_000_000
_MODEL = "mouse"


def stages(folder: Path) -> None:
    genome, model = open_genome(genome_of(folder, _SAMPLE_BASES)), mus4mc.load_model()
    stretch = np.array([0]), np.array([500_000 - FLANK]), np.array([1_500_000 + FLANK])
    text = genome.fetch(*stretch)
    sites, (positions, windows) = find_sites(text, np.array([0]), Filters()), ordinary.windows_of(text[0])
    engine, contigs = open_on_cpu(model), Contigs(genome.names, genome.lengths)
    scores = engine.score(sites.codes, sites.starts)
    records = Records(np.array([0]), sites.borders, sites.positions, sites.positions + 1, scores, sites.strands)
    scored, lengths = [("chr1", positions, scores / 1000)], {"chr1": int(genome.lengths[0])}
    bigwig, bedgraph = (Output.named(name).encoder(contigs) for name in ("a.bw", "a.bg.gz"))
    pairs = {
        "read (pysam in both)": (lambda: genome.fetch(*stretch),) * 2,
        "find sites; NumPy windows": (
            lambda: find_sites(text, np.array([0]), Filters()),
            lambda: ordinary.windows_of(text[0]),
        ),
        "score; ONNX Runtime": (
            lambda: engine.score(sites.codes, sites.starts),
            lambda: ordinary.score(model, windows, 1),
        ),
        "bigWig; figwig": (lambda: bigwig(records), lambda: ordinary.write_figwig(folder / "b.bw", lengths, scored, 1)),
        "bedGraph.gz and index; pysam": (
            lambda: bedgraph(records),
            lambda: ordinary.write_text(folder / "b.bg.gz", iter(scored)),
        ),
    }
    table("Million sites a second on one thread", "Stage; ordinary way", "mus4mc", "Ordinary", "Ratio")
    for name, pair in pairs.items():
        ours, theirs = (len(scores) / seconds(work, 5) / 1e6 for work in pair)
        row(name, ours, theirs, ours / theirs)


def beside_figwig(folder: Path) -> None:
    """Our whole command, against figwig writing the same values from memory in a warm process."""
    genome, threads = genome_of(folder, _COMPARED_BASES), worker_count()
    opened = open_genome(genome)
    lengths = dict(zip(opened.names, opened.lengths.tolist(), strict=True))
    scored = []
    for name in lengths:
        sites = mus4mc.scores(genome, name, model=_MODEL)
        scored.append((name, sites.positions, sites.probabilities.astype(np.float32)))
    count = sum(len(positions) for _, positions, _ in scored)
    ordinary.write_figwig(folder / "b.bw", lengths, scored[-1:], threads)  # it compiles its kernels

    def scan_to(path: Path) -> None:
        command("scan", genome, "-o", path, "--model", _MODEL)

    def figwig_with(zooms: int) -> Callable[[Path], None]:
        return lambda path: ordinary.write_figwig(path, lengths, scored, threads, zooms)

    table(f"{count:,} sites", "Job", "Seconds", "Million sites a second", "Output GB", "Peak disk over output")
    for job, name, write in (
        ("Whole scan to bigWig", "a.bw", scan_to),
        ("figwig, only writing", "a.bw", figwig_with(10)),
        ("figwig, only writing, no zoom levels", "a.bw", figwig_with(0)),
        ("Whole scan to bedGraph.gz", "a.bedGraph.gz", scan_to),
    ):
        runs = [_timed_with_disk(write, folder / name) for _ in range(3)]
        elapsed, size, peak = sorted(runs)[1]
        row(job, elapsed, count / elapsed / 1e6, size / 1e9, peak / size)


def _timed_with_disk(write: Callable[[Path], None], path: Path) -> tuple[float, int, int]:
    """Return the seconds, the output's size, and the most disk that was in use beyond what was before."""
    os.sync()
    before = least = shutil.disk_usage(path.parent).free
    with ThreadPoolExecutor(1) as pool:
        timed = pool.submit(seconds, lambda: write(path), 1)
        while wait([timed], 0.02).not_done:
            least = min(least, shutil.disk_usage(path.parent).free)
    size = path.stat().st_size
    path.unlink()
    return timed.result(), size, before - least


def ordinary_rates(folder: Path) -> dict[str, float]:
    """Time the ordinary ways on a sample, where they take seconds and not hours."""
    genome, model, threads = genome_of(folder, _SAMPLE_BASES), mus4mc.load_model(_MODEL), worker_count()
    sites = sum(len(positions) for _, positions, _ in ordinary.scan(genome, model, threads))
    rates = {}
    for name in ("b.bw", "b.bg.gz"):
        elapsed = seconds(partial(ordinary.scan_to, folder / name, genome, model, threads), 1)
        rates[f"the ordinary scan to {name[2:]}"] = sites / elapsed / 1e6
    return rates


def promoters(genome: Path, folder: Path) -> Path:
    """Write 50,000 regions of 2 kb, from all over the genome and in no order."""
    opened, rng = open_genome(genome), np.random.default_rng(0)
    contigs = rng.choice(len(opened.names), 50_000, p=opened.lengths / opened.lengths.sum())
    rows = zip(contigs, rng.integers(opened.lengths[contigs]), strict=True)
    (path := folder / "promoters.bed").write_text("".join(f"{opened.names[n]}\t{at}\t{at + 2000}\n" for n, at in rows))
    return path


def whole_command(folder: Path, bases: int) -> None:
    genome, small = genome_of(folder, bases), genome_of(folder, 50_000)
    table("Whole commands", "Job", "Seconds", "Million sites a second", "Peak MB", "Output GB")
    row("--help", command("--help", repeats=5).seconds, "", "", "")
    row("50 kb to bigWig", command("scan", small, "-o", folder / "a.bw", repeats=5).seconds, "", "", "")
    genome.touch()
    row("check and index the genome, first time only", seconds(lambda: open_genome(genome), 1), "", "", "")
    for output in (folder / "a.bw", folder / "a.bedGraph.gz"):
        os.sync()
        run = command("scan", genome, "-o", output, "--model", _MODEL)
        sites = json.loads(Path(f"{output}.json").read_text())["sites_scored"]
        size = output.stat().st_size / 1e9
        row(f"{sites:,} sites to {output.name[2:]}", run.seconds, sites / run.seconds / 1e6, run.megabytes, size)
        if output.suffix == ".bw":
            summary = command("summarize", output, "--regions", promoters(genome, folder))
            row("summarize 50,000 promoters on it", summary.seconds, "", summary.megabytes, "")
        output.unlink()
    for name, rate in ordinary_rates(folder).items():
        row(f"{name} ({_SAMPLE_BASES // 10**6} Mb)", "", rate, "", "")


def job_array(folder: Path, bases: int) -> None:
    work, output = folder / "work", folder / "array.bw"
    shutil.rmtree(work, ignore_errors=True)
    table("A job array of 1,000 tasks to bigWig", "Step", "Seconds")
    options = ("-o", output, "--model", _MODEL, "--work", work, "--tasks", 1000)
    row("plan", command("plan", genome_of(folder, bases), *options).seconds)
    row("one task, start-up included", command("work", work, "--task", 1).seconds)
    with ThreadPoolExecutor(worker_count()) as pool:
        list(pool.map(lambda task: mus4mc.work(work, task, workers=1), range(1, mus4mc.status(work).tasks + 1)))
    pieces, joined = sorted((work / "pieces").iterdir()), folder / "cat.out"

    def cat(then_sync: bool) -> None:
        with joined.open("wb") as file:
            subprocess.run(["cat", *pieces], stdout=file, check=True)
            if then_sync:
                os.fsync(file.fileno())

    for then_sync in (False, True):
        os.sync()
        row("cat of the pieces" + ", then fsync" * then_sync, seconds(lambda: cat(then_sync), 1))  # noqa: B023
        joined.unlink()
    os.sync()
    row("merge", command("merge", work).seconds)
    output.unlink()


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--bases", default=MM39_BASES, show_default=True)
@click.option("--only", type=click.Choice(["stages", "figwig", "command", "array"]))
def main(folder: Path, bases: int, only: str | None) -> None:
    if only in (None, "stages"):
        stages(folder)
    if only in (None, "figwig"):
        beside_figwig(folder)
    if only in (None, "command"):
        whole_command(folder, bases)
    if only in (None, "array"):
        job_array(folder, bases)


if __name__ == "__main__":
    main()
