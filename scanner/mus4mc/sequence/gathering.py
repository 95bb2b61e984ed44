"""Copy stretches out of the longer reads that hold them."""

import numpy as np
from numpy.typing import NDArray

from mus4mc.runtime.jit import kernel, unsigned
from mus4mc.sequence.bases import PADDING, Positions
from mus4mc.sequence.stretches import Stretches, counted_repeats, genome_key

Letters = NDArray[np.uint8]


@kernel
def _copy_runs(source: Letters, runs: Positions, out: Letters) -> None:
    """A row of `runs` is a place in `source`, a place in `out` and a length."""
    for run in range(len(runs)):
        taken, put = runs[run, 0], runs[run, 1]
        for letter in range(runs[run, 2]):
            out[unsigned(put + letter)] = source[unsigned(taken + letter)]


def unwind(wanted: Stretches, lengths: Positions, circular: NDArray[np.bool_]) -> tuple[Stretches, Positions]:
    """Return the parts of stretches that lie on their contigs, with one for each turn around a circle.

    Also return where each part begins when the whole stretches are laid end to end.
    """
    begins = wanted.length.cumsum() - wanted.length
    if circular.any():
        circumference, wraps = lengths[wanted.contig].clip(1), circular[wanted.contig]
        first_turn = np.where(wraps, wanted.start // circumference, 0)
        turns = np.where(wraps, (wanted.end - 1) // circumference - first_turn + 1, 1)
        owner, turn = counted_repeats(turns)
        wanted, begins = wanted[owner].shifted(-(first_turn[owner] + turn) * circumference[owner]), begins[owner]
    parts = wanted.clipped(lengths)
    filled = parts.length > 0
    return parts[filled], (begins + parts.start - wanted.start)[filled]


def gather_letters(source: bytes, reads: Stretches, parts: Stretches, begins: Positions, size: int) -> Letters:
    """Return `size` letters, with each part where it begins and padding elsewhere.

    `source` is the letters of `reads`, which are in order, apart, and cover the parts.
    """
    read = np.searchsorted(genome_key(reads.contig, reads.start), genome_key(parts.contig, parts.start), "right") - 1
    read_offsets = reads.length.cumsum() - reads.length
    in_source = read_offsets[read] + parts.start - reads.start[read]
    out = np.full(size, ord(PADDING), np.uint8)
    _copy_runs(np.frombuffer(source, np.uint8), np.column_stack([in_source, begins, parts.length]), out)
    return out
