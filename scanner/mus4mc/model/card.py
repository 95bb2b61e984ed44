"""The model card: what a model file says about itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc import defaults
from mus4mc.errors import UsageError

MODEL_FORMAT = 2
CARD_KEY = "mus4mc.card"
STAGES_KEY = "mus4mc.stages"

SCALE = 1000
Thousandths = NDArray[np.uint16]


def least_thousandths(min_prob: float) -> int:
    """Return the lowest rounded score that is at least `min_prob`."""
    if not 0 <= min_prob <= 1:
        raise UsageError(f"--min-prob must be from 0 to 1, not {min_prob}")
    return int(np.ceil(round(min_prob * SCALE, 6)))


def _is_list_of(value: object, *kinds: type) -> bool:
    return isinstance(value, list) and all(type(item) in kinds for item in value)


def _is_thousandths(value: object) -> bool:
    return type(value) is int and 0 <= value <= SCALE


def _is_composition(value: Any) -> bool:
    """A composition has a positive number for each 4-mer."""
    return _is_list_of(value, int, float) and len(value) == 4**4 and all(0 < item < np.inf for item in value)


@dataclass(frozen=True)
class Card:
    architecture: str
    modification: str
    molecule: str
    training: dict[str, Any]
    validation: dict[str, Any]
    # Item t counts the held-out background windows that score t thousandths or more: every quantile.
    background_at_or_above: list[int]
    written_by: str
    format_version: int = MODEL_FORMAT
    # In thousandths. A model trained on calls has one; any other calls at the default --fpr.
    default_threshold: int | None = None
    composition: list[float] | None = None  # of the genome that it was trained on
    # The lowest hashes of its positive windows, by which `evaluate` knows the training data.
    training_fingerprint: list[int] | None = None

    def __post_init__(self) -> None:
        """Raise ValueError for a card that could give wrong calls."""
        texts = self.architecture, self.modification, self.written_by
        counts = self.background_at_or_above
        sound = (
            all(isinstance(text, str) for text in texts)
            and self.molecule in defaults.MOLECULES
            and isinstance(self.training, dict)
            and isinstance(self.validation, dict)
            and _is_list_of(counts, int)
            and len(counts) == SCALE + 1
            and counts == sorted(counts, reverse=True)
            and counts[0] > 0
            and counts[-1] >= 0
            and (self.default_threshold is None or _is_thousandths(self.default_threshold))
            and (self.composition is None or _is_composition(self.composition))
            and type(self.format_version) is int
            and self.format_version >= 1
            and (self.training_fingerprint is None or _is_list_of(self.training_fingerprint, int))
        )
        if not sound:
            raise ValueError("a field of the model card has an impossible value")

    def strands(self, asked: str) -> str:
        """Return the strands to score. A transcript has only the one that is given."""
        defaults.check_choice("strand", asked, defaults.STRANDS)
        if self.molecule == "RNA" and asked == "-":
            raise UsageError("an RNA model scores only the given strand, so --strand - leaves nothing")
        return "+" if self.molecule == "RNA" else asked

    def threshold(self, fpr: float | None = None, min_prob: float | None = None) -> int:
        """Return the lowest score, in thousandths, that counts as a call."""
        if min_prob is not None:
            if fpr is not None:
                raise UsageError("give --fpr or --min-prob, not both")
            return least_thousandths(min_prob)
        if fpr is None and self.default_threshold is not None:
            return self.default_threshold
        counts = np.array(self.background_at_or_above)
        if fpr is None:
            fpr = defaults.FPR
        elif not 0 < fpr <= 1:
            raise UsageError(f"--fpr must be above 0 and at most 1, not {fpr}")
        elif fpr < (least := max(counts[-1], 1) / counts[0]):
            raise UsageError(f"this model's background cannot resolve an --fpr below {least:.2g}")
        return min(int((counts > fpr * counts[0]).sum()), SCALE)
