"""Thresholds, figures at the real prevalence, and what a model takes from its data."""

import contextlib
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from sklearn import metrics

import mus4mc
from mus4mc.analysis.motif_letters import Motif
from mus4mc.errors import UsageError
from mus4mc.inputs.genome import open_genome
from mus4mc.sequence.bases import random_windows
from mus4mc.sequence.composition import composition_of
from mus4mc_export import train
from mus4mc_export.data.datasets import DataOptions
from mus4mc_export.data.fingerprint import fingerprint, share_seen
from mus4mc_export.networks.table import Tables
from mus4mc_export.reporting.thresholds import best_logit, call_figures, recall_at
from mus4mc_export.training.fitting import logits
from mus4mc_export.training.motif_units import with_motif_units
from mus4mc_export.training.validation import Split
from reference import read_rows, write_fasta
from test_training import MODIFIED, SEQUENCE, SITES, texts, write_bed, write_labelled


@pytest.fixture
def genome():
    return write_fasta("g.fa", {"gi|1|x": SEQUENCE})


def test_figures_at_a_prevalence_equal_those_of_the_whole_population():
    rng = np.random.default_rng(0)
    labels = np.arange(3000) < 1000
    scores = rng.normal(3 * labels, 1)
    all_labels, all_scores = (np.append(column[labels], column[~labels].repeat(50)) for column in (labels, scores))
    cut = best_logit(labels, scores, all_labels.mean())
    ours = call_figures(labels, scores >= cut, all_labels.mean())
    theirs = metrics.precision_recall_fscore_support(all_labels, all_scores >= cut, average="binary")
    assert (ours.precision, ours.recall, ours.f1) == pytest.approx(theirs[:3])
    precision, recall, _ = metrics.precision_recall_curve(all_labels, all_scores)
    assert ours.f1 == pytest.approx((2 * precision * recall / (precision + recall)).max(), rel=0.02)
    false_positive_rate, sensitivity, _ = metrics.roc_curve(labels, scores)
    assert recall_at(labels, scores, 0.01) == pytest.approx(sensitivity[false_positive_rate <= 0.01].max(), abs=0.02)


@pytest.mark.parametrize("text", ["CTAG:1", "GGNCC:5", "RCCWGY:3", "TANNNNNNNNNNNNNNNNNNCNNNNNNNNNNNNNNNNNNKG:21"])
def test_a_motifs_unit_fires_on_its_sites_alone(text):
    motif, windows = Motif.parse(text), random_windows(20_000)
    tables = Tables()
    before = logits(tables, windows)
    after = logits(with_motif_units(tables, [motif], windows, windows).for_export(), windows)
    assert motif.matches(windows).any()
    assert after - before == pytest.approx(8.0 * motif.matches(windows), abs=0.05)  # the rows are rounded


def test_calls_from_one_stretch_of_a_large_genome_fill_the_folds():
    genome = write_fasta("big.fa", {"gi|1|x": SEQUENCE + "ACGGT" * 2_000_000, "other": "CCGTA" * 1000})
    examples = DataOptions(sites=write_bed(), genome=genome).load(None, 0)
    assert examples.prevalence == pytest.approx(len(MODIFIED) / len(SITES), rel=0.02)
    assert np.bincount(Split.of(examples, 5, 0).fold_of[examples.labels]).min() > 0.15 * len(MODIFIED)


def test_on_a_circle_every_cytosine_is_an_example(genome):
    examples = DataOptions(sites=write_bed(sites=SITES[::20]), genome=genome, circular="all").load(None, 0)
    assert len(examples.labels) == SEQUENCE.count("C") + SEQUENCE.count("G") > len(SITES)


def test_a_pileup_of_one_motif_still_gives_negatives_of_every_kind(genome):
    cpgs = [site for site in SITES if site[2][20:22] == "CG"]
    rows = [
        f"gi|1|x\t{p}\t{p + 1}\t21839\t20\t{s}\t{p}\t{p + 1}\t0\t20\t{90 * (window[19] == 'A')}\n"
        for p, s, window in cpgs
    ]
    Path("cpg.bed").write_text("".join(rows))
    examples = DataOptions(sites="cpg.bed", genome=genome).load(None, 0)
    assert len(examples.labels) == len(SITES)


