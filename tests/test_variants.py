import hashlib
import shutil
import tracemalloc
from pathlib import Path
from urllib.parse import unquote

import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mus4mc
from reference import random_sequence, read_rows, read_text, write_fasta
from vcf_files import SEQUENCE, other_base, read_table, snv, write_vcf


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
    other = other_base(ref)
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


def effects_of(*records, genome):
    mus4mc.variants(write_vcf(*records), genome, "out.tsv", model="mouse")
    return [row[5:] for row in read_rows("out.tsv")[1:]]


def test_unsorted_records_on_several_contigs():
    second = random_sequence(200, 6)
    genome = write_fasta("two.fa", {"1": SEQUENCE, "11": second})
    records = [snv(90), (11, *snv(100, second)[1:]), snv(30), snv(100), (11, *snv(40, second)[1:])]
    one_at_a_time = [row for record in records for row in effects_of(record, genome=genome)]
    assert effects_of(*records, genome=genome) == one_at_a_time


def test_structural_variants_are_no_sign_of_the_wrong_assembly(run, genome):
    vcf = write_vcf(
        (1, 60, ".", "N", "<DEL>"),
        (1, 60, ".", other_base(SEQUENCE[59]), "<DUP:TANDEM>"),
        (1, 60, ".", "N", "ACGTACGTACGT"),
        (1, 0, ".", "N", ".[9:5["),
        (1, len(SEQUENCE) + 1, ".", "N", "]9:5]."),
        snv(70),
    )
    assert run("variants", vcf, "--genome", genome).err == (
        "scored 1 alleles; skipped 5 symbolic or ambiguous allele; model mouse\n"
    )


def test_the_wrong_assembly_shows_among_reference_blocks(run, genome):
    blocks = [(1, position, ".", "A", "<NON_REF>") for position in range(1, 100)]
    wrong = (1, 60, ".", other_base(SEQUENCE[59]), SEQUENCE[59])
    notes = run("variants", write_vcf(*blocks, wrong, snv(70)), "--genome", genome).err
    assert "for 1 of 2 alleles; is this the right assembly?" in notes


@pytest.mark.parametrize(("letter", "stated"), [("S", "NCGc"), ("r", "NAG"), ("N", "ACGT")])
def test_an_ambiguous_base_of_the_genome_matches_what_callers_write(letter, stated):
    genome = write_fasta("iupac.fa", {"1": SEQUENCE[:69] + letter + SEQUENCE[70:]})
    expected = effects_of((1, 70, ".", letter, "TC"), genome=genome)
    assert {row[-1] for row in expected} == {"made"}
    for ref in stated:
        assert effects_of((1, 70, ".", ref, "TC"), genome=genome) == expected


def test_a_base_that_the_ambiguous_letter_excludes_differs():
    genome = write_fasta("iupac.fa", {"1": SEQUENCE[:69] + "S" + SEQUENCE[70:]})
    assert effects_of((1, 70, ".", "A", "T"), genome=genome)[0][-1] == "skipped:REF_differs_from_genome"


@given(st.integers(0, 149), st.integers(1, 4), st.text("ACGT", min_size=1, max_size=4))
def test_a_variant_on_a_circle_equals_one_in_the_middle_of_three_copies(mouse, start, length, alt):
    circle = SEQUENCE[:150]
    ref = (circle * 2)[start : start + length]
    copies = effects_of((1, 150 + start + 1, ".", ref, alt), genome=write_fasta("copies.fa", {"1": circle * 3}))
    vcf, genome = write_vcf((1, start + 1, ".", ref, alt)), write_fasta("circle.fa", {"1": circle})
    mus4mc.variants(vcf, genome, "out.tsv", model=mouse, circular=["1"])
    wrapped = [[row[0] if row[0] == "NA" else str((int(row[0]) - 1) % 150 + 1), *row[1:]] for row in copies]
    assert [row[5:] for row in read_rows("out.tsv")[1:]] == wrapped


def test_what_does_not_fit_a_circle_is_skipped(run):
    genome = write_fasta("circle.fa", {"1": SEQUENCE[:150]})
    vcf = write_vcf(
        (1, 1, ".", SEQUENCE[:120], "A"), (1, 0, ".", SEQUENCE[149], "AA"), (1, 151, ".", SEQUENCE[0], "AA")
    )
    closing = run("variants", vcf, "--genome", genome, "--circular", "all").err
    assert "scored 0 alleles; skipped 1 allele too long, 2 REF differs" in closing


