"""Rescore the cytosines within reach of each allele of a VCF.

One thread reads and checks the records. The workers each take a batch through `alleles`, `allele_effects` and
then `variant_tables` or `variant_vcf`, which are kernels over the batch's bytes.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mus4mc import defaults
from mus4mc.analysis import variant_tables, variant_vcf
from mus4mc.analysis.allele_effects import score_edits, summarize_effects
from mus4mc.analysis.alleles import (
    NO_CONTIG,
    OUTCOMES,
    SCORED,
    UNKNOWN_CONTIG,
    WRONG_REF,
    apply_alleles,
    bases_to_score,
)
from mus4mc.analysis.variant_fields import NO_THRESHOLD
from mus4mc.engines import choose_engine, open_engine
from mus4mc.engines.base import Engine
from mus4mc.errors import Mus4mcError
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome import Genome, open_genome
from mus4mc.inputs.vcf import CHROM, Header, Records, contig_changes, passed_filters, read_vcf
from mus4mc.inputs.vcf_genotypes import find_carriers
from mus4mc.io.cells import Texts
from mus4mc.io.paths import STANDARD_STREAM, PathLike
from mus4mc.io.tables import TextOutput, check_table_name
from mus4mc.io.writing import check_outputs
from mus4mc.model.card import SCALE
from mus4mc.model.choosing import model_for
from mus4mc.model.loading import Model
from mus4mc.runtime.resources import worker_count
from mus4mc.runtime.threads import batches_of, map_in_order
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.sites import Filters

log = logging.getLogger(__name__)

FAILED_FILTER = "failed_FILTER"
_BASES_PER_BATCH = 150_000
_SITES_PER_VCF_BYTE = 0.5
_SUSPICIOUS_SHARE = 0.1  # of alleles whose REF is not the genome's


@dataclass
class VariantCounts:
    """How many alleles were scored, and how many were skipped for each reason."""

    model: str
    threshold: float | None  # the lowest score of a call, if the output has calls
    scored: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in self.skipped.items())
        calls = "" if self.threshold is None else f", with calls at {self.threshold:.3f} or above"
        return f"scored {self.scored:,} alleles; skipped {reasons or 'none'}; model {self.model}{calls}"


class _Layout(NamedTuple):
    """What is written: VCF or a table, by site or by allele."""

    as_vcf: bool
    per_allele: bool
    threshold: int  # in thousandths, or NO_THRESHOLD for no calls


class _Annotated(NamedTuple):
    content: bytes | memoryview  # ready for the output, so compressed if that is
    outcomes: Positions  # how many alleles had each of OUTCOMES
    without_genotypes: int  # records that have samples whose carriers were wanted, but no GT
    first_contig: str


@dataclass(frozen=True)
class _Annotator:
    """Turns a batch of records into its part of the output. Any number of threads may call it at once."""

    header: Header
    genome: Genome
    matcher: ContigMatcher
    engine: Engine
    filters: Filters
    layout: _Layout
    output: TextOutput

    @cached_property
    def _sample_names(self) -> Texts:
        return variant_tables.pack_samples(self.header)

    def _contigs(self, records: Records) -> Positions:
        """Return each record's contig in the genome, looking a name up once for each run of records."""
        changes = contig_changes(records)
        found = (self.matcher.find(records.cell_text(record, CHROM)) for record in np.flatnonzero(changes).tolist())
        contig_of_run = np.array([NO_CONTIG if contig is None else contig for contig in found])
        return contig_of_run[changes.cumsum() - 1]

    def __call__(self, records: Records) -> _Annotated:
        alleles, edits = apply_alleles(records, self._contigs(records), self.genome)
        effects = score_edits(edits, self.engine, self.filters)
        as_vcf, per_allele, threshold = self.layout
        without_genotypes = 0
        if as_vcf and per_allele:
            info = variant_vcf.allele_info(alleles, summarize_effects(effects, threshold))
            lines = variant_vcf.annotated_records(records, alleles, info)
        elif as_vcf:
            info = variant_vcf.site_info(records, alleles, effects, threshold)
            lines = variant_vcf.annotated_records(records, alleles, info)
        elif per_allele:
            summaries, carriers = summarize_effects(effects, threshold), find_carriers(self.header, records)
            lines = variant_tables.allele_rows(records, alleles, effects, summaries, carriers, self._sample_names)
            without_genotypes = int((~carriers.genotyped).sum()) if self.header.samples else 0
        else:
            lines = variant_tables.site_rows(records, alleles, effects, threshold)
        outcomes = np.bincount(alleles.outcomes, minlength=len(OUTCOMES))
        return _Annotated(self.output.encode(lines.data), outcomes, without_genotypes, records.cell_text(0, CHROM))


