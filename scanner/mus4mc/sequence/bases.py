"""Base codes and windows: the vocabulary that scanning and training share.

A window is 41 base codes read 5' to 3', with its C in the middle:

    index   0 ... 19  20  21 ... 40
            --flank--  C  --flank--
"""

import re
from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

FLANK = 20
WINDOW = 2 * FLANK + 1

LETTERS = "AGCT"  # in this order a base's complement is 3 minus its code
A, G, C, T = range(4)
AMBIGUOUS = 4
OUTSIDE = 8  # padding past a contig's end
PADDING = "\0"
AMBIGUOUS_LETTERS = "NRYSWKMBDHVX-.*"

Codes = NDArray[np.uint8]
Positions = NDArray[np.int64]

CODE_OF_BYTE = np.full(256, AMBIGUOUS, np.uint8)
CODE_OF_BYTE[list(b"AGCTUagctu")] = [A, G, C, T, T] * 2
CODE_OF_BYTE[ord(PADDING)] = OUTSIDE


def encode(text: str) -> Codes:
    """Return the code of each letter."""
    return CODE_OF_BYTE[np.frombuffer(text.encode("ascii", "replace"), np.uint8)]


def encode_windows(texts: Iterable[str]) -> Codes:
    """Return an (n, 41) array for texts of 41 letters each."""
    return encode("".join(texts)).reshape(-1, WINDOW)


def cut_windows(codes: Codes, starts: Positions) -> Codes:
    """Return an (n, 41) array of the windows that begin at `starts`."""
    return sliding_window_view(codes, WINDOW)[starts] if len(starts) else np.empty((0, WINDOW), np.uint8)


def lay_end_to_end(windows: Codes) -> tuple[Codes, Positions]:
    """The inverse of `cut_windows`: one sequence, and where each window starts in it."""
    return windows.ravel(), np.arange(len(windows)) * WINDOW


def random_windows(count: int, seed: int = 0) -> Codes:
    """Return uniformly random windows, for checks and timings."""
    windows = np.random.default_rng(seed).integers(0, 4, (count, WINDOW), np.uint8)
    windows[:, FLANK] = C
    return windows


def why_no_site(text: str) -> str:
    """Say why a sequence has no C that can be scored."""
    if len(text) < WINDOW:
        return f"it has {len(text)} bases, and a window needs {WINDOW}"
    if ambiguous := re.search("[^ACGTUacgtu]", text):
        return f"base {ambiguous.start() + 1} is {ambiguous[0]!a}, not A, C, G, T or U"
    if len(text) == WINDOW:
        return f"the middle base is {text[FLANK].upper()}, not C"
    return f"no C has {FLANK} bases on both sides"
