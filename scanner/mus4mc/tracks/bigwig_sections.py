"""Read a bigWig's sections back, and decompress them without the GIL.

pybigtools and pyBigWig hold the GIL. figwig does not, but it fills windows of one width with a value for each base,
which is slower to add up than the sites alone and hides whether a record was one base wide.
"""

import os
import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import Stretches, genome_key
from mus4mc.tracks.bigwig_file import BEDGRAPH, CHECKSUMS_MARK, HEADER, SECTION_HEADER_WORDS, VARIABLE_STEP
from mus4mc.tracks.bigwig_trees import BLOCK_TREE_HEADER, NAME_TREE_HEADER
from mus4mc.tracks.bigwig_zoom import LEAF
from mus4mc.tracks.block_index import BlockIndex

_NODE_HEADER = struct.Struct("<?xH")  # whether it is a leaf, and its number of items
_SECTION_HEADER = struct.Struct("<5IB")
_BLOCK_KEY_SIZE = 16
_NO_CHECKSUM = -1
_SECTIONS_AT_ONCE = 64


class Section(NamedTuple):
    """Records of one contig, in order."""

    contig: int
    starts: NDArray[Any]
    widths: NDArray[Any] | int  # one for all, where the format says so
    values: NDArray[Any]


class BigWigSections:
    """Contigs are known by their place in `names`. Any number of threads may read at once."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file.fileno()
        _, _, _, names_at, _, tree_at, *_, self._largest_section, _ = HEADER.unpack(self._read(0, HEADER.size))
        key_size = NAME_TREE_HEADER.unpack(self._read(names_at, NAME_TREE_HEADER.size))[2]
        entry = np.dtype([("name", f"S{key_size}"), ("id", "<u4"), ("length", "<u4")])
        contigs = np.sort(self._leaves(names_at + NAME_TREE_HEADER.size, entry, key_size), order="id")
        self.names = [name.decode(errors="surrogateescape") for name in contigs["name"].tolist()]
        self.lengths = contigs["length"].astype(np.int64)

        # A file with no data may have no index, and writers differ in the order in which they lay contigs out.
        index_at = tree_at + BLOCK_TREE_HEADER.size
        blocks = self._leaves(index_at, LEAF, _BLOCK_KEY_SIZE) if tree_at else np.empty(0, LEAF)
        checksums = self._checksums_before(tree_at, len(blocks))
        order = np.argsort(genome_key(blocks["first_contig"], blocks["start"]), kind="stable")
        blocks = blocks[order]
        contig = contigs["id"].searchsorted(blocks["first_contig"])
        self._index = BlockIndex(genome_key(contig, blocks["start"]), genome_key(contig, blocks["end"]))
        offsets, sizes = blocks["offset"].astype(np.int64), blocks["size"].astype(np.int64)
        self._places = np.column_stack([contig, offsets, sizes, checksums[order]])

    def _checksums_before(self, tree_at: int, count: int) -> NDArray[np.int64]:
        mark_at = tree_at - len(CHECKSUMS_MARK)
        if not count or self._read(mark_at, len(CHECKSUMS_MARK)) != CHECKSUMS_MARK:
            return np.full(count, _NO_CHECKSUM)
        return np.frombuffer(self._read(mark_at - 4 * count, 4 * count), "<u4").astype(np.int64)

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file, size, offset)

    def _leaves(self, node_at: int, leaf: np.dtype[Any], key_size: int) -> NDArray[Any]:
        """Return the items at the bottom of a tree of names or of blocks."""
        is_leaf, count = _NODE_HEADER.unpack(self._read(node_at, _NODE_HEADER.size))
        item = leaf if is_leaf else np.dtype([("key", f"V{key_size}"), ("child", "<u8")])
        items = np.frombuffer(self._read(node_at + _NODE_HEADER.size, count * item.itemsize), item)
        if is_leaf:
            return items
        return np.concatenate([self._leaves(child, leaf, key_size) for child in items["child"].tolist()], dtype=leaf)

    def _section(self, contig: int, offset: int, size: int) -> Section:
        data = self._read(offset, size)
        if self._largest_section:  # 0 in a file that is not compressed
            data = isal_zlib.decompress(data, bufsize=self._largest_section)
        _, first, _, step, span, kind = _SECTION_HEADER.unpack_from(data)
        words = np.frombuffer(data, np.uint32, offset=4 * SECTION_HEADER_WORDS)
        floats = words.view(np.float32)
        if kind == BEDGRAPH:
            return Section(contig, words[0::3], words[1::3] - words[0::3], floats[2::3])
        if kind == VARIABLE_STEP:
            return Section(contig, words[0::2], span, floats[1::2])
        return Section(contig, first + step * np.arange(len(words), dtype=np.uint32), span, floats)

    def _whole(self, blocks: Positions) -> Iterator[Section]:
        return (self._section(*self._places[block, :3].tolist()) for block in blocks)

    def over(self, stretches: Stretches) -> Iterator[Section]:
        """Yield each section that overlaps any of these stretches, once. They are in order and do not overlap."""
        return self._whole(self._index.over(stretches)[0])

    def openings_over(self, stretches: Stretches) -> Iterator[Section]:
        """As `over`, but where checksums allow it, join sections and leave out their sites past the stretches."""
        from mus4mc.tracks.bigwig_openings import read_openings

        blocks, wanted_ends = self._index.over(stretches)
        places = self._places[blocks]
        contigs = places[:, 0]
        _, firsts = np.unique(genome_key(contigs, np.arange(len(blocks)) // _SECTIONS_AT_ONCE), return_index=True)
        for first, end in pairwise([*firsts.tolist(), len(blocks)]):
            are_sound, words = read_openings(self._file, places[first:end], wanted_ends[first:end])
            if are_sound:
                yield Section(int(contigs[first]), words[0::2], 1, words.view(np.float32)[1::2])
            else:
                yield from self._whole(blocks[first:end])
