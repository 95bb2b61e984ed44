"""Check each alternative allele of a VCF against the genome, and make the sequence that it would give."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.analysis.motif_letters import IUPAC
from mus4mc.inputs.genome import Genome
from mus4mc.inputs.vcf import ALT, COMMA, REF, Records, cell, find_byte, is_text
from mus4mc.io.digits import SLACK, Bytes, put_bytes
from mus4mc.runtime.jit import inlined, kernel
from mus4mc.sequence.bases import FLANK, Positions
from mus4mc.sequence.stretches import Stretches

REACH = 2 * FLANK  # the windows of the sites within 20 bases go this far
LONGEST_ALLELE = 10_000
MOST_BASES_PER_RECORD = 2_000_000  # see `bases_to_score`
NO_CONTIG = -1

OUTCOMES = (
    "scored",
    "contig_not_in_genome",
    "no_alternative_sequence",
    "symbolic_or_ambiguous_allele",
    "allele_too_long",
    "too_many_alleles",
    "REF_differs_from_genome",
)
SCORED, UNKNOWN_CONTIG, NO_ALTERNATIVE, SYMBOLIC, TOO_LONG, TOO_MANY, WRONG_REF = range(len(OUTCOMES))

_UPPER = np.frombuffer(bytes(range(256)).upper(), np.uint8)
_IS_ALLELE_LETTER = np.isin(_UPPER, list(b"ACGTN"))
_IS_ONE_BASE = np.isin(_UPPER, list(b"ACGTU"))


def _base_sets() -> NDArray[np.uint8]:
    """Return a bit for each base that a letter can stand for."""
    sets = np.zeros(256, np.uint8)
    sets[list(IUPAC.encode())] = range(len(IUPAC))
    sets[list(b"UX")] = sets[list(b"TN")]
    return sets[_UPPER]


_BASE_SET = _base_sets()


class Alleles(NamedTuple):
    """The alternative alleles of some records. Record i has those from borders[i] to borders[i + 1]."""

    borders: Positions
    records: Positions  # the record of each
    starts: Positions  # of each in the records' text
    ends: Positions
    outcomes: NDArray[np.uint8]  # an index into OUTCOMES


class Edits(NamedTuple):
    """Stretch 2i is allele i's reference and 2i + 1 its alternative, with `REACH` bases on both sides of each.

    Bases that the two share at their ends are not counted as edited. A skipped allele's stretches are empty.
    """

    letters: Bytes
    edges: Positions  # stretch i has the letters from edges[i] to edges[i + 1]
    starts: Positions  # of each allele's first edited base on its contig, from 0
    circles: Positions  # the length of each allele's contig if that is circular, or else 0


def bases_to_score(records: Records) -> Positions:
    """Return about how many bases can be sites for each record's alleles. Time and memory are in proportion."""
    reference_lengths = np.minimum(records.cell_lengths(REF), LONGEST_ALLELE)
    alternative_lengths = np.minimum(records.cell_lengths(ALT), records.allele_counts * LONGEST_ALLELE)
    return records.allele_counts * (reference_lengths + 2 * FLANK) + alternative_lengths


@inlined
def _judge_text(text: Bytes, ref_start: int, ref_end: int, start: int, end: int) -> int:
    """Return the outcome of the allele from `start` to `end`, as far as the VCF alone can tell."""
    if start == end or is_text(text, start, end, b".") or is_text(text, start, end, b"*"):
        return NO_ALTERNATIVE
    same_as_reference, all_bases = end - start == ref_end - ref_start, True
    for i in range(end - start):
        same_as_reference = same_as_reference and _UPPER[text[start + i]] == _UPPER[text[ref_start + i]]
        all_bases &= _IS_ALLELE_LETTER[text[start + i]]
    if same_as_reference:
        return NO_ALTERNATIVE
    if not all_bases:
        return SYMBOLIC
    return TOO_LONG if max(end - start, ref_end - ref_start) > LONGEST_ALLELE else SCORED


@kernel
def _split_alleles(records: Records, alleles: Alleles) -> None:
    """Fill in the alleles' starts, ends and outcomes."""
    for record in range(len(records.positions)):
        ref_start, ref_end = cell(records, record, REF)
        start, cell_end = cell(records, record, ALT)
        for allele in range(alleles.borders[record], alleles.borders[record + 1]):
            end = find_byte(records.text, start, cell_end, COMMA)
            alleles.starts[allele], alleles.ends[allele] = start, end
            alleles.outcomes[allele] = _judge_text(records.text, ref_start, ref_end, start, end)
            start = end + 1


