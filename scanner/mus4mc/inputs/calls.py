"""Read modification calls, and check them against their genome."""

import logging
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError, quote_first
from mus4mc.inputs.call_checks import Signs, distance_to_partner, on_cytosines, refuse_every_cytosine
from mus4mc.inputs.call_formats import (
    FORMATS,
    LOW_COVERAGE,
    MODIFIED,
    UNMODIFIED,
    UNSURE,
    BedCalls,
    CallFilters,
    PacBioGff,
    Verdicts,
)
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome import Genome
from mus4mc.inputs.interval_layout import NotIntervalsError
from mus4mc.inputs.interval_table import IntervalTable
from mus4mc.inputs.marks import MODKIT_4MC
from mus4mc.inputs.table import Rows
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import NotTextError
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.stretches import genome_key, split_key

__all__ = ["LOW_COVERAGE", "MODIFIED", "UNMODIFIED", "UNSURE", "CallFilters", "Calls", "read_calls"]

log = logging.getLogger(__name__)

MOST_ROWS_KEPT = 12_000_000  # more than any bacterium has cytosines
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)
_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Calls:
    """One row for each position and strand that the file speaks of, in the genome's order."""

    keys: Positions  # see `genome_key`
    signs: Signs  # 1, -1, or 0 for no strand
    verdicts: Verdicts
    lists_unmodified: bool = False  # if so, a cytosine with no row was not covered, or not asked for
    share_kept: float = 1  # of a very large file's rows that are not MODIFIED: a random share

    def where(self, chosen: NDArray[Any] | slice) -> "Calls":
        return replace(self, keys=self.keys[chosen], signs=self.signs[chosen], verdicts=self.verdicts[chosen])


