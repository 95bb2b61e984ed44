"""Made-up sequence with a bundled species' composition."""

import json
import random

import numpy as np

from mus4mc.model.catalog import BUNDLED_FOLDER, COMPOSITIONS_FILE
from mus4mc.sequence.bases import LETTERS


def sequence_like(species, length, seed=0):
    """A Markov chain in which each base depends on the three before it."""
    frequencies = json.loads((BUNDLED_FOLDER / COMPOSITIONS_FILE).read_text())[species]
    by_context = np.reshape(frequencies, (4, 64)).T.cumsum(axis=1).tolist()
    rng, context, letters = random.Random(seed), 0, []
    for _ in range(length):
        (base,) = rng.choices(range(4), cum_weights=by_context[context])
        context = context // 4 + 16 * base
        letters.append(LETTERS[base])
    return "".join(letters)
