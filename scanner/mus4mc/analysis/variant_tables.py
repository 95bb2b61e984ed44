"""Write the table of sites and the table of alleles."""

import numpy as np

from mus4mc.analysis.allele_effects import NO_SITE, Effects, Summaries
from mus4mc.analysis.alleles import LONGEST_ALLELE, SCORED, Alleles
from mus4mc.analysis.variant_fields import (
    LONGEST_REASON,
    LONGEST_SITE_TEXT,
    LONGEST_WHOLE_ALLELE,
    NO_THRESHOLD,
    SITE_FIELDS,
    put_allele_name,
    put_effect,
    put_place_and_scores,
    put_reason,
    put_site,
    site_fields,
)
from mus4mc.inputs.vcf import CHROM, COMMA, FILTER, ID, POS, REF, Header, Records, cell
from mus4mc.inputs.vcf_genotypes import Carriers
from mus4mc.io.cells import Texts, put_cell, put_text
from mus4mc.io.digits import NEWLINE, SLACK, TAB, Bytes, pack_names, put_byte, put_bytes, put_number, put_probability
from mus4mc.io.reading import from_bytes
from mus4mc.runtime.jit import inlined, kernel

RECORD_COLUMNS = ("contig", "position", "id", "ref", "alt")
ALLELE_COLUMNS = (
    *RECORD_COLUMNS,
    *("filter", "calls_gained", "calls_lost", "largest_change"),
    *("site_position", "inserted", "strand", "ref_score", "alt_score", "effect", "samples"),
)
_SITE_CELLS_BEFORE_EFFECT = SITE_FIELDS.index("effect")
_ALLELE_CELLS_BEFORE_EFFECT = ALLELE_COLUMNS.index("effect") - ALLELE_COLUMNS.index("site_position")
_LONGEST_WHOLE_CELL = 255  # IDs are often made of the alleles, and would then be as long
_LABEL_EXTRA = len(RECORD_COLUMNS) * len("'...\t")
_LONGEST_ROW_END = LONGEST_SITE_TEXT + LONGEST_REASON + len("4294967295\t4294967295\t1.000\tNA\n")


def table_header(per_allele: bool, threshold: int) -> bytes:
    columns = ALLELE_COLUMNS if per_allele else (*RECORD_COLUMNS, *site_fields(threshold))
    return "\t".join(columns).encode() + b"\n"


def pack_samples(header: Header) -> Texts:
    """A comma parts the names in a list, so one in a name is written as VCF would write it."""
    return pack_names([from_bytes(name).replace(",", "%2C") for name in header.samples])


@inlined
def _put_record_cell(out: Bytes, at: int, records: Records, record: int, column: int) -> int:
    start, end = cell(records, record, column)
    if end - start <= _LONGEST_WHOLE_CELL:
        return put_byte(out, put_cell(out, at, records.text, start, end), TAB)
    end = start + _LONGEST_WHOLE_CELL
    while end > start and records.text[end] >> 6 == 0b10:  # the middle of a UTF-8 character
        end -= 1
    return put_text(out, put_cell(out, at, records.text, start, end), b"...\t")


@inlined
def _put_allele_cell(out: Bytes, at: int, text: Bytes, start: int, end: int, number: int, longest: int) -> int:
    if end - start > longest:
        return put_byte(out, put_allele_name(out, at, number, end - start), TAB)
    return put_byte(out, put_cell(out, at, text, start, end), TAB)


@kernel
def _labels(records: Records, alleles: Alleles, longest_scored: int) -> Texts:
    """Return the RECORD_COLUMNS of each allele, with a tab after each. Longer alleles are named, not written out."""
    size = SLACK
    for allele, record in enumerate(alleles.records):
        ref_start, ref_end = cell(records, record, REF)
        size += min(ref_start - records.cell_starts[record, CHROM], 3 * _LONGEST_WHOLE_CELL) + _LABEL_EXTRA
        size += min(ref_end - ref_start, longest_scored) + alleles.ends[allele] - alleles.starts[allele]
    out, borders, at = np.empty(size, np.uint8), np.zeros(len(alleles.records) + 1, np.int64), 0
    for allele, record in enumerate(alleles.records):
        for column in (CHROM, POS, ID):
            at = _put_record_cell(out, at, records, record, column)
        longest = longest_scored if alleles.outcomes[allele] == SCORED else LONGEST_WHOLE_ALLELE
        ref_start, ref_end = cell(records, record, REF)
        at = _put_allele_cell(out, at, records.text, ref_start, ref_end, 0, longest)
        number = allele - alleles.borders[record] + 1
        at = _put_allele_cell(out, at, records.text, alleles.starts[allele], alleles.ends[allele], number, longest)
        borders[allele + 1] = at
    return out, borders


