"""Write a VCF back as it came, with our fields in INFO in place of any from an earlier run."""

import re
from urllib.parse import quote

import numpy as np

from mus4mc import __version__
from mus4mc.analysis.allele_effects import Effects, Summaries
from mus4mc.analysis.alleles import SCORED, Alleles
from mus4mc.analysis.variant_fields import (
    LONGEST_REASON,
    LONGEST_SITE_TEXT,
    LONGEST_WHOLE_ALLELE,
    NO_THRESHOLD,
    put_allele_name,
    put_reason,
    put_site,
    site_fields,
)
from mus4mc.inputs.vcf import CHROM, COMMA, INFO, Header, Records, cell, find_byte, is_text
from mus4mc.io.cells import Texts, put_text
from mus4mc.io.digits import NEWLINE, SLACK, Bytes, put_byte, put_bytes, put_number, put_probability
from mus4mc.io.writing import to_bytes
from mus4mc.model.card import SCALE
from mus4mc.model.loading import Model
from mus4mc.runtime.jit import inlined, kernel
from mus4mc.sequence.bases import Positions

_BAR, _EQUALS, _SEMICOLON = b"|=;"
_OUR_META_LINE = re.compile(
    rb"##INFO=<ID=MUS4MC(_SKIPPED|_GAINED|_LOST|_CHANGE)?,|##mus4mc_(version|model|model_sha256|threshold)="
)
_LONGEST_KEYS = len("MUS4MC_GAINED=;MUS4MC_LOST=;MUS4MC_CHANGE=;MUS4MC_SKIPPED=;")
_LONGEST_SUMMARY = len("4294967295,4294967295,1.000,")
_LONGEST_SKIP = len("65535|,") + LONGEST_REASON


def _info_line(key: str, number: str, kind: str, description: str) -> str:
    return f'##INFO=<ID={key},Number={number},Type={kind},Description="{description}">'


def vcf_header(header: Header, model: Model, per_allele: bool, threshold: int) -> bytes:
    """Return the input's header with our lines above #CHROM."""
    if per_allele:
        ours = [
            _info_line("MUS4MC_GAINED", "A", "Integer", "Calls that the allele gains, by mus4mc"),
            _info_line("MUS4MC_LOST", "A", "Integer", "Calls that the allele loses, by mus4mc"),
            _info_line("MUS4MC_CHANGE", "A", "Float", "Largest change of a cytosine's score, up or down, by mus4mc"),
        ]
    else:
        fields = "|".join(site_fields(threshold))
        ours = [_info_line("MUS4MC", ".", "String", f"Cytosines rescored by mus4mc. Format: allele|{fields}")]
    ours += [
        _info_line("MUS4MC_SKIPPED", ".", "String", "Alleles that mus4mc did not score. Format: allele number|reason"),
        f"##mus4mc_version={__version__}",
        f"##mus4mc_model={quote(to_bytes(model.name))}",  # a file's name can hold a line break or a bracket
        f"##mus4mc_model_sha256={model.digest}",
    ]
    if threshold != NO_THRESHOLD:
        ours.append(f"##mus4mc_threshold={threshold / SCALE:.3f}")
    theirs = [line for line in header.meta_lines if not _OUR_META_LINE.match(line)]
    return b"\n".join([*theirs, *map(str.encode, ours), b"\t".join(header.columns), b""])


@inlined
def _end_field(out: Bytes, at: int) -> int:
    """Turn the comma after a field's last value into a semicolon."""
    return put_byte(out, at - 1, _SEMICOLON)


@kernel
def site_info(records: Records, alleles: Alleles, effects: Effects, threshold: int) -> Texts:
    """Return each record's MUS4MC field with a semicolon after it, or nothing if it has no site."""
    sites, site_borders = effects.sites, effects.borders
    size = len(records.positions) * _LONGEST_KEYS + SLACK
    for allele in range(len(alleles.records)):
        longest_entry = min(alleles.ends[allele] - alleles.starts[allele], LONGEST_WHOLE_ALLELE) + 1 + LONGEST_SITE_TEXT
        size += (site_borders[allele + 1] - site_borders[allele]) * longest_entry
    out, borders, at = np.empty(size, np.uint8), np.zeros(len(records.positions) + 1, np.int64), 0
    for record in range(len(records.positions)):
        first_allele, end_allele = alleles.borders[record], alleles.borders[record + 1]
        if site_borders[first_allele] < site_borders[end_allele]:
            at = put_text(out, at, b"MUS4MC=")
            for allele in range(first_allele, end_allele):
                start, end = alleles.starts[allele], alleles.ends[allele]
                for site in range(site_borders[allele], site_borders[allele + 1]):
                    if end - start > LONGEST_WHOLE_ALLELE:
                        at = put_allele_name(out, at, allele - first_allele + 1, end - start)
                    else:
                        at = put_bytes(out, at, records.text, start, end)
                    at = put_byte(out, at, _BAR)
                    at = put_byte(out, put_site(out, at, sites[site], threshold, _BAR), COMMA)
            at = _end_field(out, at)
        borders[record + 1] = at
    return out, borders


