from pathlib import Path

import numpy as np
import pytest

import mus4mc
from mus4mc.inputs.window_lists import read_sequences
from reference import naive_sites, onnx_scores, random_sequence, read_rows

WINDOWS = [random_sequence(20, n) + "C" + random_sequence(20, 9 + n) for n in range(3)]


def lines(pattern):
    return "".join(pattern.format(n=n, w=w, label=int(n < 2), sign="PPN"[n]) + "\n" for n, w in enumerate(WINDOWS))


# The text, and whether it has labels.
FORMS = {
    "lines": (lines("{w}"), False),
    "lines under a title": ("sequence\n" + lines("{w}").lower().replace("t", "u"), False),
    "lines in groups of ten": (
        "".join(" ".join(w[i : i + 10] for i in range(0, 41, 10)) + "\n" for w in WINDOWS),
        False,
    ),
    "FASTA": (lines(">{sign}_{n} x\n{w}"), True),
    "wrapped FASTA": ("".join(f">w{n}|{int(n < 2)}\n{w[:30]}\n{w[30:]}\n\n" for n, w in enumerate(WINDOWS)), True),
    "CSV": ("data,label\n" + lines("{w},{label}"), True),
    "CSV from a spreadsheet": (
        "\ufeffMy windows;;\r\n;;\r\nID;Label;Sequence\r\n" + lines('"a, {n}";{label};"{w}"\r') + ";;\r\n",
        True,
    ),
    "TSV": (lines("w{n}\t{w} \t{label}"), True),
    "spaces": (lines("{w} {label}"), True),
    "spaces, and names of letters": ("name sequence\n" + lines("alpha{sign} {w}"), False),
    "names like #1": (lines("#{n},{w}"), False),
    "labels as NumPy saves them": (lines("{w},{label:.18e}"), True),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(mouse, form):
    text, labelled = FORMS[form]
    Path("w.txt").write_bytes(text.encode())
    predictions = mus4mc.predict("w.txt")
    np.testing.assert_allclose(predictions.probabilities, onnx_scores(mouse, WINDOWS), atol=0.00055)
    assert not predictions.unscored
    if labelled:
        assert read_sequences("w.txt").labels().tolist() == [True, True, False]


def test_names_come_from_their_column_and_never_from_scores():
    for header, names in (("id,seq,score\n", ["g"] * 3), ("", ["1", "2", "3"])):
        Path("w.csv").write_text(header + lines("g,{w},0.{n}5"))
        assert read_sequences("w.csv").names == names


def test_a_table_is_not_written_under_another_formats_name(refused):
    Path("w.txt").write_text(lines("{w}"))
    assert "unknown extension" in refused("predict", "w.txt", "-o", "p.bw")


def test_a_spoilt_first_record_is_not_taken_for_the_header():
    Path("w.csv").write_text("name,sequence\nfirst1,#N/A\n" + lines("w{n},{w}"))
    predictions = mus4mc.predict("w.csv")
    assert predictions.names == ["first1", "w0", "w1", "w2"] and list(predictions.unscored) == [0]


@pytest.mark.parametrize("name", ["mouse", "mus4mcpred", "multiscale", "deep5hmc"])
def test_every_c_of_a_longer_sequence(name):
    text, model = random_sequence(400), mus4mc.load_model(name)
    positions, _, windows = zip(*(site for site in naive_sites(text) if site[1] == "+"), strict=True)
    predictions = mus4mc.predict(text, model=name)
    assert (predictions.positions - 1).tolist() == list(positions)
    np.testing.assert_allclose(predictions.probabilities, onnx_scores(model, windows), atol=0.00055)


def test_the_table_says_why_and_keeps_names_as_text(run, mouse):
    w = WINDOWS[0]
    Path("w.fa").write_text(
        f'>short\nACGT\n>=SUM(A1)\n{w}\n>off\n{w[:20]}A{w[21:]}\n>n\nN{w[1:]}\n>"none\n{"AT" * 40}\n'
    )
    assert run("predict", "w.fa", "-o", "p.tsv.gz", "--min-prob", 0).status == 0
    missing = ["NA"] * 4
    assert read_rows("p.tsv.gz") == [
        ["name", "position", "strand", "probability", "call", "note"],
        ["short", *missing, "it has 4 bases, and a window needs 41"],
        ["'=SUM(A1)", "21", "+", f"{onnx_scores(mouse, [w])[0]:.3f}", "1", "."],
        ["off", *missing, "the middle base is A, not C"],
        ["n", *missing, "base 1 is 'N', not A, C, G, T or U"],
        ["'\"none", *missing, "no C has 20 bases on both sides"],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("name,value\na,1\n", "no DNA or RNA"),
        (f"@read\n{WINDOWS[0]}\n+\n{'I' * 41}\n", "FASTQ"),
        (f">a\n{WINDOWS[0]}>b\n{WINDOWS[1]}\n", "record a: a '>' header is glued"),
        (lines("{w},{w}"), "both hold sequences"),
        (">p\nMKVLAEEFQMKVLAEEFQMKVLAEEFQMKVLAEEFQMKVLAEEFQ\n", "no record could be scored"),
    ],
)
def test_bad_lists(refused, content, cause):
    Path("w.txt").write_text(content)
    message = refused("predict", "w.txt", "-o", "p.tsv")
    assert "w.txt" in message and cause in message


def test_blocks_of_any_size_give_the_same_table(monkeypatch):
    Path("w.fa").write_text(lines(">\n{w}\n>long{n} x\n{w}\n{w}\n>short\nAC") * 9)
    mus4mc.predict("w.fa", "whole.tsv")
    monkeypatch.setattr("mus4mc.inputs.window_lists._LETTERS_AT_ONCE", 70)
    monkeypatch.setattr("mus4mc.analysis.predict._BASES_AT_ONCE", 100)
    mus4mc.predict("w.fa", "parts.tsv")
    assert read_rows("parts.tsv") == read_rows("whole.tsv") and not mus4mc.predict([]).names
