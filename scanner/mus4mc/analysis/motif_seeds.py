"""Where the search for a motif starts: the short words that the calls are richest in."""

import numpy as np
from numpy.typing import NDArray

from mus4mc.analysis.motif_counts import CallCounts
from mus4mc.analysis.motif_letters import Motif, Pattern
from mus4mc.sequence.bases import AMBIGUOUS, FLANK, WINDOW, Codes

_MOST_WINDOWS = 150_000
_LEAST_EVIDENCE = 12  # a log likelihood ratio that the best of all words reaches by chance

# A word is three bases beside the C, alone or with three more anywhere, as in a bipartite motif.
_FLANK_COLUMNS = [column for column in range(WINDOW) if column != FLANK]
_TRIPLES = [tuple(_FLANK_COLUMNS[first : first + 3]) for first in range(len(_FLANK_COLUMNS) - 2)]
_BESIDE_C = _TRIPLES[FLANK - 3 : FLANK + 1]
_SHAPES = [[near] for near in _BESIDE_C]
_SHAPES += [[near, other] for near in _BESIDE_C for other in _TRIPLES if not set(near) & set(other)]


def _sample(windows: Codes) -> Codes:
    """Return evenly spread windows with no ambiguous base."""
    step = -(-len(windows) // _MOST_WINDOWS)
    spread = windows[::step]
    return spread[(spread < AMBIGUOUS).all(axis=1)]


def _count_words(windows: Codes) -> NDArray[np.int64]:
    """Return (shapes, 4096): how many windows have each word in each shape, first base highest."""
    columns = np.ascontiguousarray(windows.T, np.uint16)
    triples: dict[tuple[int, ...], NDArray[np.uint16]] = {
        (a, b, c): 16 * columns[a] + 4 * columns[b] + columns[c] for a, b, c in _TRIPLES
    }
    counts = []
    for near, *others in _SHAPES:
        words = 64 * triples[near] + triples[others[0]] if others else triples[near]
        counts.append(np.bincount(words, minlength=4**6))
    return np.array(counts)


class Seeds:
    def __init__(self, called: Codes, uncalled: Codes) -> None:
        self._called = self._all_called = _sample(called)
        background = _sample(uncalled)
        self._uncalled_counts, self._uncalled_total = _count_words(background), len(background)

    def restart(self, patterns: list[Pattern]) -> None:
        """Take seeds from all the calls but those that match these patterns."""
        self._called = self._all_called
        for pattern in patterns:
            self.discard(pattern)

    def discard(self, pattern: Pattern) -> None:
        """Take no more seeds from the calls that match this pattern."""
        self._called = self._called[~Motif.from_pattern(pattern).matches(self._called)]

    def best(self) -> Pattern | None:
        """Return the word that stands out most, or None if none does."""
        counts = _count_words(self._called)
        shapes, words = np.nonzero(counts > 1)
        if not len(words):
            return None
        calls = counts[shapes, words].astype(float)
        overall_rate = len(self._called) / (len(self._called) + self._uncalled_total)
        evidence = CallCounts(calls, calls + self._uncalled_counts[shapes, words]).evidence_over(overall_rate)
        best = evidence.argmax()
        if evidence[best] < _LEAST_EVIDENCE:
            return None
        columns = [column for triple in _SHAPES[shapes[best]] for column in triple]
        bases = np.unravel_index(words[best], [4] * len(columns))
        pattern = Motif("C", 1).pattern
        pattern[columns] = 1 << np.array(bases)
        return pattern
