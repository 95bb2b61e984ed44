import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyBigWig
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mus4mc
from conftest import COMMAND, shell
from mus4mc.pipeline.chunks import balance
from mus4mc.sequence.stretches import Stretches, difference
from reference import (
    assert_matches_reference,
    naive_sites,
    onnx_scores,
    random_sequence,
    read_fasta,
    read_rows,
    write_fasta,
)

runs = st.one_of(
    st.text("ACGTacgtU", min_size=1, max_size=70), st.text("CG", min_size=41, max_size=45), st.text("NRn", max_size=3)
)
sequences = st.lists(runs, max_size=6).map("".join)


@given(st.lists(sequences, min_size=1, max_size=4), st.sampled_from([0, 15_930, 15_980, 16_000]), st.integers(1, 90))
def test_sites_equal_the_reference_at_ends_gaps_and_chunk_borders(mouse, texts, lead, width):
    contigs = {f"c{i}": "A" * lead + text for i, text in enumerate(texts)}
    summary = mus4mc.scan(write_fasta("g.fa", contigs, width), "a.bed", model=mouse)
    rows = assert_matches_reference("a.bed", contigs, mouse)
    assert summary.sites_scored == len(rows)
    assert len(rows) + sum(summary.skipped.values()) == sum(base in "CGcg" for base in "".join(texts))


def test_skipped_cytosines_are_counted_by_reason():
    text = "C" + "A" * 50 + "GN" + "A" * 50 + "CG" + "A" * 30 + "c" + "A" * 30 + "CA" + "A" * 30 + "cG" + "A" * 30
    summary = mus4mc.scan(write_fasta("g.fa", {"c": text}), "a.bed", strand="+", context="CG", skip_masked=True)
    assert summary.sites_scored == 1
    assert summary.skipped == {
        "near_contig_end": 1,
        "ambiguous_base": 1,
        "other_strand": 2,
        "other_context": 2,
        "masked": 1,
    }


@pytest.mark.parametrize(
    ("options", "keep"),
    [
        ([], lambda n, p, s, w: True),
        (["--engine", "onnxruntime"], lambda n, p, s, w: True),
        (["--strand", "+"], lambda n, p, s, w: s == "+"),
        (["--strand", "-"], lambda n, p, s, w: s == "-"),
        (["--context", "CG"], lambda n, p, s, w: w[21] == "G"),
        (["--context", "chg"], lambda n, p, s, w: w[21] != "G" and w[22] == "G"),
        (["--context", "CHH"], lambda n, p, s, w: "G" not in w[21:23]),
        (["--skip-masked"], lambda n, p, s, w: not (n == "chr2" and 16_020 <= p < 40_030)),
        (
            ["--region", "chr1:1,000-17,000", "--region", "MT"],
            lambda n, p, s, w: n == "chrM" or (n == "chr1" and 999 <= p < 17_000),
        ),
        (["--region", "1:19001"], lambda n, p, s, w: n == "chr1" and p >= 19_000),
    ],
)
def test_filters(run, genome, contigs, mouse, options, keep):
    assert run("scan", genome, "-o", "a.bed", *options).status == 0
    assert assert_matches_reference("a.bed", contigs, mouse, keep)


@pytest.mark.parametrize("name", ["mus4mcpred", "multiscale", "deep5hmc"])
def test_every_model_scans_and_rna_has_one_strand(name):
    contigs, model = {"c": random_sequence(1500)}, mus4mc.load_model(name)
    mus4mc.scan(write_fasta("g.fa", contigs), "a.bed", model=name)
    assert assert_matches_reference("a.bed", contigs, model, lambda n, p, s, w: s == "+" or name != "deep5hmc")


intervals = st.lists(
    st.tuples(st.integers(0, 1), st.integers(0, 30), st.integers(0, 12)).map(lambda r: (*r[:2], r[1] + r[2]))
)


@given(intervals, intervals)
def test_regions_less_exclusions(wanted, unwanted):
    lengths = np.array([25, 35])

    def bases(rows):
        return [(c, p) for c, start, end in rows for p in range(start, min(end, lengths[c]))]

    result = difference(*(Stretches.from_rows(rows) for rows in (wanted, unwanted)), lengths)
    assert bases(result) == sorted(set(bases(wanted)) - set(bases(unwanted)))


@given(st.lists(st.sampled_from([0.01, 1, 2, 50]), min_size=1, max_size=40), st.integers(1, 50))
def test_tasks_cover_all_chunks_and_none_is_empty(work, tasks):
    borders = balance(np.array(work), tasks)
    assert (borders[0], borders[-1], len(borders) - 1) == (0, len(work), min(tasks, len(work)))
    assert (np.diff(borders) > 0).all()


def test_a_scan_from_cached_kernels_loads_none_of_scipys_linear_algebra(genome):
    """Numba would, for any kernel that calls a function such as `np.searchsorted`."""
    mus4mc.scan(genome, "a.bw")
    script = "import sys, mus4mc; mus4mc.scan('genome.fa', 'a.bw'); print('scipy.linalg' in sys.modules)"
    assert shell(sys.executable, "-c", script) == "False\n"


def test_any_worker_count_gives_the_same_bytes(genome):
    names = ["a.bw", "a.bed.gz", "a.bed.gz.tbi", "a.bg", "d.bw"]
    results = []
    for workers in (1, 2, 7):
        mus4mc.scan(genome, ["a.bw", "a.bed.gz", "a.bg"], density="d.bw", workers=workers)
        results.append([Path(name).read_bytes() for name in names])
    assert results[0] == results[1] == results[2]
    assert sorted(path.name for path in Path().iterdir()) == sorted([*names, "a.bw.json", "genome.fa"])


