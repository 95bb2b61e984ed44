"""Find the samples whose genotype holds each alternative allele."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.inputs.vcf import DOT, FORMAT, MOST_ALLELES, NINE, ZERO, Header, Records, find_byte, is_text
from mus4mc.io.digits import TAB, Bytes
from mus4mc.runtime.jit import inlined, kernel, unsigned
from mus4mc.sequence.bases import Positions

_COLON, _UNPHASED, _PHASED = b":/|"
_NONE = -1


class Carriers(NamedTuple):
    """Alleles are counted through all the records. Allele i has the samples from borders[i] to borders[i + 1]."""

    borders: Positions
    samples: NDArray[np.int32]
    genotyped: NDArray[np.bool_]  # whether each record has GT


@inlined
def _place_of_genotype(text: Bytes, start: int, end: int) -> int:
    """Return how many keys come before GT in a FORMAT cell. It should be the first, but not all writers know."""
    place = 0
    while start < end:
        key_end = find_byte(text, start, end, _COLON)
        if is_text(text, start, key_end, b"GT"):
            return place
        place, start = place + 1, key_end + 1
    return _NONE


@inlined
def _is_separator(byte: int) -> bool:
    return (byte == _UNPHASED) | (byte == _PHASED)


@inlined
def _read_allele(text: Bytes, start: int) -> tuple[int, int]:
    """Return one allele's number in a genotype, and where it ends. A missing allele is 0, like the reference."""
    if text[unsigned(start)] == DOT:
        return 0, start + 1
    number, end = 0, start
    while ZERO <= text[unsigned(end)] <= NINE and number <= MOST_ALLELES:
        number = 10 * number + text[unsigned(end)] - ZERO
        end += 1
    return number if end > start else _NONE, end


@kernel
def _read_genotypes(
    records: Records, sample_count: int, most_pairs: int
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.bool_], tuple[int, int]]:
    """Return pairs of an allele and a sample, which records have GT, and the record and sample of any fault."""
    text, allele_counts = records.text, records.allele_counts
    alleles, samples = np.empty(most_pairs, np.int32), np.empty(most_pairs, np.int32)
    genotyped = np.zeros(len(allele_counts), np.bool_)
    last_carrier = np.full(MOST_ALLELES + 1, _NONE)
    pairs = first_allele = 0
    for record, allele_count in enumerate(allele_counts):
        format_start, line_end = records.cell_starts[record, FORMAT], records.line_ends[record]
        cell_end = find_byte(text, format_start, line_end, TAB)
        place = _place_of_genotype(text, format_start, cell_end)
        genotyped[record] = sample_count > 0 and place != _NONE
        last_carrier[: allele_count + 1] = _NONE
        for sample in range(sample_count if genotyped[record] else 0):
            at = cell_end + 1
            cell_end = find_byte(text, at, line_end, TAB)
            for _ in range(place):
                at = find_byte(text, at, cell_end, _COLON) + 1
            if at > cell_end:  # a sample may leave out its last keys
                continue
            at += _is_separator(text[unsigned(at)])  # since VCF 4.4, the first allele may state its phase
            while True:
                number, at = _read_allele(text, at)
                is_last = at == cell_end or text[unsigned(at)] == _COLON
                if not 0 <= number <= allele_count or not (is_last or _is_separator(text[unsigned(at)])):
                    return alleles[:0], samples[:0], genotyped, (record, sample)
                if number and last_carrier[number] != sample:
                    last_carrier[number] = sample
                    alleles[pairs], samples[pairs] = first_allele + number - 1, sample
                    pairs += 1
                if is_last:
                    break
                at += 1
        first_allele += allele_count
    return alleles[:pairs], samples[:pairs], genotyped, (_NONE, _NONE)


def _complaint(header: Header, records: Records, record: int, sample: int) -> str:
    cells = records.text[records.cell_starts[record, FORMAT] : records.line_ends[record]].tobytes().split(b"\t")
    name, found = (text.decode(errors="replace") for text in (header.samples[sample], cells[sample + 1]))
    return (
        f"{header.path}, line {records.line_numbers[record]}: sample {name!r} has {found!r:.40}, "
        f"where a genotype such as 0/1 is expected, with alleles from 0 to {records.allele_counts[record]}"
    )


def find_carriers(header: Header, records: Records) -> Carriers:
    """Return each allele's carriers in the header's order. Refuse a genotype that cannot be read."""
    sample_bytes = (records.line_ends + 1 - records.cell_starts[:, FORMAT]).sum()
    most_pairs = sample_bytes // len("1/")
    alleles, samples, genotyped, (record, sample) = _read_genotypes(records, len(header.samples), most_pairs)
    if record != _NONE:
        raise Mus4mcError(_complaint(header, records, record, sample))
    by_allele = np.argsort(alleles, kind="stable")
    borders = np.searchsorted(alleles[by_allele], np.arange(records.allele_counts.sum() + 1, dtype=np.int32))
    return Carriers(borders, samples[by_allele], genotyped)
