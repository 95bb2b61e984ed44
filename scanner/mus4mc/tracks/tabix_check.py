"""Read a tabix index, and check it against its track's content. A stale one would drop rows in silence."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import igzip_lib
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.io import bgzf
from mus4mc.io.paths import INDEX_SUFFIXES, PathLike
from mus4mc.io.reading import reading
from mus4mc.tracks.tabix import TBI_DEPTH, WINDOW_BITS

_PROBES = 200
_UNSOUND: tuple[Any, ...] = (Mus4mcError, OSError, EOFError, ValueError, struct.error, igzip_lib.IsalError)


class _Run(NamedTuple):
    """Lines that the index says lie in one bin, between two virtual offsets."""

    contig: bytes
    bin: int
    start: int
    end: int


def _layout(index: bytes) -> tuple[int, int, list[bytes], int]:
    """Return the bits of the smallest bin, the depth of bins, the contigs' names and where their bins begin."""
    if is_csi := index.startswith(b"CSI\1"):
        bits, depth = struct.unpack_from("<2i", index, 4)
    else:
        bits, depth = WINDOW_BITS, TBI_DEPTH
    names_at = 44 if is_csi else 36
    names_end = names_at + struct.unpack_from("<i", index, names_at - 4)[0]
    return bits, depth, index[names_at:names_end].split(b"\0")[:-1], names_end + 4 * is_csi


def _runs(index: bytes) -> Iterator[_Run]:
    _, depth, names, at = _layout(index)
    is_csi = index.startswith(b"CSI\1")
    bin_header = struct.Struct("<I8xi" if is_csi else "<Ii")
    for name in names:
        (bins,), at = struct.unpack_from("<I", index, at), at + 4
        for _ in range(bins):
            (number, runs), at = bin_header.unpack_from(index, at), at + bin_header.size
            if number < _first_bin(depth + 1):  # htslib keeps counts in a bin past the last
                for start, end in struct.iter_unpack("<2Q", index[at : at + 16 * runs]):
                    yield _Run(name, number, start, end)
            at += 16 * runs
        if not is_csi:
            at += 4 + 8 * struct.unpack_from("<I", index, at)[0]


def _first_bin(level: int) -> int:
    return (8**level - 1) // 7


def _two_blocks_between(track: BinaryIO, start: int, end: int | None = None) -> bytes:
    return b"".join(islice(bgzf.texts_between(track, start, end), 2))


def _fits(index: bytes, track: BinaryIO) -> bool:
    """The index must end where the track does, and the lines of its runs must lie in their bins."""
    (bits, depth, _, _), runs = _layout(index), list(_runs(index))
    for run in runs[:: len(runs) // _PROBES + 1]:
        whole_lines = _two_blocks_between(track, run.start, run.end).rpartition(b"\n")[0]
        for line in (whole_lines.partition(b"\n")[0], whole_lines.rpartition(b"\n")[2]):
            contig, start, _ = line.split(b"\t", 2)
            holding = [_first_bin(level) + (int(start) >> bits + 3 * (depth - level)) for level in range(depth + 1)]
            if contig != run.contig or run.bin not in holding:
                return False
    return not _two_blocks_between(track, max((run.end for run in runs), default=0)).strip()


def window_runs(path: Path) -> NDArray[np.int64]:
    """Return each run's contig, start, end and two offsets, in order; or none, unless each has a window to itself."""
    with reading(path, "rb") as content:
        index = content.read()
    bits, depth, names, _ = _layout(index)
    number_of = {name: number for number, name in enumerate(names)}
    runs = sorted((number_of[run.contig], run.bin - _first_bin(depth), run.start, run.end) for run in _runs(index))
    contigs, windows, *offsets = np.array(runs, np.int64).reshape(-1, 4).T
    table = np.column_stack([contigs, windows << bits, windows + 1 << bits, *offsets])
    is_shared = (np.diff(contigs) == 0) & (np.diff(windows) == 0)
    return table[:0] if (windows < 0).any() or is_shared.any() else table


def index_of(path: PathLike) -> Path | None:
    """Return the index beside a bgzipped track, if it has one that fits it."""
    for index in (Path(f"{path}{suffix}") for suffix in INDEX_SUFFIXES):
        with suppress(*_UNSOUND), reading(index, "rb") as content, Path(path).open("rb") as track:
            if _fits(content.read(), track):
                return index
    return None
