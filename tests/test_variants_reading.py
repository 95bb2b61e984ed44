import csv
import gzip
import io
import random
import sys
from pathlib import Path

import pysam
import pytest

import mus4mc
from mus4mc.inputs import vcf as vcf_reader
from mus4mc.io import bgzf
from reference import read_text, write_fasta
from vcf_files import HEADER, SEQUENCE, snv, vcf_text, write_vcf

CLEAN = vcf_text(
    (*snv(40), 30, "PASS", 'NOTE="a b"', "GT:DP", "0/1:9", "0/0:8"),
    (*snv(60)[:4], "TT,GCG", 30, "PASS", "AC=1,2", "GT", "1|2", "2|0"),
    (1, 90, "del", SEQUENCE[89:93], SEQUENCE[89], 5, "q10", ".", "GT", "./.", "1/1"),
    samples=["Zoë", "b"],
).replace("##contig=<ID=9>", '##FILTER=<ID=q10,Description="Low">')


@pytest.fixture
def genome():
    return write_fasta("g.fa", {"chr1": SEQUENCE})


def as_spreadsheet_saves(text, quoting=csv.QUOTE_MINIMAL):
    rows = [line.split("\t") for line in text.splitlines()]
    saved = io.StringIO()
    csv.writer(saved, delimiter="\t", quoting=quoting).writerows(row + [""] * (13 - len(row)) for row in [*rows, []])
    return saved.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", " \n\n").encode(),
        CLEAN.rstrip().encode(),
        as_spreadsheet_saves(CLEAN).encode(),
        as_spreadsheet_saves(CLEAN, csv.QUOTE_ALL).encode(),
        gzip.compress(CLEAN.encode()),
    ],
    ids=["Windows", "old Mac", "blank lines", "no last newline", "spreadsheet", "all quoted", "gzip"],
)
@pytest.mark.parametrize("block_bytes", [7, 1 << 20])
def test_saved_another_way(genome, mouse, monkeypatch, content, block_bytes):
    Path("clean.vcf").write_text(CLEAN)
    Path("saved.vcf").write_bytes(content)
    for suffix, per_allele in ((".vcf", False), (".tsv", True)):
        mus4mc.variants("clean.vcf", genome, f"expected{suffix}", per_allele=per_allele, model=mouse)
        with monkeypatch.context() as patch:
            patch.setattr(vcf_reader, "_BLOCK_BYTES", block_bytes)
            mus4mc.variants("saved.vcf", genome, f"out{suffix}", per_allele=per_allele, model=mouse)
        assert read_text(f"out{suffix}") == read_text(f"expected{suffix}")


def test_standard_input(run, genome, monkeypatch):
    expected = run("variants", write_vcf(snv(60)), "--genome", genome)
    with Path("v.vcf").open() as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        assert run("variants", "-", "--genome", genome) == expected


def test_no_records(run, genome):
    assert "scored 0 alleles" in run("variants", write_vcf(), "--genome", genome, "-o", "out.vcf").err
    with pysam.VariantFile("out.vcf") as annotated:
        assert list(annotated) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("chr1\t1\t2\n", "line 1: this is not VCF"),
        (HEADER + "1\t1e+06\t.\tA\tC\t.\t.\t.\n", "line 5: the position '1e+06'"),
        (HEADER + "\n1\t{0}\t.\tA\tC\t.\t.\t.\n", "line 6: the position '{0}'"),
        (HEADER + "1 5 . A C . . .\n", "line 5: a record needs eight columns"),
        (HEADER + "9\t5\t.\tA\tC\t.\t.\t.\n", "has no contig '9'"),
        (HEADER + "1\t5\t.\t\tC\t.\t.\t.\n", "line 5: REF is empty"),
        (HEADER + "1\t5\t.\tA\t" + "C," * 70_000 + "T\t.\t.\t.\n", "more than 65,535 alleles"),
        (HEADER.replace("REF\tALT", "ALT\tREF"), "line 4: the columns must be"),
        (HEADER.replace("\t", ","), "line 4: the columns must be"),
        (CLEAN + CLEAN, "line 8: a header line among the records"),
        (CLEAN.removesuffix("\t1/1\n"), "line 7: the record has 10 columns, but the #CHROM line has 11"),
        (CLEAN.replace("0/0:8\n", "0/0:8"), "line 5: the record has 21 columns"),
        (CLEAN.replace("Zoë", ""), "column 10 has no sample name"),
        (CLEAN.replace("1/1", "1-Jan"), "line 7: sample 'b' has '1-Jan'"),
        (CLEAN.replace("1|2", "1|3"), "line 6: sample 'Zoë' has '1|3'"),
    ],
    ids=lambda value: value if len(value) < 70 else "",
)
def test_bad_vcf(refused, genome, content, cause):
    Path("v.vcf").write_text(content)
    message = refused("variants", "v.vcf", "--genome", genome, "--per-allele", "-o", "out.tsv")
    assert "v.vcf" in message and cause in message


