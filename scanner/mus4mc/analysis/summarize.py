"""Summarise a track over regions, from its exact values."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc import defaults
from mus4mc.analysis.promoters import Reach, promoter_reach
from mus4mc.analysis.region_totals import Totals, region_totals
from mus4mc.analysis.result_table import write_table
from mus4mc.errors import Mus4mcError, UsageError, needs_extra, quote_first
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome import named_circles
from mus4mc.inputs.intervals import Intervals, read_intervals
from mus4mc.inputs.regions import Placed, place_intervals
from mus4mc.io.paths import PathLike
from mus4mc.io.tables import check_table_name
from mus4mc.io.writing import check_outputs
from mus4mc.model.card import SCALE, least_thousandths
from mus4mc.runtime.resources import worker_count
from mus4mc.sequence.bases import Positions
from mus4mc.tracks.label import TrackLabel, label_of
from mus4mc.tracks.reader import LAST_POSITION, TrackReader, open_track

log = logging.getLogger(__name__)

_PROFILE_REACH = Reach(2000, 2000)
_LONGEST_PROFILE = 1_000_000
_FEWEST_RECORDS_TO_JUDGE, _MOST_RECORDS_TO_JUDGE = 10, 1000
_LEAST_SCORE_OF_CALLS = 0.5
_WIDEST_GAP_OF_SITES = 4  # bases, as a median: about every other base is a C on one of the strands


class RegionSummary(NamedTuple):
    """One region's row. None stands for NA."""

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


def _seems_to_hold_only_calls(reader: TrackReader) -> bool:
    """Calls score high and lie far apart. Sites of one context lie apart too, but have low scores among them."""
    starts, scores = reader.first_records(_MOST_RECORDS_TO_JUDGE)
    if len(scores) < _FEWEST_RECORDS_TO_JUDGE:
        return False
    are_high = _LEAST_SCORE_OF_CALLS <= scores.min() <= scores.max() <= 1
    return bool(are_high and np.median(np.diff(starts)) > _WIDEST_GAP_OF_SITES)


def _label_of_sites(reader: TrackReader) -> TrackLabel | None:
    """Return the track's label, and refuse a track that does not hold every site."""
    if reader.is_density():
        raise Mus4mcError(f"{reader.path} holds intervals, not single sites; give a track that -o wrote")
    label = label_of(reader.path)
    if label and label.content != "sites":
        held = "only the calls" if label.content == "calls" else "the density of calls"
        raise Mus4mcError(f"{reader.path} holds {held}, not all sites; give a track that -o wrote")
    if label is None and _seems_to_hold_only_calls(reader):
        raise Mus4mcError(
            f"{reader.path} seems to hold only the calls, since its scores are all high and far apart; "
            "give a track that -o wrote, with its summary beside it"
        )
    if label is None:
        log.warning("%s is taken to hold every site; if --calls wrote it, its means are not true", reader.path)
    return label


def _threshold(
    track: PathLike, label: TrackLabel | None, model: PathLike | None, fpr: float | None, min_prob: float | None
) -> int | None:
    """Return the lowest score that is a call, in thousandths, or None if nothing says."""
    if model is None and fpr is None:
        if min_prob is not None:
            return least_thousandths(min_prob)
        if label:
            return least_thousandths(label.threshold)
        log.warning("calls are NA; give --min-prob or --model")
        return None
    from mus4mc.model.loading import load_model

    if not (model := model or (label.model if label else None)):
        raise UsageError(f"--fpr needs the model that wrote {track}; give --model")
    loaded = load_model(model)
    if label and loaded.digest != label.model_sha256:
        raise Mus4mcError(
            f"{model} is not the model that wrote {track}, or has changed since, so its thresholds do not apply; "
            "give that model, or --min-prob alone"
        )
    return loaded.card.threshold(fpr, min_prob)


def _lengths_from_elsewhere(contigs: ContigMatcher, label: TrackLabel | None, intervals: Intervals) -> Positions:
    """A text track does not hold its contigs' lengths. Its label has some, and a GFF file those of its circles."""
    lengths = np.full(len(contigs.names), LAST_POSITION)
    known = intervals.circles | (label.contig_lengths | label.circular if label else {})
    for name, length in known.items():
        if (number := contigs.find(name)) is not None:
            lengths[number] = length
    return lengths


