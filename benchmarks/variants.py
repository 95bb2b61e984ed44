"""Time `variants` beside `bcftools view`, and measure its memory on wide files and long alleles.

    python benchmarks/variants.py runs/

Times include start-up. `bcftools view` only copies our result, in the same format. Memory is the peak resident
size, less that of the same command on one record.
"""

import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import numpy as np
import pysam

from mus4mc.sequence.bases import LETTERS
from timing import Run, command, genome_of, row, seconds, table

_GENOME_BASES = 300_000_000
_CONTIGS_USED = 10
_SAMPLES = 2000
_INSERTED_BASES = 6000
_OUTPUTS = {"VCF": ("a.vcf",), "table": ("a.tsv",), "`--per-allele`": ("a.tsv", "--per-allele")}


def _places(genome: Path, count: int) -> Iterator[tuple[str, int, str]]:
    """Yield the contig, position and base of places spread over the longest contigs, in order."""
    rng = np.random.default_rng(0)
    with pysam.FastaFile(str(genome)) as fasta:
        for contig in fasta.references[: min(count, _CONTIGS_USED)]:
            sequence = fasta.fetch(contig).upper()
            known = np.flatnonzero(np.frombuffer(sequence.encode(), np.uint8) != ord("N"))
            for at in np.sort(rng.choice(known, max(count // _CONTIGS_USED, 1), replace=False)).tolist():
                yield contig, at + 1, sequence[at]


def _write_vcf(path: Path, genome: Path, records: Iterable[str], samples: int = 0) -> Path:
    with pysam.FastaFile(str(genome)) as fasta, path.open("w") as file:
        file.write('##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n')
        file.writelines(f"##contig=<ID={contig}>\n" for contig in fasta.references)
        more_columns = ["FORMAT", *(f"sample{n}" for n in range(samples))] if samples else []
        file.write("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO", *more_columns]) + "\n")
        file.writelines(records)
    return path


def snvs(path: Path, genome: Path, count: int, samples: int = 0) -> Path:
    genotypes = np.random.default_rng(0).choice(["0/0", "0/1", "1/1"], samples, p=[0.8, 0.15, 0.05])
    line_end = "\t".join(["", "GT", *genotypes]) + "\n" if samples else "\n"
    records = (
        f"{contig}\t{position}\t.\t{base}\t{LETTERS[LETTERS.index(base) - 1]}\t.\t.\t.{line_end}"
        for contig, position, base in _places(genome, count)
    )
    return _write_vcf(path, genome, records, samples)


def insertions(path: Path, genome: Path, count: int, length: int) -> Path:
    rng = np.random.default_rng(0)
    records = (
        f"{contig}\t{position}\t.\t{base}\t{base}{''.join(rng.choice(list(LETTERS), length))}\t.\t.\t.\n"
        for contig, position, base in _places(genome, count)
    )
    return _write_vcf(path, genome, records)


def annotate(vcf: Path, genome: Path, output: Path, *options: object, repeats: int = 1) -> Run:
    return command("variants", vcf, "--genome", genome, "--model", "mouse", "-o", output, *options, repeats=repeats)


def copy_with_bcftools(vcf: Path, repeats: int) -> float:
    words = ["bcftools", "view", "-O", "z" if vcf.suffix == ".gz" else "v", "-o", f"{vcf}.copy", str(vcf)]
    taken = seconds(lambda: subprocess.run(words, check=True), repeats)
    Path(f"{vcf}.copy").unlink()
    return taken


def speed(folder: Path, genome: Path, count: int) -> None:
    vcf = snvs(folder / "snvs.vcf", genome, count)
    table(f"Seconds for {count:,} SNVs", "Output", "mus4mc", "On one core", "`bcftools view` copies it", "MB")
    for title, (name, *options) in _OUTPUTS.items():
        output = folder / name
        one_core = annotate(vcf, genome, output, *options, "--workers", 1).seconds
        ours = annotate(vcf, genome, output, *options, repeats=3).seconds
        theirs = copy_with_bcftools(output, 3) if output.suffix == ".vcf" and shutil.which("bcftools") else ""
        row(title, ours, one_core, theirs, output.stat().st_size / 1e6)
        output.unlink()


def memory(folder: Path, genome: Path, idle: dict[str, float], wide_records: int) -> None:
    table("MB of memory above idle (and of output)", "Input", "MB", *_OUTPUTS)

    def measure(title: str, vcf: Path) -> None:
        cells = []
        for output_title, (name, *options) in _OUTPUTS.items():
            added = annotate(vcf, genome, folder / name, *options).megabytes - idle[output_title]
            cells.append(f"{added:.0f} ({(folder / name).stat().st_size / 1e6:,.1f})")
            (folder / name).unlink()
        row(title, vcf.stat().st_size / 1e6, *cells)
        vcf.unlink()

    for count in (wide_records, 10 * wide_records):
        measure(f"{count:,} SNVs of {_SAMPLES:,} samples", snvs(folder / "wide.vcf", genome, count, _SAMPLES))
    for count, length in ((50, _INSERTED_BASES // 2), (50, _INSERTED_BASES), (500, _INSERTED_BASES)):
        measure(f"{count} insertions of {length:,} bases", insertions(folder / "long.vcf", genome, count, length))


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--snvs", "snv_count", default=1_000_000, show_default=True, help="For the timings.")
@click.option("--wide-records", default=10_000, show_default=True, help="Of the smaller file with many samples.")
def main(folder: Path, snv_count: int, wide_records: int) -> None:
    genome = genome_of(folder, _GENOME_BASES)
    one_record = snvs(folder / "one.vcf", genome, 1)
    idle = {}
    for title, (name, *options) in _OUTPUTS.items():
        annotate(one_record, genome, folder / name, *options)  # indexes the genome and compiles the kernels
        idle[title] = annotate(one_record, genome, folder / name, *options).megabytes
    speed(folder, genome, snv_count)
    memory(folder, genome, idle, wide_records)


if __name__ == "__main__":
    main()
