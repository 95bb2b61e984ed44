"""Any order of scans, kills, renames, copies and edits gives the clean run's answer or a refusal."""

import random
import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import mus4mc
from conftest import interrupted
from reference import random_sequence, read_rows, write_fasta

GENOMES = [{"c": random_sequence(40_000, seed)} for seed in (1, 2)]
MODELS = ["mouse", "multiscale"]
SUFFIXES = ["bw", "bg.gz", "bed"]
REGION = (5000, 37_000)


class Lab:
    """A folder, and what is truly in each of its files."""

    def __init__(self, run, seed, clean):
        self.run, self.rng, self.clean = run, random.Random(seed), clean
        self.truth, self.planned, self.seen = {}, None, Counter()
        Path("other").mkdir()
        Path("r.bed").write_text("c\t{}\t{}\n".format(*REGION))
        self.edit_genome(), self.edit_model()

    def edit_genome(self):
        self.genome = self.rng.randrange(2)
        write_fasta("g.fa", GENOMES[self.genome])

    def edit_model(self):
        self.model = self.rng.choice(MODELS)
        shutil.copy(mus4mc.load_model(self.model).path, "m.onnx")

    def name(self, suffix=None):
        return self.rng.choice(["a", "b", "other/a"]) + "." + (suffix or self.rng.choice(SUFFIXES))

    def arguments(self):
        names, threshold = list(dict.fromkeys(self.name() for _ in range(2))), self.rng.choice([500, 600])
        words = ["g.fa", "--model", "m.onnx", "--min-prob", threshold / 1000, "--workers", 1]
        return [*words, *(word for name in names for word in ("-o", name))], names, (self.genome, self.model, threshold)

    def scan(self):
        words, names, truth = self.arguments()
        assert self.run("scan", *words).status == 0
        self.truth |= dict.fromkeys(names, truth)

    def interrupted_scan(self):
        words, names, truth = self.arguments()
        action = self.rng.choice(["kill", "kill", "edit:g.fa"])
        self.seen["stopped"] += interrupted(self.rng.randint(5, 12), action, "scan", *words).returncode != 0
        write_fasta("g.fa", GENOMES[self.genome])
        for name in filter(lambda name: Path(name).exists(), names):
            self.check(name, [truth, *filter(None, [self.truth.get(name)])])
        assert self.run("scan", *words).status == 0
        self.truth |= dict.fromkeys(names, truth)

    def array_step(self):
        if self.planned is None:
            words, *self.planned = self.arguments()
            assert self.run("plan", *words, "--work", "w", "--tasks", 2).status == 0
        statuses = [self.run("work", "w", "--task", self.rng.randint(1, 2)).status for _ in range(2)]
        assert statuses == [int(self.planned[1][:2] != (self.genome, self.model))] * 2
        if self.run("merge", "w").status == 0:
            self.truth |= dict.fromkeys(*self.planned)
            self.planned = None
            self.seen["merged"] += 1

    def move_or_copy(self):
        source = self.rng.choice(sorted(self.truth))
        if (target := self.name(source.split(".", 1)[1])) != source:
            shutil.copy(source, target)
            self.truth[target] = self.truth[source]
            if self.rng.random() < 0.5:
                Path(source).unlink()
                del self.truth[source]

    def copy_sidecar(self):
        if sidecars := sorted(Path().glob(f"*.{(kind := self.rng.choice(['tbi', 'json']))}")):
            content = self.rng.choice(sidecars).read_bytes()
            Path(f"{self.name('bg.gz' if kind == 'tbi' else None)}.{kind}").write_bytes(content)

    def check(self, name, truths):
        [row] = mus4mc.summarize(name, "r.bed")
        answers = [self.clean(*truth) for truth in truths]
        assert (row.sites, round(row.mean, 9)) in [answer[:2] for answer in answers]
        if row.calls is not None and not name.endswith(".bw"):
            # Text is the same under any threshold, so the scan that wrote these bytes may be either.
            answers = [self.clean(*truth[:2], threshold) for truth in truths for threshold in (500, 600)]
        assert row.calls is None or (row.sites, round(row.mean, 9), row.calls) in answers
        self.seen["calls known" if row.calls is not None else "calls NA"] += 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_every_step_gives_the_clean_answer_or_a_refusal(run, tmp_path_factory, seed):
    @cache
    def clean(genome, model, threshold):
        folder = tmp_path_factory.mktemp("clean")
        mus4mc.scan(write_fasta(folder / "g.fa", GENOMES[genome]), folder / "a.bed", model=model)
        scores = [int(row[4]) for row in read_rows(folder / "a.bed") if REGION[0] <= int(row[1]) < REGION[1]]
        return len(scores), round(sum(scores) / len(scores) / 1000, 9), sum(score >= threshold for score in scores)

    lab = Lab(run, seed, clean)
    lab.scan()
    steps = [lab.scan, lab.interrupted_scan, lab.edit_genome, lab.edit_model, lab.copy_sidecar]
    steps = 5 * [*steps, lab.array_step, lab.array_step, lab.move_or_copy, lab.move_or_copy]
    lab.rng.shuffle(steps)
    for step in steps:
        step()
        for name, truth in lab.truth.items():
            lab.check(name, [truth])
    assert lab.seen["stopped"] and lab.seen["merged"] and lab.seen["calls known"] > lab.seen["calls NA"], lab.seen