def _place(
    intervals: Intervals, reader: TrackReader, label: TrackLabel | None, circular: str | Sequence[str]
) -> Placed:
    contigs = ContigMatcher(reader.names, reader.path)
    lengths = _lengths_from_elsewhere(contigs, label, intervals) if reader.lengths is None else reader.lengths
    scanned_as_circles = label.circular if label else {}
    is_circle = np.array([name in scanned_as_circles for name in reader.names], bool)
    is_circle[named_circles(circular, contigs)] = True
    if endless := [reader.names[number] for number in np.flatnonzero(is_circle & (lengths == LAST_POSITION))]:
        raise Mus4mcError(f"--circular: {reader.path} does not say how long {quote_first(endless)} is; use a bigWig")
    return place_intervals(intervals, contigs, lengths, is_circle)


def _or_none(numbers: NDArray[Any], known: NDArray[np.bool_]) -> list[Any]:
    cells = numbers.astype(object)
    cells[~known] = None
    return cells.tolist()


def _summaries(intervals: Intervals, placed: Placed, totals: Totals, with_calls: bool) -> list[RegionSummary]:
    # A window that starts before a circle's origin is written as GFF would have it: with an end past the length.
    turn = np.zeros(len(intervals), np.int64)
    np.minimum.at(turn, placed.owners, placed.shifts)
    starts, ends = np.maximum(intervals.starts - turn, 0), intervals.ends - turn

    has_sites, sites = totals.sites > 0, np.maximum(totals.sites, 1)
    has_calls = np.full(len(intervals), with_calls)
    columns = (
        *(intervals.contigs, starts.tolist(), ends.tolist(), intervals.names, intervals.strands.tolist()),
        totals.sites.tolist(),
        _or_none(totals.score_sum / sites / SCALE, has_sites),
        _or_none(totals.highest / SCALE, has_sites),
        _or_none(totals.calls, has_calls),
        _or_none(totals.calls / sites, has_calls & has_sites),
    )
    return list(map(RegionSummary._make, zip(*columns, strict=True)))


def summarize(
    track: PathLike,
    regions: PathLike,
    output: PathLike | None = None,
    *,
    feature: str = defaults.FEATURE,
    upstream: int | None = None,
    downstream: int | None = None,
    circular: str | Sequence[str] = (),
    fpr: float | None = None,
    min_prob: float | None = None,
    model: PathLike | None = None,
    plot: PathLike | None = None,
    plot_data: PathLike | None = None,
    workers: int | None = None,
) -> list[RegionSummary]:
    """Return a row for each region, in input order, and write the rows to `output` if that is given.

    With `upstream` or `downstream`, a window around each region's start takes the region's place.
    Calls use the threshold of the scan that wrote the track, unless another is given.
    `plot` is a figure of the profile around the starts, and `plot_data` a table of it.
    """
    reach, threads = promoter_reach(upstream, downstream), worker_count(workers)
    profile_reach = reach or _PROFILE_REACH
    if (plot or plot_data) and sum(profile_reach) > _LONGEST_PROFILE:
        raise UsageError("--upstream and --downstream may span at most 1 Mb for --plot and --plot-data")
    if plot:
        with needs_extra("plot"):
            from mus4mc.analysis.figures import image_format
            from mus4mc.analysis.profile_plot import draw_profile
        image_format(plot)
    check_outputs(filter(None, (output, plot, plot_data)), [track, regions, model])
    for table in filter(None, (output, plot_data)):
        check_table_name(table)

    intervals = read_intervals(regions, feature)
    wanted = intervals.around_starts(*reach) if reach else intervals
    with open_track(track) as reader:
        label = _label_of_sites(reader)
        threshold = _threshold(track, label, model, fpr, min_prob)
        placed = _place(wanted, reader, label, circular)
        totals = region_totals(reader, placed.stretches, threshold or 0, threads).joined(placed.owners, len(wanted))
        if plot or plot_data:
            from mus4mc.analysis.profile import ProfileBin, profile_around_starts

            windows = intervals.around_starts(*profile_reach)
            placed_windows = placed if reach else _place(windows, reader, label, circular)
            profile = profile_around_starts(reader, windows, placed_windows, profile_reach, threshold, threads)
            if plot:
                draw_profile(profile, plot)
            if plot_data:
                write_table(plot_data, ProfileBin._fields, profile.bins)
    summaries = _summaries(wanted, placed, totals, threshold is not None)
    if output:
        write_table(output, RegionSummary._fields, summaries)
    return summaries
