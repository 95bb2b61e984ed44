import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import figwig
import numpy as np
import pandas as pd
import pybigtools
import pyBigWig
import pytest

import mus4mc
from conftest import shell
from mus4mc.analysis import region_totals
from mus4mc.sequence.stretches import Stretches
from mus4mc.tracks import reader
from reference import random_sequence, read_rows, read_text, write_fasta

REGIONS = "chr1\t5000\t17000\t=x\t0\t-\n2\t0\t900000\tall\t0\t+\ngap\t0\t50\nchr9\t5\t6\nchr1\t5000\t5000\n"


@pytest.fixture
def sites(genome):
    Path("r.bed").write_text(REGIONS)
    mus4mc.scan(genome, ["a.bed", "a.BW", "a.bw", "a.bg.gz"], calls="c.bw", density="d.bw", min_prob=0.57)
    return [(row[0], int(row[1]), int(row[4])) for row in read_rows("a.bed")]


def expected(sites, contig, start, end):
    values = np.array([value for name, position, value in sites if name == contig and start <= position < end])
    calls = (values >= 570).sum()
    return pytest.approx((len(values), values.mean() / 1000, values.max() / 1000, calls, calls / len(values)))


@pytest.mark.parametrize("track", ["a.bw", "a.BW", "a.bg.gz", "a.bed"])
def test_every_format_gives_exact_values_in_input_order(sites, track):
    first, second, *empty = mus4mc.summarize(track, "r.bed", "out.tsv")
    assert (first[5:], second[5:]) == (expected(sites, "chr1", 5000, 17_000), expected(sites, "chr2", 0, 10**6))
    rows = read_rows("out.tsv")
    assert rows[1][:5] == ["chr1", "5000", "17000", "'=x", "-"]
    assert [row[5:] for row in rows[3:]] == [["0", "NA", "NA", "0", "NA"]] * len(empty)


def test_a_small_summary_does_not_load_numba(sites):
    script = "import sys, mus4mc; mus4mc.summarize('a.bw', 'r.bed'); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("track", ["a.bw", "a.bg.gz"])
def test_overlapping_regions_in_any_order_across_reads_and_jobs(sites, monkeypatch, track, compiled):
    monkeypatch.setattr(region_totals, "_MOST_UNCOMPILED_BASES", 0 if compiled else np.inf)
    monkeypatch.setattr(region_totals, "_LONGEST_SEGMENT", 4096)
    monkeypatch.setattr(region_totals, "_BASES_PER_JOB", 5000)
    monkeypatch.setattr(reader, "_LONGEST_READ", 1024)
    rng = np.random.default_rng(0)
    regions = [(f"chr{rng.integers(1, 3)}", at, at + rng.choice([50, 700, 9000])) for at in rng.integers(0, 15_000, 60)]
    for chosen in (regions, regions[:5]):
        Path("r.bed").write_text("".join("{}\t{}\t{}\n".format(*region) for region in chosen))
        assert [row[5:] for row in mus4mc.summarize(track, "r.bed")] == [expected(sites, *region) for region in chosen]


@pytest.mark.parametrize("compiled", [False, True])
def test_other_writers_bigwigs_with_every_kind_of_section(monkeypatch, compiled):
    monkeypatch.setattr(region_totals, "_MOST_UNCOMPILED_BASES", 0 if compiled else np.inf)
    lengths = {f"c{n}": 900_000 for n in range(300)}
    with pyBigWig.open("a.bw", "w") as file:
        file.addHeader(list(lengths.items()))
        file.addEntries(["c0", "c0"], [5, 9], ends=[6, 10], values=[0.25, 0.5])
        file.addEntries("c7", [5, 9], values=[0.25, 0.5], span=1)
        file.addEntries("c299", 5, values=[0.25, 0.5] * 200_000, span=1, step=2)
    with pybigtools.open("a.bw") as file:
        rows = [(name, *record) for name in ("c0", "c299", "c7") for record in file.records(name)]
    pybigtools.open("b.bw", "w").write(lengths, iter(rows))
    names, starts, ends, values = map(np.array, zip(*rows, strict=True))
    figwig.write_bigwig("c.bw", lengths, names, starts, values, ends, n_jobs=1)
    Path("r.bed").write_text("c0 0 99\nc7 6 99\nc299 7 700005\n")
    for track in ("a.bw", "b.bw", "c.bw"):
        found = [row[5:8] for row in mus4mc.summarize(track, "r.bed")]
        assert found == [(2, 0.375, 0.5), (1, 0.5, 0.5), (349_999, pytest.approx(0.375, abs=1e-6), 0.5)]


