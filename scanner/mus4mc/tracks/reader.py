"""Read a track back."""

import codecs
import logging
import re
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import groupby, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pysam
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.io import bgzf
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import reading
from mus4mc.io.tables import TextOutput
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import Stretches, cut_at_multiples, genome_key, whole_contigs
from mus4mc.tracks.bigwig_file import MAGIC
from mus4mc.tracks.bigwig_sections import BigWigSections, Section
from mus4mc.tracks.formats import reader_for
from mus4mc.tracks.tabix_check import index_of

if TYPE_CHECKING:
    from mus4mc.tracks.tabix_sites import TabixSites

log = logging.getLogger(__name__)

LAST_POSITION = 2**31 - 1
LARGE_TEXT = 100e6  # bytes
_ROW = np.dtype([("start", np.int64), ("end", np.int64), ("value", np.float64)])
_HEADER_LINES = re.compile(rb"\A((track |browser |#).*\n)+")  # as UCSC's browser wants them
_NEAR = 2000  # stretches this close are quicker to read as one
_LONGEST_READ = 1 << 18


def _ends_with(path: PathLike, ending: bytes) -> bool:
    with Path(path).open("rb") as file:
        file.seek(max(Path(path).stat().st_size - len(ending), 0))
        return file.read() == ending


class TrackReader(ExitStack, ABC):
    """Any number of threads may read at once."""

    names: list[str]
    lengths: Positions | None = None  # of the contigs, where the format has them

    def __init__(self, path: PathLike) -> None:
        super().__init__()
        self.path = str(path)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except Mus4mcError:
            raise
        except Exception as error:  # damaged bytes can fail in any way
            raise Mus4mcError(f"{self.path} is damaged, or is not a track of scores: {error}") from error

    @abstractmethod
    def _overlapping(self, contig: str, start: int, end: int) -> Sequence[NDArray[Any]]:
        """Return the records' starts, ends and values."""

    @abstractmethod
    def _records(self) -> Iterator[tuple[str, int, int]]: ...

    def records(self, contig: str, start: int, end: int) -> Sequence[NDArray[Any]]:
        """Return the starts, ends and values of the records that overlap a stretch, whatever their width."""
        with self._naming_damage():
            return self._overlapping(contig, start, end)

    def _sections_over(self, stretches: Stretches, compiled: bool) -> Iterator[Section]:
        gaps = genome_key(stretches.contig, stretches.start)[1:] - genome_key(stretches.contig, stretches.end)[:-1]
        apart = gaps > _NEAR
        firsts, lasts = stretches[np.append(True, apart)], stretches[np.append(apart, True)]
        for contig, start, end in cut_at_multiples(Stretches(firsts.contig, firsts.start, lasts.end), _LONGEST_READ):
            yield self._section(contig, start, end)

    def _section(self, contig: int, start: int, end: int) -> Section:
        starts, ends, values = self._overlapping(self.names[contig], start, end)
        return Section(contig, starts, ends - starts, values)

    def sites_over(self, stretches: Stretches, compiled: bool) -> Iterator[Section]:
        """Yield the sites in some stretches, and some near them, each once. The stretches are in order and apart.

        `compiled` says that the job is worth loading Numba for.
        """
        with self._naming_damage():
            for section in self._sections_over(stretches, compiled):
                is_wide = section.widths != 1
                if np.count_nonzero(is_wide):
                    position = section.starts[np.argmax(is_wide)]
                    raise ValueError(f"the row at {self.names[section.contig]}:{position + 1} is not one base")
                yield section

    def first_record(self) -> tuple[str, int, int] | None:
        with self._naming_damage():
            return next(self._records(), None)

    def first_records(self, count: int) -> tuple[Positions, NDArray[Any]]:
        """Return the starts and values of up to this many records, on whichever contigs they lie."""
        starts: list[int] = []
        values: list[float] = []
        with self._naming_damage():
            for contig, on_contig in groupby(list(islice(self._records(), count)), itemgetter(0)):
                places = [start for _, start, _ in on_contig]
                found_starts, _, found_values = self._overlapping(contig, places[0], places[-1] + 1)
                starts += found_starts.tolist()
                values += found_values.tolist()
        return np.array(starts, np.int64), np.array(values)

    def is_density(self) -> bool:
        first = self.first_record()
        return first is not None and first[2] - first[1] > 1


