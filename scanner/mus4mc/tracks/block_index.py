"""Find the blocks of a track that some stretches need: a bigWig's sections, or a tabix index's windows."""

from typing import NamedTuple

import numpy as np

from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import Stretches, counted_repeats, genome_key


class BlockIndex(NamedTuple):
    """The genome keys of the blocks' starts and ends. Blocks and stretches are in order and do not overlap."""

    starts: Positions
    ends: Positions

    def over(self, stretches: Stretches) -> tuple[Positions, Positions]:
        """Return the blocks that overlap any stretch, and for each the end of the last stretch that does."""
        starts, ends = genome_key(stretches.contig, [stretches.start, stretches.end])
        firsts, after_lasts = self.ends.searchsorted(starts, "right"), self.starts.searchsorted(ends)
        firsts[1:] = np.maximum(firsts[1:], after_lasts[:-1])  # neighbours may share a block
        owner, place_in_owner = counted_repeats(np.maximum(after_lasts - firsts, 0))
        blocks = firsts[owner] + place_in_owner
        return blocks, stretches.end[starts.searchsorted(self.ends[blocks]) - 1]
