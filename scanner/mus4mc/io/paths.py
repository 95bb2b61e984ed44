"""Names of files, as users give them."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]
STANDARD_STREAM = "-"


def extension(path: PathLike) -> str:
    """Return the extension in lower case, looking past a .gz."""
    return Path(str(path).lower().removesuffix(".gz")).suffix
