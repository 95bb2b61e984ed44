"""A file left from earlier never changes a result."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pybigtools
import pysam
import pytest

import mus4mc
from conftest import COMMAND, interrupted, shell
from reference import assert_matches_reference, read_rows, write_fasta


@pytest.fixture
def cache(monkeypatch, tmp_path_factory):
    """A cache of this test's own, which starts with the compiled kernels."""
    folder = tmp_path_factory.mktemp("cache")
    if (kernels := Path(os.environ["MUS4MC_CACHE"], "kernels")).exists():
        shutil.copytree(kernels, folder / "kernels")
    monkeypatch.setenv("MUS4MC_CACHE", str(folder))
    return folder


def overwrite(path, old, new):
    """Damage a file as a disk would, leaving its size and time."""
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_task_fails_if_its_genome_is_edited_meanwhile(run, genome, contigs, mouse):
    original = genome.read_bytes()
    mus4mc.plan(genome, "a.bed", work="w", tasks=1)
    task = interrupted(1, f"edit:{genome}", "work", "w", "--workers", 1)
    assert task.returncode == 1 and "has changed" in task.stderr
    genome.write_bytes(original)
    assert [run(step, "w").status for step in ("work", "merge")] == [0, 0]
    assert assert_matches_reference("a.bed", contigs, mouse)


def test_a_scan_resumes_without_the_pieces_of_an_edited_genome(genome, contigs, mouse):
    original, scan = genome.read_bytes(), ["scan", genome, "-o", "a.bed", "--workers", 1]
    stopped = interrupted(7, f"edit:{genome}", *scan)
    assert stopped.returncode == 1 and "has changed" in stopped.stderr and list(Path().glob("*/pieces/*.piece"))
    genome.write_bytes(original)
    mus4mc.scan(genome, "a.bed")
    assert assert_matches_reference("a.bed", contigs, mouse)


def test_a_damaged_layout_is_refused(refused, genome):
    mus4mc.plan(genome, "a.bed", work="w", tasks=1)
    overwrite(Path("w/layout.json"), b"16000, 32000", b"17000, 32000")
    assert "damaged" in refused("work", "w")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("genome.fa", lambda path: overwrite(path, b"ACGT", b"TGCA")),
        ("genome.fa", lambda path: os.truncate(path, 5000)),
        ("genome.fai", lambda path: os.truncate(path, 9)),
        ("genome.fai", lambda path: overwrite(path, b"\t6\t", b"\t9\t")),
        ("genome.json", lambda path: path.write_text("{}")),
        ("genome.json", lambda path: overwrite(path, b"20000", b"10000")),
    ],
)
def test_the_genome_cache_mends_itself(cache, genome, contigs, mouse, name, damage):
    Path("g.fa.gz").write_bytes(gzip.compress(genome.read_bytes()))
    mus4mc.scan("g.fa.gz", "a.bed")
    [cached] = cache.glob(f"genomes/*/{name}")
    sound = cached.read_bytes()
    damage(cached)
    assert cached.read_bytes() != sound
    mus4mc.scan("g.fa.gz", "a.bed")
    assert assert_matches_reference("a.bed", contigs, mouse)


def test_a_copy_that_is_damaged_while_it_is_open_is_mended(cache, genome, contigs):
    from mus4mc.inputs.genome import open_genome
    from mus4mc.sequence.stretches import Stretches

    Path("g.fa.gz").write_bytes(gzip.compress(genome.read_bytes()))
    opened = open_genome("g.fa.gz")
    overwrite(opened.readable, b"ACGT", b"TGCA")
    letters, _ = opened.fetch_letters(Stretches.from_rows([(3, 0, 20_000)]))
    assert letters.tobytes().decode() == contigs["chr1"]


def test_copies_of_deleted_genomes_leave_the_cache(cache, genome):
    Path("g.fa.gz").write_bytes(gzip.compress(genome.read_bytes()))
    mus4mc.scan("g.fa.gz", "a.bed")
    assert list(cache.glob("genomes/*/genome.fa"))
    Path("g.fa.gz").unlink()
    mus4mc.scan(genome, "a.bed")
    assert not list(cache.glob("genomes/*/genome.fa"))


@pytest.mark.slow
def test_damaged_kernels_are_compiled_again(cache, genome, contigs, mouse):
    shell(*COMMAND, "scan", genome, "-o", "a.bed")
    for path in cache.rglob("sites.*.nbi"):
        os.truncate(path, 40)
    for path in cache.rglob("cpu_table.*.nbc"):
        content = path.read_bytes()
        path.write_bytes(content[:1000] + bytes(500) + content[1500:])
    for path in cache.rglob("text.*.nbc"):
        os.truncate(path, 1000)
    shell(*COMMAND, "scan", genome, "-o", "a.bed")
    assert assert_matches_reference("a.bed", contigs, mouse)


@pytest.mark.slow
def test_kernels_follow_a_constant_from_another_module(cache, genome):
    shutil.copytree(Path(mus4mc.__file__).parent, "upgraded/mus4mc")
    environment = os.environ | {"PYTHONPATH": "upgraded", "PYTHONDONTWRITEBYTECODE": "1"}
    shell(*COMMAND, "scan", genome, "-o", "before.bw", env=environment)
    source = Path("upgraded/mus4mc/tracks/bigwig_file.py")
    source.write_text(source.read_text().replace("SECTION_ITEMS = ", "SECTION_ITEMS = 100 or "))
    shell(*COMMAND, "scan", genome, "-o", "after.bw", env=environment)
    with pybigtools.open("before.bw") as before, pybigtools.open("after.bw") as after:
        assert list(after.records("chr1")) == list(before.records("chr1"))
    assert Path("after.bw").stat().st_size > 1.2 * Path("before.bw").stat().st_size  # small sections do not compress


