"""Write numbers and names as text inside kernels. Each function returns the next free place.

They may scribble up to `SLACK` bytes past that place, since whole words are quicker to store than bytes.
"""

import numpy as np
from numpy.typing import NDArray

from mus4mc.io.writing import to_bytes
from mus4mc.runtime.jit import inlined, unsigned
from mus4mc.runtime.words import load_word, store_word

SLACK = 16
TAB, NEWLINE = b"\t\n"
Bytes = NDArray[np.uint8]

_FOUR_DIGITS = np.frombuffer("".join(f"{n:04}" for n in range(10_000)).encode(), "<u4")
_PROBABILITIES = np.frombuffer("".join(f"{n / 1000:<8.3f}" for n in range(1001)).encode(), "<u8")


def pack_names(names: list[str]) -> tuple[Bytes, NDArray[np.int64]]:
    """Return the bytes of one-line names, joined, and the borders between them, for `put_bytes`."""
    lines = to_bytes("\n".join([*names, ""]))
    ends = np.flatnonzero(np.frombuffer(lines, np.uint8) == NEWLINE)
    return np.frombuffer(lines.replace(b"\n", b"") + bytes(SLACK), np.uint8), np.append(0, ends - np.arange(len(ends)))


@inlined
def put_byte(out: Bytes, at: int, byte: int) -> int:
    out[unsigned(at)] = byte
    return at + 1


@inlined
def put_bytes(out: Bytes, at: int, source: Bytes, start: int, end: int) -> int:
    store_word(out, at, load_word(source, start))
    done = 8
    while done < end - start:
        store_word(out, at + done, load_word(source, start + done))
        done += 8
    return at + end - start


@inlined
def _put_leading(out: Bytes, at: int, number: int) -> int:
    zeros = (number < 1000) + (number < 100) + (number < 10)
    store_word(out, at, _FOUR_DIGITS[number] >> unsigned(8 * zeros))
    return at + 4 - zeros


@inlined
def put_number(out: Bytes, at: int, number: int) -> int:
    """Write a number from 0 to 2 ** 32 - 1."""
    whole, group = unsigned(np.uint32(number)), unsigned(10_000)
    upper = whole // group
    if upper == 0:
        return _put_leading(out, at, whole)
    if upper < group:
        at = _put_leading(out, at, upper)
    else:
        at = _put_leading(out, at, upper // group)
        store_word(out, at, _FOUR_DIGITS[upper % group])
        at += 4
    store_word(out, at, _FOUR_DIGITS[whole - upper * group])
    return at + 4


@inlined
def put_probability(out: Bytes, at: int, thousandths: int) -> int:
    store_word(out, at, _PROBABILITIES[unsigned(thousandths)])
    return at + 5
