"""Spread chunks over a dask.distributed cluster."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING

from mus4mc.errors import Mus4mcError, needs_extra
from mus4mc.pipeline.pieces import BadPiece, Piece
from mus4mc.pipeline.plan import Plan
from mus4mc.pipeline.running import open_scorer
from mus4mc.pipeline.work_directory import load_plan
from mus4mc.runtime.progress import Progress

if TYPE_CHECKING:
    from distributed import Client

    from mus4mc.pipeline.scoring import ChunkScorer

_opening = threading.Lock()


@contextmanager
def connected(scheduler: "str | Client") -> Iterator["Client"]:
    if not isinstance(scheduler, str):
        yield scheduler
        return
    with needs_extra("hpc"):
        from distributed import Client
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Mus4mcError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        yield client


@lru_cache(maxsize=1)
def _worker_scorer(directory: Path, run: str) -> "ChunkScorer":
    if not directory.exists():
        raise Mus4mcError(f"a worker cannot see {directory}; --work must be on a file system that all share")
    return open_scorer(load_plan(directory))


def _make_on_worker(chunk: int, directory: Path, run: str) -> None:
    with _opening:  # each worker process builds its engine once
        scorer = _worker_scorer(directory, run)
    plan = scorer.plan
    try:
        plan.read_piece(chunk)
    except BadPiece:
        plan.write_piece(chunk, scorer.encode(plan.chunks.stretches_of(chunk)))


def run_on_cluster(plan: Plan, client: "Client", take: Callable[[Piece], object], progress: bool) -> None:
    """Workers write the pieces to the shared file system, and send nothing back."""
    from distributed import KilledWorker

    bases = plan.chunks.bases()
    futures = client.map(_make_on_worker, range(plan.chunks.total), directory=plan.directory, run=token_hex())
    try:
        with Progress("scanning", bases.sum(), "sites", progress) as bar:
            for chunk, future in enumerate(futures):
                future.result()
                take(piece := plan.read_piece(chunk))
                bar.advance(bases[chunk], piece.tally.sites)
    except (CancelledError, KilledWorker) as error:
        raise Mus4mcError("the cluster lost its scheduler, or workers kept dying; run again to resume") from error
    finally:
        for future in futures:
            future.release()
