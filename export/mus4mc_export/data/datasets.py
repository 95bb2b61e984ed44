"""Labelled windows, from lists, from a genome's background, or from calls on a genome."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.inputs.calls import MODIFIED, UNMODIFIED, CallFilters, Calls, read_calls
from mus4mc.inputs.genome import Genome, open_genome
from mus4mc.inputs.window_lists import Sequences, read_sequences
from mus4mc.io.paths import PathLike
from mus4mc.sequence.bases import AMBIGUOUS, FLANK, WINDOW, C, Codes, Positions, encode_windows, why_no_site
from mus4mc.sequence.sites import MINUS, Filters, read_sites
from mus4mc.sequence.stretches import Stretches, cut_at_multiples, genome_key, whole_contigs
from mus4mc_export.data.folds import Groups, groups_sharing_a_16mer

log = logging.getLogger(__name__)

BACKGROUND_BASES = 4_000_000
_SAMPLED_STRETCH = 1000
_BLOCKS = 200
_FEWEST_LISTED_NEGATIVES = 1000
Labels = NDArray[np.bool_]


@dataclass(frozen=True)
class Examples:
    windows: Codes
    labels: Labels
    groups: Groups  # related windows, which stay in one fold
    description: dict[str, Any]  # for the model card
    is_background: bool = False  # are the negatives a plentiful sample of a genome?
    prevalence: float | None = None  # the share of real cytosines that are positives, where it is known

    def where(self, chosen: NDArray[Any]) -> "Examples":
        return replace(self, windows=self.windows[chosen], labels=self.labels[chosen], groups=self.groups[chosen])

    @property
    def positives(self) -> Codes:
        return self.windows[self.labels]

    @property
    def negatives(self) -> Codes:
        return self.windows[~self.labels]

    def thinned(self, negatives: int, seed: int = 0) -> NDArray[np.int64]:
        """Return the indexes of all positives, and of at most this many background windows."""
        others = np.flatnonzero(~self.labels)
        if self.is_background:
            others = np.random.default_rng(seed).permutation(others)[:negatives]
        return np.sort(np.append(np.flatnonzero(self.labels), others))


def _as_windows(listed: Sequences) -> tuple[Codes, Labels]:
    """Return the windows, and which records they are. Only those with an ambiguous base are left out."""
    for name, text in zip(listed.names, listed.texts, strict=True):
        if len(text) != WINDOW or text[FLANK] not in "Cc":
            reason = f"it has {len(text)} bases, not {WINDOW}" if len(text) != WINDOW else why_no_site(text)
            raise Mus4mcError(f"{listed.path}, record {name}: {reason}")
    windows = encode_windows(listed.texts)
    clean = (windows < AMBIGUOUS).all(axis=1) & (windows[:, FLANK] == C)
    if not clean.all():
        log.warning("%s: %d windows with an ambiguous base are left out", listed.path, (~clean).sum())
    return windows[clean], clean


def read_windows(path: PathLike, label: bool) -> Codes:
    """Read a file of one class. Labels in it that say otherwise are an error."""
    listed = read_sequences(path)
    if (not label) in listed.known_labels():
        raise Mus4mcError(
            f"{path} has windows labelled {'negative' if label else 'positive'}; should it be --labelled?"
        )
    return _as_windows(listed)[0]


def from_windows(positives: Codes, negatives: Codes, source: str) -> Examples:
    windows = np.concatenate([positives, negatives])
    labels = np.arange(len(windows)) < len(positives)
    return Examples(
        windows, labels, groups_sharing_a_16mer(windows), {"positives": source, "negatives": "listed windows"}
    )


class GenomeSites(NamedTuple):
    windows: Codes
    contigs: Positions
    positions: Positions
    signs: Positions

    def where(self, chosen: NDArray[Any]) -> "GenomeSites":
        return GenomeSites(*(column[chosen] for column in self))

    @property
    def keys(self) -> Positions:
        return genome_key(self.contigs, self.positions)

    def blocks(self, size: int) -> Groups:
        return genome_key(self.contigs, self.positions // size)


def sites_in(genome: Genome, stretches: Stretches, strand: str = "both") -> GenomeSites:
    sites = read_sites(genome, stretches, Filters(strand))
    contigs = np.repeat(stretches.contig, np.diff(sites.borders))
    return GenomeSites(
        sites.windows(), contigs, sites.positions.astype(np.int64), np.where(sites.strands == MINUS, -1, 1)
    )


def _sample(stretches: Stretches, bases: int, seed: int) -> tuple[Stretches, float]:
    """Return short stretches from all over, about `bases` in all, and their share of the whole."""
    cut = cut_at_multiples(stretches, _SAMPLED_STRETCH)
    order = np.random.default_rng(seed).permutation(len(cut))
    totals = cut.length[order].cumsum()
    count = min(int(np.searchsorted(totals, bases)) + 1, len(cut))
    return cut[np.sort(order[:count])], totals[count - 1] / totals[-1] if count else 1


def _block_size(genome: Genome) -> int:
    return max(int(genome.lengths.sum()) // _BLOCKS, 10 * WINDOW)


def sample_background(genome: Genome, strand: str, seed: int, bases: int = BACKGROUND_BASES) -> tuple[Codes, Groups]:
    """Return windows from all over a genome, and the block of each."""
    sites = sites_in(genome, _sample(whole_contigs(genome.lengths), bases, seed)[0], strand)
    return sites.windows, sites.blocks(_block_size(genome))


def against_background(positives: Codes, background: Codes, blocks: Groups, description: dict[str, Any]) -> Examples:
    as_text = f"V{WINDOW}"
    known = set(positives.view(as_text).ravel().tolist())
    unknown = np.array([window not in known for window in background.view(as_text).ravel().tolist()], bool)
    windows = np.concatenate([positives, background[unknown]])
    groups = np.append(-1 - groups_sharing_a_16mer(positives), blocks[unknown])
    return Examples(windows, np.arange(len(windows)) < len(positives), groups, description, is_background=True)


def _called_sites(genome: Genome, calls: Calls, chosen: Positions) -> GenomeSites:
    """Return the chosen calls that are a site on their strand, each once."""
    chosen = chosen[np.unique(genome_key(calls.contigs[chosen], calls.positions[chosen]), return_index=True)[1]]
    sites = sites_in(genome, Stretches(calls.contigs[chosen], calls.positions[chosen], calls.positions[chosen] + 1))
    claimed = calls.signs[chosen][
        np.searchsorted(genome_key(calls.contigs[chosen], calls.positions[chosen]), sites.keys)
    ]
    return sites.where(claimed * sites.signs >= 0)


def from_calls(path: PathLike, genome: Genome, filters: CallFilters, seed: int) -> Examples:
    calls, size = read_calls(path, genome, filters), _block_size(genome)
    positives = _called_sites(genome, calls, np.flatnonzero(calls.verdicts == MODIFIED))
    listed = np.flatnonzero(calls.verdicts == UNMODIFIED)
    if len(listed) >= _FEWEST_LISTED_NEGATIVES:
        some = np.random.default_rng(seed).permutation(listed)[: BACKGROUND_BASES // 2]
        negatives, share, source = (
            _called_sites(genome, calls, some),
            len(some) / len(listed),
            "covered, unmodified cytosines",
        )
        negatives = negatives.where(~np.isin(negatives.keys, positives.keys))
    else:
        # Only blocks with a row of some kind: elsewhere the lack of a call says nothing.
        blocks = cut_at_multiples(whole_contigs(genome.lengths), size)
        covered = np.isin(
            genome_key(blocks.contig, blocks.start // size), genome_key(calls.contigs, calls.positions // size)
        )
        stretches, share = _sample(blocks[covered], BACKGROUND_BASES, seed)
        negatives, source = sites_in(genome, stretches), "genomic background"
        negatives = negatives.where(~np.isin(negatives.keys, genome_key(calls.contigs, calls.positions)))
    count, others = len(positives.windows), len(negatives.windows)
    return Examples(
        np.concatenate([positives.windows, negatives.windows]),
        np.arange(count + others) < count,
        np.append(positives.blocks(size), negatives.blocks(size)),
        {"positives": Path(path).name, "negatives": source, "genome": genome.source.name},
        is_background=True,
        prevalence=count / max(count + others / share, 1),
    )


@dataclass(frozen=True)
class DataOptions:
    """The data options that `train` and `evaluate` share."""

    positives: PathLike | None = None
    negatives: PathLike | None = None
    labelled: PathLike | None = None
    sites: PathLike | None = None
    genome: PathLike | None = None
    min_coverage: float = CallFilters.min_coverage
    min_quality: float = CallFilters.min_quality
    min_percent: float | None = None

    @property
    def files(self) -> list[PathLike | None]:
        return [self.positives, self.negatives, self.labelled, self.sites, self.genome]

    def load(self, molecule: str, seed: int) -> Examples:
        examples = self._load(molecule, seed)
        if examples.labels.all() or not examples.labels.any():
            raise Mus4mcError(f"the data have no usable {'negatives' if examples.labels.any() else 'positives'}")
        return examples

    def _load(self, molecule: str, seed: int) -> Examples:
        two_files = sum(path is not None for path in self.files) == 2
        if self.labelled and sum(path is not None for path in self.files) == 1:
            listed = read_sequences(self.labelled)
            windows, clean = _as_windows(listed)
            labels = listed.labels()[clean]
            return from_windows(windows[labels], windows[~labels], Path(self.labelled).name)
        if self.positives and self.negatives and two_files:
            classes = read_windows(self.positives, True), read_windows(self.negatives, False)
            return from_windows(*classes, Path(self.positives).name)
        if self.positives and self.genome and two_files:
            positives = read_windows(self.positives, True)
            background = sample_background(open_genome(self.genome), "+" if molecule == "RNA" else "both", seed)
            names = {"positives": Path(self.positives).name, "genome": Path(self.genome).name}
            return against_background(positives, *background, names | {"negatives": "genomic background"})
        if self.sites and self.genome and two_files:
            filters = CallFilters(self.min_coverage, self.min_quality, self.min_percent)
            return from_calls(self.sites, open_genome(self.genome), filters, seed)
        raise UsageError("give --positives with --negatives or --genome, or --labelled, or --sites with --genome")
