"""Draw the rows of `enrich`: call rates on the left, and a forest plot of the ratios on the right."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from mus4mc.analysis.figures import COLOUR, GREY, figure_saved_to
from mus4mc.io.paths import PathLike

if TYPE_CHECKING:
    from mus4mc.analysis.enrich import Enrichment

_PAGE_WIDTH, _FRAME_HEIGHT, _LINE_HEIGHT = 7, 0.95, 0.16  # inches
_NAME_WIDTH = 26  # letters
_BAR = 0.34  # of a row's height
_LEAST_FOLD = 1.25  # the ratio's axis spans at least this much each way, so that noise does not look large
_MARGIN = 0.08  # of the axis, beyond the outermost bound


def _label(row: "Enrichment") -> str:
    name = row.set.encode(errors="replace").decode()
    return f"{textwrap.fill(name, _NAME_WIDTH)}\n{row.regions:,} region{'' if row.regions == 1 else 's'}"


def _draw_rates(axes: Axes, rows: Sequence["Enrichment"], genome_rate: float) -> None:
    places = np.arange(len(rows))
    sites = np.array([max(row.sites, 1) for row in rows])
    observed, expected = np.array([(row.calls, row.expected) for row in rows]).T
    axes.barh(places - _BAR / 2, 100 * observed / sites, _BAR, color=COLOUR, label="observed")
    axes.barh(places + _BAR / 2, 100 * expected / sites, _BAR, color="#bbbbbb", label="expected from GC and CpG counts")
    axes.axvline(100 * genome_rate, color="black", linewidth=0.8, linestyle=":", label="whole genome")
    axes.set_xlabel("Cytosines called (%)")
    axes.set_xlim(left=0)


def _set_ratio_axis(axes: Axes, rows: Sequence["Enrichment"]) -> tuple[float, float]:
    """Make a logarithmic axis that holds every finite bound, and return its ends."""
    figures = [value for row in rows for value in (row.ratio, row.low, row.high) if value and np.isfinite(value)]
    least, most = min(1 / _LEAST_FOLD, *figures, 1), max(_LEAST_FOLD, *figures, 1)
    margin = (most / least) ** _MARGIN
    left, right = least / margin, most * margin
    if right / left < 6:
        ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5]).tick_values(left, right))
    else:
        step = int(np.log2(right / left) // 7 + 1)
        ticks = 2.0 ** (step * np.arange(-20, 21))
    ticks = ticks[(left <= ticks) & (ticks <= right)]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(left, right)
    axes.set_xlabel("Observed / expected calls")
    return left, right


def _draw_ratios(axes: Axes, rows: Sequence["Enrichment"]) -> None:
    left, right = _set_ratio_axis(axes, rows)
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.text(1.04, 1, "Ratio (95% interval)", transform=axes.transAxes, va="bottom", weight="bold")
    for place, row in enumerate(rows):
        text = "NA"
        if row.ratio is not None and row.low is not None and row.high is not None:
            text = f"{row.ratio:.2f} ({row.low:.2f} to {row.high:.2f})".replace("inf", "∞")
            axes.hlines(place, max(row.low, left), min(row.high, right), color=COLOUR, linewidth=1.4)
            arrows_and_point = ((left, "<", row.low == 0), (right, ">", row.high > right), (row.ratio, "o", row.ratio))
            for at, marker, shown in arrows_and_point:
                if shown:
                    axes.plot(at, place, marker, color=COLOUR, markersize=4, clip_on=False)
        axes.text(1.04, place, text, transform=axes.get_yaxis_transform(), va="center")


def draw_enrichment(rows: Sequence["Enrichment"], genome_rate: float, path: PathLike) -> None:
    """`genome_rate` is the share of all sites that are called."""
    labels = [_label(row) for row in rows]
    row_height = _LINE_HEIGHT * (0.5 + max(len(label.splitlines()) for label in labels))
    with figure_saved_to(path, _PAGE_WIDTH, _FRAME_HEIGHT + row_height * len(rows)) as figure:
        rates, ratios = figure.subplots(ncols=2, sharey=True)
        _draw_rates(rates, rows, genome_rate)
        _draw_ratios(ratios, rows)
        rates.set_yticks(range(len(rows)), labels)
        rates.set_ylim(len(rows) - 0.4, -0.6)
        figure.legend(loc="outside lower center", ncols=3)
        model, threshold = Path(rows[0].model).name, rows[0].threshold
        rates.set_title(f"Model {model}, probability ≥ {threshold:g}", loc="left", color=GREY)