@inlined
def _judge_reference(text: Bytes, start: int, end: int, genome: Bytes, genome_start: int) -> int:
    """Compare REF with the genome. Where the genome has S, say, callers write S, N or one of its bases."""
    outcome = SCORED
    for i in range(end - start):
        stated, actual = text[start + i], genome[genome_start + i]
        agree = _BASE_SET[stated] & _BASE_SET[actual] != 0
        if _IS_ONE_BASE[stated] and not agree:
            return WRONG_REF
        if not _IS_ONE_BASE[stated] and (_IS_ONE_BASE[actual] or not agree):
            outcome = SYMBOLIC  # callers of structural variants write N for a base that they did not look up
    return outcome


@inlined
def _shared_bases(text: Bytes, at: int, genome: Bytes, genome_at: int, step: int, most: int) -> int:
    """Count the bases that are the same from these places on, going forwards or backwards."""
    count = 0
    while count < most and _BASE_SET[text[at + step * count]] == _BASE_SET[genome[genome_at + step * count]]:
        count += 1
    return count


@kernel
def _edit(records: Records, alleles: Alleles, genome: Bytes, genome_starts: Positions, edits: Edits) -> None:
    """Fill in the edits, and mark the alleles whose REF is not the genome's. Each REF lies at its `genome_starts`."""
    text, letters, at = records.text, edits.letters, 0
    for allele, record in enumerate(alleles.records):
        ref_start, ref_end = cell(records, record, REF)
        old_start = genome_starts[allele]
        if alleles.outcomes[allele] == SCORED:
            alleles.outcomes[allele] = _judge_reference(text, ref_start, ref_end, genome, old_start)
        if alleles.outcomes[allele] != SCORED:
            edits.edges[2 * allele + 1] = edits.edges[2 * allele + 2] = at
            continue
        old_end = old_start + ref_end - ref_start
        new_start, new_end = alleles.starts[allele], alleles.ends[allele]
        shorter = min(old_end - old_start, new_end - new_start)
        head = _shared_bases(text, new_start, genome, old_start, 1, shorter)
        tail = _shared_bases(text, new_end - 1, genome, old_end - 1, -1, shorter - head)
        old_start, old_end = old_start + head, old_end - tail
        edits.starts[allele] = records.positions[record] - 1 + head

        at = put_bytes(letters, at, genome, old_start - REACH, old_start)
        at = put_bytes(letters, at, genome, old_start, old_end)
        at = put_bytes(letters, at, genome, old_end, old_end + REACH)
        edits.edges[2 * allele + 1] = at
        at = put_bytes(letters, at, genome, old_start - REACH, old_start)
        at = put_bytes(letters, at, text, new_start + head, new_end - tail)
        at = put_bytes(letters, at, genome, old_end, old_end + REACH)
        edits.edges[2 * allele + 2] = at


def _list_alleles(records: Records) -> Alleles:
    borders = np.append(0, records.allele_counts.cumsum())
    record_of = np.repeat(np.arange(len(records.positions)), records.allele_counts)
    starts, ends = np.empty((2, len(record_of)), np.int64)
    alleles = Alleles(borders, record_of, starts, ends, np.empty(len(record_of), np.uint8))
    _split_alleles(records, alleles)
    return alleles


def apply_alleles(records: Records, contigs: Positions, genome: Genome) -> tuple[Alleles, Edits]:
    """Apply each allele alone. `contigs` holds each record's contig in the genome, or NO_CONTIG."""
    alleles = _list_alleles(records)
    starts = records.positions - 1
    references = Stretches(contigs, starts, starts + records.cell_lengths(REF))[alleles.records]
    contig_lengths = genome.lengths[references.contig]
    circles = np.where(genome.circular[references.contig], contig_lengths, 0)

    def skip(where: NDArray[np.bool_], outcome: int) -> None:
        alleles.outcomes[where & (alleles.outcomes == SCORED)] = outcome

    alleles.outcomes[references.contig == NO_CONTIG] = UNKNOWN_CONTIG
    skip(bases_to_score(records)[alleles.records] > MOST_BASES_PER_RECORD, TOO_MANY)
    skip((references.start < 0) | (references.start >= contig_lengths), WRONG_REF)
    skip((circles > 0) & (references.length + REACH > circles), TOO_LONG)  # its flanks would run into itself

    wanted = alleles.outcomes == SCORED
    surroundings = references[wanted].widened(REACH)
    genome_letters, genome_edges = genome.fetch_letters(surroundings)
    genome_starts = np.zeros(len(wanted), np.int64)
    genome_starts[wanted] = genome_edges[:-1] + REACH

    most_letters = 2 * surroundings.length.sum() + (alleles.ends - alleles.starts)[wanted].sum()
    edges = np.zeros(2 * len(wanted) + 1, np.int64)
    edits = Edits(np.empty(most_letters + SLACK, np.uint8), edges, np.zeros(len(wanted), np.int64), circles)
    _edit(records, alleles, genome_letters, genome_starts, edits)
    return alleles, edits._replace(letters=edits.letters[: edges[-1]])
