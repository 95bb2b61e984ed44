from pathlib import Path

import numpy as np
import pandas
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
    "a header that starts with #": ("# made by hand\n#id\tseq\tmethylated\n" + lines("w{n}\t{w}\t{label}"), True),
    "from R, with row names": ('"seq" "label"\n' + lines('"w{n}" "{w}" {label}'), True),
    "a strand beside the labels": ("id,sequence,strand,is_4mC\n" + lines("w{n},{w},1,{label}"), True),
    "names that kept their >": (lines(">w{n},{w},{label}"), True),
    "a cell of two lines": ("seq,label,remark\n" + lines('{w},{label},"one\ntwo"'), True),
    "FASTA with remarks": ("; old style\n" + lines(">{sign}{n}\n;a remark\n#another\n{w}\u00a0"), True),
    "old Mac line ends": (lines(">{sign}{n}\n{w}").replace("\n", "\r"), True),
    "R's own titles": ("V1,V2\n" + lines("{w},{label}"), True),
    "pandas' own titles": ("0,1\n" + lines("{w},{label}"), True),
    "a title with a digit": ("Fragment,4mC\n" + lines("{w},{label}"), True),
    "a class beside the labels": ("seq,class,label\n" + lines("{w},exon,{label}"), True),
    "labels as NumPy saves them": (lines("{w},{label:.18e}"), True),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(mouse, form):
    text, labelled = FORMS[form]
    Path("w.txt").write_bytes(text.encode())
    predictions = mus4mc.predict("w.txt")
    np.testing.assert_allclose(predictions.probabilities, onnx_scores(mouse, WINDOWS), atol=0.00055)
    assert not predictions.unscored and predictions.positions.tolist() == [21] * 3
    if labelled:
        assert read_sequences("w.txt").labels().tolist() == [True, True, False]


def test_names_come_from_their_column_and_never_from_scores():
    for header, names in (("id,seq,score\n", ["g"] * 3), ("", ["1", "2", "3"])):
        Path("w.csv").write_text(header + lines("g,{w},0.{n}5"))
        assert read_sequences("w.csv").names == names


def test_a_column_called_name_comes_before_others_that_end_so():
    Path("w.csv").write_text("filename,name,seq\n" + lines("a.fa,w{n},{w}"))
    assert read_sequences("w.csv").names == ["w0", "w1", "w2"]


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
        (f">a\n{WINDOWS[0]}\n>b\n1 {WINDOWS[1]}\n", "line 4, record b: '1' is not a base"),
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
    monkeypatch.setattr("mus4mc.io.reading.BLOCK_BYTES", 70)
    monkeypatch.setattr("mus4mc.analysis.predict._BASES_PER_PART", 100)
    mus4mc.predict("w.fa", "parts.tsv")
    assert read_rows("parts.tsv") == read_rows("whole.tsv") and not mus4mc.predict([]).names


@given(st.lists(st.sampled_from([0, 1, 40, 41, 42, 999, 1000, 1001, 2500]), max_size=6), st.booleans())
def test_records_that_are_shared_between_parts(monkeypatch, lengths, mostly_gaps):
    monkeypatch.setattr("mus4mc.analysis.predict._BASES_PER_PART", 1000)
    texts = [random_sequence(length, seed) for seed, length in enumerate(lengths)]
    texts = [text[:45].ljust(len(text), "N") for text in texts] if mostly_gaps else texts
    predictions = mus4mc.predict(texts, "p.tsv", strand="both")
    sites = [[(str(position + 1), strand) for position, strand, _ in naive_sites(text)] for text in texts]
    expected = [[str(number), *site] for number, own in enumerate(sites, 1) for site in own or [("NA", "NA")]]
    assert [row[:3] for row in read_rows("p.tsv")[1:]] == expected
    assert list(predictions.unscored) == [record for record, own in enumerate(sites) if not own]
    assert predictions.records.tolist() == [record for record, own in enumerate(sites) for _ in own]


