"""Find the layout of BED, GTF, GFF, and any table whose header names a contig, a start and an end."""

import logging
import re
from itertools import takewhile

from mus4mc.errors import Mus4mcError
from mus4mc.inputs.splitting import BLANKS
from mus4mc.inputs.table import MISSING, Row, Table, quoted, title_of, usual_width, whole_number
from mus4mc.io.paths import PathLike, extension

log = logging.getLogger(__name__)

NUMBER = re.compile(r"[-+]?[0-9]([0-9., ]*[0-9])?(e[-+]?[0-9]+)?", re.I)
_LOCUS = re.compile(r"\S:[0-9][0-9,]*[-\N{EN DASH}][0-9][0-9,]*")
FEWEST_CELLS = 3
_MOST_TITLES = 1000
_GFF_COLUMNS = {"contig": 0, "type": 2, "start": 3, "end": 4, "strand": 6, "attributes": 8}
BED_COLUMNS = {"contig": 0, "start": 1, "end": 2}
_OF_WHAT = "(chrom|tx|geno|gene|transcript|exonregion|region|peak|seq)?"
# What each column may be called, as `title_of` spells it. A title that is higher here wins, and then the first column.
_TITLES = (
    ("contig", "genomicaccession"),
    ("contig", "chr|chrom|chromosome(scaffold)?(name)?|contig|seq(id|names?)|genoname"),
    ("contig", "scaffold|sequenceid"),
    ("start", "(chrom)?start"),
    ("start", f"{_OF_WHAT}start(pos|position)?(bp|[01]based)?"),
    ("end", "(chrom)?end|stop"),
    ("end", f"{_OF_WHAT}(end|stop)(pos|position)?(bp|[01]based)?"),
    ("name", "name"),
    ("gene", "(external|associated)?gene(name|symbol)|(mgi|hgnc)?symbol|repname|gene|locustag"),
    ("id", "(ensembl)?(gene|transcript|peak|region)?(stable)?id"),
    ("score", "score"),
    ("strand", "strand"),
    ("strand", "(gene|transcript)strand|orientation"),
    ("width", "width|length"),
    ("coverage", "n?(valid)?cov(erage)?|depth"),
    ("percent", "(percent|percentage|pct)(mod|modified|meth|methylated|methylation)?"),
)
# The titles of the contig, start and end in tables that count from 1.
_ONE_BASED_TITLES = re.compile(
    r".*1based .*"
    r"|.* (gene|transcript|exonregion)startbp .*|chromosomescaffoldname .*"  # BioMart
    r"|chromosomename (startposition|transcriptstart) .*"  # biomaRt
    r"|genomicaccession .*|accession begin end"  # NCBI
    r"|sequenceid start stop"  # Bakta
)
_SIGNS = {
    **dict.fromkeys(("+", "1", "+1", "1.0", "plus", "forward", "fwd", "f", "'+"), 1),
    **dict.fromkeys(("-", "-1", "-1.0", "minus", "reverse", "rev", "r", "'-"), -1),
    **dict.fromkeys((".", "*", "?", "+,-", "-,+"), 0),  # the last two from `bedtools merge`
}
_DASHES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}", "---")


def read_sign(cell: str) -> int | None:
    return _SIGNS.get(cell.lower().translate(_DASHES))


def has_coordinates(row: Row, columns: dict[str, int]) -> bool:
    return all(whole_number(row.cell(columns[side])) is not None for side in ("start", "end"))


def _may_be_data(row: Row, columns: dict[str, int]) -> bool:
    """True also of a row that has gone wrong, which must never be skipped as a title."""
    cells = [row.cell(columns["start"]), row.cell(columns["end"])]
    if any(re.match(r"[-+.]?[0-9]", cell) or (cell and MISSING.fullmatch(cell)) for cell in cells):
        return True
    return bool(_LOCUS.search(row.cell(0)[:300]) or re.search(r"[,;][0-9]+[,;][0-9]", row.cell(0)[:300]))


def _is_gff_row(row: Row) -> bool:
    has_shape = len(row.cells) >= 8 and all(map(NUMBER.fullmatch, row.cells[3:5])) and row.cell(6) in _SIGNS
    return has_shape and not all(map(NUMBER.fullmatch, row.cells[1:3]))


