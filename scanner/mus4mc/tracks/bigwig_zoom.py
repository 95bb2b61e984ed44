"""bigWig zoom levels. Summaries are kept as whole numbers, so every level is exact."""

import numpy as np
from numpy.typing import NDArray

from mus4mc.tracks.records import DENSITY_BIN

# A row of a summary. Values are in thousandths.
CONTIG, START, END, BASES, LEAST, MOST, SUM, SQUARES = range(8)
Summaries = NDArray[np.int64]

# A chunk compresses its fine levels itself. It passes the next level on as it is, and the merge makes the rest.
_FINE_LEVELS = (250, 1000, 4000)
UNCOMPRESSED_LEVEL = 16_000
COARSE_LEVELS = tuple(UNCOMPRESSED_LEVEL * 4**power for power in range(5))

LEAF = np.dtype(
    [
        ("first_contig", "<u4"),
        ("start", "<u4"),
        ("last_contig", "<u4"),
        ("end", "<u4"),
        ("offset", "<u8"),
        ("size", "<u8"),
    ]
)


def fine_levels(binned: bool) -> tuple[int, ...]:
    return tuple(level for level in _FINE_LEVELS if not binned or level > DENSITY_BIN)
