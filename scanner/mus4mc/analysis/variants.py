"""Rescore the cytosines within reach of each allele of a VCF."""

import logging
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from mus4mc import defaults
from mus4mc.analysis.allele_effects import FIELDS, REACH, Alleles, describe_effects, trim
from mus4mc.engines import choose_engine, open_engine
from mus4mc.engines.base import Engine
from mus4mc.errors import Mus4mcError
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome import Genome, open_genome
from mus4mc.inputs.vcf import ALT, CHROM, ID, INFO, POS, REF, VcfLines, read_vcf
from mus4mc.io.paths import STANDARD_STREAM, PathLike
from mus4mc.io.tables import TextOutput, check_table_name, spreadsheet_text
from mus4mc.io.writing import check_outputs, to_bytes
from mus4mc.model.loading import Model, load_model
from mus4mc.runtime.resources import worker_count
from mus4mc.runtime.threads import map_in_order
from mus4mc.sequence.sites import Filters

log = logging.getLogger(__name__)

LONGEST_ALLELE = 10_000
_LINES_AT_ONCE = 2000
_SITES_PER_VCF_BYTE = 0.5
_UNKNOWN_CONTIG, _WRONG_REF = "contig_not_in_genome", "REF_differs_from_genome"
_TABLE_HEADER = "\t".join(("contig", "position", "id", "ref", "alt", *FIELDS)) + "\n"
_NO_SITE = "NA\t" * (len(FIELDS) - 1)
_INFO_LINES = (
    '##INFO=<ID=MUS4MC,Number=.,Type=String,Description="Cytosines rescored by mus4mc. '
    f'Format: allele|{"|".join(FIELDS)}">\n'
    '##INFO=<ID=MUS4MC_SKIPPED,Number=.,Type=String,Description="Alleles that mus4mc did not score. '
    'Format: allele number|reason">\n'
)
_OUR_INFO = re.compile(r"(^|;)MUS4MC(_SKIPPED)?=[^;]*")


@dataclass
class VariantCounts:
    scored: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in self.skipped.items())
        return f"scored {self.scored:,} alleles; skipped {reasons or 'none'}"


def _why_skipped(reference: str, alternative: str) -> str | None:
    if alternative in (".", "*", reference, ""):
        return "no_alternative_sequence"
    if alternative.strip("ACGTN"):
        return "symbolic_or_ambiguous_allele"
    return "allele_too_long" if len(reference) > LONGEST_ALLELE or len(alternative) > LONGEST_ALLELE else None


@dataclass(frozen=True)
class _Annotator:
    genome: Genome
    contigs: ContigMatcher
    engine: Engine
    filters: Filters
    as_vcf: bool

    def _surroundings(self, records: list[list[str]]) -> list[str | None]:
        """Return each record's reference bases with `REACH` on both sides, or None on an unknown contig."""
        number_of = {name: self.contigs.find(name) for name in {record[CHROM] for record in records}}
        known = [record for record in records if number_of[record[CHROM]] is not None]
        contigs = np.array([number_of[record[CHROM]] for record in known], np.int64)
        starts = np.array([int(record[POS]) - 1 for record in known], np.int64)
        ends = starts + np.array([len(record[REF]) for record in known], np.int64)
        texts = iter(self.genome.fetch(contigs, starts - REACH, ends + REACH))
        return [None if number_of[record[CHROM]] is None else next(texts).upper() for record in records]

    def _labels(self, records: list[list[str]]) -> list[str]:
        if self.as_vcf:
            return [f"{allele}|" for record in records for allele in record[ALT].split(",")]
        cells = [
            f"{record[CHROM]}\n{record[POS]}\n{record[ID]}\n{record[REF]}\n{allele}\n"
            for record in records
            for allele in record[ALT].split(",")
        ]
        # One call makes the whole batch's cells safe. A carriage return is in no line, so it can part the rows.
        return spreadsheet_text("\r\n".join(cells)).replace("\n", "\t").split("\r\t") if cells else []

    def _alleles(self, records: list[list[str]]) -> tuple[Alleles, list[str | None]]:
        """Return every alternative allele, and why it is skipped. One that is skipped has no sequence."""
        starts: list[int] = []
        stretches: list[str] = []
        reasons = []
        for record, around in zip(records, self._surroundings(records), strict=True):
            reference, start = record[REF].upper(), int(record[POS]) - 1
            fault = _UNKNOWN_CONTIG if around is None else None
            if around is not None and around[REACH:-REACH].replace("U", "T") != reference:
                fault = _WRONG_REF
            for alternative in record[ALT].upper().split(","):
                reasons.append(reason := fault or _why_skipped(reference, alternative))
                if reason or around is None:
                    starts.append(0)
                    stretches += "", ""
                    continue
                edited = f"{around[:REACH]}{alternative}{around[-REACH:]}"
                head, tail = (0, 0) if len(reference) == len(alternative) == 1 else trim(reference, alternative)
                starts.append(start + head)
                stretches += around[head : -tail or None], edited[head : -tail or None]
        return Alleles(self._labels(records), starts, stretches), reasons

    def __call__(self, batch: VcfLines) -> tuple[bytes, Counter[str | None]]:
        records = batch.records()
        alleles, reasons = self._alleles(records)
        rows, borders = describe_effects(alleles, self.engine, self.filters, *("|," if self.as_vcf else "\t\n"))
        if self.as_vcf:
            return _as_vcf(records, str(rows, "ascii"), borders, reasons), Counter(reasons)
        return _as_table(alleles.labels, rows, borders, reasons), Counter(reasons)


