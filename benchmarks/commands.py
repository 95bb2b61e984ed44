"""Time each job as a command, from Python and the ordinary way, at one size and at ten times that.

    python benchmarks/commands.py DATA runs/
    python benchmarks/commands.py DATA runs/ --only predict

The command's time includes its start-up; the other two run in a warm process. Genomes are indexed already.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pysam

import mus4mc
import ordinary
from mus4mc.inputs.genome import open_genome
from mus4mc.io.reading import read_text
from mus4mc.runtime.resources import worker_count
from mus4mc.sequence.bases import LETTERS, random_windows
from synthetic_genome import write_genome
from timing import command, genome_of, row, seconds, table

_LARGE = 300_000_000
_LONG_SECONDS = 5  # shorter jobs are repeated


class Job(NamedTuple):
    """`source` is the first argument of the subcommand, and of the function of the same name."""

    subcommand: str
    source: Path
    options: dict[str, Any]
    ordinary: Callable[[], object]


class Jobs:
    """Makes the inputs, `scale` times the small size."""

    def __init__(self, data: Path, folder: Path, scale: int) -> None:
        self.data, self.folder, self.scale = data, folder, scale
        self.rng, self.threads = np.random.default_rng(0), worker_count()

    def _save(self, name: str, lines: Iterator[str]) -> Path:
        path = self.folder / f"{self.scale}x-{name}"
        with path.open("w") as file:
            file.writelines(lines)
        return path

    def _copies(self, name: str) -> Path:
        """A real genome, once for each unit of scale."""
        text = read_text(self.data / name)
        return self._save(Path(name).stem, (text.replace(">", f">copy{n}_") for n in range(self.scale)))

    def _places(self, genome: Path, count: int, width: int) -> list[tuple[str, int]]:
        """Starts all over the ten longest contigs, in order, with `width` bases after each."""
        opened = open_genome(genome)
        starts = (np.sort(self.rng.choice(n - 2 * width, count // 10, replace=False)) for n in opened.lengths[:10])
        return [(name, at) for name, own in zip(opened.names, starts, strict=False) for at in (own + width).tolist()]

    def scan(self, genome: Path, name: str = "a.bw", **options: Any) -> Job:
        pysam.faidx(str(genome))
        model = mus4mc.load_model(options.setdefault("model", "mouse"))
        theirs = partial(
            ordinary.scan_to, self.folder / f"b{name}", genome, model, self.threads, options.get("regions")
        )
        return Job("scan", genome, {"output": self.folder / name, **options}, theirs)

    def bacterium(self, name: str = "a.bw", **options: Any) -> Job:
        return self.scan(self._copies("site_calls/mjann.fa.gz"), name, **options)

    def with_model(self, model: str) -> Job:
        return self.scan(genome_of(self.folder, 300_000 * self.scale), model=model)

    def scaffolds(self) -> Job:
        return self.scan(self._copies("mouse_genome/chrY_scaffolds.fa.gz"))

    def yeast(self) -> Job:
        return self.scan(self._copies("species/yeast.fa.gz"), model="yeast")

    def small_contigs(self) -> Job:
        contigs = {f"contig{n}": 1000 for n in range(10_000 * self.scale)}
        return self.scan(write_genome(self.folder / f"{self.scale}x-contigs.fa", contigs))

    def bgzipped(self) -> Job:
        plain = self._copies("mouse_genome/mm10_slices.fa.gz")
        pysam.tabix_compress(str(plain), f"{plain}.gz", force=True)
        return self.scan(Path(f"{plain}.gz"))

    def regions(self) -> Job:
        genome = genome_of(self.folder, _LARGE)
        starts = dict.fromkeys((name, at // 100 * 100) for name, at in self._places(genome, 100_000 * self.scale, 100))
        return self.scan(genome, regions=self._save("r.bed", (f"{name}\t{at}\t{at + 50}\n" for name, at in starts)))

    def predict(self, count: int, model: str) -> Job:
        texts = np.frombuffer(LETTERS.encode(), np.uint8)[random_windows(count * self.scale)].view("S41").ravel()
        path = self._save("w.fa", (f">w{n}\n{text.decode()}\n" for n, text in enumerate(texts.tolist())))
        theirs = partial(ordinary.predict, path, self.folder / "b.tsv", mus4mc.load_model(model), self.threads)
        return Job("predict", path, {"output": self.folder / "a.tsv", "model": model}, theirs)

    def variants(self, name: str) -> Job:
        genome = genome_of(self.folder, _LARGE)
        places = self._places(genome, 100_000 * self.scale, 100)
        with pysam.FastaFile(str(genome)) as fasta:
            bases = [fasta.fetch(contig, at, at + 1).upper() for contig, at in places]
            contigs = "".join(f"##contig=<ID={contig}>\n" for contig in fasta.references)
        header = f"##fileformat=VCFv4.2\n{contigs}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        records = (
            f"{contig}\t{at + 1}\t.\t{base}\t{LETTERS[LETTERS.find(base) - 1]}\t.\t.\t.\n"
            for (contig, at), base in zip(places, bases, strict=True)
        )
        vcf = self._save("v.vcf", iter([header, *records]))
        theirs = partial(ordinary.variants, vcf, genome, self.folder / "b.tsv", mus4mc.load_model(), self.threads)
        return Job("variants", vcf, {"genome": genome, "model": "mouse", "output": self.folder / name}, theirs)

    def summarize(self, name: str, count: int) -> Job:
        genome, track = genome_of(self.folder, _LARGE), self.folder / name
        if not track.exists():
            mus4mc.scan(genome, track, model="mouse")
        places = self._places(genome, count * self.scale, 2000)
        bed = self._save("p.bed", (f"{contig}\t{at}\t{at + 2000}\n" for contig, at in places))
        theirs = partial(ordinary.summarize_text, track, bed, self.folder / "b.tsv")
        return Job("summarize", track, {"regions": bed, "output": self.folder / "a.tsv"}, theirs)


JOBS: dict[str, Callable[[Jobs], Job]] = {
    **{
        f"scan an archaeon (1.7 Mb) to {name[2:]}": partial(Jobs.bacterium, name=name)
        for name in ("a.bw", "a.bedGraph.gz", "a.bed.gz", "a.bed")
    },
    "scan it with the onnxruntime engine": partial(Jobs.bacterium, engine="onnxruntime"),
    **{
        f"scan 0.3 Mb with {model}": partial(Jobs.with_model, model=model)
        for model in ("multiscale", "mus4mcpred", "deep5hmc")
    },
    "scan chrY scaffolds (0.8 Mb)": Jobs.scaffolds,
    "scan 10,000 contigs of 1 kb": Jobs.small_contigs,
    "scan bgzipped mouse sequence (24 Mb)": Jobs.bgzipped,
    "scan the yeast genome (12 Mb)": Jobs.yeast,
    "scan 100,000 regions of 50 bases": Jobs.regions,
    "predict 1,000,000 windows": partial(Jobs.predict, count=1_000_000, model="mouse"),
    **{
        f"predict 100,000 windows with {model}": partial(Jobs.predict, count=100_000, model=model)
        for model in ("multiscale", "mus4mcpred", "deep5hmc")
    },
    "variants, 100,000 SNVs to a table": partial(Jobs.variants, name="a.tsv"),
    "variants, 100,000 SNVs to VCF": partial(Jobs.variants, name="a.vcf"),
    "summarize 5,000 promoters, bedGraph.gz": partial(Jobs.summarize, name="whole.bg.gz", count=5000),
}


def measure(job: Job) -> list[float]:
    words = [word for name, value in job.options.items() for word in (f"--{name}", value)]
    from_python = partial(getattr(mus4mc, job.subcommand), job.source, **job.options)
    as_command = partial(command, job.subcommand, job.source, *words)
    if (first := as_command().seconds) > _LONG_SECONDS:
        return [first, seconds(from_python, 1), seconds(job.ordinary, 1)]
    return [as_command(repeats=3).seconds, seconds(from_python), seconds(job.ordinary, 1)]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=Path)
@click.option("--only", default="", help="Run only the jobs whose name has these words.")
@click.option("--scale", "scales", multiple=True, default=(1, 10), show_default=True)
def main(data: Path, folder: Path, only: str, scales: tuple[int, ...]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    ways = ("Command", "Python", "Ordinary")
    table("Seconds", "Job", *(f"{way}, {scale}x" for scale in scales for way in ways))
    for name, make in JOBS.items():
        if only in name:
            row(name, *(time for scale in scales for time in measure(make(Jobs(data, folder, scale)))))


if __name__ == "__main__":
    main()
