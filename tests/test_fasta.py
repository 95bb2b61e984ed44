import gzip
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mus4mc
from conftest import COMMAND
from mus4mc.inputs import fasta_survey
from mus4mc.inputs.genome import open_genome
from reference import assert_matches_reference, random_sequence, read_fasta, read_rows, write_fasta

CONTIGS = {"one": random_sequence(605, 1), "two": random_sequence(240, 2)}


def bgzip(content):
    with pysam.BGZFile("packed", "wb", None) as file:
        for at in range(0, len(content), 200):
            file.write(content[at : at + 200])
            file.flush()
    return Path("packed").read_bytes()


def on_bases(change):
    return lambda text: b"\n".join(line if line[:1] == b">" else change(line) for line in text.split(b"\n"))


def letters(genome):
    whole = np.arange(len(genome.names)), np.zeros_like(genome.lengths), genome.lengths
    return dict(zip(genome.names, genome.fetch(*whole), strict=True))


# How each form is made from a clean file, and whether it needs a normal copy.
FORMS = {
    "gzip": (gzip.compress, True),
    "gzip in two members": (lambda t: gzip.compress(t[:300]) + gzip.compress(t[300:]), True),
    "bgzip": (bgzip, False),
    "two bgzip files joined": (lambda t: bgzip(t[:300]) + bgzip(t[300:]), False),
    "ragged bgzip": (lambda t: bgzip(t.replace(b"GG", b"G\nG")), True),
    "CRLF": (lambda t: t.replace(b"\n", b"\r\n"), False),
    "CR": (lambda t: t.replace(b"\n", b"\r"), False),
    "byte-order mark": (lambda t: b"\xef\xbb\xbf" + t, False),
    "no last newline": (bytes.rstrip, False),
    "blank lines between contigs": (lambda t: b"\n" + t.replace(b">", b"\n>") + b"\n\n", False),
    "blank lines among bases": (lambda t: t.replace(b"A\n", b"A\n\n"), True),
    "ragged lines": (lambda t: t.replace(b"GG", b"G\nG"), True),
    "spaces among bases": (on_bases(lambda line: line.replace(b"AT", b"A T")), True),
    "spaces after lines": (on_bases(lambda line: line + b"  "), False),
    "one line a contig": (lambda t: re.sub(rb"(?<=[ACGT])\n(?!>)", b"", t), False),
    "lower case": (on_bases(bytes.lower), False),
    "U": (on_bases(lambda line: line.replace(b"T", b"U")), False),
    "descriptions": (lambda t: t.replace(b">one", b">one a > b, \xe9").replace(b">two", b"> two\tx"), False),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(run, mouse, form):
    change, copied = FORMS[form]
    saved = change(write_fasta("clean.fa", CONTIGS).read_bytes())
    Path("g.fa").write_bytes(saved)
    result = run("scan", "g.fa", "-o", "a.bed")
    assert assert_matches_reference("a.bed", CONTIGS, mouse)
    assert ("normal copy at" in result.err) == copied
    assert Path("g.fa").read_bytes() == saved and list(Path().glob("g.fa?*")) == []


@given(
    st.lists(
        st.lists(st.sampled_from(["ACGT", "AC", "N", "\n", "\n", "\r\n", " "]), max_size=12), min_size=1, max_size=3
    ),
    st.integers(4, 30),
)
def test_any_layout_and_block_size_reads_the_same_bases(monkeypatch, bodies, block):
    monkeypatch.setattr(fasta_survey, "_BLOCK", block)
    Path("g.fa").write_bytes("".join(f">name{i} more\n{''.join(body)}\n" for i, body in enumerate(bodies)).encode())
    assert letters(open_genome("g.fa")) == {f"name{i}": "".join("".join(body).split()) for i, body in enumerate(bodies)}


def test_the_users_index_is_neither_trusted_nor_touched(mouse):
    write_fasta("g.fa", CONTIGS)
    pysam.faidx("g.fa")
    os.utime("g.fa.fai", (1, 1))
    index = Path("g.fa.fai").read_bytes()
    for contigs in (CONTIGS, dict(reversed(CONTIGS.items()))):  # old but good, then stale
        mus4mc.scan(write_fasta("g.fa", contigs), "a.bed")
        assert assert_matches_reference("a.bed", contigs, mouse)
    assert (Path("g.fa.fai").read_bytes(), Path("g.fa.fai").stat().st_mtime) == (index, 1)


def test_a_normal_copy_is_made_once():
    Path("g.fa.gz").write_bytes(gzip.compress(write_fasta("g.fa", CONTIGS).read_bytes()))
    first = open_genome("g.fa.gz").readable.stat()
    again = open_genome("g.fa.gz").readable.stat()
    assert (first.st_ino, first.st_mtime_ns) == (again.st_ino, again.st_mtime_ns)


def test_two_jobs_can_index_at_once(contigs, mouse):
    Path("g.fa.gz").write_bytes(gzip.compress(write_fasta("g.fa", contigs).read_bytes()))
    jobs = [subprocess.Popen([*COMMAND, "scan", "g.fa.gz", "-q", "-o", name]) for name in ("a.bed", "b.bed")]
    assert [job.wait() for job in jobs] == [0, 0]
    assert assert_matches_reference("a.bed", contigs, mouse) == read_rows("b.bed")


def test_odd_names_and_iupac_codes(mouse):
    names = ["HLA-A*01:01", "chr1:5-100", "gi|12|gb|X.1|", '"><b>', "=1+1", "1", "0", "crème"]
    contigs = {name: random_sequence(150, i) + "RYKMSWBDHVN-" + random_sequence(90, 9) for i, name in enumerate(names)}
    mus4mc.scan(write_fasta("g.fa", contigs), ["a.bed", "a.bed.gz", "a.bw"])
    assert assert_matches_reference("a.bed", contigs, mouse)
    for region, name, first in (
        ("chr1:5-100:31-999", names[1], 30),
        ("{chr1:5-100}", names[1], 0),
        (names[0], names[0], 0),
    ):
        mus4mc.scan("g.fa", "a.bed", region=region)
        assert assert_matches_reference("a.bed", contigs, mouse, lambda n, p, *_: n == name and p >= first)  # noqa: B023


CLEAN = b">a\n" + random_sequence(5000).encode() + b"\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b">a\nAC\n>b\nAC\n>a x\nGT\n", "line 5: duplicate contig name 'a', first used on line 1"),
        (b">a\nACGT\nACGT>b\nAC\n", "line 3: a '>' header is glued"),
        (gzip.compress(CLEAN)[:-200], "truncated"),
        (b"", "is empty"),
        (b"\n\n", "is empty"),
        (b">p\nMKVLAEEFQ\n", "line 2: 'L' in 'p' is not a nucleotide code; is this protein?"),
        (b"@read\nACGT\n+\nIIII\n", "FASTQ"),
        (b"\x43\x27\x41\x1a\0\0\0\0", "2bit"),
        (">a\nACGT\n".encode("utf-16"), "UTF-16"),
        (b"ACGT\n", "does not start with a '>' header"),
        (b">" + b"n" * 256 + b"\nACGT\n", "at most 255 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_fasta(refused, content, cause):
    Path("g.fa").write_bytes(content)
    message = refused("scan", "g.fa", "-o", "a.bw")
    assert "g.fa" in message and cause in message


@pytest.mark.parametrize("lost", [28, 40])
def test_truncated_bgzip(refused, lost):
    Path("g.fa.gz").write_bytes(bgzip(CLEAN)[:-lost])
    assert "truncated" in refused("scan", "g.fa.gz", "-o", "a.bw")


@pytest.mark.parametrize(("limit", "value"), [("MOST_CONTIGS", 1), ("LONGEST_CONTIG", 604)])
def test_limits(refused, monkeypatch, limit, value):
    monkeypatch.setattr(fasta_survey, limit, value)
    assert f"the limit of {value}" in refused("scan", write_fasta("g.fa", CONTIGS), "-o", "a.bw")


@pytest.mark.parametrize(
    "name",
    ["bedtools2/rna.fasta", "bedtools2/t.fa", "bedtools2/t.fa.gz", "bedtools2/t_fH.fa", "bedtools2/test.iupac.fa",
     "htslib/ce.1.expected.fa", "htslib/faidx.1.expected.fa", "htslib/faidx.fa", "pyfaidx/chr17.hg19.part.fa",
     "pyfaidx/gene.bed12.fasta"],
)  # fmt: skip
def test_public_fasta_files(data, mouse, name):
    contigs = read_fasta(data / "formats" / name)
    assert letters(open_genome(data / "formats" / name)) == contigs
    mus4mc.scan(data / "formats" / name, "a.bed")
    assert_matches_reference("a.bed", contigs, mouse)
