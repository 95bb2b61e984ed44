"""Labelled windows, from lists, from a genome's background, or from calls on a genome."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mus4mc import defaults
from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.inputs.called_sites import sample_stretches
from mus4mc.inputs.calls import CallFilters
from mus4mc.inputs.genome import Genome, open_genome
from mus4mc.inputs.window_lists import Sequences, read_sequences
from mus4mc.io.paths import PathLike
from mus4mc.model.card import Card
from mus4mc.sequence.bases import AMBIGUOUS, FLANK, WINDOW, C, Codes, encode_windows, why_no_site
from mus4mc.sequence.composition import composition_of
from mus4mc.sequence.sites import Filters, read_sites
from mus4mc.sequence.stretches import genome_key, whole_contigs
from mus4mc_export.data.call_examples import from_calls
from mus4mc_export.data.examples import Examples, Labels
from mus4mc_export.data.folds import Groups, groups_sharing_a_16mer

log = logging.getLogger("mus4mc.train")  # under the logger that the command prints as notes

BACKGROUND_BASES = 4_000_000
_BLOCKS = 200
_FILE_OPTIONS = ("positives", "negatives", "labelled", "sites", "genome")
_COMBINATIONS = [{"positives", "negatives"}, {"positives", "genome"}, {"labelled"}, {"sites", "genome"}]
_USUAL_MARK = {"DNA": defaults.MODIFICATION, "RNA": "5hmC"}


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


def _read_one_class(path: PathLike, label: bool) -> Sequences:
    """Read a file of one class. Labels in it that say otherwise are an error."""
    listed = read_sequences(path)
    if (not label) in listed.known_labels():
        raise Mus4mcError(
            f"{path} has windows labelled {'negative' if label else 'positive'}; should it be --labelled?"
        )
    return listed


def read_windows(path: PathLike, label: bool) -> Codes:
    """Return the (n, 41) windows of a file of one class."""
    return _as_windows(_read_one_class(path, label))[0]


def from_windows(positives: Codes, negatives: Codes, source: str) -> Examples:
    windows = np.concatenate([positives, negatives])
    labels = np.arange(len(windows)) < len(positives)
    return Examples(
        windows, labels, groups_sharing_a_16mer(windows), {"positives": source, "negatives": "listed windows"}
    )


def sample_background(genome: Genome, strand: str, seed: int, bases: int = BACKGROUND_BASES) -> tuple[Codes, Groups]:
    """Return (n, 41) windows from all over a genome, and the block of each."""
    stretches, _ = sample_stretches(whole_contigs(genome.lengths), bases, seed)
    sites = read_sites(genome, stretches, Filters(strand))
    contigs = np.repeat(stretches.contig, np.diff(sites.borders))
    block_size = max(int(genome.lengths.sum()) // _BLOCKS, 10 * WINDOW)
    return sites.windows(), genome_key(contigs, sites.positions // block_size)


def against_background(positives: Codes, background: Codes, blocks: Groups, description: dict[str, Any]) -> Examples:
    as_text = f"V{WINDOW}"
    known = set(positives.view(as_text).ravel().tolist())
    unknown = np.array([window not in known for window in background.view(as_text).ravel().tolist()], bool)
    windows = np.concatenate([positives, background[unknown]])
    groups = np.append(-1 - groups_sharing_a_16mer(positives), blocks[unknown])
    return Examples(windows, np.arange(len(windows)) < len(positives), groups, description, is_background=True)


def _molecule_of(lists: list[Sequences], with_genome: bool, model: Card | None) -> str:
    """A U means RNA and a genome DNA. A T alone decides nothing, since RNA is often written with it."""
    if any("U" in text.upper() for listed in lists for text in listed.texts):
        return "RNA"
    return model.molecule if model and not with_genome else defaults.MOLECULE


@dataclass(frozen=True)
class DataOptions:
    """The data options that `train` and `evaluate` share."""

    positives: PathLike | None = None
    negatives: PathLike | None = None
    labelled: PathLike | None = None
    sites: PathLike | None = None
    genome: PathLike | None = None
    circular: str | Sequence[str] = ()
    filters: CallFilters = field(default_factory=CallFilters)

    def __post_init__(self) -> None:
        if {name for name in _FILE_OPTIONS if getattr(self, name) is not None} not in _COMBINATIONS:
            raise UsageError("give --positives with --negatives or --genome, or --labelled, or --sites with --genome")
        if self.circular and self.genome is None:
            raise UsageError("--circular needs --genome")
        if self.filters != CallFilters() and self.sites is None:
            raise UsageError("--min-coverage, --min-quality and --min-percent apply only to --sites")

    @property
    def files(self) -> list[PathLike | None]:
        return [getattr(self, name) for name in _FILE_OPTIONS]

    def load(
        self, molecule: str | None, seed: int, modification: str | None = None, model: Card | None = None
    ) -> Examples:
        """Read the data. A molecule or mark of None is worked out from them, and from the `model` that they are for."""
        if molecule is not None:
            defaults.check_choice("molecule", molecule, defaults.MOLECULES)
        if modification is not None and not re.fullmatch(r"[\w.+-]{1,20}", modification):
            raise UsageError(f"--modification must be a short name such as 5mC, not {modification!r}")
        if self.sites is not None and (molecule == "RNA" or modification not in (None, defaults.MODIFICATION)):
            raise UsageError("--sites reads calls of 4mC in DNA; give other marks or RNA as windows")

        genome = None if self.genome is None else open_genome(self.genome, circular=self.circular)
        if self.sites is not None and genome:
            examples = from_calls(self.sites, genome, self.filters, seed)
        else:
            lists = self._read_lists()
            molecule = molecule or _molecule_of(lists, genome is not None, model)
            usual_mark = model.modification if model and model.molecule == molecule else _USUAL_MARK[molecule]
            examples = self._from_lists(lists, genome, molecule, seed)
            examples = replace(examples, modification=modification or usual_mark, molecule=molecule)
        if examples.labels.all() or not examples.labels.any():
            raise Mus4mcError(f"the data have no usable {'negatives' if examples.labels.any() else 'positives'}")
        if genome and examples.molecule == "DNA":
            return replace(examples, composition=composition_of(genome).to_list())
        return examples

    def _read_lists(self) -> list[Sequences]:
        if self.labelled is not None:
            return [read_sequences(self.labelled)]
        classes = (self.positives, True), (self.negatives, False)
        return [_read_one_class(path, label) for path, label in classes if path is not None]

    def _from_lists(self, lists: list[Sequences], genome: Genome | None, molecule: str, seed: int) -> Examples:
        windows, kept = _as_windows(lists[0])
        name = Path(lists[0].path).name
        if genome:
            background, blocks = sample_background(genome, "+" if molecule == "RNA" else "both", seed)
            description = {"positives": name, "genome": genome.source.name, "negatives": "genomic background"}
            return against_background(windows, background, blocks, description)
        if self.labelled is not None:
            labels = lists[0].labels()[kept]
            return from_windows(windows[labels], windows[~labels], name)
        return from_windows(windows, _as_windows(lists[1])[0], name)
