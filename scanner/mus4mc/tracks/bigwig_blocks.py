"""Encode records as compressed bigWig sections and zoom blocks."""

from functools import partial
from typing import Any

import numpy as np

from mus4mc.model.card import SCALE
from mus4mc.runtime.jit import kernel, signed, unsigned
from mus4mc.tracks.bigwig_file import BEDGRAPH, SECTION_HEADER_WORDS, SECTION_ITEMS, VARIABLE_STEP
from mus4mc.tracks.bigwig_summaries import coarsen, compress, encode_level
from mus4mc.tracks.bigwig_zoom import UNCOMPRESSED_LEVEL, fine_levels
from mus4mc.tracks.formats import Output
from mus4mc.tracks.records import Contigs, Encoded, Encoder, Records

_FLOAT_BITS = (np.arange(SCALE + 1) / SCALE).astype(np.float32).view(np.uint32)


@kernel
def _sections(records: Any, binned: bool) -> Any:
    """Write the sections as 32-bit words, and compress them."""
    contigs, borders, starts, ends, values, _ = records
    most = len(contigs) + len(starts) // SECTION_ITEMS
    words = np.empty(SECTION_HEADER_WORDS * most + (3 if binned else 2) * len(starts), np.uint32)
    edges, extents = np.zeros(most + 1, np.int64), np.empty((most, 4), np.int64)
    at = count = 0
    for i, contig in enumerate(contigs):
        for first in range(borders[i], borders[i + 1], SECTION_ITEMS):
            end = min(first + SECTION_ITEMS, borders[i + 1])
            words[at], words[at + 1], words[at + 2] = contig, starts[first], ends[end - 1]
            words[at + 3], words[at + 4] = 0, 0 if binned else 1  # step and span
            words[at + 5] = (BEDGRAPH if binned else VARIABLE_STEP) | end - first << 16
            at += SECTION_HEADER_WORDS
            for record in range(unsigned(first), unsigned(end)):
                words[unsigned(at)] = starts[record]
                if binned:
                    at += 1
                    words[unsigned(at)] = ends[record]
                words[unsigned(at + 1)] = _FLOAT_BITS[values[record]]
                at += 2
            extents[count, 0], extents[count, 1] = contig, starts[first]
            extents[count, 2], extents[count, 3] = contig, ends[end - 1]
            count += 1
            edges[count] = at
    return compress(words, edges[: count + 1], extents[:count])


@kernel
def _summarise(records: Any, level: int) -> Any:
    contigs, borders, starts, ends, values, _ = records
    most = 0
    for i in range(len(contigs)):
        most += min(borders[i + 1] - borders[i], (starts[borders[i + 1] - 1] - starts[borders[i]]) // level + 2)
    summaries, count = np.empty((most, 8), np.int64), 0
    for i, contig in enumerate(contigs):
        at, end = borders[i], borders[i + 1]
        while at < end:
            first, limit = at, (starts[at] // level + 1) * level
            at += np.searchsorted(starts[first : min(first + level, end)], limit)
            bases, least, greatest, total, squares = 0, np.uint16(SCALE), np.uint16(0), 0, 0
            for record in range(unsigned(first), unsigned(at)):
                width, value = np.uint32(ends[record] - starts[record]), values[record]
                bases, least, greatest = bases + signed(width), min(least, value), max(greatest, value)
                total, squares = total + signed(width * value), squares + signed(width * np.uint32(value * value))
            extent = (contig, signed(starts[first]), signed(ends[at - 1]))
            row = (*extent, bases, signed(least), signed(greatest), total, squares)
            for column in range(8):
                summaries[count, column] = row[column]
            count += 1
    return summaries[:count]


def encode_bigwig(records: Records, binned: bool) -> Encoded:
    """`binned` records are wider than one base."""
    blocks, leaves, checksums = _sections(tuple(records), binned)
    encoded: Encoded = {"data": blocks.data, "data.leaves": leaves.tobytes(), "data.checksums": checksums.tobytes()}
    levels = fine_levels(binned)
    summaries = _summarise(tuple(records), levels[0])
    for level, coarser in zip(levels, (*levels[1:], UNCOMPRESSED_LEVEL), strict=True):
        encoded |= encode_level(summaries, level)
        summaries = coarsen(summaries, coarser)
    return encoded | {"summaries": summaries.tobytes()}


def bigwig_encoder(output: Output, contigs: Contigs) -> Encoder:
    return partial(encode_bigwig, binned=output.content == "density")
