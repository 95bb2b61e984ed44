"""Read a track back, through other people's readers."""

import tempfile
import threading
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc import bgzf
from mus4mc.bases import Positions
from mus4mc.errors import Mus4mcError
from mus4mc.files import PathLike, TextOutput, reading
from mus4mc.tracks import Output
from mus4mc.tracks.bigwig_file import MAGIC
from mus4mc.tracks.tabix import INDEX_SUFFIXES

Values = tuple[Positions, NDArray[np.float64]]


def index_of(path: PathLike) -> Path | None:
    return next((index for suffix in INDEX_SUFFIXES if (index := Path(f"{path}{suffix}")).exists()), None)


class TrackReader(ExitStack, ABC):
    """Any number of threads may read at once."""

    names: list[str]

    def __init__(self, path: PathLike) -> None:
        super().__init__()
        self.path, self._of_thread = str(path), threading.local()

    @property
    def _handle(self) -> Any:
        if not hasattr(self._of_thread, "handle"):
            self._of_thread.handle = self.enter_context(self._open())
        return self._of_thread.handle

    @abstractmethod
    def _open(self) -> Any: ...

    @abstractmethod
    def sites(self, contig: str, start: int, end: int) -> Values:
        """Return the positions and values of the one-base records in a stretch."""

    @abstractmethod
    def first_record(self) -> tuple[str, int, int] | None: ...

    def is_density(self) -> bool:
        first = self.first_record()
        return first is not None and first[2] - first[1] > 1


class _BigWig(TrackReader):
    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        with Path(path).open("rb") as file:  # pybigtools would print, or panic
            first = file.read(4)
            file.seek(max(Path(path).stat().st_size - 4, 0))
            if int.from_bytes(first, "little") != MAGIC:
                raise Mus4mcError(f"{path} is not a readable bigWig file")
            if file.read() != first:
                raise Mus4mcError(f"{path} is truncated")
        self._lengths: dict[str, int] = self._handle.chroms()
        self.names = list(self._lengths)

    def _open(self) -> Any:
        import pybigtools

        # It takes a path only with these spellings of the extension, and a Python file is slower.
        by_path = self.path.endswith((".bw", ".bigWig"))
        try:
            return pybigtools.open(self.path if by_path else self.enter_context(Path(self.path).open("rb")))
        except Exception as error:  # its errors share no other base
            raise Mus4mcError(f"{self.path} is not a readable bigWig file: {error}") from error

    def sites(self, contig: str, start: int, end: int) -> Values:
        end = min(end, self._lengths[contig])
        values = self._handle.values(contig, start, end, fillna=None) if start < end else np.empty(0)
        filled = np.flatnonzero(values == values)
        return filled + start, values[filled]

    def first_record(self) -> tuple[str, int, int] | None:
        found = ((name, start, end) for name in self.names for start, end, _ in self._handle.records(name))
        return next(found, None)


def _index_a_copy(path: PathLike, copy: Path) -> None:
    import pysam

    with reading(path, "rb") as source, TextOutput(copy) as out:
        while text := source.read(64 * bgzf.BLOCK_TEXT):
            out.write(text)
        out.publish()
    verbosity = pysam.set_verbosity(0)
    try:
        pysam.tabix_index(str(copy), preset="bed", csi=True)
    except OSError as error:
        raise Mus4mcError(f"{path} is not a sorted BED or bedGraph track") from error
    finally:
        pysam.set_verbosity(verbosity)


class _Text(TrackReader):
    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        self._indexed = self.path
        with ExitStack() as scratch:
            if index_of(path) is None:
                self._indexed = f"{scratch.enter_context(tempfile.TemporaryDirectory())}/track.gz"
                _index_a_copy(path, Path(self._indexed))
            self.push(scratch.pop_all())
        self.names = list(self._handle.contigs)

    def _open(self) -> Any:
        import pysam

        try:
            return pysam.TabixFile(self._indexed, index=str(index_of(self._indexed)), encoding="utf-8")
        except OSError as error:
            raise Mus4mcError(f"{self.path} is not a readable track: {error}") from error

    def sites(self, contig: str, start: int, end: int) -> Values:
        try:
            lines = list(self._handle.fetch(contig, start, min(end, 2**31 - 1))) if start < min(end, 2**31 - 1) else []
            table = (
                np.loadtxt(lines, delimiter="\t", usecols=(1, 3), ndmin=2, comments=None) if lines else np.empty((0, 2))
            )
        except (OSError, ValueError) as error:
            raise Mus4mcError(f"{self.path} is damaged, or its fourth column is not a score: {error}") from error
        return table[:, 0].astype(np.int64), table[:, 1]

    def first_record(self) -> tuple[str, int, int] | None:
        rows = (line.split("\t") for name in self.names for line in self._handle.fetch(name))
        return next(((row[0], int(row[1]), int(row[2])) for row in rows), None)


def open_track(path: PathLike) -> TrackReader:
    """Text with no index is first copied and indexed in a temporary folder."""
    track_format = Output.named(path).format
    if not Path(path).is_file():
        raise Mus4mcError(f"cannot read {path}: no such file")
    return _BigWig(path) if track_format == "bigWig" else _Text(path)
