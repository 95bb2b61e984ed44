"""Prepare a scan as a job array."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

from mus4mc import defaults
from mus4mc.io.writing import write_whole
from mus4mc.model.catalog import BUNDLED
from mus4mc.pipeline.chunks import balance
from mus4mc.pipeline.options import ScanOptions
from mus4mc.pipeline.plan import Settings
from mus4mc.pipeline.planning import check_disk, count_sites, make_plan, run_trial, scorer_on_cpu
from mus4mc.pipeline.schedulers import submit_script
from mus4mc.pipeline.work_directory import KERNELS, keep_model, save_plan
from mus4mc.runtime.kernel_cache import compiled_kernels
from mus4mc.runtime.progress import short_time
from mus4mc.runtime.resources import worker_count

log = logging.getLogger(__name__)

_MERGE_BYTES_PER_SECOND = 100e6  # a busy shared file system
_COST_PER_BASE = 0.02  # in sites: reading a gap is not free


@dataclass(frozen=True)
class Forecast:
    """What a planned job array will take."""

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


def _write_script(
    scheduler: str, directory: Path, settings: Settings, cpus: int | None, core_seconds: float, output_bytes: int
) -> Path:
    gpu = settings.device == "cuda"
    cpus = cpus or (defaults.GPU_TASK_CPUS if gpu else defaults.TASK_CPUS)
    task_seconds, merge_seconds = core_seconds / settings.tasks / cpus, output_bytes / _MERGE_BYTES_PER_SECOND
    path = directory / f"submit.{scheduler}.sh"
    text = submit_script(scheduler, directory, settings.tasks, cpus, gpu, task_seconds, merge_seconds)
    if path.exists() and path.read_bytes() != text.encode(errors="surrogateescape"):  # users edit their site's lines
        earlier = next(name for n in range(1, 10**6) if not (name := path.with_suffix(f".sh.{n}")).exists())
        log.warning("the earlier script is kept as %s", path.rename(earlier))
    write_whole(path, text)
    path.chmod(path.stat().st_mode | 0o100)
    return path


def plan_array(options: ScanOptions, directory: Path, tasks: int, scheduler: str | None) -> Forecast:
    defaults.check_at_least("tasks", tasks, 1)
    if scheduler is not None:
        defaults.check_choice("script", scheduler, defaults.SCHEDULERS)
    cpus = worker_count(options.workers) if options.workers is not None else None
    plan, model = make_plan(options, on_this_machine=False)
    settings, sites = plan.settings, count_sites(plan, worker_count(None))
    settings.task_borders = balance(sites + _COST_PER_BASE * plan.chunks.bases(), tasks)
    if settings.tasks < tasks:
        log.warning("there is only work for %d tasks, not %d", settings.tasks, tasks)

    trial = run_trial(scorer_on_cpu(plan, model))
    scale = sites.sum() / max(trial.sites, 1)
    check_disk(plan, [size * scale for size in trial.output_bytes], directory, whole_pieces=True)
    save_plan(plan, directory)
    if model.name in BUNDLED:
        keep_model(directory, model.content)
    kernels = directory / KERNELS / compiled_kernels().name
    if not kernels.exists():
        shutil.copytree(compiled_kernels(), kernels)

    seconds, size = trial.seconds * scale, int(sum(trial.output_bytes) * scale)
    script = _write_script(scheduler, directory, settings, cpus, seconds, size) if scheduler else None
    return Forecast(directory, settings.tasks, int(sites.sum()), seconds, size, script)