def test_a_bigwig_whose_contigs_are_not_laid_out_in_the_order_of_their_numbers():
    with pyBigWig.open("a.bw", "w") as file:
        file.addHeader([("c0", 100), ("c1", 100)])
        file.addEntries("c0", [5], values=[0.25], span=1)
        file.addEntries("c1", [7], values=[0.5], span=1)
    data = bytearray(Path("a.bw").read_bytes())
    leaves = int.from_bytes(data[24:32], "little") + 48 + 4
    data[leaves : leaves + 64] = data[leaves + 32 : leaves + 64] + data[leaves : leaves + 32]
    Path("a.bw").write_bytes(data)
    Path("r.bed").write_text("c0 0 99\nc1 0 99\n")
    assert [row.mean for row in mus4mc.summarize("a.bw", "r.bed")] == [0.25, 0.5]


@pytest.mark.slow
def test_70000_contigs_with_odd_names():
    names = [f"gi|{number}|é:1-{number}" for number in range(70_000)]
    contigs = dict.fromkeys(names, "A" * 20 + "C" + "A" * 20) | {names[-1]: "A" * 20 + "CGC" + "A" * 20}
    mus4mc.scan(write_fasta("many.fa", contigs), "a.bw", model="mouse")
    Path("r.bed").write_text("".join(f"{name}\t0\t41\n" for name in reversed(names)))
    assert [row.sites for row in mus4mc.summarize("a.bw", "r.bed")] == [3] + [1] * 69_999


@pytest.mark.parametrize("track", ["a.bw", "a.bg.gz"])
def test_a_track_with_no_sites(track):
    mus4mc.scan(write_fasta("gap.fa", {"c": "N" * 100}), track)
    Path("r.bed").write_text("c\t0\t50\n")
    assert mus4mc.summarize(track, "r.bed", plot="p.pdf", plot_data="p.tsv")[0][5:] == (0, None, None, 0, None)
    assert pd.read_table("p.tsv").sites.sum() == 0


def test_a_bedgraph_with_a_track_line(sites):
    Path("ucsc.bg").write_text('browser hide all\ntrack type=bedGraph name="a b"\n' + read_text("a.bg.gz"))
    assert mus4mc.summarize("ucsc.bg", "r.bed", min_prob=0.57) == mus4mc.summarize("a.bw", "r.bed")


def test_windows_follow_the_strand(sites):
    first, second, *_ = mus4mc.summarize("a.bw", "r.bed", upstream=300, downstream=100)
    assert (first[1:3], second[1:3]) == ((16_900, 17_300), (0, 100))
    assert first[5:] == expected(sites, "chr1", 16_900, 17_300)


def test_the_profile_agrees_with_the_sites_and_its_band_with_a_bootstrap(sites):
    rng = np.random.default_rng(0)
    genes = [(at, at + 90, rng.choice(["+", "-"])) for at in range(30, 20_000, 330)]
    Path("r.bed").write_text("".join(f"chr1\t{start}\t{end}\tg\t0\t{strand}\n" for start, end, strand in genes))
    mus4mc.summarize("a.bw", "r.bed", upstream=203, downstream=120, plot="p.png", plot_data="p.tsv")
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    profile = pd.read_table("p.tsv")
    assert (profile.start.iloc[0], profile.end.iloc[-1]) == (-203, 120) and 0 in profile.start.values
    scores = {position: value for name, position, value in sites if name == "chr1"}
    draws, widths = rng.integers(0, len(genes), (500, len(genes))), []
    for row in profile.itertuples():
        distances = np.arange(row.start, row.end)
        places = [start + distances if strand == "+" else end - 1 - distances for start, end, strand in genes]
        by_gene = [[scores[at] for at in own if at in scores] for own in places]
        values = np.concatenate(by_gene)
        assert (row.sites, row.calls) == (len(values), (values >= 570).sum())
        assert row.mean == pytest.approx(values.mean() / 1000, 1e-5)
        assert row.calls_per_site_low <= row.calls_per_site < row.calls_per_site_high
        totals, counts = np.array([(sum(own) / 1000, len(own)) for own in by_gene]).T
        low, high = np.quantile(totals[draws].sum(axis=1) / counts[draws].sum(axis=1), [0.025, 0.975])
        widths.append((row.mean_high - row.mean_low) / (high - low))
    assert np.median(widths) == pytest.approx(1.05, abs=0.06)


