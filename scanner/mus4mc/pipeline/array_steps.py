"""`work`, `status` and `merge`: the steps of a job array after its plan."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

from mus4mc.errors import Mus4mcError, UsageError, quote_first
from mus4mc.io.paths import PathLike
from mus4mc.pipeline.merging import Merger
from mus4mc.pipeline.pieces import UNCHECKED, BadPiece, Tally
from mus4mc.pipeline.plan import PIECES, Plan
from mus4mc.pipeline.running import open_scorer, run_into_pieces
from mus4mc.pipeline.schedulers import task_from_environment
from mus4mc.pipeline.summary import Summary
from mus4mc.pipeline.work_directory import (
    MERGED_FILE,
    check_not_a_copy,
    load_plan,
    planned_model,
    read_settings,
    remove_pieces,
)
from mus4mc.runtime.progress import Stopwatch
from mus4mc.runtime.resources import worker_count
from mus4mc.runtime.threads import map_in_order
from mus4mc.tracks.label import read_summary

log = logging.getLogger(__name__)

_MOST_MERGE_THREADS = 4


def _merged(directory: Path) -> Summary | None:
    """Return the merge's summary, if its outputs are still those that it wrote."""
    fields = read_summary(directory / MERGED_FILE)
    return summary if fields and (summary := Summary(**fields)).tracks_are_in_place() else None


def work(directory: PathLike, task: int | None = None, *, workers: int | None = None, progress: bool = False) -> Tally:
    """Make one task's pieces, and return their counts. Without `task`, the scheduler's environment gives it."""
    clock, folder = Stopwatch(), Path(directory).absolute()
    tasks = read_settings(folder).tasks
    task = task_from_environment() if task is None else task
    if task is None and tasks > 1:
        raise UsageError(f"this is not a job array: give --task, from 1 to {tasks}")
    task = 1 if task is None else task
    if not 1 <= task <= tasks:
        raise UsageError(f"there is no task {task}: {directory} has tasks 1 to {tasks}")
    if _merged(folder):
        log.info("%s is merged already", directory)
        return Tally()
    (folder / MERGED_FILE).unlink(missing_ok=True)
    (folder / PIECES).mkdir(exist_ok=True)
    plan = load_plan(folder)
    return run_into_pieces(open_scorer(plan), plan.chunks_of(task), worker_count(workers), clock, progress)


def as_ranges(numbers: Iterable[int]) -> str:
    """Write ascending numbers as schedulers take them: 1-3,7."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda item: item[1] - item[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _find_bad_pieces(plan: Plan) -> dict[int, list[BadPiece]]:
    """Read every piece, and return the faults by task. A merge mends unchecked pieces itself."""

    def check(task: int) -> tuple[int, list[BadPiece]]:
        faults = []
        for chunk in plan.chunks_of(task):
            try:
                plan.read_piece(chunk)
            except BadPiece as bad:
                if bad.fault != UNCHECKED:
                    faults.append(bad.with_traceback(None))  # the traceback would hold the piece's bytes
        return task, faults

    checked: list[tuple[int, list[BadPiece]]] = []
    map_in_order(check, range(1, plan.settings.tasks + 1), checked.append, worker_count(None))
    return {task: faults for task, faults in checked if faults}


@dataclass(frozen=True)
class Status:
    """How far a job array has come."""

    tasks: int
    missing: list[int]  # the tasks with a missing, damaged or foreign piece
    merged: bool

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def __str__(self) -> str:
        if self.merged:
            return "merged"
        done = f"{self.tasks - len(self.missing)} of {self.tasks} tasks are done"
        return f"{done}; missing: --array={as_ranges(self.missing)}" if self.missing else f"{done}; ready to merge"


def status(directory: PathLike) -> Status:
    """Check every piece of a job array, and return the tasks that are still to run."""
    folder = Path(directory).absolute()
    tasks, merged = read_settings(folder).tasks, _merged(folder) is not None
    return Status(tasks, [] if merged else list(_find_bad_pieces(load_plan(folder))), merged)


def _refuse_bad_pieces(plan: Plan) -> None:
    by_task = _find_bad_pieces(plan)
    names = defaultdict(list)
    for faults in by_task.values():
        for bad in faults:
            names[bad.fault].append(bad.path.name)
    if names:
        listed = "; ".join(f"{len(files)} {fault} ({quote_first(files)})" for fault, files in names.items())
        raise Mus4mcError(
            f"cannot merge the pieces in {plan.directory}: {listed}; run tasks {as_ranges(by_task)} again"
        )


def _join(plan: Plan, clock: Stopwatch) -> Summary:
    with Merger(plan) as merger:
        workers = min(worker_count(None), _MOST_MERGE_THREADS)
        map_in_order(plan.read_piece, range(plan.chunks.total), merger.take, workers)
        return merger.publish(clock)


def merge(directory: PathLike) -> Summary:
    """Join the pieces into the planned outputs, remove them, and return the scan's summary."""
    clock, folder = Stopwatch(), Path(directory).absolute()
    settings = read_settings(folder)
    check_not_a_copy(settings, folder)
    if summary := _merged(folder):
        remove_pieces(settings, folder)
        return summary
    plan = load_plan(folder)
    plan.genome.check_unchanged()
    planned_model(settings, folder)
    chunks = range(plan.chunks.total)
    to_stream = len(settings.files) < len(settings.outputs)  # it cannot be taken back
    unchecked = settings.format_version == 1 and not plan.trusts_unchecked_pieces
    if to_stream or unchecked or not all(plan.piece_path(chunk).exists() for chunk in chunks):
        _refuse_bad_pieces(plan)
    if unchecked:
        log.warning("mus4mc 0.1.0 did not check the bases of its pieces, and they may have changed; making them again")
        run_into_pieces(open_scorer(plan), chunks, worker_count(None), clock, progress=False)
    try:
        return _join(plan, clock)
    except BadPiece:
        _refuse_bad_pieces(plan)
        raise