def _as_table(labels: list[str], rows: memoryview, borders: list[int], reasons: list[str | None]) -> bytes:
    """Put in a row for each allele that has none."""
    parts: list[bytes | memoryview] = []
    done = 0
    for allele in np.flatnonzero(np.diff(borders) == 0).tolist():
        effect = f"skipped:{reasons[allele]}" if reasons[allele] else "none"
        parts += rows[done : borders[allele]], to_bytes(f"{labels[allele]}{_NO_SITE}{effect}\n")
        done = borders[allele]
    return b"".join([*parts, rows[done:]])


def _as_vcf(records: list[list[str]], rows: str, borders: list[int], reasons: list[str | None]) -> bytes:
    end = 0
    for record in records:
        first, end = end, end + record[ALT].count(",") + 1
        earlier = _OUR_INFO.sub("", record[INFO]).lstrip(";") if "MUS4MC" in record[INFO] else record[INFO]
        info = [earlier] if earlier not in (".", "") else []
        if borders[first] < borders[end]:
            info.append("MUS4MC=" + rows[borders[first] : borders[end] - 1])
        if any(own := reasons[first:end]):
            info.append("MUS4MC_SKIPPED=" + ",".join(f"{n}|{reason}" for n, reason in enumerate(own, 1) if reason))
        record[INFO] = ";".join(info) or "."
    return to_bytes("\n".join([*map("\t".join, records), ""]))


def variants(
    vcf: PathLike,
    genome: PathLike,
    output: PathLike = STANDARD_STREAM,
    *,
    model: PathLike | Model = defaults.MODEL,
    device: str = "auto",
    engine: str = "auto",
    workers: int | None = None,
) -> VariantCounts:
    """Write an annotated VCF, or a table with a row for each site of each allele."""
    loaded, workers = load_model(model), worker_count(workers)
    check_outputs([output], [vcf, genome, loaded.path])
    as_vcf = check_table_name(output, (".vcf",)) == ".vcf"
    batches = read_vcf(vcf, _LINES_AT_ONCE)
    header = [line for line in next(batches).lines if not line.startswith("##INFO=<ID=MUS4MC")]
    sites = 0 if vcf == STANDARD_STREAM else int(Path(vcf).stat().st_size * _SITES_PER_VCF_BYTE)
    scorer = open_engine(loaded, choose_engine(loaded, engine, device, sites))
    opened = open_genome(genome)
    contigs = ContigMatcher(opened.names, genome)
    annotate = _Annotator(opened, contigs, scorer, Filters(loaded.card.strands("both")), as_vcf)
    reasons: Counter[str | None] = Counter()

    def take(result: tuple[bytes, Counter[str | None]]) -> None:
        out.write(result[0])
        reasons.update(result[1])

    with TextOutput(output) as out:
        out.write(to_bytes("".join([*header[:-1], _INFO_LINES, header[-1]]) if as_vcf else _TABLE_HEADER))
        first_contig = None
        while group := list(islice(batches, 8 * workers)):
            first_contig = first_contig or group[0].lines[0].split("\t")[0]
            map_in_order(annotate, group, take, workers)
        if first_contig and set(reasons) == {_UNKNOWN_CONTIG}:
            raise Mus4mcError(f"{vcf}: {contigs.complaint(first_contig)}")
        out.publish()
    if reasons[_WRONG_REF] > 0.1 * reasons.total():
        log.warning(
            "REF differs from the genome for %d of %d alleles; is this the right assembly?",
            reasons[_WRONG_REF],
            reasons.total(),
        )
    return VariantCounts(reasons[None], Counter({reason: count for reason, count in reasons.items() if reason}))