def test_the_plot_counts_only_the_regions_that_have_sites(genome):
    mus4mc.scan(genome, "part.bw", region="chr1:1-6,000")
    Path("r.bed").write_text("".join(f"chr1\t{at}\t{at + 10}\n" for at in (1000, 3000, 12_000, 15_000, 18_000)))
    mus4mc.summarize("part.bw", "r.bed", plot="p.svg")
    assert ">2 regions;" in Path("p.svg").read_text()


def test_copies_of_a_region_do_not_narrow_the_band(sites):
    regions = "".join(f"chr1\t{at}\t{at + 10}\n" for at in range(3000, 17_000, 2000))
    for copies in (1, 4):
        Path("r.bed").write_text(regions * copies)
        mus4mc.summarize("a.bw", "r.bed", plot_data=f"{copies}.tsv")
    assert list(pd.read_table("4.tsv").mean_low) == pytest.approx(list(pd.read_table("1.tsv").mean_low))


@pytest.mark.parametrize("track", ["a.bw", "a.bg.gz"])
def test_regions_and_windows_cross_a_circles_origin(run, track):
    write_fasta("ring.fa", {"c": random_sequence(4000)})
    gene = "c\tx\tgene\t3701\t4600\t.\t+\t.\tID=g\n"
    Path("told.gff3").write_text("##gff-version 3\nc\tx\tregion\t1\t4000\t.\t+\t.\tID=c;Is_circular=true\n" + gene)
    Path("untold.gff3").write_text("##gff-version 3\n" + gene)
    Path("first.bed").write_text("c\t100\t500\n")

    def scan(**options):
        mus4mc.scan("ring.fa", [track, "a.bed"], min_prob=0.57, **options)
        return [("c", int(row[1]) + turn, int(row[4])) for row in read_rows("a.bed") for turn in (0, 4000)]

    sites = scan()
    assert mus4mc.summarize(track, "told.gff3")[0][5:] == expected(sites, "c", 3700, 4600)
    assert mus4mc.summarize(track, "untold.gff3", circular="all")[0][5:] == expected(sites, "c", 3700, 4600)
    assert mus4mc.summarize(track, "untold.gff3")[0][5:] == expected(sites, "c", 3700, 4000)
    assert "past their contig's end" in run("summarize", track, "--regions", "untold.gff3").err

    sites = scan(circular="c")
    assert mus4mc.summarize(track, "untold.gff3")[0][5:] == expected(sites, "c", 3700, 4600)
    (promoter,) = mus4mc.summarize(track, "first.bed", upstream=300, downstream=20, plot_data="p.tsv")
    assert promoter[1:3] == (3800, 4120) and promoter[5:] == expected(sites, "c", 3800, 4120)
    by_bin = [sum(start <= at < start + 4 for _, at, _ in sites) for start in range(3800, 4120, 4)]
    assert list(pd.read_table("p.tsv").sites) == by_bin


def test_calls_are_na_when_the_threshold_is_unknown(run, sites):
    Path("a.bed.json").unlink()
    result = run("summarize", "a.bg.gz", "--regions", "r.bed", "--plot", "p.svg", "--plot-data", "p.tsv")
    assert result.out.splitlines()[1].endswith("\tNA\tNA") and "give --min-prob" in result.err
    assert pd.read_table("p.tsv").calls.isna().all() and "Calls" not in Path("p.svg").read_text()
    assert mus4mc.summarize("a.bg.gz", "r.bed", min_prob=0.57)[0][5:] == expected(sites, "chr1", 5000, 17_000)


def calls_in_chr1(track, **options):
    return mus4mc.summarize(track, "r.bed", **options)[0].calls


@pytest.mark.parametrize("suffix", [".bw", ".bg.gz"])
def test_the_threshold_follows_the_tracks_content_not_its_name_or_time(genome, sites, suffix):
    track = f"a{suffix}"
    at_300, at_570 = (sum(n == "chr1" and 5000 <= p < 17_000 and v >= t for n, p, v in sites) for t in (300, 570))
    assert at_300 > at_570 == calls_in_chr1(track)

    # A scan with other scores, moved over the track.
    mus4mc.scan(genome, [f"new{suffix}", "new.bed"], strand="+", min_prob=0.3)
    on_plus = sum(r[0] == "chr1" and 5000 <= int(r[1]) < 17_000 and int(r[4]) >= 300 for r in read_rows("new.bed"))
    Path(f"new{suffix}").replace(track)
    assert calls_in_chr1(track) == on_plus

    # Rewritten as another scan's second output, and then copied so that the old summary is the newest.
    mus4mc.scan(genome, ["first.bed", track], region="chr1", min_prob=0.3)
    assert calls_in_chr1(track) == at_300
    Path("copy").mkdir()
    for path in sorted(Path().glob("*.*"), key=lambda path: path.name == "a.bed.json"):
        shutil.copy(path, "copy")
    assert calls_in_chr1(f"copy/{track}") == at_300


