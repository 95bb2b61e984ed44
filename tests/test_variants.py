from pathlib import Path

import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mus4mc
from reference import random_sequence, read_rows, read_text, write_fasta

SEQUENCE = random_sequence(150, 4) + "N" + random_sequence(80, 5).lower()
HEADER = "##fileformat=VCFv4.2\n##contig=<ID=1>\n##contig=<ID=9>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def write_vcf(*records):
    Path("v.vcf").write_text(HEADER + "".join("\t".join(map(str, record)) + "\t.\t.\t.\n" for record in records))
    return "v.vcf"


def scanned(sequence, model):
    mus4mc.scan(write_fasta("edited.fa", {"c": sequence}), "s.bed", model=model)
    return {(int(row[2]), row[5]): row[3] for row in read_rows("s.bed")}


@pytest.fixture
def genome():
    return write_fasta("g.fa", {"chr1": SEQUENCE})


@given(
    st.integers(0, len(SEQUENCE) - 1),
    st.integers(1, 5),
    st.text("ACGT", min_size=1, max_size=5) | st.just("CG" * 25),
    st.booleans(),
)
def test_variants_equal_a_scan_of_the_edited_sequence(genome, mouse, start, length, alt, anchored):
    ref = SEQUENCE[start : start + length].upper()
    alt = ref[0] + alt[1:] if anchored else alt
    mus4mc.variants(write_vcf((1, start + 1, ".", ref, alt)), genome, "out.tsv", model=mouse)
    rows = [row[5:] for row in read_rows("out.tsv")[1:] if row[5] != "NA"]
    before = scanned(SEQUENCE, mouse)
    after = scanned(SEQUENCE[:start] + alt + SEQUENCE[start + len(ref) :], mouse)

    # The bases that the alleles share at their ends stay put; what lies past the rest shifts.
    head = next(
        (i for i, pair in enumerate(zip(ref, alt, strict=False)) if pair[0] != pair[1]), min(len(ref), len(alt))
    )
    tail = 0
    while tail < min(len(ref), len(alt)) - head and ref[-1 - tail] == alt[-1 - tail]:
        tail += 1

    def moved(position):
        return position + (len(alt) - len(ref)) * (position > start + len(ref) - tail)

    listed = {(int(p), strand) for p, _, strand, old, *_ in rows if old != "NA"}
    rebuilt = {(moved(p), strand): score for (p, strand), score in before.items() if (p, strand) not in listed}
    for position, inserted, strand, old, new, difference, effect in rows:
        assert old == ("NA" if int(inserted) else before.get((int(position), strand), "NA"))
        assert effect == ("made" if old == "NA" else "lost" if new == "NA" else "changed")
        assert difference == (f"{float(new) - float(old):.3f}" if effect == "changed" else "NA")
        if new != "NA":
            rebuilt[moved(int(position)) + int(inserted), strand] = new
    assert rebuilt == after


def test_skips_are_explained_and_the_vcf_agrees_with_the_table(run, genome):
    ref = SEQUENCE[59]
    other = "A" if ref != "A" else "T"
    vcf = write_vcf(
        (1, 60, "=x", ref, f"{other},<DEL>,{ref}CC,*"),
        (1, 60, ".", other, ref),
        (1, 999, ".", "A", "C"),
        (9, 5, ".", "A", "C"),
    )
    result = run("variants", vcf, "--genome", genome)
    rows = [line.split("\t") for line in result.out.splitlines()[1:]]
    assert "scored 2 alleles" in result.err and rows[0][2] == "'=x"
    reasons = [
        "symbolic_or_ambiguous_allele",
        "no_alternative_sequence",
        *["REF_differs_from_genome"] * 2,
        "contig_not_in_genome",
    ]
    assert [row[-1] for row in rows if row[5] == "NA"] == [f"skipped:{reason}" for reason in reasons]

    mus4mc.variants(vcf, genome, "out.vcf.gz")
    pysam.tabix_index("out.vcf.gz", preset="vcf")
    with pysam.VariantFile("out.vcf.gz") as annotated:
        first = next(annotated)
        assert list(first.info["MUS4MC"]) == ["|".join(row[4:]) for row in rows if row[5] != "NA"]
        assert first.info["MUS4MC_SKIPPED"] == (f"2|{reasons[0]}", f"4|{reasons[1]}")
    mus4mc.variants("out.vcf.gz", genome, "again.vcf")
    assert read_text("again.vcf") == read_text("out.vcf.gz")


def test_many_batches_keep_their_order(genome):
    positions = [21 + n * 7 % 100 for n in range(20_000)]
    vcf = write_vcf(*((1, p, n, SEQUENCE[p - 1], "GG") for n, p in enumerate(positions)))
    assert mus4mc.variants(vcf, genome, "out.vcf", workers=2).scored == len(positions)
    assert [row[2] for row in read_rows("out.vcf") if row[0] == "1"] == list(map(str, range(len(positions))))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("chr1\t1\t2\n", "line 1: this is not VCF"),
        (HEADER + "1\t1e+06\t.\tA\tC\t.\t.\t.\n", "line 5: the position '1e+06'"),
        (HEADER + "1 5 . A C . . .\n", "line 5: a record needs eight columns"),
        (HEADER + "9\t5\t.\tA\tC\t.\t.\t.\n", "has no contig '9'"),
    ],
)
def test_bad_vcf(refused, genome, content, cause):
    Path("v.vcf").write_text(content)
    message = refused("variants", "v.vcf", "--genome", genome, "-o", "out.vcf")
    assert "v.vcf" in message and cause in message