@pytest.mark.parametrize(
    ("letter", "with_genome", "earlier", "options", "expected"),
    [
        ("T", False, None, (None, None), "4mC DNA"),
        ("U", False, None, (None, None), "5hmC RNA"),
        ("U", False, "mouse", (None, None), "5hmC RNA"),
        ("T", False, "deep5hmc", (None, None), "5hmC RNA"),
        ("T", True, "deep5hmc", (None, None), "4mC DNA"),
        ("U", True, None, (None, None), "5hmC RNA"),
        ("U", False, None, ("DNA", None), "4mC DNA"),
        ("T", False, None, ("RNA", "m5C"), "m5C RNA"),
    ],
)
def test_mark_and_molecule_come_from_the_data(genome, letter, with_genome, earlier, options, expected):
    for name, seed in (("yes.txt", 1), ("no.txt", 2)):
        Path(name).write_text("\n".join(texts(random_windows(20, seed))).replace("T", letter))
    sources = DataOptions("yes.txt", genome=genome) if with_genome else DataOptions("yes.txt", "no.txt")
    molecule, modification = options
    examples = sources.load(molecule, 0, modification, earlier and mus4mc.load_model(earlier).card)
    assert f"{examples.modification} {examples.molecule}" == expected
    assert (examples.composition is not None) == (with_genome and expected.endswith("DNA"))
    if with_genome:
        assert len(examples.negatives) == sum(examples.molecule == "DNA" or strand == "+" for _, strand, _ in SITES)


def test_a_fingerprint_tells_the_share_of_training_windows():
    seen, unseen = random_windows(5000, 1), random_windows(5000, 2)
    marks = fingerprint(seen)
    assert share_seen(seen[:500], marks) == 1
    assert share_seen(unseen, marks) == 0
    assert share_seen(np.concatenate([seen, unseen]), marks) == pytest.approx(0.5, abs=0.1)


def test_options_are_checked_from_python_too():
    with pytest.raises(UsageError, match="--folds must be at least 2"):
        train("m.onnx", labelled=write_labelled(), folds=1)


@pytest.mark.slow
def test_a_model_trained_on_calls_makes_those_calls_by_default(run, genome):
    first, rest = [site for site in MODIFIED if site[0] < 40_000], [site for site in MODIFIED if site[0] >= 40_000]
    trained = train("my model.onnx", sites=write_bed(sites=first), genome=genome, folds=2, epochs=50, workers=1)
    assert trained.model.card.threshold() == trained.model.card.default_threshold != trained.model.card.threshold(0.01)
    assert trained.model.card.composition == composition_of(open_genome(genome)).to_list()
    assert str(trained).index("precision 1.000") < str(trained).index("CTAG:1") < str(trained).index("AUROC")

    command = re.search(r"<pre>mus4mc (.*)</pre>", trained.report.read_text())[1].replace("&#39;", "'")
    assert run(*shlex.split(command.replace("genome.fa", str(genome)))).status == 0
    assert [(int(row[1]), row[5]) for row in read_rows("predicted.bed")] == [site[:2] for site in MODIFIED]

    for sites, is_seen in ((first[::2], True), (rest, False)):
        result = run(
            "evaluate", "--model", "my model.onnx", "--sites", write_bed(sites=sites), "--genome", genome, "--json"
        )
        assert ("training data" in result.err) == is_seen
    figures = json.loads(result.out)
    assert figures["default_calls"]["f1"] == figures["motif_matching"]["f1"] == 1


@pytest.mark.slow
def test_the_deep5hmc_network_on_calls_is_a_dna_model(genome):
    card = train("m.onnx", sites=write_bed(), genome=genome, init="deep5hmc", folds=2, epochs=1, workers=1).model.card
    assert (card.modification, card.molecule) == ("4mC", "DNA")


@pytest.mark.slow
def test_workers_end_with_a_killed_parent():
    script = """
import time
from mus4mc_export.training.validation import run_fits
run_fits([lambda: (print(flush=True), time.sleep(600))] * 2, 2)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline()
        workers = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
        assert len(workers) >= 2
        try:
            parent.communicate(timeout=60)  # the pipe closes when the last process that holds it ends
        finally:
            for worker in workers:
                with contextlib.suppress(psutil.NoSuchProcess):
                    worker.kill()