def test_calls_density_and_summary(run, genome, contigs):
    result = run("scan", genome, "-o", "-", "--calls", "c.bed", "--density", "d.bedGraph", "--min-prob", "0.57")
    rows = [line.split("\t") for line in result.out.splitlines()]
    calls = [row for row in rows if int(row[4]) >= 570]
    assert calls and read_rows("c.bed") == calls
    bins = {}
    for row in rows:
        bins.setdefault((row[0], int(row[1]) // 1000 * 1000), []).append(int(row[4]) >= 570)
    density = read_rows("d.bedGraph")
    assert [(r[0], int(r[1]), int(r[2])) for r in density] == [(n, s, min(s + 1000, len(contigs[n]))) for n, s in bins]
    np.testing.assert_allclose([float(r[3]) for r in density], [np.mean(b) for b in bins.values()], atol=0.000501)
    summary = json.loads(Path("c.bed.json").read_text())
    assert (summary["sites_scored"], summary["sites_called"], summary["engine"]) == (len(rows), len(calls), "fused")
    assert f"{len(rows):,} sites" in result.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "nothing to write"),
        (["-o", "a.wig"], "a.wig: unknown extension"),
        (["-o", "a.bw.gz"], "unknown extension"),
        (["-o", "missing/a.bw"], "there is no directory"),
        (["-o", "/proc/a.bw"], "cannot write /proc/a.bw"),
        (["-o", "a.bw", "--calls", "./a.bw"], "twice"),
        (["-o", "r.bed", "--regions", "r.bed"], "is an input"),
        (["-o", "a.bw", "--region", "chr7"], "has no contig 'chr7'"),
        (["-o", "a.bw", "--region", "chr1:1e+06-2e+06"], "whole numbers"),
        (["-o", "a.bw", "--region", "chr1:20-10"], "ends before it starts"),
        (["-o", "a.bw", "--fpr", "0.01", "--min-prob", "0.5"], "not both"),
        (["-o", "a.bw", "--fpr", "1e-12"], "cannot resolve"),
        (["-o", "a.bw", "--min-prob", "nan"], "from 0 to 1"),
        (["-o", "a.bw", "--workers", "0"], "at least 1"),
        (["-o", "a.bw", "--model", "rat"], "neither a file nor a bundled model"),
        (["-o", "a.bw", "--model", "r.bed"], "is not an ONNX model"),
        (["-o", "a.bw", "--engine", "tensorrt"], "--engine must be auto, fused or onnxruntime"),
        (["-o", "a.bb"], "bigBed cannot hold sites"),
        (["-o", "a.bw", "--work", "."], "is not a work directory"),
        (["-o", "a.bw", "--colour"], "No such option"),
    ],
)
def test_bad_options(refused, genome, options, cause):
    Path("r.bed").write_text("chr1\t0\t100\n")
    assert cause in refused("scan", genome, *options)


def test_a_closed_pipe_ends_quietly(genome):
    with subprocess.Popen(
        [*COMMAND, "scan", genome, "-o", "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as scan:
        assert scan.stdout.readline().startswith(b"chr2\t")
        scan.stdout.close()
        assert (scan.stderr.read(), scan.wait()) == (b"", 0)


def test_help_and_scan_import_only_what_they_need(genome):
    program = """
import sys
from mus4mc.cli import main
assert main(["--help"]) == 0 and "numpy" not in sys.modules
assert main(["scan", "genome.fa", "-o", "a.bw", "--model", "multiscale"]) == 0
print(sorted({"torch", "onnx", "triton", "mus4mc_export"} & set(sys.modules)))
"""
    assert shell(sys.executable, "-c", program).splitlines()[-1] == "[]"


@pytest.mark.slow
def test_real_mouse_sequence_equals_the_reference(run, data, mouse):
    path = data / "mouse_genome/mm10_slices.fa.gz"
    assert run("scan", path, "-o", "a.bw", "-o", "a.bedGraph.gz", "--calls", "a.bed.gz").status == 0
    calls, threshold = (read_rows("a.bed.gz"), round(json.loads(Path("a.bw.json").read_text())["threshold"] * 1000))
    expected_calls = []
    with pyBigWig.open("a.bw") as bigwig:
        for name, sequence in read_fasta(path).items():
            positions, strands, windows = zip(*naive_sites(sequence), strict=True)
            starts, _, values = np.array(bigwig.intervals(name)).T
            np.testing.assert_array_equal(starts, positions)
            np.testing.assert_allclose(values, onnx_scores(mouse, windows), rtol=0, atol=0.00055)
            lines = shell("tabix", "a.bedGraph.gz", f"{{{name}}}")
            assert lines == "".join(
                f"{name}\t{p}\t{p + 1}\t{v:.3f}\n" for p, v in zip(positions, values.tolist(), strict=True)
            )
            expected_calls += [
                (name, positions[i], strands[i]) for i in np.flatnonzero(np.rint(values * 1000) >= threshold)
            ]
    assert [(row[0], int(row[1]), row[5]) for row in calls] == expected_calls


def test_a_scan_leaves_no_telemetry_in_the_home_folder(genome):
    Path("home").mkdir()
    environment = {"HOME": str(Path("home").absolute()), "MUS4MC_CACHE": os.environ["MUS4MC_CACHE"]}
    shell(*COMMAND, "scan", genome, "-o", "a.bw", env=environment)
    assert list(Path("home").iterdir()) == []
