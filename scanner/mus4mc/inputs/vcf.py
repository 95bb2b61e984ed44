"""VCF, read as lines so that a record can be written back just as it came."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike
from mus4mc.io.reading import reading

CHROM, POS, ID, REF, ALT, INFO = 0, 1, 2, 3, 4, 7


class VcfLines(NamedTuple):
    path: PathLike
    first_number: int
    lines: list[str]

    def records(self) -> list[list[str]]:
        """Return each line's first eight fields, and the samples as a ninth."""
        records = []
        for number, line in enumerate(self.lines, self.first_number):
            fields = line.rstrip("\n").split("\t", INFO + 1)
            if len(fields) <= INFO or not fields[POS].isdecimal() or len(fields[POS]) > 15:
                if not line.strip():
                    continue
                cause = "a record needs eight columns, parted by tabs"
                if len(fields) > INFO:
                    cause = f"the position {fields[POS]!r} is not a whole number written out in full"
                raise Mus4mcError(f"{self.path}, line {number}: {cause}")
            records.append(fields)
        return records


def read_vcf(path: PathLike, lines_at_once: int) -> Iterator[VcfLines]:
    """Yield the header, and then the records in batches."""
    with reading(path) as file:
        header: list[str] = []
        for line in file:
            if line.strip() and not line.startswith("#"):
                hint = "; convert BCF with `bcftools view`" if line.startswith("BCF") else ""
                raise Mus4mcError(f"{path}, line {len(header) + 1}: this is not VCF: there is no #CHROM line{hint}")
            header.append(line)
            if line.upper().startswith("#CHROM"):
                break
        else:
            raise Mus4mcError(f"{path} is empty, or has no #CHROM line")
        yield VcfLines(path, 1, [line.rstrip("\n") + "\n" for line in header if line.strip()])
        number = len(header) + 1
        while lines := list(islice(file, lines_at_once)):
            yield VcfLines(path, number, lines)
            number += len(lines)
