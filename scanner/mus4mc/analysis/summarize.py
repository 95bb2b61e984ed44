"""Summarise a track over regions, from its exact values."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.analysis.region_totals import region_totals
from mus4mc.errors import Mus4mcError, UsageError, needs_extra, quote_first
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.intervals import Interval, read_intervals
from mus4mc.io.paths import STANDARD_STREAM, PathLike
from mus4mc.io.tables import TextOutput, check_table_name, spreadsheet_text
from mus4mc.io.writing import check_outputs, to_bytes
from mus4mc.model.card import SCALE, least_thousandths
from mus4mc.runtime.resources import worker_count
from mus4mc.sequence.stretches import Stretches
from mus4mc.tracks.reader import LAST_POSITION, TrackReader, open_track

log = logging.getLogger(__name__)

_PROFILE_REACH = 2000
_LONGEST_PROFILE = 1_000_000


class RegionSummary(NamedTuple):
    """None stands for NA."""

    contig: str
    start: int
    end: int
    name: str
    strand: str
    sites: int
    mean: float | None
    max: float | None
    calls: int | None
    calls_per_site: float | None

    def row(self) -> str:
        names = spreadsheet_text(f"{self.contig}\n{self.start}\n{self.end}\n{self.name}").split("\n")
        numbers = ["NA" if n is None else f"{n:.6g}" if isinstance(n, float) else str(n) for n in self[5:]]
        return "\t".join([*names, self.strand, *numbers]) + "\n"


class _Scan(NamedTuple):
    model: str | None = None
    threshold: float | None = None
    content: str = "sites"


def _scan_of(track: Path) -> _Scan:
    """Ask the summary, in the track's folder, of the scan that wrote it. The two may have moved together."""
    for path in sorted(track.parent.glob("*.*.json"), key=lambda found: -found.lstat().st_mtime):
        with suppress(OSError, ValueError, LookupError, TypeError):
            summary = json.loads(path.read_bytes()) if path.stat().st_size < 1 << 20 else {}
            files = [output for output in summary["outputs"] if output != STANDARD_STREAM]
            content = summary["outputs"][str(Path(files[0]).with_name(track.name))]
            return _Scan(summary["model"], summary["threshold"], content)
    return _Scan()


def _threshold(
    track: PathLike, scan: _Scan, model: PathLike | None, fpr: float | None, min_prob: float | None
) -> int | None:
    if model is None and fpr is None:
        if (least := scan.threshold if min_prob is None else min_prob) is not None:
            return least_thousandths(least)
        log.warning("found no scan summary beside %s, so calls are NA; give --min-prob or --model", track)
        return None
    if not (model := model or scan.model):
        raise UsageError(f"found no scan summary beside {track}, so --fpr needs --model")
    from mus4mc.model.loading import load_model

    return load_model(model).card.threshold(fpr, min_prob)


def _around_start(region: Interval, upstream: int, downstream: int) -> Interval:
    if region.strand == "-":
        return region._replace(start=max(region.end - downstream, 0), end=region.end + upstream)
    return region._replace(start=max(region.start - upstream, 0), end=region.start + downstream)


def _stretches(regions: list[Interval], contigs: ContigMatcher) -> Stretches:
    """A region on a contig that the track lacks is empty."""
    number_of = {name: contigs.find(name) for name in {region.contig for region in regions}}
    rows = [(0, 0, 0) if (n := number_of[r.contig]) is None else (n, r.start, r.end) for r in regions]
    return Stretches.from_rows(np.minimum(rows, LAST_POSITION))


def _summary(region: Interval, totals: list[int], with_calls: bool) -> RegionSummary:
    sites, total, calls, most = totals
    scores = (total / sites / SCALE, most / SCALE) if sites else (None, None)
    called = (calls, calls / sites if sites else None) if with_calls else (None, None)
    return RegionSummary(region.contig, region.start, region.end, region.name, region.strand, sites, *scores, *called)


def _profile(
    reader: TrackReader, regions: list[Interval], upstream: int, downstream: int, threshold: int
) -> NDArray[np.float64]:
    """Return the sites, summed scores and calls at each distance from the starts."""
    sums = np.zeros((3, upstream + downstream))
    windows = [_around_start(region, upstream, downstream) for region in regions]
    stretches = _stretches(windows, ContigMatcher(reader.names, reader.path))
    for region, (contig, start, end) in zip(regions, stretches, strict=True):
        if start < end:
            positions, thousandths = reader.sites(reader.names[contig], start, end)
            at = upstream + (region.end - 1 - positions if region.strand == "-" else positions - region.start)
            sums[:, at] += np.ones(len(at)), thousandths / SCALE, thousandths >= threshold
    return sums


def summarize(
    track: PathLike,
    regions: PathLike,
    output: PathLike | None = None,
    *,
    feature: str = "gene",
    upstream: int | None = None,
    downstream: int | None = None,
    fpr: float | None = None,
    min_prob: float | None = None,
    model: PathLike | None = None,
    plot: PathLike | None = None,
    workers: int | None = None,
) -> list[RegionSummary]:
    """Return a summary of each region, in input order.

    With `upstream` or `downstream`, a window around each region's start takes the region's place.
    Calls use the threshold of the scan that wrote the track, unless another is given.
    """
    windowed = upstream is not None or downstream is not None
    reach = (upstream or 0, downstream or 0) if windowed else (_PROFILE_REACH, _PROFILE_REACH)
    if min(reach) < 0 or not 0 < sum(reach) <= (_LONGEST_PROFILE if plot else 2**32):
        raise UsageError("--upstream and --downstream must not be negative, and span 1 base to 1 Mb for --plot")
    if plot:
        with needs_extra("plot"):
            from mus4mc.analysis.profile_plot import draw_profile, image_format
        image_format(plot)
    check_outputs(filter(None, (output, plot)), [track, regions])
    check_table_name(output or "")
    intervals = read_intervals(regions, feature)
    wanted = [_around_start(interval, *reach) for interval in intervals] if windowed else intervals
    with open_track(track) as reader:
        if reader.is_density():
            raise Mus4mcError(f"{track} holds intervals, not single sites; give a track that -o wrote")
        if (scan := _scan_of(Path(track))).content == "calls":
            raise Mus4mcError(f"{track} holds only the calls, not all sites; give a track that -o wrote")
        threshold = _threshold(track, scan, model, fpr, min_prob)
        contigs = ContigMatcher(reader.names, track)
        names = dict.fromkeys(interval.contig for interval in intervals)
        if unknown := [name for name in names if contigs.find(name) is None]:
            if len(unknown) == len(names) and reader.names:
                raise Mus4mcError(f"{regions}, line {intervals[0].line}: {contigs.complaint(unknown[0])}")
            log.warning("%s has nothing on %s; their regions are NA", track, quote_first(unknown))
        totals = region_totals(reader, _stretches(wanted, contigs), threshold or 0, worker_count(workers))
        if plot:
            sums = _profile(reader, intervals, *reach, threshold or 0)
            draw_profile(sums, reach[0], len(intervals), threshold is not None, plot)
    summaries = [_summary(*pair, threshold is not None) for pair in zip(wanted, totals.tolist(), strict=True)]
    if output:
        with TextOutput(output) as out:
            out.write(to_bytes("\t".join(RegionSummary._fields) + "\n" + "".join(s.row() for s in summaries)))
            out.publish()
    return summaries
