"""What the genome's bases say of a file of calls."""

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.inputs.call_formats import FORMATS
from mus4mc.inputs.genome import Genome
from mus4mc.io.paths import PathLike
from mus4mc.sequence.bases import AMBIGUOUS, CODE_OF_BYTE, FLANK, C, Codes, G, Positions
from mus4mc.sequence.stretches import Stretches, split_key

Signs = NDArray[np.int8]

_ENOUGH_ON_C = 0.9
_CALLS_AT_ONCE = 1 << 17
_SAMPLED_CALLS = 2000
_CONSERVED = 0.95  # the share of sites that have a motif's base, allowing for errors in the assembly
_FEWEST_CROWDED, _CROWDED = 200, 0.8


def _bases_around(genome: Genome, keys: Positions, reach: int) -> Codes:
    """Return an (n, 2 * reach + 1) array of the plus strand's codes."""
    parts = []
    for at in range(0, len(keys), _CALLS_AT_ONCE):
        contigs, positions = split_key(keys[at : at + _CALLS_AT_ONCE])
        letters, _ = genome.fetch_letters(Stretches(contigs, positions, positions + 1).widened(reach))
        parts.append(CODE_OF_BYTE[letters])
    return np.concatenate(parts).reshape(-1, 2 * reach + 1)


def _sample(keys: Positions) -> Positions:
    return keys[:: len(keys) // _SAMPLED_CALLS + 1]


def on_cytosines(path: PathLike, genome: Genome, keys: Positions, signs: Signs) -> NDArray[np.bool_]:
    """Tell which calls are a C on their strand. If too few are, raise with the likely cause."""
    around = _bases_around(genome, keys, 1)

    def on_c(shift: int, strands: Signs) -> NDArray[np.bool_]:
        bases = around[:, 1 + shift]
        return (bases == C) & (strands >= 0) | (bases == G) & (strands <= 0)

    if (share := on_c(0, signs).mean()) >= _ENOUGH_ON_C:
        return on_c(0, signs)
    explanations = {
        "they are off by one, and belong one base to the left: are one-based positions written as BED?": (-1, signs),
        "they are off by one, and belong one base to the right: was one subtracted twice?": (1, signs),
        "their strands are missing or swapped": (0, 0 * signs),
    }
    fitting = (text for text, trial in explanations.items() if on_c(*trial).mean() >= _ENOUGH_ON_C)
    cause = next(fitting, f"no off-by-one explains it, so {genome.source} is probably the wrong assembly")
    raise Mus4mcError(f"{path}: only {share:.0%} of the calls are a C on their strand; {cause}")


def refuse_every_cytosine(path: PathLike, genome: Genome, keys: Positions) -> None:
    """A bedMethyl cut to six columns, or a scan's whole track, looks like a list of calls. `keys` are sorted."""
    sample = _sample(keys)
    around = _bases_around(genome, sample, FLANK)
    neighbours = (sample[:, None] + np.arange(-FLANK, FLANK + 1))[(around == C) | (around == G)]
    is_listed = keys[np.searchsorted(keys, neighbours).clip(max=len(keys) - 1)] == neighbours
    if len(keys) >= _FEWEST_CROWDED and is_listed.mean() > _CROWDED:
        raise Mus4mcError(f"{path} lists {is_listed.mean():.0%} of the cytosines, so not only calls; {FORMATS}")


def distance_to_partner(path: PathLike, genome: Genome, keys: Positions) -> int | None:
    """For rows of `modkit pileup --combine-strands`, return how far the minus strand's C is from the listed one.

    The file does not name its motif. But the motif is a palindrome, so the bases that all rows share are a mirror
    image of their complements, and the partner is the mirror image of the C. Return None if the rows are not all on
    the plus strand's C, and so were not combined.
    """
    around = _bases_around(genome, _sample(keys), FLANK)
    shares = np.array([(around == code).mean(axis=0) for code in range(AMBIGUOUS)])
    shares /= np.maximum(shares.sum(axis=0), 1e-9)  # past a contig's end there is no base to disagree
    if shares[C, FLANK] < _ENOUGH_ON_C:
        return None
    codes, columns = np.nonzero(shares >= _CONSERVED)
    shared = dict(zip((columns - FLANK).tolist(), codes.tolist(), strict=True))
    mirrored = {
        distance: sum(shared.get(distance - offset) == 3 - code for offset, code in shared.items())
        for distance, code in shared.items()
        if code == G
    }
    most = max(mirrored.values(), default=0)
    best = [distance for distance, count in mirrored.items() if count == most]
    if len(best) != 1 or 2 * most <= len(shared):
        raise Mus4mcError(
            f"{path}: its rows have no strand, and share no palindromic motif that shows the other strand's C; "
            "run `modkit pileup` without --combine-strands"
        )
    return best[0]
