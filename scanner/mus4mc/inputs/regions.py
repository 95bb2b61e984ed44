"""Place the intervals of a file on the contigs of a genome or a track."""

import logging
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError, quote_first
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.intervals import Intervals
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import Stretches

log = logging.getLogger(__name__)

_LONGEST_CONTIG = 2**31 - 1  # stands in for a length that is not known


class Placed(NamedTuple):
    """Stretches in the file's order. An interval has one, or two across an origin, or none off its contig."""

    stretches: Stretches
    owners: Positions  # the index of each stretch's interval
    shifts: Positions  # add one to a position in its stretch to count as the interval does; 0 unless it wraps


def _contig_numbers(intervals: Intervals, contigs: ContigMatcher, all_must_match: bool) -> Positions:
    """Return the number of each interval's contig, or -1."""
    number_of = {name: contigs.find(name) for name in dict.fromkeys(intervals.contigs)}
    unknown = [name for name, number in number_of.items() if number is None]
    if unknown and (all_must_match or (len(unknown) == len(number_of) and contigs.names)):
        line = intervals.lines[intervals.contigs.index(unknown[0])]
        raise Mus4mcError(f"{intervals.path}, line {line}: {contigs.complaint(unknown[0])}")
    number_of |= dict.fromkeys(unknown, -1)
    numbers = np.array([number_of[name] for name in intervals.contigs], np.int64)
    if unknown:
        text = "%s: %s has no %s, so %d of %d regions are on no contig"
        log.warning(text, intervals.path, contigs.owner, quote_first(unknown), (numbers < 0).sum(), len(numbers))
    return numbers


def _note_overhangs(intervals: Intervals, starts_past: NDArray[np.bool_], ends_past: NDArray[np.bool_]) -> None:
    if ends_past.any():
        counts = f"{ends_past.sum()} of {len(intervals)} regions run past their contig's end"
        details = f"{starts_past.sum()} wholly; the first is on line {intervals.lines[ends_past.argmax()]}"
        log.warning("%s: %s (%s); is this the right assembly?", intervals.path, counts, details)


def place_intervals(
    intervals: Intervals,
    contigs: ContigMatcher,
    lengths: Positions | None,
    circular: NDArray[np.bool_] | None = None,
    *,
    all_must_match: bool = False,
) -> Placed:
    """Return the stretches that the intervals cover, each within its contig and none empty.

    `lengths` and `circular` have an item for each contig. A contig is also circular where a GFF file says so.
    A contig that `contigs` lacks is an error if `all_must_match` or if none matches, and otherwise a note.
    """
    numbers = _contig_numbers(intervals, contigs, all_must_match)
    contig_lengths = np.full(len(contigs.names), _LONGEST_CONTIG) if lengths is None else np.array(lengths, np.int64)
    is_circle = np.zeros(len(contigs.names), bool) if circular is None or lengths is None else np.array(circular)
    for name, circumference in intervals.circles.items():
        # A GFF of another length is of another assembly, whose origin lies elsewhere.
        if (number := contigs.find(name)) is not None and (lengths is None or lengths[number] == circumference):
            is_circle[number], contig_lengths[number] = True, circumference

    known = np.flatnonzero(numbers >= 0)
    contig, start, end = numbers[known], intervals.starts[known], intervals.ends[known]
    length = contig_lengths[contig]
    # The 5' end of a gene across the origin may lie in the second turn, and a window around it with it.
    first_base = start if intervals.anchors is None else intervals.anchors[known]
    wraps = is_circle[contig] & (length > 0) & (first_base < (length if intervals.anchors is None else 2 * length))
    starts_past, ends_past = np.zeros((2, len(intervals)), bool)
    starts_past[known] = ~wraps & (start >= length)
    ends_past[known] = ~wraps & (end > length if intervals.anchors is None else first_base >= length)
    _note_overhangs(intervals, starts_past, ends_past)

    # Lay each interval on the turn of the circle in which it starts, and on the next. A line has only one turn.
    end = np.where(wraps, np.minimum(end, start + length), end)
    turn_start = np.where(wraps, start - start % np.maximum(length, 1), 0)
    shifts = np.column_stack([turn_start, turn_start + length]).ravel()
    parts = Stretches(contig.repeat(2), start.repeat(2) - shifts, end.repeat(2) - shifts).clipped(contig_lengths)
    kept = (parts.length > 0) & np.column_stack([np.ones_like(wraps), wraps]).ravel()
    return Placed(parts[kept], known.repeat(2)[kept], shifts[kept])
