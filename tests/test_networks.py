from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from scipy.special import expit

import mus4mc
from mus4mc.model.catalog import BUNDLED, SPECIES
from mus4mc.sequence.bases import encode, random_windows
from mus4mc_export.networks import ARCHITECTURES
from mus4mc_export.networks.descriptors import Descriptors
from mus4mc_export.networks.encodings import EIIP, kmer_tokens, word2vec_table
from mus4mc_export.onnx_file import load_network
from mus4mc_export.training.fitting import logits
from reference import COMPLEMENT, random_sequence


def tensor(text):
    return torch.tensor(encode(text)).long()[None]


def test_the_papers_worked_examples():
    assert encode("AGCT").tolist() == [0, 1, 2, 3]
    assert kmer_tokens(tensor("ACGTACCT"), 2)[0].tolist() == [2, 9, 7, 12, 2, 10, 11]
    assert [EIIP[code] for code in encode("AGCT")] == [0.1260, 0.0806, 0.1340, 0.1335]


def test_the_papers_layer_sizes():
    assert ARCHITECTURES["mus4mcpred"]().hidden.in_features == 3816
    weights = ARCHITECTURES["multiscale"]().named_parameters()
    assert sum(weight.numel() for name, weight in weights if "bias_hh" not in name) == 29_661  # torch has two biases
    deep = ARCHITECTURES["deep5hmc"]()
    assert deep.axes.shape == (174, 75)


def test_word2vec_is_seeded_and_learns_from_its_windows():
    windows = random_windows(20)
    assert torch.equal(word2vec_table(windows, 0), word2vec_table(windows, 0))
    assert not torch.allclose(word2vec_table(windows, 0), word2vec_table(np.sort(windows), 0), atol=0.1)


@pytest.mark.parametrize("architecture", ["table", "mus4mcpred"])
@pytest.mark.parametrize("view", ["eiip", "vectors"])
def test_eiip_and_word2vec_reach_the_score(architecture, view):
    network, windows = ARCHITECTURES[architecture]().eval(), random_windows(8)
    before = logits(network, windows)
    next(buffer for name, buffer in network.named_buffers() if name.endswith(view)).mul_(-1)
    assert np.abs(logits(network, windows) - before).max() > 1e-4


def test_descriptors_equal_their_definitions():
    text = random_sequence(41, 3)
    twos, threes = ([text[i : i + k] for i in range(42 - k)] for k in (2, 3))

    def features(name):
        return Descriptors([name])(tensor(text))[0].numpy()

    def shares(words):
        return sorted(count / len(words) for count in Counter(words).values())

    for name, words in (("kmer", threes), ("psetnc", threes), ("psednc", twos)):
        assert sorted(filter(None, features(name))) == pytest.approx(shares(words))
    assert sorted(filter(None, features("rc-kmer"))) == pytest.approx(
        shares([min(w, w.translate(COMPLEMENT)[::-1]) for w in twos])
    )
    table = Descriptors().dinucleotides.numpy()
    rise, roll, _ = np.array([table[kmer_tokens(tensor(word), 2).item()] for word in twos]).T
    assert features("dcc")[0] == pytest.approx(np.mean((rise - rise.mean())[:-1] * (roll - roll.mean())[1:]), abs=1e-6)
    assert table[:, 0].argmin() in (kmer_tokens(tensor(word), 2).item() for word in ("CA", "TG"))  # the least rise
    assert [len(features(name)) for name in ("tac", "tcc", "dcc")] == [4, 4, 12]


def test_the_table_network_folds_without_loss():
    network, windows = ARCHITECTURES["table"]().eval(), random_windows(200)
    np.testing.assert_allclose(logits(network.fold(), windows), logits(network, windows), atol=1e-5)


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_files_match_their_torch_weights(name):
    recurrences = {"mus4mcpred": 4, "multiscale": 1}.get(name, 0)
    model, windows = mus4mc.load_model(name), random_windows(100)
    assert sum(node.op_type == "LSTM" for node in onnx.load(model.path).graph.node) == recurrences
    np.testing.assert_allclose(expit(logits(load_network(model).eval(), windows)), model.reference(windows), atol=1e-4)
    assert b"site-packages" not in model.content


@pytest.mark.parametrize("name", ["mouse", "mus4mcpred", "multiscale"])
def test_the_default_threshold_calls_about_one_percent_of_unseen_sequence(data, name):
    """The share follows the sequence: from 0.5% to 1.6% in nine of ten 100 kb stretches of the training slices."""
    for fasta in ("chr9_first_4Mb.fa.gz", "chrY_scaffolds.fa.gz"):
        assert 0.005 < mus4mc.scan(data / "mouse_genome" / fasta, calls="c.bed", model=name).share_called < 0.016


@pytest.mark.parametrize(
    ("name", "genome", "region"),
    [*((name, name, ()) for name in SPECIES if name != "mouse"), ("deep5hmc", "fly", "2L:5,000,001-7,000,000")],
)
def test_the_default_threshold_calls_about_one_percent_of_each_genome(data, name, genome, region):
    summary = mus4mc.scan(data / f"species/{genome}.fa.gz", calls="c.bed", model=name, region=region)
    assert 0.007 < summary.share_called < 0.014
