"""A motif: IUPAC letters around a methylated C."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mus4mc.errors import UsageError
from mus4mc.sequence.bases import FLANK, WINDOW, Codes, Positions, lay_end_to_end

# A letter's index has a bit for each base that it allows, in the order of the base codes: A 1, G 2, C 4, T 8.
IUPAC = "-AGRCMSVTWKDYHBN"
BASES_OF_LETTER = (np.arange(len(IUPAC))[:, None] >> np.arange(4) & 1).astype(bool)
ANY_BASE = IUPAC.index("N")

Pattern = NDArray[np.int64]  # (41,): a motif laid over a window, as indexes into IUPAC


@dataclass(frozen=True)
class Motif:
    letters: str
    position: int  # of the methylated C, from 1

    def __str__(self) -> str:
        return f"{self.letters}:{self.position}"

    @property
    def marked(self) -> str:
        """The letters with the methylated C in brackets: `[C]TAG`."""
        return f"{self.letters[: self.position - 1]}[C]{self.letters[self.position :]}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `CTAG:1`. A motif with only one C needs no position."""
        letters, colon, number = (part.strip() for part in text.upper().partition(":"))
        if not letters or not set(letters) <= set(IUPAC[1:]):
            raise UsageError(f"--motif {text!r} must be IUPAC letters and the position of the C, such as CCWGG:2")
        choices = [str(index + 1) for index, letter in enumerate(letters) if letter == "C"]
        if not choices:
            raise UsageError(f"--motif {text!r} has no C")
        if not colon and len(choices) == 1:
            number = choices[0]
        if number not in choices:
            examples = " or ".join(f"{letters}:{choice}" for choice in choices)
            raise UsageError(f"--motif {text!r} must give the position of the methylated C, from 1: {examples}")
        position = int(number)
        if max(position - 1, len(letters) - position) > FLANK:
            raise UsageError(f"--motif {text!r} reaches more than {FLANK} bases from its C")
        return cls(letters, position)

    @classmethod
    def from_pattern(cls, pattern: Pattern) -> Self:
        first, last = np.flatnonzero(pattern != ANY_BASE)[[0, -1]].tolist()
        return cls("".join(IUPAC[letter] for letter in pattern[first : last + 1]), FLANK - first + 1)

    @property
    def pattern(self) -> Pattern:
        in_window = ("N" * (FLANK + 1 - self.position) + self.letters).ljust(WINDOW, "N")
        return np.array([IUPAC.index(letter) for letter in in_window])

    def matches_at(self, codes: Codes, starts: Positions) -> NDArray[np.bool_]:
        """Return, for each window that begins at `starts`, whether its C is this motif's."""
        pattern, candidates = self.pattern, np.arange(len(starts))
        for column in np.flatnonzero(pattern != ANY_BASE):
            allowed_codes = np.zeros(256, bool)  # so an ambiguous base matches only N
            allowed_codes[:4] = BASES_OF_LETTER[pattern[column]]
            candidates = candidates[allowed_codes[codes[starts[candidates] + column]]]
        matched = np.zeros(len(starts), bool)
        matched[candidates] = True
        return matched

    def matches(self, windows: Codes) -> NDArray[np.bool_]:
        """Return, for each row of an (n, 41) array, whether its C is this motif's."""
        return self.matches_at(*lay_end_to_end(windows))


def matches_any(motifs: Iterable[Motif], windows: Codes) -> NDArray[np.bool_]:
    """Return, for each row of an (n, 41) array, whether its C is one of these motifs'."""
    matched = np.zeros(len(windows), bool)
    for motif in motifs:
        matched |= motif.matches(windows)
    return matched