def _passing(blocks: Iterable[Records], skipped: Counter[str]) -> Iterator[Records]:
    for records in blocks:
        passed = passed_filters(records)
        if not passed.all():
            skipped[FAILED_FILTER] += int(records.allele_counts[~passed].sum())
        yield records.select(passed)


def _batches(blocks: Iterable[Records]) -> Iterator[Records]:
    """Cut by the work that records make, not by their number, so that long alleles take no more memory."""
    for records in blocks:
        yield from map(records.select, batches_of(bases_to_score(records), _BASES_PER_BATCH))


def _annotate_all(blocks: Iterable[Records], annotator: _Annotator, workers: int) -> Positions:
    """Write every record, and return how many alleles had each of OUTCOMES."""
    outcomes = np.zeros(len(OUTCOMES), np.int64)
    without_genotypes, first_contig = 0, ""

    def take(annotated: _Annotated) -> None:
        nonlocal outcomes, without_genotypes, first_contig
        annotator.output.write_encoded(annotated.content)
        outcomes += annotated.outcomes
        without_genotypes += annotated.without_genotypes
        first_contig = first_contig or annotated.first_contig

    map_in_order(annotator, _batches(blocks), take, workers)
    if first_contig and outcomes[UNKNOWN_CONTIG] == outcomes.sum():
        raise Mus4mcError(f"{annotator.header.path}: {annotator.matcher.complaint(first_contig)}")
    compared = outcomes[SCORED] + outcomes[WRONG_REF]
    if outcomes[WRONG_REF] > _SUSPICIOUS_SHARE * compared:
        log.warning(
            "REF differs from the genome for %d of %d alleles; is this the right assembly?",
            outcomes[WRONG_REF],
            compared,
        )
    if without_genotypes:
        log.warning("FORMAT has no GT in %d of the records, so their `samples` are NA", without_genotypes)
    return outcomes


def variants(
    vcf: PathLike,
    genome: PathLike,
    output: PathLike = STANDARD_STREAM,
    *,
    per_allele: bool = False,
    pass_only: bool = False,
    fpr: float | None = None,
    min_prob: float | None = None,
    circular: str | Sequence[str] = (),
    model: PathLike | Model | None = None,
    device: str = defaults.AUTO,
    engine: str = defaults.AUTO,
    workers: int | None = None,
) -> VariantCounts:
    """Write an annotated VCF if `output` ends in .vcf or .vcf.gz, or else a table. Return the counts of alleles.

    The output describes each site of each allele, or with `per_allele` each allele as a whole. `fpr` or `min_prob`
    sets the threshold of a call, and gives each site a `call`. `pass_only` leaves out records that failed FILTER.
    """
    workers = worker_count(workers)
    as_vcf = check_table_name(output, (".vcf",)) == ".vcf"
    check_outputs([output], [vcf, genome, model.path if isinstance(model, Model) else model])
    header, blocks = read_vcf(vcf)
    opened = open_genome(genome, circular=circular)
    loaded = model_for(opened, model)

    has_calls = per_allele or fpr is not None or min_prob is not None
    threshold = loaded.card.threshold(fpr, min_prob) if has_calls else NO_THRESHOLD
    counts = VariantCounts(loaded.name, threshold / SCALE if has_calls else None)
    sites = 0 if vcf == STANDARD_STREAM else int(Path(vcf).stat().st_size * _SITES_PER_VCF_BYTE)
    scorer = open_engine(loaded, choose_engine(loaded, engine, device, sites))
    filters = Filters(loaded.card.strands(defaults.BOTH_STRANDS))

    with TextOutput(output) as out:
        if as_vcf:
            out.write(variant_vcf.vcf_header(header, loaded, per_allele, threshold))
        else:
            out.write(variant_tables.table_header(per_allele, threshold))
        matcher, layout = ContigMatcher(opened.names, genome), _Layout(as_vcf, per_allele, threshold)
        annotator = _Annotator(header, opened, matcher, scorer, filters, layout, out)
        outcomes = _annotate_all(_passing(blocks, counts.skipped) if pass_only else blocks, annotator, workers)
        out.publish()
    counts.scored = int(outcomes[SCORED])
    counts.skipped.update({OUTCOMES[i]: int(count) for i, count in enumerate(outcomes) if count and i != SCORED})
    return counts
