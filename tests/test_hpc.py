import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import mus4mc
from conftest import COMMAND, shell
from mus4mc.pipeline.array_steps import as_ranges
from mus4mc.pipeline.merging import Merger
from mus4mc.pipeline.schedulers import task_from_environment
from mus4mc.pipeline.work_directory import load_plan
from mus4mc.runtime.progress import Stopwatch
from mus4mc.runtime.resources import worker_count
from reference import random_sequence, write_fasta
from synthetic_genome import mm39_like_contigs, write_genome

OUTPUTS = ["-o", "a.bw", "-o", "a.bg.gz", "--calls", "c.bed", "--density", "d.bw"]
FILES = ["a.bw", "a.bg.gz", "a.bg.gz.tbi", "c.bed", "d.bw"]
AWKWARD = 'it\'s a "dir" $(touch x) <b> %j'
needs_mounts = pytest.mark.skipif(
    subprocess.run("unshare --mount true", shell=True, capture_output=True).returncode != 0,
    reason="needs mount namespaces",
)


def take_outputs():
    contents = [Path(name).read_bytes() for name in FILES]
    for name in FILES:
        Path(name).unlink()
    return contents


def pieces():
    return sorted(Path().glob("*/pieces/*.piece"))


@pytest.fixture
def plain(run, genome):
    assert run("scan", genome, *OUTPUTS).status == 0
    return take_outputs()


@pytest.fixture
def worked(run, genome):
    assert run("plan", genome, *OUTPUTS, "--work", "w", "--tasks", 3).status == 0
    for task in (1, 2, 3):
        assert run("work", "w", "--task", task).status == 0


@pytest.fixture
def larger():
    return write_genome(Path("larger.fa"), mm39_like_contigs(6_000_000))


