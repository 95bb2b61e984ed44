"""Try every engine on this machine."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from mus4mc.defaults import DEVICES, ENGINES
from mus4mc.engines import TOLERANCE, Choice, build_engine, largest_error, measure_rate
from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike
from mus4mc.model.catalog import BUNDLED
from mus4mc.model.loading import load_model


class EngineCheck(NamedTuple):
    model: str
    engine: str
    device: str
    error: float | None = None  # the largest difference from the reference
    sites_per_second: float | None = None  # with one thread
    obstacle: str | None = None

    @property
    def failed(self) -> bool:
        return self.error is not None and not self.error <= TOLERANCE[self.device]

    def __str__(self) -> str:
        if self.obstacle:
            outcome = f"unavailable: {self.obstacle}"
        elif self.failed:
            outcome = f"FAILED: largest error {self.error:.1e}"
        else:
            outcome = f"ok {self.sites_per_second:>13,.0f} sites/s a thread, largest error {self.error:.1e}"
        return f"{self.model:11} {self.engine:12}{self.device:5} {outcome}"


def doctor(models: Sequence[PathLike] = ()) -> Iterator[EngineCheck]:
    """Open each engine for each model, compare it with ONNX Runtime on the CPU, and time it."""
    for model in map(load_model, models or BUNDLED):
        for device, name in product(DEVICES, ENGINES):
            try:
                engine = build_engine(model, Choice(name, device))
            except Mus4mcError as obstacle:
                yield EngineCheck(model.name, name, device, obstacle=str(obstacle))
                continue
            check = EngineCheck(model.name, name, device, largest_error(engine, model, 1000))
            yield check if check.failed else check._replace(sites_per_second=measure_rate(engine))