def test_the_header_records_the_model_as_text(run, genome, mouse):
    name = 'a "b",c>\n#CHROM'
    shutil.copy(mouse.path, f"{name}.onnx")
    vcf = write_vcf(snv(60))
    mus4mc.variants(vcf, genome, "first.vcf", model="multiscale", fpr=0.1)
    mus4mc.variants("first.vcf", genome, "second.vcf", model=f"{name}.onnx")
    with pysam.VariantFile("second.vcf") as annotated:
        ours = [(line.key, line.value) for line in annotated.header.records if line.key.startswith("mus4mc")]
    assert [(key, unquote(value)) for key, value in ours] == [
        ("mus4mc_version", mus4mc.__version__),
        ("mus4mc_model", mus4mc.load_model(f"{name}.onnx").name),
        ("mus4mc_model_sha256", hashlib.sha256(mouse.path.read_bytes()).hexdigest()),
    ]
    assert run("variants", vcf, "--genome", genome, "--model", "multiscale").err.endswith("model multiscale\n")


def test_all_else_in_a_vcf_is_kept(genome):
    info = 'DP=3;MUS4MC_MINE=1;NOTE="a, b";X=MUS4MC=1'
    own_line = '##INFO=<ID=MUS4MC_MINE,Number=1,Type=Integer,Description="Not from mus4mc">\n'
    record = [*map(str, snv(60)), "7", "q10", f"MUS4MC=old;{info};MUS4MC_SKIPPED=1|old", "GT:DP", "0/1:3", "./.:."]
    vcf = Path(write_vcf(record, samples=["a", "b"]))
    vcf.write_text(vcf.read_text().replace("#CHROM", own_line + "#CHROM"))
    mus4mc.variants(vcf, genome, "out.vcf")
    written = read_rows("out.vcf")[-1]
    assert own_line in read_text("out.vcf") and "old" not in written[7]
    assert written[7].startswith(f"{info};MUS4MC=") and written[:7] + written[8:] == record[:7] + record[8:]


@pytest.mark.parametrize("csi", [False, True])
def test_a_rewritten_output_keeps_no_index(genome, csi):
    mus4mc.variants(write_vcf(snv(60)), genome, "out.vcf.gz")
    pysam.tabix_index("out.vcf.gz", preset="vcf", csi=csi)
    mus4mc.variants(write_vcf(snv(30), snv(90)), genome, "out.vcf.gz")
    assert [path.name for path in Path().glob("out.*")] == ["out.vcf.gz"]


@pytest.mark.parametrize("output", ["out.tsv", "out.vcf"])
def test_output_grows_in_step_with_an_allele(output):
    sequence = random_sequence(7000, 7)
    genome = write_fasta("long.fa", {"1": sequence})
    sizes = []
    for length in (1500, 6000):
        inserted = sequence[99] + random_sequence(length, 8)
        records = (1, 100, f"1_100_{inserted}", sequence[99], inserted), (1, 100, ".", sequence[99:length], "A,C")
        assert mus4mc.variants(write_vcf(*records), genome, output).scored == 3
        sizes.append(Path(output).stat().st_size)
    assert 3.5 < sizes[1] / sizes[0] < 4.5
    assert "<ALT1:6001bp>" in read_text(output)


def test_memory_does_not_grow_with_the_file(genome):
    def peak_bytes(count):
        insertion = (*snv(60)[:4], random_sequence(6000, 9), ".", ".", ".", "GT")
        records = [(*insertion, *["0/1"] * 500), (*snv(70), ".", ".", ".", "GT", *["1/1"] * 500)]
        vcf = write_vcf(*records * count, samples=[f"s{n}" for n in range(500)])
        tracemalloc.start()
        mus4mc.variants(vcf, genome, "out.tsv", per_allele=True, workers=1)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    peak_bytes(50)  # compiles and imports
    assert peak_bytes(1600) < 1.5 * peak_bytes(400)


def test_limits_on_alleles():
    sequence = random_sequence(10_200, 7)
    genome = write_fasta("long.fa", {"1": sequence})
    vcf = write_vcf(
        (1, 100, "longest", sequence[99:10_099], "A" * 10_000),
        (1, 100, "ref", sequence[99:10_100], "A"),
        (1, 100, "alt", sequence[99], "A" * 10_001),
        (1, 100, "many", sequence[99:10_099], ",".join("A" * n for n in range(1, 301))),
    )
    counts = mus4mc.variants(vcf, genome, "out.tsv")
    assert (counts.scored, counts.skipped) == (1, {"allele_too_long": 2, "too_many_alleles": 300})
    assert {row["ref"] for row in read_table("out.tsv") if row["id"] == "ref"} == {"<REF:10001bp>"}
