import json
import re
from pathlib import Path

import pysam
import pytest

import mus4mc
from mus4mc.inputs.calls import LOW_COVERAGE, MODIFIED, UNMODIFIED, UNSURE, CallFilters, read_calls
from mus4mc.inputs.genome import open_genome
from mus4mc.sequence.stretches import split_key
from reference import naive_sites, random_sequence, write_fasta

SEQUENCE = random_sequence(20_000, 11)
SITES = [(position, strand, window[20:24] == "CTAG") for position, strand, window in naive_sites(SEQUENCE)]
CALLS = [(position, strand) for position, strand, is_call in SITES if is_call]
MODKIT_HEADER = (
    "#chrom chromStart chromEnd name score strand thickStart thickEnd color valid_coverage percent_modified "
    "count_modified count_canonical count_other_mod count_delete count_fail count_diff count_nocall\n"
).replace(" ", "\t")


def methyl_row(position, strand, percent, code="21839", coverage=30, tail="\t"):
    place = f"{position}\t{position + 1}"
    counts = tail.join(map(str, [coverage, f"{percent:.2f}", round(coverage * percent / 100), 1, 0, 0, 0, 0, 0]))
    return f"chr1\t{place}\t{code}\t{coverage}\t{strand}\t{place}\t255,0,0\t{counts}\n"


def bedmethyl(**options):
    return "".join(methyl_row(p, s, 80, "m", **options) + methyl_row(p, s, 90 * c, **options) for p, s, c in SITES)


def rows(pattern, sites=CALLS):
    return "".join(pattern.format(p=p, q=p + 1, s=s, one="1" if s == "+" else "-1") + "\n" for p, s, *_ in sites)


def read(text, name="calls.txt", **filters):
    Path(name).write_text(text)
    return read_calls(name, open_genome(write_fasta("g.fa", {"chr1": SEQUENCE})), CallFilters(**filters))


def places(calls, verdict=MODIFIED):
    chosen = calls.where(calls.verdicts == verdict)
    _, positions = split_key(chosen.keys)
    return [(position, ".+-"[sign]) for position, sign in zip(positions.tolist(), chosen.signs, strict=True)]


