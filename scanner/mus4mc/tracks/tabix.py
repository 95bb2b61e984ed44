"""Join BGZF chunks, and write their index from the offsets that they carry (TBI and CSI specifications)."""

import struct
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from mus4mc.io import bgzf
from mus4mc.io.paths import INDEX_SUFFIXES
from mus4mc.io.unfinished import take_over
from mus4mc.io.writing import PendingFile, remove_indexes, to_bytes
from mus4mc.tracks.joiner import Joiner
from mus4mc.tracks.label import TrackLabel
from mus4mc.tracks.records import Contigs, Encoded

WINDOW_BITS = 14
# A run is the lines that start in one window and end in one: contig, first window, last window, virtual offset.
RUN_FIELDS = 4
TBI_DEPTH, _CSI_DEPTH = 5, 6
_ZERO_BASED = 0x10000

Run = tuple[int, int, int, int, int]  # and the offset of its end


def _bin(first: int, last: int, depth: int) -> tuple[int, int]:
    """Return the smallest bin that holds both windows, and the first window of that bin."""
    climbed = 0
    while first != last:
        first, last, climbed = first >> 3, last >> 3, climbed + 1
    return ((1 << 3 * (depth - climbed)) - 1) // 7 + first, first << 3 * climbed


def _contig_index(runs: list[Run], csi: bool) -> bytes:
    bins: dict[tuple[int, int], list[int]] = {}
    linear: list[int] = []  # for each window, the offset of the first line that reaches it
    for _, first, last, start, end in runs:
        offsets = bins.setdefault(_bin(first, last, _CSI_DEPTH if csi else TBI_DEPTH), [])
        if offsets and offsets[-1] == start:
            offsets[-1] = end
        else:
            offsets += start, end
        linear += [start] * (last + 1 - len(linear))
    parts = [struct.pack("<i", len(bins))]
    for (number, window), offsets in bins.items():
        opening = (number, linear[window]) if csi else (number,)
        parts.append(struct.pack(f"<I{'Q' * csi}i{len(offsets)}Q", *opening, len(offsets) // 2, *offsets))
    if not csi:
        parts.append(struct.pack(f"<i{len(linear)}Q", len(linear), *linear))
    return b"".join(parts)


class TabixJoiner(Joiner):
    def __init__(self, file: PendingFile, contigs: Contigs, label: TrackLabel) -> None:
        super().__init__(file, contigs, label)
        self._csi = int(contigs.lengths.max()) > 1 << WINDOW_BITS + 3 * TBI_DEPTH
        index_path = Path(f"{file.name}{INDEX_SUFFIXES[self._csi]}")
        take_over(index_path)
        self._index = self.enter_context(PendingFile(index_path))
        self._runs = [np.empty((0, RUN_FIELDS), np.int64)]

    def append(self, chunk: Encoded) -> None:
        runs = np.frombuffer(chunk["runs"], np.int64).reshape(-1, RUN_FIELDS)
        self._runs.append(runs + np.array([0, 0, 0, self.file.size << 16]))
        super().append(chunk)

    def finish(self) -> None:
        columns = np.concatenate(self._runs).T.tolist()
        runs = zip(*columns, [*columns[-1][1:], self.file.size << 16], strict=False)
        indexes = {contig: _contig_index(list(own), self._csi) for contig, own in groupby(runs, itemgetter(0))}
        names = to_bytes("".join(self.contigs.names[contig] + "\0" for contig in indexes))
        layout = struct.pack("<7i", _ZERO_BASED, 1, 2, 3, ord("#"), 0, len(names)) + names
        count = struct.pack("<i", len(indexes))
        if self._csi:
            header = b"CSI\1" + struct.pack("<3i", WINDOW_BITS, _CSI_DEPTH, len(layout)) + layout + count
        else:
            header = b"TBI\1" + count + layout
        self.file.write(bgzf.END_OF_FILE)
        super().finish()
        # Written after the data, since htslib warns of an index that is older.
        self._index.write(bgzf.compress_blocks(header + b"".join(indexes.values()))[0])
        self._index.write(bgzf.END_OF_FILE)
        self._index.save()

    def publish(self) -> None:
        self._index.check_not_taken_over()
        remove_indexes(self.file.name)
        super().publish()
        self._index.publish()
