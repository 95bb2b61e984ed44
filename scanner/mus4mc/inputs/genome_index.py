"""A FASTA file's index, and the cache that keeps it.

A folder holds four files. The last ends with a checksum of all four, so a damaged or mixed set never loads.
"""

import hashlib
import json
import os
import shutil
import struct
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from mus4mc.io import bgzf
from mus4mc.io.reading import reading
from mus4mc.io.unfinished import is_being_written_in, remove_abandoned
from mus4mc.io.writing import PendingFile, write_whole
from mus4mc.sequence.bases import Positions

RECORD, FAI, GZI, _CHECKS = "genome.json", "genome.fai", "genome.gzi", "genome.crc"
INDEX_FILES = (FAI, GZI, RECORD, _CHECKS)
_COPY, _LINK_TO_SOURCE = "genome.fa", "source"
CELL = 4096  # bases between two running checksums


def stamp_of(path: Path) -> list[int] | None:
    """Return what changes whenever a file does, or None if it is not there."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@dataclass(frozen=True)
class GenomeIndex:
    folder: Path
    source: Path
    readable: Path  # the source, or its normal copy
    stamps: list[list[int] | None]  # of those two
    checksum: int  # the CRC-32 of the uncompressed file
    sha256: str  # likewise
    names: list[str]
    lengths: Positions
    circular_by_header: list[int]
    running_checksums: NDArray[np.uint32]  # the CRC-32 of all bases so far: 0, then at the end of each contig's cells

    @classmethod
    def load(cls, folder: Path) -> "GenomeIndex | None":
        """Return None if it is missing or damaged."""
        try:
            *others, checks = contents = [(folder / name).read_bytes() for name in INDEX_FILES]
        except FileNotFoundError:
            return None
        if _seal([*others, checks[:-4]]) != checks[-4:]:
            return None
        record = json.loads(contents[INDEX_FILES.index(RECORD)])
        record |= {"source": Path(record["source"]), "readable": Path(record["readable"])}
        record |= {"lengths": np.array(record["lengths"]), "running_checksums": np.frombuffer(checks[:-4], "<u4")}
        return cls(folder, **record)

    def is_current(self) -> bool:
        return [stamp_of(self.source), stamp_of(self.readable)] == self.stamps

    def copy_to(self, folder: Path) -> "GenomeIndex":
        for name in INDEX_FILES:
            write_whole(folder / name, (self.folder / name).read_bytes())
        return replace(self, folder=folder)

    @cached_property
    def _cells_before(self) -> Positions:
        cells = _cells_in(self.lengths)
        return cells.cumsum() - cells

    def checksum_before(self, contigs: Positions, positions: Positions) -> list[int]:
        """Each position is a multiple of `CELL`, or its contig's end."""
        return self.running_checksums[self._cells_before[contigs] + _cells_in(positions)].tolist()


def _cells_in(bases: Positions) -> Positions:
    return (bases + CELL - 1) // CELL


def _seal(contents: list[bytes]) -> bytes:
    return isal_zlib.crc32(b"".join(contents)).to_bytes(4, "little")


def _bgzf_index(path: Path) -> bytes | None:
    """Return the .gzi of a bgzip file, or None for any other file."""
    blocks, unpacked = [], 0
    with path.open("rb", buffering=0) as file:
        while header := file.read(bgzf.HEADER_SIZE):
            if (size := bgzf.block_size(header)) is None:
                return None
            blocks.append(struct.pack("<QQ", file.tell() - len(header), unpacked))
            file.seek(size - len(header) - 4, 1)
            unpacked += int.from_bytes(file.read(4), "little")
    return struct.pack("<Q", len(blocks) - 1) + b"".join(blocks[1:]) if blocks else None


def _is_compressed(path: Path) -> bool:
    with reading(path, "rb") as unpacked, path.open("rb") as raw:
        return bool(unpacked.read(16) != raw.read(16))


def _folder_for(source: Path, cache: Path) -> Path:
    return cache / "genomes" / hashlib.sha256(bytes(source)).hexdigest()[:16]


def build_index(source: Path, cache: Path) -> GenomeIndex:
    """Check every byte of a FASTA file, and put its index in the cache."""
    from mus4mc.inputs.fasta_survey import survey_fasta

    folder, stamp, readable = _folder_for(source, cache), stamp_of(source), source
    compressed = _is_compressed(source)
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / _LINK_TO_SOURCE).symlink_to(source)
    remove_abandoned(folder)
    block_index = _bgzf_index(source) if compressed else None
    survey = survey_fasta(source) if block_index or not compressed else None
    if survey is None or not survey.regular:
        readable, block_index = folder / _COPY, None
        with PendingFile(readable) as copy:
            survey = survey_fasta(source, copy)
            copy.publish()
    else:
        (folder / _COPY).unlink(missing_ok=True)
    # The index names contigs by number, so that no name can be mistaken for a region.
    lines = (f"{number}\t{n}\t{at}\t{bases}\t{width}\n" for number, (n, at, bases, width) in enumerate(survey.index))
    record = {
        "source": str(source),
        "readable": str(readable),
        "stamps": [stamp, stamp_of(readable)],
        "checksum": survey.checksum,
        "sha256": survey.sha256,
        "names": survey.names,
        "lengths": [entry[0] for entry in survey.index],
        "circular_by_header": survey.circular,
    }
    checks = np.array(survey.running_checksums, "<u4").tobytes()
    contents = ["".join(lines).encode(), block_index or b"", json.dumps(record).encode()]
    for name, content in zip(INDEX_FILES, [*contents, checks + _seal([*contents, checks])], strict=True):
        write_whole(folder / name, content)
    # Another process may be indexing the same file, and its files may stand beside some of these for a moment.
    return GenomeIndex.load(folder) or build_index(source, cache)


def cached_index(source: Path, cache: Path) -> GenomeIndex:
    """Take the index from the cache if the file has not been touched since, or else build it."""
    _forget_deleted_genomes(cache)
    index = GenomeIndex.load(_folder_for(source, cache))
    return index if index and index.is_current() else build_index(source, cache)


def _forget_deleted_genomes(cache: Path) -> None:
    for folder in cache.glob("genomes/" + "[0-9a-f]" * 16):
        link = folder / _LINK_TO_SOURCE
        # Unlike `Path.exists`, this does not fail on a folder that we may no longer enter.
        has_source = os.path.exists(link)  # noqa: PTH110
        if not has_source and (link.is_symlink() or (folder / RECORD).exists()) and not is_being_written_in(folder):
            shutil.rmtree(folder, ignore_errors=True)