def _titled_columns(header: list[str]) -> dict[str, int]:
    # Where it joins tables, UCSC writes titles such as mm39.refGene.txStart.
    titles = [title_of(re.sub(r"^#?[a-zA-Z]+[0-9]+\.\w+\.", "", cell[:100])) for cell in header[:_MOST_TITLES]]
    columns: dict[str, int] = {}
    for role, pattern in _TITLES:
        for number, title in enumerate(titles):
            if re.fullmatch(pattern, title):
                columns.setdefault(role, number)
    return columns


def _header_in_comment(comment: Row, below: list[Row]) -> list[str]:
    """Return a comment's cells if they are titles that fit the rows below. A sentence may hold the same words."""
    for header in (comment.cells, comment.cells[comment.cell(0) == "#" :]):
        columns = _titled_columns(header)
        if BED_COLUMNS.keys() <= columns.keys():
            fitting = (row for row in below if len(row.cells) == len(header) and has_coordinates(row, columns))
            if any(fitting):
                return header
    return []


def _find_header(lines: list[Row]) -> Row | None:
    """Return the line above the data that names the contig, start and end."""
    for line in takewhile(lambda line: line.is_comment or not has_coordinates(line, BED_COLUMNS), lines):
        below = [row for row in lines if row.line > line.line and not row.is_comment]
        titles = _header_in_comment(line, below[:3]) if line.is_comment else line.cells
        if BED_COLUMNS.keys() <= _titled_columns(titles).keys():
            return Row(line.line, titles)
    return None


def _find_separator(table: Table) -> str:
    """Return the separator that gives most rows two numbers, or of several the one that leaves a plain first cell."""

    def fit(separator: str) -> tuple[int, int]:
        rows = [row for row in table.sample(separator) if len(row.cells) >= FEWEST_CELLS and not row.is_comment]
        rows = [row for row in rows if sum(bool(NUMBER.fullmatch(cell)) for cell in row.cells[:50]) >= 2]
        return len(rows), sum(separator == "\t" or not re.search(r"[\s,;]", row.cell(0)) for row in rows)

    fits = {separator: fit(separator) for separator in ("\t", ";", ",", BLANKS)}
    best = max(fits, key=fits.__getitem__)
    return "\t" if best == BLANKS and fits["\t"][0] else best  # names may hold spaces where tabs part the cells


class NotIntervalsError(Mus4mcError):
    """A text file in which no row looks like an interval."""


