import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from scipy.special import expit

import mus4mc
from conftest import shell
from mus4mc import engines
from mus4mc.engines import Choice, build_engine, choose_engine, cuda, fused_cpu_engine
from mus4mc.engines.cpu_stages import StageEngine
from mus4mc.engines.cpu_table import TableEngine
from mus4mc.engines.onnx_runtime import BoundSession
from mus4mc.model.card import CARD_KEY
from mus4mc.model.loading import open_session
from mus4mc.model.stages import fixed_point
from mus4mc.sequence.bases import random_windows
from mus4mc_export.networks import ARCHITECTURES
from mus4mc_export.training.fitting import logits
from reference import as_codes, naive_sites, random_sequence

FUSED = ["mouse", "mus4mcpred", "multiscale"]
TRITON_DEVICES = [
    pytest.param("cpu", id="interpreter", marks=pytest.mark.skipif(cuda.has_gpu(), reason="there is a GPU"))
]
TRITON_DEVICES.append(pytest.param("cuda:0", marks=pytest.mark.skipif(not cuda.has_gpu(), reason="needs a GPU")))
VARIANTS = [
    ("mus4mcpred", {"word_layers": 3, "views": ("character", "word")}),
    ("mus4mcpred", {"views": ("character",), "convolutions": 1}),
    ("multiscale", {"widths": (1, 9), "encoding": "one-hot"}),
]


def lively(architecture, variant):
    """An untrained network whose scores spread widely enough to show an error."""
    torch.manual_seed(0)
    network = ARCHITECTURES[architecture](**variant).eval()
    spread = logits(network, random_windows(200))
    network.calibrate(1 / spread.std(), -spread.mean() / spread.std())
    return network


def gpu_engine(stages, device):
    pytest.importorskip("triton")
    from mus4mc.engines.gpu import GpuEngine

    return GpuEngine(stages, [device], capacity=256)


@pytest.mark.parametrize("count", [1, 63, 65, 1000])
@pytest.mark.parametrize(("name", "kind"), list(zip(FUSED, [TableEngine, StageEngine, StageEngine], strict=True)))
def test_fused_cpu_equals_onnx_runtime(name, kind, count):
    model, windows = mus4mc.load_model(name), random_windows(count, 1)
    windows[0] = 2
    engine = build_engine(model, Choice("fused", "cpu"))
    assert type(engine) is kind
    np.testing.assert_allclose(engine.score_windows(windows), model.reference(windows), rtol=0, atol=1e-4)


@pytest.mark.parametrize(("architecture", "variant"), VARIANTS)
def test_other_networks_need_no_new_cpu_kernel(architecture, variant):
    network, windows = lively(architecture, variant), random_windows(100)
    np.testing.assert_allclose(
        fused_cpu_engine(network.stages()).score_windows(windows), expit(logits(network, windows)), atol=3e-4
    )


@pytest.mark.slow
def test_the_kernels_for_a_cpu_without_avx512():
    program = """
import mus4mc, mus4mc.engines.cpu_stages as stages
assert stages.LANES == 16
checks = mus4mc.doctor(["mouse", "mus4mcpred", "multiscale"])
print([check.error < 1e-4 for check in checks if check[1:3] == ("fused", "cpu")])
"""
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    assert shell(sys.executable, "-c", program, env=os.environ | plain).strip() == "[True, True, True]"


def test_fixed_point_tables_cannot_overflow_and_come_back_exactly():
    tables = np.random.default_rng(0).normal(0, 1, (13, 50, 8)).astype(np.float32) * np.logspace(
        -3, 3, 8, dtype=np.float32
    )
    whole, scale = fixed_point(tables)
    assert np.abs(whole.astype(int)).max(axis=1).sum(axis=0).max() <= 32767
    again, again_scale = fixed_point(whole * scale)
    np.testing.assert_array_equal(again * again_scale, whole * scale)