ADENINES = [(found.start() + 1, "+") for found in re.finditer("GATC", SEQUENCE)]
GFF_ROW = "ref000001\tkinModCall\tm4C\t{q}\t{q}\t60\t{s}\t.\tcoverage=50;IPDRatio=3.1"
FORMS = {
    "bedMethyl": bedmethyl(),
    "with a sample's name": bedmethyl().replace("\n", "\tsample A\n"),
    "after bedtools intersect": bedmethyl().replace("\n", "\tchr1\t0\t20000\tgene\t0\t+\n"),
    "cut to twelve columns": "".join("\t".join(row.split()[:12]) + "\n" for row in bedmethyl().splitlines()),
    "older, with spaces": bedmethyl(tail=" "),
    "older, with a sample's name": bedmethyl(tail=" ").replace("\n", "\tA\n"),
    "with modkit's header": MODKIT_HEADER + bedmethyl(),
    "from a German spreadsheet": bedmethyl().replace("\t", ";").replace(".", ",").replace("\n", ";\r\n"),
    "as CSV": bedmethyl().replace("255,0,0", '"255,0,0"').replace("\t", ","),
    "a table with titles": "strand,chrom,start,end,percent,coverage\n"
    + "".join(f"{s},chr1,{p},{p + 1},{90 * c}%,30\n" for p, s, c in SITES),
    "older PacBio": "##gff-version 3\n##sequence-header ref000001 chr1 a bacterium\n" + rows(GFF_ROW),
    "BED with 6mA": rows("chr1\t{p}\t{q}\tm6A\t60\t{s}", ADENINES) + rows("chr1\t{p}\t{q}\tm4C\t60\t{s}"),
    "BED with strands as numbers": rows("chr1\t{p}\t{q}\tsite{p}\t0\t{one}"),
    "marks in a column of their own": "chrom,start,end,strand,type\n"
    + rows("chr1,{p},{q},{s},5-methylcytosine", SITES[:9])
    + rows("chr1,{p},{q},{s},4mC"),
    "BED with serial numbers": "".join(f"chr1\t{p}\t{p + 1}\t{21800 + n}\t0\t{s}\n" for n, (p, s) in enumerate(CALLS)),
    "BED12": rows("chr1\t{p}\t{q}\t4mC\t0\t{s}\t{p}\t{q}\t0\t1\t1\t0"),
    "BED with a gene's name": rows("chr1\t{p}\t{q}\t.\t0\t{s}\tgene{p}"),
    "a scan's calls": rows("chr1\t{p}\t{q}\t0.931\t931\t{s}"),
    "BED with words as names": rows("chr1\t{p}\t{q}\tmodified\t0\t{s}"),
    "BED with numbers as names": rows("chr1\t{p}\t{q}\t250\t0\t{s}").replace("\t250\t0", "\t12\t0", 9),
    "BED with qualities": rows("chr1\t{p}\t{q}\t.\t88.5\t{s}").replace("88.5", "2.25", 9),
    "BED with PacBio's coverage and IPD ratio": rows("chr1\t{p}\t{q}\tm4C\t60\t{s}\t45\t3.25"),
    "BED beside a gene's BED": rows("chr1\t{p}\t{q}\tm4C\t60\t{s}\tchr1\t0\t20000\tgene\t0\t+"),
    "BED beside a gene's GFF": rows("chr1\t{p}\t{q}\t.\t60\t{s}\tchr1\tx\tgene\t1\t20000\t.\t+\t.\tID=g"),
    "with start_position as a title": MODKIT_HEADER.replace("chromStart", "start_position") + bedmethyl(),
    "with row numbers": "\t" + MODKIT_HEADER[1:] + "".join("7\t" + row for row in bedmethyl().splitlines(True)),
    "codes in the last column": "chrom,start,end,strand,percent,code\n"
    + "".join(f"chr1,{p},{p + 1},{s},80,m\nchr1,{p},{p + 1},{s},{90 * c},21839\n" for p, s, c in SITES),
    "a base with no reads": bedmethyl() + methyl_row(*ADENINES[0], 0, coverage=0).replace("0.00", "NaN"),
    "each row twice": rows("chr1\t{p}\t{q}\t.\t0\t{s}") * 2,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_calls(form, monkeypatch):
    monkeypatch.setattr("mus4mc.io.reading.BLOCK_BYTES", 100_000)
    assert places(read(FORMS[form])) == CALLS


def test_each_row_gets_its_verdict_and_is_counted(caplog):
    values = [(90, 30), (50, 10), (49, 30), (5, 30), (90, 9)]
    text = "".join(methyl_row(p, s, x, coverage=n) for (p, s), (x, n) in zip(CALLS, values, strict=False))
    with caplog.at_level("INFO", "mus4mc"):
        calls = read(text + methyl_row(*ADENINES[0], 99, "a"))
    assert calls.verdicts.tolist() == [MODIFIED, MODIFIED, UNSURE, UNMODIFIED, LOW_COVERAGE] and calls.lists_unmodified
    assert re.search(r"2 rows are 4mC calls; 1 are unmodified, 1 .*coverage, 1 .*percent.*, 1 .*\('a'\)", caplog.text)


@pytest.mark.parametrize(
    ("motif", "offset"),
    [("CTAG", 0), ("CCGG", 0), ("GGCC", 2), ("GC.GC", 1), ("CC[AT]GG", 0), ("GATC", 3)],
)
@pytest.mark.parametrize("named", [False, True])
def test_combined_strands_stand_for_both_cytosines(motif, offset, named):
    found = [match.span(1) for match in re.finditer(f"(?=({motif}))", SEQUENCE)]
    code = f"21839,{motif.replace('.', 'N').replace('[AT]', 'W')},{offset}" if named else "21839"
    calls = read("".join(methyl_row(start + offset, ".", 90 * (start % 3 > 0), code) for start, _ in found))
    for verdict, wanted in ((MODIFIED, True), (UNMODIFIED, False)):
        pairs = [((start + offset, "+"), (end - 1 - offset, "-")) for start, end in found if (start % 3 > 0) == wanted]
        assert places(calls, verdict) == sorted({site for pair in pairs for site in pair})


def test_rows_without_strands_on_both_strands_are_not_paired():
    calls = read("".join(methyl_row(p, ".", 90 * c) for p, _, c in SITES))
    assert places(calls) == [(position, ".") for position, _ in CALLS]


REFUSED = {
    "only 'modified_base'; run `ipdSummary` with `--identify": rows(GFF_ROW)
    .replace("m4C", "modified_base")
    .replace("ref000001", "chr1"),
    "modifications.gff, modkit's bedMethyl, or a BED": "refName,tpl,strand,base,score,tMean\n"
    + rows('"chr1",{q},0,C,3,1.0'),
    "column 4 holds values such as '0.25'": rows("chr1\t{p}\t{q}\t0.25"),
    "column 7 holds values such as '3'": rows("chr1\t{p}\t{q}\t.\t0\t{s}\t3"),
    "column 5 .'state'. holds values": "chrom start end strand state\n" + rows("chr1 {p} {q} {s} unmethylated"),
    "a score of 0.02 may be no call": rows("chr1\t{p}\t{q}\t.\t0.9\t{s}").replace("0.9", "0.02", 5),
    "line 1: 'none' is not the name or code of a mark": rows("chr1\t{p}\t{q}\tnone\t0\t{s}", SITES[:99])
    + rows("chr1\t{p}\t{q}\t4mC\t0\t{s}", CALLS[:3]),
    "column 7 holds values such as '2'": rows("chr1\t{p}\t{q}\tm4C\t0\t{s}\t90").replace("\t90\n", "\t2\n", 5),
    "a score of 0 may be no call": rows("chr1\t{p}\t{q}\t.\t1\t{s}").replace(".\t1", ".\t0", 5),
    "column 4 holds values such as '10'": rows("chr1\t{p}\t{q}\t90\t0\t{s}").replace("\t90\t0", "\t10\t0", 5),
    "line 301: a row named 'negative' is no call": rows("chr1\t{p}\t{q}\tpositive\t0\t{s}", SITES[:300])
    + rows("chr1\t{p}\t{q}\tnegative\t0\t{s}"),
    "column 5 holds values such as 'no'": rows("chr1\t{p}\t{q}\t.\tno\t{s}"),
    "lists 100% of the cytosines": rows("chr1\t{p}\t{q}\t21839\t30\t{s}", SITES),
    "no 4mC rows .code 21839.; its codes are 'm6A'": rows("chr1\t{p}\t{q}\tm6A\t60\t{s}", ADENINES),
    "line 2: the percent '900.00'": methyl_row(*CALLS[0], 90) + methyl_row(*CALLS[1], 900),
    "line 1: the strand 'x'": methyl_row(CALLS[0][0], "x", 90) + methyl_row(*CALLS[1], 90),
    "line 1: the call lies past its contig's end": methyl_row(20_000, "+", 90),
    "without --combine-strands": "".join(methyl_row(p, ".", 90) for p, s, _ in SITES[::9] if s == "+"),
    "1 are under --min-coverage": methyl_row(*CALLS[0], 90, coverage=3),
    "not BED, GTF or GFF.*modkit's bedMethyl": ">chr1\nACGT\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_not_understood_is_refused(cause):
    with pytest.raises(mus4mc.Mus4mcError, match=cause):
        read(REFUSED[cause])


def test_a_bam_gets_the_command_that_makes_calls():
    genome = open_genome(write_fasta("g.fa", {"chr1": SEQUENCE}))
    pysam.AlignmentFile("reads.bam", "wb", reference_names=["chr1"], reference_lengths=[len(SEQUENCE)]).close()
    with pytest.raises(mus4mc.Mus4mcError, match=r"`modkit pileup reads\.bam calls\.bed --ref .*g\.fa`"):
        read_calls("reads.bam", genome, CallFilters())


def test_evaluate_counts_the_partners_as_positives(run):
    read("".join(methyl_row(p, ".", 90) for p, s in CALLS if s == "+"))
    figures = json.loads(run("evaluate", "--model", "mouse", "--sites", "calls.txt", "--genome", "g.fa", "--json").out)
    assert figures["positives"] == len(CALLS)


def test_a_very_large_file_keeps_every_call_and_a_known_share_of_the_rest(monkeypatch):
    monkeypatch.setattr("mus4mc.inputs.calls.MOST_ROWS_KEPT", 2000)
    monkeypatch.setattr("mus4mc.io.reading.BLOCK_BYTES", 20_000)
    calls = read(bedmethyl())
    assert places(calls) == CALLS and len(calls.keys) <= 2000
    assert len(places(calls, UNMODIFIED)) / calls.share_kept == pytest.approx(len(SITES) - len(CALLS), rel=0.1)
    all_calls = read("".join(methyl_row(p, s, 90) for p, s, _ in SITES))
    assert places(all_calls) == [(p, s) for p, s, _ in SITES]
