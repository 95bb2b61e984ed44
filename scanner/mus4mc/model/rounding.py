"""Round probabilities, here and nowhere else, so that all outputs agree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.model.card import SCALE, Thousandths
from mus4mc.runtime.jit import kernel


@kernel
def _round(probabilities: NDArray[np.float32]) -> Any:
    scores, are_sound = np.empty(len(probabilities), np.uint16), True
    for i in range(len(probabilities)):
        is_sound = (probabilities[i] >= 0) & (probabilities[i] <= np.float32(1.0001))
        scores[i] = np.int32(np.rint(probabilities[i] * np.float32(SCALE) if is_sound else np.float32(0)))
        are_sound &= is_sound
    return scores, are_sound


def to_thousandths(probabilities: NDArray[np.float32]) -> Thousandths:
    scores, are_sound = _round(probabilities)
    if not are_sound:
        raise Mus4mcError("the model gave a score that is not a finite number from 0 to 1")
    return scores


def count_at_or_above(probabilities: NDArray[np.float32]) -> list[int]:
    histogram = np.bincount(to_thousandths(probabilities), minlength=SCALE + 1)
    return histogram[::-1].cumsum()[::-1].tolist()
