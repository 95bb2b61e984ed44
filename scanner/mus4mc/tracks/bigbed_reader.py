"""Read a bigBed file back, through pybigtools."""

import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pybigtools
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike
from mus4mc.tracks.bigbed import MAGIC
from mus4mc.tracks.reader import TrackReader


class BigBedReader(TrackReader):
    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        with Path(path).open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise Mus4mcError(f"{path} is not a readable bigBed file")
            file.seek(-len(MAGIC), os.SEEK_END)
            if file.read() != MAGIC:
                raise Mus4mcError(f"{path} is truncated")
        with self._naming_damage():
            self._file = self.enter_context(pybigtools.open(self.path))
        self._lock = threading.Lock()
        self._length_of: dict[str, int] = self._file.chroms()
        self.names, self.lengths = list(self._length_of), np.array(list(self._length_of.values()), np.int64)

    def rows(self, contig: str, start: int, end: int) -> list[tuple[Any, ...]]:
        """Return the start, the end and the further columns of each record that overlaps a stretch."""
        with self._naming_damage(), self._lock:
            rows = self._file.records(contig, start, min(end, self._length_of[contig]))
            return [row for row in rows if row[0] < end and row[1] > start]  # the library adds those that only touch

    def covered(self, contig: str, start: int, end: int, resolution: float) -> NDArray[np.int64] | None:
        """Return (n, 2) starts and ends of stretches with records, or None if no zoom level is fine enough."""
        with self._naming_damage(), self._lock:
            levels = [level for level in self._file.zooms() if level <= resolution]
            if not levels:
                return None
            summaries = self._file.zoom_records(max(levels), contig, start, min(end, self._length_of[contig]))
            return np.array([summary[:2] for summary in summaries], np.int64).reshape(-1, 2)

    def _overlapping(self, contig: str, start: int, end: int) -> Sequence[NDArray[Any]]:
        starts, ends, values = np.array([row[:3] for row in self.rows(contig, start, end)], float).reshape(-1, 3).T
        return starts.astype(np.int64), ends.astype(np.int64), values

    def _records(self) -> Iterator[tuple[str, int, int]]:
        for name in self.names:
            for start, end, *_ in self._file.records(name):
                yield name, start, end
