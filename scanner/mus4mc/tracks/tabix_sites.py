"""Read the sites of one of our bgzipped tracks, with no Python object for each line as pysam makes."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mus4mc.io import bgzf
from mus4mc.io.digits import NEWLINE, TAB, Bytes
from mus4mc.model.card import SCALE
from mus4mc.runtime.jit import inlined, kernel, signed, unsigned
from mus4mc.sequence.stretches import Stretches, genome_key
from mus4mc.tracks.bigwig_sections import Section
from mus4mc.tracks.block_index import BlockIndex
from mus4mc.tracks.tabix_check import window_runs

ReadAny = Callable[[int, int, int], Section]  # the records over a stretch of a contig, however they are written

_ZERO, _POINT, _COMMENT = b"0.#"
_SHORTEST_LINE = len("c\t0\t1\t0.000\n")


@inlined
def _number(text: Bytes, at: int) -> Any:
    """Return the value of the digits at a place, and the place after them."""
    value = 0
    while np.uint8(text[unsigned(at)] - _ZERO) <= 9:
        value, at = 10 * value + signed(text[unsigned(at)]) - _ZERO, at + 1
    return value, at


@kernel
def _parse(text: Bytes) -> Any:
    """Return whether every line is one base with a score of three decimals, and their starts and scores.

    The text ends with a newline.
    """
    starts, values = np.empty(len(text) // _SHORTEST_LINE + 1, np.int64), np.empty(len(text) // _SHORTEST_LINE + 1)
    at = count = 0
    while at < len(text) and count < len(starts) and text[unsigned(at)] != _COMMENT:
        while text[unsigned(at)] > NEWLINE:
            at += 1
        start = end = whole = decimals = point_at = -1
        if text[unsigned(at)] == TAB:
            start, at = _number(text, at + 1)
        if text[unsigned(at)] == TAB:
            end, at = _number(text, at + 1)
        if text[unsigned(at)] == TAB:
            whole, at = _number(text, at + 1)
        if text[unsigned(at)] == _POINT:
            point_at = at
            decimals, at = _number(text, at + 1)
        if end != start + 1 or not 0 <= whole <= 1 or at != point_at + 4 or text[unsigned(at)] > NEWLINE:
            break
        starts[count], values[count] = start, (whole * SCALE + decimals) / SCALE
        while text[unsigned(at)] != NEWLINE:
            at += 1
        at, count = at + 1, count + 1
    return at == len(text), starts[:count], values[:count]


def _plain_sites(track: BinaryIO, run: list[int], wanted_end: int) -> list[Section] | None:
    """Return None unless the lines are as we write them, and lie in the run's window."""
    contig, start, end, first_offset, end_offset = run
    sections, rest = [], b""
    for text in bgzf.texts_between(track, first_offset, end_offset):
        lines, newline, rest = (rest + text).rpartition(b"\n")
        if newline:
            are_plain, positions, values = _parse(np.frombuffer(lines + newline, np.uint8))
            if not (are_plain and start <= positions[0] <= positions[-1] < end):
                return None
            sections.append(Section(contig, positions, 1, values))
            if positions[-1] >= wanted_end:
                return sections
    return None if rest else sections


class TabixSites:
    """Any number of threads may read at once."""

    def __init__(self, path: str, index: Path) -> None:
        self._path, self._runs = path, window_runs(index)
        contigs, starts, ends = self._runs[:, :3].T
        self._index = BlockIndex(genome_key(contigs, starts), genome_key(contigs, ends))

    def __bool__(self) -> bool:
        """Whether the index has one run for each window, as ours have."""
        return len(self._runs) > 0

    def over(self, stretches: Stretches, read_any: ReadAny) -> Iterator[Section]:
        """Yield the sites of each window that overlaps the stretches, but perhaps not those past them."""
        windows, wanted_ends = self._index.over(stretches)
        with Path(self._path).open("rb") as track:
            for run, wanted_end in zip(self._runs[windows].tolist(), wanted_ends.tolist(), strict=True):
                yield from _plain_sites(track, run, wanted_end) or [read_any(*run[:3])]
