import os
import random
import re
import shutil
import sys
from pathlib import Path

import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mus4mc
from conftest import shell
from reference import random_sequence, read_rows, write_fasta
from vcf_files import SEQUENCE, read_table, snv, write_vcf

SITE_COLUMNS = ("site_position", "inserted", "strand", "ref_score", "alt_score", "effect")
ALLELES = st.text("ACGT", min_size=1, max_size=6) | st.sampled_from(["<DEL>", "*", "N", "GC" * 30])
RECORDS = st.tuples(
    st.integers(0, len(SEQUENCE) - 1), st.integers(1, 5), st.lists(ALLELES, min_size=1, max_size=3, unique=True)
)


@pytest.fixture
def genome():
    return write_fasta("g.fa", {"chr1": SEQUENCE})


def change(site):
    before, after = (0 if site[score] == "NA" else float(site[score]) for score in ("ref_score", "alt_score"))
    return round(abs(after - before), 3)


@given(st.lists(RECORDS, min_size=1, max_size=4), st.sampled_from([0, 0.2, 0.35, 0.5, 1]))
def test_alleles_agree_with_the_table_of_sites(genome, mouse, edits, min_prob):
    records = [(1, at + 1, n, SEQUENCE[at : at + size], ",".join(alts)) for n, (at, size, alts) in enumerate(edits)]
    vcf = write_vcf(*records)
    for output, per_allele in (("sites.tsv", False), ("alleles.tsv", True), ("alleles.vcf", True)):
        mus4mc.variants(vcf, genome, output, per_allele=per_allele, min_prob=min_prob, model=mouse)
    all_sites, alleles = read_table("sites.tsv"), read_table("alleles.tsv")
    assert [(row["id"], row["alt"]) for row in alleles] == [(str(n), alt) for n, e in enumerate(edits) for alt in e[2]]

    def is_call(score):
        return score != "NA" and float(score) >= min_prob

    for allele in alleles:
        sites = [site for site in all_sites if (site["id"], site["alt"]) == (allele["id"], allele["alt"])]
        calls = [(is_call(site["ref_score"]), is_call(site["alt_score"])) for site in sites]
        assert int(allele["calls_gained"]) == calls.count((False, True))
        assert int(allele["calls_lost"]) == calls.count((True, False))
        most_changed = max(sites, key=change)
        assert float(allele["largest_change"]) == change(most_changed)
        assert [allele[name] for name in SITE_COLUMNS] == [most_changed[name] for name in SITE_COLUMNS]
        words = {(False, False): "none", (False, True): "gained", (True, False): "lost", (True, True): "kept"}
        for site, call in zip(sites, calls, strict=True):
            assert site["call"] == ("NA" if site["strand"] == "NA" else words[call])

    with pysam.VariantFile("alleles.vcf") as annotated:
        infos = [[record.info[f"MUS4MC_{key}"] for key in ("GAINED", "LOST", "CHANGE")] for record in annotated]
    in_vcf = [values for info in infos for values in zip(*info, strict=True)]
    for allele, values in zip(alleles, in_vcf, strict=True):
        in_table = [float(allele[name]) for name in ("calls_gained", "calls_lost", "largest_change")]
        assert list(values) == ([None] * 3 if allele["effect"].startswith("skipped") else pytest.approx(in_table))


def test_thresholds(run, refused, genome, mouse):
    vcf = write_vcf(*map(snv, range(30, 120)))
    arguments = "variants", vcf, "--genome", genome, "--per-allele"
    for fpr in (None, 0.3):
        by_rate = run(*arguments, *(("--fpr", fpr) if fpr else ()))
        min_prob = mouse.card.threshold(fpr) / 1000
        assert by_rate == run(*arguments, "--min-prob", min_prob) and f"calls at {min_prob:.3f}" in by_rate.err
    assert by_rate.out != run(*arguments).out
    assert "not both" in refused(*arguments, "--fpr", 0.1, "--min-prob", 0.5)
    assert run(*arguments[:-1]).out.split("\n")[0].endswith("difference\teffect")