@inlined
def _put_values(out: Bytes, at: int, alleles: Alleles, record: int, values: Positions, are_scores: bool) -> int:
    for allele in range(alleles.borders[record], alleles.borders[record + 1]):
        if alleles.outcomes[allele] != SCORED:
            at = put_text(out, at, b".")
        else:
            at = put_probability(out, at, values[allele]) if are_scores else put_number(out, at, values[allele])
        at = put_byte(out, at, COMMA)
    return _end_field(out, at)


@kernel
def allele_info(alleles: Alleles, summaries: Summaries) -> Texts:
    """Return each record's three fields of a value for each allele, with a semicolon after each field."""
    record_count = len(alleles.borders) - 1
    out = np.empty(record_count * _LONGEST_KEYS + len(alleles.records) * _LONGEST_SUMMARY + SLACK, np.uint8)
    borders, at = np.zeros(record_count + 1, np.int64), 0
    for record in range(record_count):
        at = _put_values(out, put_text(out, at, b"MUS4MC_GAINED="), alleles, record, summaries.calls_gained, False)
        at = _put_values(out, put_text(out, at, b"MUS4MC_LOST="), alleles, record, summaries.calls_lost, False)
        at = _put_values(out, put_text(out, at, b"MUS4MC_CHANGE="), alleles, record, summaries.largest_change, True)
        borders[record + 1] = at
    return out, borders


@inlined
def _is_our_key(text: Bytes, start: int, end: int) -> bool:
    return (
        is_text(text, start, end, b"MUS4MC")
        or is_text(text, start, end, b"MUS4MC_SKIPPED")
        or is_text(text, start, end, b"MUS4MC_GAINED")
        or is_text(text, start, end, b"MUS4MC_LOST")
        or is_text(text, start, end, b"MUS4MC_CHANGE")
    )


@inlined
def _put_their_fields(out: Bytes, at: int, text: Bytes, start: int, info_end: int) -> int:
    """Copy the fields of an INFO cell that are not ours, with a semicolon after each."""
    while start < info_end:
        end = find_byte(text, start, info_end, _SEMICOLON)
        key_end = find_byte(text, start, end, _EQUALS)
        if start < end and not is_text(text, start, end, b".") and not _is_our_key(text, start, key_end):
            at = put_byte(out, put_bytes(out, at, text, start, end), _SEMICOLON)
        start = end + 1
    return at


@inlined
def _put_skipped_field(out: Bytes, at: int, alleles: Alleles, record: int) -> int:
    field_start, first_allele = at, alleles.borders[record]
    for allele in range(first_allele, alleles.borders[record + 1]):
        if alleles.outcomes[allele] != SCORED:
            if at == field_start:
                at = put_text(out, at, b"MUS4MC_SKIPPED=")
            at = put_byte(out, put_number(out, at, allele - first_allele + 1), _BAR)
            at = put_byte(out, put_reason(out, at, alleles.outcomes[allele]), COMMA)
    return at if at == field_start else _end_field(out, at)


@kernel
def annotated_records(records: Records, alleles: Alleles, our_info: Texts) -> Bytes:
    """Return the records' lines. `our_info` comes from `site_info` or `allele_info`."""
    text, (our_text, our_borders) = records.text, our_info
    size = our_borders[-1] + len(alleles.records) * _LONGEST_SKIP + SLACK
    for record, line_end in enumerate(records.line_ends):
        size += line_end - records.cell_starts[record, CHROM] + _LONGEST_KEYS
    out, at = np.empty(size, np.uint8), 0
    for record, line_end in enumerate(records.line_ends):
        info_start, info_end = cell(records, record, INFO)
        at = fields_start = put_bytes(out, at, text, records.cell_starts[record, CHROM], info_start)
        at = _put_their_fields(out, at, text, info_start, info_end)
        at = put_bytes(out, at, our_text, our_borders[record], our_borders[record + 1])
        at = _put_skipped_field(out, at, alleles, record)
        at = at - 1 if at > fields_start else put_text(out, at, b".")  # no semicolon after the last
        at = put_byte(out, put_bytes(out, at, text, info_end, line_end), NEWLINE)
    return out[:at]
