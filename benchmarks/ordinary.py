"""The ordinary way to do each job with well-known libraries: what the benchmarks compare with."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pysam
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mus4mc.model.loading import Model
from mus4mc.sequence.bases import CODE_OF_BYTE, FLANK, WINDOW, C, Codes, G, encode_windows

Scored = tuple[str, NDArray[np.int64], NDArray[Any]]
_STEP = 1_000_000


def windows_of(text: str) -> tuple[NDArray[np.int64], Codes]:
    codes = CODE_OF_BYTE[np.frombuffer(text.encode(), np.uint8)]
    if len(codes) < WINDOW:
        return np.empty(0, np.int64), np.empty((0, WINDOW), np.uint8)
    bad = np.append(0, np.cumsum(codes > 3))
    centres = codes[FLANK:-FLANK]
    starts = np.flatnonzero(((centres == C) | (centres == G)) & (bad[WINDOW:] == bad[:-WINDOW]))
    windows = sliding_window_view(codes, WINDOW)[starts]
    minus = centres[starts] == G
    windows[minus] = 3 - windows[minus, ::-1]
    return starts + FLANK, windows


def score(model: Model, windows: Codes, threads: int, batch: int | None = None) -> NDArray[np.float32]:
    batch = batch or (1024 if model.card.architecture == "table" else 64)
    if len(windows) <= batch:
        return model.reference(windows)
    parts = [windows[at : at + batch] for at in range(0, len(windows), batch)]
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(model.reference, parts)))


def _bed_rows(path: Path) -> list[tuple[str, int, int]]:
    return [(name, int(start), int(end)) for name, start, end in map(str.split, path.read_text().splitlines())]


def scan(genome: Path, model: Model, threads: int, regions: Path | None = None) -> Iterator[Scored]:
    with pysam.FastaFile(str(genome)) as fasta:
        contigs = zip(fasta.references, fasta.lengths, strict=True)
        steps = [(name, at, at + _STEP) for name, length in contigs for at in range(FLANK, length, _STEP)]
        for name, start, end in _bed_rows(regions) if regions else steps:
            positions, windows = windows_of(fasta.fetch(name, start - FLANK, end + FLANK))
            if model.card.molecule == "RNA":
                given = np.frombuffer(fasta.fetch(name, start - FLANK, end).upper().encode(), "S1")[positions] == b"C"
                positions, windows = positions[given], windows[given]
            yield name, positions + start - FLANK, score(model, windows, threads).astype(float).round(3)


def _rows(scored: Scored) -> Iterator[tuple[str, int, int, float]]:
    name, positions, values = scored
    return zip(repeat(name), positions.tolist(), (positions + 1).tolist(), values.tolist())


def write_figwig(path: Path, lengths: dict[str, int], scored: Iterable[Scored], threads: int, zooms: int = 10) -> None:
    """The fastest bigWig library, on its fastest engine, given the form of input that it writes fastest."""
    import figwig  # the engines' benchmark must run without it

    with figwig.BigWigWriter(path, lengths, zooms=zooms, level=1, engine="isal", n_jobs=threads) as file:
        for name, positions, values in scored:
            file.write(name, positions, values[:, None], missing=np.nan)


def write_text(path: Path, scored: Iterator[Scored]) -> None:
    """BED gets a fixed strand here, which spares the ordinary way a look-up."""
    bgzipped, bed = path.suffix == ".gz", ".bed" in path.suffixes
    with pysam.BGZFile(str(path), "wb", None) if bgzipped else path.open("wb") as file:
        for rows in map(_rows, scored):
            if bed:
                lines = [f"{name}\t{at}\t{end}\t{value:.3f}\t{value * 1000:.0f}\t+\n" for name, at, end, value in rows]
            else:
                lines = [f"{name}\t{at}\t{end}\t{value:.3f}\n" for name, at, end, value in rows]
            file.write("".join(lines).encode())
    if bgzipped:
        pysam.tabix_index(str(path), preset="bed", force=True)


def scan_to(path: Path, genome: Path, model: Model, threads: int, regions: Path | None = None) -> None:
    scored = scan(genome, model, threads, regions)
    if path.suffix != ".bw":
        return write_text(path, scored)
    with pysam.FastaFile(str(genome)) as fasta:
        write_figwig(path, dict(zip(fasta.references, fasta.lengths, strict=True)), scored, threads)


def predict(fasta: Path, output: Path, model: Model, threads: int) -> None:
    with pysam.FastxFile(str(fasta), persist=False) as records:
        names, texts = zip(*((record.name, record.sequence or "") for record in records), strict=True)
    scores = score(model, encode_windows(texts), threads).tolist()
    output.write_text("".join(f"{name}\t{value:.3f}\n" for name, value in zip(names, scores, strict=True)))


def variants(vcf: Path, genome: Path, output: Path, model: Model, threads: int) -> None:
    """SNVs only. It writes both alleles' sites, and does not pair them."""
    with pysam.VariantFile(str(vcf)) as records, pysam.FastaFile(str(genome)) as fasta, output.open("w") as out:
        while batch := list(islice(records, 2000)):
            labels, texts = [], []
            for record in batch:
                around = fasta.fetch(record.contig, record.start - 2 * FLANK, record.stop + 2 * FLANK)
                for allele in record.alleles or ():
                    labels.append(f"{record.contig}\t{record.pos}\t{allele}")
                    texts.append(around[: 2 * FLANK] + allele + around[-2 * FLANK :] + "N")
            positions, windows = windows_of("".join(texts))
            columns = (*np.divmod(positions, 4 * FLANK + 2), score(model, windows, threads))
            rows = zip(*(column.tolist() for column in columns), strict=True)
            out.write("".join(f"{labels[allele]}\t{at}\t{value:.3f}\n" for allele, at, value in rows))


def summarize_text(track: Path, regions: Path, output: Path) -> None:
    with pysam.TabixFile(str(track)) as reader, output.open("w") as out:
        for region in _bed_rows(regions):
            values = np.array([float(line.split("\t")[3]) for line in reader.fetch(*region)])
            figures = (values.mean(), values.max(), (values >= 0.8).sum()) if len(values) else ("NA",) * 3
            print(*region, len(values), *figures, sep="\t", file=out)
