"""Small VCFs for the tests of `variants`, on a genome with an N and a masked part."""

import csv
from pathlib import Path

from reference import random_sequence, read_text

SEQUENCE = random_sequence(150, 4) + "N" + random_sequence(80, 5).lower()
HEADER = "##fileformat=VCFv4.2\n##contig=<ID=1>\n##contig=<ID=9>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def vcf_text(*records, samples=()):
    """Records that stop at ALT get dots up to INFO."""
    header = HEADER.replace("INFO\n", "\t".join(["INFO", "FORMAT", *samples]) + "\n") if samples else HEADER
    return header + "".join("\t".join([*map(str, record), *"." * (8 - len(record))]) + "\n" for record in records)


def write_vcf(*records, samples=()):
    Path("v.vcf").write_text(vcf_text(*records, samples=samples))
    return "v.vcf"


def other_base(base):
    return "A" if base.upper() != "A" else "T"


def snv(position, sequence=SEQUENCE):
    base = sequence[position - 1].upper()
    return (1, position, f"v{position}", base, other_base(base))


def read_table(path):
    return list(csv.DictReader(read_text(path).splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))