@pytest.mark.parametrize("device", TRITON_DEVICES)
@pytest.mark.parametrize(
    ("name", "count"), [("mouse", 300), ("multiscale", 250), pytest.param("mus4mcpred", 300, marks=pytest.mark.slow)]
)
def test_triton_kernels_equal_onnx_runtime(name, count, device):
    """The first two models use every kernel between them. 300 windows take two batches."""
    sequence = random_sequence(500, seed=4) + "C" * 60 + "AT" * 30 + "CG" * 30  # repeats push the activations furthest
    windows, model = as_codes([window for *_, window in naive_sites(sequence)][-count:]), mus4mc.load_model(name)
    errors = np.abs(gpu_engine(model.stages, device).score_windows(windows) - model.reference(windows))
    print(f"{name}: largest error {errors.max():.1e}, mean {errors.mean():.1e}")
    assert errors.max() < 0.005 and errors.mean() < 0.0005


@pytest.mark.slow
@pytest.mark.parametrize("device", TRITON_DEVICES)
@pytest.mark.parametrize(("architecture", "variant"), VARIANTS)
def test_other_networks_need_no_new_triton_kernel(architecture, variant, device):
    network, windows = lively(architecture, variant), random_windows(100)
    np.testing.assert_allclose(
        gpu_engine(network.stages(), device).score_windows(windows), expit(logits(network, windows)), atol=0.005
    )


@pytest.mark.slow
@pytest.mark.parametrize("capability", [80, 90])
def test_triton_kernels_compile(capability, tmp_path):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    compiled = json.loads(
        shell(sys.executable, Path(__file__).with_name("compile_kernels.py"), capability, env=environment)
    )
    assert {kernel["name"] for kernel in compiled} == {"table_network", "find_rows", "bilstm", "convolution", "head"}
    assert all(kernel["tensor_cores"] for kernel in compiled if kernel["name"] in ("bilstm", "convolution", "head"))
    assert max(kernel["shared"] for kernel in compiled) <= 99 * 1024  # what a consumer GPU gives a block


def test_batches_fit_the_free_memory():
    pytest.importorskip("triton")
    from mus4mc.engines.gpu import STREAMS_PER_GPU, Stream, capacity_for

    stages = mus4mc.load_model("mus4mcpred").stages
    for free in (300e6, 7e9):
        stream = Stream(stages, torch.device("meta"), capacity_for(stages, int(free)))
        tensors = {
            id(a.untyped_storage()): a for launch in stream.launches for a in launch.arguments if torch.is_tensor(a)
        }
        assert free / 4 < STREAMS_PER_GPU * sum(a.untyped_storage().nbytes() for a in tensors.values()) < 0.55 * free
    with pytest.raises(mus4mc.Mus4mcError, match="memory"):
        capacity_for(stages, 10**6)


def test_a_bound_session_pads_its_last_batch(mouse):
    session = BoundSession(open_session(mouse.content, ["CPUExecutionProvider"]), mouse.output, 64, "cpu", 0)
    windows = random_windows(150)
    np.testing.assert_allclose(session.run(windows), mouse.reference(windows), atol=1e-6)


@pytest.mark.skipif(not cuda.has_gpu(), reason="needs a GPU")
@pytest.mark.parametrize("engine", ["fused", "onnxruntime"])
def test_a_scan_on_cuda(genome, engine):
    for device in ("cpu", "cuda"):
        assert mus4mc.scan(genome, f"{device}.bg", model="mus4mcpred", engine=engine, device=device).device == device
    np.testing.assert_allclose(*(np.loadtxt(f"{device}.bg", usecols=3) for device in ("cpu", "cuda")), atol=0.006)


