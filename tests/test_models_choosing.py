import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import mus4mc
from mus4mc.errors import Mus4mcError
from mus4mc.inputs.genome import open_genome
from mus4mc.model.catalog import BUNDLED_FOLDER, SPECIES
from mus4mc.model.choosing import MATCHED, TOO_SHORT, model_for
from mus4mc.sequence.bases import LETTERS
from mus4mc.sequence.composition import SAMPLE_BASES, composition_of
from reference import COMPLEMENT, random_sequence, write_fasta
from species_like import sequence_like


def genome_of(contigs):
    return open_genome(write_fasta("g.fa", contigs))


def test_composition_counts_both_strands_and_nothing_across_gaps_or_contigs():
    contigs = {
        "a": random_sequence(3000).lower(),
        "empty": "",
        "b": "ACG",
        "c": "ACGTTNACGGR" + random_sequence(500, 1),
    }
    strands = [
        strand for text in map(str.upper, contigs.values()) for strand in (text, text.translate(COMPLEMENT)[::-1])
    ]
    counts = Counter(strand[i : i + 4] for strand in strands for i in range(len(strand)))
    expected = np.array([counts["".join(kmer)[::-1]] for kmer in itertools.product(LETTERS, repeat=4)])
    composition = composition_of(genome_of(contigs))
    assert composition.bases == expected.sum() / 2
    np.testing.assert_allclose(composition.frequencies, (expected + 1) / (expected + 1).sum())


@pytest.mark.parametrize("contig_length", [1000, 1_000_000])
def test_a_large_genome_is_sampled_evenly(contig_length):
    contigs = {f"{base}{n}": base * contig_length for base in "AC" for n in range(1_000_000 // contig_length)}
    composition = composition_of(genome_of(contigs))
    assert 0.99 * SAMPLE_BASES < composition.bases <= SAMPLE_BASES
    assert np.sort(composition.frequencies)[-4:] == pytest.approx([0.25] * 4, abs=0.01)


@pytest.mark.parametrize("species", SPECIES)
def test_a_genome_gets_the_model_that_it_matches(species):
    model = model_for(genome_of({"c": sequence_like(species, 150_000)}), None)
    assert (model.name, model.chosen) == (species, MATCHED)


def test_a_genome_that_matches_none_is_refused(refused):
    message = refused("scan", write_fasta("g.fa", {"c": random_sequence(150_000)}), "-o", "a.bw")
    assert "--model" in message and "train" in message


@pytest.mark.parametrize("text", ["ACGT", random_sequence(90_000), "N" * 200_000 + random_sequence(5000)], ids=len)
def test_too_little_sequence_gets_mouse(text, caplog):
    model = model_for(genome_of({"c": text}), None)
    assert (model.name, model.chosen, caplog.text) == ("mouse", TOO_SHORT, "")


def test_a_named_model_is_obeyed_with_a_note_if_it_does_not_fit(caplog):
    def notes(genome, model):
        caplog.clear()
        assert model_for(genome, model).name == getattr(model, "name", model)
        return caplog.text

    random = open_genome(write_fasta("random.fa", {"c": random_sequence(150_000)}))
    like_mouse = genome_of({"c": sequence_like("mouse", 150_000)})
    trained = mus4mc.load_model(BUNDLED_FOLDER / "mouse.onnx")
    assert notes(random, trained) == notes(random, "deep5hmc") == ""  # their cards name no genome
    trained.card = replace(trained.card, composition=composition_of(random).to_list())
    assert notes(like_mouse, "multiscale") == notes(random, trained) == ""
    assert "differs in composition" in notes(random, "mouse")
    assert "matches --model mouse" in notes(like_mouse, trained)


def test_real_genomes(data):
    expected = {f"species/{name}.fa.gz": name for name in SPECIES if name != "mouse"}
    expected |= {f"mouse_genome/{name}.fa.gz": "mouse" for name in ("mm10_slices", "chr9_first_4Mb", "chrY_scaffolds")}
    expected |= {"mouse_genome/chrM.fa": "mouse", "site_calls/ecoli_k12.fa.gz": "ecoli"}
    assert {path: model_for(open_genome(data / path), None).name for path in expected} == expected
    for name in ("mbovis", "mjann"):
        with pytest.raises(Mus4mcError, match="matches no bundled model"):
            model_for(open_genome(data / f"site_calls/{name}.fa.gz"), None)
