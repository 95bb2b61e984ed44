"""Turn logits into probabilities in one pass, with the same bits on every CPU."""

import math

import numpy as np

from mus4mc.model.stages import Floats
from mus4mc.runtime.jit import inlined, kernel
from mus4mc.runtime.simd import ROUNDER

_ROUNDER, _ONE, _LOG2_E = np.float32(ROUNDER), np.float32(1), np.float32(1 / math.log(2))
_LARGEST_POWER = np.float32(126)
_SERIES = np.array([math.log(2) ** n / math.factorial(n) for n in range(6, -1, -1)], np.float32)  # of 2 ** x near 0
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


@inlined
def _two_to_the(power: np.float32) -> np.float32:
    """Unlike `np.exp`, this lets a loop vectorise. A NaN stays one."""
    power = _LARGEST_POWER if power > _LARGEST_POWER else -_LARGEST_POWER if power < -_LARGEST_POWER else power
    rounded = np.float32(power + _ROUNDER)
    rest, of_rest = power - (rounded - _ROUNDER), _SERIES[0]
    for term in range(1, len(_SERIES)):
        of_rest = of_rest * rest + _SERIES[term]
    return of_rest * np.int32(rounded.view(np.int32) + _EXPONENT_BIAS << _MANTISSA_BITS).view(np.float32)


@kernel
def sigmoid(logits: Floats) -> Floats:
    """Work in place."""
    for i in range(len(logits)):
        logits[i] = _ONE / (_ONE + _two_to_the(-logits[i] * _LOG2_E))
    return logits
