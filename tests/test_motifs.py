import random
import re
import subprocess
import sys
from pathlib import Path

import polars
import pytest

from mus4mc.analysis.motifs import motifs
from reference import COMPLEMENT, random_sequence, read_fasta, read_rows, write_fasta

CLASSES = {"R": "[AG]", "Y": "[CT]", "W": "[AT]", "D": "[AGT]", "H": "[ACT]", "N": "."}
SEQUENCE = random_sequence(200_000, 3)


def sites_of(motif, sequence):
    """Return the (position, strand) of the C of each match, by regular expression."""
    letters, position = motif.split(":")
    expression = f"(?={letters.translate(str.maketrans(CLASSES))})"
    strands = {"+": sequence.upper(), "-": sequence.upper().translate(COMPLEMENT)[::-1]}
    found = [
        (match.start() + int(position) - 1, strand)
        for strand, text in strands.items()
        for match in re.finditer(expression, text)
    ]
    return {(at if strand == "+" else len(sequence) - 1 - at, strand) for at, strand in found}


def write_calls(sites, contig="c"):
    Path("calls.bed").write_text("".join(f"{contig}\t{p}\t{p + 1}\t.\t0\t{strand}\n" for p, strand in sorted(sites)))
    return "calls.bed"


def write_pileup(rows):
    lines = (
        f"c\t{p}\t{p + 1}\t21839\t{reads}\t{s}\t{p}\t{p + 1}\t0\t{reads}\t{percent}\n"
        for (p, s), reads, percent in rows
    )
    Path("pileup.bed").write_text("".join(lines))
    return "pileup.bed"


