"""Labelled windows from a run's calls."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mus4mc.analysis.motif_search import find_motifs
from mus4mc.inputs.called_sites import SiteWindows, run_sites
from mus4mc.inputs.calls import CallFilters, read_calls
from mus4mc.inputs.genome import Genome
from mus4mc.io.paths import PathLike
from mus4mc.sequence.bases import AMBIGUOUS, Positions
from mus4mc_export.data.examples import Examples

_MOST_BLOCKS, _FEWEST_BLOCKS = 200, 20
_SITES_PER_SMALL_BLOCK = 200


def _scorable(sites: SiteWindows) -> SiteWindows:
    """Leave out the cytosines near a gap or a contig's end, as a scan does."""
    whole = sites.windows.max(axis=1, initial=0) < AMBIGUOUS
    return SiteWindows(sites.windows[whole], sites.keys[whole])


def _block_borders(keys: Positions) -> Positions:
    """Return the keys that cut these sites into blocks of equal size, however little of the genome they cover."""
    blocks = int(np.clip(len(keys) // _SITES_PER_SMALL_BLOCK, _FEWEST_BLOCKS, _MOST_BLOCKS))
    return keys[:: len(keys) // blocks + 1]


def from_calls(path: PathLike, genome: Genome, filters: CallFilters, seed: int) -> Examples:
    """Return a run's called cytosines against its uncalled ones, grouped in blocks of the genome."""
    run = run_sites(genome, read_calls(path, genome, filters), seed)
    positives, negatives, weight = _scorable(run.called), _scorable(run.uncalled), run.uncalled_weight
    source = "covered, unmodified cytosines" if run.uncalled_are_listed else "genomic background"
    del run  # a copy of all the windows
    count, others = len(positives.keys), len(negatives.keys)
    return Examples(
        np.concatenate([positives.windows, negatives.windows]),
        np.arange(count + others) < count,
        np.searchsorted(_block_borders(negatives.keys)[1:], np.append(positives.keys, negatives.keys), "right"),
        {"positives": Path(path).name, "negatives": source, "genome": genome.source.name},
        is_background=True,
        prevalence=count / max(count + others * weight, 1),
    )


def with_motifs_found(examples: Examples) -> Examples:
    """Return a run's examples with the motifs that they show."""
    motifs = find_motifs(examples.positives, examples.negatives, examples.cytosines_per_negative)
    return replace(examples, motifs=tuple(motifs))
