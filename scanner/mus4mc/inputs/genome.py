"""A genome: a checked FASTA file, read through pysam. Every base that is read is checked against the index."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome_index import CELL, FAI, GZI, GenomeIndex, build_index, cached_index
from mus4mc.io.paths import PathLike
from mus4mc.runtime.cache import cache_directory
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import Stretches, union

if TYPE_CHECKING:
    from pysam import FastaFile

log = logging.getLogger(__name__)

ALL_CONTIGS = "all"


class Genome:
    """Contigs are known by their number in the FASTA's order. Any number of threads may read at once."""

    def __init__(self, index: GenomeIndex, cache: Path, circular: Sequence[int]) -> None:
        self.index, self.cache = index, cache
        self.source, self.names, self.lengths = index.source, index.names, index.lengths
        self.circular: NDArray[np.bool_] = np.isin(np.arange(len(self.names)), circular)
        self._of_thread, self._mending = threading.local(), threading.Lock()

    @property
    def readable(self) -> Path:
        """The source, or its normal copy."""
        return self.index.readable

    @property
    def fai(self) -> Path:
        return self.index.folder / FAI

    @property
    def gzi(self) -> Path:
        """Empty unless the FASTA is bgzipped."""
        return self.index.folder / GZI

    def check_unchanged(self) -> None:
        """A genome that was only touched, or copied over with the same bytes, is still the same."""
        if not self.index.is_current():
            self._adopt(cached_index(self.source, self.cache))

    def _adopt(self, index: GenomeIndex) -> None:
        if index.sha256 != self.index.sha256:
            raise Mus4mcError(f"the genome {self.source} has changed since the work began")
        self.index = index

    def fetch(self, contigs: Positions, starts: Positions, ends: Positions) -> list[str]:
        """Return each stretch's letters as text. See `fetch_letters`."""
        letters, edges = self.fetch_letters(Stretches(contigs, starts, ends))
        text = str(letters.data, "ascii")
        return [text[start:end] for start, end in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)]

    def fetch_letters(self, stretches: Stretches) -> tuple[NDArray[np.uint8], Positions]:
        """Return the stretches' letters end to end, and the n + 1 edges between them.

        Stretches may overlap, in any order. Past a contig's end lies padding, or on a circle its other end.
        """
        if len(stretches) == 1:  # as in most chunks of a scan, which would hold the GIL for the steps below
            [(contig, start, end)] = stretches
            if 0 <= start < end <= (length := int(self.lengths[contig])):
                first = start // CELL * CELL
                read = self._read(Stretches.from_rows([contig, first, min(-(-end // CELL) * CELL, length)]))
                return np.frombuffer(read, np.uint8)[start - first : end - first].copy(), np.array([0, end - start])
        from mus4mc.sequence.gathering import gather_letters, unwind

        parts, begins = unwind(stretches, self.lengths, self.circular)
        whole_cells = Stretches(parts.contig, parts.start // CELL * CELL, (parts.end + CELL - 1) // CELL * CELL)
        reads, edges = union(whole_cells, self.lengths), np.append(0, stretches.length.cumsum())
        return gather_letters(self._read(reads), reads, parts, begins, edges[-1]), edges

    def _read(self, reads: Stretches) -> bytes:
        index = self.index
        if (letters := self._read_checked(index, reads)) is None:
            with self._mending:  # a cached file is damaged, or the FASTA was edited
                if self.index is index:
                    self._adopt(build_index(self.source, self.cache))
            if (letters := self._read_checked(self.index, reads)) is None:
                raise Mus4mcError(f"the genome {self.source} has changed since the work began")
        return letters

    def _read_checked(self, index: GenomeIndex, reads: Stretches) -> bytes | None:
        """Return None unless the bases are those that were indexed."""
        try:
            fetch = self._fasta(index).fetch
            parts = [fetch(str(contig), start, end).encode() for contig, start, end in reads]
        except (OSError, KeyError, ValueError):
            return None
        before, after = (index.checksum_before(reads.contig, edge) for edge in (reads.start, reads.end))
        return b"".join(parts) if list(map(isal_zlib.crc32, parts, before)) == after else None

    def _fasta(self, index: GenomeIndex) -> "FastaFile":
        if getattr(self._of_thread, "index", None) is not index:
            from pysam import FastaFile

            self._of_thread.fasta = FastaFile(str(index.readable), str(index.folder / FAI), str(index.folder / GZI))
            self._of_thread.index = index
        return self._of_thread.fasta


def named_circles(names: str | Sequence[str], contigs: ContigMatcher) -> list[int]:
    """Return the numbers of the contigs that `--circular` names."""
    numbers = []
    for name in [names] if isinstance(names, str) else names:
        if name == ALL_CONTIGS:
            return list(range(len(contigs.names)))
        if (number := contigs.find(name)) is None:
            raise Mus4mcError(f"--circular: {contigs.complaint(name)}")
        numbers.append(number)
    return numbers


def open_genome(path: PathLike, circular: str | Sequence[str] = ()) -> Genome:
    """Check and index a FASTA file. `circular` names contigs, or "all", beside those whose header says so."""
    source, cache = Path(path).resolve(), cache_directory()
    if not source.is_file():
        cause = "it is not a regular file" if source.exists() else "no such file"
        raise Mus4mcError(f"cannot read {path}: {cause}")
    index = cached_index(source, cache)
    if index.readable != source:
        log.info("%s cannot be indexed as it is; using a normal copy at %s", path, index.readable)
    named = named_circles(circular, ContigMatcher(index.names, path)) if circular else []
    return Genome(index, cache, [*index.circular_by_header, *named])