def plant(planted, sequence, seed):
    """Call 40 to 95% of each motif's sites, add 10% false calls, and return the motifs found and their F1."""
    rng, true, calls = random.Random(seed), set(), set()
    for motif in planted:
        sites, rate = sorted(sites_of(motif, sequence) - true), rng.uniform(0.4, 0.95)
        calls |= {site for site in sites if rng.random() < rate}
        true |= set(sites)
    cytosines = [(p, "+" if base == "C" else "-") for p, base in enumerate(sequence.upper()) if base in "CG"]
    calls |= set(rng.sample(cytosines, len(calls) // 9))
    found = [str(motif) for motif in motifs(write_calls(calls), write_fasta("g.fa", {"c": sequence})).motifs]
    covered = set().union(*(sites_of(motif, sequence) for motif in found))
    return found, 2 * len(covered & true) / (len(covered) + len(true))


@pytest.mark.parametrize(
    "planted",
    [
        ["CCGG:1", "CGCGCNY:1"],
        ["CCGG:1", "CCWGG:1", "GATC:4"],
        ["CCGG:2", "CCAGT:2", "ACGT:2"],
        ["CCANNNNNNTGG:2", "GACNNNNNRTAY:3", "RGATCY:5", "GCNGC:2"],
        ["CG:1", "GGNCC:4"],
    ],
)
def test_planted_motifs_come_back_to_the_letter(planted):
    found, _ = plant(planted, SEQUENCE, 0)
    assert sorted(found) == sorted(planted)


@pytest.mark.parametrize("seed", range(6))
def test_up_to_six_motifs_planted_in_real_sequence(data, seed):
    rng = random.Random(seed)
    organism = ("mbovis", "mjann", "ecoli_k12")[seed % 3]
    sequence = next(iter(read_fasta(data / f"site_calls/{organism}.fa.gz").values()))[:800_000]
    look_alikes = [
        "CCGG:1 CGCGCNY:1",
        "GGCC:3 GGNCC:4",
        "CCWGG:2 CCGG:2",
        "GATC:4 GTAC:4",
        "CTAG:1 CTNAG:1",
        "CATG:1 CCATGG:1",
    ]
    others = ["AGCT:3", "GCNGC:2", "CCTTC:2", "GAAGAC:6", "CYCGRG:1", "GCANNNNNNNTGC:2", "TTAYNNNNNNGTC:13", "GDGCHC:4"]
    planted = look_alikes[seed].split() + rng.sample(others, min(seed + 1, 4))
    found, f1 = plant(planted, sequence, seed)
    assert f1 >= 0.98, (planted, found)


@pytest.mark.parametrize(
    ("organism", "expected"),
    [("mbovis", ["CTAG:1"]), ("mjann", ["GGNCC:5", "GTAC:4", "CTAG:1"]), ("ecoli_k12", [])],
)
def test_real_runs(data, organism, expected):
    table = motifs(data / f"site_calls/{organism}.modifications.gff.gz", data / f"site_calls/{organism}.fa.gz")
    assert [str(motif) for motif in table.motifs] == expected


@pytest.mark.parametrize("count", [1, 40, 3000, 40_000])
def test_calls_at_random_cytosines_give_only_the_header(run, count):
    calls = write_calls(random.Random(count).sample(sorted(sites_of("C:1", SEQUENCE)), count))
    result = run("motifs", calls, "--genome", write_fasta("g.fa", {"c": SEQUENCE}))
    assert result.status == 0
    assert [line.split("\t")[:5] for line in result.out.splitlines()] == [
        ["motif", "position", "called", "sites", "fraction"]
    ]


def test_known_motifs_are_counted_up_to_gaps_and_ends():
    sequence = "CTAG" + SEQUENCE[:3000].lower() + "NNCTAGNGGNCC" + SEQUENCE[3000:9000] + "GGACC"
    ctag, ggncc = sites_of("CTAG:1", sequence), sites_of("GGNCC:4", sequence)
    calls = set(sorted(ctag)[::2]) | set(sorted(ggncc)[:3])
    genome = write_fasta("g.fa", {"empty": "", "c": sequence, "short": "TA"})
    table = motifs(write_calls(calls), genome, motif=["ggncc:4", "CTAG", "ACTAGTACTAGTA:2"], unmethylated="u.bed")
    assert polars.DataFrame(table.columns()).rows() == [
        ("CTAG", 1, len(ctag & calls), len(ctag), round(len(ctag & calls) / len(ctag), 4), 0, 0),
        ("GGNCC", 4, 3, len(ggncc), round(3 / len(ggncc), 4), 0, 0),
        ("ACTAGTACTAGTA", 2, 0, 0, None, 0, 0),
    ]
    assert [(int(row[1]), row[5]) for row in read_rows("u.bed")] == sorted((ctag | ggncc) - calls)


def test_a_motif_across_the_origin_counts_on_a_circle():
    genome, calls = write_fasta("g.fa", {"c": "AG" + "AT" * 50 + "CT"}), write_calls([(102, "+")])
    assert motifs(calls, genome, motif="CTAG:1").sites.tolist() == [0]
    table = motifs(calls, genome, motif="CTAG:1", circular="all", unmethylated="u.bed")
    assert (table.called.tolist(), table.sites.tolist()) == ([1], [2])
    assert read_rows("u.bed") == [["c", "1", "2", "CTAG:1|not_listed", "0", "-"]]


@pytest.mark.parametrize("only_the_motif", [False, True])
def test_sites_without_coverage_are_not_listed_as_unmethylated(only_the_motif):
    sequence = SEQUENCE[:50_000]
    sites = sorted(sites_of("GATC:4", sequence))
    absent, shallow, unmodified, partial, called = sites[:5], sites[5:12], sites[12:20], sites[20:23], sites[23:]
    others = [] if only_the_motif else sites_of("C:1", sequence) - set(sites)
    groups = ((shallow, 3, 0), (unmodified, 30, 0), (partial, 30, 25), (called, 30, 90), (others, 30, 1))
    pileup = write_pileup(sorted((site, reads, percent) for group, reads, percent in groups for site in group))
    table = motifs(pileup, write_fasta("g.fa", {"c": sequence}), unmethylated="u.bed")
    assert table.to_text().splitlines()[1].split("\t")[:4] == ["GATC", "4", str(len(called)), str(len(sites))]
    assert (table.uncertain.tolist(), table.uncovered.tolist()) == ([len(partial)], [len(absent + shallow)])
    expected = [(*site, "GATC:4|unmodified") for site in unmodified] + [(*site, "GATC:4|uncertain") for site in partial]
    assert [(int(row[1]), row[5], row[3]) for row in read_rows("u.bed")] == expected


def test_calls_from_a_small_part_of_the_genome_are_enough():
    calls = write_calls(site for site in sites_of("CCWGG:2", SEQUENCE) if 50_000 < site[0] < 65_000)
    assert [str(motif) for motif in motifs(calls, write_fasta("g.fa", {"c": SEQUENCE})).motifs] == ["CCWGG:2"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--motif", "CCWGG"], "CCWGG:1 or CCWGG:2"),
        (["--motif", "CTAG:0"], "from 1: CTAG:1"),
        (["--motif", "GAATT:2"], "has no C"),
        (["--motif", "CT-AG:1"], "IUPAC letters"),
        (["--motif", "C" + "N" * 21 + ":1"], "more than 20 bases"),
        (["--min-fraction", 30], "at most 1"),
        (["--unmethylated", "calls.bed"], "is an input"),
        (["--unmethylated", "u.bw"], "unknown extension"),
        (["--unmethylated", "-"], "twice"),
        (["-o", "m.xlsx"], "unknown extension"),
    ],
)
def test_bad_options(refused, options, cause):
    genome, calls = write_fasta("g.fa", {"c": "ACTAGA"}), write_calls([(1, "+")])
    assert cause in refused("motifs", calls, "--genome", genome, *options)


def test_the_command_needs_no_training_library():
    arguments = [
        "motifs",
        write_calls(sites_of("CTAG:1", SEQUENCE[:9000])),
        "--genome",
        str(write_fasta("g.fa", {"c": SEQUENCE[:9000]})),
    ]
    script = f"import sys, mus4mc.cli; mus4mc.cli.main({arguments}); print({{'torch', 'sklearn'}} & set(sys.modules))"
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert lines[1].startswith("CTAG\t1\t") and lines[2] == "set()"
