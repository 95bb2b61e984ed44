"""The methylated motifs of a run, and the motif sites that have no call."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc import defaults
from mus4mc.analysis.motif_letters import Motif
from mus4mc.analysis.motif_search import find_motifs
from mus4mc.errors import Mus4mcError, UsageError
from mus4mc.inputs.called_sites import NOT_LISTED, run_sites, verdicts_on
from mus4mc.inputs.calls import (
    LOW_COVERAGE,
    MODIFIED,
    MOST_ROWS_KEPT,
    UNMODIFIED,
    UNSURE,
    CallFilters,
    Calls,
    read_calls,
)
from mus4mc.inputs.cytosines import Cytosines, iter_cytosines
from mus4mc.inputs.genome import Genome, open_genome
from mus4mc.io.paths import PathLike, extension
from mus4mc.io.tables import TextOutput, check_table_name
from mus4mc.io.writing import check_outputs, to_bytes
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import split_key, whole_contigs

log = logging.getLogger(__name__)

_EVIDENCE = {UNMODIFIED: "unmodified", UNSURE: "uncertain", NOT_LISTED: "not_listed"}


@dataclass(frozen=True)
class MotifTable:
    """The arrays have an item for each motif, and count its sites on both strands."""

    motifs: list[Motif]
    called: Positions
    sites: Positions
    uncertain: Positions  # sites with some signal, but no 4mC call
    uncovered: Positions  # sites that the file shows to have too few reads
    calls: int  # in the whole run
    calls_on_motifs: int

    def columns(self) -> dict[str, list[Any]]:
        """Return the table's columns, for `pandas.DataFrame` or `polars.DataFrame`."""
        called, sites = self.called.tolist(), self.sites.tolist()
        return {
            "motif": [motif.letters for motif in self.motifs],
            "position": [motif.position for motif in self.motifs],
            "called": called,
            "sites": sites,
            "fraction": [round(part / whole, 4) if whole else None for part, whole in zip(called, sites, strict=True)],
            "uncertain": self.uncertain.tolist(),
            "uncovered": self.uncovered.tolist(),
        }

    def to_text(self) -> str:
        """Return the tab-separated table."""
        columns = self.columns()
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        return "".join("\t".join("NA" if cell is None else str(cell) for cell in row) + "\n" for row in rows)

    def __str__(self) -> str:
        if not self.motifs:
            return f"found no methylated motif in {self.calls:,} calls"
        share = self.calls_on_motifs / max(self.calls, 1)
        names = ", ".join(motif.marked for motif in self.motifs)
        return f"{self.calls_on_motifs:,} of {self.calls:,} calls ({share:.0%}) are on {names}"


def _search(genome: Genome, calls: Calls, min_fraction: float) -> list[Motif]:
    run = run_sites(genome, calls)
    return find_motifs(run.called.windows, run.uncalled.windows, run.uncalled_weight, min_fraction)


def _bed_lines(
    genome: Genome, cytosines: Cytosines, verdicts: NDArray[np.int8], motifs: list[Motif], listed: NDArray[np.bool_]
) -> Iterator[str]:
    """Yield a line for each cytosine that the (motifs, cytosines) array `listed` holds for any motif."""
    for site in np.flatnonzero(listed.any(axis=0)):
        contig, position = split_key(cytosines.keys[site])
        name = ",".join(str(motif) for motif, is_its in zip(motifs, listed[:, site], strict=True) if is_its)
        strand = "+" if cytosines.signs[site] > 0 else "-"
        yield f"{genome.names[contig]}\t{position}\t{position + 1}\t{name}|{_EVIDENCE[verdicts[site]]}\t0\t{strand}\n"


