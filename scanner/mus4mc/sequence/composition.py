"""A genome's composition: how much more or less common each 4-mer is than its single bases predict."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.inputs.genome import Genome
from mus4mc.sequence.bases import AMBIGUOUS, CODE_OF_BYTE, Codes, Positions
from mus4mc.sequence.stretches import Stretches, whole_contigs

K = 4
KMERS = 4**K
Frequencies = NDArray[np.float64]  # of each 4-mer on both strands, first base lowest

# About 800 kb in all. Few long runs are quicker to read from a compressed file than many short ones.
_RUNS, _RUN_BASES = 64, 12_288
SAMPLE_BASES = _RUNS * _RUN_BASES
_MOST_STRETCHES = 3000  # bounds the time for a file of very short contigs

_BASES_OF_KMER = np.arange(KMERS)[:, None] >> 2 * np.arange(K) & 3
_REVERSE_COMPLEMENT = (3 - _BASES_OF_KMER[:, ::-1]) @ 4 ** np.arange(K)


class Composition(NamedTuple):
    frequencies: Frequencies
    bases: int  # that were counted

    def to_list(self) -> list[float]:
        """Return the frequencies as a model card holds them."""
        return [float(f"{frequency:.4g}") for frequency in self.frequencies]


def _even_sample(lengths: Positions) -> Stretches:
    """Return evenly spaced runs of the contigs laid end to end, or all of a small genome."""
    contigs = whole_contigs(lengths)
    total = int(lengths.sum())
    if total > SAMPLE_BASES:
        run_starts = np.linspace(0, total - _RUN_BASES, _RUNS).astype(np.int64)
        contig_ends = lengths.cumsum()
        parts = []
        for start in run_starts.tolist():
            first, last = np.searchsorted(contig_ends, [start, start + _RUN_BASES - 1], "right")
            touched = np.arange(first, last + 1)
            offsets = start - (contig_ends[touched] - lengths[touched])
            parts.append(Stretches(touched, offsets, offsets + _RUN_BASES).clipped(lengths).rows())
        contigs = Stretches.from_rows(np.concatenate(parts))
    return contigs[:: len(contigs) // _MOST_STRETCHES + 1]


def count_kmers(codes: Codes) -> Positions:
    """Return how often each 4-mer occurs on the given strand. Those with an ambiguous base are left out."""
    count = max(len(codes) - K + 1, 0)
    kmers, seen = np.zeros(count, np.uint8), np.zeros(count, np.uint8)
    for place in range(K):
        bases = codes[place : place + count]
        kmers |= (bases & 3) << 2 * place
        seen |= bases
    return np.bincount(kmers[seen < AMBIGUOUS], minlength=KMERS)


def composition_of(genome: Genome) -> Composition:
    """Return the composition of a fixed sample of the genome, so that it is quick and always the same."""
    letters, edges = genome.fetch_letters(_even_sample(genome.lengths))
    counts = count_kmers(np.insert(CODE_OF_BYTE.take(letters), edges, AMBIGUOUS))
    on_both_strands = counts + counts[_REVERSE_COMPLEMENT] + 1  # no 4-mer gets a frequency of zero
    return Composition(on_both_strands / on_both_strands.sum(), int(counts.sum()))


def _log_ratios(frequencies: Frequencies) -> Frequencies:
    of_bases = np.bincount(_BASES_OF_KMER[:, 0], frequencies)
    return np.log(frequencies / of_bases[_BASES_OF_KMER].prod(axis=1))


def distance(first: Frequencies, second: Frequencies) -> float:
    """Return the root mean square difference of the 4-mers' log ratios, with common 4-mers weighing more."""
    squares = (_log_ratios(first) - _log_ratios(second)) ** 2
    return float(np.sqrt(np.average(squares, weights=first + second)))
