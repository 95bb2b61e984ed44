"""Where a model's file is. Kept apart from `loading`, since a merge has no use for ONNX Runtime."""

from pathlib import Path

from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike

BUNDLED = ("mouse", "mus4mcpred", "multiscale", "deep5hmc")
BUNDLED_FOLDER = Path(__file__).parent / "bundled"


def find_model(model: PathLike) -> tuple[str, Path]:
    """Return a name that finds the model from any working directory, and its path."""
    path = BUNDLED_FOLDER / f"{model}.onnx" if model in BUNDLED else Path(model).absolute()
    if not path.is_file():
        raise Mus4mcError(f"{model} is neither a file nor a bundled model ({', '.join(BUNDLED)})")
    return str(model if model in BUNDLED else path), path