@pytest.mark.parametrize("length", [7, 41, 2500])
def test_a_circle_has_windows_across_its_origin(monkeypatch, run, refused, mouse, length):
    monkeypatch.setattr("mus4mc.analysis.predict._BASES_PER_PART", 1000)
    text = "C" + random_sequence(length - 2) + "G"
    Path("w.fa").write_text(f">said circular=true\n{text}\n>named\n{text}\n>empty circular\n>line\n{WINDOWS[0]}\n")
    positions, _, windows = zip(*naive_sites((text * 3)[-20:] + text + (text * 3)[:20]), strict=True)
    predictions = mus4mc.predict("w.fa", strand="both", circular="named")
    for record in (0, 1):
        own = predictions.records == record
        assert predictions.positions[own].tolist() == [position - 19 for position in positions]
        np.testing.assert_allclose(predictions.probabilities[own], onnx_scores(mouse, windows), atol=0.00055)
    assert predictions.positions[predictions.records == 3].tolist() == [21] and list(predictions.unscored) == [2]
    assert run("predict", "w.fa", "--circular", "all").out.count("line\t") == WINDOWS[0].count("C")
    assert "no record is called 'other'" in refused("predict", "w.fa", "--circular", "other", "-o", "p.tsv")


def test_every_row_below_a_header_is_a_record(run):
    Path("w.csv").write_text(f"name,sequence\none,NA\ntwo,{WINDOWS[0]}\n#three,{WINDOWS[1]}\n# a remark\n#four,\n")
    rows = [line.split("\t")[:2] for line in run("predict", "w.csv").out.splitlines()[1:]]
    assert rows == [["one", "NA"], ["two", "21"], ["#three", "21"], ["#four", "NA"]]


def test_a_window_that_is_commented_out_is_counted(run):
    Path("w.txt").write_text("#" + lines("{w}"))
    result = run("predict", "w.txt")
    assert "skipped as comments: 1" in result.err and "scored 2 sites" in result.err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,sequence,strand\n" + lines("w{n},{w},{label}").replace(",0", ",-1"), "no column of labels"),
        ("sequence,label\n" + lines("{w},{label}").replace(",0", ",maybe"), "record 3: 'maybe' is not a label"),
        ("sequence,gc,label\n" + lines("{w},0,{label}") + f"{WINDOWS[0]},0,0,1\n", "line 5: the row has more"),
        (f">P53|0\n{WINDOWS[0]}\n", "is not a label"),
    ],
)
def test_labels_are_never_guessed(content, cause):
    Path("w.csv").write_text(content)
    with pytest.raises(mus4mc.Mus4mcError, match=cause):
        read_sequences("w.csv").labels()


@pytest.mark.parametrize("library", [pandas, polars])
def test_a_mapping_goes_into_a_data_frame(mouse, library):
    predictions = mus4mc.predict({"a": WINDOWS[0], "short": "AC", 7: WINDOWS[1][:30] + "\n" + WINDOWS[1][30:]})
    frame = library.DataFrame(predictions.columns())
    assert [frame[title].to_list() for title in ("name", "position", "strand")] == [["a", "7"], [21, 21], ["+", "+"]]
    np.testing.assert_allclose(frame["probability"].to_list(), onnx_scores(mouse, WINDOWS[:2]), atol=0.00055)
    assert predictions.names == ["a", "short", "7"] and list(predictions.unscored) == [1]
    with pytest.raises(mus4mc.Mus4mcError, match="record b: a sequence must be a str, not float"):
        mus4mc.predict({"a": WINDOWS[0], "b": float("nan")})


@pytest.mark.timeout(60)  # it took minutes when the search for a separator was quadratic
def test_a_long_line_that_ends_in_a_gap():
    text = random_sequence(99_000) + "-"
    Path("w.txt").write_text(text + "\n")
    assert len(mus4mc.predict("w.txt").positions) == text[20:-21].count("C")


def test_a_record_past_the_limit_is_refused(monkeypatch, refused):
    monkeypatch.setattr("mus4mc.io.reading.BLOCK_BYTES", 100)
    monkeypatch.setattr("mus4mc.inputs.table.SAMPLE_ROWS", 2)
    monkeypatch.setattr("mus4mc.inputs.window_lists.LONGEST_RECORD", 1000)
    Path("w.fa").write_text(lines(">w{n}\n{w}") + ">long\n" + lines("{w}") * 10)
    assert "line 7: the record is longer than the limit of 1,000" in refused("predict", "w.fa", "-o", "p.tsv")