def test_two_scans_that_wrote_the_same_text_never_lend_the_wrong_threshold(genome, sites):
    mus4mc.scan(genome, ["first.bed", "a.bg.gz", "a.bw"], min_prob=0.3)
    assert calls_in_chr1("a.bw") == calls_in_chr1("a.bw", min_prob=0.3)
    assert calls_in_chr1("a.bg.gz") in (None, calls_in_chr1("a.bw"))


def test_fpr_needs_the_model_that_wrote_the_track(refused, genome):
    Path("r.bed").write_text(REGIONS)
    shutil.copy(mus4mc.load_model("mouse").path, "own.onnx")
    mus4mc.scan(genome, "a.bw", model="own.onnx")
    mus4mc.scan(genome, "b.bw", model="mouse", fpr=0.2)
    assert calls_in_chr1("a.bw", fpr=0.2) == calls_in_chr1("b.bw") > calls_in_chr1("a.bw")
    shutil.copy(mus4mc.load_model("multiscale").path, "own.onnx")  # as training it again would
    for arguments in (["--fpr", 0.2], ["--fpr", 0.2, "--model", "multiscale"], ["--model", "multiscale"]):
        assert "not the model that wrote a.bw" in refused("summarize", "a.bw", "--regions", "r.bed", *arguments)
    assert calls_in_chr1("a.bw", fpr=0.2, model="mouse") == calls_in_chr1("b.bw")


@pytest.mark.parametrize("name", ["c.bw", "c.bed.gz", "c.bg"])
def test_a_calls_track_in_another_folder_is_refused(refused, genome, name):
    Path("r.bed").write_text(REGIONS)
    Path("other").mkdir()
    mus4mc.scan(genome, "a.bw", calls=f"other/{name}")
    assert "only the calls" in refused("summarize", f"other/{name}", "--regions", "r.bed", "--min-prob", 0.5)


@pytest.mark.parametrize("suffix", ["bed", "bg.gz"])
def test_calls_that_lost_their_summary_are_told_from_sparse_sites(refused, genome, suffix):
    mus4mc.scan(genome, f"sites.{suffix}", calls=f"calls.{suffix}", context="CG", min_prob=0.7)
    for summary in Path().glob("*.json"):
        summary.unlink()
    Path("r.bed").write_text("chr1\t0\t9000\n")
    assert "seems to hold only the calls" in refused("summarize", f"calls.{suffix}", "--regions", "r.bed")
    assert mus4mc.summarize(f"sites.{suffix}", "r.bed")[0].mean < 0.7


def test_a_released_summary_gives_na_and_says_why(run):
    Path("a.bg").write_text("chr1\t5000\t5001\t0.900\n")
    Path("r.bed").write_text("chr1\t0\t9000\n")
    summary = {"sites_scored": 1, "model": "mouse", "model_sha256": "0", "threshold": 0.8, "outputs": {"a.bg": "sites"}}
    Path("a.bg.json").write_text(json.dumps(summary))
    result = run("summarize", "a.bg", "--regions", "r.bed")
    assert result.out.endswith("\t1\t0.9\t0.9\tNA\tNA\n") and "cannot be verified" in result.err


def test_a_namesake_in_another_folder_does_not_lend_its_threshold(genome, sites):
    Path("other").mkdir()
    mus4mc.scan(genome, ["b.bed", "other/a.bw"], min_prob=0.1)
    assert mus4mc.summarize("a.bw", "r.bed")[0][5:] == expected(sites, "chr1", 5000, 17_000)


@pytest.mark.parametrize("age", [-1000, 1000])
def test_another_tracks_index_is_not_used_whatever_its_time(genome, sites, age):
    mus4mc.scan(genome, "b.bg.gz", strand="+")
    Path("b.bg.gz.tbi").replace("a.bg.gz.tbi")
    os.utime("a.bg.gz.tbi", (0, Path("a.bg.gz").stat().st_mtime + age))
    assert mus4mc.summarize("a.bg.gz", "r.bed")[0][5:] == expected(sites, "chr1", 5000, 17_000)


