"""The closing summary of a scan: enough to write a methods paragraph from."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from mus4mc import __version__
from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import write_whole
from mus4mc.model.card import SCALE
from mus4mc.pipeline.pieces import Tally
from mus4mc.pipeline.plan import Plan
from mus4mc.runtime.progress import short_count, short_time
from mus4mc.runtime.resources import peak_memory
from mus4mc.tracks import Output
from mus4mc.tracks.label import fingerprint, read_summary


def summary_paths(outputs: list[Output]) -> list[Path]:
    """A summary is named for the first output in each folder, so that every track has one beside it."""
    by_folder: dict[Path, Path] = {}
    for output in outputs:
        if output.is_file:
            by_folder.setdefault(Path(output.path).parent.resolve(), Path(f"{output.path}.json"))
    return list(by_folder.values())


def check_summary_paths(outputs: list[Output]) -> None:
    for path in summary_paths(outputs):
        if path.is_file() and path.stat().st_size and read_summary(path) is None:
            raise Mus4mcError(f"the summary would overwrite {path}, which mus4mc did not write; move it away")


def _is_in_place(track: dict[str, Any]) -> bool:
    return Path(track["path"]).is_file() and fingerprint(track["path"]) == track["fingerprint"]


def _twins_in(folder: Path, track: dict[str, Any]) -> Iterator[Path]:
    """Yield the files that have a track's bytes, under any name."""
    size = int(track["fingerprint"].partition(":")[0])
    for path in sorted(folder.iterdir()):
        with suppress(OSError):  # others' files
            if path.is_file() and path.stat().st_size == size and fingerprint(path) == track["fingerprint"]:
                yield path


@dataclass(frozen=True)
class Summary:
    """What a scan did. `to_json` gives the file that is written beside its tracks."""

    sites_scored: int
    skipped: dict[str, int]
    sites_called: int
    share_called: float
    threshold: float
    model: str
    model_sha256: str
    engine: str
    device: str
    seconds: float  # of all the runs and tasks whose work it holds
    peak_memory_bytes: int
    genome: str
    outputs: dict[str, str]  # what each path holds
    mus4mc_version: str = __version__
    model_chosen: str = "named"  # or how it came to be used
    genome_sha256: str = ""  # of the uncompressed file
    date: str = ""
    command: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    tracks: list[dict[str, Any]] = field(default_factory=list)  # each file's path, fingerprint and label

    @classmethod
    def of(cls, plan: Plan, tally: Tally) -> "Summary":
        """Call it once the outputs have their names."""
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
            seconds=round(tally.seconds, 3),
            peak_memory_bytes=max(tally.peak_memory, peak_memory()),
            genome=str(plan.genome.source),
            outputs={output.path: output.content for output in settings.outputs},
            model_chosen=settings.model_chosen,
            genome_sha256=plan.genome.index.sha256,
            date=datetime.now().astimezone().isoformat(timespec="seconds"),
            command=settings.command,
            options=settings.options,
            tracks=[
                {"path": output.path, "fingerprint": fingerprint(output.path), "label": asdict(plan.label(output))}
                for output in settings.outputs
                if output.is_file
            ],
        )

    def tracks_are_in_place(self) -> bool:
        """Summaries from version 0.1.0 have no fingerprints, so there a file's being there must do."""
        files = [path for path in self.outputs if Path(path).is_absolute()]
        return all(map(_is_in_place, self.tracks)) and all(Path(path).exists() for path in files)

    def write(self, outputs: list[Output]) -> None:
        """Write the summary beside the outputs. Earlier summaries there stop vouching for the tracks it replaced."""
        for path in summary_paths(outputs):
            for other in sorted(set(path.parent.glob("*.json")) - {path}):
                self._supersede(other)
            write_whole(path, replace(self, tracks=self.tracks + self._surviving(path)).to_json())

    def _is_own(self, path: PathLike) -> bool:
        return any(os.path.realpath(path) == os.path.realpath(track["path"]) for track in self.tracks)

    def _surviving(self, path: Path) -> list[dict[str, Any]]:
        """Return the tracks of the summary that is to be replaced which still stand, under their names of today."""
        others = (read_summary(other) or {} for other in path.parent.glob("*.json") if other != path)
        spoken_for = {Path(track["path"]).name for summary in others for track in summary.get("tracks", ())}
        surviving = []
        for track in (read_summary(path) or {}).get("tracks", ()):
            twins = [twin for twin in _twins_in(path.parent, track) if not self._is_own(twin)]
            namesakes = [twin for twin in twins if twin.name == Path(track["path"]).name]
            renamed = [twin for twin in twins if twin.name not in spoken_for]
            surviving += [track | {"path": str(twin)} for twin in namesakes or renamed]
        return surviving

    def _supersede(self, path: Path) -> None:
        earlier = read_summary(path) or {}
        # One that was renamed or copied belongs to a track that went with it.
        is_as_written = str(path).removesuffix(".json") in earlier.get("outputs", ())
        kept = [track for track in earlier.get("tracks", ()) if not self._is_own(track["path"])]
        if is_as_written and kept != earlier.get("tracks", []):
            with suppress(Mus4mcError):  # it may be someone else's
                write_whole(path, json.dumps(earlier | {"tracks": kept}, indent=1) + "\n")

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    def __str__(self) -> str:
        reasons = [f"{count:,} {reason.replace('_', ' ')}" for reason, count in self.skipped.items() if count]
        how = "" if self.model_chosen == "named" else f" ({self.model_chosen})"
        rate = short_count(self.sites_scored / max(self.seconds, 1e-3))
        return (
            f"scored   {self.sites_scored:,} sites\n"
            f"skipped  {', '.join(reasons) or 'none'}\n"
            f"called   {self.sites_called:,} ({self.share_called:.2%}) at {self.threshold:.3f} or above\n"
            f"model    {self.model}{how}, {self.engine} engine on {self.device}\n"
            f"time     {short_time(self.seconds)} ({rate} sites/s), peak memory {self.peak_memory_bytes / 1e6:,.0f} MB"
        )
