"""Pair the sites around an allele with those around the reference, and write each pair as text.

Offsets count from the first base that differs. The bases that both alleles have pair up in order. Past
them, a longer reference has deleted bases, and a longer alternative has inserted ones:

    reference    ... a a | C G     | t t ...
    alternative  ... a a | T G C C | t t ...      inserted 1 and 2, after the G's position
"""

from typing import Any, NamedTuple

import numpy as np

from mus4mc.engines.base import Engine
from mus4mc.io.digits import SLACK, Bytes, pack_names, put_byte, put_bytes, put_number, put_probability
from mus4mc.runtime.jit import inlined, kernel, signed
from mus4mc.sequence.bases import FLANK, Positions
from mus4mc.sequence.sites import Filters, find_sites

REACH = 2 * FLANK  # the windows of the sites within 20 bases go this far
FIELDS = ("site_position", "inserted", "strand", "ref_score", "alt_score", "difference", "effect")
_CHANGED, _MADE, _LOST, _MISSING = range(4)
_WORDS, _WORD_BORDERS = pack_names(["changed", "made", "lost", "NA"])
_LONGEST_ROW = len("4294967295|4294967295|+|1.000|1.000|-1.000|changed,")
_NO_MORE = 1 << 62


class Alleles(NamedTuple):
    labels: list[str]  # each starts its allele's rows
    starts: list[int]  # zero-based, of the first base that differs
    stretches: list[str]  # each allele's reference and then its alternative, with `REACH` bases on both sides


def trim(reference: str, alternative: str) -> tuple[int, int]:
    """Return how many bases the two alleles share at the start and at the end."""
    shorter = min(len(reference), len(alternative))
    head = next((i for i in range(shorter) if reference[i] != alternative[i]), shorter)
    tail = next((i for i in range(shorter - head) if reference[-1 - i] != alternative[-1 - i]), shorter - head)
    return head, tail


@inlined
def _order(offset: int, own_length: int, reference_length: int, strand: int) -> int:
    """Pack a site's reference offset, place in an insertion and strand so that they sort in that order."""
    offset -= FLANK
    inserted = 0
    if offset >= own_length:
        offset += reference_length - own_length
    elif offset >= reference_length:
        offset, inserted = reference_length - 1, offset - reference_length + 1
    return (offset + FLANK << 32) + (inserted << 8) + strand


@inlined
def _put_word(out: Bytes, at: int, words: Any, word: int) -> int:
    return put_bytes(out, at, words[0], words[1][word], words[1][word + 1])


@kernel
def _write_pairs(
    labels: Any, starts: Positions, lengths: Positions, sites: Any, words: Any, between: int, after: int
) -> tuple[Bytes, Positions]:
    """Stretch 2i is allele i's reference, and 2i + 1 its alternative."""
    borders, offsets, strands, scores = sites
    size = SLACK
    for i in range(len(starts)):
        size += (borders[2 * i + 2] - borders[2 * i]) * (labels[1][i + 1] - labels[1][i] + _LONGEST_ROW)
    out, ends, at = np.empty(size, np.uint8), np.zeros(len(starts) + 1, np.int64), 0
    for i, start in enumerate(starts):
        old, new, end = borders[2 * i], borders[2 * i + 1], borders[2 * i + 2]
        while old < borders[2 * i + 1] or new < end:
            old_key = new_key = _NO_MORE
            if old < borders[2 * i + 1]:
                old_key = _order(signed(offsets[old]), lengths[2 * i], lengths[2 * i], strands[old])
            if new < end:
                new_key = _order(signed(offsets[new]), lengths[2 * i + 1], lengths[2 * i], strands[new])
            key = min(old_key, new_key)
            effect = _CHANGED if old_key == new_key else _MADE if key == new_key else _LOST
            at = _put_word(out, at, labels, i)
            at = put_byte(out, put_number(out, at, start + (key >> 32) - FLANK + 1), between)
            at = put_byte(out, put_number(out, at, key >> 8 & 0xFFFFFF), between)
            at = put_byte(out, put_byte(out, at, key & 0xFF), between)
            for site, missing in ((old, effect == _MADE), (new, effect == _LOST)):
                at = _put_word(out, at, words, _MISSING) if missing else put_probability(out, at, scores[site])
                at = put_byte(out, at, between)
            if effect == _CHANGED:
                difference = signed(scores[new]) - signed(scores[old])
                put_byte(out, at, ord("-"))
                at = put_probability(out, at + (difference < 0), abs(difference))
            else:
                at = _put_word(out, at, words, _MISSING)
            at = put_byte(out, _put_word(out, put_byte(out, at, between), words, effect), after)
            old, new = old + (effect != _MADE), new + (effect != _LOST)
        ends[i + 1] = at
    return out[:at], ends


def describe_effects(
    alleles: Alleles, engine: Engine, filters: Filters, between: str, after: str
) -> tuple[memoryview, list[int]]:
    """Return the rows, with `between` their fields and `after` each, and the borders between the alleles."""
    stretches = alleles.stretches
    sites = find_sites(stretches, np.zeros(len(stretches), np.int64), filters)
    found = (sites.borders, sites.positions, sites.strands, engine.score(sites.codes, sites.starts))
    labels, starts = pack_names(alleles.labels), np.array(alleles.starts, np.int64)
    lengths = np.fromiter(map(len, stretches), np.int64) - 2 * REACH
    out, ends = _write_pairs(labels, starts, lengths, found, (_WORDS, _WORD_BORDERS), ord(between), ord(after))
    return out.data, ends.tolist()
