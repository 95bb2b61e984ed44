"""Choose the model for a genome, by its composition."""

import json
import logging

import numpy as np

from mus4mc import defaults
from mus4mc.errors import Mus4mcError
from mus4mc.inputs.genome import Genome
from mus4mc.io.paths import PathLike
from mus4mc.model.catalog import BUNDLED_FOLDER, COMPOSITIONS_FILE, SPECIES, SPECIES_OF
from mus4mc.model.loading import Model, load_model
from mus4mc.sequence.composition import SAMPLE_BASES, Composition, composition_of, distance

log = logging.getLogger(__name__)

FEWEST_BASES = 100_000  # less sequence says too little about its species
MATCHED = "matched by composition"
TOO_SHORT = "by default: too little sequence to match"

# How far a full sample may lie from each species. Genomes differ in how much they vary along their length.
_TOLERANCES = {"mouse": 0.16, "worm": 0.20, "fly": 0.125, "arabidopsis": 0.135, "yeast": 0.08, "ecoli": 0.09}
_TRAINED_TOLERANCE = 0.16


def _tolerance_factor(composition: Composition) -> float:
    """Less sequence strays further from its species. The power suits real stretches of all six."""
    return float((SAMPLE_BASES / composition.bases) ** 0.25)


def matching_species(composition: Composition) -> str | None:
    """Return the name of the nearest bundled species' model, if it is near enough."""
    references = json.loads((BUNDLED_FOLDER / COMPOSITIONS_FILE).read_bytes())
    distances = {name: distance(composition.frequencies, np.array(theirs)) for name, theirs in references.items()}
    nearest = min(distances, key=distances.__getitem__)
    return nearest if distances[nearest] <= _TOLERANCES[nearest] * _tolerance_factor(composition) else None


def _note_a_misfit(model: Model, genome: Genome) -> None:
    if model.name not in SPECIES_OF and model.card.composition is None:
        return
    composition = composition_of(genome)
    if composition.bases < FEWEST_BASES:
        return
    species = matching_species(composition)
    if model.name in SPECIES_OF:
        fits = species == SPECIES_OF[model.name]
    else:
        apart = distance(composition.frequencies, np.array(model.card.composition))
        fits = apart <= _TRAINED_TOLERANCE * _tolerance_factor(composition)
    if not fits:
        log.warning(
            "%s differs in composition from the genome that %s was trained on, so the scores may mean little%s",
            genome.source.name,
            model.name,
            f"; it matches --model {species}" if species else "",
        )


def model_for(genome: Genome, model: PathLike | Model | None) -> Model:
    """Return the named model, or else the bundled one that the genome matches. Its `chosen` says which."""
    if model is not None:
        named = load_model(model)
        _note_a_misfit(named, genome)
        return named

    composition = composition_of(genome)
    if composition.bases < FEWEST_BASES:
        return load_model(defaults.MODEL).chosen_as(TOO_SHORT)
    if (species := matching_species(composition)) is None:
        raise Mus4mcError(
            f"{genome.source.name} matches no bundled model by composition ({', '.join(SPECIES)}), and another "
            "species' model can be no better than chance; make one with `mus4mc train`, or name one with --model"
        )
    log.info("using the %s model, %s", species, MATCHED)
    return load_model(species).chosen_as(MATCHED)