class IntervalLayout:
    """An open table, and what its first rows say of its layout."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.table = path, Table(path)
        self._separator = _find_separator(self.table)
        lines = self.table.sample(self._separator, FEWEST_CELLS)
        rows = [row for row in lines if not row.is_comment]
        if not rows:
            raise Mus4mcError(f"{path} is empty: it has no rows of data")
        is_named_gff = extension(path) in (".gtf", ".gff", ".gff3")
        header = _find_header(lines)
        # Other tables have their coordinates and strand where GFF does. Under a header, only attributes show GFF.
        has_gff_rows = any(_is_gff_row(row) and (not header or re.search('[="]', row.cell(8))) for row in rows)
        self.is_gff = has_gff_rows or (is_named_gff and not has_coordinates(rows[-1], BED_COLUMNS))
        self.columns = dict(_GFF_COLUMNS if self.is_gff else BED_COLUMNS)  # by role
        self.header: list[str] = []
        self.unread_strand = ""  # what stands where BED has the strand, if that is something else
        self.sample = self._below_header(header, rows) if header and not self.is_gff else self._below_titles(rows)
        self.width = usual_width(self.sample)
        self._is_one_based = self.is_gff or self._header_is_one_based()
        if not self.is_gff:
            self._find_untitled_columns()

    def _below_header(self, header: Row, rows: list[Row]) -> list[Row]:
        """Follow a header that names the contig, start and end, and return the rows below it."""
        if not (below := [row for row in rows if row.line > header.line]):
            raise Mus4mcError(f"{self.path} is empty: it has a header, and no rows of data")
        cells = below[0].cells
        if len(cells) == len(header.cells) + 1 and all(map(str.isdecimal, cells[:1] + cells[2:4])):
            cause = "a column has no title; if it holds row numbers, remove it"
            raise Mus4mcError(f"{self.path}, line {below[0].line}: {cause}")
        self.table.skip_titles([row for row in rows if row.line < header.line])
        self.header, self.columns = header.cells, _titled_columns(header.cells)
        return below

    def _below_titles(self, rows: list[Row]) -> list[Row]:
        """Return the rows below a title, and below a header that does not name the coordinates."""
        suspects = [at for at, row in enumerate(rows) if _may_be_data(row, self.columns)]
        if not suspects:
            what = "a GTF or GFF row needs nine columns" if self.is_gff else "no row has a contig, a start and an end"
            raise NotIntervalsError(f"{self.path}, line {rows[0].line}: this is not BED, GTF or GFF: {what}")
        first = suspects[0]
        sound = next((at for at in suspects if has_coordinates(rows[at], self.columns)), first)
        if sound and sound - 1 not in suspects and all(rows[sound - 1].cell(n) for n in range(FEWEST_CELLS)):
            is_header = len(rows[sound - 1].cells) == len(rows[sound].cells)
            if is_header and not any(_LOCUS.search(row.cell(0)[:300]) for row in rows[:sound]):
                first, self.header = sound, rows[sound - 1].cells
                self.columns = _titled_columns(self.header) | self.columns
        self.table.skip_titles(rows[:first])
        return rows[first:]

    def _header_is_one_based(self) -> bool:
        """Some tools' tables count from 1, and so does any in which each width is the end less the start, plus 1."""
        if not self.header:
            return False
        titles = " ".join(title_of(self.header[self.columns[role]]) for role in BED_COLUMNS)
        is_one_based = bool(_ONE_BASED_TITLES.fullmatch(titles))
        if "width" in self.columns:
            spans = (
                [whole_number(row.cell(self.columns[role])) or 0 for role in ("start", "end", "width")]
                for row in self.sample
            )
            is_one_based |= 2 * sum(end - start + 1 == width for start, end, width in spans) >= len(self.sample)
        if is_one_based:
            log.info("%s: its columns show that it counts from 1, so one is taken off each start", self.path)
        return is_one_based

    def cells_of(self, column: int) -> list[str]:
        """Return a column of the sample."""
        return [row.cell(column) for row in self.sample]

    def _may_be_strand(self, column: int) -> bool:
        """A dash in every row may also stand for a missing name or remark."""
        cells, after_end = self.cells_of(column), column - self.columns["end"]
        may_be_missing = after_end not in ((3,) if self.header else (2, 3))
        signs = set(map(read_sign, cells))
        return None not in signs and ({1, -1} <= signs or "+" in cells or ("-" in cells and not may_be_missing))

    def _find_strand(self, free: list[int]) -> int | None:
        """Take the column where BED has the strand, or else the only one up to there whose cells are all strands.

        A later one may be the strand of another interval, which `bedtools intersect` has added.
        """
        usual = self.columns["end"] + 3
        cells = list(filter(None, self.cells_of(usual)))
        unread = [cell for cell in cells if read_sign(cell) is None]
        is_untitled = usual in free and not any(self.header[usual : usual + 1])
        if is_untitled and cells and (not unread or {"+", "-"} & set(cells)):
            return usual
        if len(others := list(filter(self._may_be_strand, free))) == 1:
            log.info("%s: column %d is taken as the strand", self.path, others[0] + 1)
            return others[0]
        if is_untitled and unread:
            line = self.sample[self.cells_of(usual).index(unread[0])].line
            self.unread_strand = f"{self.path}, line {line}: column {usual + 1} holds {quoted(unread[0])}, not a strand"
        return usual if is_untitled and not cells else None

    def _find_untitled_columns(self) -> None:
        """The name, score and strand follow the end, as in BED, unless titles or the cells say otherwise."""
        columns, end = self.columns, self.columns["end"]
        free = [number for number in range(end + 4) if number not in columns.values()]
        if "strand" not in columns and (strand := self._find_strand(free)) is not None:
            columns["strand"] = strand
        after_end = [end + 1] if end + 1 in free and end + 1 != columns.get("strand") else []
        is_bed_name = after_end == [3] and not self._is_one_based and not NUMBER.match(self.sample[0].cell(3))
        roles = ("name",) if is_bed_name and self.width > 3 else ("name", "gene", "id")
        if names := [columns[role] for role in roles if role in columns] + after_end:
            columns["name"] = names[0]
        if not self.header and columns.get("strand") != end + 2:
            columns["score"] = end + 2
