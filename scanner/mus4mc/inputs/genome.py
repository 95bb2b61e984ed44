"""A genome: a checked FASTA file with an index of our own, read through pysam."""

import hashlib
import json
import logging
import struct
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mus4mc.errors import Mus4mcError
from mus4mc.io import bgzf
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import reading
from mus4mc.io.writing import PendingFile, write_whole
from mus4mc.runtime.cache import cache_directory
from mus4mc.sequence.bases import PADDING, Positions

if TYPE_CHECKING:
    from pysam import FastaFile

log = logging.getLogger(__name__)

_RECORD, _FAI, _GZI = "genome.json", "genome.fai", "genome.gzi"
INDEX_FILES = (_FAI, _GZI, _RECORD)  # the record last: it vouches for the others
_NEAR = 4096  # stretches this close are quicker to read as one


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@dataclass
class Genome:
    """Contigs are known by their number in the FASTA's order."""

    source: Path
    readable: Path  # the source, or its normal copy
    stamp: list[int]
    checksum: int
    names: list[str]
    lengths: Positions
    index_folder: Path

    def __post_init__(self) -> None:
        self._of_thread = threading.local()

    @classmethod
    def load(cls, folder: Path) -> "Genome":
        record = json.loads((folder / _RECORD).read_bytes())
        paths = Path(record["source"]), Path(record["readable"])
        return cls(*paths, record["stamp"], record["checksum"], record["names"], np.array(record["lengths"]), folder)

    @property
    def fai(self) -> Path:
        return self.index_folder / _FAI

    @property
    def gzi(self) -> Path:
        """Empty unless the FASTA is bgzipped."""
        return self.index_folder / _GZI

    def is_current(self) -> bool:
        return self.source.exists() and _stamp(self.source) == self.stamp and self.readable.exists()

    def _fasta(self) -> "FastaFile":
        if not hasattr(self._of_thread, "fasta"):
            from pysam import FastaFile

            self._of_thread.fasta = FastaFile(str(self.readable), str(self.fai), str(self.gzi))
        return self._of_thread.fasta

    def fetch(self, contigs: Positions, starts: Positions, ends: Positions) -> list[str]:
        """Return each stretch's letters, with padding for the part that lies outside its contig."""
        if not len(contigs):
            return []
        apart = (contigs[1:] != contigs[:-1]) | (starts[1:] < starts[:-1]) | (starts[1:] > ends[:-1] + _NEAR)
        firsts = np.flatnonzero(np.append(True, apart))
        reads = self._read(contigs[firsts], starts[firsts], np.maximum.reduceat(ends, firsts))
        if len(reads) == len(contigs):
            return reads
        read_of = np.cumsum(np.append(0, apart))
        origins = starts[firsts][read_of]
        cuts = zip(read_of.tolist(), (starts - origins).tolist(), (ends - origins).tolist(), strict=True)
        return [reads[read][start:end] for read, start, end in cuts]

    def _read(self, contigs: Positions, starts: Positions, ends: Positions) -> list[str]:
        fetch = self._fasta().fetch
        low = np.clip(starts, 0, ends)
        high = np.clip(self.lengths[contigs], low, ends)
        columns = (column.tolist() for column in (contigs, low, high, low - starts, ends - high))
        try:
            texts = [
                f"{PADDING * before}{fetch(str(contig), start, end) if start < end else ''}{PADDING * after}"
                for contig, start, end, before, after in zip(*columns, strict=True)
            ]
        except (OSError, ValueError) as error:
            raise Mus4mcError(f"cannot read {self.readable}; has it changed? ({error})") from error
        return texts


def _bgzf_index(path: Path) -> bytes | None:
    """Return the .gzi of a bgzip file, or None for any other file."""
    blocks, unpacked = [], 0
    with path.open("rb", buffering=0) as file:
        while header := file.read(bgzf.HEADER_SIZE):
            if (size := bgzf.block_size(header)) is None:
                return None
            blocks.append(struct.pack("<QQ", file.tell() - len(header), unpacked))
            file.seek(size - len(header) - 4, 1)
            unpacked += (last_size := int.from_bytes(file.read(4), "little"))
    if blocks and last_size:
        raise Mus4mcError(f"{path} is truncated: bgzip's end-of-file block is missing")
    return struct.pack("<Q", len(blocks) - 1) + b"".join(blocks[1:]) if blocks else None


def _is_compressed(path: Path) -> bool:
    with reading(path, "rb") as unpacked, path.open("rb") as raw:
        return bool(unpacked.read(16) != raw.read(16))


def _index(source: Path, folder: Path) -> None:
    from mus4mc.inputs.fasta_survey import survey_fasta

    stamp, readable = _stamp(source), source
    compressed = _is_compressed(source)
    block_index = _bgzf_index(source) if compressed else None
    survey = survey_fasta(source) if block_index or not compressed else None
    if survey is None or not survey.regular:
        readable, block_index = folder / "genome.fa", None
        with PendingFile(readable) as copy:
            survey = survey_fasta(source, copy)
            copy.save()
            copy.publish()
    # The index names contigs by number, so that no name can be mistaken for a region.
    lines = (f"{number}\t{n}\t{at}\t{bases}\t{width}\n" for number, (n, at, bases, width) in enumerate(survey.index))
    record: dict[str, Any] = {"source": str(source), "readable": str(readable), "stamp": stamp}
    record |= {"checksum": survey.checksum, "names": survey.names, "lengths": [entry[0] for entry in survey.index]}
    contents: tuple[str | bytes, ...] = ("".join(lines), block_index or b"", json.dumps(record))
    for name, content in zip(INDEX_FILES, contents, strict=True):
        write_whole(folder / name, content)


def open_genome(path: PathLike, cache: Path | None = None) -> Genome:
    """Check and index a FASTA file, or take the result from the cache if the file has not been touched."""
    source = Path(path).resolve()
    if not source.is_file():
        cause = "it is not a regular file" if source.exists() else "no such file"
        raise Mus4mcError(f"cannot read {path}: {cause}")
    key = hashlib.sha256(bytes(source)).hexdigest()[:16]
    folder = (cache or cache_directory()) / "genomes" / key
    try:
        genome = Genome.load(folder) if all((folder / name).exists() for name in INDEX_FILES) else None
    except ValueError:  # cut short by a crash of the machine
        genome = None
    if genome is None or not genome.is_current():
        folder.mkdir(parents=True, exist_ok=True)
        _index(source, folder)
        genome = Genome.load(folder)
    if genome.readable != source:
        log.info("%s cannot be indexed as it is; using a normal copy at %s", path, genome.readable)
    return genome
