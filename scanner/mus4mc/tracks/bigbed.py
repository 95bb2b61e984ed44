"""Write bigBed files through pybigtools.

The library writes the records, their index and the zoom levels. Its tree of contig names leaves out contigs that
have no record, and loses some past 65,535, so the tree that our bigWig files have is added in its place.
"""

import struct
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from mus4mc.errors import Mus4mcError
from mus4mc.io.writing import PendingFile, naming_errors, to_bytes
from mus4mc.tracks.bigwig_file import HEADER
from mus4mc.tracks.bigwig_trees import block_tree, name_tree
from mus4mc.tracks.bigwig_zoom import LEAF
from mus4mc.tracks.joiner import Joiner
from mus4mc.tracks.label import TrackLabel
from mus4mc.tracks.records import Contigs, Encoded

MAGIC = struct.pack("<I", 0x8789F2EB)
MOST_CONTIGS = 250_000  # the library holds 9 kB for each
_VERSION = 4
_NAME_TREE_FIELD = 3  # of the header
_SUMMARY_SIZE = 40

# Each column's type, name and meaning, which browsers show.
Columns = tuple[tuple[str, str, str], ...]
PLACE_COLUMNS: Columns = (
    ("string", "chrom", "Contig"),
    ("uint", "chromStart", "Start, counted from 0"),
    ("uint", "chromEnd", "End"),
)
_CALL_COLUMNS: Columns = (
    *PLACE_COLUMNS,
    ("string", "name", "Probability"),
    ("uint", "score", "Probability in thousandths"),
    ("char[1]", "strand", "Strand of the cytosine"),
)
Row = tuple[int, int, int, str]  # the contig's number, the start, the end, and the other columns parted by tabs


def check_contigs(path: str, contigs: Contigs) -> None:
    """Refuse a genome that bigBed cannot be written for, or read back for."""
    if len(contigs.names) > MOST_CONTIGS:
        raise Mus4mcError(f"cannot write {path}: bigBed is limited to {MOST_CONTIGS:,} contigs; use .bed.gz")
    for name in contigs.names:
        if to_bytes(name).decode(errors="replace") != name:
            raise Mus4mcError(f"cannot write {path}: bigBed needs names in UTF-8, and {name!a} is not; use .bed.gz")


def _auto_sql(columns: Columns) -> str:
    fields = "".join(f'{kind} {name}; "{meaning}"\n' for kind, name, meaning in columns)
    return f'table bed\n"Written by mus4mc"\n(\n{fields})\n'


class _Feed:
    """Hands rows to the library, which prints any error and returns as if all were well."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = rows
        self.contigs: list[int] = []  # in the order of their first rows, which is how the library numbers them
        self.error: BaseException | None = None

    def __iter__(self) -> Iterator[tuple[str, int, int, str]]:
        last, key = -1, ""
        try:
            for contig, start, end, rest in self._rows:
                if contig != last:
                    last, key = contig, str(contig)
                    self.contigs.append(contig)
                yield key, start, end, rest
        except GeneratorExit:
            raise
        except BaseException as error:  # Ctrl-C too
            self.error = error


def _name_tree(contigs: Contigs, filled: list[int], offset: int) -> bytes:
    """List the contigs that have records first. UCSC's reader fails on one of no bases."""
    others = np.setdiff1d(np.flatnonzero(contigs.lengths), filled).tolist()
    order = [*filled, *others] or [0]
    return name_tree(Contigs([contigs.names[contig] for contig in order], contigs.lengths[order]), offset)


def _without_records(columns: Columns, contigs: Contigs) -> bytes:
    """Return a file up to its closing magic, since the library writes none that has no record."""
    sql = _auto_sql(columns).encode() + b"\0"
    summary_at = HEADER.size + len(sql)
    names_at = summary_at + _SUMMARY_SIZE
    names = _name_tree(contigs, [], names_at)
    data_at = names_at + len(names)
    record_count = struct.pack("<Q", 0)
    index_at = data_at + len(record_count)
    places = (names_at, data_at, index_at)
    magic = int.from_bytes(MAGIC, "little")
    header = HEADER.pack(magic, _VERSION, 0, *places, len(columns), len(columns), HEADER.size, summary_at, 0, 0)
    no_block = np.zeros(1, LEAF)  # it covers no base, but IGV fails on an index that lists none
    no_block["offset"] = index_at
    index = block_tree(no_block, index_at)
    return header + sql + bytes(_SUMMARY_SIZE) + names + record_count + index


def _copy_with_all_names(draft: Path, out: PendingFile, contigs: Contigs, filled: list[int]) -> None:
    with draft.open("rb") as file:
        header = file.read(HEADER.size)
        file.seek(max(draft.stat().st_size - len(MAGIC), 0))
        if not header.startswith(MAGIC) or file.read() != MAGIC:
            raise Mus4mcError(f"cannot write {out.path}: pybigtools failed; is there room in {tempfile.gettempdir()}?")
        file.seek(0)
        while block := file.read(1 << 20):
            out.write(block)
    fields = list(HEADER.unpack(header))
    fields[_NAME_TREE_FIELD] = out.size
    out.write(_name_tree(contigs, filled, out.size))
    out.overwrite_start(HEADER.pack(*fields))


def _write_records(out: PendingFile, contigs: Contigs, columns: Columns, rows: Iterable[Row]) -> None:
    import pybigtools

    feed = _Feed(rows)
    lengths = {str(contig): length for contig, length in enumerate(contigs.lengths.tolist())}
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "draft.bb")
        pybigtools.open(str(draft), "w").write(lengths, iter(feed), _auto_sql(columns))
        if feed.error:
            raise feed.error
        _copy_with_all_names(draft, out, contigs, feed.contigs)


def write_bigbed(out: PendingFile, contigs: Contigs, columns: Columns, rows: Iterator[Row], label: bytes = b"") -> None:
    """Write rows that come a contig at a time, by rising start. The caller publishes the file."""
    if (first := next(rows, None)) is None:
        out.write(_without_records(columns, contigs))
    else:
        _write_records(out, contigs, columns, chain([first], rows))
    out.write(label + MAGIC)


class BigBedJoiner(Joiner):
    """Takes chunks of BED text. They wait on disk, since the library must be given all rows in one call."""

    appends_in_place = False
    check_contigs = staticmethod(check_contigs)

    def __init__(self, file: PendingFile, contigs: Contigs, label: TrackLabel) -> None:
        check_contigs(str(file.path), contigs)
        super().__init__(file, contigs, label)
        self._waiting = self.enter_context(tempfile.TemporaryFile(dir=self.file.path.parent))  # noqa: SIM115

    def append(self, chunk: Encoded) -> None:
        with naming_errors(self.file.path):
            self._waiting.write(chunk["data"])
            self._waiting.flush()

    def _rows(self) -> Iterator[Row]:
        numbers = {to_bytes(name): number for number, name in enumerate(self.contigs.names)}
        self._waiting.seek(0)
        for line in self._waiting:
            name, start, end, rest = line.split(b"\t", 3)
            yield numbers[name], int(start), int(end), rest[:-1].decode()

    def finish(self) -> None:
        write_bigbed(self.file, self.contigs, _CALL_COLUMNS, self._rows(), self.label.to_bytes())
        super().finish()
