"""Encode records as BED or bedGraph lines, plain or as BGZF blocks with their index entries."""

from typing import Any

import numpy as np

from mus4mc.io import bgzf
from mus4mc.io.digits import NEWLINE, SLACK, TAB, Bytes, pack_names, put_byte, put_bytes, put_number, put_probability
from mus4mc.runtime.jit import kernel, signed, unsigned
from mus4mc.sequence.bases import Positions
from mus4mc.tracks.formats import Output
from mus4mc.tracks.records import Contigs, Encoded, Encoder, Records
from mus4mc.tracks.tabix import RUN_FIELDS, WINDOW_BITS

_RECORDS_AT_ONCE = 32768  # their text is still in cache when it is compressed
_SHORT_LINE = 56  # bytes
_LONGEST_AFTER_NAME = len("\t4294967295\t4294967295\t1.000\t1000\t+\n")


@kernel
def _write_lines(records: Any, names: Bytes, name_borders: Positions, bed: bool, out: Bytes, runs: Positions) -> Any:
    """Also list the runs of lines that lie in the same index windows. Return both sizes."""
    contigs, borders, starts, ends, values, strands = records
    at = count = 0
    for i, contig in enumerate(contigs):
        name_start, name_end = name_borders[contig], name_borders[contig + 1]
        windows = (-1, -1)
        for record in range(unsigned(borders[i]), unsigned(borders[i + 1])):
            start, end = signed(starts[record]), signed(ends[record])
            if (start >> WINDOW_BITS, end - 1 >> WINDOW_BITS) != windows:
                windows = (start >> WINDOW_BITS, end - 1 >> WINDOW_BITS)
                runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = (contig, windows[0], windows[1], at)
                count += 1
            at = put_byte(out, put_bytes(out, at, names, name_start, name_end), TAB)
            at = put_byte(out, put_number(out, at, start), TAB)
            at = put_byte(out, put_number(out, at, end), TAB)
            at = put_probability(out, at, values[record])
            if bed:
                at = put_number(out, put_byte(out, at, TAB), values[record])
                at = put_byte(out, put_byte(out, at, TAB), strands[record])
            at = put_byte(out, at, NEWLINE)
    return at, count


def _history_bits(line: int) -> int:
    """The best matches are in the last two lines, and a history of no more than those gives the smallest file."""
    return (2 * line).bit_length() if line <= _SHORT_LINE else max(9, line.bit_length())


class TextEncoder:
    def __init__(self, names: list[str], bed: bool, bgzipped: bool) -> None:
        self._names, self._name_borders = pack_names(names)
        self._longest_line = int(np.diff(self._name_borders).max()) + _LONGEST_AFTER_NAME
        self._bed, self._bgzipped = bed, bgzipped

    def __call__(self, records: Records) -> Encoded:
        at_once = _RECORDS_AT_ONCE if self._bgzipped else max(len(records.starts), 1)
        out = np.empty(min(at_once, len(records.starts)) * self._longest_line + SLACK, np.uint8)
        runs = np.empty((at_once, RUN_FIELDS), np.int64)
        blocks = [np.empty(0, np.uint8)]
        index, written = [], 0
        for first in range(0, len(records.starts), at_once):
            part = records.part(first, first + at_once)
            size, count = _write_lines(tuple(part), self._names, self._name_borders, self._bed, out, runs)
            if not self._bgzipped:
                return {"data": out.data[:size]}
            new_blocks, borders = bgzf.compress_blocks(out.data[:size], _history_bits(size // len(part.starts)))
            block, inside = np.divmod(runs[:count, -1], bgzf.BLOCK_TEXT)
            runs[:count, -1] = written + borders[block] << 16 | inside
            index.append(runs[:count].tobytes())
            blocks.append(np.asarray(new_blocks))
            written += len(new_blocks)
        return {"data": np.concatenate(blocks).data, "runs": b"".join(index)}


def bedgraph_encoder(output: Output, contigs: Contigs) -> Encoder:
    return TextEncoder(contigs.names, bed=False, bgzipped=output.bgzipped)


def bed_encoder(output: Output, contigs: Contigs) -> Encoder:
    return TextEncoder(contigs.names, bed=True, bgzipped=output.bgzipped)
