"""Check the options that put a window around each region's start in the region's place."""

from typing import NamedTuple

from mus4mc.errors import UsageError

_LONGEST_WINDOW = 2**32


class Reach(NamedTuple):
    upstream: int
    downstream: int


def promoter_reach(upstream: int | None, downstream: int | None) -> Reach | None:
    """Return None if neither is given. One that is given alone makes the other 0."""
    if upstream is None and downstream is None:
        return None
    reach = Reach(upstream or 0, downstream or 0)
    if min(reach) < 0 or not 0 < sum(reach) <= _LONGEST_WINDOW:
        raise UsageError("--upstream and --downstream must not be negative, and must span from 1 base to 4 Gb")
    return reach
