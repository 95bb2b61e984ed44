"""The types and attributes of GTF and GFF rows."""

import re
from functools import cache
from urllib.parse import unquote

_GENE_NAMES = ("gene_name", "Name", "gene", "gene_id", "locus_tag", "ID")
_TRANSCRIPT_NAMES = ("transcript_id", "ID", *_GENE_NAMES)
_CONTROL_CHARACTERS = re.compile(r"[\0-\x1f]")


def is_gene(row_type: str) -> bool:
    """Ensembl and NCBI give some genes types of their own, such as ncRNA_gene and pseudogene."""
    return row_type.lower().rpartition("_")[2] in ("gene", "pseudogene")


def is_transcript(row_type: str) -> bool:
    return row_type.lower().endswith(("transcript", "rna"))


@cache
def _attribute_pattern(key: str) -> re.Pattern[str]:
    return re.compile(rf';\s*+{re.escape(key)}(?:\s++"([^"]*)"|\s*+="?([^;"]*)|\s++([^;]*))')


def gff_attribute(attributes: str, key: str) -> str | None:
    """Return a value from column 9, written `key "value";` as in GTF or `key=value;` as in GFF3."""
    if key not in attributes or not (found := _attribute_pattern(key).search(";" + attributes)):
        return None
    if found[2] and "%" in found[2]:  # a decoded tab or line end would break the tables that show the value
        return _CONTROL_CHARACTERS.sub(" ", unquote(found[2], errors="surrogateescape")).strip()
    return (found[1] or found[2] or found[3] or "").strip()


def gff_name(attributes: str, row_type: str) -> str:
    """Return the name to show for a row: a transcript's id, else its gene's name, else "."."""
    for key in _TRANSCRIPT_NAMES if is_transcript(row_type) else _GENE_NAMES:
        if name := gff_attribute(attributes, key):
            return name
    return "."
