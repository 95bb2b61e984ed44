"""Draw the profile of a track around the starts of regions."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mus4mc.errors import UsageError
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import write_whole

_BINS = 80


def image_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".png", ".svg", ".pdf"):
        raise UsageError(f"{path}: unknown extension; use .png, .svg or .pdf")
    return suffix[1:]


def draw_profile(sums: NDArray[np.float64], upstream: int, regions: int, with_calls: bool, path: PathLike) -> None:
    """`sums` has the sites, summed scores and calls at each base, from `upstream` before the start."""
    width = -(-sums.shape[1] // _BINS)
    firsts = np.arange(0, sums.shape[1], width)
    sites, scores, calls = np.add.reduceat(sums, firsts, axis=1)
    curves = {"mean probability": scores, **({"calls per site": calls} if with_calls else {})}
    figure = Figure(figsize=(7, 1 + 2.2 * len(curves)), layout="constrained")
    panels = figure.subplots(len(curves), sharex=True, squeeze=False)[:, 0]
    for axes, (label, totals) in zip(panels, curves.items(), strict=True):
        axes.plot(firsts - upstream + width / 2, totals / np.where(sites, sites, np.nan))
        axes.axvline(0, color="grey", linewidth=0.8)
        axes.set_ylabel(label)
    panels[0].set_title(f"{regions:,} regions")
    panels[-1].set_xlabel("bases from the start, 5' to 3'")
    image = io.BytesIO()
    figure.savefig(image, format=image_format(path), dpi=130)
    write_whole(path, image.getvalue())
