"""Find the sites in stretches of sequence.

The stretches are joined, each with its flanks, and followed by the reverse complement of the whole.
A window on either strand is then 41 codes in a row:

    codes   | flank  stretch  flank | flank  stretch  flank | reverse complement of all that |
    plus C at i       starts at i - 20
    minus C at i      starts at len(codes) - 1 - i - 20
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc import defaults
from mus4mc.inputs.genome import Genome
from mus4mc.model.card import Card
from mus4mc.runtime.jit import inlined, kernel, signed, unsigned
from mus4mc.runtime.simd import load, store
from mus4mc.runtime.words import load_word
from mus4mc.sequence.bases import AMBIGUOUS, CODE_OF_BYTE, FLANK, OUTSIDE, C, Codes, G, Positions, cut_windows
from mus4mc.sequence.stretches import Stretches

PLUS, MINUS = b"+-"
SKIP_REASONS = ("near_contig_end", "ambiguous_base", "other_strand", "other_context", "masked")
_NEAR_END, _AMBIGUOUS, _STRAND, _CONTEXT, _MASKED = range(5)
_KNOWN_LETTERS = np.flatnonzero(CODE_OF_BYTE != AMBIGUOUS).astype(np.uint8)
_KNOWN_CODES = CODE_OF_BYTE[_KNOWN_LETTERS]
_UNKNOWN_IN_WORD = np.full(8, AMBIGUOUS | OUTSIDE, np.uint8).view(np.uint64)[0]
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
_COUNT_OF_BITS, _PLACES_OF_BITS = _BITS.sum(axis=1), np.argsort(-_BITS, kind="stable").astype(np.uint32)


@dataclass(frozen=True)
class Filters:
    """Which sites to keep. Each field is an option of the same name."""

    strand: str = defaults.BOTH_STRANDS
    context: str | None = None
    skip_masked: bool = False

    @classmethod
    def among(cls, options: Mapping[str, Any], card: Card) -> "Filters":
        """Take the filters out of a call's options, and check them."""
        asked = cls(**{field.name: options[field.name] for field in fields(cls)})
        context = asked.context.upper().replace("CPG", "CG") if asked.context else None
        if context:
            defaults.check_choice("context", context, defaults.CONTEXTS)
        return replace(asked, strand=card.strands(asked.strand), context=context)


class Sites(NamedTuple):
    letters: NDArray[np.uint8]  # the stretches as they were given, end to end
    codes: Codes
    starts: Positions  # of each site's window in `codes`
    positions: NDArray[np.uint32]  # of each site on its contig
    strands: NDArray[np.uint8]  # "+" or "-"
    borders: Positions  # stretch i has the sites from borders[i] to borders[i + 1]
    skipped: dict[str, int]

    def windows(self) -> Codes:
        return cut_windows(self.codes, self.starts)


@kernel
def _both_strands(letters: Codes) -> Codes:
    size = len(letters)
    codes = np.empty(2 * size, np.uint8)
    for i in range(size):
        code = np.uint8(AMBIGUOUS)
        for known in range(len(_KNOWN_LETTERS)):  # comparisons run 32 letters at a time, and a table look-up cannot
            code = _KNOWN_CODES[known] if letters[unsigned(i)] == _KNOWN_LETTERS[known] else code
        codes[unsigned(i)] = code
    for i in range(size):
        codes[unsigned(size + i)] = codes[unsigned(size - 1 - i)] ^ 3
    return codes


@inlined
def _is_cytosine(code: int) -> int:
    """On either strand."""
    return (1 << G | 1 << C) >> code & 1


@inlined
def _cytosines_among_eight(codes: np.uint64) -> int:
    """Return a bit for each byte that is G or C, whose codes are those with two unlike bits."""
    one_in_each_byte = (codes ^ codes >> unsigned(1)) & unsigned(0x0101010101010101)
    return signed(one_in_each_byte * unsigned(0x0102040810204080) >> unsigned(56))


@inlined
def _next_unknown(codes: Codes, at: int, end: int) -> int:
    """Return the first place from `at` on that is not A, G, C or T, or else `end`."""
    while at + 8 <= end and not load_word(codes, at) & _UNKNOWN_IN_WORD:
        at += 8
    while at < end and codes[unsigned(at)] < AMBIGUOUS:
        at += 1
    return at


