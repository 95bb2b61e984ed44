"""Summarise a track over regions, from its exact values."""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc.card import SCALE, least_thousandths
from mus4mc.errors import Mus4mcError, UsageError, needs_extra, some
from mus4mc.files import (
    STANDARD_STREAM,
    PathLike,
    TextOutput,
    check_outputs,
    check_table_name,
    spreadsheet_text,
    to_bytes,
)
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.intervals import Interval, read_intervals
from mus4mc.resources import worker_count
from mus4mc.threads import map_in_order
from mus4mc.tracks.reader import TrackReader, Values, open_track

log = logging.getLogger(__name__)

_BASES_AT_ONCE = 1 << 20
_REGIONS_A_JOB = 500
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
        numbers = ("NA" if n is None else f"{n:.6g}" if isinstance(n, float) else str(n) for n in self[5:])
        names = (spreadsheet_text(self.contig), str(self.start), str(self.end), spreadsheet_text(self.name))
        return "\t".join((*names, self.strand, *numbers)) + "\n"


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
    from mus4mc.model import load_model

    return load_model(model).card.threshold(fpr, min_prob)


def _around_start(region: Interval, upstream: int, downstream: int) -> Interval:
    if region.strand == "-":
        return region._replace(start=max(region.end - downstream, 0), end=region.end + upstream)
    return region._replace(start=max(region.start - upstream, 0), end=region.start + downstream)


class _Summariser:
    def __init__(self, reader: TrackReader, threshold: int | None) -> None:
        self._reader, self._threshold = reader, threshold
        self.contigs = ContigMatcher(reader.names, reader.path)

    def _read(self, region: Interval) -> Iterator[Values]:
        """Values come as thousandths: bigWig holds them as float32, and 0.7 must not fall below 0.7."""
        if (contig := self.contigs.find(region.contig)) is not None:
            for start in range(region.start, min(region.end, 2**32), _BASES_AT_ONCE):
                stretch = self._reader.names[contig], start, min(start + _BASES_AT_ONCE, region.end)
                positions, values = self._reader.sites(*stretch)
                if len(values):
                    yield positions, np.rint(values * SCALE)

    def summary(self, region: Interval) -> RegionSummary:
        sites, total, most, calls = 0, 0.0, -np.inf, 0
        for _, values in self._read(region):
            sites, total, most = (sites + len(values), total + float(values.sum()), max(most, float(values.max())))
            calls += int(np.count_nonzero(values >= (self._threshold or 0)))
        scores = (total / sites / SCALE, most / SCALE) if sites else (None, None)
        called = (None, None) if self._threshold is None else (calls, calls / sites if sites else None)
        return RegionSummary(
            region.contig, region.start, region.end, region.name, region.strand, sites, *scores, *called
        )

    def profile(self, regions: list[Interval], upstream: int, downstream: int) -> NDArray[np.float64]:
        """Return the sites, summed scores and calls at each distance from the starts."""
        sums = np.zeros((3, upstream + downstream))
        for region in regions:
            for positions, values in self._read(_around_start(region, upstream, downstream)):
                at = upstream + (region.end - 1 - positions if region.strand == "-" else positions - region.start)
                sums[:, at] += np.ones(len(at)), values / SCALE, values >= (self._threshold or 0)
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
    summaries: list[RegionSummary] = []
    with open_track(track) as reader:
        if reader.is_density():
            raise Mus4mcError(f"{track} holds intervals, not single sites; give a track that -o wrote")
        if (scan := _scan_of(Path(track))).content == "calls":
            raise Mus4mcError(f"{track} holds only the calls, not all sites; give a track that -o wrote")
        threshold = _threshold(track, scan, model, fpr, min_prob)
        summariser = _Summariser(reader, threshold)
        names = dict.fromkeys(interval.contig for interval in intervals)
        if unknown := [name for name in names if summariser.contigs.find(name) is None]:
            if len(unknown) == len(names) and reader.names:
                raise Mus4mcError(f"{regions}, line {intervals[0].line}: {summariser.contigs.complaint(unknown[0])}")
            log.warning("%s has nothing on %s; their regions are NA", track, some(unknown))
        jobs = [wanted[at : at + _REGIONS_A_JOB] for at in range(0, len(wanted), _REGIONS_A_JOB)]
        map_in_order(lambda job: list(map(summariser.summary, job)), jobs, summaries.extend, worker_count(workers))
        if plot:
            draw_profile(summariser.profile(intervals, *reach), reach[0], len(intervals), threshold is not None, plot)
    if output:
        with TextOutput(output) as out:
            out.write(to_bytes("\t".join(RegionSummary._fields) + "\n" + "".join(s.row() for s in summaries)))
            out.publish()
    return summaries