class _Collector:
    """Holds each row as one number, of its key, sign and verdict, so that sorting needs no second array."""

    def __init__(self) -> None:
        self._packed = np.empty(MOST_ROWS_KEPT, np.int64)  # only the part that is filled takes memory
        self._count = self._halvings = 0
        self._thin_at = MOST_ROWS_KEPT

    def add(self, keys: Positions, signs: Signs, verdicts: Verdicts) -> None:
        while self._count + len(keys) > self._thin_at:
            self._make_room()
        fresh = self._thinned(keys << 4 | (signs + 1) << 2 | verdicts)
        self._packed[self._count : self._count + len(fresh)] = fresh
        self._count += len(fresh)

    def _thinned(self, packed: Positions) -> Positions:
        if not self._halvings:
            return packed
        lots = (packed >> 4).view(np.uint64) * _SCRAMBLER
        lots = (lots ^ lots >> np.uint64(32)) * _SCRAMBLER
        return packed[(packed & 3 == MODIFIED) | (lots >> np.uint64(64 - self._halvings) == 0)]

    def _make_room(self) -> None:
        """Drop half of the rows that are not calls, or grow if most rows are calls."""
        parts = np.array_split(self._packed[: self._count], self._count // _AT_ONCE + 1)
        if 2 * sum(np.count_nonzero(part & 3 == MODIFIED) for part in parts) >= self._count:
            self._thin_at *= 2
            self._packed, full = np.empty(self._thin_at, np.int64), self._packed
            self._packed[: self._count] = full[: self._count]
            return
        self._halvings, self._count = self._halvings + 1, 0
        for kept in map(self._thinned, parts):
            self._packed[self._count : self._count + len(kept)] = kept
            self._count += len(kept)

    def calls(self) -> Calls:
        """Return the rows, sorted. The collector is spent."""
        packed = self._packed[: self._count]
        packed.sort()
        lowest = packed.astype(np.int8)
        packed >>= 4
        return Calls(packed, (lowest >> 2 & 3) - 1, lowest & 3, share_kept=0.5**self._halvings)


def _open(path: PathLike, genome: Genome) -> IntervalTable:
    try:
        return IntervalTable(path)
    except NotIntervalsError as error:
        raise Mus4mcError(f"{error}; {FORMATS}") from error
    except NotTextError as error:
        if error.magic not in (b"BAM\1", b"CRAM"):
            raise
        command = f"modkit pileup {path} calls.bed --ref {genome.source}"
        raise Mus4mcError(f"{path} holds reads, not calls; run `{command}`, and give calls.bed") from error


def _locate(table: IntervalTable, rows: Rows, genome: Genome, matcher: ContigMatcher) -> tuple[Positions, Signs]:
    """Return each row's key and sign."""
    names, name_of = table.contigs(rows)
    names = [name if matcher.find(name) is not None else table.table.sequence_headers.get(name, name) for name in names]
    contigs = np.array([-1 if (found := matcher.find(name)) is None else found for name in names], np.int64)[name_of]
    starts, ends, signs = table.spans(rows)
    rows.refuse(contigs < 0, lambda row: matcher.complaint(names[name_of[row]]))
    rows.refuse(ends - starts != 1, "a call must be one base; in BED its start is zero-based and its end one more")
    past_end = f"the call lies past its contig's end, so {genome.source} is probably the wrong assembly"
    rows.refuse(ends > genome.lengths[contigs], past_end)
    return genome_key(contigs, starts), signs


def _named_distance(code: str) -> int:
    """Given several motifs, modkit writes each row's motif and the offset of its C: 21839,CTAG,0. Else return 0."""
    motif = re.fullmatch(r"[^,]*,([A-Za-z]+),([0-9]{1,3})", code)
    return len(motif[1]) - 1 - 2 * int(motif[2]) if motif else 0


def _add_partners(into: _Collector, genome: Genome, combined: Calls, distances: Positions | int) -> None:
    """Add a row for each strand's C."""
    contigs, positions = split_key(combined.keys)
    partners = (positions + distances) % genome.lengths[contigs]  # a motif may cross the origin of a circle
    plus = np.ones(len(positions), np.int8)
    into.add(combined.keys, plus, combined.verdicts)
    into.add(genome_key(contigs, partners), -plus, combined.verdicts)


def _with_partners(path: PathLike, genome: Genome, calls: Calls) -> Calls:
    """Rows of `modkit pileup --combine-strands` stand for the Cs of both strands of a palindrome."""
    if (distance := distance_to_partner(path, genome, calls.keys)) is None:
        return calls
    log.info("%s has its strands combined: each row also stands for the other strand's C, at %+d", path, distance)
    both = _Collector()
    for at in range(0, len(calls.keys), _AT_ONCE):
        _add_partners(both, genome, calls.where(slice(at, at + _AT_ONCE)), distance)
    paired = both.calls()
    return replace(paired, share_kept=paired.share_kept * calls.share_kept)


def _collect(table: IntervalTable, source: PacBioGff | BedCalls, genome: Genome) -> tuple[Calls, Positions]:
    """Return the rows, and how many of those about 4mC have each verdict."""
    matcher, collector, counts = ContigMatcher(genome.names, genome.source), _Collector(), np.zeros(4, np.int64)
    is_stranded = None
    for rows, verdicts, is_4mc in source.judge():
        keys, signs = _locate(table, rows, genome, matcher)
        counts += np.bincount(verdicts[is_4mc], minlength=len(counts))
        block = Calls(keys, signs, verdicts)
        if source.lists_unmodified and len(rows):
            is_stranded = 2 * np.count_nonzero(signs) > len(rows) if is_stranded is None else is_stranded
            rows.refuse((signs != 0) != is_stranded, "rows with a strand are mixed with rows that have none")
            if not is_stranded and "name" in table.columns:
                distances = rows.parse(table.columns["name"], _named_distance, np.int64, "")
                _add_partners(collector, genome, block.where(distances != 0), distances[distances != 0])
                block = block.where(distances == 0)
        collector.add(block.keys, block.signs, block.verdicts)
    calls = collector.calls()
    if source.lists_unmodified and counts[MODIFIED] and not calls.signs.any():
        calls = _with_partners(table.path, genome, calls)
    return replace(calls, lists_unmodified=source.lists_unmodified), counts


def _account_for_rows(path: PathLike, source: PacBioGff | BedCalls, counts: Positions) -> None:
    """Say what became of the rows that are not calls. Raise if none is a call."""
    marks = quote_first(mark for mark, _ in source.other_marks.most_common())
    if not counts.any():
        if isinstance(source, BedCalls):
            raise Mus4mcError(f"{path} has no 4mC rows (code {MODKIT_4MC}); its codes are {marks}")
        advice = "run `ipdSummary` with `--identify m4C,m6A`" if "modified_base" in source.other_marks else FORMATS
        raise Mus4mcError(f"{path} has no rows of type m4C, only {marks}; {advice}")
    reasons = {
        "are unmodified": counts[UNMODIFIED],
        "are under --min-coverage": counts[LOW_COVERAGE],
        "are under --min-percent or --min-quality": counts[UNSURE],
        f"are not about 4mC ({marks})": source.other_marks.total(),
    }
    others = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
    if not counts[MODIFIED]:
        raise Mus4mcError(f"{path} has no 4mC call that passes the filters: of its rows, {others}")
    if others:
        log.info("%s: %s rows are 4mC calls; %s", path, f"{counts[MODIFIED]:,}", others)
    if source.without_coverage:
        log.warning("%s: %d calls give no coverage, so --min-coverage passes them", path, source.without_coverage)


def read_calls(path: PathLike, genome: Genome, filters: CallFilters) -> Calls:
    """Read PacBio GFF, modkit bedMethyl or BED6. At least one row is MODIFIED, and each such is a C on its strand."""
    table = _open(path, genome)
    source = PacBioGff(table, filters) if table.is_gff else BedCalls(table, filters)
    calls, counts = _collect(table, source, genome)
    _account_for_rows(path, source, counts)

    is_repeat = np.append(False, (calls.keys[1:] == calls.keys[:-1]) & (calls.signs[1:] == calls.signs[:-1]))
    if is_repeat.any():  # sorting has put a call before the other rows of its base
        log.info("%s: %d rows repeat a base, which is a call if any of its rows is", path, is_repeat.sum())
        calls = calls.where(~is_repeat)
    modified = np.flatnonzero(calls.verdicts == MODIFIED)
    on_c = on_cytosines(path, genome, calls.keys[modified], calls.signs[modified])
    if not on_c.all():
        log.warning("%s: %d calls are not a C on their strand, and are left out", path, (~on_c).sum())
        calls.verdicts[modified[~on_c]] = UNSURE
    if not (table.is_gff or source.lists_unmodified):
        refuse_every_cytosine(path, genome, calls.keys[modified])
    if calls.share_kept < 1:
        log.info("%s: of the rows that are not calls, a random 1 in %d is used", path, 1 / calls.share_kept)
    return calls
