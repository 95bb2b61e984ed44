import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import mus4mc
from mus4mc.cli import main
from mus4mc.engines import cuda
from reference import random_sequence, write_fasta

if not cuda.has_gpu():
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

COMMAND = [sys.executable, "-m", "mus4mc"]


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["MUS4MC_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("MUS4MC_DATA")):
        pytest.skip("set MUS4MC_DATA to the folder of public data")
    return Path(__file__).parents[1] / folder


@pytest.fixture(scope="session")
def mouse():
    return mus4mc.load_model("mouse")


@pytest.fixture(scope="session")
def contigs():
    """Several chunks, gaps, masked runs, and contigs with no site."""
    long = random_sequence(70_000, seed=1)
    return {
        "chr2": long[:15_990] + "N" * 30 + long[15_990:40_000].lower() + "R" + long[40_000:],
        "empty": "",
        "short": "ACGT" * 10,
        "chr1": random_sequence(20_000, seed=2),
        "gap": "N" * 500,
        "chrM": random_sequence(300, seed=3),
    }


@pytest.fixture
def genome(contigs):
    return write_fasta("genome.fa", contigs)


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capfd):
    def run_main(*arguments):
        capfd.readouterr()
        return Result(main([str(argument) for argument in arguments]), *capfd.readouterr())

    return run_main


@pytest.fixture
def refused(run):
    """Run a command that must fail with one line and leave the folder as it was. Return the line."""

    def run_refused(*arguments):
        before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}
        status, out, err = run(*arguments)
        lines = [line for line in err.splitlines() if not line.startswith("note: ")]
        assert status != 0 and out == "" and len(lines) == 1 and lines[0].startswith("error: "), err
        assert {path: path.is_file() and path.read_bytes() for path in Path().iterdir()} == before
        return lines[0]

    return run_refused


def shell(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def interrupted(moment, action, *arguments):
    """Run a command in a process of its own, and kill it or edit its genome at one of its renames."""
    words = [sys.executable, Path(__file__).with_name("interrupted.py"), moment, action, *arguments]
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
