"""Find the methylated motifs among called and uncalled windows.

One motif at a time, on the sites that no motif explains yet:

1. Seed: take the word, of three bases by the C and three anywhere, that the calls are richest in.
2. Descend: add single bases for as long as they raise the call rate. This overshoots on purpose, to
   end inside one motif, and not across two that look alike.
3. Climb: change one letter at a time, for as long as the likelihood gains more than the letters cost.
   A letter may widen only to sites that are methylated throughout. CCGG cannot take in CCCG for the
   sake of the few of its sites that belong to another motif.

Then each motif climbs again on the sites that the others leave, and goes if they leave it too few. If that
changes any of them, the search resumes.
"""

import numpy as np

from mus4mc import defaults
from mus4mc.analysis.motif_counts import CallCounts, Numbers, WindowBits
from mus4mc.analysis.motif_letters import ANY_BASE, BASES_OF_LETTER, IUPAC, Motif, Pattern
from mus4mc.analysis.motif_seeds import Seeds
from mus4mc.sequence.bases import FLANK, C, Codes

# A motif needs one call in fifty, but never more than 20 calls or fewer than 8.
_LEAST_SHARE_OF_CALLS, _LEAST_CALLS = 0.02, (8, 20)

# Evidence and costs are natural logarithms of likelihood ratios. A letter is one choice of about 600, and
# enzymes have letters for one base more often than letters for two or three.
_COST_BY_BASES_ALLOWED = np.array([0, 7, 8, 9, 0])
_COST_OF_LETTER = _COST_BY_BASES_ALLOWED[BASES_OF_LETTER.sum(axis=1)]
_LEAST_EVIDENCE = 15  # for a motif, after the cost of its letters
_LEAST_EVIDENCE_TO_DESCEND = 8
_LEAST_EVIDENCE_TO_PEEL = 3
_FEWEST_EXPECTED_CALLS = 8  # below this, a lack of calls may be chance
_MOST_FAILED_SEEDS = 8
_MOST_ROUNDS = 4
_MOST_HIDDEN_MOTIFS = 3
_BARE_C = Motif("C", 1).pattern


def _with_letter(pattern: Pattern, column: int, letter: int) -> Pattern:
    changed = pattern.copy()
    changed[column] = letter
    return changed


