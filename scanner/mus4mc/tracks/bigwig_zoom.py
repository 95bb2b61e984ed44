"""bigWig zoom levels. Summaries are kept as whole numbers, so every level is exact."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mus4mc.io.compression import deflate
from mus4mc.model.card import SCALE
from mus4mc.sequence.stretches import genome_key
from mus4mc.tracks.records import DENSITY_BIN, Encoded

# A row of a summary. Values are in thousandths.
CONTIG, START, END, BASES, LEAST, MOST, SUM, SQUARES = range(8)
Summaries = NDArray[np.int64]

# A chunk compresses its fine levels itself. It passes the next level on as it is, and the merge makes the rest.
_FINE_LEVELS = (250, 1000, 4000)
UNCOMPRESSED_LEVEL = 16_000
COARSE_LEVELS = tuple(UNCOMPRESSED_LEVEL * 4**power for power in range(5))
_SUMMARIES_PER_BLOCK = 1024

LEAF = np.dtype(
    [
        ("first_contig", "<u4"),
        ("start", "<u4"),
        ("last_contig", "<u4"),
        ("end", "<u4"),
        ("offset", "<u8"),
        ("size", "<u8"),
    ]
)


def fine_levels(binned: bool) -> tuple[int, ...]:
    return tuple(level for level in _FINE_LEVELS if not binned or level > DENSITY_BIN)


def coarsen(summaries: Summaries, level: int) -> Summaries:
    """Join the summaries that start in the same `level` bases."""
    if not len(summaries):
        return summaries
    bins = genome_key(summaries[:, CONTIG], summaries[:, START] // level)
    firsts = np.flatnonzero(np.append(True, bins[1:] != bins[:-1]))
    joined = np.add.reduceat(summaries, firsts)
    for columns, join in (([CONTIG, START, LEAST], np.minimum), ([END, MOST], np.maximum)):
        joined[:, columns] = join.reduceat(summaries[:, columns], firsts)
    return joined


def compress(name: str, words: NDArray[np.uint32], borders: list[int], extents: NDArray[np.int64]) -> Encoded:
    """Return the blocks between `borders`, and their index entries with offsets from the first."""
    view = words.ravel().view(np.uint8).data
    blocks = [deflate(view[4 * start : 4 * end]) for start, end in pairwise(borders)]
    leaves = np.empty(len(blocks), LEAF)
    leaves["first_contig"], leaves["start"], leaves["last_contig"], leaves["end"] = extents.T
    leaves["size"] = [len(block) for block in blocks]
    leaves["offset"] = leaves["size"].cumsum() - leaves["size"]
    return {name: b"".join(blocks), f"{name}.leaves": leaves.tobytes()}


def encode_level(summaries: Summaries, level: int) -> Encoded:
    words = np.empty(summaries.shape, np.uint32)
    words[:, :LEAST] = summaries[:, :LEAST]
    words.view(np.float32)[:, LEAST:] = summaries[:, LEAST:] / [SCALE, SCALE, SCALE, SCALE**2]
    borders = np.append(np.arange(0, len(summaries), _SUMMARIES_PER_BLOCK), len(summaries))
    firsts, lasts = summaries[borders[:-1]], summaries[borders[1:] - 1]
    extents = np.column_stack([firsts[:, CONTIG], firsts[:, START], lasts[:, CONTIG], lasts[:, END]])
    blocks = compress(f"zoom{level}", words, (borders * summaries.shape[1]).tolist(), extents)
    return blocks | {f"zoom{level}.count": len(summaries).to_bytes(4, "little")}
