import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mus4mc
from mus4mc.inputs.genome import open_genome
from reference import naive_sites, onnx_scores, random_sequence, read_rows, write_fasta


def scanned(sequence, model, **options):
    mus4mc.scan(write_fasta("g.fa", {"line": "ACGT" * 30, "c": sequence}), "a.bed", model=model, **options)
    return {(int(row[1]), row[5]): row[3] for row in read_rows("a.bed") if row[0] == "c"}


@given(st.sampled_from([7, 41, 300, 4100, 16_010]), st.integers(0, 20_000), st.booleans())
def test_rotating_a_circular_contig_only_rotates_its_scores(mouse, length, turn, with_gap):
    sequence, turn = "N" * with_gap + random_sequence(length - with_gap, length), turn % length
    before, after = (scanned(text, mouse, circular="c") for text in (sequence, sequence[turn:] + sequence[:turn]))
    assert {((position - turn) % length, strand): score for (position, strand), score in before.items()} == after
    assert with_gap or len(after) == sum(base in "CG" for base in sequence)


def test_windows_at_the_origin_equal_the_reference(mouse):
    sequence = random_sequence(200)
    sites = list(naive_sites(sequence[-20:] + sequence + sequence[:20]))
    found = scanned(sequence, mouse, circular="all")
    assert list(found) == [(position - 20, strand) for position, strand, _ in sites]
    np.testing.assert_allclose(
        np.array(list(found.values()), float), onnx_scores(mouse, [s[2] for s in sites]), atol=6e-4
    )


@pytest.mark.parametrize(
    ("description", "circular"),
    [
        ("length=90 depth=1.00x circular=true", True),
        ("[organism=E. coli] [topology=circular]", True),
        ("len=90 suggestCircular=yes", True),
        ("plasmid pX, circular", True),
        ("circular=false", False),
        ("suggestCircular=no", False),
        ("[topology=linear]", False),
        ("non-circular", False),
        ("is not circular", False),
        ("circular RNA of Cdr1", False),
    ],
)
def test_a_header_can_say_so(description, circular):
    genome = open_genome(write_fasta("g.fa", {"circular": "ACGT", f"c {description}": random_sequence(90)}))
    assert genome.circular.tolist() == [False, circular]


def test_regions_cross_the_origin_in_a_scan_and_in_an_array(run, refused, mouse):
    sequence = random_sequence(4000)
    expected = {
        site: score for site, score in scanned(sequence, mouse, circular="c").items() if not 600 <= site[0] < 3700
    }
    Path("r.gff3").write_text("c\tx\tCDS\t3701\t4600\t.\t+\t.\tID=wrap\n")
    assert scanned(sequence, mouse, circular="c", region="c:3701-4600") == expected
    assert scanned(sequence, mouse, circular="c", regions="r.gff3", feature="CDS") == expected
    run("plan", "g.fa", "-o", "b.bed", "--region", "c:3701-4600", "--circular", "c", "--work", "w", "--tasks", 1)
    mus4mc.work("w"), mus4mc.merge("w")
    assert read_rows("b.bed") == read_rows("a.bed")
    assert "has no contig 'p'" in refused("scan", "g.fa", "-o", "c.bed", "--circular", "p")


def test_any_stretches_in_any_order_give_their_letters():
    rng, texts = random.Random(0), [random_sequence(length, length) for length in (9000, 0, 5, 8192)]
    genome = open_genome(write_fasta("g.fa", {f"c{n}": text for n, text in enumerate(texts)}), ["c0", "c1", "c2"])
    for count in (1, 1, 1, 2, 3, 50):
        rows = [
            (rng.randrange(4), at := rng.randint(-99, 9099), at + rng.choice([0, 1, 200, 10_000])) for _ in range(count)
        ]

        def letter(contig, at):
            text = texts[contig]
            return text[at % len(text)] if text and (contig < 3 or 0 <= at < len(text)) else "\0"

        expected = ["".join(letter(contig, at) for at in range(start, end)) for contig, start, end in rows]
        assert genome.fetch(*np.array(rows).T) == expected
