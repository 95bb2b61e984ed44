"""Join encoded chunks into a bigWig file.

header | zoom headers | summary | name tree | sections | checksums | mark | their tree | zoom levels | label | magic

A zoom level is its blocks and their tree. The label and the checksums are ours, and other readers never meet them.
There is a CRC-32 for each compressed section, so that a reader can trust a section's start without inflating the rest.
"""

import struct
import tempfile
from collections import defaultdict
from typing import IO

import numpy as np

from mus4mc.io.writing import PendingFile, naming_errors
from mus4mc.model.card import SCALE
from mus4mc.tracks import bigwig_zoom as zoom
from mus4mc.tracks.bigwig_trees import block_tree, name_tree
from mus4mc.tracks.joiner import Joiner
from mus4mc.tracks.label import TrackLabel
from mus4mc.tracks.records import Contigs, Encoded

SECTION_ITEMS = 4096
SECTION_HEADER_WORDS = 6
_LARGEST_BLOCK = 4 * (SECTION_HEADER_WORDS + 3 * SECTION_ITEMS)
BEDGRAPH, VARIABLE_STEP = 1, 2  # kinds of section
MAGIC, _VERSION = 0x888FFC26, 4
CHECKSUMS_MARK = b"mus4mc checksums"
HEADER, _ZOOM_HEADER, _SUMMARY = struct.Struct("<IHH3QHHQQIQ"), struct.Struct("<IIQQ"), struct.Struct("<Q4d")


class BigWigJoiner(Joiner):
    def __init__(self, file: PendingFile, contigs: Contigs, label: TrackLabel) -> None:
        super().__init__(file, contigs, label)
        self._fine = zoom.fine_levels(binned=label.content == "density")
        self._levels = [*self._fine, *(level for level in zoom.COARSE_LEVELS if level < contigs.lengths.max())]
        self._summary_at = HEADER.size + len(self._levels) * _ZOOM_HEADER.size
        self._name_tree = name_tree(contigs, self._summary_at + _SUMMARY.size)
        self._data_at = self._summary_at + _SUMMARY.size + len(self._name_tree)
        self.file.write(bytes(self._data_at + 8))
        self._leaves: dict[str, list[tuple[bytes, int]]] = defaultdict(list)  # each chunk's, and where it begins
        self._summaries, self._checksums = bytearray(), bytearray()
        # Zoom blocks go after all sections, and are too many to hold in memory.
        self._waiting: dict[int, IO[bytes]] = {
            level: self.enter_context(tempfile.TemporaryFile(dir=self.file.path.parent))  # noqa: SIM115
            for level in self._levels
        }
        self._zoom_counts = dict.fromkeys(self._levels, 0)

    def _note_leaves(self, chunk: Encoded, name: str, offset: int) -> None:
        self._leaves[name].append((bytes(chunk[f"{name}.leaves"]), offset))

    def _hold_zoom(self, chunk: Encoded, level: int) -> None:
        self._note_leaves(chunk, f"zoom{level}", self._waiting[level].tell())
        self._zoom_counts[level] += int.from_bytes(chunk[f"zoom{level}.count"], "little")
        with naming_errors(self.file.path):
            self._waiting[level].write(chunk[f"zoom{level}"])
            self._waiting[level].flush()

    def append(self, chunk: Encoded) -> None:
        self._note_leaves(chunk, "data", self.file.size)
        super().append(chunk)
        for level in self._fine:
            self._hold_zoom(chunk, level)
        self._summaries += chunk["summaries"]
        self._checksums += chunk.get("data.checksums", b"")  # pieces of work format 1 have none

    def _leaves_per_chunk(self, name: str) -> list[int]:
        return [len(leaves) // zoom.LEAF.itemsize for leaves, _ in self._leaves[name]]

    def _write_tree(self, name: str, shift: int = 0) -> int:
        of_chunks, offsets = zip(*self._leaves[name], strict=True)
        leaves, at = np.frombuffer(bytearray().join(of_chunks), zoom.LEAF), self.file.size
        leaves["offset"] += np.repeat(np.array(offsets, np.uint64), self._leaves_per_chunk(name)) + np.uint64(shift)
        self.file.write(block_tree(leaves, at))
        return at

    def _write_zoom(self, level: int) -> bytes:
        at = self.file.size
        self.file.write(struct.pack("<I", self._zoom_counts[level]))
        with self._waiting[level] as waiting:  # closed at once, so that it never has to reach the disk
            waiting.seek(0)
            while blocks := waiting.read(1 << 20):
                self.write_and_start_saving(blocks)
        return _ZOOM_HEADER.pack(level, 0, at, self._write_tree(f"zoom{level}", at + 4))

    def finish(self) -> None:
        from mus4mc.tracks.bigwig_summaries import coarsen, encode_level  # readers of this module need no Numba

        section_count = sum(self._leaves_per_chunk("data"))
        if len(self._checksums) == 4 * section_count:
            self.file.write(bytes(self._checksums) + CHECKSUMS_MARK)
        tree_at = self._write_tree("data")
        summaries = np.frombuffer(self._summaries, np.int64).reshape(-1, 8)
        for level in self._levels[len(self._fine) :]:
            summaries = coarsen(summaries, level)
            self._hold_zoom(encode_level(summaries, level), level)
        zoom_headers = b"".join([self._write_zoom(level) for level in self._levels])
        self.file.write(self.label.to_bytes() + struct.pack("<I", MAGIC))

        totals = summaries.sum(axis=0)
        extremes = (summaries[:, zoom.LEAST].min(), summaries[:, zoom.MOST].max()) if len(summaries) else (0, 0)
        values = np.array([*extremes, totals[zoom.SUM], totals[zoom.SQUARES] / SCALE]) / SCALE
        places = (self._summary_at + _SUMMARY.size, self._data_at, tree_at)
        header = HEADER.pack(MAGIC, _VERSION, len(self._levels), *places, 0, 0, 0, self._summary_at, _LARGEST_BLOCK, 0)
        sections = struct.pack("<Q", section_count)
        summary = _SUMMARY.pack(totals[zoom.BASES], *values)
        self.file.overwrite_start(header + zoom_headers + summary + self._name_tree + sections)
        super().finish()
