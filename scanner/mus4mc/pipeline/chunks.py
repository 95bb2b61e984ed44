"""Cut the stretches to be scanned into chunks, the units of work.

Chunks depend on the genome and the regions alone, never on workers or tasks, so neither do the outputs.
"""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError, quote_first
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome import Genome
from mus4mc.inputs.intervals import parse_region, read_intervals
from mus4mc.io.paths import PathLike
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import Stretches, cut_at_multiples, difference, genome_key, whole_contigs
from mus4mc.tracks.bigwig_zoom import UNCOMPRESSED_LEVEL

log = logging.getLogger(__name__)


# Chunks end on multiples of these sizes, so no density bin or fine zoom bin is split.
_SIZES = [UNCOMPRESSED_LEVEL << power for power in range(7)]
_ENOUGH_CHUNKS = 100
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


def _read_stretches(path: PathLike, contigs: ContigMatcher, all_must_match: bool) -> list[tuple[int, int, int]]:
    rows, unknown = [], []
    for interval in read_intervals(path):
        if (contig := contigs.find(interval.contig)) is None:
            unknown.append(interval)
        else:
            rows.append((contig, interval.start, interval.end))
    if unknown and (all_must_match or not rows):
        raise Mus4mcError(f"{path}, line {unknown[0].line}: {contigs.complaint(unknown[0].contig)}")
    if unknown:
        log.warning(
            "%s: the genome has no %s", path, quote_first(dict.fromkeys(interval.contig for interval in unknown))
        )
    return rows


def select(
    genome: Genome, contigs: ContigMatcher, typed: Sequence[str], regions: PathLike | None, exclude: PathLike | None
) -> Stretches:
    """Return the stretches that the region options ask for."""
    lengths = genome.lengths
    rows = _read_stretches(regions, contigs, True) if regions is not None else []
    for text in typed:
        contig, start, end = parse_region(text, contigs)
        rows.append((contig, start, int(lengths[contig]) if end is None else end))
    if outside := sum(start >= lengths[contig] for contig, start, _ in rows):
        log.warning("%d of %d regions start past their contig's end; is this the right assembly?", outside, len(rows))
    excluded = _read_stretches(exclude, contigs, False) if exclude is not None else []
    unwanted = Stretches.from_rows(excluded)
    return difference(Stretches.from_rows(rows) if rows else whole_contigs(lengths), unwanted, lengths)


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
