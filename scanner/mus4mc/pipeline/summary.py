"""The closing summary of a scan."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from mus4mc import __version__
from mus4mc.io.paths import STANDARD_STREAM
from mus4mc.model.card import SCALE
from mus4mc.pipeline.pieces import Tally
from mus4mc.pipeline.plan import Plan
from mus4mc.runtime.progress import short_count, short_time
from mus4mc.runtime.resources import peak_memory
from mus4mc.tracks import Output


def summary_path(outputs: list[Output]) -> Path | None:
    return next((Path(output.path + ".json") for output in outputs if output.path != STANDARD_STREAM), None)


@dataclass(frozen=True)
class Summary:
    sites_scored: int
    skipped: dict[str, int]
    sites_called: int
    share_called: float
    threshold: float
    model: str
    model_sha256: str
    engine: str
    device: str
    seconds: float
    peak_memory_bytes: int
    genome: str
    outputs: dict[str, str]  # what each path holds
    mus4mc_version: str = __version__

    @classmethod
    def of(cls, plan: Plan, tally: Tally, seconds: float) -> "Summary":
        settings = plan.settings
        return cls(
            sites_scored=tally.sites,
            skipped=tally.skipped,
            sites_called=tally.called,
            share_called=tally.called / max(tally.sites, 1),
            threshold=settings.threshold / SCALE,
            model=settings.model,
            model_sha256=settings.model_sha256,
            engine=settings.engine,
            device=settings.device,
            seconds=round(seconds, 3),
            peak_memory_bytes=max(tally.peak_memory, peak_memory()),
            genome=str(plan.genome.source),
            outputs={output.path: output.content for output in settings.outputs},
        )

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    def __str__(self) -> str:
        reasons = [f"{count:,} {reason.replace('_', ' ')}" for reason, count in self.skipped.items() if count]
        rate = short_count(self.sites_scored / max(self.seconds, 1e-3))
        return (
            f"scored   {self.sites_scored:,} sites\n"
            f"skipped  {', '.join(reasons) or 'none'}\n"
            f"called   {self.sites_called:,} ({self.share_called:.2%}) at {self.threshold:.3f} or above\n"
            f"model    {self.model}, {self.engine} engine on {self.device}\n"
            f"time     {short_time(self.seconds)} ({rate} sites/s), peak memory {self.peak_memory_bytes / 1e6:,.0f} MB"
        )
