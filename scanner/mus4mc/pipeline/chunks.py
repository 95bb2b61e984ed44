"""Cut the stretches to be scanned into chunks, the units of work.

Chunks depend on the genome and the regions alone, never on workers or tasks, so neither do the outputs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import Stretches, cut_at_multiples, genome_key
from mus4mc.tracks.bigwig_zoom import UNCOMPRESSED_LEVEL

# Chunks end on multiples of these sizes, so no density bin or fine zoom bin is split.
_SIZES = [UNCOMPRESSED_LEVEL << power for power in range(7)]
_ENOUGH_CHUNKS = 100
_SITES_PER_BASE = 0.42
_COST_PER_STRETCH = 200  # in bases


class Chunks(NamedTuple):
    stretches: Stretches
    borders: Positions  # chunk i is the stretches from borders[i] to borders[i + 1]

    @property
    def total(self) -> int:
        return len(self.borders) - 1

    def stretches_of(self, chunk: int) -> Stretches:
        return self.stretches[self.borders[chunk] : self.borders[chunk + 1]]

    def bases(self) -> Positions:
        """Return the number of bases in each chunk."""
        bases_before = np.append(0, self.stretches.length.cumsum())
        return np.diff(bases_before[self.borders])

    def expected_sites(self) -> int:
        return int(self.stretches.length.sum() * _SITES_PER_BASE)


def make_chunks(stretches: Stretches) -> Chunks:
    """Cut long stretches and pack short ones. With nothing to scan there is one empty chunk."""
    if not len(stretches):
        return Chunks(stretches, np.zeros(2, np.int64))
    size = max((size for size in _SIZES if size * _ENOUGH_CHUNKS <= stretches.length.sum()), default=_SIZES[0])
    cut = cut_at_multiples(stretches, size)
    # The stretches of one cell stay together, and a chunk opens whenever the cost so far passes a multiple of the size.
    _, first_of_cell = np.unique(genome_key(cut.contig, cut.start // size), return_index=True)
    cost = np.minimum(cut.length + _COST_PER_STRETCH, size)
    cost_before_cell = (cost.cumsum() - cost)[first_of_cell]
    _, opening_cells = np.unique(cost_before_cell // size, return_index=True)
    return Chunks(cut, np.append(first_of_cell[opening_cells], len(cut)))


def balance(work: NDArray[np.floating], tasks: int) -> list[int]:
    """Return the borders of at most `tasks` runs of chunks with about equal work, none of them empty."""
    chunks, tasks = len(work), min(tasks, len(work))
    work_to_middle = work.cumsum() - work / 2
    borders = [0]
    for task in range(1, tasks):
        ideal = int(np.searchsorted(work_to_middle, work.sum() * task / tasks))
        earliest, latest = borders[-1] + 1, chunks - (tasks - task)
        borders.append(min(max(ideal, earliest), latest))
    return [*borders, chunks]
