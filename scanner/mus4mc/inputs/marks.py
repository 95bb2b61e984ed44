"""The names and codes that tools give to marks such as 4mC."""

import re

from mus4mc.inputs.interval_table import IntervalTable

MODKIT_4MC = "21839"
_PLAIN_BED_WIDTH = 9
_MOST_MARKS = 50  # in one file, each motif apart
_4MC_NAME = re.compile(r"(m4c|n?4mc|n?4-methylcytosine)([\W_].*)?", re.I)
OTHER_MARK_NAME = re.compile(
    r"(m6a|6ma|h?m5c|5h?mc|5fc|5cac|n?[56]-(hydroxy)?methyl[a-z]+|modified_base|unmodified|canonical)([\W_].*)?", re.I
)
# A letter or a ChEBI number, perhaps with a motif and the offset in it.
_MODKIT_CODE = re.compile(r"([a-hmnoACGT]|[0-9]{5,6})(\.0)?(,[A-Za-z]+,[0-9]+)?")


def names_4mc(mark: str) -> bool | None:
    """Return None for a cell that names no mark."""
    if code := _MODKIT_CODE.fullmatch(mark):
        return code[1] == MODKIT_4MC
    return True if _4MC_NAME.fullmatch(mark) else False if OTHER_MARK_NAME.fullmatch(mark) else None


def holds_marks(table: IntervalTable, column: int) -> bool:
    """Serial numbers look like ChEBI's, and a column of bases like modkit's letters; so codes need more proof."""
    cells = table.cells_of(column)
    if any(map(_4MC_NAME.fullmatch, cells)) or 2 * sum(bool(OTHER_MARK_NAME.fullmatch(c)) for c in cells) > len(cells):
        return True
    codes = [cell for cell in cells if _MODKIT_CODE.fullmatch(cell)]
    names_cytosine_mark = any(map(names_4mc, codes)) or "m" in codes
    if column != table.columns["end"] + 1:  # where modkit has them
        return names_cytosine_mark and {cell.partition(",")[0] for cell in cells} <= {MODKIT_4MC, "m", "h", "a"}
    is_modkits = names_cytosine_mark or table.width > _PLAIN_BED_WIDTH
    return is_modkits and 2 * len(codes) > len(cells) and len(set(codes)) <= _MOST_MARKS
