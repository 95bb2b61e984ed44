"""`scan`, and its three steps for job arrays: `plan`, `work` and `merge`."""

import json
import logging
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mus4mc import defaults
from mus4mc.errors import Mus4mcError, UsageError, needs_extra
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import write_whole
from mus4mc.pipeline.chunks import balance
from mus4mc.pipeline.merging import Merger, as_ranges, find_bad_pieces, merge_pieces
from mus4mc.pipeline.pieces import Piece, Tally
from mus4mc.pipeline.plan import KERNELS, MERGED_FILE, Plan
from mus4mc.pipeline.running import open_scorer, run_on_cluster, run_on_threads
from mus4mc.pipeline.schedulers import submit_script, task_from_environment
from mus4mc.pipeline.summary import Summary, summary_path
from mus4mc.runtime.progress import short_time
from mus4mc.runtime.resources import worker_count

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

_MERGE_BYTES_PER_SECOND = 100e6  # a busy shared file system
_COST_PER_BASE = 0.02  # reading a gap is not free


@contextmanager
def _connected(scheduler: "str | Client") -> Iterator["Client"]:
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


def _close(plan: Plan, tally: Tally, began: float) -> Summary:
    """Record the finished scan, and only then let its pieces go."""
    summary = Summary.of(plan, tally, time.perf_counter() - began)
    if path := summary_path(plan.settings.outputs):
        write_whole(path, summary.to_json())
        write_whole(plan.directory / MERGED_FILE, summary.to_json())
    plan.remove_pieces()
    return summary


def scan(
    genome: PathLike,
    output: PathLike | Sequence[PathLike] = (),
    *,
    work: PathLike | None = None,
    scheduler: "str | Client | None" = None,
    progress: bool = False,
    **options: Any,
) -> Summary:
    """Score every site of a FASTA file and write tracks. An interrupted scan goes on when it is run again.

    `options` are the command's, as the fields of `ScanOptions`: calls="calls.bed.gz", region=["chr1"].
    `scheduler` is a dask.distributed address or `Client`.
    """
    began = time.perf_counter()
    from mus4mc.pipeline.options import ScanOptions
    from mus4mc.pipeline.planning import check_disk_for_scan, make_plan, scorer_on_cpu
    from mus4mc.pipeline.scoring import ChunkScorer

    asked = ScanOptions(genome, output, **options)
    workers = worker_count(asked.workers)
    planned, model = make_plan(asked, on_this_machine=scheduler is None)
    only_streams = work is None and not planned.files
    with ExitStack() as stack:
        client = stack.enter_context(_connected(scheduler)) if scheduler else None
        if only_streams:  # a stream cannot be resumed, so its pieces need not last
            work = stack.enter_context(tempfile.TemporaryDirectory(prefix="mus4mc-", dir="." if client else None))
        directory = Path(work).absolute() if work else planned.default_directory()
        finished = len(planned.pieces_in(directory))
        scorer = scorer_on_cpu(planned, model) if client else ChunkScorer(planned, model)
        check_disk_for_scan(scorer, directory, 0 if only_streams else 1 - finished / planned.chunks.total)
        planned.save(directory)
        if finished:
            log.info("going on from %d of %d pieces in %s", finished, planned.chunks.total, directory)
        merger = stack.enter_context(Merger(planned))
        taken = iter(range(planned.chunks.total))

        def take(piece: Piece) -> None:
            merger.take(piece)
            if only_streams:
                planned.piece_path(next(taken)).unlink()

        if client:
            run_on_cluster(planned, client, take, progress)
        else:
            run_on_threads(scorer, range(planned.chunks.total), take, workers, progress)
        merger.publish()
        summary = _close(planned, merger.tally, began)
    if work is None:
        shutil.rmtree(directory, ignore_errors=True)
    return summary


@dataclass(frozen=True)
class Forecast:
    directory: Path
    tasks: int
    sites: int
    core_seconds: float  # on a CPU like this machine's
    output_bytes: int
    script: Path | None

    def __str__(self) -> str:
        return (
            f"sites    {self.sites:,}\n"
            f"tasks    {self.tasks}, numbered from 1\n"
            f"time     about {short_time(self.core_seconds)} of one CPU core in all\n"
            f"disk     about {self.output_bytes / 1e6:,.0f} MB of outputs, and as much in pieces until the merge\n"
            + (f"next     bash {self.script}" if self.script else f"next     mus4mc work {self.directory} --task K")
        )


