"""Score a part of a block of records, and write its rows of the table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.engines.base import Engine
from mus4mc.inputs.records import Records
from mus4mc.inputs.table import MISSING
from mus4mc.io.cells import put_cell, put_text
from mus4mc.io.digits import SLACK, TAB, Bytes, pack_names, put_byte, put_bytes, put_number, put_probability
from mus4mc.model.card import Thousandths
from mus4mc.runtime.jit import inlined, kernel
from mus4mc.sequence.bases import FLANK, Positions, why_no_site
from mus4mc.sequence.sites import Filters, Sites, find_sites_in

HEADER = b"name\tposition\tstrand\tprobability\tcall\tnote\n"
_LONGEST_ROW = len("'4294967295\t4294967295\t+\t1.000\t1\t.\n")  # without its name
_MOST_NAME_BYTES = 1 << 24  # in the rows of one part


class Part(NamedTuple):
    """The letters of a block from `start` to `end`. A long record is shared between parts."""

    records: Records
    start: int
    end: int

    def span(self) -> tuple[int, int]:
        """Return the first record that ends in or after this part, and one past the last that starts in it."""
        borders = self.records.borders
        first = int(np.searchsorted(borders[1:], self.start, "right")) if self.start else 0
        return first, min(int(np.searchsorted(borders, self.end, "right")), len(borders) - 1)

    def sites(self, filters: Filters) -> Sites:
        """Return the sites in this part, with a stretch for each record of its span."""
        (first, last), borders = self.span(), self.records.borders
        edges = borders[first : last + 1].clip(self.start - FLANK, self.end + FLANK)
        origins = edges[:-1] - borders[first:last] + FLANK + 1
        if self.records.is_circle is not None:
            origins -= FLANK * self.records.is_circle[first:last]
        return find_sites_in(self.records.letters[edges[0] : edges[-1]], edges - edges[0], origins, filters)


def parts_of(records: Records, bases: int) -> Iterator[Part]:
    """Cut a block into parts of at most `bases`, or fewer if a long name would be repeated on every row."""
    bases = max(min(bases, _MOST_NAME_BYTES // int(records.names.lengths.max() + 1)), 1000)
    total = len(records.letters)
    return (Part(records, start, min(start + bases, total)) for start in range(0, max(total, 1), bases))


class Scored(NamedTuple):
    part: Part
    counts: Positions  # of the sites of each record in the part's span
    positions: NDArray[np.uint32]
    strands: Bytes
    thousandths: Thousandths
    unscored: dict[int, str]  # why a record has no site, by its index in the block


def score_part(part: Part, engine: Engine, filters: Filters) -> Scored:
    sites, records = part.sites(filters), part.records
    counts, first = np.diff(sites.borders), part.span()[0]
    # The part in which a record ends answers for it.
    empty = first + np.flatnonzero((counts == 0) & (records.borders[first + 1 : first + 1 + len(counts)] <= part.end))
    unscored = {
        record: _why_unscored(records.text(record))
        for record in empty.tolist()
        if record > first or not _has_earlier_site(part, record, filters)
    }
    return Scored(part, counts, sites.positions, sites.strands, engine.score(sites.codes, sites.starts), unscored)


def _why_unscored(text: str) -> str:
    return "its sequence is missing" if MISSING.fullmatch(text) else why_no_site(text)


def _has_earlier_site(part: Part, record: int, filters: Filters) -> bool:
    record_start, step = int(part.records.borders[record]), max(part.end - part.start, 100_000)
    earlier = (Part(part.records, max(end - step, record_start), end) for end in range(part.start, record_start, -step))
    return any(len(other.sites(filters).starts) for other in earlier)


def table_rows(scored: Scored, threshold: int) -> memoryview:
    """Return a row for each site, and one for each record that has none."""
    records, (first, last) = scored.part.records, scored.part.span()
    names, reason_of = records.names[first:last], np.full(last - first, -1)
    reason_of[np.array(list(scored.unscored), np.int64) - first] = np.arange(len(scored.unscored))
    reasons = pack_names(list(scored.unscored.values()))
    sites = (scored.counts, scored.positions, scored.strands, scored.thousandths)
    number = records.first_number + first
    rows: Bytes = _write_rows(names.data, names.starts, names.ends, number, *sites, threshold, reason_of, *reasons)
    return rows.data


@inlined
def _put_name(out: Bytes, at: int, text: Bytes, start: int, end: int, number: int) -> int:
    at = put_cell(out, at, text, start, end) if end > start else put_number(out, at, number)
    return put_byte(out, at, TAB)


@kernel
def _write_rows(
    names: Bytes,
    name_starts: Positions,
    name_ends: Positions,
    first_number: int,
    counts: Positions,
    positions: NDArray[np.uint32],
    strands: Bytes,
    scores: Thousandths,
    threshold: int,
    reason_of: Positions,
    reasons: Bytes,
    reason_borders: Positions,
) -> Bytes:
    size = SLACK + len(reasons)
    for record in range(len(counts)):
        size += max(counts[record], 1) * (name_ends[record] - name_starts[record] + _LONGEST_ROW)
    out, at, site = np.empty(size, np.uint8), 0, 0
    for record in range(len(counts)):
        start, end, reason = name_starts[record], name_ends[record], reason_of[record]
        for _ in range(counts[record]):
            at = put_number(out, _put_name(out, at, names, start, end, first_number + record), positions[site])
            at = put_byte(out, put_byte(out, at, TAB), strands[site])
            at = put_probability(out, put_byte(out, at, TAB), scores[site])
            at = put_text(out, at, b"\t1\t.\n" if scores[site] >= threshold else b"\t0\t.\n")
            site += 1
        if reason >= 0:
            at = put_text(out, _put_name(out, at, names, start, end, first_number + record), b"NA\tNA\tNA\tNA\t")
            at = put_bytes(out, at, reasons, reason_borders[reason], reason_borders[reason + 1])
            at = put_text(out, at, b"\n")
    return out[:at]
