"""What the extras resolve to, and the wheel in a new environment. These ask the package index, through uv."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import mus4mc
from conftest import shell

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
EXTRAS = list(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"])


def resolve(extras, machine, resolution="highest"):
    """Return the versions that an install would bring, by package. Only metadata is downloaded."""
    target = ["--python-version", "3.11", "--python-platform", f"{machine}-manylinux_2_28"]
    asked = [f"--extra={extra}" for extra in extras]
    printed = shell(*UV[:-1], "pip", "compile", ROOT / "pyproject.toml", *asked, *target, "--resolution", resolution)
    return dict(re.findall(r"^(\S+)==(\S+)", printed, re.M))


def cuda_generations(packages):
    runtimes = [version for name, version in packages.items() if name.startswith("nvidia-cuda-runtime")]
    suffixes = [found[1] for name in packages if (found := re.search(r"-cu(\d+)$", name))]
    return {int(version.split(".")[0]) for version in runtimes + suffixes}


def onnx_runtimes(packages):
    return [name for name in packages if name.startswith("onnxruntime")]


@pytest.mark.slow
@pytest.mark.parametrize("resolution", ["highest", "lowest-direct"])
@pytest.mark.parametrize("others", [[], ["train", "hpc"]], ids=["alone", "with-others"])
@pytest.mark.parametrize(("extra", "generation"), [("gpu", 13), ("gpu-cuda12", 12)])
def test_a_gpu_extra_brings_one_cuda_generation(extra, generation, others, resolution):
    packages = resolve([extra, *others], "x86_64", resolution)
    assert cuda_generations(packages) == {generation}
    assert onnx_runtimes(packages) == ["onnxruntime-gpu"] and f"nvidia-cudnn-cu{generation}" in packages


@pytest.mark.slow
@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize(("machine", "runtime"), [("x86_64", "onnxruntime-gpu"), ("aarch64", "onnxruntime")])
def test_each_extra_brings_one_onnx_runtime(extra, machine, runtime):
    packages = resolve([extra], machine)
    assert onnx_runtimes(packages) == [runtime] and len(cuda_generations(packages)) <= 1


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `bin` folder of a new environment that has the wheel and no extra."""
    folder = tmp_path_factory.mktemp("installed")
    shell(*UV, "build", "--wheel", ROOT, "--out-dir", folder)
    shell(*UV, "venv", "--python", sys.executable, folder / "venv")
    shell(*UV, "pip", "install", "--python", folder / "venv", *folder.glob("*.whl"))
    return folder / "venv/bin"


@pytest.fixture
def without_the_sources(monkeypatch):
    for variable in ("PYTHONPATH", "MYPYPATH"):
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.slow
@pytest.mark.usefixtures("without_the_sources")
def test_the_wheel_works_with_no_extra(installed):
    shutil.copytree(ROOT / "examples", "examples")
    readmes_first = re.search(r"&& mus4mc (.*)", (ROOT / "README.md").read_text())[1]
    shell(installed / "mus4mc", *readmes_first.split())
    shell(installed / "mus4mc", "summarize", "demo.bw", "--regions", "examples/genes.bed")
    plan = ["plan", "examples/genome.fa", "-o", "a.bw", "--work", "w", "--tasks", 2, "--script", "slurm"]
    shell(installed / "mus4mc", *plan)
    cards = json.loads(shell(installed / "mus4mc", "models", "--json"))
    assert len(cards) == len(mus4mc.list_models()) and all(str(installed.parent) in card["path"] for card in cards)


@pytest.mark.slow
@pytest.mark.usefixtures("without_the_sources")
def test_mypy_sees_the_options_of_the_installed_wheel(installed):
    lines = [
        "import mus4mc",
        'sites: int = mus4mc.scan("genome.fa", "a.bw", fpr=0.1).sites_scored',
        'mus4mc.scan("genome.fa", "a.bw", fdr=0.1)',
    ]
    Path("users.py").write_text("\n".join(lines))
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", installed / "python", "users.py"]
    printed = subprocess.run(mypy, capture_output=True, text=True).stdout
    (error,) = re.findall(r".*error: .*", printed)
    assert error.startswith('users.py:3: error: Unexpected keyword argument "fdr" for "scan"')


def test_the_citation_has_the_packages_version():
    assert f"\nversion: {mus4mc.__version__}\n" in (ROOT / "CITATION.cff").read_text()
