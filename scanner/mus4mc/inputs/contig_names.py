"""Match the contig names of one file to another's, and rename contigs in UCSC or Ensembl style."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from mus4mc import defaults
from mus4mc.errors import Mus4mcError, UsageError, quote_first
from mus4mc.inputs.splitting import BLANKS, split_cells
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import read_line_blocks

log = logging.getLogger(__name__)

_CHROMOSOME = re.compile(r"\d+[A-Za-z]?|[IVX]+|[YZWM]|MT")
_GENBANK = re.compile(r"[A-Z]{1,6}\d+\.\d+")
_SOURCES = {"ucsc", "ensembl", "genbank", "refseq", "assembly", "ncbi"}


def _loose(name: str) -> str:
    bare = name.lower().removeprefix("chr")
    return "m" if bare == "mt" else bare


class ContigMatcher:
    """Finds a contig by its name, or else by a spelling that only it can have: 1 for chr1, MT for chrM."""

    def __init__(self, names: Sequence[str], owner: PathLike, also: Sequence[str] = ()) -> None:
        """`also` gives each contig a second name."""
        self.names, self.owner = names, owner
        self._exact = {name: i for listed in (also, names) for i, name in enumerate(listed)}

    @cached_property
    def _by_loose_name(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for name, number in self._exact.items():
            key = _loose(name)
            found[key] = number if found.get(key, number) == number else None
        return found

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        word = (*name.split(), "")[0]  # some callers write the whole FASTA header
        return self._exact.get(word, self._by_loose_name.get(_loose(word)))

    def complaint(self, name: str) -> str:
        if self._by_loose_name.get(_loose(name), 0) is None:
            return f"{name!r} could be more than one contig of {self.owner}"
        return f"{self.owner} has no contig {name!r}; its names are like {quote_first(self.names)}"


def _from_assembly_report(row: list[str]) -> tuple[list[str], dict[str, str]]:
    name, role, molecule, _, genbank, _, refseq, _, _, ucsc = row[:10]
    versioned = genbank.replace(".", "v")
    if ucsc == "na":  # NCBI fills the column in late, so follow UCSC's own rule
        ucsc = {
            "assembled-molecule": "chrM" if molecule == "MT" else f"chr{molecule}",
            "unlocalized-scaffold": f"chr{molecule}_{versioned}_random",
            "unplaced-scaffold": f"chrUn_{versioned}",
        }.get(role, name)
    styled = {"ucsc": ucsc, "ensembl": molecule if role == "assembled-molecule" else genbank}
    return [name, genbank, refseq, *styled.values()], styled


def _by_spelling(synonyms: Sequence[str]) -> dict[str, str]:
    """Tell the styles apart by their looks, for tables that do not label their columns."""
    styled = {}
    for name in synonyms:
        if _CHROMOSOME.fullmatch(bare := name.removeprefix("chr")):
            mitochondrial = bare in ("M", "MT")
            return {"ucsc": "chrM" if mitochondrial else f"chr{bare}", "ensembl": "MT" if mitochondrial else bare}
        if name.startswith("chr"):
            styled["ucsc"] = name
        elif _GENBANK.fullmatch(name):
            styled["ensembl"] = name
    return styled


def _alias_rows(path: PathLike) -> Iterator[list[str]]:
    """Yield each line's cells, comments included, since a comment may be the header."""
    for block in read_line_blocks(path):
        rows = re.sub(rb"(?m)^#.*", b"", block.data)
        separator = next((each for each in "\t;," if each.encode() in rows), BLANKS)
        cells, borders = split_cells(block.data, separator, fewest_cells=2)
        texts = cells.trimmed().texts()
        yield from (texts[first:end] for first, end in pairwise(borders.tolist()) if any(texts[first:end]))


def read_aliases(path: PathLike) -> dict[str, dict[str, str]]:
    """Map every name in an NCBI assembly report or an alias table to its contig's name in each style."""
    aliases: dict[str, dict[str, str]] = {}
    header: list[str] = []
    for row in _alias_rows(path):
        labels = [cell.lstrip("# ").lower() for cell in row if cell != "#"]
        if row[0].startswith("#") or set(labels) <= _SOURCES or len(_SOURCES.intersection(labels)) > 1:
            header = labels
        elif header[:1] == ["sequence-name"] and len(row) >= 10:
            synonyms, styled = _from_assembly_report(row)
            aliases |= dict.fromkeys(synonyms, styled)
        else:
            synonyms = [cell for cell in row if cell and not set(cell.split(",")) <= _SOURCES]
            cell_of = dict(zip(header, row, strict=False))
            titled = {style: cell_of[style] for style in defaults.CONTIG_STYLES if cell_of.get(style)}
            # UCSC's older tables give one alias a row, and its source.
            styled = {} if titled else next((aliases[name] for name in synonyms if name in aliases), {})
            styled |= _by_spelling(synonyms) | titled
            aliases |= dict.fromkeys(synonyms, styled)
    return aliases


def restyle(names: list[str], style: str | None, aliases: PathLike | None) -> list[str]:
    """Return the names to write. With no table, only whole chromosomes can be renamed."""
    if style is None:
        if aliases:
            raise UsageError("--aliases needs --contig-names ucsc or ensembl")
        return names
    defaults.check_choice("contig-names", style, defaults.CONTIG_STYLES)
    table = read_aliases(aliases) if aliases else {}
    if aliases and not any(name in table for name in names):
        raise Mus4mcError(f"{aliases} lists none of the genome's contigs, such as {quote_first(names)}")
    styled = [(table.get(name) or _by_spelling([name])).get(style) for name in names]
    if unknown := [name for name, new in zip(names, styled, strict=True) if new is None]:
        log.warning(
            "no %s name is known for %d contigs, which keep their own: %s", style, len(unknown), quote_first(unknown)
        )
    renamed = [new or name for name, new in zip(names, styled, strict=True)]
    if repeated := [name for name, count in Counter(renamed).items() if count > 1]:
        raise Mus4mcError(f"more than one contig would get the {style} name {quote_first(repeated)}")
    return renamed
