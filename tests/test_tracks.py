"""Our files, through other people's readers."""

import gzip
import json
import random
import shutil
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pybigtools
import pyBigWig
import pysam
import pytest

import mus4mc
from conftest import shell
from mus4mc.io import bgzf
from mus4mc.io.compression import ZLIB, deflate_blocks
from mus4mc.io.writing import PendingFile
from mus4mc.tracks import Output
from mus4mc.tracks.label import TrackLabel
from mus4mc.tracks.reader import open_track
from mus4mc.tracks.records import Contigs, Records
from reference import random_sequence, read_rows, read_text, write_fasta
from synthetic_genome import write_genome

needs_tools = pytest.mark.skipif(
    not (shutil.which("tabix") and shutil.which("bedtools")), reason="needs tabix and bedtools"
)


@pytest.fixture
def rows(genome):
    mus4mc.scan(genome, ["a.bed", "a.bw", "a.bedGraph.gz", "a.bed.gz"], density="d.bigWig")
    return [(row[0], int(row[1]), float(row[3])) for row in read_rows("a.bed")]


def write_track(path, lengths, chunks, content="sites", width=1):
    """Write chunks of (contig, starts) with made-up values, and return the rows."""
    contigs, output, rows = (Contigs(list(lengths), np.array(list(lengths.values()))), Output.named(path, content), [])
    with PendingFile(path) as file, output.joiner(file, contigs, TrackLabel(content, None, "", 0.5)) as joiner:
        for contig, starts in chunks:
            starts = np.array(starts, np.uint32)
            values, strands = (starts % 1001).astype(np.uint16), np.full(len(starts), ord("+"), np.uint8)
            records = Records(np.array([contig]), np.array([0, len(starts)]), starts, starts + width, values, strands)
            joiner.append(output.encoder(contigs)(records))
            rows += [(contigs.names[contig], start, start % 1001 / 1000) for start in starts.tolist()]
        joiner.finish()
        joiner.publish()
    return rows


def test_bigwig_values(rows, contigs):
    expected = [(name, start, start + 1, float(np.float32(value))) for name, start, value in rows]
    with pyBigWig.open("a.bw") as first, pybigtools.open("a.bw") as second:
        lengths = [(name, len(text)) for name, text in contigs.items()]
        assert list(first.chroms().items()) == lengths and second.chroms() == dict(lengths)
        assert [(n, *record) for n in contigs if contigs[n] for record in first.intervals(n) or ()] == expected
        assert [(n, *record) for n in contigs for record in second.records(n)] == expected
        values = np.array([row[2] for row in rows])
        summary = second.info()["summary"]
        assert (first.header()["nBasesCovered"], summary["basesCovered"]) == (len(rows), len(rows))
        np.testing.assert_allclose(
            [summary[key] for key in ("min", "max", "sum", "std")],
            [values.min(), values.max(), values.sum(), values.std(ddof=1)],
        )


@pytest.mark.parametrize("path", ["a.bw", "d.bigWig"])
def test_every_zoom_summary_equals_numpy(rows, path):
    with pybigtools.open(path) as file:
        values = file.values("chr2", fillna=None)
        assert file.zooms() == ([250, 1000] if path == "a.bw" else []) + [4000, 16_000, 64_000]
        for level in file.zooms():
            covered = 0
            for start, end, found in file.zoom_records(level, "chr2"):
                part = values[start:end][~np.isnan(values[start:end])]
                ours = [found[key] for key in ("bases_covered", "min_val", "max_val", "sum", "sum_squares")]
                np.testing.assert_allclose(
                    ours, [len(part), part.min(), part.max(), part.sum(), part @ part], rtol=1e-6
                )
                covered += len(part)
            assert covered == np.count_nonzero(~np.isnan(values))
    with pyBigWig.open(path) as file:
        for kind, function in (("mean", np.nanmean), ("max", np.nanmax)):
            zoomed = file.stats("chr2", 0, 64_000, type=kind, nBins=2)
            np.testing.assert_allclose(zoomed, function(values[:64_000].reshape(2, -1), axis=1), rtol=1e-5)


