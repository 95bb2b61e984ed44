import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import mus4mc
from mus4mc.inputs.calls import CallFilters
from mus4mc.sequence.bases import LETTERS, random_windows
from mus4mc_export import evaluate, train
from mus4mc_export.data.datasets import DataOptions, from_windows
from mus4mc_export.data.folds import assign_folds, groups_sharing_a_16mer
from mus4mc_export.reporting.metrics import assess
from mus4mc_export.training.validation import Split, Trainer
from reference import COMPLEMENT, as_codes, naive_sites, random_sequence, read_fasta, write_fasta

SEQUENCE = random_sequence(60_000, 7)
SITES = list(naive_sites(SEQUENCE))
MODIFIED = [site for site in SITES if site[2][20:24] == "CTAG"]


def texts(windows):
    return ["".join(LETTERS[code] for code in window) for window in windows]


@pytest.fixture
def genome():
    return write_fasta("g.fa", {"gi|1|x": SEQUENCE})


def write_bed(shift=0, swap=False, sites=MODIFIED):
    rows = (f"gi|1|x\t{p + shift}\t{p + shift + 1}\t.\t0\t{'+-'[(s == '-') != swap]}\n" for p, s, _ in sites)
    Path("calls.bed").write_text("".join(rows))
    return "calls.bed"


def write_labelled(count=150):
    windows = random_windows(2 * count)
    windows[:count, 21:27] = 2
    Path("w.csv").write_text(
        "data,label\n" + "".join(f"{text},{int(i < count)}\n" for i, text in enumerate(texts(windows)))
    )
    return "w.csv"


@given(st.lists(st.tuples(st.integers(0, 300), st.booleans()), min_size=2, max_size=12))
def test_windows_that_share_a_16mer_on_either_strand_share_a_group(places):
    cut = [SEQUENCE[at : at + 41] for at, _ in places]
    groups = groups_sharing_a_16mer(
        as_codes([w.translate(COMPLEMENT)[::-1] if flip else w for w, (_, flip) in zip(cut, places, strict=True)])
    )
    order = np.argsort([at for at, _ in places])
    assert (np.diff(groups[order]) == 0).tolist() == (np.diff(sorted(at for at, _ in places)) <= 25).tolist()


def test_folds_are_balanced_and_never_split_a_group():
    rng = np.random.default_rng(0)
    labels, groups = rng.random(2000) < 0.2, rng.integers(0, 300, 2000)
    folds = assign_folds(labels, groups, 5, 0)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert np.ptp(np.bincount(folds[labels])) < 10 and np.ptp(np.bincount(folds[~labels])) < 30


def test_figures_equal_scikit_learns_and_lie_in_their_intervals():
    examples = from_windows(random_windows(120), random_windows(200, 1), "")
    labels = examples.labels
    scores = np.clip(np.random.default_rng(0).normal(0.4 + 0.2 * labels, 0.2), 0, 1)
    evaluation, called = assess(examples, scores, ""), scores >= 0.5
    theirs = [metrics.recall_score(labels, called), metrics.recall_score(~labels, ~called)]
    theirs += [score(labels, called) for score in (metrics.accuracy_score, metrics.matthews_corrcoef, metrics.f1_score)]
    assert list(evaluation.figures.values())[:5] == pytest.approx(theirs)
    assert all(low < evaluation.figures[name] < high for name, (low, high) in evaluation.intervals.items())
    accuracy = theirs[2]
    assert np.ptp(evaluation.intervals["accuracy"]) == pytest.approx(
        3.92 * np.sqrt(accuracy * (1 - accuracy) / 320), rel=0.2
    )


def test_three_call_formats_give_the_same_positives(genome):
    extra = [site for site in SITES if site not in MODIFIED][:3000]
    gff = [
        f"gi|1|x full header\tk\tm4C\t{p + 1}\t{p + 1}\t40\t{s}\t.\tcoverage=30;identificationQv=25"
        for p, s, _ in MODIFIED
    ]
    for kind, attributes, (p, s, _) in zip(
        ("m6A", "m4C", "m4C"), ("coverage=30", "coverage=3", "identificationQv=5"), extra, strict=False
    ):
        gff.append(f"gi|1|x\tk\t{kind}\t{p + 1}\t{p + 1}\t40\t{s}\t.\t{attributes}")
    Path("calls.gff.gz").write_bytes(gzip.compress("\n".join(["##gff-version 3", *gff]).encode()))
    methyl = [
        (code, percent, site)
        for code, percent, sites in (("21839", 90, MODIFIED), ("21839", 0, extra), ("m", 99, extra))
        for site in sites
    ]
    Path("methyl.bed").write_text(
        "".join(
            f"gi|1|x\t{p}\t{p + 1}\t{c}\t20\t{s}\t{p}\t{p + 1}\t255,0,0\t20 {x}.00 1 1 0 0 0 0 0\n"
            for c, x, (p, s, _) in methyl
        )
    )
    for calls, options in ((write_bed(), {}), ("calls.gff.gz", {"min_quality": 20}), ("methyl.bed", {})):
        examples = DataOptions(sites=calls, genome=genome, filters=CallFilters(**options)).load("DNA", 0)
        assert texts(examples.positives) == [window for *_, window in MODIFIED]
        assert not any(text[20:24] == "CTAG" for text in texts(examples.negatives))
    assert texts(examples.negatives) == [window for *_, window in extra]


