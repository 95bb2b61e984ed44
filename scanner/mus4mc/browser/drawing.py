"""What the page draws: bars for values, and marks for places. Never many more of them than there are pixels."""

import re
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.io.writing import to_bytes
from mus4mc.sequence.bases import Positions

Shape = dict[str, Any]  # a feature, as igv.js takes it
MOST_SHAPES = 20_000  # more marks than this in one view are merged by pixel


class Kind(StrEnum):
    """What a track holds. Each has a colour of its own, the same in every browser."""

    SCORES = "scores"
    CALLS = "calls"
    DENSITY = "density"
    GENES = "genes"
    REGIONS = "regions"
    SITES = "scores or calls"  # the two look alike without the scan's summary
    VALUES = "values"  # from another program

    @property
    def is_probability(self) -> bool:
        """Probabilities get an axis from 0 to 1, and all else one that fits the values in view."""
        return self not in (Kind.DENSITY, Kind.VALUES)

    @property
    def colour(self) -> str:
        """Return red, green and blue, as in 33,102,172."""
        return _COLOURS.get(self, _COLOURS[Kind.SCORES])


_COLOURS = {
    Kind.SCORES: "33,102,172",
    Kind.CALLS: "178,24,43",
    Kind.DENSITY: "27,120,55",
    Kind.GENES: "118,42,131",
    Kind.REGIONS: "179,88,6",
}


def bars(starts: Positions, ends: Positions, values: NDArray[Any], bases_per_pixel: float) -> list[Shape]:
    """Return a bar for each of these sorted records, or for the mean of those that start in one pixel."""
    pixels = starts // max(bases_per_pixel, 1)
    firsts = np.flatnonzero(np.diff(pixels, prepend=-1))
    bar_starts, bar_ends = starts[firsts], np.maximum.reduceat(ends, firsts)
    means = np.add.reduceat(values, firsts) / np.diff(firsts, append=len(values))
    bar_ends = np.maximum(bar_ends, bar_starts + int(bases_per_pixel))  # a thinner bar would be too faint to see
    columns = zip(bar_starts.tolist(), bar_ends.tolist(), means.round(6).tolist(), strict=True)
    return [{"start": start, "end": end, "value": value} for start, end, value in columns]


def merged_marks(starts: Positions, ends: Positions, bases_per_pixel: float) -> list[Shape]:
    """Return one mark for each run of sorted records with less than a pixel between them."""
    reached = np.maximum.accumulate(np.append(-np.inf, ends))[:-1]
    firsts = np.flatnonzero(starts - reached >= bases_per_pixel)
    mark_starts, mark_ends = starts[firsts], np.maximum.reduceat(ends, firsts)
    return [{"start": start, "end": end} for start, end in zip(mark_starts.tolist(), mark_ends.tolist(), strict=True)]


def readable(name: str) -> str:
    """Replace the bytes of a name that are not UTF-8."""
    return to_bytes(name).decode(errors="replace")


def plain_label(text: str) -> str:
    """Keep only plain characters, for other browsers: a hub cannot escape anything, and some show labels as HTML."""
    return re.sub(r"[^A-Za-z0-9_.,:() +-]", "_", text)
