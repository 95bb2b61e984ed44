"""The called and the uncalled cytosines of a run, which motif search and training both learn from."""

import logging
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.inputs.calls import LOW_COVERAGE, MODIFIED, UNMODIFIED, Calls
from mus4mc.inputs.cytosines import Cytosines, iter_cytosines
from mus4mc.inputs.genome import Genome
from mus4mc.sequence.bases import FLANK, WINDOW, Codes, Positions, cut_windows
from mus4mc.sequence.stretches import NO_STRETCHES, Stretches, cut_at_multiples, difference, split_key

log = logging.getLogger(__name__)

NOT_LISTED = 127  # the verdict on a cytosine that has no row; above every other
_MOST_UNCALLED = 1_000_000
_FEWEST_LISTED_UNMODIFIED = 1000
_SAMPLED_STRETCH = 1000
_SHORTEST_UNSEQUENCED = 2000


class SiteWindows(NamedTuple):
    windows: Codes  # (n, 41)
    keys: Positions  # in order; see `genome_key`


class RunSites(NamedTuple):
    called: SiteWindows
    uncalled: SiteWindows  # all of them, or a sample
    uncalled_weight: float  # how many of the run's uncalled cytosines each one stands for
    uncalled_are_listed: bool  # does the file say that they are unmodified, or does it only leave them out?


def verdicts_on(cytosines: Cytosines, calls: Calls) -> NDArray[np.int8]:
    """Return the verdict of each cytosine's row, or NOT_LISTED. A row of the other strand is about the G."""
    verdicts = np.full(len(cytosines.keys), NOT_LISTED, np.int8)
    first_rows = np.searchsorted(calls.keys, cytosines.keys)
    for step in range(3):  # a position may have a row for each strand, and one with no strand
        rows = np.minimum(first_rows + step, len(calls.keys) - 1)
        applies = (calls.keys[rows] == cytosines.keys) & (calls.signs[rows] * cytosines.signs >= 0)
        verdicts[applies] = np.minimum(verdicts[applies], calls.verdicts[rows[applies]])
    return verdicts


def sequenced_stretches(calls: Calls, contig_lengths: Positions) -> Stretches:
    """Return the parts of the genome that the file reports on. Elsewhere the lack of a call says nothing.

    They end where the gap to the next row is far longer than is usual in this file.
    """
    keys = calls.keys[calls.verdicts != LOW_COVERAGE]
    gaps = np.diff(keys)
    within_contig = gaps < contig_lengths.max()
    usual_gap = np.quantile(gaps[within_contig], 0.75) if within_contig.any() else 0
    is_break = ~within_contig | (gaps > max(20 * usual_gap, _SHORTEST_UNSEQUENCED))
    contigs, firsts = split_key(keys[np.append(True, is_break)])
    _, lasts = split_key(keys[np.append(is_break, True)])
    mean_gap = int((lasts - firsts).sum()) // len(keys)
    padded = Stretches(contigs, firsts, lasts + 1).widened(max(mean_gap, WINDOW))
    return difference(padded, NO_STRETCHES, contig_lengths)


def sample_stretches(stretches: Stretches, bases: int, seed: int) -> tuple[Stretches, float]:
    """Return short stretches from all over, about `bases` in all, and their share of the whole."""
    short = cut_at_multiples(stretches, _SAMPLED_STRETCH)
    order = np.random.default_rng(seed).permutation(len(short))
    totals = short.length[order].cumsum()
    count = min(int(np.searchsorted(totals, bases)) + 1, len(short))
    return short[np.sort(order[:count])], totals[count - 1] / totals[-1] if count else 1


def _with_verdicts(genome: Genome, stretches: Stretches, calls: Calls, wanted: list[int]) -> SiteWindows:
    windows, keys = [], []
    for cytosines in iter_cytosines(genome, stretches):
        chosen = np.isin(verdicts_on(cytosines, calls), wanted)
        windows.append(cut_windows(cytosines.codes, cytosines.starts[chosen]))
        keys.append(cytosines.keys[chosen])
    return SiteWindows(np.concatenate(windows), np.concatenate(keys))


def _listed(genome: Genome, calls: Calls, verdict: int, share: float = 1, seed: int = 0) -> SiteWindows:
    """Return the cytosines whose row has this verdict, or a random share of them."""
    chosen = calls.verdicts == verdict
    if share < 1:
        chosen &= np.random.default_rng(seed).random(len(chosen), np.float32) < share
    keys = calls.keys[chosen]
    contigs, positions = split_key(keys[np.diff(keys, prepend=-1) > 0])  # each once
    return _with_verdicts(genome, Stretches(contigs, positions, positions + 1), calls, [verdict])


def _have_every_context(windows: Codes) -> bool:
    """Say whether these look like any cytosines. A pileup of chosen motifs has few of the words around the C."""
    spread = windows[:: len(windows) // 10_000 + 1]
    words = np.unique(spread[:, FLANK - 2 : FLANK + 3], axis=0)
    return len(words) > 0.6 * 4**4


def run_sites(genome: Genome, calls: Calls, seed: int = 0) -> RunSites:
    """Return the called cytosines, and up to about a million uncalled ones. Doubtful ones are in neither."""
    called = _listed(genome, calls, MODIFIED)
    unmodified_rows = int((calls.verdicts == UNMODIFIED).sum())
    if unmodified_rows >= _FEWEST_LISTED_UNMODIFIED:
        share = min(_MOST_UNCALLED / unmodified_rows, 1)
        unmodified = _listed(genome, calls, UNMODIFIED, share, seed)
        if _have_every_context(unmodified.windows):
            return RunSites(called, unmodified, 1 / (share * calls.share_kept), uncalled_are_listed=True)
        log.info("the calls list only cytosines in certain motifs, so all others count as unmodified")
    stretches, share = sample_stretches(sequenced_stretches(calls, genome.lengths), 2 * _MOST_UNCALLED, seed)
    uncalled = _with_verdicts(genome, stretches, calls, [UNMODIFIED, NOT_LISTED])
    return RunSites(called, uncalled, 1 / share, uncalled_are_listed=False)
