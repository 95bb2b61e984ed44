"""Read a bigWig's sections back, and decompress them without the GIL.

pybigtools and pyBigWig hold the GIL. figwig does not, but it fills windows of one width with a value for each base,
which is slower to add up than the sites alone and hides whether a record was one base wide.
"""

import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from mus4mc.sequence.stretches import Stretches, genome_key
from mus4mc.tracks.bigwig_file import BEDGRAPH, HEADER, SECTION_HEADER_WORDS, VARIABLE_STEP
from mus4mc.tracks.bigwig_trees import BLOCK_TREE_HEADER, NAME_TREE_HEADER
from mus4mc.tracks.bigwig_zoom import LEAF

_NODE_HEADER = struct.Struct("<?xH")  # whether it is a leaf, and its number of items
_SECTION_HEADER = struct.Struct("<5IB")
_BLOCK_KEY_SIZE = 16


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
        blocks = blocks[np.argsort(genome_key(blocks["first_contig"], blocks["start"]), kind="stable")]
        contig = contigs["id"].searchsorted(blocks["first_contig"])
        self._starts, self._ends = genome_key(contig, blocks["start"]), genome_key(contig, blocks["end"])
        self._places = np.column_stack([contig, blocks["offset"].astype(np.int64), blocks["size"].astype(np.int64)])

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
            # Always whole, even for its first sites: the checksum that shows damage comes last.
            data = isal_zlib.decompress(data, bufsize=self._largest_section)
        _, first, _, step, span, kind = _SECTION_HEADER.unpack_from(data)
        words = np.frombuffer(data, np.uint32, offset=4 * SECTION_HEADER_WORDS)
        floats = words.view(np.float32)
        if kind == BEDGRAPH:
            return Section(contig, words[0::3], words[1::3] - words[0::3], floats[2::3])
        if kind == VARIABLE_STEP:
            return Section(contig, words[0::2], span, floats[1::2])
        return Section(contig, first + step * np.arange(len(words), dtype=np.uint32), span, floats)

    def over(self, stretches: Stretches) -> Iterator[Section]:
        """Yield each section that overlaps any of these stretches, once. They are in order and do not overlap."""
        firsts = self._ends.searchsorted(genome_key(stretches.contig, stretches.start), "right")
        ends = self._starts.searchsorted(genome_key(stretches.contig, stretches.end))
        firsts[1:] = np.maximum(firsts[1:], ends[:-1])  # neighbours may share a section
        unread = firsts < ends
        for first, end in zip(firsts[unread].tolist(), ends[unread].tolist(), strict=True):
            for block in range(first, end):
                yield self._section(*self._places[block].tolist())
