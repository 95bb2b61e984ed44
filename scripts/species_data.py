"""The sites and genomic background of the five species in DATA/species, dealt into folds by blocks of the genome."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mus4mc.inputs.called_sites import sample_stretches
from mus4mc.inputs.genome import Genome, open_genome
from mus4mc.inputs.intervals import read_intervals
from mus4mc.sequence.bases import WINDOW, Codes, Positions
from mus4mc.sequence.sites import Filters, read_sites
from mus4mc.sequence.stretches import Stretches, difference, genome_key, whole_contigs
from mus4mc_export.data.datasets import read_windows
from mus4mc_export.data.examples import Examples
from mus4mc_export.training.validation import SCORED_BACKGROUND, Split

SEED = 0
BLOCKS, FOLDS = 200, 10
UNPLACED = -1  # the fold of a listed window that the genome holds more than once, or not at all
BACKGROUND_BASES = 6_000_000
SPARED_SHARE = 0.15  # of the background is never trained on, and sets the --fpr thresholds
_END = 2**31

GENOMES = {
    "worm": "Caenorhabditis elegans",
    "fly": "Drosophila melanogaster, chromosome arm 2L",
    "arabidopsis": "Arabidopsis thaliana, chromosome 1",
    "yeast": "Saccharomyces cerevisiae",
    "ecoli": "Escherichia coli K-12",
}

# The sites of these stretches are kept as a test set and are not listed, so their cytosines are no background.
RESERVED = {
    "worm": [("CHROMOSOME_V", 4_000_000, 16_000_000)],
    "fly": [("2R", 6_000_000, 14_000_000)],
    "arabidopsis": [("NC_003070.9", 25_000_000, _END)],
    "yeast": [("chr13", 0, _END), ("chr14", 0, _END), ("chr15", 0, _END)],
    "ecoli": [("K-12-MG1655", 3_600_000, _END)],
}


@dataclass(frozen=True)
class Sample:
    """(n, 41) windows, and the block and fold of each."""

    windows: Codes
    blocks: Positions
    folds: Positions

    def where(self, chosen: NDArray[np.bool_] | Positions) -> "Sample":
        return Sample(self.windows[chosen], self.blocks[chosen], self.folds[chosen])

    def outside(self, folds: tuple[int, ...]) -> Codes:
        return self.windows[~np.isin(self.folds, folds)]


@dataclass(frozen=True)
class Species:
    name: str
    sites: Sample
    background: Sample  # in random order
    spared: Sample
    prevalence: float


def genome_path(data: Path, species: str) -> Path:
    return data / ("mouse_genome/mm10_slices.fa.gz" if species == "mouse" else f"species/{species}.fa.gz")


def _windows_and_blocks(genome: Genome, stretches: Stretches) -> tuple[Codes, Positions]:
    sites = read_sites(genome, stretches, Filters())
    contigs = np.repeat(stretches.contig, np.diff(sites.borders))
    return sites.windows(), genome_key(contigs, sites.positions // (int(genome.lengths.sum()) // BLOCKS))


def _as_bytes(windows: Codes) -> list[bytes]:
    return windows.view(f"V{WINDOW}").ravel().tolist()


def load_species(data: Path, name: str) -> Species:
    genome, rng = open_genome(genome_path(data, name)), np.random.default_rng(SEED)
    number_of = {contig: number for number, contig in enumerate(genome.names)}
    reserved = [(number_of[contig], start, end) for contig, start, end in RESERVED[name] if contig in number_of]
    surveyed = difference(whole_contigs(genome.lengths), Stretches.from_rows(reserved), genome.lengths)
    sampled, sampled_share = sample_stretches(surveyed, BACKGROUND_BASES, SEED)
    cytosines, cytosine_blocks = _windows_and_blocks(genome, sampled)

    rows = [
        (number_of[row.contig], row.start, row.end) for row in read_intervals(data / f"species/{name}.sites.bed.gz")
    ]
    mapped, mapped_blocks = _windows_and_blocks(genome, Stretches.from_rows(rows))
    blocks = np.union1d(cytosine_blocks, mapped_blocks)
    fold_of_block = rng.permutation(len(blocks)) % FOLDS

    def placed(windows: Codes, their_blocks: Positions) -> Sample:
        folds = fold_of_block[np.searchsorted(blocks, their_blocks)]
        return Sample(windows, their_blocks, np.where(their_blocks == UNPLACED, UNPLACED, folds))

    listed = read_windows(data / f"species/{name}.positives.txt.gz", True)
    block_of = dict.fromkeys(_as_bytes(listed), UNPLACED) | dict(zip(_as_bytes(mapped), mapped_blocks, strict=True))
    sites = placed(listed, np.array([block_of[window] for window in _as_bytes(listed)]))
    unlisted = np.flatnonzero([window not in block_of for window in _as_bytes(cytosines)])
    spared, kept = np.split(rng.permutation(unlisted), [int(SPARED_SHARE * len(unlisted))])
    background = placed(cytosines, cytosine_blocks)
    prevalence = len(mapped) / (len(cytosines) / sampled_share)
    return Species(name, sites, background.where(kept), background.where(spared), float(prevalence))


def as_split(species: Species, tested: list[tuple[int, ...]], composition: list[float]) -> Split:
    """Return the data as `finish` takes it. Fold 0 is the spared background, and folds from 1 are those tested."""
    sites, background, spared = species.sites, species.background, species.spared
    windows = np.concatenate([sites.windows, background.windows, spared.windows])
    blocks = np.concatenate([sites.blocks, background.blocks, spared.blocks])
    labels = np.arange(len(windows)) < len(sites.windows)

    block_folds = np.append(sites.folds, background.folds)
    tested_in = np.select([np.isin(block_folds, folds) for folds in tested], range(1, len(tested) + 1), UNPLACED)
    fold_of = np.append(tested_in, np.zeros(len(spared.windows), np.int64))
    scored_background = np.flatnonzero((fold_of > 0) & ~labels)[:SCORED_BACKGROUND]
    scored = np.append(np.flatnonzero((fold_of > 0) & labels), scored_background)

    description = {
        "positives": "SMRT-called sites from MethSMRT",
        "positive_windows": len(sites.windows),
        "negatives": "genomic background",
        "genome": GENOMES[species.name],
    }
    examples = Examples(
        windows, labels, blocks, description, is_background=True, prevalence=species.prevalence, composition=composition
    )
    return Split(examples, fold_of, scored)
