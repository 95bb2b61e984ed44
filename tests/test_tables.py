"""The table reader against Python's own, and every reader against damage."""

import csv
import io
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import mus4mc
from mus4mc.inputs.calls import CallFilters, read_calls
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome import open_genome
from mus4mc.inputs.intervals import read_intervals
from mus4mc.inputs.regions import place_intervals
from mus4mc.inputs.splitting import split_cells, split_lines
from mus4mc.inputs.window_lists import read_sequences
from reference import naive_sites, random_sequence, write_fasta

CELLS = st.text('ab é,;\t"', max_size=5)


def split(text, separator, fewest_cells=0):
    cells, borders = split_cells(text.encode(), separator, fewest_cells)
    texts = cells.trimmed().texts()
    return [texts[first:end] for first, end in pairwise(borders)]


@given(st.lists(st.lists(CELLS, min_size=2, max_size=4), min_size=1), st.sampled_from("\t,;"))
def test_cells_are_those_that_the_csv_module_wrote(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    assert split(text.getvalue(), separator) == [[cell.strip() for cell in row] for row in rows]


@given(st.lists(st.text("ab \t", max_size=9), min_size=1))
def test_lines_with_too_few_cells_are_cut_at_blanks(lines):
    text = "\n".join(lines) + "\n"
    assert split(text, " ") == [line.split() for line in lines]
    by_tabs = [list(map(str.strip, line.split("\t"))) if line.count("\t") >= 2 else line.split() for line in lines]
    assert split(text, "\t", 3) == by_tabs


@given(st.lists(st.text("019/:a", max_size=20) | st.from_regex("[0-9]{1,16}", fullmatch=True), min_size=1))
def test_numbers_and_distinct_cells(texts):
    cells = split_lines(("\n".join(texts) + "\n").encode())
    assert cells.plain_numbers().tolist() == [int(t) if t.isdigit() and len(t) <= 15 else -1 for t in texts]
    different, indexes = cells.distinct()
    assert [different[index] for index in indexes] == texts and len(different) == len(set(texts))


def test_stray_quotes_swallow_no_rows():
    assert split('a,"b,1\nc,d,2\ne,f",3\n', ",") == [["a", '"b', "1"], ["c", "d", "2"], ["e", 'f"', "3"]]


SEQUENCE = random_sequence(3000, 5)
SITES = list(naive_sites(SEQUENCE))[::100][:5]
SPANS = [(100, 900, "-"), (1100, 1900, "+"), (2100, 2900, "-"), (300, 400, "+")]


def regions(path):
    intervals = read_intervals(path)
    placed = place_intervals(intervals, ContigMatcher(["chr1"], "g.fa"), np.array([len(SEQUENCE)]))
    return list(placed.stretches), intervals.strands.tolist()


def calls(path):
    found = read_calls(path, open_genome("g.fa"), CallFilters())
    return found.keys.tolist(), found.signs.tolist(), found.verdicts.tolist()


def windows(path):
    listed = read_sequences(path)
    if any(len(text) != 41 for text in listed.texts):
        raise mus4mc.Mus4mcError("training refuses it, and predict says so in its row")
    return listed.texts, listed.labels().tolist()


def methyl(number, at, strand):
    return ["chr1", at, at + 1, 21839, 30, strand, at, at + 1, "0", 30, [90, 0][number % 2], 27, 3, 0, 0, 0, 0, 0]


# A reader, a header and rows.
TABLES = {
    "BED": (regions, [], [["chr1", start, end, "gene", 0, strand] for start, end, strand in SPANS]),
    "BED3": (regions, [], [["chr1", start, end] for start, end, _ in SPANS]),
    "titled": (
        regions,
        ["name", "strand", "chrom", "start", "end"],
        [["gene", f"{strand}1", "chr1", start, end] for start, end, strand in SPANS],
    ),
    "GFF": (regions, [], [["chr1", "x", "gene", start, end, ".", strand, ".", "ID=g"] for start, end, strand in SPANS]),
    "bedMethyl": (calls, [], [methyl(n, at, strand) for n, (at, strand, _) in enumerate(SITES)]),
    "BED of calls": (calls, [], [["chr1", at, at + 1, "m4C", 50, strand] for at, strand, _ in SITES]),
    "PacBio": (
        calls,
        [],
        [["chr1", "k", "m4C", at + 1, at + 1, 50, strand, ".", f"coverage={at % 20}"] for at, strand, _ in SITES],
    ),
    "windows": (windows, ["id", "sequence", "label"], [[f"w{n}", site[2], n % 2] for n, site in enumerate(SITES)]),
    "bare windows": (windows, [], [[site[2], n % 2] for n, site in enumerate(SITES)]),
}
DAMAGES = ["", " ", "NA", "#N/A", "#REF!", "x", "-7", "1e+06", "{}x", "#{}", "{} 5", '"{}', "'{}", "{};", "{}\n", "{},"]


def answer(reader, rows, separator, caplog):
    """Return what is read and the notes on it, or None for a refusal."""
    Path("t.txt").write_text("".join(separator.join(map(str, row)) + "\n" for row in rows if row))
    caplog.clear()
    try:
        return reader("t.txt"), {re.sub("[0-9]+", "", message) for message in caplog.messages}
    except mus4mc.Mus4mcError:
        return None


def check_damage(table, separator, row, column, damage, caplog):
    reader, header, rows = TABLES[table]
    clean, clean_notes = answer(reader, [header, *rows], separator, caplog)
    damaged = [list(cells) for cells in rows]
    damaged[row][column] = damage.format(rows[row][column])
    if found := answer(reader, [header, *damaged], separator, caplog):
        assert found[0] == clean or found[1] - clean_notes, (separator, damaged[row])


@pytest.mark.parametrize("table", TABLES)
@settings(max_examples=80)
@given(st.sampled_from("\t,; "), st.integers(0, 3), st.sampled_from(DAMAGES), st.data())
def test_one_damaged_cell_never_changes_the_answer_in_silence(table, caplog, separator, row, damage, data):
    caplog.set_level("INFO", "mus4mc")
    if not Path("g.fa").exists():
        write_fasta("g.fa", {"chr1": SEQUENCE})
    column = data.draw(st.integers(0, len(TABLES[table][2][0]) - 1))
    assume(separator != " " or table not in ("GFF", "PacBio"))  # their attributes hold spaces
    check_damage(table, separator, row, column, damage, caplog)
