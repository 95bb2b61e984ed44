"""Write the fields that the tables and the annotated VCF share. Each function returns the next free place."""

from typing import Any

from mus4mc.analysis.allele_effects import NO_SITE
from mus4mc.analysis.alleles import OUTCOMES
from mus4mc.io.cells import put_text
from mus4mc.io.digits import Bytes, pack_names, put_byte, put_bytes, put_number, put_probability
from mus4mc.runtime.jit import inlined

SITE_FIELDS = ("site_position", "inserted", "strand", "ref_score", "alt_score", "difference", "effect")
CALL_FIELD = "call"
NO_THRESHOLD = -1
LONGEST_WHOLE_ALLELE = 100  # where an allele is repeated for each of its sites

LONGEST_SITE_TEXT = len("4294967295|10000|+|1.000|1.000|-1.000|changed|gained,")
LONGEST_REASON = max(map(len, OUTCOMES))
_REASONS, _REASON_BORDERS = pack_names(list(OUTCOMES))


def site_fields(threshold: int) -> tuple[str, ...]:
    """Return the names of what `put_site` writes."""
    return SITE_FIELDS if threshold == NO_THRESHOLD else (*SITE_FIELDS, CALL_FIELD)


@inlined
def put_reason(out: Bytes, at: int, outcome: int) -> int:
    return put_bytes(out, at, _REASONS, _REASON_BORDERS[outcome], _REASON_BORDERS[outcome + 1])


@inlined
def put_allele_name(out: Bytes, at: int, number: int, length: int) -> int:
    """Name an allele that is too long to write out, such as <ALT2:6000bp>. Number 0 is REF."""
    at = put_number(out, put_text(out, at, b"<ALT"), number) if number else put_text(out, at, b"<REF")
    at = put_text(out, at, b":")
    at = put_number(out, at, length)
    return put_text(out, at, b"bp>")


@inlined
def _put_score(out: Bytes, at: int, score: int) -> int:
    return put_text(out, at, b"NA") if score == NO_SITE else put_probability(out, at, score)


@inlined
def put_place_and_scores(out: Bytes, at: int, site: Any, separator: int) -> int:
    """Write the fields from `site_position` to `alt_score`, with a separator after each."""
    at = put_byte(out, put_number(out, at, site.position), separator)
    at = put_byte(out, put_number(out, at, site.inserted), separator)
    at = put_byte(out, put_byte(out, at, site.strand), separator)
    at = put_byte(out, _put_score(out, at, site.ref_score), separator)
    return put_byte(out, _put_score(out, at, site.alt_score), separator)


@inlined
def _put_difference(out: Bytes, at: int, site: Any) -> int:
    if site.ref_score == NO_SITE or site.alt_score == NO_SITE:
        return put_text(out, at, b"NA")
    difference = site.alt_score - site.ref_score
    put_text(out, at, b"-")  # the digits go over it if it is not needed: a branch would be guessed wrong half the time
    return put_probability(out, at + (difference < 0), abs(difference))


@inlined
def put_effect(out: Bytes, at: int, site: Any) -> int:
    if site.ref_score == NO_SITE:
        return put_text(out, at, b"made")
    return put_text(out, at, b"lost") if site.alt_score == NO_SITE else put_text(out, at, b"changed")


@inlined
def _put_call(out: Bytes, at: int, site: Any, threshold: int) -> int:
    if site.ref_score >= threshold:
        return put_text(out, at, b"kept") if site.alt_score >= threshold else put_text(out, at, b"lost")
    return put_text(out, at, b"gained") if site.alt_score >= threshold else put_text(out, at, b"none")


@inlined
def put_site(out: Bytes, at: int, site: Any, threshold: int, separator: int) -> int:
    """Write the fields that `site_fields` names, with separators between them."""
    at = put_place_and_scores(out, at, site, separator)
    at = put_byte(out, _put_difference(out, at, site), separator)
    at = put_effect(out, at, site)
    if threshold != NO_THRESHOLD:
        at = _put_call(out, put_byte(out, at, separator), site, threshold)
    return at
