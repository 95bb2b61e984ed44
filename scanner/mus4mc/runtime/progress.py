"""Progress on standard error: a bar on a terminal, and a plain line now and then in a log."""

import sys
import threading
import time
from datetime import timedelta
from typing import Self

_SECONDS_BETWEEN_LINES = 10


def short_count(count: float) -> str:
    for size, suffix in ((1e9, " billion"), (1e6, " million"), (1e3, " thousand")):
        if count >= size:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.3g}"


def short_time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 120 else str(timedelta(seconds=round(seconds)))


class Stopwatch:
    """Its laps add up to the time since it started, whichever threads take them."""

    def __init__(self) -> None:
        self._last, self._lock = time.perf_counter(), threading.Lock()

    def lap(self) -> float:
        with self._lock:
            before, self._last = self._last, time.perf_counter()
            return self._last - before


class Progress:
    """Tracks a share of `total`, and separately a count of `unit` for the rate. Any thread may advance it."""

    def __init__(self, title: str, total: float, unit: str, shown: bool) -> None:
        self._title, self._total, self._unit, self._shown = title, max(total, 1), unit, shown
        self._done = self._count = 0.0
        self._began = self._last_line = time.monotonic()
        self._lock = threading.Lock()
        self._bar = None
        if shown and sys.stderr.isatty():
            from rich import console, progress

            columns = ("{task.description}", progress.BarColumn(), "{task.fields[state]}")
            self._bar = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._task = self._bar.add_task(title, total=self._total, state="")

    def advance(self, done: float, count: float) -> None:
        if not self._shown:
            return
        with self._lock:
            self._done += done
            self._count += count
            now = time.monotonic()
            if self._bar:
                self._bar.update(self._task, total=self._total, completed=self._done, state=self._state(now))
            elif now - self._last_line >= _SECONDS_BETWEEN_LINES:
                self._last_line = now
                print(f"{self._title}: {self._state(now)}", file=sys.stderr, flush=True)

    def skip(self, amount: float) -> None:
        """Leave out work that an earlier run did."""
        with self._lock:
            self._total = max(self._total - amount, 1)

    def _state(self, now: float) -> str:
        elapsed, share = max(now - self._began, 1e-9), min(max(self._done / self._total, 1e-9), 1)
        per_second = self._count / elapsed
        rate = f"{short_count(per_second)} {self._unit}/s" if per_second >= 1 else f"{self._count:.0f} {self._unit}"
        return f"{share:.0%}, {rate}, {short_time(elapsed * (1 / share - 1))} left"

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
