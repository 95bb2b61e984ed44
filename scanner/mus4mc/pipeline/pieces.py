"""A piece: one chunk, encoded for every output, in a file that can be checked.

streams | JSON description | its size (4 bytes) | CRC-32 of all before it (4 bytes)
"""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from mus4mc.errors import Mus4mcError
from mus4mc.io.writing import PendingFile
from mus4mc.tracks.records import Encoded


@dataclass
class Tally:
    sites: int = 0
    called: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    peak_memory: int = 0

    def add(self, other: "Tally") -> None:
        self.sites += other.sites
        self.called += other.called
        skipped = Counter(self.skipped)
        skipped.update(other.skipped)
        self.skipped = dict(skipped)
        self.peak_memory = max(self.peak_memory, other.peak_memory)


class Piece(NamedTuple):
    encoded: list[Encoded]  # for each output
    tally: Tally


class BadPiece(Mus4mcError):
    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(path, fault)
        self.path, self.fault = path, fault

    def __str__(self) -> str:
        return f"the piece {self.path} is {self.fault}"


def write_piece(path: Path, identity: str, chunk: int, piece: Piece) -> None:
    sizes = [{name: len(stream) for name, stream in streams.items()} for streams in piece.encoded]
    description = json.dumps({"plan": identity, "chunk": chunk, "sizes": sizes, "tally": asdict(piece.tally)}).encode()
    streams = [stream for streams in piece.encoded for stream in streams.values()]
    checksum = 0
    with PendingFile(path) as file:
        for part in (*streams, description, len(description).to_bytes(4, "little")):
            file.write(part)
            checksum = isal_zlib.crc32(part, checksum)
        file.write(checksum.to_bytes(4, "little"))
        file.publish()


def read_piece(path: Path, identity: str, chunk: int) -> Piece:
    """Raise `BadPiece` if it is missing, damaged or foreign."""
    try:
        content = memoryview(path.read_bytes())
    except FileNotFoundError:
        raise BadPiece(path, "missing") from None
    if len(content) <= 8 or isal_zlib.crc32(content[:-4]) != int.from_bytes(content[-4:], "little"):
        raise BadPiece(path, "damaged")
    description = json.loads(bytes(content[-8 - int.from_bytes(content[-8:-4], "little") : -8]))
    if (description["plan"], description["chunk"]) != (identity, chunk):
        raise BadPiece(path, "foreign")
    encoded: list[Encoded] = []
    for sizes in description["sizes"]:
        encoded.append({})
        for name, size in sizes.items():
            encoded[-1][name], content = content[:size], content[size:]
    return Piece(encoded, Tally(**description["tally"]))