@pytest.mark.skipif(cuda.has_gpu(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_an_error(refused, genome, mouse):
    for engine in ("auto", "onnxruntime"):
        assert "no usable GPU: the NVIDIA driver" in refused(
            "scan", genome, "-o", "a.bw", "--device", "cuda", "--engine", engine
        )
    assert choose_engine(mouse, "auto", "auto", 10**12) == ("fused", "cpu")
    from mus4mc.engines.onnx_runtime import CudaSessions

    with pytest.raises(mus4mc.Mus4mcError, match="no usable GPU"):
        CudaSessions(mouse, 1)


@pytest.mark.parametrize(
    ("name", "sites", "generation", "expected"),
    [
        ("mouse", 10**9, 9, ("fused", "cpu")),
        ("mus4mcpred", 10**5, 9, ("fused", "cpu")),
        ("mus4mcpred", 10**9, 9, ("fused", "cuda")),
        ("mus4mcpred", 10**9, 7, ("onnxruntime", "cuda")),
        ("deep5hmc", 10**9, 9, ("onnxruntime", "cuda")),
    ],
)
def test_auto_takes_a_gpu_only_for_enough_work(monkeypatch, name, sites, generation, expected):
    pytest.importorskip("triton")
    monkeypatch.setattr(cuda, "open_driver", lambda: cuda.Driver((13, 0), [(generation, 0)]))
    monkeypatch.setattr(engines, "open_engine", lambda *_: None)
    assert choose_engine(mus4mc.load_model(name), "auto", "auto", sites) == expected


def test_a_gpu_that_cannot_start_gives_way_only_under_auto(monkeypatch, refused, genome):
    """The driver's answer is made up, so both GPU engines really fail to start."""
    if cuda.has_gpu():
        pytest.skip("there is a GPU")
    monkeypatch.setattr(cuda, "open_driver", lambda: cuda.Driver((13, 0), [(9, 0)]))
    model = mus4mc.load_model("mus4mcpred")
    assert choose_engine(model, "auto", "auto", 10**9) == ("fused", "cpu")
    assert choose_engine(model, "auto", "cuda", 10**9) == ("onnxruntime", "cuda")
    assert "no usable GPU" in refused("scan", genome, "-o", "a.bw", "--device", "cuda")


def edited(model, change):
    proto = onnx.load(model.path)
    change(proto)
    onnx.save(proto, "edited.onnx")
    return "edited.onnx"


def set_card(proto, text):
    next(entry for entry in proto.metadata_props if entry.key == CARD_KEY).value = text


def poison(proto):
    bias = next(tensor for tensor in proto.graph.initializer if list(tensor.dims) == [1] and tensor.data_type == 1)
    bias.raw_data = np.float32("nan").tobytes()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda proto: proto.ClearField("metadata_props"), "is not a mus4mc model"),
        (lambda proto: set_card(proto, '{"format_version": 99}'), "upgrade mus4mc"),
        (poison, "not finite"),
    ],
)
def test_bad_models(refused, genome, mouse, change, cause):
    message = refused("scan", genome, "-o", "a.bw", "--model", edited(mouse, change))
    assert "edited.onnx" in message and cause in message


def test_a_score_that_is_not_finite_stops_the_work(mouse):
    last = replace(mouse.stages.dense[1], bias=np.array([np.nan], np.float32))
    engine = fused_cpu_engine(replace(mouse.stages, dense=(mouse.stages.dense[0], last)))
    with pytest.raises(mus4mc.Mus4mcError, match="not a finite number"):
        engine.score(np.zeros(41, np.uint8), np.zeros(1, np.int64))


def test_doctor_and_models(run):
    result = run("doctor", "--model", "multiscale")
    assert result.status == 0
    assert [line.split()[1:4] for line in result.out.splitlines()[:2]] == [
        ["fused", "cpu", "ok"],
        ["onnxruntime", "cpu", "ok"],
    ]
    cards = json.loads(run("models", "--json").out)
    assert [card["name"] for card in cards if Path(card["path"]).is_file()] == [
        *("mouse", "worm", "fly", "arabidopsis", "yeast", "ecoli", "mus4mcpred", "multiscale", "deep5hmc")
    ]
    assert len(run("models").out.splitlines()) == 10