@pytest.mark.parametrize("score", ["{:.3f}", "{:.4f}", "{:g}", "{:.3e}", "{:.3f}\r", "{:.3f}\tmore", "+{:.3f}"])
def test_a_large_job_reads_any_spelling_of_scores(sites, monkeypatch, score):
    monkeypatch.setattr(region_totals, "_MOST_UNCOMPILED_BASES", 0)
    lines = (f"{name}\t{at}\t{at + 1}\t{score.format(value / 1000)}\n" for name, at, value in sites if at % 3 == 0)
    Path("b.bg").write_text("".join(lines))
    kept = [site for site in sites if site[1] % 3 == 0]
    first, second, *_ = mus4mc.summarize("b.bg", "r.bed", min_prob=0.57)
    assert (first[5:], second[5:]) == (expected(kept, "chr1", 5000, 17_000), expected(kept, "chr2", 0, 10**6))


@pytest.mark.parametrize("compiled", [False, True])
def test_a_row_that_is_commented_out_is_no_site(monkeypatch, compiled):
    monkeypatch.setattr(region_totals, "_MOST_UNCOMPILED_BASES", 0 if compiled else np.inf)
    Path("b.bg").write_text("".join(f"{'#' * (at == 5)}c\t{at}\t{at + 1}\t0.100\n" for at in range(20)))
    Path("r.bed").write_text("c\t0\t100\n")
    assert mus4mc.summarize("b.bg", "r.bed")[0].sites == 19


@pytest.mark.parametrize("track", ["b.bg.gz", "b.bed.gz"])
def test_a_large_job_reads_our_own_text_without_pysams_lines(genome, sites, track):
    mus4mc.scan(genome, track)
    with reader.open_track(track) as opened:
        opened.lines = None
        read = list(opened.sites_over(Stretches.from_rows([0, 0, 10**6]), compiled=True))
    found = [(at, value) for _, starts, _, values in read for at, value in zip(starts, values, strict=True)]
    assert found == [(at, value / 1000) for name, at, value in sites if name == "chr2"]


def test_a_section_is_inflated_only_as_far_as_needed_however_its_sites_lie():
    crowded_then_sparse = random_sequence(6000, seed=5) + ("AT" * 40 + "C") * 120 + "A" * 30
    genome = write_fasta("g.fa", {"one": crowded_then_sparse, "two": crowded_then_sparse[::-1]})
    mus4mc.scan(genome, "a.bw", model="mouse")
    with reader.open_track("a.bw") as track, pyBigWig.open("a.bw") as other:
        for contig, name in enumerate(track.names):
            whole = [(start, value) for start, _, value in other.intervals(name)]
            for end in range(100, 15_700, 97):
                [read] = track.sites_over(Stretches.from_rows([contig, 0, end]), compiled=True)
                assert list(zip(read.starts, read.values, strict=True)) == whole[: len(read.starts)]
                assert len(read.starts) >= sum(start < end for start, _ in whole)
                assert end > 300 or len(read.starts) < len(whole) / 4


@pytest.mark.parametrize("compiled", [False, True])
def test_a_bigwig_with_any_byte_changed_gives_the_right_rows_or_an_error(sites, monkeypatch, compiled):
    monkeypatch.setattr(region_totals, "_MOST_UNCOMPILED_BASES", 0 if compiled else np.inf)
    Path("r.bed").write_text("chr2\t100\t3000\nchr2\t17000\t18000\n")
    right, sound = mus4mc.summarize("a.bw", "r.bed"), Path("a.bw").read_bytes()
    mark_at, errors = sound.index(b"mus4mc checksums"), 0
    for at in [*range(1000, 60_000, 997), *range(mark_at - 60, mark_at + 16, 7)]:
        Path("a.bw").write_bytes(sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :])
        try:
            assert mus4mc.summarize("a.bw", "r.bed") == right
        except mus4mc.Mus4mcError:
            errors += 1
    assert errors > 20