def test_an_output_that_was_replaced_is_not_merged(run, genome, contigs, mouse):
    mus4mc.plan(genome, "a.bed", work="w", tasks=1)
    mus4mc.work("w"), mus4mc.merge("w")
    mus4mc.scan(genome, "a.bed", strand="+")
    assert run("status", "w").out == "0 of 1 tasks are done; missing: --array=1\n"
    mus4mc.work("w"), mus4mc.merge("w")
    assert assert_matches_reference("a.bed", contigs, mouse)


@pytest.mark.parametrize("csi", [False, True])
@pytest.mark.parametrize("other", [{"strand": "+"}, {"region": "chr2"}, {"model": "multiscale"}])
def test_an_index_counts_only_if_it_is_of_its_track(genome, other, csi):
    from mus4mc.tracks.tabix_check import index_of

    mus4mc.scan(genome, "a.bg.gz"), mus4mc.scan(genome, "b.bg.gz", **other)
    indexes = [Path(f"{name}.bg.gz.{'csi' if csi else 'tbi'}") for name in "ab"]
    for name, index in zip(("a.bg.gz", "b.bg.gz"), indexes, strict=True):
        if csi:  # htslib's own
            Path(f"{name}.tbi").unlink()
            pysam.tabix_index(name, preset="bed", csi=True)
        os.utime(index, (0, 0))
        assert index_of(name) == index
    for index, content in zip(indexes, [index.read_bytes() for index in reversed(indexes)], strict=True):
        index.write_bytes(content)
    assert index_of("a.bg.gz") is None and index_of("b.bg.gz") is None


@pytest.mark.parametrize("suffix", ["bw", "bg.gz", "bed"])
def test_labels_follow_their_tracks(genome, suffix):
    from mus4mc.tracks.label import label_of

    a, b, c = (f"{name}.{suffix}" for name in "abc")
    Path("other").mkdir()
    mus4mc.scan(genome, a, calls=c, min_prob=0.6)
    Path(c).rename(c := f"renamed.{suffix}")
    mus4mc.scan(genome, a, min_prob=0.7)
    assert (label_of(a).threshold, label_of(c).threshold, label_of(c).content) == (0.7, 0.6, "calls")
    mus4mc.scan(genome, ["second.bw", a], min_prob=0.4)
    assert label_of(a).threshold == 0.4
    mus4mc.scan(genome, ["first.bg", a], calls=f"other/{c}", min_prob=0.5, strand="+")
    assert (label_of(a).threshold, label_of(f"other/{c}").content) == (0.5, "calls")
    mus4mc.scan(genome, b, model="multiscale", min_prob=0.8)
    Path(b).replace(a)
    assert (label_of(a).model, label_of(a).threshold) == ("multiscale", 0.8)


def test_the_same_scores_under_two_thresholds(genome, caplog):
    from mus4mc.tracks.label import label_of

    mus4mc.scan(genome, ["a.bw", "a.bg"], min_prob=0.6), mus4mc.scan(genome, ["b.bw", "b.bg"], min_prob=0.7)
    assert [label_of(name).threshold for name in ("a.bw", "a.bg", "b.bw", "b.bg")] == [0.6, 0.6, 0.7, 0.7]
    Path("b.bg").replace("a.bg")
    assert label_of("a.bg") is None and "different thresholds" in caplog.text
    for summary in Path().glob("*.json"):
        summary.unlink()
    assert (label_of("a.bw").model, label_of("a.bw").threshold) == ("mouse", 0.6)


def test_a_renamed_text_track_keeps_its_threshold_when_its_name_is_used_again(genome):
    from mus4mc.tracks.label import label_of

    mus4mc.scan(genome, "a.bg", min_prob=0.6), mus4mc.scan(genome, "twin.bg", min_prob=0.8)
    Path("a.bg").rename("first.bg")
    mus4mc.scan(genome, "a.bg", min_prob=0.7)
    assert [label_of(name).threshold for name in ("first.bg", "a.bg", "twin.bg")] == [0.6, 0.7, 0.8]


def test_an_index_of_another_track_of_the_same_size_does_not_count():
    from mus4mc.tracks.tabix_check import index_of

    genome = write_fasta("g.fa", {"c": "AC" * 20_000})
    for name, second in (("a.bed.gz", "c:10101-10140"), ("b.bed.gz", "c:30101-30140")):
        mus4mc.scan(genome, name, region=["c:10001-10040", second], model="mouse")
    assert Path("a.bed.gz").stat().st_size == Path("b.bed.gz").stat().st_size
    Path("a.bed.gz.tbi").replace("b.bed.gz.tbi")
    assert index_of("b.bed.gz") is None


def test_a_released_summary_is_not_believed(run, genome):
    mus4mc.scan(genome, "a.bed", calls="c.bed")
    fields = json.loads(Path("a.bed.json").read_text())
    Path("a.bed.json").write_text(json.dumps({name: fields[name] for name in list(fields)[:14]}))
    Path("r.bed").write_text("chr1\t0\t9000\n")
    result = run("summarize", "a.bed", "--regions", "r.bed", "-o", "s.tsv")
    assert read_rows("s.tsv")[1][8:10] == ["NA", "NA"] and "cannot be verified" in result.err
    assert "only the calls" in run("summarize", "c.bed", "--regions", "r.bed").err