@contextmanager
def started(*words, **options):
    with subprocess.Popen(list(map(str, words)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.002)


@pytest.mark.parametrize("tasks", [1, 4, 1000])
def test_an_array_gives_the_bytes_of_a_scan(run, genome, plain, monkeypatch, tasks):
    forecast = mus4mc.plan(genome, ["a.bw", "a.bg.gz"], calls="c.bed", density="d.bw", work="w", tasks=tasks)
    here = Path.cwd()
    monkeypatch.chdir("/")
    for task in [*range(forecast.tasks, 0, -1), 1]:
        monkeypatch.setenv("SLURM_ARRAY_TASK_ID", str(task))
        assert run("work", here / "w").status == 0
    assert "ready to merge" in run("status", here / "w").out
    assert mus4mc.merge(here / "w").sites_scored == forecast.sites
    monkeypatch.chdir(here)
    assert [run(step, "w").status for step in ("merge", "work")] == [0, 0]
    assert run("status", "w").out == "merged\n"
    assert take_outputs() == plain and not pieces()


def test_tasks_are_balanced_by_sites_not_by_length():
    genome = write_fasta("g.fa", {"gap": "N" * 600_000, "full": "AC" * 160_000})
    mus4mc.plan(genome, "a.bw", work="w", tasks=4, model="mouse")
    assert [mus4mc.work("w", task).sites for task in (1, 2, 3, 4)] == [pytest.approx(40_000, abs=12_000)] * 4


@pytest.mark.parametrize(
    ("variables", "task"),
    [
        *(
            ({name: "3"}, 3)
            for name in ("SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX", "PBS_ARRAYID", "LSB_JOBINDEX", "SGE_TASK_ID")
        ),
        *(({name: "0"}, 1) for name in ("AWS_BATCH_JOB_ARRAY_INDEX", "JOB_COMPLETION_INDEX")),
        ({"LSB_JOBINDEX": "0", "SGE_TASK_ID": "undefined"}, None),
    ],
)
def test_task_numbers(monkeypatch, variables, task):
    monkeypatch.setattr(os, "environ", variables)
    assert task_from_environment() == task


def test_threads_follow_the_least_grant(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "9999")
    assert worker_count() <= len(os.sched_getaffinity(0))
    monkeypatch.setenv("NSLOTS", "1")
    assert worker_count() == 1


def test_bad_pieces_are_named_and_work_mends_them(run, refused, plain, worked):
    assert as_ranges([1, 2, 3, 7, 9, 10]) == "1-3,7,9-10"
    first, second, *_, last = pieces()
    shutil.copy(first, second)
    first.write_bytes(first.read_bytes().replace(b"\x01", b"\x02", 1))
    assert f"1 damaged ('{first.name}'); 1 foreign ('{second.name}')" in refused("merge", "w")
    last.unlink()
    assert f"1 missing ('{last.name}'); run tasks 1,3 again" in refused("merge", "w")
    assert run("status", "w").out.split()[-1] == "--array=1,3"
    assert "no task 4" in refused("work", "w", "--task", 4) and "give --task" in refused("work", "w")
    assert [run("work", "w", "--task", task).status for task in (1, 3)] + [run("merge", "w").status] == [0, 0, 0]
    assert take_outputs() == plain


def test_a_changed_genome_is_refused_but_a_touched_one_is_not(run, refused, genome, plain, worked):
    original = genome.read_bytes()
    genome.write_bytes(original.replace(b"ACGT", b"TGCA", 1))
    assert "genome.fa has changed" in refused("merge", "w") and "has changed" in refused("work", "w", "--task", 1)
    genome.write_bytes(original)
    assert run("merge", "w").status == 0 and take_outputs() == plain


def test_a_changed_model_other_options_and_a_newer_format_are_refused(refused, genome, mouse):
    shutil.copy(mouse.path, "m.onnx")
    mus4mc.plan(genome, "a.bw", work="w", tasks=1, model="m.onnx")
    mus4mc.work("w")
    assert "another genome, model or options" in refused("scan", genome, "-o", "a.bw", "--work", "w", "--strand", "+")
    shutil.copy(mus4mc.load_model("multiscale").path, "m.onnx")
    assert "m.onnx has changed" in refused("merge", "w")
    Path("w/plan.json").write_text('{"format_version": 99}')
    assert "upgrade mus4mc" in refused("status", "w")


def test_the_same_task_twice_at_once(run, genome, plain):
    run("plan", genome, *OUTPUTS, "--work", "w", "--tasks", 1)
    twins = [subprocess.Popen([*COMMAND, "work", "w", "-q"]) for _ in range(2)]
    assert [twin.wait() for twin in twins] == [0, 0]
    assert run("merge", "w").status == 0 and take_outputs() == plain


def test_a_merge_that_was_overtaken_leaves_the_outputs_alone(genome):
    mus4mc.plan(genome, "a.bg.gz", work="w", tasks=1)
    mus4mc.work("w")
    with Merger(load_plan(Path("w").absolute())) as overtaken:
        mus4mc.merge("w")
        with pytest.raises(mus4mc.Mus4mcError, match="another run"):
            overtaken.publish(Stopwatch())
    assert Path("a.bg.gz.tbi").exists()


def test_a_folder_of_the_users_is_not_taken_for_a_work_directory(refused, genome):
    Path("mine").mkdir()
    Path("mine/genome.fai").write_text("mine")
    assert "not a work directory" in refused("scan", genome, "-o", "a.bw", "--work", "mine")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stopped_scan_keeps_the_old_output_and_resumes(run, larger, number):
    arguments = ["scan", larger, "-o", "a.bw", "--model", "multiscale", "--region", "chr1", "--workers", 1]
    Path("a.bw").write_text("earlier")
    with started(*COMMAND, *arguments, stderr=subprocess.PIPE, text=True) as scan:
        wait_for(pieces, scan)
        scan.send_signal(number)
        assert (scan.stderr.read(), scan.wait()) == (f"error: stopped by {number.name}\n", 128 + number)
    assert Path("a.bw").read_text() == "earlier" and not list(Path().glob(".*.part"))
    finished = len(pieces())
    assert f"resuming from {finished} of" in run(*arguments).err
    resumed = Path("a.bw").read_bytes()
    assert "resuming" not in run(*arguments).err and Path("a.bw").read_bytes() == resumed


@pytest.mark.parametrize("step", ["scan", "scan --work", "plan", "work", "merge"])
def test_a_kill_between_any_two_changes_to_the_disk(run, tmp_path, monkeypatch, step):
    genome = write_fasta(tmp_path / "g.fa", {"chr1": random_sequence(20_000, seed=4)})
    array = {
        "plan": ["plan", genome, *OUTPUTS, "--work", "w", "--tasks", 1],
        "work": ["work", "w", "--workers", 1],
        "merge": ["merge", "w"],
    }
    scan = ["scan", genome, *OUTPUTS, "--workers", 1, *["--work", "w"] * (step == "scan --work")]
    steps, first = (list(array.values()), list(array).index(step)) if step in array else ([scan], 0)
    folder, states = tmp_path / "folder", tmp_path / "states"
    folder.mkdir()
    monkeypatch.chdir(folder)
    assert run("scan", genome, *OUTPUTS).status == 0
    expected = take_outputs()
    assert all(run(*earlier).status == 0 for earlier in steps[:first])
    shell(sys.executable, Path(__file__).with_name("every_moment.py"), states, *steps[first])
    assert len(list(states.iterdir())) >= 4  # a task has two for each of its pieces
    for state in states.iterdir():
        shutil.rmtree(folder)
        shutil.copytree(state, folder)
        os.chdir(folder)
        for rerun in steps[first:]:
            result = run(*rerun)
            assert result.status == 0, (state, result.err)
        assert take_outputs() == expected and not pieces(), state
        assert not [*Path().glob("*.work-*"), *Path().glob(".*.part")], state


@pytest.mark.slow
@pytest.mark.timeout(3000)
def test_sigkill_at_random_moments(run, larger):
    """MUS4MC_KILLS sets how many. Only kills that hit a running process count."""
    rng, kills = random.Random(0), int(os.environ.get("MUS4MC_KILLS", 20))
    steps = {"scan": ["scan", larger, *OUTPUTS, "-q"], "work": ["work", "w", "-q"], "merge": ["merge", "w"]}
    run(*steps["scan"])
    expected = take_outputs()

    def has_begun(step):
        return list(Path().glob(".a.bw.*.part")) if step == "merge" else pieces()

    def attempt(step, delay):
        """Time counts from the first sign of work, or half of all kills would hit Python's start-up."""
        if step != "scan":
            shutil.rmtree("w", ignore_errors=True)
            run("plan", larger, *OUTPUTS, "--work", "w", "--tasks", 1)
        if step == "merge":
            run(*steps["work"])
        with started(*COMMAND, *steps[step], stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not has_begun(step) and (delay is None or delay > 0):
                time.sleep(0.001)
            began = time.monotonic()
            process.wait() if delay is None else time.sleep(abs(delay))
        elapsed = time.monotonic() - began
        for name, whole in zip(FILES, expected, strict=True):
            assert not Path(name).exists() or Path(name).read_bytes() == whole, (step, delay)
        for rerun in ["scan"] if step == "scan" else list(steps)[list(steps).index(step) :]:
            assert run(*steps[rerun]).status == 0, (step, delay)
        assert take_outputs() == expected and not pieces() and not list(Path().glob(".*.part")), (step, delay)
        return elapsed, process.returncode == -signal.SIGKILL

    durations = {step: attempt(step, None)[0] for step in steps}
    while kills:
        step = list(steps)[kills % 3]
        early = rng.random() < 0.15
        kills -= attempt(step, -rng.uniform(0, 1) if early else rng.uniform(1e-4, durations[step]))[1]


@needs_mounts
def test_a_full_disk_loses_no_finished_work(larger):
    script = """
        mount -t tmpfs -o size=5m none small
        "$@" scan larger.fa -o small/a.bw --model mouse 2>&1; echo "status $?"
        mount -o remount,size=60m small; "$@" plan larger.fa -o a.bw --work small/w --tasks 1 >/dev/null
        mount -o remount,size=9m small; "$@" work small/w 2>&1; echo "status $?"
        ls -i small/w/pieces | sort >before
        mount -o remount,size=60m small; "$@" work small/w -q; ls -i small/w/pieces | sort >after
        "$@" merge small/w
    """
    Path("small").mkdir()
    before, full = shell("unshare", "--mount", "bash", "-c", script, "-", *COMMAND).split("status 1\n")[:2]
    assert before.startswith("error: not enough disk space") and before.count("\n") == 1
    assert full.endswith("No space left on device\n") and full.count("\n") == 1
    kept, all_pieces = (set(map(str.strip, Path(name).read_text().splitlines())) for name in ("before", "after"))
    assert kept and kept < all_pieces
    mus4mc.scan(larger, "b.bw")
    assert Path("a.bw").read_bytes() == Path("b.bw").read_bytes()


@needs_mounts
@pytest.mark.slow
def test_read_only_install_home_and_reference_with_no_network(genome, plain):
    for folder in ("home", "reference", "tmp"):
        Path(folder).mkdir()
    shutil.copy(genome, "reference/g.fa")
    script = f"""
        set -e
        for folder in home reference {Path(mus4mc.__file__).parent}; do mount --bind -o ro $folder $folder; done
        "$@" plan reference/g.fa {" ".join(OUTPUTS)} --work w --tasks 1 >/dev/null
        rm -r tmp/*
        NUMBA_DEBUG_CACHE=1 "$@" work w
        "$@" merge w
    """
    environment = {
        "HOME": str(Path("home").absolute()),
        "TMPDIR": str(Path("tmp").absolute()),
        "PATH": os.environ["PATH"],
    }
    cache_log = shell("unshare", "--mount", "--net", "bash", "-c", script, "-", *COMMAND, env=environment)
    assert "data loaded" in cache_log and "saved" not in cache_log
    assert take_outputs() == plain


@pytest.mark.parametrize(
    ("scheduler", "program", "reply", "array", "after"),
    [
        ("pbs", "qsub", "7[].host", "1-2", "depend=afterok:7[].host"),
        ("sge", "qsub", "7.1-2:1", "1-2", "7"),
        ("lsf", "bsub", "Job <7> is submitted to queue <normal>.", "mus4mc[1-2]", "done(7)"),
    ],
)
def test_other_schedulers_scripts_hold_together(run, genome, plain, scheduler, program, reply, array, after):
    """A stand-in records what is submitted. It shows that the quoting holds, not that a scheduler agrees."""
    run("plan", genome, *OUTPUTS, "--work", AWKWARD, "--tasks", 2, "--script", scheduler)
    Path(program).write_text(
        f'#!/bin/bash\nn=$(ls | grep -c job); cat >job$n; printf "%s\\n" "$@" >arguments$n; echo "{reply}"'
    )
    Path(program).chmod(0o755)
    shell("bash", f"{AWKWARD}/submit.{scheduler}.sh", env=os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"})
    logs = Path(AWKWARD, "logs")
    assert array in (logs / "arguments0").read_text().split("\n") and after in (logs / "arguments1").read_text().split(
        "\n"
    )
    for job, task in (("job0", "1"), ("job0", "2"), ("job1", "undefined")):
        shell("bash", logs / job, env=os.environ | {"SGE_TASK_ID": task})
    assert take_outputs() == plain and not list(Path().rglob("x"))


@pytest.mark.slurm
@pytest.mark.skipif(not shutil.which("slurmctld") or os.geteuid() != 0, reason="needs Slurm and root")
def test_a_real_slurm(run, genome, plain):
    assert (
        run("plan", genome, *OUTPUTS, "--work", AWKWARD, "--tasks", 3, "--script", "slurm", "--workers", 1).status == 0
    )
    script = 'bash "$1/submit.slurm.sh" && while [[ $(squeue -h) ]]; do sleep 0.5; done'
    shell(Path(__file__).with_name("with-slurm"), "timeout", 200, "bash", "-c", script, "-", AWKWARD)
    assert len(list(Path(AWKWARD, "logs").iterdir())) == 4
    assert take_outputs() == plain


@pytest.mark.slow
def test_a_real_dask_cluster_that_loses_a_worker(run, larger):
    arguments = ["scan", larger, *OUTPUTS, "--model", "multiscale"]
    run(*arguments)
    expected, dask = take_outputs(), [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(started(*dask, "scheduler", *local, "--port", 0, "--scheduler-file", "s.json"))
        wait_for(lambda: Path("s.json").exists() and Path("s.json").read_text().strip().endswith("}"), scheduler)
        address = json.loads(Path("s.json").read_text())["address"]
        worker = [*dask, "worker", address, *local, "--no-nanny", "--nthreads", 1, "--local-directory", "spill"]
        workers = [stack.enter_context(started(*worker)) for _ in range(2)]
        scan = stack.enter_context(started(*COMMAND, *arguments, "--scheduler", address))
        wait_for(lambda: len(pieces()) > 20, scan)
        workers[0].kill()
        assert scan.poll() is None and scan.wait() == 0
    assert take_outputs() == expected


def test_the_library_takes_a_client(genome, plain):
    from distributed import Client

    with Client(processes=False, n_workers=1, protocol="tcp://", host="127.0.0.1", dashboard_address=None) as client:
        mus4mc.scan(genome, ["a.bw", "a.bg.gz"], calls="c.bed", density="d.bw", scheduler=client)
    assert take_outputs() == plain