def test_background_comes_from_the_covered_part_and_whole_blocks_are_held_out(genome):
    examples = DataOptions(sites=write_bed(sites=[s for s in MODIFIED if s[0] < 30_000]), genome=genome).load("DNA", 0)
    position_of = {window: position for position, _, window in SITES}
    positions = np.array([position_of[text] for text in texts(examples.windows)])
    assert positions.max() < 30_500
    assert np.count_nonzero(np.diff(Split.of(examples, 5, 0).fold_of[np.argsort(positions)])) < 75


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shift": 1}, "off by one, and belong one base to the left"),
        ({"shift": -1}, "off by one, and belong one base to the right"),
        ({"swap": True}, "strands are missing or swapped"),
        ({"shift": 777}, "wrong assembly"),
    ],
)
def test_calls_that_are_not_on_a_c_are_diagnosed(refused, genome, options, cause):
    assert cause in refused(
        "train", "--sites", write_bed(**options, sites=SITES[::50]), "--genome", genome, "-o", "m.onnx"
    )


def test_bad_training_input(refused, genome):
    labelled = write_labelled()
    Path("short.txt").write_text(f"{MODIFIED[0][2]}\n{MODIFIED[1][2][1:]}\n")
    Path("few.txt").write_text(f"{MODIFIED[0][2]}\n")
    for arguments, cause in (
        ([], "give --positives"),
        (["--labelled", labelled, "--genome", genome], "give --positives"),
        (["--positives", labelled, "--genome", genome], "labelled negative"),
        (["--positives", "short.txt", "--genome", genome], "record 2: it has 40 bases"),
        (["--positives", "few.txt", "--genome", genome], "too few for 5 folds"),
        (["--labelled", "few.txt"], "no column of labels"),
        (["--labelled", labelled, "--arch", "bert"], "--arch must be"),
        (["--labelled", labelled, "--arch", "multiscale", "--init", "mouse"], "is a table network"),
        (["--labelled", labelled, "--folds", 1], "--folds must be at least 2"),
        (["--labelled", labelled, "--epochs", 0], "--epochs must be at least 1"),
        (["--labelled", labelled, "--seed", -1], "--seed must be from 0"),
        (["--labelled", labelled, "--molecule", "protein"], "--molecule must be DNA or RNA"),
        (["--labelled", labelled, "--modification", "a\tb"], "must be a short name"),
        (["--labelled", labelled, "--min-quality", 30], "apply only to --sites"),
        (["--sites", write_bed(), "--genome", genome, "--molecule", "RNA"], "calls of 4mC in DNA"),
    ):
        assert cause in refused("train", "-o", "m.onnx", *arguments)


def test_a_modkit_file_with_no_4mc_says_so(refused, data, genome):
    calls = data / "site_calls/modkit_5mC_pileup.bed.gz"
    assert "no 4mC rows (code 21839); its codes are 'm'" in refused(
        "train", "--sites", calls, "--genome", genome, "-o", "m.onnx"
    )


@pytest.mark.parametrize("architecture", ["table", "multiscale", "mus4mcpred", "deep5hmc"])
def test_fits_are_seeded(architecture):
    examples = DataOptions(labelled=write_labelled(40)).load("DNA", 0)
    trainer = Trainer(architecture, changes={"most_steps": 3})
    first, again, other = (trainer(examples, seed).out.weight.detach().numpy() for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["multiscale", "mus4mcpred", "deep5hmc"])
def test_train_evaluate_and_fine_tune_each_paper_network(run, architecture):
    labelled = write_labelled()
    quick = ["--labelled", labelled, "--folds", 2, "--workers", 1]
    assert run("train", "--arch", architecture, *quick, "-o", "m.onnx").status == 0
    assert mus4mc.load_model("m.onnx").card.validation["auroc"] > 0.8
    assert json.loads(run("evaluate", "--model", "m.onnx", "--labelled", labelled, "--json").out)["auroc"] > 0.9
    assert run("train", "--init", "m.onnx", *quick, "--epochs", 1, "-o", "n.onnx").status == 0
    assert mus4mc.load_model("n.onnx").card.validation["auroc"] > 0.8  # three steps cannot learn that afresh


@pytest.mark.slow
def test_fine_tuning_on_calls_finds_the_motif_with_any_worker_count(genome):
    name = "<b>&.bed"
    Path(write_bed()).rename(name)
    for workers in (1, 2):
        trained = train(
            f"m{workers}.onnx", sites=name, genome=genome, init="mouse", folds=2, epochs=200, workers=workers
        )
    assert Path("m1.onnx").read_bytes() == Path("m2.onnx").read_bytes()
    assert trained.evaluation.figures["auroc"] > 0.99
    page = trained.report.read_text()
    assert "<code>[C]TAG</code>" in page and "&lt;b&gt;&amp;.bed" in page and "<b>" not in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


@pytest.mark.slow
@pytest.mark.parametrize(("organism", "least"), [("mbovis", 0.98), ("mjann", 0.96)])
def test_the_first_70_percent_of_a_run_predict_the_rest(data, organism, least):
    genome = data / f"site_calls/{organism}.fa.gz"
    lengths = {name: len(text) for name, text in read_fasta(genome).items()}
    parts = {"first.gff": [], "rest.gff": []}
    for line in (
        gzip.decompress((data / f"site_calls/{organism}.modifications.gff.gz").read_bytes()).decode().splitlines(True)
    ):
        if not line.startswith("#"):
            fields = line.split("\t")
            parts["first.gff" if int(fields[3]) <= 0.7 * lengths[fields[0].split()[0]] else "rest.gff"].append(line)
    for name, lines in parts.items():
        Path(name).write_text("".join(lines))
    trained = train("m.onnx", sites="first.gff", genome=genome)
    rest = evaluate("m.onnx", sites="rest.gff", genome=genome)
    print(rest)
    assert rest.figures["auroc"] >= least
    assert rest.default_calls.f1 >= rest.motif_matching.f1 - 0.01
    assert organism != "mbovis" or "[C]TAG" in trained.report.read_text()
