"""Time `--calls x.bb` and `view`: python benchmarks/browser.py FOLDER [--bases N] [--genes N]."""

import argparse
from pathlib import Path
from urllib.request import urlopen

import pybigtools

import mus4mc
from mus4mc.inputs.genome import open_genome
from timing import command, genome_of, row, seconds, table

_EXONS_PER_GENE = 10


def write_genes(path: Path, contig: str, length: int, genes: int) -> Path:
    with path.open("w") as file:
        for gene in range(genes):
            start = 1 + gene * (length - 10_000) // genes
            names = f'gene_id "G{gene}"; transcript_id "T{gene}"; gene_name "Gene{gene}";'
            file.write(f"{contig}\tx\ttranscript\t{start}\t{start + 9199}\t.\t+\t.\t{names}\n")
            for exon_start in range(start, start + 1000 * _EXONS_PER_GENE, 1000):
                file.write(f"{contig}\tx\texon\t{exon_start}\t{exon_start + 199}\t.\t+\t.\t{names}\n")
    return path


def convert_with_pybigtools(bed: Path, lengths: dict[str, int]) -> None:
    with bed.open() as file:
        cells = (line.rstrip("\n").split("\t", 3) for line in file)
        rows = ((name, int(start), int(end), rest) for name, start, end, rest in cells)
        pybigtools.open(str(bed.with_name("converted.bb")), "w").write(lengths, rows)


def time_calls(folder: Path, genome: Path, lengths: dict[str, int]) -> None:
    table("Calls as bigBed", "Way", "Seconds", "Peak MB")
    scan = ("scan", genome, "--model", "mouse", "--calls")
    as_bed = command(*scan, folder / "calls.bed", repeats=2)
    row("`--calls x.bed`", *as_bed)
    row("`--calls x.bb`", *command(*scan, folder / "calls.bb"))
    conversion = seconds(lambda: convert_with_pybigtools(folder / "calls.bed", lengths), 1)
    row("`--calls x.bed`, then pybigtools", as_bed.seconds + conversion, "")


def time_view(folder: Path, genome: Path, lengths: dict[str, int], genes: int) -> None:
    table("view", "Step", "Seconds")
    contig, length = next(iter(lengths.items()))
    tracks = [folder / "calls.bb", folder / "density.bw", write_genes(folder / "genes.gtf", contig, length, genes)]

    mus4mc.scan(genome, density=tracks[1], model="mouse")

    def start(chosen: list[Path]) -> None:
        with mus4mc.view(chosen, genome):
            pass

    row("Start", seconds(lambda: start(tracks[:2])))
    row(f"Start with a GTF of {genes * (_EXONS_PER_GENE + 1):,} rows", seconds(lambda: start(tracks), 1))
    with mus4mc.view(tracks, genome) as viewer:
        whole = f"contig=all&start=0&end=0&bases_per_pixel={sum(lengths.values()) / 1200}"
        questions = {"Calls of the whole genome": f"shapes?track=0&{whole}", "Find a gene": "find?text=gene7"}
        for title, address in questions.items():
            row(title, seconds(lambda address=address: urlopen(viewer.url + address).read()))  # type: ignore[misc]
    row(
        "`--write`, with an assembly hub",
        command("view", *tracks[:2], "--genome", genome, "--write", folder / "site")[0],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bases", type=int, default=200_000_000)
    parser.add_argument("--genes", type=int, default=50_000)
    chosen = parser.parse_args()
    genome = genome_of(chosen.folder, chosen.bases)
    opened = open_genome(genome)
    lengths = dict(zip(opened.names, opened.lengths.tolist(), strict=True))
    time_calls(chosen.folder, genome, lengths)
    time_view(chosen.folder, genome, lengths, chosen.genes)


if __name__ == "__main__":
    main()