class _Search:
    def __init__(self, called: Codes, uncalled: Codes, uncalled_weight: float, min_fraction: float) -> None:
        self._called, self._uncalled, self._uncalled_weight = WindowBits(called), WindowBits(uncalled), uncalled_weight
        self._least_calls = np.clip(_LEAST_SHARE_OF_CALLS * len(called), *_LEAST_CALLS)
        self._min_fraction = min_fraction
        self.set_aside([])

    def set_aside(self, patterns: list[Pattern]) -> None:
        """Work on the sites that these patterns do not explain."""
        self._called.set_aside(patterns)
        self._uncalled.set_aside(patterns)
        self._unexplained = self._count(_BARE_C)[0]

    def _count(self, pattern: Pattern) -> tuple[CallCounts, CallCounts]:
        """Return the pattern's counts, and the (41, 4) counts with each base put in each column."""
        calls = self._called.count_by_base(pattern).astype(float)
        by_base = CallCounts(calls, calls + self._uncalled_weight * self._uncalled.count_by_base(pattern))
        return by_base.at(FLANK, C), by_base

    def _evidence(self, inside: CallCounts) -> Numbers:
        """Return how much better two call rates, inside a pattern and outside, fit than one for all."""
        whole = self._unexplained
        outside = whole.without(inside)
        split = inside.log_likelihood(inside.rate) + outside.log_likelihood(outside.rate)
        return np.where(inside.rate > whole.rate, split - whole.log_likelihood(whole.rate), 0)

    def _richest_base(self, pattern: Pattern, total: CallCounts, by_base: CallCounts) -> tuple[int, int, float]:
        """Return the column and base, of those that the pattern allows, that best raise its rate; and the evidence."""
        evidence = by_base.evidence_over(total.rate) * BASES_OF_LETTER[pattern]
        column, base = divmod(int(evidence.argmax()), 4)
        return column, base, float(evidence[column, base])

    def descend(self, pattern: Pattern) -> Pattern:
        while True:
            column, base, evidence = self._richest_base(pattern, *self._count(pattern))
            if evidence < _LEAST_EVIDENCE_TO_DESCEND:
                return pattern
            pattern = _with_letter(pattern, column, 1 << base)

    def _is_methylated_throughout(self, pattern: Pattern) -> bool:
        """Peel off the parts that are richest in calls. If the rest has next to none, those were other motifs."""
        whole, by_base = self._count(pattern)
        rest = whole
        next_to_none = np.clip(2 * self._unexplained.rate, whole.rate / 8, whole.rate / 3)  # false calls fall anywhere
        for _ in range(_MOST_HIDDEN_MOTIFS):
            column, base, evidence = self._richest_base(pattern, rest, by_base)
            if evidence < _LEAST_EVIDENCE_TO_PEEL:
                return True
            pattern = _with_letter(pattern, column, pattern[column] & ~(1 << base))
            rest, by_base = self._count(pattern)
            if rest.sites * whole.rate < _FEWEST_EXPECTED_CALLS:
                return True
            if rest.rate < next_to_none:
                return False
        return True

    def _may_become(self, pattern: Pattern, column: int, letter: int, total: CallCounts, by_base: CallCounts) -> bool:
        """Say whether the sites that this letter would add are methylated as the pattern's own are."""
        is_degenerate = BASES_OF_LETTER[pattern[column]].sum() > 1
        for base in np.flatnonzero(BASES_OF_LETTER[letter & ~pattern[column]]).tolist():
            added = by_base.at(column, base)
            if added.sites * total.rate < _FEWEST_EXPECTED_CALLS:
                continue
            # An instrument misses sites beside some bases. So N, the likeliest letter, needs less support.
            share_of_rate = added.rate / total.rate
            if share_of_rate < (0.1 if letter == ANY_BASE else 0.25):
                return False
            needs_no_check = letter == ANY_BASE and is_degenerate and share_of_rate > 0.4
            if not needs_no_check and not self._is_methylated_throughout(_with_letter(pattern, column, 1 << base)):
                return False
        return True

    def _best_change(self, pattern: Pattern) -> Pattern | None:
        """Return the pattern with the one change of letter that gains most, or None if none gains."""
        total, by_base = self._count(pattern)
        if total.rate < self._min_fraction / 4:  # it will never be a motif, and wide patterns are slow to count
            return None
        extra_cost = _COST_OF_LETTER - _COST_OF_LETTER[pattern, None]
        evidence = self._evidence(by_base.by_letter())
        gains = evidence - evidence[np.arange(len(pattern)), pattern, None] - extra_cost
        gains[FLANK] = gains[:, 0] = 0  # the C stays, and every letter allows some base
        best_first = np.argsort(-gains, axis=None)
        for change in best_first[: (gains > 1e-6).sum()].tolist():
            column, letter = divmod(change, len(IUPAC))
            if self._may_become(pattern, column, letter, total, by_base):
                return _with_letter(pattern, column, letter)
        return None

    def climb(self, pattern: Pattern) -> Pattern:
        while (changed := self._best_change(pattern)) is not None:
            pattern = changed
        return pattern

    def prune(self, pattern: Pattern) -> Pattern:
        """Take from a letter any base that later changes have left with an unmethylated part."""
        for column, base in np.argwhere(BASES_OF_LETTER[pattern]).tolist():
            other_bases = pattern[column] & ~(1 << base)
            is_degenerate = other_bases and pattern[column] != ANY_BASE
            if is_degenerate and not self._is_methylated_throughout(_with_letter(pattern, column, 1 << base)):
                return _with_letter(pattern, column, other_bases)
        return pattern

    def stands_out(self, pattern: Pattern) -> bool:
        """Say whether the pattern has more calls than chance would give, however small its share of sites."""
        evidence = self._evidence(self._count(pattern)[0])
        return bool(evidence - _COST_OF_LETTER[pattern].sum() >= _LEAST_EVIDENCE)

    def is_motif(self, pattern: Pattern) -> bool:
        total = self._count(pattern)[0]
        return bool(total.calls >= self._least_calls and total.rate >= self._min_fraction and self.stands_out(pattern))


def _extended(search: _Search, seeds: Seeds, patterns: list[Pattern]) -> list[Pattern]:
    """Return these patterns, and those that are found on the sites that they leave."""
    patterns = list(patterns)
    search.set_aside(patterns)
    seeds.restart(patterns)
    failures = 0
    while failures < _MOST_FAILED_SEEDS and (seed := seeds.best()) is not None:
        core = search.descend(seed)
        pattern = search.climb(core)
        if search.is_motif(pattern):
            patterns.append(pattern)
            search.set_aside(patterns)
            seeds.discard(pattern)
            failures = 0
        else:
            seeds.discard(core)
            if search.stands_out(pattern):  # an instrument's bias, say, to which every next seed would lead
                seeds.discard(pattern)
            failures += 1
    return patterns


def _refined(search: _Search, patterns: list[Pattern]) -> list[Pattern]:
    """Let each pattern climb on the sites that the others leave, the last found first."""
    patterns = list(patterns)
    for index in reversed(range(len(patterns))):
        search.set_aside(patterns[:index] + patterns[index + 1 :])
        patterns[index] = search.climb(search.prune(patterns[index]))
        if not search.is_motif(patterns[index]):
            del patterns[index]
    return patterns


def find_motifs(
    called: Codes, uncalled: Codes, uncalled_weight: float = 1, min_fraction: float = defaults.MIN_MOTIF_FRACTION
) -> list[Motif]:
    """Return the methylated motifs, given two (n, 41) arrays of windows.

    Where `uncalled` is a sample, each of its windows stands for `uncalled_weight` sites.
    """
    if not len(called) or not len(uncalled):
        return []
    search, seeds = _Search(called, uncalled, uncalled_weight, min_fraction), Seeds(called, uncalled)
    patterns: list[Pattern] = []
    for _ in range(_MOST_ROUNDS):
        found = _extended(search, seeds, patterns)
        patterns = _refined(search, found)
        if np.array_equal(patterns, found):
            break
    return [Motif.from_pattern(pattern) for pattern in patterns]
