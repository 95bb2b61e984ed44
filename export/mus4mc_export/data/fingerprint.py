"""Know a model's training data by content, whatever the file is called and whichever part of it is given."""

import zlib

import numpy as np
from numpy.typing import NDArray

from mus4mc.sequence.bases import Codes

_KEPT_HASHES = 256


def _hashes(windows: Codes) -> NDArray[np.int64]:
    return np.unique(np.array([zlib.crc32(window.tobytes()) for window in windows], np.int64))


def fingerprint(windows: Codes) -> list[int]:
    """Return the lowest hashes of (n, 41) windows: a random sample that any other set can be compared with."""
    return _hashes(windows)[:_KEPT_HASHES].tolist()


def share_seen(windows: Codes, training_fingerprint: list[int]) -> float:
    """Estimate the share of these windows that the model was trained on."""
    hashes = _hashes(windows)
    if len(training_fingerprint) >= _KEPT_HASHES:  # then it says nothing of higher hashes
        hashes = hashes[hashes <= max(training_fingerprint)]
    return float(np.isin(hashes, training_fingerprint).mean()) if len(hashes) else 0
