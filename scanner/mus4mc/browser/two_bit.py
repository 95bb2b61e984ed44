"""Write a genome in UCSC's 2bit format, which a hub needs for an assembly that UCSC does not host."""

import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.inputs.genome import Genome
from mus4mc.io.writing import PendingFile, to_bytes
from mus4mc.sequence.stretches import Stretches, cut_at_multiples

_SIGNATURE, _VERSION = 0x1A412743, 0
_LARGEST_FILE = 2**32  # offsets have 32 bits
_BASES_AT_ONCE = 1 << 22
_BASES_PER_BYTE = 4
_UNKNOWN = 4
_CODE_OF_LETTER = np.full(256, _UNKNOWN, np.uint8)
_CODE_OF_LETTER[list(b"TUCAGtucag")] = [0, 0, 1, 2, 3] * 2


def _run_borders(chosen: NDArray[np.bool_], origin: int) -> NDArray[np.int64]:
    """Return the start and the end of each run of True, in turn."""
    return origin + np.flatnonzero(np.diff(chosen, prepend=False, append=False))


def _run_list(borders: list[NDArray[np.int64]]) -> bytes:
    starts, ends = np.concatenate(borders).reshape(-1, 2).T
    return np.concatenate([[len(starts)], starts, ends - starts]).astype("<u4").tobytes()


def _pack(codes: NDArray[np.uint8]) -> bytes:
    padded = np.zeros(-(-len(codes) // _BASES_PER_BYTE) * _BASES_PER_BYTE, np.uint8)
    padded[: len(codes)] = codes & 3
    return (padded[0::4] << 6 | padded[1::4] << 4 | padded[2::4] << 2 | padded[3::4]).tobytes()


def _record(genome: Genome, contig: int) -> bytes:
    """Return a contig's length, its runs of N, its soft-masked runs, a spare word and its bases."""
    length = int(genome.lengths[contig])
    unknown, masked, packed = [], [], []
    for stretch in cut_at_multiples(Stretches.from_rows([(contig, 0, length)]), _BASES_AT_ONCE):
        letters, _ = genome.fetch_letters(Stretches.from_rows([stretch]))
        codes = _CODE_OF_LETTER[letters]
        unknown.append(_run_borders(codes == _UNKNOWN, stretch[1]))
        masked.append(_run_borders(letters >= ord("a"), stretch[1]))
        packed.append(_pack(codes))
    return b"".join([struct.pack("<I", length), _run_list(unknown), _run_list(masked), bytes(4), *packed])


def write_two_bit(out: PendingFile, genome: Genome, names: Sequence[str]) -> None:
    """Write the contigs that have bases, under `names`. The caller publishes the file."""
    contigs = np.flatnonzero(genome.lengths).tolist()
    keys = [to_bytes(names[contig]) for contig in contigs]

    def header(offsets: list[int]) -> bytes:
        index = (bytes([len(key)]) + key + struct.pack("<I", at) for key, at in zip(keys, offsets, strict=True))
        return struct.pack("<4I", _SIGNATURE, _VERSION, len(keys), 0) + b"".join(index)

    out.write(header([0] * len(keys)))
    offsets = []
    for contig in contigs:
        if max(out.size, genome.lengths.sum() // _BASES_PER_BYTE) >= _LARGEST_FILE:
            raise Mus4mcError(f"{genome.source.name} is too large for a hub to hold; name it with --assembly")
        offsets.append(out.size)
        out.write(_record(genome, contig))
    out.overwrite_start(header(offsets))
