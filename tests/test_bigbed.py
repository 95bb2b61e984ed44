import json
import shutil
from pathlib import Path

import bbi
import numpy as np
import pybigtools
import pytest

import mus4mc
from conftest import shell
from mus4mc.io.writing import PendingFile
from mus4mc.tracks import bigbed
from mus4mc.tracks.label import label_of
from mus4mc.tracks.reader import open_track
from mus4mc.tracks.records import Contigs
from reference import read_rows


def rows_by_pybigtools(path):
    with pybigtools.open(path) as file:
        return [[name, *map(str, row)] for name in file.chroms() for row in file.records(name)]


def rows_by_ucsc(path):
    with bbi.open(path) as file:
        found = (file.fetch_intervals(name, 0, length, iterator=True) for name, length in file.chromsizes.items())
        return [list(map(str, row)) for rows in found for row in rows]


@pytest.mark.parametrize("read", [rows_by_pybigtools, rows_by_ucsc])
@pytest.mark.parametrize("min_prob", [0.6, 1.0])
def test_other_readers_find_the_rows_of_the_bed(genome, contigs, read, min_prob):
    for name in ("c.bb", "c.bed"):
        mus4mc.scan(genome, calls=name, min_prob=min_prob, model="mouse")
    assert (len(read_rows("c.bed")) > 1000) if min_prob < 1 else read_rows("c.bed") == []
    assert read("c.bb") == read_rows("c.bed")
    assert bbi.chromsizes("c.bb") == {name: len(bases) for name, bases in contigs.items() if bases}


@pytest.mark.parametrize("min_prob", [0.6, 1.0])
def test_a_merge_writes_the_bytes_of_a_scan(run, genome, min_prob):
    options = ("--min-prob", min_prob, "--model", "mouse")
    assert run("scan", genome, "--calls", "whole.bb", *options).status == 0
    assert run("plan", genome, "--calls", "merged.bb", *options, "--work", "w", "--tasks", 2).status == 0
    for command in (("work", "w", "--task", 2), ("work", "w", "--task", 1), ("merge", "w")):
        assert run(*command).status == 0
    assert Path("merged.bb").read_bytes() == Path("whole.bb").read_bytes()


def test_our_reader_finds_the_calls_in_a_stretch_and_the_label_travels_with_the_file(genome):
    for name in ("c.bb", "c.bed"):
        mus4mc.scan(genome, calls=name, min_prob=0.6, model="mouse")
    calls = [(int(row[1]), int(row[4])) for row in read_rows("c.bed") if row[0] == "chr1"]
    Path("elsewhere").mkdir()
    with open_track(moved := Path("c.bb").replace("elsewhere/x.bb")) as reader:
        positions, _, values = reader.records("chr1", calls[5][0] + 1, calls[50][0])
    assert list(zip(positions, np.rint(values * 1000), strict=True)) == calls[6:50]
    assert (label_of(moved).content, label_of(moved).model, label_of(moved).threshold) == ("calls", "mouse", 0.6)


@pytest.mark.browser
def test_jbrowse_finds_the_rows_of_the_bed(genome):
    folder = Path(__file__).parent / "jbrowse"
    if not shutil.which("node") or not (folder / "node_modules").exists():
        pytest.skip("needs Node.js, and `npm install` in tests/jbrowse")
    for name in ("c.bb", "c.bed"):
        mus4mc.scan(genome, calls=name, min_prob=0.6, model="mouse")
    rows = json.loads(shell("node", folder / "read_bigbed.mjs", "c.bb", "chr1"))
    assert rows == ["\t".join(row[1:]) for row in read_rows("c.bed") if row[0] == "chr1"]


@pytest.mark.slow
def test_no_contig_is_lost_past_65535():
    contigs = Contigs([f"s{number}" for number in range(66_000)], np.full(66_000, 50))
    with PendingFile("many.bb") as out:
        bigbed.write_bigbed(out, contigs, bigbed.PLACE_COLUMNS, ((n, n % 40, 45, "") for n in range(1, 66_000)))
        out.publish()
    with pybigtools.open("many.bb") as ours, bbi.open("many.bb") as ucsc:
        for number in (1, 300, 65_999):
            assert list(ours.records(f"s{number}")) == [(number % 40, 45)]
            assert [row[1] for row in ucsc.fetch_intervals(f"s{number}", 0, 50, iterator=True)] == [number % 40]


def test_a_failure_inside_the_library_is_not_taken_for_success():
    def interrupted():
        yield 0, 1, 2, ""
        raise KeyboardInterrupt

    contigs = Contigs(["a"], np.array([100]))
    unsorted = iter([(0, 9, 10, ""), (0, 1, 2, "")])
    for rows, error in ((interrupted(), KeyboardInterrupt), (unsorted, mus4mc.Mus4mcError)):
        with pytest.raises(error), PendingFile("c.bb") as out:
            bigbed.write_bigbed(out, contigs, bigbed.PLACE_COLUMNS, rows)
    assert list(Path().iterdir()) == []


def test_what_bigbed_cannot_hold_is_refused(refused, genome, monkeypatch):
    Path("latin.fa").write_bytes(b">caf\xe9\n" + b"ACGT" * 30 + b"\n")
    assert "UTF-8" in refused("scan", "latin.fa", "--calls", "c.bb")
    assert ".bw" in refused("scan", genome, "-o", "a.bb", "--model", "mouse")
    monkeypatch.setattr(bigbed, "MOST_CONTIGS", 2)
    assert "limited to 2 contigs" in refused("scan", genome, "--calls", "c.bb", "--model", "mouse")
