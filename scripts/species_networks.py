"""Train the five species' table networks.

Teachers learn the three species with many sites together. For the two with few sites they are then fine-tuned.
Each species' table network is distilled from its teachers.
"""

from dataclasses import replace
from math import ceil

import numpy as np
import torch
from species_data import Species

from mus4mc.sequence.bases import Codes
from mus4mc_export.networks import Recipe
from mus4mc_export.networks.table import Tables
from mus4mc_export.networks.teacher import Teacher
from mus4mc_export.training.distillation import distil
from mus4mc_export.training.fitting import fit_together
from mus4mc_export.training.priors import mutate

WITH_MANY_SITES = ("worm", "fly", "arabidopsis")
WITH_FEW_SITES = ("yeast", "ecoli")
TEACHERS = 4

# Recipes were chosen on fold 1, or with few sites on folds 1 to 3, so no figure is from those.
VALIDATION_FOLD = (0,)
CROSS_VALIDATION_FOLDS: list[tuple[int, ...]] = [(0, 4), (5, 6), (7, 8, 9)]

_TEACHER_STEPS = 3500
_TEACHER_RECIPE = Recipe(epochs=0, batch=512, rate=1e-2, weight_decay=0.25, mutation=(0, 0.2))
_TUNING_STEPS = 300
_TUNING_RECIPE = Recipe(epochs=0, batch=256, rate=0, weight_decay=0.1, mutation=(0, 0.4))
_TUNING_RATES = {"yeast": 1.5e-3, "ecoli": 4e-4}  # yeast's sites are the least like the others'
_DISTILLED_PER_CLASS = {"many": 400_000, "few": 200_000}
_DISTILLED_MUTATION = 0.15, 0.15


def _classes(species: Species, held_out: tuple[int, ...]) -> tuple[Codes, Codes]:
    return species.sites.outside(held_out), species.background.outside(held_out)


def train_teacher(with_many_sites: list[Species], seed: int, effort: float) -> Teacher:
    torch.manual_seed(seed)
    teacher = Teacher(len(with_many_sites))
    classes = [_classes(species, VALIDATION_FOLD) for species in with_many_sites]
    fit_together(teacher, classes, ceil(effort * _TEACHER_STEPS), _TEACHER_RECIPE, seed)
    return teacher


def train_tables(
    teachers: list[Teacher], species: Species, held_out: tuple[int, ...], seed: int, effort: float
) -> Tables:
    """Return the species' tables, which have learned nothing from the folds that are held out."""
    torch.manual_seed(seed)
    sites, background = _classes(species, held_out)
    if species.name in WITH_MANY_SITES:
        members = [teacher.for_species(WITH_MANY_SITES.index(species.name)) for teacher in teachers]
    else:
        members = [teacher.for_species(None) for teacher in teachers]
        recipe = replace(_TUNING_RECIPE, rate=_TUNING_RATES[species.name])
        for number, member in enumerate(members):
            fit_together(member, [(sites, background)], ceil(effort * _TUNING_STEPS), recipe, seed + number)

    # Background alone has too few windows with high scores to learn those from, so half are mutated sites.
    count = ceil(effort * _DISTILLED_PER_CLASS["many" if species.name in WITH_MANY_SITES else "few"])
    rng = np.random.default_rng(seed)
    like_sites = mutate(rng.choice(sites, count), _DISTILLED_MUTATION, rng)
    return distil(members, np.concatenate([like_sites, background[:count]]), seed)