@inlined
def _put_no_site(out: Bytes, at: int, missing_cells: int, outcome: int) -> int:
    """Write the cells up to `effect`, for an allele that has no site."""
    for _ in range(missing_cells):
        at = put_text(out, at, b"NA\t")
    return put_text(out, at, b"none") if outcome == SCORED else put_reason(out, put_text(out, at, b"skipped:"), outcome)


@kernel
def _site_rows(labels: Texts, alleles: Alleles, effects: Effects, threshold: int) -> Bytes:
    label_text, label_borders = labels
    sites, borders = effects.sites, effects.borders
    size = SLACK
    for allele in range(len(alleles.records)):
        longest_row = label_borders[allele + 1] - label_borders[allele] + _LONGEST_ROW_END
        size += max(borders[allele + 1] - borders[allele], 1) * longest_row
    out, at = np.empty(size, np.uint8), 0
    for allele, outcome in enumerate(alleles.outcomes):
        label_start, label_end = label_borders[allele], label_borders[allele + 1]
        for site in range(borders[allele], borders[allele + 1]):
            at = put_bytes(out, at, label_text, label_start, label_end)
            at = put_byte(out, put_site(out, at, sites[site], threshold, TAB), NEWLINE)
        if borders[allele] == borders[allele + 1]:
            at = put_bytes(out, at, label_text, label_start, label_end)
            at = _put_no_site(out, at, _SITE_CELLS_BEFORE_EFFECT, outcome)
            at = put_text(out, at, b"\n") if threshold == NO_THRESHOLD else put_text(out, at, b"\tNA\n")
    return out[:at]


def site_rows(records: Records, alleles: Alleles, effects: Effects, threshold: int) -> Bytes:
    """Return a row for each site of each allele, and one for each allele that has no site."""
    return _site_rows(_labels(records, alleles, LONGEST_WHOLE_ALLELE), alleles, effects, threshold)


@inlined
def _put_carriers(out: Bytes, at: int, carriers: Carriers, allele: int, names: Texts) -> int:
    name_text, name_borders = names
    first, end = carriers.borders[allele], carriers.borders[allele + 1]
    if first == end:
        return put_text(out, at, b".")
    sample = carriers.samples[first]
    at = put_cell(out, at, name_text, name_borders[sample], name_borders[sample + 1])
    for carrier in range(first + 1, end):
        sample = carriers.samples[carrier]
        at = put_bytes(out, put_byte(out, at, COMMA), name_text, name_borders[sample], name_borders[sample + 1])
    return at


@kernel
def _allele_rows(
    records: Records,
    alleles: Alleles,
    labels: Texts,
    effects: Effects,
    summaries: Summaries,
    carriers: Carriers,
    names: Texts,
) -> Bytes:
    (label_text, label_borders), (_, name_borders) = labels, names
    size = label_borders[-1] + len(alleles.records) * (_LONGEST_WHOLE_CELL + _LONGEST_ROW_END) + SLACK
    for sample in carriers.samples:
        size += name_borders[sample + 1] - name_borders[sample] + 1
    out, at = np.empty(size, np.uint8), 0
    for allele, record in enumerate(alleles.records):
        at = put_bytes(out, at, label_text, label_borders[allele], label_borders[allele + 1])
        at = _put_record_cell(out, at, records, record, FILTER)
        at = put_byte(out, put_number(out, at, summaries.calls_gained[allele]), TAB)
        at = put_byte(out, put_number(out, at, summaries.calls_lost[allele]), TAB)
        at = put_byte(out, put_probability(out, at, summaries.largest_change[allele]), TAB)
        if summaries.most_changed[allele] == NO_SITE:
            at = _put_no_site(out, at, _ALLELE_CELLS_BEFORE_EFFECT, alleles.outcomes[allele])
        else:
            site = effects.sites[summaries.most_changed[allele]]
            at = put_effect(out, put_place_and_scores(out, at, site, TAB), site)
        at = put_byte(out, at, TAB)
        at = _put_carriers(out, at, carriers, allele, names) if carriers.genotyped[record] else put_text(out, at, b"NA")
        at = put_byte(out, at, NEWLINE)
    return out[:at]


def allele_rows(
    records: Records, alleles: Alleles, effects: Effects, summaries: Summaries, carriers: Carriers, names: Texts
) -> Bytes:
    """Return a row of ALLELE_COLUMNS for each allele. `names` comes from `pack_samples`."""
    labels = _labels(records, alleles, LONGEST_ALLELE)
    return _allele_rows(records, alleles, labels, effects, summaries, carriers, names)