def test_carriers_are_those_that_htslib_reads(genome):
    rng, samples = random.Random(1), [f"s{n}" for n in range(9)]
    records = []
    for position in range(30, 130):
        alts = ["A" * length for length in range(2, rng.choice([3, 4, 14]))]
        choices = [".", 0, 0, *range(len(alts) + 1)]
        genotypes = [rng.choice("/|").join(map(str, rng.choices(choices, k=rng.randint(1, 4)))) for _ in samples]
        cells = [genotype + rng.choice(["", ":12"]) for genotype in genotypes]
        records.append((*snv(position)[:4], ",".join(alts), ".", ".", ".", "GT:DP", *cells))
    vcf = Path(write_vcf(*records, samples=samples))
    formats = "".join(f'##FORMAT=<ID={key},Number=1,Type=String,Description="">\n' for key in ("GT", "DP"))
    vcf.write_text(vcf.read_text().replace("#CHROM", formats + "#CHROM"))
    with pysam.VariantFile(str(vcf)) as parsed:
        expected = [
            ",".join(name for name in samples if number in record.samples[name]["GT"]) or "."
            for record in parsed
            for number in range(1, len(record.alleles))
        ]
    mus4mc.variants(vcf, genome, "out.tsv", per_allele=True)
    assert [row["samples"] for row in read_table("out.tsv")] == expected


def test_unusual_samples(run, genome):
    vcf = write_vcf(
        (*snv(40), ".", "=bad", ".", "GT", "|1|0", "/0/1"),
        (*snv(50), ".", ".", ".", "DP:GT", "1", "0:1/1"),
        (*snv(60), ".", ".", ".", "DP", "1", "1"),
        samples=["=1+1", "a,b"],
    )
    notes = run("variants", vcf, "--genome", genome, "--per-allele", "-o", "out.tsv").err
    rows = read_table("out.tsv")
    assert [row["samples"] for row in rows] == ["'=1+1,a%2Cb", "a%2Cb", "NA"] and rows[0]["filter"] == "'=bad"
    assert "no GT in 1 of the records" in notes


def test_pass_only_leaves_out_what_failed_and_counts_it(run, genome):
    filters = ["PASS", "q10", ".", "PASS;q10"]
    vcf = write_vcf(*((*snv(40 + n), ".", name) for n, name in enumerate(filters)))
    closing = run("variants", vcf, "--genome", genome, "--pass-only", "-o", "out.vcf").err
    assert "scored 2 alleles; skipped 2 failed FILTER" in closing
    assert [row[6] for row in read_rows("out.vcf") if row[0] == "1"] == ["PASS", "."]
    result = run("variants", write_vcf((*snv(40), ".", "q10")), "--genome", genome, "--pass-only")
    assert result.out.count("\n") == 1 and "scored 0 alleles; skipped 1 failed FILTER" in result.err


def test_the_documented_line_lists_the_strongest_variants():
    page = (Path(__file__).parents[1] / "docs/variants.md").read_text()
    [line] = re.findall(r"```bash\n([^`]*sort[^`]*)```", page)
    sequence = random_sequence(1000, 3)
    write_fasta("genome.fa", {"1": sequence})
    records = [
        (1, at, f"id {at}", *snv(at, sequence)[3:], ".", "PASS" if at % 3 else "q10", ".", "GT", f"0/{at % 2}", "1/1")
        for at in range(50, 450)
    ]
    shutil.move(write_vcf(*records, samples=["a", "b"]), "calls.vcf")
    pysam.tabix_compress("calls.vcf", "calls.vcf.gz")
    mus4mc.variants("calls.vcf", "genome.fa", "all.tsv", per_allele=True)
    passed = [row for row in read_rows("all.tsv") if row[5] == "PASS"]

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = shell("bash", "-c", line, env=os.environ | {"PATH": path})
    header, *listed = (row.split("\t") for row in printed.splitlines())
    assert header == read_rows("all.tsv")[0] and all(row in passed for row in listed)
    assert [row[8] for row in listed] == sorted((row[8] for row in passed), key=float, reverse=True)[:100]
    assert {row[-1] for row in listed} == {"b", "a,b"} and "lost" in {row[-2] for row in listed}
