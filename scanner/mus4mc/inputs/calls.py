"""Read modification calls, and check them against their genome."""

import logging
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError, quote_first
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome import Genome
from mus4mc.inputs.intervals import Interval, is_gff, iter_gff, read_bed
from mus4mc.io.paths import PathLike
from mus4mc.sequence.bases import C, G, Positions, encode

log = logging.getLogger(__name__)

_MODKIT_4MC = "21839"
_UNMODIFIED_PERCENT = 5
_ENOUGH_ON_C = 0.9
_SIGN = {"+": 1, "-": -1, ".": 0}

# What a row of the file says of its base.
MODIFIED, UNMODIFIED, UNSURE = range(3)


@dataclass(frozen=True)
class CallFilters:
    """A filter applies to the rows that have its value."""

    min_coverage: float = 10
    min_quality: float = 0
    min_percent: float | None = None  # 50 for bedMethyl, which also lists unmodified bases; else 0


class Calls(NamedTuple):
    contigs: Positions
    positions: Positions
    signs: Positions  # 1, -1, or 0 for no strand
    verdicts: NDArray[np.int64]


def _number(path: PathLike, row: Interval, text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise Mus4mcError(f"{path}, line {row.line}: {text!r} is not a number") from None


def _pacbio_verdict(path: PathLike, row: Interval, filters: CallFilters) -> int:
    if row.fields[2] != "m4C":
        return UNSURE
    found = dict(re.findall(r"(\w+)=([^;]+)", row.fields[-1]))
    least = {"coverage": filters.min_coverage, "identificationQv": filters.min_quality}
    least["frac"] = (filters.min_percent or 0) / 100
    passes = all(_number(path, row, found[key]) >= limit for key, limit in least.items() if key in found)
    return MODIFIED if passes else UNSURE


def _methyl_columns(row: Interval) -> list[str]:
    """Older bedMethyl files part the columns from the tenth on with spaces."""
    return " ".join(row.fields[9:]).split()


def _modkit_verdict(path: PathLike, row: Interval, filters: CallFilters) -> int:
    if len(columns := _methyl_columns(row)) < 2:
        raise Mus4mcError(f"{path}, line {row.line}: a bedMethyl row needs a coverage and a percent")
    coverage, percent = (_number(path, row, text) for text in columns[:2])
    if coverage < filters.min_coverage:
        return UNSURE
    if percent >= (50 if filters.min_percent is None else filters.min_percent):
        return MODIFIED
    return UNMODIFIED if percent <= _UNMODIFIED_PERCENT else UNSURE


def _bed_verdict(path: PathLike, row: Interval, filters: CallFilters) -> int:
    scored = filters.min_quality and len(row.fields) > 4 and row.fields[4] not in (".", "")
    return UNSURE if scored and _number(path, row, row.fields[4]) < filters.min_quality else MODIFIED


def read_calls(path: PathLike, genome: Genome, filters: CallFilters) -> Calls:
    """Read PacBio GFF, modkit bedMethyl or BED6."""
    rows, judge = (list(iter_gff(path)), _pacbio_verdict) if is_gff(path) else (read_bed(path), _bed_verdict)
    if judge is _bed_verdict and rows and len(_methyl_columns(rows[0])) in (2, 9):
        codes = dict.fromkeys(row.name.split(",")[0] for row in rows)
        if _MODKIT_4MC not in codes:
            raise Mus4mcError(f"{path} has no 4mC rows (code {_MODKIT_4MC}); its codes are {quote_first(codes)}")
        rows, judge = [row for row in rows if row.name.split(",")[0] == _MODKIT_4MC], _modkit_verdict
    matcher, table = ContigMatcher(genome.names, genome.source), []
    for row in rows:
        if (contig := matcher.find(row.contig)) is None:
            raise Mus4mcError(f"{path}, line {row.line}: {matcher.complaint(row.contig)}")
        if row.end - row.start != 1:
            raise Mus4mcError(
                f"{path}, line {row.line}: a call must be one base; in BED its start is zero-based and its end one more"
            )
        table.append((contig, row.start, _SIGN[row.strand], judge(path, row, filters)))
    calls = Calls(*np.array(sorted(table), np.int64).reshape(-1, 4).T)
    if not (calls.verdicts == MODIFIED).any():
        raise Mus4mcError(f"{path} has no 4mC call that passes the filters, in {len(rows):,} rows")
    _check_cytosines(path, calls, genome)
    return calls


def _check_cytosines(path: PathLike, calls: Calls, genome: Genome) -> None:
    contigs, positions, signs, _ = (column[calls.verdicts == MODIFIED] for column in calls)
    around = encode("".join(genome.fetch(contigs, positions - 1, positions + 2))).reshape(-1, 3)

    def share_on_c(shift: int, strands: Positions) -> float:
        bases = around[:, 1 + shift]
        return float(((bases == C) & (strands >= 0) | (bases == G) & (strands <= 0)).mean())

    if (share := share_on_c(0, signs)) >= _ENOUGH_ON_C:
        if share < 1:
            log.warning("%d calls are not a C on their strand, and are left out", round((1 - share) * len(signs)))
        return
    explanations = {
        "they are off by one, and belong one base to the left: are one-based positions written as BED?": (-1, signs),
        "they are off by one, and belong one base to the right: was one subtracted twice?": (1, signs),
        "their strands are missing or swapped": (0, 0 * signs),
    }
    fitting = (text for text, trial in explanations.items() if share_on_c(*trial) >= _ENOUGH_ON_C)
    cause = next(fitting, f"no off-by-one explains it, so {genome.source} is probably the wrong assembly")
    raise Mus4mcError(f"{path}: only {share:.0%} of the calls are a C on their strand; {cause}")
