"""Time a bundled model of each network on every engine that this machine has, beside ONNX Runtime and PyTorch.

    python benchmarks/engines.py runs/
    python benchmarks/engines.py runs/ --real genome.fa     # measure the errors on real sequence
    python benchmarks/engines.py runs/ --scan-seconds 30    # longer scans, in which start-up counts for less

With a GPU it also times PyTorch with cuDNN, the Triton kernels alone, and an mm39-sized genome.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import click
import numpy as np
import torch

import mus4mc
import ordinary
from mus4mc.defaults import DEVICES, ENGINES
from mus4mc.engines import Choice, build_engine, measure_rate
from mus4mc.engines.base import Engine
from mus4mc.inputs.genome import open_genome
from mus4mc.model.loading import Model
from mus4mc.runtime.resources import worker_count
from mus4mc.sequence.bases import Codes, lay_end_to_end
from mus4mc_export.data.datasets import sample_background
from mus4mc_export.onnx_file import load_network
from synthetic_genome import MM39_BASES
from timing import command, genome_of, row, seconds, table

_ONE_PER_NETWORK = ("mouse", "mus4mcpred", "multiscale", "deep5hmc")
_SIZES = (100_000, 300_000, 1_000_000, 3_000_000, 10_000_000, 30_000_000, 300_000_000, MM39_BASES)
_GC_SHARE = 0.42  # of the synthetic genome, and so its sites per base
_CPU_WRITING_SITES_PER_SECOND = 3e7  # about where the tracks, and not the engine, set the pace


def onnx_runtime_rate(model: Model, windows: Codes) -> float:
    """On ready windows, on all cores, at its best batch size."""
    ways = (partial(ordinary.score, model, windows, worker_count(), batch) for batch in (16, 64, 256, 1024))
    return len(windows) / min(map(seconds, ways))


@torch.inference_mode()
def torch_rate(model: Model, windows: Codes, device: str) -> float:
    """At its best batch size and precision."""
    torch.backends.cudnn.benchmark = True
    on_gpu, rates = device == "cuda", []
    network = load_network(model).eval().for_export().to(device)
    for size, dtype in product(
        (4096, 16384, 65536) if on_gpu else (256, 2048), (torch.float32, torch.float16)[: 1 + on_gpu]
    ):
        batch, typed = (
            torch.tensor(np.resize(windows, (size, windows.shape[1])), device=device).long(),
            network.to(dtype),
        )
        rates.append(size / seconds(lambda: typed(batch).sigmoid().sum().item(), 7))  # noqa: B023
    return max(rates)


def kernel_rate(engine: Engine, windows: Codes) -> float:
    """The Triton kernels with their input on one GPU already, or else `score` on all cores."""
    if streams := getattr(engine, "streams", None):
        stream = streams.items[0]
        codes, starts = lay_end_to_end(np.resize(windows, (stream.capacity, windows.shape[1])))
        on_gpu = torch.tensor(codes, device=stream.device), torch.tensor(starts, device=stream.device).int()
        return stream.capacity / seconds(lambda: stream.run_batch(*on_gpu).sum().item(), 9)
    with ThreadPoolExecutor(worker_count()) as pool:
        return sum(pool.map(lambda _: measure_rate(engine, 2), range(worker_count())))


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--real", type=Path, help="A FASTA file to measure errors on.")
@click.option("--model", "names", multiple=True, default=_ONE_PER_NETWORK)
@click.option("--scan-seconds", default=3.0, help="About how long each whole scan should take.")
def main(folder: Path, real: Path | None, names: tuple[str, ...], scan_seconds: float) -> None:
    windows = sample_background(open_genome(real or genome_of(folder, 3_000_000)), "both", 0, 50_000)[0]
    gpus = f" and {torch.cuda.device_count()} {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    table(f"Thousand sites a second on all cores{gpus}", "Model", "Engine", "Scoring alone", "Whole scan to bigWig",
          "Scanned", "Largest error", "Mean error")  # fmt: skip
    for name in names:
        model = mus4mc.load_model(name)
        expected = ordinary.score(model, windows, worker_count())
        row(name, "plain ONNX Runtime, cpu", onnx_runtime_rate(model, windows) / 1e3, *[""] * 4)
        for device in DEVICES[: 1 + torch.cuda.is_available()]:
            row(name, f"PyTorch, {device}", torch_rate(model, windows, device) / 1e3, *[""] * 4)
        for device, kind in product(DEVICES, ENGINES):
            try:
                engine = build_engine(model, Choice(kind, device))
            except mus4mc.Mus4mcError as obstacle:
                click.echo(f"{name}, {kind}, {device}: {obstacle}", err=True)
                continue
            errors = np.abs(engine.score_windows(windows) - expected)  # first, since it compiles the kernels
            rate = kernel_rate(engine, windows)
            del engine
            torch.cuda.empty_cache()
            scan_rate = min(rate, _CPU_WRITING_SITES_PER_SECOND) if device == "cpu" else rate
            fitting = [size for size in _SIZES if size * _GC_SHARE < scan_rate * scan_seconds]
            bases = MM39_BASES if (kind, device) == ("fused", "cuda") else max(fitting, default=_SIZES[0])
            genome, output = open_genome(genome_of(folder, bases)).source, folder / "engine.bw"
            run = command("scan", genome, "-o", output, "--model", name, "--engine", kind, "--device", device)
            sites = json.loads(Path(f"{output}.json").read_text())["sites_scored"]
            scanned = f"{bases / 1e6:,g} Mb in {run.seconds:.1f} s"
            row(
                name,
                f"{kind}, {device}",
                rate / 1e3,
                sites / run.seconds / 1e3,
                scanned,
                f"{errors.max():.0e}",
                f"{errors.mean():.0e}",
            )
            output.unlink()


if __name__ == "__main__":
    main()
