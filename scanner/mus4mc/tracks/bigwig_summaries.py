"""Coarsen and compress zoom summaries, in kernels, since NumPy would hold the GIL for it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.io.compression import ZLIB, Borders, checksums_of, deflate_blocks
from mus4mc.model.card import SCALE
from mus4mc.runtime.jit import kernel
from mus4mc.tracks.bigwig_file import SECTION_ITEMS
from mus4mc.tracks.bigwig_zoom import BASES, CONTIG, END, LEAF, LEAST, MOST, SQUARES, START, SUM, Summaries
from mus4mc.tracks.records import Encoded

_SUMMARIES_PER_BLOCK = 3 * SECTION_ITEMS // 8  # as many words as the largest section, which readers make room for
_HISTORY_BITS = 15


@kernel
def coarsen(summaries: Summaries, level: int) -> Summaries:
    """Join the summaries that start in the same `level` bases."""
    joined, last, limit = np.empty(summaries.shape, np.int64), -1, 0
    for row in range(len(summaries)):
        if last < 0 or summaries[row, CONTIG] != joined[last, CONTIG] or summaries[row, START] >= limit:
            last, limit = last + 1, (summaries[row, START] // level + 1) * level
            for column in range(summaries.shape[1]):
                joined[last, column] = summaries[row, column]
            continue
        joined[last, END] = summaries[row, END]
        joined[last, LEAST] = min(joined[last, LEAST], summaries[row, LEAST])
        joined[last, MOST] = max(joined[last, MOST], summaries[row, MOST])
        for column in (BASES, SUM, SQUARES):
            joined[last, column] += summaries[row, column]
    return joined[: last + 1]


@kernel
def compress(words: NDArray[np.uint32], borders: Borders, extents: NDArray[np.int64]) -> Any:
    """Return the blocks between `borders`, their index entries with offsets from the first, and their checksums."""
    blocks, offsets = deflate_blocks(words.view(np.uint8), 4 * borders, ZLIB, _HISTORY_BITS, 0)
    leaves = np.empty(len(extents), LEAF)
    for block in range(len(leaves)):
        leaf = leaves[block]
        leaf.first_contig, leaf.start = extents[block, 0], extents[block, 1]
        leaf.last_contig, leaf.end = extents[block, 2], extents[block, 3]
        leaf.offset, leaf.size = offsets[block], offsets[block + 1] - offsets[block]
    return blocks, leaves, checksums_of(blocks, offsets)


@kernel
def _zoom_blocks(summaries: Summaries) -> Any:
    """Write summaries as the file holds them, and compress them."""
    rows, columns = summaries.shape
    words = np.empty((rows, columns), np.uint32)
    floats = words.view(np.float32)
    count = (rows + _SUMMARIES_PER_BLOCK - 1) // _SUMMARIES_PER_BLOCK
    borders, extents = np.zeros(count + 1, np.int64), np.empty((count, 4), np.int64)
    for block in range(count):
        first, end = block * _SUMMARIES_PER_BLOCK, min((block + 1) * _SUMMARIES_PER_BLOCK, rows)
        for row in range(first, end):
            for column in (CONTIG, START, END, BASES):
                words[row, column] = summaries[row, column]
            for column in (LEAST, MOST, SUM):
                floats[row, column] = summaries[row, column] / SCALE
            floats[row, SQUARES] = summaries[row, SQUARES] / SCALE**2
        borders[block + 1] = end * columns
        extents[block, 0], extents[block, 1] = summaries[first, CONTIG], summaries[first, START]
        extents[block, 2], extents[block, 3] = summaries[end - 1, CONTIG], summaries[end - 1, END]
    return compress(words.reshape(rows * columns), borders, extents)


def encode_level(summaries: Summaries, level: int) -> Encoded:
    blocks, leaves, _ = _zoom_blocks(summaries)
    name, count = f"zoom{level}", len(summaries).to_bytes(4, "little")
    return {name: blocks.data, f"{name}.leaves": leaves.tobytes(), f"{name}.count": count}