def plan(
    genome: PathLike,
    output: PathLike | Sequence[PathLike] = (),
    *,
    work: PathLike,
    tasks: int,
    script: str | None = None,
    **options: Any,
) -> Forecast:
    """Prepare a scan as `tasks` independent tasks, or as many as there are chunks if that is fewer.

    The `workers` option is the CPUs that `script` requests for each task.
    """
    from mus4mc.pipeline.options import ScanOptions
    from mus4mc.pipeline.planning import check_disk, count_sites, make_plan, run_trial, scorer_on_cpu
    from mus4mc.runtime.kernel_cache import compiled_kernels

    defaults.check_at_least("tasks", tasks, 1)
    if script is not None:
        defaults.check_choice("script", script, defaults.SCHEDULERS)
    asked, directory = ScanOptions(genome, output, **options), Path(work).absolute()
    task_cpus = worker_count(asked.workers) if asked.workers is not None else None
    planned, model = make_plan(asked, on_this_machine=False)
    sites = count_sites(planned, worker_count(None))
    planned.settings.task_borders = balance(sites + _COST_PER_BASE * planned.chunks.bases(), tasks)
    if planned.tasks < tasks:
        log.warning("there is only work for %d tasks, not %d", planned.tasks, tasks)

    trial = run_trial(scorer_on_cpu(planned, model))
    scale = sites.sum() / max(trial.sites, 1)
    check_disk(planned, [size * scale for size in trial.output_bytes], directory)
    planned.save(directory)
    planned.keep_bundled_model(model)
    kernels = directory / KERNELS / compiled_kernels().name
    if not kernels.exists():
        shutil.copytree(compiled_kernels(), kernels)

    seconds, size = trial.seconds * scale, int(sum(trial.output_bytes) * scale)
    script_path = None
    if script:
        gpu = planned.settings.device == "cuda"
        cpus = task_cpus or (defaults.GPU_TASK_CPUS if gpu else defaults.TASK_CPUS)
        script_path = directory / f"submit.{script}.sh"
        times = seconds / planned.tasks / cpus, size / _MERGE_BYTES_PER_SECOND
        write_whole(script_path, submit_script(script, directory, planned.tasks, cpus, gpu, *times))
        script_path.chmod(script_path.stat().st_mode | 0o100)
    return Forecast(directory, planned.tasks, int(sites.sum()), seconds, size, script_path)


def _merged(planned: Plan) -> Summary | None:
    marker = planned.directory / MERGED_FILE
    if marker.exists() and all(path.exists() for path in planned.files):
        return Summary(**json.loads(marker.read_bytes()))
    return None


def work(directory: PathLike, task: int | None = None, *, workers: int | None = None, progress: bool = False) -> Tally:
    """Make one task's pieces. Without `task`, the number comes from the scheduler's environment."""
    planned, tally = Plan.load(Path(directory).absolute()), Tally()
    task = task_from_environment() if task is None else task
    if task is None and planned.tasks > 1:
        raise UsageError(f"this is not a job array: give --task, from 1 to {planned.tasks}")
    task = 1 if task is None else task
    if not 1 <= task <= planned.tasks:
        raise UsageError(f"there is no task {task}: {directory} has tasks 1 to {planned.tasks}")
    if _merged(planned):
        log.info("%s is merged already", directory)
        return tally
    planned.piece_path(0).parent.mkdir(exist_ok=True)
    chunks = planned.chunks_of(task)
    run_on_threads(open_scorer(planned), chunks, lambda piece: tally.add(piece.tally), worker_count(workers), progress)
    return tally


@dataclass(frozen=True)
class Status:
    tasks: int
    missing: list[int]  # the tasks with a missing, damaged or foreign piece
    merged: bool

    def __str__(self) -> str:
        if self.merged:
            return "merged"
        done = f"{self.tasks - len(self.missing)} of {self.tasks} tasks are done"
        return f"{done}; missing: --array={as_ranges(self.missing)}" if self.missing else f"{done}; ready to merge"


def status(directory: PathLike) -> Status:
    planned = Plan.load(Path(directory).absolute())
    merged = _merged(planned) is not None
    return Status(planned.tasks, [] if merged else list(find_bad_pieces(planned, worker_count(None))), merged)


def merge(directory: PathLike) -> Summary:
    """Join the pieces into the planned outputs, and then remove them."""
    began = time.perf_counter()
    planned = Plan.load(Path(directory).absolute())
    if summary := _merged(planned):
        planned.remove_pieces()
        return summary
    return _close(planned, merge_pieces(planned, worker_count(None)), began)
