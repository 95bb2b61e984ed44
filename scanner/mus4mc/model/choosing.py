"""Choose the model for a genome."""

from mus4mc import defaults
from mus4mc.inputs.genome import Genome
from mus4mc.io.paths import PathLike
from mus4mc.model.loading import Model, load_model


def model_for(genome: Genome, model: PathLike | Model | None) -> Model:
    """Return the named model, or else the default one."""
    return load_model(defaults.MODEL if model is None else model)