def test_other_encodings_are_named(refused, genome):
    Path("v.vcf").write_text(CLEAN, "utf-16")
    assert "UTF-16" in refused("variants", "v.vcf", "--genome", genome)


def test_bgzf_that_is_cut_between_blocks(refused, genome):
    Path("v.vcf.gz").write_bytes(bgzf.compress_blocks(CLEAN.encode())[0])
    assert "truncated" in refused("variants", "v.vcf.gz", "--genome", genome, "-o", "out.vcf")


def test_an_endless_line(refused, genome):
    Path("v.vcf.gz").write_bytes(gzip.compress(HEADER.encode()) + gzip.compress(b"A" * 8_000_000) * 1000)
    message = refused("variants", "v.vcf.gz", "--genome", genome, "-o", "out.vcf")
    assert "line 5: the line is longer than the limit of 64,000,000 bytes" in message


DAMAGE = [
    lambda cell: "",
    lambda cell: f" {cell}",
    lambda cell: f"{cell} ",
    lambda cell: f'"{cell}',
    lambda cell: f'"{cell}"',
    lambda cell: f"{cell}\t",
    lambda cell: f"{cell}\n",
    lambda cell: f"{cell}\u00a0",
    lambda cell: f"-{cell}",
    lambda cell: f"{cell}.0",
    lambda cell: f"#{cell}",
    lambda cell: "#N/A",
    lambda cell: "1-Jan",
    lambda cell: "9" * 30,
    lambda cell: "\uff11",
    str.lower,
]


def test_one_damaged_cell_never_changes_the_answer_in_silence(genome, mouse, caplog):
    """No damage here makes another valid value, except in ID, QUAL and INFO, on which the answer does not rest."""

    def answer(rows):
        Path("v.vcf").write_text(header + "".join("\t".join(row) + "\n" for row in rows))
        caplog.clear()
        counts = mus4mc.variants("v.vcf", genome, "out.tsv", per_allele=True, pass_only=True, model=mouse, workers=1)
        from_filter_on = [line.split("\t")[5:] for line in read_text("out.tsv").splitlines()]
        return from_filter_on, (str(counts), caplog.messages)

    lines = CLEAN.splitlines(keepends=True)
    header, rows = "".join(lines[:4]), [line.rstrip().split("\t") for line in lines[4:]]
    clean_result, clean_notes = answer(rows)
    cases = [(row, column, damage) for row in (0, 1) for column in range(11) for damage in DAMAGE]
    for row, column, damage in random.Random(0).sample(cases, 250):
        damaged = [list(cells) for cells in rows]
        damaged[row][column] = damage(rows[row][column])
        try:
            result, notes = answer(damaged)
        except mus4mc.Mus4mcError as error:
            assert f"line {5 + row}" in str(error) or f"line {6 + row}" in str(error)
        else:
            assert result == clean_result or notes != clean_notes, damaged[row]
