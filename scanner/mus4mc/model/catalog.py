"""Where a model's file is. Kept apart from `loading`, since a merge has no use for ONNX Runtime."""

import hashlib
from pathlib import Path

from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike

SPECIES = ("mouse", "worm", "fly", "arabidopsis", "yeast", "ecoli")  # each has a model of its name
SPECIES_OF = {name: name for name in SPECIES} | {"mus4mcpred": "mouse", "multiscale": "mouse"}
BUNDLED = (*SPECIES_OF, "deep5hmc")
BUNDLED_FOLDER = Path(__file__).parent / "bundled"
COMPOSITIONS_FILE = "compositions.json"  # there: the 4-mer frequencies of each species

# Saved plans and summaries hold these SHA-256 digests, so the files stay in format 1, with no checksum of their own.
FORMAT_1_DIGESTS = {
    "mouse": "b712a261eb9cb87db8d99c3f9219956bc911b5b0ccd36e71311928911cb95f03",
    "mus4mcpred": "7cd6b9d72c0b84e3c919eaeca1507cb71b5c3efb0fa3e76f5d4b49b17b0b7f5f",
    "multiscale": "91d794c22c5117b4bd54b1e876ab9c59a0fc7d4df452095fcdfb316cc8ccd5b1",
}


def find_model(model: PathLike) -> tuple[str, Path]:
    """Return a name that finds the model from any working directory, and its path."""
    path = BUNDLED_FOLDER / f"{model}.onnx" if model in BUNDLED else Path(model).absolute()
    if not path.is_file():
        raise Mus4mcError(f"{model} is neither a file nor a bundled model ({', '.join(BUNDLED)})")
    return str(model if model in BUNDLED else path), path


def digest_of(path: Path) -> str:
    """Return the SHA-256 of a model file, without opening it as a model."""
    return hashlib.sha256(path.read_bytes()).hexdigest()
