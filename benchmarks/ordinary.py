"""The ordinary way to do each job with well-known libraries: what the benchmarks compare with."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pybigtools
import pysam
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mus4mc.bases import CODE_OF_BYTE, FLANK, WINDOW, C, Codes, G
from mus4mc.model import Model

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


def score(model: Model, windows: Codes, threads: int, batch: int = 256) -> NDArray[np.float32]:
    parts = [windows[at : at + batch] for at in range(0, len(windows), batch)]
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate([np.empty(0, np.float32), *pool.map(model.reference, parts)])


def scan(genome: Path, model: Model, threads: int) -> Iterator[Scored]:
    with pysam.FastaFile(str(genome)) as fasta:
        for name, length in zip(fasta.references, fasta.lengths, strict=True):
            for start in range(0, length, _STEP):
                positions, windows = windows_of(fasta.fetch(name, start, start + _STEP + WINDOW - 1))
                yield name, positions + start, score(model, windows, threads, 1024).astype(float).round(3)


def _rows(scored: Scored) -> Iterator[tuple[str, int, int, float]]:
    name, positions, values = scored
    return zip(repeat(name), positions.tolist(), (positions + 1).tolist(), values.tolist())


def write_pybigtools(path: Path, lengths: dict[str, int], scored: Iterator[Scored]) -> None:
    pybigtools.open(str(path), "w").write(lengths, chain.from_iterable(map(_rows, scored)))


def write_pybigwig(path: Path, lengths: dict[str, int], scored: Iterator[Scored]) -> None:
    import pyBigWig

    with pyBigWig.open(str(path), "w") as file:
        file.addHeader(list(lengths.items()))
        for name, positions, values in scored:
            if len(positions):
                file.addEntries(name, positions.tolist(), values=values.tolist(), span=1)


def write_tabix(path: Path, scored: Iterator[Scored]) -> None:
    with pysam.BGZFile(str(path), "wb", None) as file:
        for part in scored:
            file.write(
                "".join(f"{name}\t{start}\t{end}\t{value:.3f}\n" for name, start, end, value in _rows(part)).encode()
            )
    pysam.tabix_index(str(path), preset="bed", force=True)
