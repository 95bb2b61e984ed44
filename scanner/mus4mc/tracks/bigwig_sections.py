"""Read a bigWig's sections back. The Python readers hold the GIL, which makes scattered regions slow."""

import os
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from mus4mc.sequence.stretches import genome_key
from mus4mc.tracks.bigwig_file import BEDGRAPH, HEADER, SECTION_HEADER_WORDS, VARIABLE_STEP
from mus4mc.tracks.bigwig_trees import BLOCK_TREE_HEADER, NAME_TREE_HEADER
from mus4mc.tracks.bigwig_zoom import LEAF

Section = tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float32]]  # starts, ends, values


class BigWigSections:
    """Any number of threads may read at once."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file.fileno()
        _, _, _, names_at, _, tree_at, *_, self._compressed, _ = HEADER.unpack(self._read(0, HEADER.size))
        key_size = NAME_TREE_HEADER.unpack(self._read(names_at, NAME_TREE_HEADER.size))[2]
        entry = np.dtype([("name", f"S{key_size}"), ("number", "<u4"), ("length", "<u4")])
        contigs = np.sort(self._leaves(names_at + NAME_TREE_HEADER.size, entry, key_size), order="number")
        self.numbers = {name.decode(errors="surrogateescape"): number for name, number, _ in contigs.tolist()}
        self.lengths = contigs["length"].astype(np.int64)
        self._blocks = self._leaves(tree_at + BLOCK_TREE_HEADER.size, LEAF, 16)
        self._starts = genome_key(self._blocks["first_contig"], self._blocks["start"])
        self._ends = genome_key(self._blocks["last_contig"], self._blocks["end"])
        self._section = lru_cache(32)(self._decode)

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file, size, offset)

    def _leaves(self, at: int, leaf: np.dtype[Any], key_size: int) -> NDArray[Any]:
        is_leaf, count = struct.unpack("<?xH", self._read(at, 4))
        item = leaf if is_leaf else np.dtype([("key", f"V{key_size}"), ("child", "<u8")])
        items = np.frombuffer(self._read(at + 4, count * item.itemsize), item)
        return (
            items if is_leaf else np.concatenate([self._leaves(child, leaf, key_size) for _, child in items.tolist()])
        )

    def _decode(self, block: int) -> Section:
        packed = self._read(*self._blocks[block].item()[-2:])
        data = isal_zlib.decompress(packed, bufsize=self._compressed) if self._compressed else packed
        _, first, _, step, span, kind = struct.unpack_from("<5IB", data)
        words = np.frombuffer(data, "<u4")[SECTION_HEADER_WORDS:]
        if kind == BEDGRAPH:
            return words[::3], words[1::3], words[2::3].view("<f4")
        if kind == VARIABLE_STEP:
            return words[::2], words[::2] + span, words[1::2].view("<f4")
        starts = first + step * np.arange(len(words), dtype=np.uint32)
        return starts, starts + span, words.view("<f4")

    def overlapping(self, contig: str, start: int, end: int) -> Iterator[Section]:
        """Yield the records that overlap a stretch, a section at a time."""
        origin = int(genome_key(self.numbers[contig], 0))
        for block in range(self._ends.searchsorted(origin + start, "right"), self._starts.searchsorted(origin + end)):
            starts, ends, values = self._section(block)
            part = slice(ends.searchsorted(np.uint32(start), "right"), starts.searchsorted(np.uint32(end)))
            yield starts[part], ends[part], values[part]
