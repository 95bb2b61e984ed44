"""What every engine offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Generic, TypeVar

import numpy as np

from mus4mc.model.card import Thousandths
from mus4mc.model.rounding import to_thousandths
from mus4mc.model.stages import Floats
from mus4mc.sequence.bases import Codes, Positions, lay_end_to_end

Item = TypeVar("Item")
WHOLE_CHUNK = 1 << 30


class Engine(ABC):
    """Scores windows. Any number of threads may use one engine at once."""

    batch: int = WHOLE_CHUNK  # the most windows between two chances to report progress or to stop

    @abstractmethod
    def probabilities(self, codes: Codes, starts: Positions) -> Floats:
        """Score the windows `codes[start : start + 41]`, which hold only A, G, C and T."""

    def score_windows(self, windows: Codes) -> Floats:
        return self.probabilities(*lay_end_to_end(windows))

    def score(self, codes: Codes, starts: Positions, tick: Callable[[int], None] | None = None) -> Thousandths:
        """Return rounded scores, and call `tick` with the size of each finished batch."""
        scores = np.empty(len(starts), np.uint16)
        for at in range(0, len(starts), self.batch):
            part = starts[at : at + self.batch]
            scores[at : at + self.batch] = to_thousandths(self.probabilities(codes, part))
            if tick:
                tick(len(part))
        return scores


class Pool(Generic[Item]):
    """Things that serve one thread at a time, such as a GPU stream with its buffers."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.items = list(items)
        self._free: SimpleQueue[Item] = SimpleQueue()
        for item in self.items:
            self._free.put(item)

    @contextmanager
    def borrow(self) -> Iterator[Item]:
        item = self._free.get()
        try:
            yield item
        finally:
            self._free.put(item)
