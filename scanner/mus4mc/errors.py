"""The failures that users can act on. Each message is one line that names the cause."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice


class Mus4mcError(Exception):
    """Bad input or a missing resource, as opposed to a bug."""


class UsageError(Mus4mcError):
    """Options that are invalid or contradict each other."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise Mus4mcError(
            f"{error.name} is not installed; run `pip install '.[{extra}]'` in the mus4mc folder"
        ) from error


def quote_first(names: Iterable[str], limit: int = 3) -> str:
    """Quote the first few names for a message."""
    shown = [repr(name) for name in islice(names, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")
