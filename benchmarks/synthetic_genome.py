"""Write a random genome of any size with mm39's contigs, gaps, 4-mer composition and share of masked bases.

python benchmarks/synthetic_genome.py mm39-like.fa            # 2.7 Gb
python benchmarks/synthetic_genome.py small.fa --bases 50000
"""

import json
from collections.abc import Iterator
from pathlib import Path

import click
import numba
import numpy as np
from numpy.typing import NDArray

from mus4mc.model.catalog import BUNDLED_FOLDER, COMPOSITIONS_FILE
from mus4mc.sequence.bases import LETTERS

MM39_BASES = 2_728_222_451
_CHROMOSOMES = {
    **{f"chr{n}": length for n, length in enumerate((
        195154279, 181755017, 159745316, 156860686, 151758149, 149588044, 144995196, 130127694, 124359700, 130530862,
        121973369, 120092757, 120883175, 125139656, 104073951, 98008968, 95294699, 90720763, 61420004), 1)},
    "chrX": 169476592, "chrY": 91455967, "chrM": 16299,
}  # fmt: skip
_SCAFFOLDS = 39
_LEADING_GAP, _INNER_GAP = 3_000_000, 650_000  # about mm39's 73 Mb of N in all
_LINE = 60
_BLOCK = _LINE << 16
_MEAN_RUN = 400  # of masked or unmasked bases


def _next_base_table() -> NDArray[np.uint8]:
    """Return (64, 256) codes: for each 3-mer, the base that follows it in the mouse, by a random byte."""
    frequencies = np.array(json.loads((BUNDLED_FOLDER / COMPOSITIONS_FILE).read_bytes())["mouse"]).reshape(4, 64).T
    cumulative = frequencies.cumsum(axis=1) / frequencies.sum(axis=1, keepdims=True)
    return np.array([np.searchsorted(row, (np.arange(256) + 0.5) / 256) for row in cumulative], np.uint8)


_NEXT_BASE = _next_base_table()
_LETTER_OF_CODE = np.frombuffer(LETTERS.encode(), np.uint8)


def mm39_like_contigs(bases: int) -> dict[str, int]:
    scaffold = (MM39_BASES - sum(_CHROMOSOMES.values())) // _SCAFFOLDS
    contigs = _CHROMOSOMES | {f"chrUn_{n}": scaffold for n in range(1, _SCAFFOLDS + 1)}
    scaled = {name: length * bases // MM39_BASES for name, length in contigs.items()}
    scaled["chr1"] += bases - sum(scaled.values())
    return {name: length for name, length in scaled.items() if length}


@numba.njit
def _markov_chain(draws: NDArray[np.uint8], next_base: NDArray[np.uint8]) -> NDArray[np.uint8]:
    letters, last_three = np.empty(len(draws), np.uint8), 0
    for at, draw in enumerate(draws):
        code = next_base[last_three, draw]
        letters[at], last_three = _LETTER_OF_CODE[code], last_three >> 2 | code << 4  # first base lowest
    return letters


def _letters(count: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    letters = _markov_chain(np.frombuffer(rng.bytes(count), np.uint8), _NEXT_BASE)
    runs = count // _MEAN_RUN + 1
    letters |= np.repeat((rng.random(runs) < 0.44).astype(np.uint8) * np.uint8(32), _MEAN_RUN)[:count]
    return letters


def _lines(length: int, gaps: list[tuple[int, int]], rng: np.random.Generator) -> Iterator[bytes]:
    for start in range(0, length, _BLOCK):
        letters = _letters(min(_BLOCK, length - start), rng)
        for low, high in gaps:
            letters[max(low - start, 0) : max(high - start, 0)] = ord("N")
        whole = len(letters) // _LINE * _LINE
        yield np.pad(letters[:whole].reshape(-1, _LINE), ((0, 0), (0, 1)), constant_values=ord("\n")).tobytes()
        if whole < len(letters):
            yield letters[whole:].tobytes() + b"\n"


def write_genome(path: Path, contigs: dict[str, int], seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    with path.open("wb") as file:
        for name, length in contigs.items():
            gaps = []
            if name in _CHROMOSOMES and name != "chrM":
                scale = length / _CHROMOSOMES[name]
                gaps = [
                    (0, int(_LEADING_GAP * scale) * (name != "chrY")),
                    (length // 2, length // 2 + int(_INNER_GAP * scale)),
                ]
            file.write(f">{name}\n".encode())
            file.writelines(_lines(length, gaps, rng))
    return path


@click.command(help=__doc__)
@click.argument("path", type=Path)
@click.option("--bases", default=MM39_BASES, show_default=True)
@click.option("--contigs", type=int, help="This many contigs of equal length, in place of mm39's.")
@click.option("--seed", default=0)
def main(path: Path, bases: int, contigs: int | None, seed: int) -> None:
    equal = {f"contig{n}": bases // contigs for n in range(contigs)} if contigs else None
    write_genome(path, equal or mm39_like_contigs(bases), seed)


if __name__ == "__main__":
    main()
