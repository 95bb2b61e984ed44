"""Nothing of the user's is lost, nothing of ours is left behind, and a summary says how its tracks were made."""

import hashlib
import json
import shlex
import shutil
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

import mus4mc
from conftest import COMMAND, interrupted
from reference import assert_matches_reference, random_sequence, read_text


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
@pytest.mark.parametrize("command", ["scan", "predict"])
def test_standard_output_by_another_name_is_appended_to(run, genome, name, command):
    Path("w.txt").write_text(random_sequence(100))
    Path("link").symlink_to("/dev/stdout")
    arguments = [command, genome if command == "scan" else "w.txt", "-o"]
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([*COMMAND, *arguments, name], stdout=log, check=True)
    assert read_text("log") == "earlier\n" + run(*arguments, "-").out


def test_rewritten_outputs_keep_their_mode(genome):
    def write():
        mus4mc.scan(genome, ["a.bw", "a.bg.gz"])
        mus4mc.predict([random_sequence(100)], "p.tsv")

    write()
    outputs = [path for path in Path().iterdir() if path != genome]
    for path in outputs:
        path.chmod(0o600)
    write()
    assert len(outputs) == 5 and {path.stat().st_mode & 0o777 for path in outputs} == {0o600}


def test_a_reused_work_folder_keeps_the_users_files(genome):
    mus4mc.scan(genome, "a.bw", work="w")
    own = [Path("w", name) for name in ("cache/model.onnx", "cache/genomes/x", "kernels/x", "pieces/my.piece", "x")]
    for path in own:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    mus4mc.plan(genome, "b.bw", work="w", tasks=1, strand="+")
    mus4mc.work("w"), mus4mc.merge("w")
    assert [path.read_text() for path in own] == ["mine"] * len(own)


def test_a_second_plan_does_not_replace_the_first(run, refused, genome, contigs, mouse):
    first = ["plan", genome, "--work", "w", "--tasks", 1, "--script", "slurm", "-o", "a.bed"]
    run(*first)
    assert "other outputs" in refused(*first[:-1], "b.bed")
    assert "another genome, model or options" in refused(*first, "--strand", "+")
    script = Path("w/submit.slurm.sh")
    script.write_text(edited := script.read_text().replace("site=()", "site=(--account=mine)"))
    assert run(*first).status == 0 and Path("w/submit.slurm.sh.1").read_text() == edited
    mus4mc.work("w"), mus4mc.merge("w")
    assert assert_matches_reference("a.bed", contigs, mouse)


def test_a_summary_does_not_replace_a_file_of_the_users(refused, genome):
    Path("a.bw.json").write_text('{"sample": "liver"}')
    assert "a.bw.json" in refused("scan", genome, "-o", "a.bw")


def test_the_next_run_clears_what_a_killed_one_left(genome):
    Path("w.txt").write_text(random_sequence(100))
    interrupted(1, "kill", "predict", "w.txt", "-o", "p.tsv")
    assert list(Path().glob(".*.part"))
    mus4mc.scan(genome, "a.bw")
    assert not list(Path().glob(".*.part"))


def test_a_file_that_is_being_written_is_left_alone(genome):
    from mus4mc.io.writing import PendingFile

    with PendingFile("live.tsv") as file:
        mus4mc.scan(genome, "a.bw")
        file.publish()
    assert Path("live.tsv").exists()


def test_a_scan_writes_its_data_once(genome):
    interrupted(10, "kill", "scan", genome, "-o", "a.bed", "--workers", 1)
    [unfinished] = Path().glob("a.bed.work-*/unfinished")
    pieces = list(Path().glob("a.bed.work-*/pieces/*.piece"))
    assert len(pieces) == 3 and sum(path.stat().st_size for path in pieces) < 0.01 * unfinished.stat().st_size


def test_the_summary_is_enough_to_repeat_the_scan(run, genome):
    options = ["--calls", "my calls.bed", "--fpr", 0.05, "--region", "chr1", "--region", "chrM", "--skip-masked"]
    run("scan", genome, "-o", "a.bw", *options)
    summary, first = json.loads(Path("a.bw.json").read_text()), Path("my calls.bed").read_bytes()
    assert summary["genome_sha256"] == hashlib.sha256(genome.read_bytes()).hexdigest()
    assert datetime.fromisoformat(summary["date"]).tzinfo
    expected = {"fpr": 0.05, "region": ["chr1", "chrM"], "skip_masked": True, "strand": "both", "exclude": None}
    assert expected.items() <= summary["options"].items()
    Path("my calls.bed").unlink()
    assert run(*shlex.split(summary["command"])[1:]).status == 0 and Path("my calls.bed").read_bytes() == first


def test_the_time_of_a_merge_covers_its_tasks(genome):
    mus4mc.plan(genome, "a.bw", work="w", tasks=2, model="mus4mcpred")
    tasks = [mus4mc.work("w", task).seconds for task in (1, 2)]
    assert mus4mc.merge("w").seconds >= sum(tasks) > 0


def test_a_scan_that_is_overtaken_publishes_nothing(genome, monkeypatch):
    from mus4mc.pipeline.merging import Merger

    def publish_after_another_scan(merger, clock):
        monkeypatch.undo(), monkeypatch.chdir(genome_folder)
        mus4mc.scan(genome, "a.bw", calls="c.bed")
        winner.append(Path("a.bw").read_bytes())
        return merger.publish(clock)

    winner, genome_folder = [], Path.cwd()
    monkeypatch.setattr(Merger, "publish", publish_after_another_scan)
    with pytest.raises(mus4mc.Mus4mcError, match="another run"):
        mus4mc.scan(genome, "a.bw", calls="c.bed", strand="+")
    assert [Path("a.bw").read_bytes()] == winner


def test_files_are_finished_when_a_pipe_closes(genome, contigs, mouse):
    with subprocess.Popen([*COMMAND, "scan", genome, "-q", "-o", "-", "-o", "a.bed"], stdout=subprocess.PIPE) as scan:
        scan.stdout.readline()
        scan.stdout.close()
    assert scan.returncode == 0 and assert_matches_reference("a.bed", contigs, mouse)


def test_a_copied_project_does_not_merge_into_the_original(refused, genome, contigs, mouse):
    Path("one").mkdir()
    mus4mc.plan(genome, "one/a.bed", work="one/w", tasks=1), mus4mc.work("one/w")
    shutil.copytree("one", "two")
    assert "is a copy of" in refused("merge", "two/w")
    mus4mc.plan(genome, "two/a.bed", work="two/w", tasks=1), mus4mc.merge("two/w")
    assert assert_matches_reference("two/a.bed", contigs, mouse) and not Path("one/a.bed").exists()


def test_a_link_that_leads_to_itself(refused, genome):
    Path("a.bw").symlink_to("a.bw")
    assert "leads to itself" in refused("scan", genome, "-o", "a.bw")