@inlined
def _list_centres(codes: Codes, first: int, end: int, centres: NDArray[np.uint32], count: int, skipped: Any) -> int:
    """Append a stretch's cytosines that have a whole window, count the others, and return the list's new length."""
    at, last = first + FLANK, end - FLANK
    unknown = _next_unknown(codes, first, end)
    while at < last:
        # About two bases in five are sites, at random, so store first and count after: no branch.
        while at + 8 <= unknown - FLANK:
            eight = _cytosines_among_eight(load_word(codes, at))
            store(centres, count, load(_PLACES_OF_BITS, 8 * eight, 8) + at)
            at, count = at + 8, count + _COUNT_OF_BITS[eight]
        for i in range(at, unknown - FLANK):
            centres[unsigned(count)] = i
            count += _is_cytosine(codes[unsigned(i)])
        for i in range(max(at, unknown - FLANK), min(unknown + FLANK + 1, last)):
            if _is_cytosine(codes[unsigned(i)]):
                near_end = codes[i - FLANK] == OUTSIDE or codes[i + FLANK] == OUTSIDE
                skipped[_NEAR_END if near_end else _AMBIGUOUS] += 1
        at, unknown = unknown + FLANK + 1, _next_unknown(codes, unknown + 1, end)
    return count


@inlined
def _on_own_strand(codes: Codes, i: int, code: int) -> Any:
    """Return the sign of the site with this place and code, and where it lies in `codes` as a C."""
    return MINUS if code == G else PLUS, len(codes) - 1 - i if code == G else i


@kernel
def _find(
    letters: Codes, codes: Codes, edges: Positions, origins: Positions, strand: int, context: int, skip_masked: bool
) -> Any:
    centres = np.empty(len(letters) + 1, np.uint32)
    borders, skipped = np.zeros(len(edges), np.int64), np.zeros(len(SKIP_REASONS), np.int64)
    off_strand = off_context = masked = 0
    for stretch in range(len(edges) - 1):
        kept = borders[stretch]
        found = _list_centres(codes, edges[stretch], edges[stretch + 1], centres, kept, skipped)
        if strand == 0 and context < 0 and not skip_masked:
            kept = found
        for site in range(kept, found):
            i = signed(centres[unsigned(site)])
            sign, centre = _on_own_strand(codes, i, codes[unsigned(i)])
            own_context = (codes[unsigned(centre + 1)] != G) * (1 + (codes[unsigned(centre + 2)] != G))
            right_strand = (strand == 0) | (strand == sign)
            right_context = right_strand & ((context < 0) | (context == own_context))
            wanted = right_context & ~(skip_masked & (letters[unsigned(i)] >= ord("a")))
            off_strand += 1 - right_strand
            off_context += right_strand & ~right_context
            masked += right_context & ~wanted
            centres[unsigned(kept)] = i
            kept += wanted
        borders[stretch + 1] = kept
    skipped[_STRAND], skipped[_CONTEXT], skipped[_MASKED] = off_strand, off_context, masked

    starts, strands = np.empty(borders[-1], np.int64), np.empty(borders[-1], np.uint8)
    for site in range(len(strands)):  # their codes, fetched apart so that the next loop vectorises
        strands[site] = codes[centres[site]]
    for stretch in range(len(edges) - 1):
        shift = origins[stretch] - edges[stretch] - FLANK
        for site in range(unsigned(borders[stretch]), unsigned(borders[stretch + 1])):
            i = signed(centres[site])
            sign, centre = _on_own_strand(codes, i, strands[site])
            starts[site], strands[site], centres[site] = centre - FLANK, sign, i + shift
    return starts, centres[: borders[-1]], strands, borders, skipped


def find_sites(stretches: list[str], origins: Positions, filters: Filters) -> Sites:
    """Each stretch includes 20 bases of flank on both sides; `origins` is the position after the first."""
    letters = np.frombuffer(bytearray("".join(stretches), "ascii", "replace"), np.uint8)
    return find_sites_in(letters, np.cumsum([0, *map(len, stretches)]), origins, filters)


def find_sites_in(letters: NDArray[np.uint8], edges: Positions, origins: Positions, filters: Filters) -> Sites:
    """As `find_sites`, where stretch i is the letters from `edges[i]` to `edges[i + 1]`."""
    codes = _both_strands(letters)
    strand = 0 if filters.strand == "both" else ord(filters.strand)
    context = defaults.CONTEXTS.index(filters.context) if filters.context else -1
    origins = np.ascontiguousarray(origins, np.int64)
    found = _find(letters, codes, edges, origins, strand, context, filters.skip_masked)
    starts, positions, strands, borders, skipped = found
    by_reason = dict(zip(SKIP_REASONS, skipped.tolist(), strict=True))
    return Sites(letters, codes, starts, positions, strands, borders, by_reason)


def read_sites(genome: Genome, stretches: Stretches, filters: Filters) -> Sites:
    """Find the sites in stretches of a genome."""
    return find_sites_in(*genome.fetch_letters(stretches.widened(FLANK)), stretches.start, filters)
