"""Spread chunks over this machine's threads."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from isal import isal_zlib

from mus4mc.errors import Mus4mcError
from mus4mc.pipeline.merging import Merger
from mus4mc.pipeline.pieces import BadPiece, Piece, Place, Tally
from mus4mc.pipeline.plan import Plan
from mus4mc.pipeline.work_directory import planned_model
from mus4mc.runtime.progress import Progress, Stopwatch
from mus4mc.runtime.threads import map_in_order

if TYPE_CHECKING:
    from mus4mc.pipeline.scoring import ChunkScorer


def open_scorer(plan: Plan) -> "ChunkScorer":
    """Open the scorer of a plan that was loaded from its work directory."""
    assert plan.directory
    from mus4mc.model.loading import load_model
    from mus4mc.pipeline.scoring import ChunkScorer

    plan.genome.check_unchanged()
    model = load_model(planned_model(plan.settings, plan.directory))
    if model.digest != plan.settings.model_sha256:
        raise Mus4mcError(f"the model {model.path} has changed since the scan was planned")
    return ChunkScorer(plan, model)


def _pieces_of(
    scorer: "ChunkScorer", bar: Progress, clock: Stopwatch, stopping: threading.Event
) -> Callable[[int], tuple[Piece, bool]]:
    """Return a function that gives a chunk's piece, and whether it had to be made."""
    plan, bases = scorer.plan, scorer.plan.chunks.bases().tolist()

    def piece_of(chunk: int) -> tuple[Piece, bool]:
        def report(share: float, sites: int) -> None:
            if stopping.is_set():
                raise CancelledError
            bar.advance(share * bases[chunk], sites)

        if plan.directory:
            with suppress(BadPiece):
                piece = plan.read_piece(chunk)
                bar.skip(bases[chunk])
                return piece, False
        piece = scorer.encode(plan.chunks.stretches_of(chunk), report)
        piece.tally.seconds = clock.lap()
        return piece, True

    return piece_of


def run_into_pieces(
    scorer: "ChunkScorer", chunks: Sequence[int], workers: int, clock: Stopwatch, progress: bool
) -> Tally:
    """Write the pieces that are not already there and sound, and return the counts of all."""
    tally, stopping = Tally(), threading.Event()

    def keep(chunk: int) -> Tally:
        piece, is_new = piece_of(chunk)
        if is_new:
            scorer.plan.write_piece(chunk, piece)
        return piece.tally

    with Progress("scanning", scorer.plan.chunks.bases()[chunks].sum(), "sites", progress) as bar:
        piece_of = _pieces_of(scorer, bar, clock, stopping)
        map_in_order(keep, chunks, tally.add, workers, stopping)
    return tally


class _Ready(NamedTuple):
    chunk: int
    piece: Piece
    checksums: list[int]  # of each output's data


def run_into_outputs(scorer: "ChunkScorer", merger: Merger, workers: int, clock: Stopwatch, progress: bool) -> None:
    """Append every chunk to the outputs, and keep pieces that point there, so that its data are written once."""
    plan, stopping = scorer.plan, threading.Event()

    def prepare(chunk: int) -> _Ready:
        piece, _ = piece_of(chunk)
        return _Ready(chunk, piece, [isal_zlib.crc32(streams["data"]) for streams in piece.encoded])

    def append(ready: _Ready) -> None:
        offsets = merger.take(ready.piece)
        if plan.directory:
            places = [
                None if offset is None else Place(offset, len(streams["data"]), checksum)
                for offset, streams, checksum in zip(offsets, ready.piece.encoded, ready.checksums, strict=True)
            ]
            plan.write_piece(ready.chunk, ready.piece, places)

    with Progress("scanning", plan.chunks.bases().sum(), "sites", progress) as bar:
        piece_of = _pieces_of(scorer, bar, clock, stopping)
        map_in_order(prepare, range(plan.chunks.total), append, workers, stopping)
