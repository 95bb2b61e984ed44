import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mus4mc
from enrich_checks import SLICES, coverage, write_islands
from mus4mc.analysis.resampling import mean_interval, rate_interval
from reference import naive_sites, random_sequence, read_rows, write_fasta

OPTIONS = {"model": "mouse", "fpr": 0.1}


def write_bed(path, regions):
    Path(path).write_text("".join("\t".join(map(str, region)) + "\n" for region in regions))
    return path


def called_sites(genome, **options):
    mus4mc.scan(genome, calls="calls.bed", **OPTIONS | options)
    return {(row[0], int(row[1])) for row in read_rows("calls.bed")}


class Reference:
    """Each site's call and expectation, one window at a time."""

    def __init__(self, contigs, calls):
        strata = {
            (name, position): (window.count("C") + window.count("G"), window.count("CG"))
            for name, text in contigs.items()
            for position, _, window in naive_sites(text)
        }
        sites_in, calls_in = Counter(strata.values()), Counter(strata[site] for site in calls)
        self.calls = calls
        self.expected = {site: calls_in[stratum] / sites_in[stratum] for site, stratum in strata.items()}

    def totals(self, regions):
        bases = {(name, position) for name, start, end in regions for position in range(start, end)}
        sites = bases & self.expected.keys()
        return pytest.approx((len(sites), len(sites & self.calls), sum(self.expected[site] for site in sites)))


