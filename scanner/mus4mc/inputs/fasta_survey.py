"""One pass over a FASTA file that checks every byte and finds where each contig lies.

htslib indexes some bad files without a word, and reads through a stale index just as quietly. So the
index that pysam gets comes from this pass, and the user's own is never read.
"""

import hashlib
import re
from codecs import BOM_UTF8
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from mus4mc.errors import Mus4mcError
from mus4mc.inputs.genome_index import CELL
from mus4mc.io.reading import reading
from mus4mc.io.writing import PendingFile
from mus4mc.runtime.jit import kernel, unsigned
from mus4mc.sequence.bases import AMBIGUOUS_LETTERS, LETTERS

MOST_CONTIGS = 2_000_000
LONGEST_CONTIG = 2**31 - 1  # pysam's coordinates are C ints
LONGEST_NAME = 255

_BLOCK = 1 << 20
_HEADER_READ = 4096
_BLANKS = b" \t\r\n"
_OTHER, _BASE, _BLANK = range(3)
_KIND_OF_BYTE = np.zeros(256, np.uint8)
_KIND_OF_BYTE[list((LETTERS + "U" + AMBIGUOUS_LETTERS).encode())] = _BASE
_KIND_OF_BYTE[list((LETTERS + "U" + AMBIGUOUS_LETTERS).lower().encode())] = _BASE
_KIND_OF_BYTE[list(_BLANKS)] = _BLANK
_LINE_END = re.compile(rb"[\r\n]")
# As Unicycler, Canu, Bakta and NCBI write it, or as the header's last word.
SAYS_CIRCULAR = re.compile(
    rb"\b(topology\s*[=:]\s*circular|(suggest|is_?)?circular\s*[=:]\s*(true|yes|y|1))\b"
    rb"|(?<!\bnot)(?<!\bnon)[\s,;][\[(]?circular[\])]?\s*$",
    re.I,
)
_NOT_FASTA = {
    b"@": "FASTQ or SAM",
    b"\x43\x27\x41\x1a": "2bit (convert it with twoBitToFa)",
    b"\x1a\x41\x27\x43": "2bit (convert it with twoBitToFa)",
    b"\xff\xfe": "UTF-16 text (save it as plain text)",
    b"\xfe\xff": "UTF-16 text (save it as plain text)",
    b"LOCUS": "GenBank",
}

# The items of the kernel's state. The first four are the current contig's line in a .fai file.
LENGTH, OFFSET, LINE_BASES, LINE_WIDTH, NEXT_BYTE, IRREGULAR, NEWLINES, MID_LINE = range(8)


@kernel
def _read_bases(
    block: NDArray[np.uint8], at: int, block_offset: int, state: NDArray[np.int64], bases: NDArray[np.uint8]
) -> tuple[int, int]:
    """Take bases and blanks from `at` on, and copy the bases.

    Return the place of the first byte that is neither, and the number of bases.
    """
    count = 0
    while at < len(block) and _KIND_OF_BYTE[block[at]] != _OTHER:
        if _KIND_OF_BYTE[block[at]] == _BLANK:
            state[NEWLINES] += block[at] == 10
            state[MID_LINE] &= block[at] != 10 and block[at] != 13
            at += 1
            continue
        first = at
        while at < len(block) and _KIND_OF_BYTE[block[unsigned(at)]] == _BASE:
            bases[unsigned(count)] = block[unsigned(at)]
            at, count = at + 1, count + 1
        place, before = block_offset + first, state[LENGTH]
        if before == 0:
            state[OFFSET] = place
        elif state[LINE_WIDTH] == 0 and place != state[NEXT_BYTE]:
            state[LINE_BASES], state[LINE_WIDTH] = before, place - state[OFFSET]
        if state[LINE_WIDTH]:
            line, column = divmod(before, state[LINE_BASES])
            misplaced = place != state[OFFSET] + line * state[LINE_WIDTH] + column
            state[IRREGULAR] |= misplaced or column + at - first > state[LINE_BASES]
        state[LENGTH] += at - first
        state[NEXT_BYTE], state[MID_LINE] = block_offset + at, 1
    return at, count


@dataclass
class Survey:
    names: list[str] = field(default_factory=list)
    index: list[tuple[int, int, int, int]] = field(default_factory=list)  # length, offset, line bases, line width
    circular: list[int] = field(default_factory=list)
    running_checksums: list[int] = field(default_factory=lambda: [0])
    checksum: int = 0
    sha256: str = ""
    regular: bool = True  # can the index describe the file as it is?


