"""Copy stretches out of the longer reads that hold them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.runtime.jit import kernel, unsigned
from mus4mc.sequence.bases import PADDING, Positions
from mus4mc.sequence.stretches import Stretches

_PADDING = ord(PADDING)
Letters = NDArray[np.uint8]


@kernel
def _gather(source: Letters, reads: Any, wanted: Any, lengths: Positions, circular: Any, out: Letters) -> None:
    read_contigs, read_starts, read_offsets = reads
    contigs, starts, ends = wanted
    at = 0
    for i, contig in enumerate(contigs):
        length, position = lengths[contig], starts[i]
        first_read, end_read = np.searchsorted(read_contigs, contig), np.searchsorted(read_contigs, contig + 1)
        while position < ends[i]:
            place = position % length if circular[contig] and length else position
            if 0 <= place < length:
                read = first_read + np.searchsorted(read_starts[first_read:end_read], place, "right") - 1
                offset, count = read_offsets[read] + place - read_starts[read], min(ends[i] - position, length - place)
                for letter in range(count):
                    out[unsigned(at + letter)] = source[unsigned(offset + letter)]
            else:
                out[at], count = _PADDING, 1
            at, position = at + count, position + count


def gather_letters(
    source: bytes, reads: Stretches, wanted: Stretches, lengths: Positions, circular: NDArray[np.bool_]
) -> tuple[Letters, Positions]:
    """`source` is the letters of `reads`, which are in order, apart, and cover `wanted`.

    Return the letters of `wanted` end to end, and the n + 1 edges between them.
    """
    edges = np.append(0, wanted.length.cumsum())
    out = np.empty(edges[-1], np.uint8)
    read_columns = (reads.contig, reads.start, reads.length.cumsum() - reads.length)
    wanted_columns = (wanted.contig, wanted.start, wanted.end)
    columns = (tuple(np.array(column, np.int64) for column in group) for group in (read_columns, wanted_columns))
    _gather(np.frombuffer(source, np.uint8), *columns, lengths, circular, out)
    return out, edges
