"""Batch schedulers: which task this process is, and a script that submits a plan."""

import os
import shlex
import sys
from dataclasses import dataclass
from math import ceil
from pathlib import Path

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


def task_from_environment() -> int | None:
    for name, first in _TASK_VARIABLES.items():
        if (value := os.environ.get(name)) and (name, value) not in _OUTSIDE_AN_ARRAY:
            if not value.isdecimal():
                raise UsageError(f"{name} is {value!r}, which is not a task number")
            return int(value) - first + 1
    return None


@dataclass(frozen=True)
class _Dialect:
    submit: str  # reads the job from standard input
    resources: str
    array: str
    single: str
    gpu: str
    job_id: str  # a filter that keeps only the id from what `submit` prints
    after: str
    account: str


_DIALECTS = {
    "slurm": _Dialect(
        submit='sbatch --parsable --output="${PWD//%/%%}/%x-%j.log"',
        resources="--cpus-per-task={cpus} --mem={gigabytes}G --time={minutes}",
        array='--job-name=mus4mc --array="$tasks"',
        single="--job-name=mus4mc-{job}",
        gpu="--gres=gpu:1",
        job_id="cut -d';' -f1",
        after='--dependency="afterok:$array" --kill-on-invalid-dep=yes',
        account="--account=NAME --partition=NAME",
    ),
    "pbs": _Dialect(
        submit="qsub -j oe -S /bin/bash",
        resources="-l walltime={clock} -l select=1:ncpus={cpus}:mem={gigabytes}gb{gpu}",
        array='-N mus4mc -J "$tasks"',
        single="-N mus4mc-{job}",
        gpu=":ngpus=1",
        job_id="cat",
        after='-W "depend=afterok:$array"',
        account="-A NAME -q NAME",
    ),
    "sge": _Dialect(
        submit="qsub -terse -cwd -j y -S /bin/bash",
        resources="-pe smp {cpus} -l h_rt={clock} -l mem_free={gigabytes}G",
        array='-N mus4mc -t "$tasks"',
        single="-N mus4mc-{job}",
        gpu="-l gpu=1",
        job_id="cut -d. -f1",
        after='-hold_jid "$array"',
        account="-P NAME -q NAME",
    ),
    "lsf": _Dialect(
        submit="bsub -o mus4mc-%J_%I.log",
        resources="-n {cpus} -R 'span[hosts=1] rusage[mem={gigabytes}GB]' -W {minutes}",
        array='-J "mus4mc[$tasks]"',
        single="-J mus4mc-{job}",
        gpu="-gpu num=1",
        job_id=r"sed -n 's/^Job <\([0-9]*\)>.*/\1/p'",
        after='-w "done($array)"',
        account="-P NAME -q NAME",
    ),
}


def _request(dialect: _Dialect, cpus: int, seconds: float, gpu: bool) -> str:
    minutes = ceil(10 + 4 * seconds / 60)  # other nodes may be far slower than the one that planned
    template = dialect.resources if "{gpu}" in dialect.resources or not gpu else dialect.resources + " {gpu}"
    return template.format(
        cpus=cpus,
        gigabytes=ceil((7 if gpu else 1) + cpus / 4),
        minutes=minutes,
        clock=f"{minutes // 60:02}:{minutes % 60:02}:00",
        gpu=dialect.gpu if gpu else "",
    )


def submit_script(
    scheduler: str, directory: Path, tasks: int, cpus: int, gpu: bool, task_seconds: float, merge_seconds: float
) -> str:
    """Return a script that submits the array, and the merge that waits for it."""
    dialect = _DIALECTS[scheduler]
    # PBS Pro refuses an array of one, and a plan of one task needs no number.
    array = dialect.array if tasks > 1 else dialect.single.format(job="work")
    merge = f"{dialect.single.format(job='merge')} {_request(dialect, 1, merge_seconds, False)}"
    return f"""#!/usr/bin/env bash
# Submits a mus4mc scan to {scheduler}. Run it with bash on a login node.
# To repeat only some tasks, give their numbers as `mus4mc status` prints them.
set -euo pipefail

# Your site's options for both jobs, such as: {dialect.account}
site=()
# Lines that each job runs first, such as: module load cuda
setup=''

python={shlex.quote(sys.executable)}
work={shlex.quote(str(directory))}
tasks=${{1:-1-{tasks}}}

job() {{ printf '#!/usr/bin/env bash\\n%s\\nexec %q -m mus4mc %s %q\\n' "$setup" "$python" "$1" "$work"; }}
submit() {{ {dialect.submit} ${{site[@]+"${{site[@]}}"}} "$@" | {dialect.job_id}; }}

mkdir -p "$work/logs"
cd "$work/logs"
array=$(job work | submit {array} {_request(dialect, cpus, task_seconds, gpu)})
merge=$(job merge | submit {merge} {dialect.after})
echo "submitted the tasks as job $array, and the merge as job $merge"
"""
