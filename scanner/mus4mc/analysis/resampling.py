"""95% intervals for a ratio of two sums over regions, by the jackknife.

Calls cluster, so sites are not independent: the uncertainty comes from how the ratio moves as each region is left
out in turn. Arrays here have a row for each region, or for each group of neighbouring regions.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from mus4mc.sequence.bases import Positions

GROUPS = 200  # enough to know a variance within a tenth, and few enough to count them all in memory
_UPPER_TAIL = 0.975
_NORMAL_QUANTILE = NormalDist().inv_cdf(_UPPER_TAIL)

Sums = NDArray[np.number]


def group_neighbours(regions: int) -> Positions:
    """Return the group of each of this many regions in genome order. Up to `GROUPS` regions have one each."""
    return np.arange(regions) * min(regions, GROUPS) // regions


def _margin(numerators: Sums, denominators: Sums) -> float:
    """Return half the width of the plain interval: Student's t times the jackknife's standard error."""
    filled = denominators > 0
    numerators, denominators = numerators[filled], denominators[filled]
    freedom = len(denominators) - 1
    if freedom < 1:
        return np.inf
    ratios_without_one = (numerators.sum() - numerators) / (denominators.sum() - denominators)
    standard_error = np.sqrt(freedom * ratios_without_one.var())
    return float(stdtrit(freedom, _UPPER_TAIL) * standard_error)


def mean_interval(totals: Sums, sites: Sums) -> tuple[float, float]:
    """Return the bounds of `totals.sum() / sites.sum()`. They are infinite unless two rows have sites."""
    mean, margin = float(totals.sum() / sites.sum()), _margin(totals, sites)
    return mean - margin, mean + margin


def rate_interval(calls: Sums, exposures: Sums) -> tuple[float, float]:
    """Return the bounds of `calls.sum() / exposures.sum()`. They are 0 and infinity unless two rows are exposed.

    With few calls the plain interval is too short, above all upwards. This is the score interval of a Poisson
    count, widened by as much as the jackknife finds the calls clustered. With many calls the two agree.
    """
    count, exposure = float(calls.sum()), float(exposures.sum())
    margin = _margin(calls, exposures) * exposure
    if np.isinf(margin):
        return 0.0, np.inf
    # The bounds are the means for which (count - mean) ** 2 equals spread * mean.
    spread = max(margin**2 / max(count, 1), _NORMAL_QUANTILE**2)
    upper = count + spread / 2 + (spread * count + spread**2 / 4) ** 0.5
    lower = count**2 / upper
    return lower / exposure, upper / exposure
