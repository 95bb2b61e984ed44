"""Make and save figures in one style, sized for a journal's page."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import style
from matplotlib.figure import Figure

from mus4mc.errors import UsageError
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import write_whole

COLOUR, GREY = "#0072b2", "#666666"
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 300,
    # Text stays editable text, and a $ in a user's name is no formula.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.parse_math": False,
}


def image_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".png", ".svg", ".pdf"):
        raise UsageError(f"{path}: unknown extension; use .png, .svg or .pdf")
    return suffix[1:]


@contextmanager
def figure_saved_to(path: PathLike, width: float, height: float) -> Iterator[Figure]:
    """Yield an empty figure of this many inches, and save it when it has been drawn."""
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        image = io.BytesIO()
        figure.savefig(image, format=image_format(path))
    write_whole(path, image.getvalue())
