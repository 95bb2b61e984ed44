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
from mus4mc.runtime.jit import kernel, signed, unsigned
from mus4mc.sequence.bases import AMBIGUOUS, CODE_OF_BYTE, FLANK, OUTSIDE, WINDOW, C, Codes, G, Positions, cut_windows
from mus4mc.sequence.stretches import Stretches

PLUS, MINUS = b"+-"
SKIP_REASONS = ("near_contig_end", "ambiguous_base", "other_strand", "other_context", "masked")
_NEAR_END, _AMBIGUOUS, _STRAND, _CONTEXT, _MASKED = range(5)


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
        codes[unsigned(i)] = CODE_OF_BYTE[letters[unsigned(i)]]
    forward, backward = codes[:size], codes[size:]
    for i in range(size):
        backward[unsigned(i)] = forward[unsigned(size - 1 - i)] ^ 3
    return codes


@kernel
def _find(
    letters: Codes, codes: Codes, edges: Positions, origins: Positions, strand: int, context: int, skip_masked: bool
) -> Any:
    # About two bases in five are sites, at random, so both loops store first and count after: no branch.
    centres = np.empty(len(letters) + 1, np.uint32)
    borders, skipped = np.zeros(len(edges), np.int64), np.zeros(len(SKIP_REASONS), np.int64)
    count = 0
    for stretch in range(len(edges) - 1):
        first, end = edges[stretch], edges[stretch + 1]
        last_bad = first - 1
        for i in range(first, min(first + WINDOW - 1, end)):
            last_bad = i if codes[unsigned(i)] >= AMBIGUOUS else last_bad
        for i in range(first + FLANK, end - FLANK):
            last_bad = i + FLANK if codes[unsigned(i + FLANK)] >= AMBIGUOUS else last_bad
            is_cytosine = (1 << G | 1 << C) >> codes[unsigned(i)] & 1  # on either strand
            if last_bad < i - FLANK:
                centres[unsigned(count)] = i
                count += is_cytosine
            elif is_cytosine:
                near_end = codes[i - FLANK] == OUTSIDE or codes[i + FLANK] == OUTSIDE
                skipped[_NEAR_END if near_end else _AMBIGUOUS] += 1
        borders[stretch + 1] = count

    starts, strands = np.empty(count + 1, np.int64), np.empty(count + 1, np.uint8)
    filtered = strand != 0 or context >= 0 or skip_masked
    kept = done = off_strand = off_context = masked = 0
    for stretch in range(len(edges) - 1):
        shift = origins[stretch] - edges[stretch] - FLANK
        for site in range(done, borders[stretch + 1]):
            i = signed(centres[unsigned(site)])
            minus = signed(codes[unsigned(i)] == G)
            centre = i + minus * (len(codes) - 1 - 2 * i)
            sign = PLUS + minus * (MINUS - PLUS)
            starts[unsigned(kept)], strands[unsigned(kept)], centres[unsigned(kept)] = (centre - FLANK, sign, i + shift)
            if not filtered:
                kept += 1
                continue
            own_context = (codes[unsigned(centre + 1)] != G) * (1 + (codes[unsigned(centre + 2)] != G))
            right_strand = (strand == 0) | (strand == sign)
            right_context = right_strand & ((context < 0) | (context == own_context))
            wanted = right_context & ~(skip_masked & (letters[unsigned(i)] >= ord("a")))
            off_strand += 1 - right_strand
            off_context += right_strand & ~right_context
            masked += right_context & ~wanted
            kept += wanted
        done, borders[stretch + 1] = borders[stretch + 1], kept
    skipped[_STRAND], skipped[_CONTEXT], skipped[_MASKED] = off_strand, off_context, masked
    return starts[:kept], centres[:kept], strands[:kept], borders, skipped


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
