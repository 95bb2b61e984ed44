"""Advice and fallbacks under stand-in drivers. They answer questions but compute nothing, so every GPU engine fails."""

import ctypes
import logging
import os
import platform
import re
import shutil
from pathlib import Path

import pytest

import mus4mc
from conftest import shell
from mus4mc.engines import choose_engine, cuda, gpu_requirements
from mus4mc_export.training import devices

pytestmark = [
    pytest.mark.skipif(cuda.has_gpu(), reason="there is a GPU"),
    pytest.mark.skipif(not shutil.which("gcc") or platform.machine() != "x86_64", reason="needs gcc on x86-64"),
]

DRIVER_SOURCE = """
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = CUDA; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int gpu) {
    *value = attribute == 75 ? GPU / 10 : GPU % 10;
    return 0;
}
"""
P100, V100, A100, H100, B200, K80 = 60, 70, 80, 90, 100, 37
UUID = "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6"


@pytest.fixture
def install_driver(monkeypatch, tmp_path_factory):
    def install(cuda_version=13000, gpu=H100):
        library, load = tmp_path_factory.mktemp("driver") / "stand-in.so", ctypes.CDLL
        flags = ["-shared", "-fPIC", f"-DCUDA={cuda_version}", f"-DGPU={gpu}"]
        shell("gcc", *flags, "-o", library, "-x", "c", "-", input=DRIVER_SOURCE)
        monkeypatch.setattr(
            ctypes,
            "CDLL",
            lambda name, *more, **options: load(library if name == "libcuda.so.1" else name, *more, **options),
        )

    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"})
    monkeypatch.setattr(gpu_requirements, "_installed_cudnns", list)
    yield install
    cuda.open_driver.cache_clear()


def extras_in(message):
    return re.findall(r"pip install '\.\[(.*?)\]'", message)


@pytest.mark.parametrize(
    ("cuda_version", "gpu", "for_fused", "for_onnx_runtime"),
    [
        (13000, H100, ["gpu"], ["gpu"]),
        (12020, A100, ["gpu-cuda12"], ["gpu-cuda12"]),
        (13000, V100, [], ["gpu-cuda12"]),
        (12080, P100, [], ["gpu-cuda12"]),
        (13020, B200, ["gpu"], ["gpu-cuda12"]),
        (11080, A100, [], []),
        (12020, K80, [], []),
    ],
)
def test_doctor_names_the_extra_that_fits(install_driver, cuda_version, gpu, for_fused, for_onnx_runtime):
    pytest.importorskip("triton")
    install_driver(cuda_version, gpu)
    fused, onnx_runtime = (check.obstacle for check in mus4mc.doctor(["mouse"]) if check.device == "cuda")
    assert (extras_in(fused), extras_in(onnx_runtime)) == (for_fused, for_onnx_runtime)
    assert f"CUDA {cuda_version // 1000}.{cuda_version // 10 % 100} " in onnx_runtime
    assert f"compute capability {gpu / 10}" in onnx_runtime


def test_an_error_keeps_its_cause(install_driver, refused, genome):
    install_driver(12020, A100)
    message = refused("scan", genome, "-o", "a.bw", "--device", "cuda", "--engine", "onnxruntime")
    assert re.search("libcu|driver version|CUDA failure", message) and extras_in(message) == ["gpu-cuda12"]


@pytest.mark.parametrize(
    ("cuda_version", "built_for", "cudnns", "extras"),
    [
        (13000, "13.0", [13], []),
        (13000, "12.8", [12], []),
        (12020, "13.0", [13], ["gpu-cuda12"]),
        (13000, "13.0", [13, 12], ["gpu"]),
    ],
)
def test_a_sound_install_is_not_advised_again(install_driver, monkeypatch, cuda_version, built_for, cudnns, extras):
    install_driver(cuda_version)
    monkeypatch.setattr(gpu_requirements, "_installed_cudnns", lambda: cudnns)
    assert extras_in(gpu_requirements.with_advice("out of memory", "torch", built_for)) == extras


def test_a_login_node_is_told_of_both_extras():
    assert extras_in(gpu_requirements.with_advice("torch is not installed", "torch", None)) == ["gpu", "gpu-cuda12"]


@pytest.mark.parametrize("missing", ["C compiler", "Python.h"])
def test_a_login_node_that_cannot_compile_does_not_plan_for_triton(monkeypatch, mouse, missing):
    pytest.importorskip("triton")
    assert choose_engine(mouse, "auto", "cuda", 0).engine == "fused"
    if missing == "Python.h":
        monkeypatch.setattr(gpu_requirements, "_python_header", lambda: Path("Python.h"))
    else:
        monkeypatch.setenv("CC", "no-such-compiler")
    assert choose_engine(mouse, "auto", "cuda", 0).engine == "onnxruntime"
    with pytest.raises(mus4mc.Mus4mcError, match=missing):
        choose_engine(mouse, "fused", "cuda", 0)


@pytest.mark.parametrize(
    ("variables", "reachable", "visible"),
    [
        ({}, 4, None),
        ({"SGE_HGR_gpu": "2", "SGE_TASK_ID": "1"}, 4, "2"),
        ({"SGE_HGR_gpu_card": "gpu1 gpu3"}, 4, "1,3"),
        ({"SGE_GPU": UUID}, 4, UUID),
        ({"SGE_HGR_gpu": "2"}, 1, None),
        ({"SGE_HGR_gpu": "2", "CUDA_VISIBLE_DEVICES": "0"}, 4, "0"),
        ({"SGE_TASK_ID": "6"}, 4, "1"),
    ],
)
def test_a_grid_engine_task_sees_only_its_own_gpu(install_driver, monkeypatch, variables, reachable, visible):
    install_driver()
    for name in ("nvidiactl", *(f"nvidia{number}" for number in range(reachable))):
        Path(name).touch()
    monkeypatch.setattr(cuda, "_DEVICE_FILES", Path())
    os.environ.update(variables)
    cuda.open_driver()
    assert os.environ.get("CUDA_VISIBLE_DEVICES") == visible


def test_training_leaves_a_gpu_that_fails_its_trial(install_driver, caplog):
    assert devices.training_device("auto") == "cpu" and not caplog.records
    with pytest.raises(mus4mc.Mus4mcError, match="driver"):
        devices.training_device("cuda")
    install_driver(12020, A100)
    with caplog.at_level(logging.WARNING):
        assert devices.training_device("auto") == "cpu"
    assert "using the CPU" in caplog.text and extras_in(caplog.text) == ["gpu-cuda12"]
    with pytest.raises(mus4mc.Mus4mcError, match="gpu-cuda12"):
        devices.training_device("cuda")


def test_training_takes_a_gpu_that_passes_its_trial(install_driver, monkeypatch):
    install_driver()
    take_step = devices.take_trial_step
    monkeypatch.setattr(devices, "take_trial_step", lambda _: take_step("cpu"))
    assert devices.training_device("auto") == "cuda"
