"""What the benchmarks share: clocks, the command under test, and Markdown rows."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from llvmlite import binding

from mus4mc.runtime.resources import worker_count
from synthetic_genome import mm39_like_contigs, write_genome


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the median time. The first of several runs warms the caches, and the median leaves it out."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return sorted(times)[(len(times) - 1) // 2]


class Run(NamedTuple):
    seconds: float
    megabytes: float


def command(*arguments: object, repeats: int = 1) -> Run:
    """Time `mus4mc` as a user runs it, start-up included."""
    peaks = []

    def run() -> None:
        words = [str(Path(sys.executable).with_name("mus4mc")), *map(str, arguments)]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr
            peak = 0
            os.set_blocking(process.stderr.fileno(), False)
            while process.poll() is None:
                peak = max(peak, _peak_kilobytes(process.pid))
                time.sleep(0.005)
            if process.returncode:
                raise RuntimeError(f"{words} failed: {process.stderr.read()}")
        peaks.append(peak / 1000)

    return Run(seconds(run, repeats), max(peaks))


def _peak_kilobytes(pid: int) -> int:
    """A child's rusage would count this process's own memory from before the exec."""
    status = Path(f"/proc/{pid}/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def genome_of(folder: Path, bases: int) -> Path:
    """Return an mm39-like genome in `folder`, made if it is not there."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"genome-{bases}.fa"
    if not path.exists():
        write_genome(path.with_suffix(".part"), mm39_like_contigs(bases)).rename(path)
    return path


def table(title: str, *columns: str) -> None:
    print(f"\n{title} ({worker_count()} cores, {binding.get_host_cpu_name()})\n")
    row(*columns)
    row(*["---"] * len(columns))


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.3g}" if value < 999 else f"{value:,.0f}"


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(_cell, cells))} |", flush=True)
