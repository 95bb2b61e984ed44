"""A plan: everything that decides a scan's bytes."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mus4mc import __version__
from mus4mc.inputs.genome import Genome
from mus4mc.model.card import SCALE
from mus4mc.pipeline.chunks import Chunks
from mus4mc.pipeline.pieces import Piece, Place, read_piece, write_piece
from mus4mc.runtime.resources import peak_memory
from mus4mc.tracks import Output
from mus4mc.tracks.label import TrackLabel
from mus4mc.tracks.records import Contigs

WORK_FORMAT = 2
_STREAMS_VERSION = 1  # raise it when joiners can no longer take earlier pieces
PIECES = "pieces"
_LABELLED_CONTIGS = 25


@dataclass
class Settings:
    """The part of a plan that people may want to read."""

    genome_checksum: int
    model: str  # a bundled model's name, or a path
    model_sha256: str
    engine: str
    device: str
    filters: dict[str, Any]
    threshold: int  # in thousandths
    outputs: list[Output]
    task_borders: list[int] = field(default_factory=list)  # task k has the chunks from item k - 1 to item k
    circular: list[int] = field(default_factory=list)
    model_chosen: str = "named"
    genome: str = ""
    directory: str = ""  # where it was planned
    command: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    identity: str = ""
    written_by: str = f"mus4mc {__version__}"
    format_version: int = WORK_FORMAT

    @property
    def tasks(self) -> int:
        return len(self.task_borders) - 1

    @property
    def files(self) -> list[Path]:
        return [Path(output.path) for output in self.outputs if output.is_file]

    def folder_beside(self, path: Path) -> Path:
        """Named for the plan, so that a scan with other options leaves this one's work alone."""
        return Path(f"{path}.work-{self.identity[:8]}")

    def unfinished_output(self, path: Path) -> Path:
        """Where a local scan writes an output. It is on the output's own file system, so that it can be renamed."""
        return self.folder_beside(path.resolve()) / "unfinished"


@dataclass
class Plan:
    settings: Settings
    genome: Genome
    contig_names: list[str]  # as the outputs spell them
    chunks: Chunks
    directory: Path | None = None  # where pieces are kept, if they are
    trusts_unchecked_pieces: bool = False  # those of work format 1, while the genome has never been touched

    def identify(self) -> str:
        """Hash all that a piece's bytes depend on, and nothing else: not paths, and not the tasks."""
        s = self.settings
        kinds = [(output.content, output.format, output.bgzipped) for output in s.outputs]
        facts = [_STREAMS_VERSION, s.genome_checksum, s.model_sha256, s.engine, s.device, s.filters, s.threshold]
        digest = hashlib.sha256(json.dumps([facts + s.circular, kinds, self.contig_names]).encode())
        for array in (self.chunks.stretches.rows(), self.chunks.borders):
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    @property
    def contigs(self) -> Contigs:
        return Contigs(self.contig_names, self.genome.lengths)

    def label(self, output: Output) -> TrackLabel:
        settings, (names, lengths) = self.settings, self.contigs
        longest = np.argsort(-lengths, kind="stable")[:_LABELLED_CONTIGS]
        return TrackLabel(
            content=output.content,
            model=settings.model,
            model_sha256=settings.model_sha256,
            threshold=settings.threshold / SCALE,
            circular={names[contig]: int(lengths[contig]) for contig in settings.circular},
            contig_lengths={names[contig]: int(lengths[contig]) for contig in longest},
        )

    def chunks_of(self, task: int) -> range:
        return range(*self.settings.task_borders[task - 1 : task + 1])

    def piece_path(self, chunk: int) -> Path:
        assert self.directory
        return self.directory / f"{PIECES}/{chunk:06}.piece"

    def write_piece(self, chunk: int, piece: Piece, places: Sequence[Place | None] = ()) -> None:
        if not any(places):  # another process may be the one to join it
            piece.tally.peak_memory = max(piece.tally.peak_memory, peak_memory())
        write_piece(self.piece_path(chunk), self.settings.identity, chunk, piece, places)

    def read_piece(self, chunk: int) -> Piece:
        def files_of_output(number: int) -> tuple[Path, Path]:  # a kill may come just after it got its name
            path = Path(self.settings.outputs[number].path)
            return self.settings.unfinished_output(path), path

        path = self.piece_path(chunk)
        return read_piece(path, self.settings.identity, chunk, files_of_output, self.trusts_unchecked_pieces)
