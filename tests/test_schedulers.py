"""The submit scripts and the recipes of docs/hpc.md, on real schedulers where Debian has them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mus4mc
from conftest import shell
from mus4mc.defaults import SCHEDULERS
from mus4mc.engines import cuda
from mus4mc.pipeline.schedulers import submit_script
from reference import random_sequence, write_fasta

TESTS = Path(__file__).parent
AWKWARD = 'it\'s a "dir" $(touch x) @work <b>'


def needs(program, marker):
    skip = pytest.mark.skipif(not shutil.which(program) or os.geteuid() != 0, reason=f"needs {program} and root")
    return [skip, marker]


SLURM, SGE = needs("slurmctld", pytest.mark.slurm), needs("sge_qmaster", pytest.mark.sge)
REAL = [pytest.param("slurm", marks=SLURM), pytest.param("sge", marks=SGE)]
LIST_JOBS = {"slurm": "squeue -h", "sge": "qstat"}


def submit_to_stand_in(scheduler, task_count, *arguments, gpu=False):
    """Return each submission's (options, job). Ids count from 1."""
    reply = {"slurm": "$id", "pbs": "$id.host", "sge": "$id.1-2:1", "lsf": "Job <$id> is submitted."}[scheduler]
    recorder = f'#!/bin/bash\nid=$(($(ls | grep -c job) + 1)); cat >job$id; echo "$@" >options$id; echo "{reply}"'
    for program in ("sbatch", "qsub", "bsub"):
        Path(program).write_text(recorder)
        Path(program).chmod(0o755)
    Path("submit.sh").write_text(submit_script(scheduler, Path("w").absolute(), task_count, 2, gpu, 60, 60))
    shell("bash", "submit.sh", *arguments, env=os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"})
    jobs = sorted(Path("w/logs").glob("job*"))
    return [(job.with_name(job.name.replace("job", "options")).read_text(), job.read_text()) for job in jobs]


def tasks_of(scheduler, options, job):
    """Refuse what the scheduler would, and return the tasks that its jobs would run."""
    flag = {"slurm": "--array=", "pbs": "-J ", "sge": "-t ", "lsf": r"-J mus4mc\["}[scheduler]
    if not (array := re.search(flag + r"([-,\d]+)", options)):
        return [int(re.search(r"--task (\d+)", job)[1])]
    assert scheduler in ("slurm", "lsf") or re.fullmatch(r"\d+-\d+", array[1])
    ranges = [[int(end) for end in part.split("-")] for part in array[1].split(",")]
    indexes = [index for ends in ranges for index in range(ends[0], ends[-1] + 1)]
    assert len(indexes) > 1 and max(indexes) <= 1000
    return [index + int(re.search(r"MUS4MC_TASK_OFFSET=(\d+)", job)[1]) for index in indexes]


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize(
    ("task_count", "arguments", "expected"),
    [
        (1, [], [1]),
        (1075, [], range(1, 1076)),
        (2001, [], range(1, 2002)),
        (9, ["3"], [3]),
        (1075, ["--array=4,61-62,999-1002,1075"], [4, 61, 62, 999, 1000, 1001, 1002, 1075]),
    ],
)
def test_each_task_is_submitted_once_and_the_merge_waits_for_all(scheduler, task_count, arguments, expected):
    *submissions, (merge_options, merge_job) = submit_to_stand_in(scheduler, task_count, *arguments)
    assert [task for options, job in submissions for task in tasks_of(scheduler, options, job)] == list(expected)
    ids = [str(number + 1) for number in range(len(submissions))]
    wait = {
        "slurm": f"--dependency=afterok:{':'.join(ids)} --kill-on-invalid-dep=yes ",
        "pbs": f"depend=afterok:{':'.join(f'{id}.host' for id in ids)} ",
        "sge": f"-hold_jid {','.join(ids)} ",
        "lsf": f"-w {' && '.join(f'done({id})' for id in ids)} -ti ",
    }
    assert wait[scheduler] in merge_options and " merge " in merge_job


@pytest.mark.parametrize("tasks", ["0", "10", "5-3", "1;touch x", "a[$(touch x)]", "1-2-3"])
def test_tasks_that_the_plan_lacks_are_refused_before_any_is_submitted(tasks):
    with pytest.raises(AssertionError, match="error: "):
        submit_to_stand_in("pbs", 9, f"1,{tasks}")
    assert not Path("w").exists() and not Path("x").exists()


@pytest.mark.parametrize(("scheduler", "wait"), [("pbs", "depend=afterok:1.host "), ("lsf", "-w done(1) -ti ")])
def test_gpu_tasks_wait_for_a_trial(scheduler, wait):
    trial, array, merge = submit_to_stand_in(scheduler, 100, gpu=True)
    assert tasks_of(scheduler, *trial) == [1] and wait in array[0]
    assert ["gpu" in options for options, _ in (trial, array, merge)] == [True, True, False]


def on_real(scheduler, script, *arguments, **options):
    return shell(TESTS / f"with-{scheduler}", "timeout", 250, "bash", "-ec", script, "-", *arguments, **options)


def edit_script(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count
    path.write_text(text)


@pytest.mark.parametrize("scheduler", REAL)
def test_a_trial_and_split_arrays_give_the_bytes_of_a_scan(genome, scheduler):
    mus4mc.scan(genome, "plain.bw", calls="plain.bed.gz")
    plan = mus4mc.plan(genome, "a.bw", calls="a.bed.gz", work=AWKWARD, tasks=5, script=scheduler, workers=1)
    edit_script(plan.script, "array_limit=1000", "array_limit=2")
    edit_script(plan.script, "trial=no", "trial=yes")
    printed = on_real(scheduler, f'bash "$1"; while [[ $({LIST_JOBS[scheduler]}) ]]; do sleep 0.5; done', plan.script)
    assert plan.tasks == 5 and printed.count("submitted tasks") == 3
    for suffix in ("bw", "bed.gz", "bed.gz.tbi"):
        assert Path(f"a.{suffix}").read_bytes() == Path(f"plain.{suffix}").read_bytes()
    assert not list(Path().rglob("x"))


@pytest.mark.skipif(cuda.has_gpu(), reason="there is a GPU")
@pytest.mark.parametrize("scheduler", REAL)
def test_a_node_that_cannot_run_a_gpu_plan_fails_one_job(genome, scheduler):
    plan = mus4mc.plan(genome, "a.bw", work="w", tasks=3, script=scheduler, workers=1, device="cuda")
    edit_script(plan.script, r"--gres=gpu:1|--mem=\d+G|-l gpu=1|-l mem_free=\d+G", "")
    wait = {
        "slurm": "while [[ $(squeue -h) ]]; do sleep 0.5; done",
        "sge": "until qstat | grep -q Eqw; do sleep 0.5; done; sleep 2; [[ $(qstat | grep -c hqw) == 2 ]]",
    }
    on_real(scheduler, f'bash "$1"; {wait[scheduler]}', plan.script)
    (log,) = Path("w/logs").iterdir()
    assert "trial" in log.name and "no usable GPU" in log.read_text()


@pytest.fixture
def recipe():
    """Scan a small "mm39.fa" to plain.bw, and return a function that finds a block of docs/hpc.md by its language."""
    mus4mc.scan(write_fasta("mm39.fa", {"chr1": random_sequence(25_000, seed=1)}), "plain.bw", model="mus4mcpred")
    page = (TESTS.parent / "docs/hpc.md").read_text()
    return lambda language: re.search(f"```{language}\n(.*?)```", page, re.S)[1]


@pytest.mark.parametrize("scheduler", REAL[:1])
def test_the_dask_jobqueue_example(recipe, scheduler):
    on_loopback = {
        "DASK_JOBQUEUE__SLURM__INTERFACE": "lo",
        "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": "{'dashboard_address': '127.0.0.1:0'}",
    }
    on_real(scheduler, '"$1" -c "$2"', sys.executable, recipe("py"), env=os.environ | on_loopback)
    assert Path("mm39.bw").read_bytes() == Path("plain.bw").read_bytes()
    assert list(Path().glob("slurm-*.out"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("snakemake"), reason="needs Snakemake")
def test_the_snakefile(recipe):
    Path("Snakefile").write_text(recipe("snakemake"))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(Path("cache").absolute())}
    shell("snakemake", "--cores", 4, env=environment)
    assert Path("mm39.bw").read_bytes() == Path("plain.bw").read_bytes()
    again = subprocess.run(["snakemake", "--cores", "1"], env=environment, capture_output=True, text=True)
    assert "Nothing to be done" in again.stdout + again.stderr