@pytest.mark.parametrize("compiled", [False, True])
def test_a_damaged_block_is_an_error_not_a_crash(refused, sites, monkeypatch, compiled):
    monkeypatch.setattr(region_totals, "_MOST_UNCOMPILED_BASES", 0 if compiled else np.inf)
    for name in ("a.bw", "a.bg.gz"):
        with Path(name).open("r+b") as file:
            file.seek(30_000)
            file.write(bytes(range(256)) * 20)
        os.utime(name, (0, 0))
        assert "damaged" in refused("summarize", name, "--regions", "r.bed")


def test_bad_input(refused, sites):
    Path("cut.bg.gz").write_bytes(Path("a.bg.gz").read_bytes()[:50_000])
    shutil.copy("a.bg.gz.tbi", "cut.bg.gz.tbi")
    Path("wide.bg").write_text("chr1\t5000\t5001\t0.5\nchr1\t5005\t5050\t0.5\n")
    Path("nan.bg").write_text("chr1\t5000\t5001\tnan\n")
    Path("one.bed").write_text("chr1\t0\t9000\n")
    Path("bad.bw").write_text("no")
    Path("bad.bed").write_text("chr1\t9\t10\t0.5\nchr1\t2\t3\t0.5\n")
    Path("cut.bw").write_bytes(Path("a.bw").read_bytes()[:50_000])
    Path("other.bed").write_text("scaffold\t1\t5\n")
    for arguments, cause in (
        (["bad.bw", "--regions", "r.bed"], "not a readable bigWig"),
        (["cut.bw", "--regions", "r.bed"], "cut.bw is truncated"),
        (["bad.bed", "--regions", "r.bed"], "not a sorted BED"),
        (["cut.bg.gz", "--regions", "r.bed"], "cut.bg.gz is truncated"),
        (["wide.bg", "--regions", "one.bed"], "is not one base"),
        (["nan.bg", "--regions", "one.bed"], "not a track of scores"),
        (["nan.bg", "--regions", "one.bed", "--circular", "all"], "does not say how long 'chr1' is"),
        (["nan.bg", "--regions", "one.bed", "--fpr", 0.1], "give --model"),
        (["a.bw", "--regions", "r.bed", "--circular", "plasmid"], "has no contig 'plasmid'"),
        (["a.bw", "--regions", "r.bed", "--upstream", 2_000_000, "--plot", "p.png"], "at most 1 Mb"),
        (["c.bw", "--regions", "r.bed"], "only the calls"),
        (["a.bw", "--regions", "r.bed", "-o", "out.bw"], "unknown extension"),
        (["d.bw", "--regions", "r.bed"], "not single sites"),
        (["a.bw", "--regions", "other.bed"], "has no contig 'scaffold'"),
        (["a.bw", "--regions", "r.bed", "--upstream", -1], "negative"),
        (["a.bw", "--regions", "r.bed", "--plot", "p.doc"], "unknown extension"),
        (["a.bw", "--regions", "r.bed", "-o", "r.bed"], "is an input"),
    ):
        assert cause in refused("summarize", *arguments)


@pytest.mark.skipif(not shutil.which("bedtools"), reason="needs bedtools")
@pytest.mark.parametrize("regions", ["mm10.cpgIslandExt.bed.gz", "chr9_first_4Mb.gtf.gz"])
def test_agrees_with_bedtools_map(data, regions):
    path = data / "mouse_genome" / regions
    mus4mc.scan(data / "mouse_genome/chr9_first_4Mb.fa.gz", ["a.bw", "a.bg"], calls="c.bg")
    rows = [row for row in read_rows(path) if row[0] == "chr9" and ("bed" in regions or row[2] == "gene")]
    spans = [(int(row[1]), int(row[2])) if "bed" in regions else (int(row[3]) - 1, int(row[4])) for row in rows]
    Path("r.bed").write_text("".join(f"chr9\t{start}\t{end}\n" for start, end in sorted(spans)))
    mapped = shell("bedtools", "map", "-a", "r.bed", "-b", "a.bg", "-c", 4, "-o", "count,mean,max")
    mapped = shell("bedtools", "map", "-a", "-", "-b", "c.bg", "-c", 4, "-o", "count", input=mapped)
    theirs = {
        (int(r[1]), int(r[2])): [None if cell == "." else float(cell) for cell in r[3:]]
        for r in map(str.split, mapped.splitlines())
    }
    ours = [summary for summary in mus4mc.summarize("a.bw", path) if summary.contig == "chr9"]
    assert [summary[1:3] for summary in ours] == spans and any(summary.sites for summary in ours)
    assert [list(summary[5:9]) for summary in ours] == [pytest.approx(theirs[span]) for span in spans]
