"""Batch schedulers: which task this process is, and a script that submits a plan."""

import os
import shlex
import sys
from dataclasses import asdict, dataclass
from importlib.resources import files
from math import ceil
from pathlib import Path
from string import Template

from mus4mc.errors import UsageError

# Each variable, and what its first task is called.
_TASK_VARIABLES = {
    "SLURM_ARRAY_TASK_ID": 1,
    "PBS_ARRAY_INDEX": 1,
    "PBS_ARRAYID": 1,
    "LSB_JOBINDEX": 1,
    "SGE_TASK_ID": 1,
    "AWS_BATCH_JOB_ARRAY_INDEX": 0,
    "JOB_COMPLETION_INDEX": 0,
}
_OUTSIDE_AN_ARRAY = {("LSB_JOBINDEX", "0"), ("SGE_TASK_ID", "undefined")}
_ARRAY_LIMIT = 1000  # the highest index that Slurm and LSF take by default


def _number_in(variable: str) -> int:
    value = os.environ.get(variable, "0")
    if not value.isdecimal():
        raise UsageError(f"{variable} is {value!r}, which is not a task number")
    return int(value)


def task_from_environment() -> int | None:
    """Return this job's task, counted from 1, or None outside a job array."""
    for name, first in _TASK_VARIABLES.items():
        if (value := os.environ.get(name)) and (name, value) not in _OUTSIDE_AN_ARRAY:
            return _number_in("MUS4MC_TASK_OFFSET") + _number_in(name) - first + 1
    return None


@dataclass(frozen=True)
class _Dialect:
    """One scheduler's words for the gaps in submit.sh.template. They may use that script's variables."""

    submit: str  # reads the job from standard input
    job_id: str  # a filter that keeps only the id from what `submit` prints
    name: str  # comes before a job's name
    resources: str
    gpu: str
    array_options: str
    range_separator: str  # a space where an array holds only one range
    wait_options: str
    id_separator: str  # between the ids in $after
    account: str


_DIALECTS = {
    "slurm": _Dialect(
        submit='sbatch --parsable --output="${PWD//%/%%}/%x-%j.log"',
        job_id="cut -d';' -f1",
        name="--job-name=",
        resources="--cpus-per-task={cpus} --mem={gigabytes}G --time={minutes}{gpu}",
        gpu=" --gres=gpu:1",
        array_options='--job-name=mus4mc --array="$indexes"',
        range_separator=",",
        wait_options='--dependency="afterok:$after" --kill-on-invalid-dep=yes',
        id_separator=":",
        account="--account=NAME --partition=NAME",
    ),
    "pbs": _Dialect(
        submit="qsub -j oe -S /bin/bash",
        job_id="cat",
        name="-N ",
        resources="-l walltime={clock} -l select=1:ncpus={cpus}:mem={gigabytes}gb{gpu}",
        gpu=":ngpus=1",
        array_options='-N mus4mc -J "$indexes"',
        range_separator=" ",
        wait_options='-W "depend=afterok:$after"',
        id_separator=":",
        account="-A NAME -q NAME",
    ),
    "sge": _Dialect(
        submit="qsub -terse -cwd -j y -S /bin/bash",
        job_id="cut -d. -f1",
        name="-N ",
        resources="-pe smp {cpus} -l h_rt={clock} -l mem_free={gigabytes}G{gpu}",
        gpu=" -l gpu=1",
        array_options='-N mus4mc -t "$indexes"',
        range_separator=" ",
        wait_options='-hold_jid "$after"',
        id_separator=",",
        account="-P NAME -q NAME",
    ),
    "lsf": _Dialect(
        submit="bsub -o mus4mc-%J_%I.log",
        job_id=r"sed -n 's/^Job <\([0-9]*\)>.*/\1/p'",
        name="-J ",
        resources="-n {cpus} -R 'span[hosts=1] rusage[mem={gigabytes}GB]' -W {minutes}{gpu}",
        gpu=" -gpu num=1",
        array_options='-J "mus4mc[$indexes]"',
        range_separator=",",
        wait_options='-w "done($after)" -ti',  # -ti ends a job whose wait can no longer succeed
        id_separator=") && done(",
        account="-P NAME -q NAME",
    ),
}


class _Script(Template):
    """Gaps start with @, since the shell has a use for $."""

    delimiter = "@"


def _request(dialect: _Dialect, cpus: int, seconds: float, gpu: bool) -> str:
    minutes = ceil(10 + 4 * seconds / 60)  # other nodes may be far slower than the one that planned
    return dialect.resources.format(
        cpus=cpus,
        gigabytes=ceil((7 if gpu else 1) + cpus / 4),
        minutes=minutes,
        clock=f"{minutes // 60:02}:{minutes % 60:02}:00",
        gpu=dialect.gpu if gpu else "",
    )


def submit_script(
    scheduler: str, directory: Path, tasks: int, cpus: int, gpu: bool, task_seconds: float, merge_seconds: float
) -> str:
    """Return a bash script that submits the tasks, and the merge that waits for them."""
    dialect = _DIALECTS[scheduler]
    template = _Script((files("mus4mc.pipeline") / "submit.sh.template").read_text())
    return template.safe_substitute(  # "safe" leaves the shell's own [@] alone
        asdict(dialect),
        scheduler=scheduler,
        array_limit=_ARRAY_LIMIT,
        trial="yes" if gpu else "no",
        python=shlex.quote(sys.executable),
        work=shlex.quote(str(directory)),
        task_count=tasks,
        task_options=_request(dialect, cpus, task_seconds, gpu),
        merge_options=_request(dialect, 1, merge_seconds, gpu=False),
    )
