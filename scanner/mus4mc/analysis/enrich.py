"""Test whether sets of regions hold more calls than their base composition predicts."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mus4mc import defaults
from mus4mc.analysis.enrich_counts import GenomeCounts, SetCounts, count_genome
from mus4mc.analysis.enrich_sets import ListedSet, MaskedSet, RegionSet
from mus4mc.analysis.promoters import promoter_reach
from mus4mc.analysis.resampling import rate_interval
from mus4mc.analysis.result_table import write_table
from mus4mc.engines import choose_engine, open_engine
from mus4mc.errors import UsageError, needs_extra
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome import Genome, open_genome
from mus4mc.inputs.intervals import Intervals, read_intervals
from mus4mc.inputs.regions import place_intervals
from mus4mc.io.paths import PathLike
from mus4mc.io.tables import check_table_name
from mus4mc.io.writing import check_outputs
from mus4mc.model.card import SCALE
from mus4mc.model.choosing import model_for
from mus4mc.model.loading import Model
from mus4mc.pipeline.chunks import make_chunks
from mus4mc.runtime.resources import worker_count
from mus4mc.sequence.sites import Filters
from mus4mc.sequence.stretches import whole_contigs

log = logging.getLogger(__name__)

MASKED_SET = "soft-masked"


class Enrichment(NamedTuple):
    """One set's row. None stands for NA, which the ratio and its bounds are where no call is expected."""

    set: str
    regions: int  # those that overlap count as one
    sites: int
    calls: int
    expected: float  # from the genome's call rate among sites with the same GC and CpG counts in their window
    ratio: float | None  # of calls to expected
    low: float | None  # the 95% interval of the ratio
    high: float | None
    own_share: float | None  # how much of the background that gave `expected` is the set itself
    model: str
    threshold: float


def _set_names(paths: Sequence[PathLike]) -> list[str]:
    """Name each set after its file, or by its whole path where two would have one name."""
    short = [Path(Path(path).name.removesuffix(".gz")).stem for path in paths]
    uses = Counter([*short, MASKED_SET])
    return [name if uses[name] == 1 else str(path) for name, path in zip(short, paths, strict=True)]


def _listed_set(intervals: Intervals, genome: Genome, contigs: ContigMatcher) -> ListedSet:
    placed = place_intervals(intervals, contigs, genome.lengths, genome.circular)
    return ListedSet(placed.stretches, placed.owners)


def _enrichment(name: str, counts: SetCounts, genome: GenomeCounts, model: str, threshold: float) -> Enrichment:
    genome_sites = np.maximum(genome.sites, 1)
    call_rates = genome.calls / genome_sites
    sites_by_stratum, expected_by_group = counts.sites.sum(axis=0), counts.sites @ call_rates
    sites, calls, expected = int(sites_by_stratum.sum()), int(counts.calls.sum()), float(expected_by_group.sum())
    row = Enrichment(name, counts.regions, sites, calls, expected, None, None, None, None, model, threshold)
    if not expected:
        log.warning("%s has no ratio: %s", name, "no site of its composition is called" if sites else "it has no sites")
        return row
    low, high = rate_interval(counts.calls, expected_by_group)
    if np.isinf(high):
        log.warning("%s has its sites in one region; the interval resamples regions, so it has no bounds", name)
    own_share = np.average(sites_by_stratum / genome_sites, weights=sites_by_stratum * call_rates)
    return row._replace(ratio=calls / expected, low=low, high=high, own_share=float(own_share))


def enrich(
    genome: PathLike,
    regions: PathLike | Sequence[PathLike] = (),
    output: PathLike | None = None,
    *,
    masked: bool = False,
    feature: str = defaults.FEATURE,
    upstream: int | None = None,
    downstream: int | None = None,
    circular: str | Sequence[str] = (),
    plot: PathLike | None = None,
    fpr: float | None = None,
    min_prob: float | None = None,
    model: PathLike | Model | None = None,
    device: str = defaults.AUTO,
    engine: str = defaults.AUTO,
    workers: int | None = None,
    progress: bool = False,
) -> list[Enrichment]:
    """Scan a genome once, and return a row for each file of `regions`, then one for lower-case sequence if `masked`.

    With `upstream` or `downstream`, a window around each region's start takes the region's place.
    The rows also go to `output` as a table, and to `plot` as a figure.
    """
    paths = [regions] if isinstance(regions, str | os.PathLike) else list(regions)
    if not paths and not masked:
        raise UsageError("nothing to test: give --regions or --masked")
    reach, threads = promoter_reach(upstream, downstream), worker_count(workers)
    if plot:
        with needs_extra("plot"):
            from mus4mc.analysis.enrich_plot import draw_enrichment
            from mus4mc.analysis.figures import image_format
        image_format(plot)
    model_file = model.path if isinstance(model, Model) else model
    check_outputs(filter(None, (output, plot)), [genome, *paths, model_file])
    check_table_name(output or "")

    listed = [read_intervals(path, feature) for path in paths]
    if reach:
        listed = [intervals.around_starts(*reach) for intervals in listed]
    opened = open_genome(genome, circular=circular)
    contigs = ContigMatcher(opened.names, genome)
    sets: list[RegionSet] = [_listed_set(intervals, opened, contigs) for intervals in listed]
    names = _set_names(paths)
    if masked:
        sets.append(MaskedSet(opened.lengths))
        names.append(MASKED_SET)

    chosen = model_for(opened, model)
    threshold = chosen.card.threshold(fpr, min_prob)
    filters = Filters(strand=chosen.card.strands(defaults.BOTH_STRANDS))
    chunks = make_chunks(whole_contigs(opened.lengths))
    scorer = open_engine(chosen, choose_engine(chosen, engine, device, chunks.expected_sites()))
    counts = count_genome(opened, chunks, sets, scorer, filters, threshold, threads, progress)

    rows = [
        _enrichment(name, set_counts, counts, chosen.name, threshold / SCALE)
        for name, set_counts in zip(names, counts.sets, strict=True)
    ]
    if plot:
        draw_enrichment(rows, counts.calls.sum() / max(counts.sites.sum(), 1), plot)
    if output:
        write_table(output, Enrichment._fields, rows)
    return rows
