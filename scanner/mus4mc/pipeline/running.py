"""Spread chunks over threads or over a dask.distributed cluster."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from mus4mc.errors import Mus4mcError
from mus4mc.pipeline.pieces import BadPiece, Piece
from mus4mc.pipeline.plan import KERNELS, Plan
from mus4mc.runtime.cache import use_kernels_in
from mus4mc.runtime.progress import Progress
from mus4mc.runtime.threads import map_in_order

if TYPE_CHECKING:
    from distributed import Client

    from mus4mc.pipeline.scoring import ChunkScorer


def open_scorer(plan: Plan) -> "ChunkScorer":
    use_kernels_in(plan.directory / KERNELS)
    from mus4mc.pipeline.scoring import ChunkScorer

    plan.check_genome()
    return ChunkScorer(plan, plan.open_model())


def run_on_threads(
    scorer: "ChunkScorer", chunks: Sequence[int], take: Callable[[Piece], object], workers: int, progress: bool
) -> None:
    """Give `take` each chunk's piece in order, and make those that are not already there and sound."""
    plan, stopping = scorer.plan, threading.Event()
    bases = plan.chunks.bases()

    def piece_of(chunk: int) -> Piece:
        def report(share: float, sites: int) -> None:
            if stopping.is_set():
                raise CancelledError
            bar.advance(share * bases[chunk], sites)

        try:
            piece = plan.read_piece(chunk)
        except BadPiece:
            return scorer.make_piece(chunk, report)
        bar.skip(bases[chunk])
        return piece

    with Progress("scanning", bases[chunks].sum(), "sites", progress) as bar:
        map_in_order(piece_of, chunks, take, workers, stopping)


_opening = threading.Lock()


@lru_cache(maxsize=1)
def _worker_scorer(directory: Path, run: str) -> "ChunkScorer":
    if not directory.exists():
        raise Mus4mcError(f"a worker cannot see {directory}; --work must be on a file system that all share")
    return open_scorer(Plan.load(directory))


def _make_on_worker(chunk: int, directory: Path, run: str) -> None:
    with _opening:  # each worker process builds its engine once
        scorer = _worker_scorer(directory, run)
    try:
        scorer.plan.read_piece(chunk)
    except BadPiece:
        scorer.make_piece(chunk)


def run_on_cluster(plan: Plan, client: "Client", take: Callable[[Piece], object], progress: bool) -> None:
    """Workers write the pieces to the shared file system, and send nothing back."""
    from uuid import uuid4

    from distributed import KilledWorker

    bases = plan.chunks.bases()
    futures = client.map(_make_on_worker, range(plan.chunks.total), directory=plan.directory, run=uuid4().hex)
    try:
        with Progress("scanning", bases.sum(), "sites", progress) as bar:
            for chunk, future in enumerate(futures):
                future.result()
                take(piece := plan.read_piece(chunk))
                bar.advance(bases[chunk], piece.tally.sites)
    except (CancelledError, KilledWorker) as error:
        raise Mus4mcError("the cluster lost its scheduler, or workers kept dying; run again to go on") from error
    finally:
        for future in futures:
            future.release()
