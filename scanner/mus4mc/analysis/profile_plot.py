"""Draw the profile of a track around the starts of regions."""

import numpy as np

from mus4mc.analysis.figures import COLOUR, GREY, figure_saved_to
from mus4mc.analysis.profile import Profile
from mus4mc.io.paths import PathLike

_WIDTH, _FRAME_HEIGHT, _PANEL_HEIGHT = 5, 0.6, 1.6  # inches
_WHOLE_RANGE = 1  # an interval from 0 to 1 says only that one region has sites there


def draw_profile(profile: Profile, path: PathLike) -> None:
    """Draw the mean probability, and the calls per site where they are known, each with its 95% band."""
    bins, regions = profile
    middles = [(row.start + row.end) / 2 for row in bins]
    curves = {"Mean probability": [(row.mean, row.mean_low, row.mean_high) for row in bins]}
    if bins[0].calls is not None:
        curves["Calls per site"] = [
            (row.calls_per_site, row.calls_per_site_low, row.calls_per_site_high) for row in bins
        ]
    with figure_saved_to(path, _WIDTH, _FRAME_HEIGHT + _PANEL_HEIGHT * len(curves)) as figure:
        panels = figure.subplots(len(curves), sharex=True, squeeze=False)[:, 0]
        for axes, (label, points) in zip(panels, curves.items(), strict=True):
            values, lows, highs = np.array(points, float).T
            bounded = highs - lows < _WHOLE_RANGE
            axes.fill_between(middles, lows, highs, where=bounded.tolist(), color=COLOUR, alpha=0.25, linewidth=0)
            axes.plot(middles, values, color=COLOUR, linewidth=1.2)
            axes.axvline(0, color=GREY, linewidth=0.8)
            axes.set_ylabel(label)
        panels[0].set_title(f"{regions:,} regions; the band is the 95% interval of each bin", loc="left", color=GREY)
        panels[-1].set_xlim(bins[0].start, bins[-1].end)
        panels[-1].set_xlabel("Bases from the regions' 5' end")
        figure.align_ylabels()