@needs_tools
def test_tabix_and_bedtools_agree(rows):
    assert read_text("a.bed.gz") == read_text("a.bed")
    shell("bgzip", "--test", "a.bedGraph.gz")
    assert shell("tabix", "-l", "a.bed.gz").split() == ["chr2", "chr1", "chrM"]
    rng = random.Random(0)
    for start in [16_383, 16_384, *rng.sample(range(70_000), 15)]:
        end = start + rng.choice([1, 50, 20_000])
        expected = "".join(f"{n}\t{p}\t{p + 1}\t{v:.3f}\n" for n, p, v in rows if n == "chr2" and start <= p < end)
        assert shell("tabix", "a.bedGraph.gz", f"chr2:{start + 1}-{end}") == expected
        assert (
            shell("bedtools", "intersect", "-a", "a.bedGraph.gz", "-b", "-", input=f"chr2\t{start}\t{end}\n")
            == expected
        )
    bases = shell("bedtools", "getfasta", "-s", "-tab", "-fi", "genome.fa", "-bed", "a.bed.gz").upper().split()[1::2]
    assert bases == ["C"] * len(rows)


@pytest.mark.parametrize(("length", "index"), [(2**29, "tbi"), (2**29 + 1, "csi"), (2**31 - 1, "csi")])
@pytest.mark.parametrize("width", [1, 1000])
def test_far_coordinates_and_records_across_index_bins(length, index, width):
    edges = [1 << bits for bits in range(14, 31, 3) if 1 << bits < length]
    starts = sorted(
        {(edge + step) // width * width for edge in edges for step in (-2000, -1, 0, 3000)} | {0, length - width}
    )
    starts = [start for start in starts if start + width <= length]
    Path("a.bg.gz.tbi").write_text("stale")
    rows = write_track("a.bg.gz", {"none": 5, "big": length}, [(1, starts[:5]), (1, starts[5:])], width=width)
    assert [path.name for path in Path().glob("a.bg.gz.*")] == [f"a.bg.gz.{index}"]
    with pysam.TabixFile("a.bg.gz", index=f"a.bg.gz.{index}") as file:
        for point in [*edges, *starts, length - 1]:
            expected = [f"big\t{s}\t{s + width}\t{v:.3f}" for _, s, v in rows if s <= point < s + width]
            assert list(file.fetch("big", point, point + 1)) == expected


def test_compression_is_the_same_on_every_thread():
    """Blocks whose first word recurs, as a contig's number does. Plain ISA-L varies on a few of these."""
    rng = np.random.default_rng(0)
    blocks = rng.integers(0, 2**20, (15_000, 80, 8), np.uint32)
    blocks[..., 0] = rng.integers(0, 2**32, (15_000, 1))
    together = threading.Barrier(3)

    def compress_all(_):
        together.wait()
        packed, borders = deflate_blocks(blocks.view(np.uint8).ravel(), np.arange(15_001) * 2560, ZLIB, 15, 0)
        return [block.tobytes() for block in np.split(packed, borders[1:-1])]

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(compress_all, range(3))
    assert all(other == first for other in others) and zlib.decompress(first[0]) == blocks[0].tobytes()


@pytest.mark.parametrize("kinds", [2, 256], ids=["compressible", "random"])
def test_blocks_of_any_size_inflate_to_their_bytes(kinds):
    sizes = [0, 1, 4, 5, 2047, 2048, 2049, 65_535, 65_536, 300_000, 0]
    data = np.random.default_rng(0).integers(0, kinds, sum(sizes), np.uint8)
    packed, borders = deflate_blocks(data, np.cumsum([0, *sizes]), ZLIB, 15, 0)
    blocks = [zlib.decompress(block) for block in np.split(packed, borders[1:-1])]
    assert list(map(len, blocks)) == sizes and b"".join(blocks) == data.tobytes()
    for history_bits in (6, 15):
        packed, borders = bgzf.compress_blocks(data.data, history_bits)
        assert gzip.decompress(packed) == data.tobytes()
        assert [bgzf.block_size(bytes(packed[at : at + 18])) for at in borders[:-1]] == np.diff(borders).tolist()


@pytest.mark.parametrize("name", ["chr1", "NC_000067.7", "scaffold_1234_HiC_arrow_pilon" * 3])
def test_the_history_that_is_chosen_beats_zlibs_shortest(name):
    genome = write_fasta("g.fa", {name: random_sequence(15_000, seed=6)})
    mus4mc.scan(genome, ["a.bed.gz", "a.bg.gz"])
    for path in map(Path, ["a.bed.gz", "a.bg.gz"]):
        with_9_bits, _ = bgzf.compress_blocks(gzip.decompress(path.read_bytes()), 9)
        assert path.stat().st_size - len(bgzf.END_OF_FILE) <= len(with_9_bits) * (0.97 if name == "chr1" else 1)


def test_a_deep_block_tree():
    rows = write_track("a.bw", {"c": 10**7}, [(0, [at, at + 7]) for at in range(0, 600 * 16_000, 16_000)])
    with pyBigWig.open("a.bw") as file:
        for _, start, value in rows[::37]:
            assert file.values("c", start, start + 1) == [pytest.approx(value)]


def test_a_scan_with_no_calls_writes_valid_empty_files():
    genome = write_fasta("g.fa", {"c": "AT" * 100})
    mus4mc.scan(genome, ["a.bw", "a.bed"], calls="a.bed.gz", density="d.bw")
    assert Path("a.bed").read_bytes() == b"" and read_text("a.bed.gz") == ""
    with pysam.TabixFile("a.bed.gz") as tabix:
        assert tabix.contigs == []
    for path in ("a.bw", "d.bw"):
        with pyBigWig.open(path) as first, pybigtools.open(path) as second:
            assert first.chroms() == second.chroms() == {"c": 200}
            assert first.intervals("c") is None and list(second.records("c")) == []


@pytest.mark.slow
@pytest.mark.parametrize("count", [65_535, 100_000])
def test_many_contigs_can_be_queried(count):
    text = random_sequence(count + 100)
    contigs = {f"s{n}": text[n : n + 100] for n in range(count)}
    mus4mc.scan(write_fasta("g.fa", contigs), ["a.bw", "a.bg.gz"], model="mouse")
    with (
        pyBigWig.open("a.bw") as first,
        pybigtools.open("a.bw") as second,
        pysam.TabixFile("a.bg.gz") as tabix,
        open_track("a.bw") as ours,
    ):
        assert len(first.chroms()) == len(second.chroms()) == count
        for name in list(contigs)[:: count // 7]:
            starts = [at for at in range(20, 80) if contigs[name][at] in "CG"]
            assert [record[0] for record in first.intervals(name)] == starts
            assert [record[0] for record in second.records(name)] == ours.records(name, 0, 100)[0].tolist() == starts
            assert [int(line.split()[1]) for line in tabix.fetch(name)] == starts
            assert next(second.zoom_records(250, name))[2]["bases_covered"] == len(starts)


@pytest.mark.browser
@pytest.mark.parametrize("contigs", [3, 70_000])
def test_jbrowse_readers(contigs):
    modules = Path(__file__).parent / "jbrowse"
    if not (modules / "node_modules").exists():
        pytest.skip("run `npm install` in tests/jbrowse")
    write_genome(Path("g.fa"), {f"s{n}": 40_000 if n == 2 else 60 for n in range(contigs)})
    mus4mc.scan("g.fa", ["a.bw", "a.bg.gz"])
    found = json.loads(shell("node", modules / "read.mjs", "a.bw", "a.bg.gz", "s2", 16_000, 33_000))
    rows = [row for row in read_rows("a.bg.gz") if row[0] == "s2" and 16_000 <= int(row[1]) < 33_000]
    assert found["lines"] == ["\t".join(row) for row in rows]
    inside = [(start, round(score, 3)) for start, score in found["values"] if 16_000 <= start < 33_000]
    assert inside == [(int(row[1]), float(row[3])) for row in rows]
    zoomed = [score for start, score in found["zoomed"] if 16_000 <= start < 17_000]
    assert zoomed == [pytest.approx(np.mean([float(row[3]) for row in rows if int(row[1]) < 17_000]), abs=1e-6)]
