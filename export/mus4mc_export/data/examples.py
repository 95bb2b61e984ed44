"""Labelled windows, with what a model card says of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc import defaults
from mus4mc.analysis.motif_letters import Motif
from mus4mc.sequence.bases import Codes
from mus4mc_export.data.folds import Groups

SCORED_BACKGROUND = 100_000  # enough negatives for the figures at 1% false positives and above
Labels = NDArray[np.bool_]


@dataclass(frozen=True)
class Examples:
    windows: Codes
    labels: Labels
    groups: Groups  # related windows, which stay in one fold
    description: dict[str, Any]  # for the model card
    is_background: bool = False  # are the negatives a plentiful sample of a genome?
    prevalence: float | None = None  # the share of real cytosines that are positives, where it is known
    modification: str = defaults.MODIFICATION
    molecule: str = defaults.MOLECULE
    composition: list[float] | None = None  # of the genome, if there is one
    motifs: tuple[Motif, ...] | None = None  # None unless they were searched for

    def where(self, chosen: NDArray[Any]) -> "Examples":
        return replace(self, windows=self.windows[chosen], labels=self.labels[chosen], groups=self.groups[chosen])

    @property
    def positives(self) -> Codes:
        return self.windows[self.labels]

    @property
    def negatives(self) -> Codes:
        return self.windows[~self.labels]

    @property
    def cytosines_per_negative(self) -> float:
        """How many of the genome's unmodified cytosines each negative stands for, if the prevalence is known."""
        if not self.prevalence:
            return 1
        positives, negatives = self.labels.sum(), (~self.labels).sum()
        return float((positives / self.prevalence - positives) / negatives)

    def thinned(self, negatives: int, seed: int = 0) -> NDArray[np.int64]:
        """Return the indexes of all positives, and of at most this many background windows."""
        others = np.flatnonzero(~self.labels)
        if self.is_background:
            others = np.random.default_rng(seed).permutation(others)[:negatives]
        return np.sort(np.append(np.flatnonzero(self.labels), others))
