import os
import shutil
from pathlib import Path

import numpy as np
import pybigtools
import pyBigWig
import pytest

import mus4mc
from conftest import shell
from mus4mc.analysis import region_totals
from mus4mc.analysis.summarize import _profile
from mus4mc.inputs.intervals import read_bed
from mus4mc.tracks.reader import open_track
from reference import read_rows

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


def test_overlapping_regions_in_any_order_across_reads_and_jobs(sites, monkeypatch):
    monkeypatch.setattr(region_totals, "_CELL", 4096)
    monkeypatch.setattr(region_totals, "_BASES_PER_JOB", 20_000)
    rng = np.random.default_rng(0)
    regions = [(f"chr{rng.integers(1, 3)}", at, at + rng.choice([50, 700, 9000])) for at in rng.integers(0, 15_000, 60)]
    Path("r.bed").write_text("".join("{}\t{}\t{}\n".format(*region) for region in regions))
    assert [row[5:] for row in mus4mc.summarize("a.bw", "r.bed")] == [expected(sites, *region) for region in regions]


def test_other_writers_bigwigs_with_every_kind_of_section():
    lengths = {f"c{n}": 900_000 for n in range(300)}
    with pyBigWig.open("a.bw", "w") as file:
        file.addHeader(list(lengths.items()))
        file.addEntries(["c0", "c0"], [5, 9], ends=[6, 10], values=[0.25, 0.5])
        file.addEntries("c7", [5, 9], values=[0.25, 0.5], span=1)
        file.addEntries("c299", 5, values=[0.25, 0.5] * 200_000, span=1, step=2)
    with pybigtools.open("a.bw") as file:
        rows = [(name, *record) for name in ("c0", "c299", "c7") for record in file.records(name)]
    pybigtools.open("b.bw", "w").write(lengths, iter(rows))
    Path("r.bed").write_text("c0 0 99\nc7 6 99\nc299 7 700005\n")
    for track in ("a.bw", "b.bw"):
        found = [row[5:8] for row in mus4mc.summarize(track, "r.bed")]
        assert found == [(2, 0.375, 0.5), (1, 0.5, 0.5), (349_999, pytest.approx(0.375, abs=1e-6), 0.5)]


def test_windows_and_profile_follow_the_strand(sites):
    first, second, *_ = mus4mc.summarize("a.bw", "r.bed", upstream=300, downstream=100, plot="p.png")
    assert (first[1:3], second[1:3]) == ((16_900, 17_300), (0, 100))
    assert first[5:] == expected(sites, "chr1", 16_900, 17_300)
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    with open_track("a.bw") as reader:
        scores = _profile(reader, read_bed("r.bed")[:1], 300, 100, 570)[1]
    by_position = {position: value / 1000 for name, position, value in sites if name == "chr1"}
    assert scores.tolist() == [by_position.get(position, 0) for position in range(17_299, 16_899, -1)]


def test_calls_are_na_when_the_threshold_is_unknown(run, sites):
    Path("a.bed.json").unlink()
    result = run("summarize", "a.bw", "--regions", "r.bed")
    assert result.out.splitlines()[1].endswith("\tNA\tNA") and "give --min-prob" in result.err
    assert mus4mc.summarize("a.bw", "r.bed", min_prob=0.57)[0][5:] == expected(sites, "chr1", 5000, 17_000)


def test_a_namesake_in_another_folder_does_not_lend_its_threshold(genome, sites):
    Path("other").mkdir()
    mus4mc.scan(genome, ["b.bed", "other/a.bw"], min_prob=0.1)
    assert mus4mc.summarize("a.bw", "r.bed")[0][5:] == expected(sites, "chr1", 5000, 17_000)


def test_a_stale_index_is_not_used(genome, sites):
    mus4mc.scan(genome, "b.bg.gz", strand="+")
    Path("b.bg.gz.tbi").replace("a.bg.gz.tbi")
    os.utime("a.bg.gz.tbi", (0, 0))
    assert mus4mc.summarize("a.bg.gz", "r.bed")[0][5:] == expected(sites, "chr1", 5000, 17_000)


def test_a_damaged_block_is_an_error_not_a_crash(refused, sites):
    for name in ("a.bw", "a.bg.gz"):
        with Path(name).open("r+b") as file:
            file.seek(30_000)
            file.write(bytes(range(256)) * 20)
        os.utime(name, (0, 0))
        assert "is damaged" in refused("summarize", name, "--regions", "r.bed")


def test_bad_input(refused, sites):
    Path("cut.bg.gz").write_bytes(Path("a.bg.gz").read_bytes()[:50_000])
    shutil.copy("a.bg.gz.tbi", "cut.bg.gz.tbi")
    Path("wide.bg").write_text("chr1\t5000\t5001\t0.5\nchr1\t5005\t5050\t0.5\n")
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
