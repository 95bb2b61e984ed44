"""A piece: one chunk, encoded for every output, in a file that can be checked.

    streams | JSON description | its size (4 bytes) | CRC-32 of all before it (4 bytes)

A local scan writes a chunk's data only once, into the unfinished output. Its piece then says where they lie.
"""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

from mus4mc.errors import Mus4mcError
from mus4mc.io.unfinished import hidden_name
from mus4mc.io.writing import naming_errors
from mus4mc.tracks.records import Encoded

MISSING, DAMAGED, FOREIGN = "missing", "damaged", "foreign"
UNCHECKED = "from bases that were not checked"


@dataclass
class Tally:
    """What was scanned, and what it took."""

    sites: int = 0
    called: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    peak_memory: int = 0
    seconds: float = 0  # of the runs that made the pieces, by the clock

    def add(self, other: "Tally") -> None:
        self.sites += other.sites
        self.called += other.called
        skipped = Counter(self.skipped)
        skipped.update(other.skipped)
        self.skipped = dict(skipped)
        self.peak_memory = max(self.peak_memory, other.peak_memory)
        self.seconds += other.seconds


class Piece(NamedTuple):
    encoded: list[Encoded]  # for each output
    tally: Tally


class Place(NamedTuple):
    """Where a chunk's data lie in an output."""

    offset: int
    size: int
    checksum: int


class BadPiece(Mus4mcError):
    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(path, fault)
        self.path, self.fault = path, fault

    def __str__(self) -> str:
        return f"the piece {self.path} is {self.fault}"


def write_piece(path: Path, identity: str, chunk: int, piece: Piece, places: Sequence[Place | None] = ()) -> None:
    """The data of an output that has a place are left out."""
    kept = [dict(streams) for streams in piece.encoded]
    for streams, place in zip(kept, places, strict=False):
        if place:
            del streams["data"]
    sizes = [{name: len(stream) for name, stream in streams.items()} for streams in kept]
    fields = {"plan": identity, "chunk": chunk, "sizes": sizes, "places": places, "tally": vars(piece.tally)}
    description = json.dumps(fields | {"bases_checked": True}).encode()
    streams_of_all = (stream for streams in kept for stream in streams.values())
    content = b"".join([*streams_of_all, description, len(description).to_bytes(4, "little")])
    # Not a `PendingFile`, whose care for links, permissions and rivals would cost every chunk its time under the GIL.
    unfinished = hidden_name(path)
    with naming_errors(path):
        try:
            with unfinished.open("wb") as file:
                file.writelines([content, isal_zlib.crc32(content).to_bytes(4, "little")])
            unfinished.replace(path)
        except BaseException:
            unfinished.unlink(missing_ok=True)
            raise


def _read_place(place: Place, files: Sequence[Path]) -> bytes | None:
    for path in files:
        with suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(place.offset)
            if isal_zlib.crc32(data := file.read(place.size)) == place.checksum:
                return data
    return None


def read_piece(
    path: Path, identity: str, chunk: int, files_of_output: Callable[[int], Sequence[Path]], trust_unchecked: bool
) -> Piece:
    """Raise `BadPiece` unless the piece is there, whole, and of this plan."""
    try:
        content = memoryview(path.read_bytes())
    except FileNotFoundError:
        raise BadPiece(path, MISSING) from None
    if len(content) <= 8 or isal_zlib.crc32(content[:-4]) != int.from_bytes(content[-4:], "little"):
        raise BadPiece(path, DAMAGED)
    description_size = int.from_bytes(content[-8:-4], "little")
    description = json.loads(bytes(content[-8 - description_size : -8]))
    if (description["plan"], description["chunk"]) != (identity, chunk):
        raise BadPiece(path, FOREIGN)
    if not (description.get("bases_checked") or trust_unchecked):
        raise BadPiece(path, UNCHECKED)
    encoded: list[Encoded] = []
    for sizes in description["sizes"]:
        encoded.append({})
        for name, size in sizes.items():
            encoded[-1][name], content = content[:size], content[size:]
    for output, place in enumerate(description.get("places", ())):
        if place:
            if (data := _read_place(Place(*place), files_of_output(output))) is None:
                raise BadPiece(path, DAMAGED)
            encoded[output]["data"] = data
    return Piece(encoded, Tally(**description["tally"]))