class BigWigReader(TrackReader):
    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        magic = MAGIC.to_bytes(4, "little")
        with ExitStack() as opened:
            file = opened.enter_context(Path(path).open("rb"))
            if file.read(4) != magic:
                raise Mus4mcError(f"{path} is not a readable bigWig file")
            if not _ends_with(path, magic):
                raise Mus4mcError(f"{path} is truncated")
            with self._naming_damage():
                self._sections = BigWigSections(file)
            self.push(opened.pop_all())
        self.names, self.lengths = self._sections.names, self._sections.lengths
        self._number_of = {name: number for number, name in enumerate(self.names)}

    def _sections_over(self, stretches: Stretches, compiled: bool) -> Iterator[Section]:
        return self._sections.openings_over(stretches) if compiled else self._sections.over(stretches)

    def _overlapping(self, contig: str, start: int, end: int) -> Sequence[NDArray[Any]]:
        parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))]
        stretch = Stretches.from_rows([self._number_of[contig], start, end])
        for _, starts, widths, values in self._sections.over(stretch):
            ends = starts + widths
            inside = (ends > start) & (starts < end)
            parts.append((starts[inside], ends[inside], values[inside]))
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _records(self) -> Iterator[tuple[str, int, int]]:
        for contig, starts, widths, _ in self._sections.over(whole_contigs(self._sections.lengths)):
            yield from zip(repeat(self.names[contig]), starts.tolist(), (starts + widths).tolist())


def _index_a_copy(path: PathLike, copy: Path) -> None:
    with reading(path, "rb") as source, TextOutput(copy) as out:
        blocks = iter(partial(source.read, 64 * bgzf.BLOCK_TEXT), b"")
        out.write(_HEADER_LINES.sub(b"", next(blocks, b"").removeprefix(codecs.BOM_UTF8)))
        for text in blocks:
            out.write(text)
        out.publish()
    try:
        pysam.tabix_index(str(copy), preset="bed", csi=True)
    except OSError as error:
        raise Mus4mcError(f"{path} is not a sorted BED or bedGraph track") from error


class TextReader(TrackReader):
    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        self._indexed, self._of_thread = self.path, threading.local()
        with ExitStack() as scratch:
            scratch.callback(pysam.set_verbosity, pysam.set_verbosity(0))  # htslib would print its own errors too
            if (index := index_of(path)) is None:
                if Path(path).stat().st_size > LARGE_TEXT:
                    log.info("%s has no index, or one of another file; indexing a temporary copy", path)
                self._indexed = f"{scratch.enter_context(tempfile.TemporaryDirectory())}/track.gz"
                _index_a_copy(path, Path(self._indexed))
            elif not _ends_with(path, bgzf.END_OF_FILE):
                raise Mus4mcError(f"{path} is truncated")
            self._index = str(index or f"{self._indexed}.csi")
            with self._naming_damage():
                self.names = list(self._handle.contigs)
            self.push(scratch.pop_all())

    @property
    def _handle(self) -> Any:
        if not hasattr(self._of_thread, "handle"):
            self._of_thread.handle = self.enter_context(
                pysam.TabixFile(self._indexed, index=self._index, encoding="utf-8")
            )
        return self._of_thread.handle

    @cached_property
    def _sites(self) -> "TabixSites":
        from mus4mc.tracks.tabix_sites import TabixSites

        return TabixSites(self._indexed, Path(self._index))

    def _sections_over(self, stretches: Stretches, compiled: bool) -> Iterator[Section]:
        if compiled and self._sites:
            return self._sites.over(stretches, self._section)
        return super()._sections_over(stretches, compiled)

    def lines(self, contig: str, start: int, end: int) -> list[str]:
        """Return the rows that overlap a stretch, as they are written."""
        with self._naming_damage():
            return list(self._handle.fetch(contig, start, end))

    def _overlapping(self, contig: str, start: int, end: int) -> Sequence[NDArray[Any]]:
        lines = self.lines(contig, start, end)
        table = np.loadtxt(lines, _ROW, None, "\t", usecols=(1, 2, 3), ndmin=1) if lines else np.empty(0, _ROW)
        return table["start"], table["end"], table["value"]

    def _records(self) -> Iterator[tuple[str, int, int]]:
        rows = (line.split("\t") for name in self.names for line in self._handle.fetch(name))
        return ((row[0], int(row[1]), int(row[2])) for row in rows)


def open_track(path: PathLike) -> TrackReader:
    """Text with no index is first copied and indexed in a temporary folder."""
    reader = reader_for(path)
    if not Path(path).is_file():
        raise Mus4mcError(f"cannot read {path}: no such file")
    return reader(path)