class _Surveyor:
    def __init__(self, path: Path, copy: PendingFile | None) -> None:
        self.path, self.copy = path, copy
        self.survey = Survey()
        self.state = np.zeros(8, np.int64)
        self.header: bytes | None = None  # one that has not ended yet
        self.line_of_name: dict[str, int] = {}
        self.copy_offset = 0
        self.bases, self.running_checksum = np.empty(_BLOCK, np.uint8), 0

    def fail(self, cause: str) -> NoReturn:
        raise Mus4mcError(f"{self.path}, line {self.state[NEWLINES] + 1}: {cause}")

    def take(self, block: bytes, offset: int) -> None:
        at = len(BOM_UTF8) if offset == 0 and block.startswith(BOM_UTF8) else 0
        if offset == 0 and (kind := next((k for m, k in _NOT_FASTA.items() if block.startswith(m, at)), None)):
            self.fail(f"this is not FASTA: it looks like {kind}")
        array: Any = np.frombuffer(block, np.uint8)
        while at < len(block):
            if self.header is not None:
                at = self.take_header(block, at)
                continue
            end, count = _read_bases(array, at, offset, self.state, self.bases)
            if not self.survey.names and (self.state[LENGTH] or block[end : end + 1] not in (b">", b"")):
                raise Mus4mcError(f"{self.path}, line 1: this is not FASTA: it does not start with a '>' header")
            self.take_bases(self.bases.data[:count])
            if self.state[LENGTH] > LONGEST_CONTIG:
                self.fail(f"contig {self.survey.names[-1]!r} is longer than the limit of {LONGEST_CONTIG:,} bases")
            if end < len(block):
                self.start_header(chr(block[end]))
            at = end + 1

    def take_bases(self, bases: memoryview) -> None:
        if self.copy:
            self.copy.write(bases)
        checksum, done = self.running_checksum, 0
        in_open_cell = (int(self.state[LENGTH]) - len(bases)) % CELL
        for cell_end in range(CELL - in_open_cell, len(bases) + 1, CELL):
            checksum, done = isal_zlib.crc32(bases[done:cell_end], checksum), cell_end
            self.survey.running_checksums.append(checksum)
        self.running_checksum = isal_zlib.crc32(bases[done:], checksum)

    def start_header(self, letter: str) -> None:
        if letter != ">":
            hint = "; is this protein?" if letter.isascii() and letter.isalpha() else ""
            self.fail(f"{letter!a} in {self.survey.names[-1]!r} is not a nucleotide code{hint}")
        if self.state[MID_LINE]:
            self.fail("a '>' header is glued on to bases; were files joined without a last newline?")
        self.end_contig()
        self.header = b""

    def take_header(self, block: bytes, at: int) -> int:
        found = _LINE_END.search(block, at)
        end = found.start() if found else len(block)
        self.header = ((self.header or b"") + block[at:end]).lstrip()[:_HEADER_READ]
        if found:
            self.end_header()
        return end

    def end_header(self) -> None:
        word = (*(self.header or b"").split(), b"unnamed")[0]  # htslib allows a bare ">"
        if SAYS_CIRCULAR.search(self.header or b"", len(word)):
            self.survey.circular.append(len(self.survey.names))
        name, self.header = word.decode(errors="surrogateescape"), None
        if len(word) > LONGEST_NAME or "\0" in name:
            self.fail(f"a contig's name must be text of at most {LONGEST_NAME} bytes")
        if name in self.line_of_name:
            self.fail(f"duplicate contig name {name!r}, first used on line {self.line_of_name[name]}")
        if len(self.line_of_name) == MOST_CONTIGS:
            self.fail(f"more contigs than the limit of {MOST_CONTIGS:,}; are these reads?")
        self.line_of_name[name] = int(self.state[NEWLINES]) + 1
        self.survey.names.append(name)
        if self.copy:
            self.copy.write(b"\n>%b\n" % word if self.copy.size else b">%b\n" % word)
            self.copy_offset = self.copy.size

    def end_contig(self) -> None:
        if self.survey.names:
            length, offset, line_bases, line_width = self.state[:4].tolist()
            if self.copy or not line_width:
                line_bases, line_width = length, length + 1
            self.survey.index.append((length, self.copy_offset if self.copy else offset, line_bases, line_width))
            if length % CELL:
                self.survey.running_checksums.append(self.running_checksum)
            self.state[:4] = 0


def survey_fasta(path: Path, copy: PendingFile | None = None) -> Survey:
    """Check and index a FASTA file. With `copy`, write it there with one line a contig, and index that."""
    surveyor, offset = _Surveyor(path, copy), 0
    survey = surveyor.survey
    digest = hashlib.sha256()
    with reading(path, "rb") as file, ThreadPoolExecutor(1) as beside:
        while block := file.read(_BLOCK):
            hashed = beside.submit(digest.update, block)
            surveyor.take(block, offset)
            survey.checksum = isal_zlib.crc32(block, survey.checksum)
            offset += len(block)
            hashed.result()
    survey.sha256 = digest.hexdigest()
    if surveyor.header is not None:
        surveyor.end_header()
    surveyor.end_contig()
    if not survey.names:
        raise Mus4mcError(f"{path} is empty")
    if copy:
        copy.write(b"\n")
    survey.regular = bool(copy) or not surveyor.state[IRREGULAR]
    return survey
