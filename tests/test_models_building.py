import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import mus4mc
from mus4mc.model.catalog import BUNDLED, SPECIES
from mus4mc.sequence.bases import FLANK, G, random_windows
from mus4mc_export.networks.row_sums import sum_rows
from mus4mc_export.networks.table import FOLDED_BATCH, TableNetwork
from mus4mc_export.networks.teacher import Teacher
from mus4mc_export.training import fitting
from mus4mc_export.training.distillation import distil, ensemble_logits, fast_logits
from reference import naive_sites, random_sequence, write_fasta

SCRIPTS = Path(__file__).parents[1] / "scripts"


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    before = torch.get_num_threads()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def test_row_sums_and_their_gradient_equal_plain_indexing():
    rows, indexes, weights = torch.randn(7, 3, requires_grad=True), torch.randint(7, (20, 4)), torch.randn(20, 3)
    ours, plain = sum_rows(rows, indexes), rows[indexes].sum(1)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad((sums * weights).sum(), rows) for sums in (ours, plain)))


def test_a_folded_batch_gets_the_scores_of_a_small_one():
    network, windows = TableNetwork().eval(), random_windows(FOLDED_BATCH)
    folded = network(torch.tensor(windows).long()).detach()
    np.testing.assert_allclose(folded[:100], fitting.logits(network, windows[:100]), atol=1e-5)


def test_training_grows_with_the_sites(monkeypatch):
    seen = []
    monkeypatch.setattr(
        fitting, "optimise", lambda _, batches, steps, recipe, device: seen.append(steps * recipe.batch)
    )
    windows = np.zeros((100_000, 41), np.uint8)
    for sites in (6000, 50_000, 100_000):
        fitting.fit(TableNetwork(), windows[:sites], windows, TableNetwork.background_recipe, 0)
    passes = np.array(seen) / (2 * np.array([6000, 50_000, 100_000]))
    assert passes == pytest.approx([TableNetwork.background_recipe.epochs] * 3, rel=0.01)


def test_a_teacher_learns_each_species_with_its_own_output():
    windows = random_windows(2000)
    has_g = windows[:, FLANK + 1] == G
    opposites = [(windows[has_g], windows[~has_g]), (windows[~has_g], windows[has_g])]
    teacher = Teacher(2)
    fitting.fit_together(teacher, opposites, 30, replace(TableNetwork.recipe, mutation=(0, 0)), 0)
    unseen = random_windows(200, 1)
    for number, expected in enumerate([unseen[:, FLANK + 1] == G, unseen[:, FLANK + 1] != G]):
        assert ((fitting.logits(teacher.for_species(number), unseen) > 0) == expected).mean() > 0.95


@pytest.mark.parametrize("from_a_member", [True, False])
def test_distilled_tables_follow_the_ensemble_on_new_windows(from_a_member):
    members = [TableNetwork().eval() for _ in range(3)]
    for member in members:
        member.calibrate(30, 0)
    unseen = random_windows(500, 1)
    tables = distil(members, random_windows(40_000), 0, members[0] if from_a_member else None)
    wanted = ensemble_logits(members, unseen)
    of_student, of_member = (np.corrcoef(fast_logits(n, unseen), wanted)[0, 1] for n in (tables, members[0]))
    assert of_student > max(of_member, 0.7)


def write_lines(path, lines):
    path = Path("data", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(f"{line}\n" for line in lines).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


@pytest.fixture
def tiny_data():
    """In each species the sites are the cytosines of CGA."""
    for seed, species in enumerate(SPECIES):
        text = random_sequence(12_000, seed)
        cytosines = list(naive_sites(text))
        sites = [(position, window) for position, _, window in cytosines if window[FLANK:].startswith("CGA")]
        fasta = Path(write_fasta("g.fa", {"c": text})).read_text().splitlines()
        windows = [window for _, window in sites]
        if species == "mouse":
            write_lines("mouse_genome/mm10_slices.fa.gz", fasta)
            write_lines("mouse_sites/positives.txt", windows[:40])
        else:
            write_lines(f"species/{species}.fa.gz", fasta)
            write_lines(f"species/{species}.positives.txt.gz", windows)
            write_lines(f"species/{species}.sites.bed.gz", [f"c\t{position}\t{position + 1}" for position, _ in sites])
    labelled = [("pos", windows[:40]), ("neg", [window for *_, window in cytosines[::120]])]
    records = [f">{label}_{i}\n{window.replace('T', 'U')}" for label, some in labelled for i, window in enumerate(some)]
    write_lines("rna_5hmc/windows.fa", records)


@pytest.fixture
def build(tiny_data, monkeypatch):
    """Run parts of the script, with fewer of the mouse fits: each has a fixed cost that `--effort` cannot cut."""
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.setattr("mouse_networks.FOLDS", 2)
    monkeypatch.setattr("mouse_networks.TABLE_TEACHERS", 1)
    monkeypatch.setattr("mus4mc_export.networks.encodings._WORD2VEC_WINDOWS", 2)
    from build_models import main

    def run_parts(*parts):
        options = ["--folder=built", "--effort=0.005", "--workers=1", *(f"--only={part}" for part in parts)]
        main(["data", *options], standalone_mode=False)
        return {path.stem: mus4mc.load_model(path).card for path in Path("built").glob("*.onnx")}

    return run_parts


@pytest.mark.slow
def test_the_script_builds_the_species_models(build):
    cards = build("compositions", "species")
    compositions = json.loads(Path("built/compositions.json").read_text())
    assert set(compositions) == set(SPECIES) == {"mouse", *cards}
    for name, card in cards.items():
        assert card.composition == compositions[name]
        assert card.validation["prevalence"] == pytest.approx(1 / 16, rel=0.2)
        assert card.validation["positives"] < card.training["positive_windows"]
        assert card.validation["auroc"] > 0.7


@pytest.mark.slow
def test_the_script_builds_the_other_models(build):
    cards = build("mouse", "deep5hmc")
    architectures = {name: card.architecture for name, card in cards.items()}
    assert architectures == {"mouse": "table"} | {name: name for name in BUNDLED if name not in SPECIES}
    assert cards["mouse"].validation["positives"] == 40
    assert cards["deep5hmc"].molecule == "RNA"
    assert cards["deep5hmc"].background_at_or_above[0] > 2000  # the fly's cytosines, not the listed negatives