def _tabulate(genome: Genome, calls: Calls, motifs: list[Motif], unmethylated: TextOutput | None) -> MotifTable:
    """Count the motifs' sites in the whole genome, and write those that have no call as they go by."""
    called, sites, uncertain, covered = np.zeros((4, len(motifs)), np.int64)
    calls_on_motifs = 0
    for cytosines in iter_cytosines(genome, whole_contigs(genome.lengths)) if motifs else ():
        matched = np.array([motif.matches_at(cytosines.codes, cytosines.starts) for motif in motifs])
        verdicts = verdicts_on(cytosines, calls)
        is_called = verdicts == MODIFIED
        is_uncovered = (verdicts == LOW_COVERAGE) | ((verdicts == NOT_LISTED) & calls.lists_unmodified)
        has_no_call = ~is_called & ~is_uncovered
        sites += matched.sum(axis=1)
        called += matched[:, is_called].sum(axis=1)
        uncertain += matched[:, verdicts == UNSURE].sum(axis=1)
        covered += matched[:, has_no_call].sum(axis=1)
        calls_on_motifs += int(matched[:, is_called].any(axis=0).sum())
        if unmethylated:
            lines = _bed_lines(genome, cytosines, verdicts, motifs, matched & has_no_call)
            unmethylated.write(to_bytes("".join(lines)))
    # Of a very large file's other rows, the reader keeps only a share.
    uncertain = np.rint(uncertain / calls.share_kept).astype(np.int64)
    if calls.lists_unmodified:
        covered = np.rint(covered / calls.share_kept).astype(np.int64)
    uncovered = np.maximum(sites - called - covered, 0)
    order = np.argsort(-called, kind="stable")
    counts = called[order], sites[order], uncertain[order], uncovered[order]
    all_calls = int((calls.verdicts == MODIFIED).sum())
    return MotifTable([motifs[index] for index in order], *counts, all_calls, calls_on_motifs)


def _check_options(output: PathLike | None, unmethylated: PathLike | None, min_fraction: float) -> None:
    if output is not None:
        check_table_name(output)
    if unmethylated is not None and extension(unmethylated) not in ("", ".bed"):
        raise UsageError(f"{unmethylated}: unknown extension; --unmethylated writes .bed or .bed.gz")
    if not 0 < min_fraction <= 1:
        raise UsageError(f"--min-fraction must be above 0 and at most 1, not {min_fraction}")


def motifs(
    calls: PathLike,
    genome: PathLike,
    *,
    output: PathLike | None = None,
    motif: str | Sequence[str] = (),
    unmethylated: PathLike | None = None,
    min_fraction: float = defaults.MIN_MOTIF_FRACTION,
    min_coverage: float = defaults.MIN_COVERAGE,
    min_quality: float = defaults.MIN_QUALITY,
    min_percent: float | None = None,
    circular: str | Sequence[str] = (),
) -> MotifTable:
    """Return the methylated motifs of a PacBio GFF, bedMethyl or BED file, most calls first.

    `motif` gives known ones to count, such as "CTAG:1", in place of the search. `output` takes the table,
    and `unmethylated` a BED file of the motif sites that have no call, less those known to lack coverage.
    """
    known = list(dict.fromkeys(map(Motif.parse, [motif] if isinstance(motif, str) else motif)))
    _check_options(output, unmethylated, min_fraction)
    check_outputs([path for path in (output, unmethylated) if path is not None], [calls, genome])
    opened = open_genome(genome, circular=circular)
    rows = read_calls(calls, opened, CallFilters(min_coverage, min_quality, min_percent))
    if unmethylated is not None and rows.share_kept < 1:
        raise Mus4mcError(
            f"--unmethylated takes up to {MOST_ROWS_KEPT:,} rows, and {calls} has more; "
            "keep only the motifs' rows with `modkit pileup --motif`"
        )
    chosen = known or _search(opened, rows, min_fraction)
    with ExitStack() as stack:
        bed = None if unmethylated is None else stack.enter_context(TextOutput(unmethylated))
        table = _tabulate(opened, rows, chosen, bed)
        if output is not None:
            text = stack.enter_context(TextOutput(output))
            text.write(table.to_text().encode())
            text.publish()
        if bed:
            bed.publish()
    if bed and table.uncertain.any():
        log.info('%s: the sites marked "uncertain" have some signal, so they may well be methylated', unmethylated)
    return table