@pytest.fixture(scope="module")
def masked_contigs(contigs):
    """Masked runs at both ends of contigs and across chunks, in a genome with gaps and contigs too short for a site."""
    rng = np.random.default_rng(0)
    masked = {}
    for name, text in contigs.items():
        cuts = [0, *np.sort(rng.integers(0, len(text) + 1, len(text) // 400 * 2)).tolist(), len(text)]
        parts = [text[start:end] for start, end in pairwise(cuts)]
        masked[name] = "".join(part if number % 2 else part.lower() for number, part in enumerate(parts))
    return masked


@pytest.fixture
def reference(masked_contigs):
    return Reference(masked_contigs, called_sites(write_fasta("masked.fa", masked_contigs)))


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.sampled_from(["chr1", "chr2", "gap", "chrM"]), st.integers(0, 299), st.integers(1, 300)),
        min_size=1,
        max_size=12,
    )
)
def test_counts_agree_with_the_reference_and_overlaps_count_once(masked_contigs, reference, drawn):
    scale = {name: len(text) // 300 for name, text in masked_contigs.items()}
    regions = [(name, at * scale[name], min(at + size, 300) * scale[name]) for name, at, size in drawn]
    (row,) = mus4mc.enrich("masked.fa", write_bed("r.bed", regions * 2), **OPTIONS)
    assert (row.sites, row.calls, row.expected) == reference.totals(regions)
    begin_inside_none = {
        (name, start) for name, start, _ in regions if not any(n == name and s < start < e for n, s, e in regions)
    }
    assert row.regions == len(begin_inside_none)


def test_soft_masked_sequence_is_the_set_of_its_runs(masked_contigs, reference):
    runs = [(name, *run.span()) for name, text in masked_contigs.items() for run in re.finditer("[a-z]+", text)]
    listed, masked = mus4mc.enrich("masked.fa", write_bed("runs.bed", runs), masked=True, **OPTIONS)
    assert (masked.sites, masked.calls, masked.expected) == reference.totals(runs)
    assert (masked.set, masked.regions, listed.regions) == ("soft-masked", len(runs), len(runs))
    assert (masked.low, masked.high) == pytest.approx((listed.low, listed.high), abs=0.02)


def test_more_regions_than_groups_on_many_contigs_with_any_workers():
    contigs = {f"c{number}": random_sequence(150, number) for number in range(450)}
    reference = Reference(contigs, called_sites(write_fasta("many.fa", contigs)))
    regions = [(name, 30, 90) for name in contigs]
    one, two = (mus4mc.enrich("many.fa", write_bed("r.bed", regions), workers=n, **OPTIONS)[0] for n in (1, 2))
    assert one == two and one.regions == 450
    assert (one.sites, one.calls, one.expected) == reference.totals(regions)


def test_the_whole_genome_is_its_own_background(genome, contigs):
    whole = write_bed("all.bed", [(name, 0, len(text)) for name, text in contigs.items() if text])
    (row,) = mus4mc.enrich(genome, whole, **OPTIONS)
    assert (row.ratio, row.own_share) == pytest.approx((1, 1)) and row.calls == len(called_sites(genome))


def test_an_rna_model_counts_the_given_strand_only(genome, contigs):
    (row,) = mus4mc.enrich(genome, write_bed("r.bed", [("chrM", 0, 300)]), model="deep5hmc")
    assert row.sites == contigs["chrM"][20:-20].count("C")


def test_genes_and_their_promoters(reference):
    rows = [("gene", 5001, 7000, "+"), ("exon", 5001, 5100, "+"), ("gene", 9001, 12_000, "-")]
    Path("genes.gtf").write_text("".join('1\tx\t{}\t{}\t{}\t.\t{}\t.\tgene_id "g";\n'.format(*row) for row in rows))
    for options, regions in (
        ({}, [(5000, 7000), (9000, 12_000)]),
        ({"feature": "exon"}, [(5000, 5100)]),
        ({"upstream": 500, "downstream": 100}, [(4500, 5100), (11_900, 12_500)]),
    ):
        (row,) = mus4mc.enrich("masked.fa", "genes.gtf", **OPTIONS | options)
        assert (row.sites, row.calls, row.expected) == reference.totals([("chr1", *region) for region in regions])


def test_rotating_a_circle_changes_nothing():
    text, turn = random_sequence(30_000), 10_500
    regions = [(2000, 3000), (10_000, 11_000), (10_800, 11_500), (20_000, 24_000)]
    write_fasta("a.fa", {"c": text})
    write_fasta("b.fa", {"c": text[turn:] + text[:turn]})
    write_bed("r.bed", [("c", *region) for region in regions])
    (plain,) = mus4mc.enrich("a.fa", "r.bed", circular="all", **OPTIONS)
    starts = [(start - turn) % len(text) for start, _ in regions]
    write_bed("r.bed", [("c", at, at + end - start) for at, (start, end) in zip(starts, regions, strict=True)])
    (rotated,) = mus4mc.enrich("b.fa", "r.bed", circular="c", **OPTIONS)
    assert plain.regions == 3 and rotated[1:9] == pytest.approx(plain[1:9])


def test_a_planted_enrichment_is_found_and_a_rich_composition_is_not():
    rng = np.random.default_rng(0)

    def letters(count, gc):
        return "".join(rng.choice(list("ATCG"), count, p=[(1 - gc) / 2] * 2 + [gc / 2] * 2))

    donor = letters(90_000, 0.4)
    calls = called_sites(write_fasta("donor.fa", {"d": donor}), fpr=0.01)
    called_windows = iter([donor[position - 20 : position + 21] for _, position in sorted(calls)])
    blocks, sets = [], {"planted": [], "rich": [], "plain": []}
    for number in range(800):
        block = letters(1000, 0.6 if number % 4 == 1 else 0.4)
        if number % 20 < 3:
            kind = list(sets)[number % 20]
            sets[kind].append(("c", 1000 * number, 1000 * number + 1000))
            if kind == "planted":
                block = "".join(next(called_windows) for _ in range(4)) + block[4 * 41 :]
        blocks.append(block)
    genome = write_fasta("g.fa", {"c": "".join(blocks)})
    planted, rich, plain = mus4mc.enrich(genome, [write_bed(f"{k}.bed", v) for k, v in sets.items()], model="mouse")
    assert planted.low > 1.15
    assert rich.calls / rich.sites > 1.5 * plain.calls / plain.sites
    assert rich.low < 1 < rich.high and plain.low < 1 < plain.high


@pytest.mark.parametrize("regions", [3, 10, 40, 200])
@pytest.mark.parametrize(("calls_per_region", "clustering"), [(0.5, 0.01), (10, 0.01), (10, 0.3)])
def test_the_interval_covers_the_true_rate_of_sparse_and_of_clustered_calls(regions, calls_per_region, clustering):
    rng = np.random.default_rng(regions)
    exposures = calls_per_region * rng.uniform(0.3, 1.7, (1000, regions))
    calls = rng.poisson(2 * exposures * rng.gamma(1 / clustering, clustering, exposures.shape))
    lows, highs = np.array([rate_interval(*one_set) for one_set in zip(calls, exposures, strict=True)]).T
    coverage = np.mean((lows <= 2) & (highs >= 2))
    assert 0.925 <= coverage <= (0.98 if regions >= 40 else 0.998)


def test_intervals_in_cases_with_a_known_answer():
    values = np.array([1.0, 2.0, 4.0, 9.0])
    margin = 3.182446 * values.std(ddof=1) / 2  # Student's t with 3 degrees of freedom
    assert mean_interval(np.append(values, 0), np.array([1, 1, 1, 1, 0])) == pytest.approx((4 - margin, 4 + margin))
    assert rate_interval(np.zeros(5), np.ones(5)) == pytest.approx((0, 1.959964**2 / 5))
    assert rate_interval(np.array([7, 0]), np.array([3, 0])) == (0, np.inf)
    low_if_even, _ = rate_interval(np.full(10, 30), np.full(10, 10))
    low_if_clustered, _ = rate_interval(np.array([210] + [10] * 9), np.full(10, 10))
    assert low_if_clustered < 1 < 2.5 < low_if_even


def test_the_table_and_the_plot(run, genome):
    Path("other").mkdir()
    tiles = [("chr1", at, at + 500) for at in range(0, 20_000, 1000)]
    files = {"=a$^$.bed": tiles, "b.bed": tiles[:1], "other/b.bed": [("gap", 0, 500)]}
    arguments = [word for name, regions in files.items() for word in ("--regions", write_bed(name, regions))]
    result = run("enrich", genome, *arguments, "--masked", "--model", "mouse", "--plot", "p.svg")
    Path("out.tsv").write_text(result.out)
    table = pd.read_table("out.tsv")
    assert list(table)[:8] == ["set", "regions", "sites", "calls", "expected", "ratio", "low", "high"]
    assert list(table["set"]) == ["'=a$^$", "b.bed", "other/b.bed", "soft-masked"]
    tiled, single, empty, _ = table.itertuples()
    assert tiled.low < tiled.ratio < tiled.high and tiled.ratio == pytest.approx(tiled.calls / tiled.expected, 1e-4)
    assert (single.low, single.high) == (0, np.inf) and "b.bed has its sites in one region" in result.err
    assert empty.sites == 0 and np.isnan(empty.ratio) and "other/b.bed has no ratio" in result.err
    picture = Path("p.svg").read_text()
    assert ">=a$^$<" in picture and f"{tiled.ratio:.2f} ({tiled.low:.2f} to {tiled.high:.2f})" in picture


def test_a_genome_with_no_masked_base_or_no_site_gives_na():
    for text in (random_sequence(500), "N" * 50):
        (row,) = mus4mc.enrich(write_fasta("g.fa", {"c": text}), masked=True, model="mouse", plot="p.pdf")
        assert row[1:8] == (0, 0, 0, 0, None, None, None)


def test_bad_input(refused, genome):
    write_bed("r.bed", [("chr1", 0, 100)])
    write_bed("other.bed", [("scaffold", 0, 100)])
    Path("r.txt").write_text(Path("r.bed").read_text())
    for arguments, cause in (
        ([], "give --regions or --masked"),
        (["--regions", "absent.bed"], "absent.bed"),
        (["--regions", "r.bed", "--regions", "other.bed"], "has no contig 'scaffold'"),
        (["--regions", "r.txt", "-o", "r.txt"], "is an input"),
        (["--regions", "r.bed", "-o", "out.bw"], "unknown extension"),
        (["--regions", "r.bed", "--plot", "p.doc"], "unknown extension"),
        (["--regions", "r.bed", "--upstream", -5], "negative"),
        (["--regions", "r.bed", "--circular", "plasmid"], "plasmid"),
        (["--regions", "r.bed", "--fpr", 0.1, "--min-prob", 0.5], "not both"),
    ):
        assert cause in refused("enrich", genome, *arguments)


def test_mouse_cpg_islands_are_rich_in_calls_by_their_composition_alone(data):
    islands, masked = mus4mc.enrich(data / SLICES, write_islands(data, Path("islands.bed")), masked=True)
    assert islands.calls / islands.sites > 4 * masked.calls / masked.sites
    assert islands.ratio == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("regions", "most"), [(8, 1), (100, 0.99)])
def test_the_interval_covers_1_for_random_sets_of_mouse_regions(data, regions, most):
    assert 0.9 <= coverage(data / SLICES, Path(), sets=150, regions=regions, length=1000) <= most
