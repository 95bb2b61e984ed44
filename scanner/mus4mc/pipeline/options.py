"""The options of a scan, which `scan` and `plan` share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from mus4mc import defaults
from mus4mc.errors import UsageError
from mus4mc.io.paths import PathLike
from mus4mc.model.card import Card
from mus4mc.model.loading import Model
from mus4mc.sequence.sites import Filters
from mus4mc.tracks import Output


@dataclass(frozen=True)
class ScanOptions:
    genome: PathLike
    output: PathLike | Sequence[PathLike] = ()
    calls: PathLike | None = None
    density: PathLike | None = None
    fpr: float | None = None
    min_prob: float | None = None
    model: PathLike | Model = defaults.MODEL
    device: str = "auto"
    engine: str = "auto"
    workers: int | None = None
    region: str | Sequence[str] = ()
    regions: PathLike | None = None
    exclude: PathLike | None = None
    strand: str = "both"
    context: str | None = None
    skip_masked: bool = False
    contig_names: str | None = None
    aliases: PathLike | None = None

    def outputs(self) -> list[Output]:
        tracks = [self.output] if isinstance(self.output, str | os.PathLike) else self.output
        named = [*((track, "sites") for track in tracks), (self.calls, "calls"), (self.density, "density")]
        if not (outputs := [Output.named(path, content) for path, content in named if path is not None]):
            raise UsageError("nothing to write: give -o, --calls or --density")
        return outputs

    def filters(self, card: Card) -> Filters:
        context = self.context.upper().replace("CPG", "CG") if self.context else None
        if context:
            defaults.check_choice("context", context, defaults.CONTEXTS)
        return Filters(card.strands(self.strand), context, self.skip_masked)
