"""`view` without a browser: what it serves, what it refuses, and how it reads genes."""

import http.client
import json
import random
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import pybigtools
import pysam
import pytest

import mus4mc
from mus4mc.browser import scan_tracks, track_set
from reference import read_rows, write_fasta

GTF = """\
chr1 x gene 1001 3000 . + . gene_id "G1"; gene_name "Alpha";
chr1 x transcript 1001 3000 . + . gene_id "G1"; transcript_id "T1"; gene_name "Alpha";
chr1 x exon 2501 3000 . + . gene_id "G1"; transcript_id "T1"; gene_name "Alpha";
chr1 x exon 1001 1500 . + . gene_id "G1"; transcript_id "T1"; gene_name "Alpha";
chr1 x CDS 1201 1500 . + 0 gene_id "G1"; transcript_id "T1"; gene_name "Alpha";
chr1 x transcript 1001 1500 . + . gene_id "G1"; transcript_id "T2"; gene_name "Alpha";
chr1 x exon 1001 1500 . + . gene_id "G1"; transcript_id "T2"; gene_name "Alpha";
chr1 x gene 5001 6000 . - . gene_id "G2"; gene_name "Beta";
"""
GFF = """\
chr1 x region 1 20000 . + . ID=chr1
chr1 x exon 1001 1500 . + . Parent=T1,T2
chr1 x gene 1001 3000 . + . ID=G1;Name=Alpha
chr1 x mRNA 1001 3000 . + . ID=T1;Parent=G1
chr1 x lnc_RNA 1001 1500 . + . ID=T2;Parent=G1
chr1 x exon 2501 3000 . + . Parent=T1
chr1 x CDS 1201 1500 . + 0 ID=c1;Parent=T1
chr1 x pseudogene 5001 6000 . - . ID=G2;Name=Beta
"""
EXONS_ONLY = "".join(line for line in GTF.splitlines(True) if " transcript " not in line and " gene 1001" not in line)
BED12 = """\
chr1 1000 3000 Alpha 0 + 1200 1500 0 2 500,500, 0,1500,
chr1 1000 1500 Alpha 0 + 1000 1000 0 1 500, 0,
chr1 5000 6000 Beta 0 - 5000 6000 0 0 0 0
"""


def write_table(path, text):
    """Part the columns by tabs, but leave the spaces of a GTF's ninth."""
    most = -1 if path.endswith(".bed") else 8
    Path(path).write_text("".join(line.replace(" ", "\t", most) for line in text.splitlines(True)))
    return path


def get(url, path, **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def ask(viewer, address, **query):
    return json.loads(get(viewer.url, f"{urlsplit(viewer.url).path}{address}?{urlencode(query)}")[1])


def shapes(viewer, contig, start=0, end=10**6, bases_per_pixel=1, track=0):
    return ask(viewer, "shapes", track=track, contig=contig, start=start, end=end, bases_per_pixel=bases_per_pixel)


def first_locus(tracks, genome, locus):
    with mus4mc.view(tracks, genome, locus=locus) as viewer:
        return tuple(ask(viewer, "config.json")["locus"].values())


def test_only_the_named_files_are_served_and_in_ranges(genome):
    mus4mc.scan(genome, "a.bw")
    with mus4mc.view("a.bw", genome) as viewer:
        base = urlsplit(viewer.url).path
        assert urlsplit(viewer.url).hostname == "127.0.0.1"
        assert get(viewer.url, base + "track0.bigWig", Range="bytes=10-19") == (206, Path("a.bw").read_bytes()[10:20])
        assert get(viewer.url, base + "track0.bigWig", Range="bytes=99999999-")[0] == 416
        for path in ("/", "/track0.bigWig", base + "a.bw.json", base + "../genome.fa", base + "igv.LICENSE"):
            assert get(viewer.url, path)[0] == 404


def test_bad_input(refused, genome):
    mus4mc.scan(genome, "a.bw")
    write_fasta("other.fa", {"scaffold": "ACGT"})
    assert "has no contig 'chr2'" in refused("view", "a.bw", "--genome", "other.fa")
    assert "no such file" in refused("view", "b.bw", "--genome", genome)
    assert "past the end" in refused("view", "a.bw", "--genome", genome, "--locus", "chrM:301-400")
    assert "no gene" in refused("view", write_table("g.gtf", GTF), "--genome", genome, "--locus", "Gamma")
    assert "no contig 'chr1'" in refused("view", "g.gtf", "--genome", "other.fa")


@pytest.mark.parametrize("track", ["a.bw", "a.bb", "a.bed.gz", "a.bedGraph"])
@pytest.mark.parametrize("change", [-1, 1])
def test_a_genome_of_other_lengths_is_refused(refused, genome, contigs, track, change):
    mus4mc.scan(genome, calls=track, fpr=0.1)
    write_fasta("other.fa", contigs | {"chr1": (contigs["chr1"] + "A")[: 20_000 + change]})
    message = refused("view", track, "--genome", "other.fa")
    assert "20,000" in message and f"{20_000 + change:,}" in message


def test_text_without_its_summary_is_refused_if_it_runs_past_a_contig(refused, genome, contigs):
    mus4mc.scan(genome, "a.bed")
    Path("a.bed.json").unlink()
    write_fasta("other.fa", contigs | {"chr1": contigs["chr1"][:9000]})
    assert "another genome" in refused("view", "a.bed", "--genome", "other.fa")


def test_a_label_follows_the_content_and_not_the_name(genome):
    mus4mc.scan(genome, "a.bed", calls="c.bed", density="d.bed", min_prob=0.7, model="mouse")
    Path("c.bed").replace("a.bed")
    Path("lone").mkdir()
    Path("d.bed").replace("lone/d.bed")
    with mus4mc.view(["a.bed", "lone/d.bed"], genome) as viewer:
        labels = [track["name"] for track in ask(viewer, "config.json")["tracks"]]
    assert labels == ["a.bed: calls, model mouse, threshold 0.700", "d.bed: density, model and threshold unknown"]


def test_a_bar_is_the_mean_of_the_sites_in_its_pixel(genome):
    mus4mc.scan(genome, "a.bed.gz")
    sites = np.array([row[1:4] for row in read_rows("a.bed.gz") if row[0] == "chr1"], float)
    with mus4mc.view("a.bed.gz", genome) as viewer:
        bars = shapes(viewer, "chr1", bases_per_pixel=250)
        assert shapes(viewer, "gap") == []
    expected = [sites[sites[:, 0] // 250 == pixel, 2].mean() for pixel in range(80)]
    np.testing.assert_allclose([bar["value"] for bar in bars], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "text"),
    [("g.gtf", GTF), ("g.gff3", GFF), ("exons.gtf", EXONS_ONLY), ("g.bed", BED12)],
    ids=lambda t: t[:9],
)
def test_every_form_of_annotation_gives_the_same_transcripts(genome, name, text):
    lines = text.splitlines(True)
    random.Random(0).shuffle(lines)
    with mus4mc.view(write_table(name, "".join(lines)), genome) as viewer:
        coding, short, bare = shapes(viewer, "chr1")
    assert [(s["name"], s["start"], s["end"], s["strand"], s["row"]) for s in (coding, short, bare)] == [
        ("Alpha", 1000, 3000, "+", 0),
        ("Alpha", 1000, 1500, "+", 1),
        ("Beta", 5000, 6000, "-", 0),
    ]
    assert coding["exons"] == [
        {"start": 1000, "end": 1500, "cdStart": 1200, "cdEnd": 1500},
        {"start": 2500, "end": 3000, "utr": True},
    ]
    assert short["exons"] == [{"start": 1000, "end": 1500, "utr": True}]
    assert first_locus(name, genome, "alpha") == ("chr1", 800, 3200)


def test_feature_takes_the_rows_of_one_type(genome):
    with mus4mc.view(write_table("g.gtf", GTF), genome, feature="CDS") as viewer:
        assert [(shape["start"], shape["end"]) for shape in shapes(viewer, "chr1")] == [(1200, 1500)]


def test_names_are_found_by_identifier_and_never_guessed(genome):
    assert first_locus(write_table("g.gtf", GTF), genome, "T2") == ("chr1", 950, 1550)
    assert first_locus("g.gtf", genome, "G2") == ("chr1", 4900, 6100)
    write_table("e.bed", "chr1 100 200 ENSMUSG01.14\nchr1 300 400 gene:B7\nchr1 500 600 B7.1\n")
    assert [first_locus("e.bed", genome, name)[1] for name in ("ENSMUSG01", "B7")] == [90, 290]
    write_table("r.bed", "chr1 100 200 dl\nchr2 100 200 Dl\nchr1 500 600 twice\nchr2 500 600 twice\n")
    assert [first_locus("r.bed", genome, name)[0] for name in ("dl", "Dl")] == ["chr1", "chr2"]
    with pytest.raises(mus4mc.Mus4mcError, match=r"2 places.*chr2:501-600.*chr1:501-600"):
        first_locus("r.bed", genome, "twice")


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [("chr1:5,000", 4949, 5050), ("chr1:7", 0, 57), ("chr1\t5000\t6000", 5000, 6000), ("chr1 0 90", 0, 90)],
)
def test_a_position_is_centred_and_a_bed_row_is_a_locus(genome, text, start, end):
    assert first_locus(write_table("g.gtf", GTF), genome, text) == ("chr1", start, end)


def test_the_whole_genome_is_drawn_in_whole_pixels_with_no_seams(genome):
    mus4mc.scan(genome, calls="dense.bed", density="dense.bg", min_prob=0.3)
    with mus4mc.view(["dense.bed", "dense.bg"], genome) as viewer:
        marks, bars = (shapes(viewer, "all", bases_per_pixel=700, track=track) for track in (0, 1))
    assert len(marks) < 10 < len(bars)
    assert {shape[edge] % 700 for shape in marks + bars for edge in ("start", "end")} == {0}


@pytest.mark.parametrize("told", ["view", "scan"])
def test_a_circle_is_known_from_the_option_or_from_the_scan(genome, contigs, told):
    length = len(contigs["chr2"])
    mus4mc.scan(genome, "round.bw", circular="chr2" if told == "scan" else ())
    regions = write_table("r.bed", f"chr2 {length - 100} {length + 50} ori\n")
    with mus4mc.view([regions, "round.bw"], genome, circular="chr2" if told == "view" else ()) as viewer:
        assert [(part["start"], part["end"]) for part in shapes(viewer, "chr2")] == [(0, 50), (length - 100, length)]


def test_a_gene_across_the_origin_is_drawn_at_both_ends(genome):
    write_table("g.gff", "chrM x region 1 300 . + . ID=m;Is_circular=true\nchrM x gene 251 340 . + . ID=g;Name=wrap\n")
    with mus4mc.view("g.gff", genome, locus="wrap") as viewer:
        assert [(shape["start"], shape["end"]) for shape in shapes(viewer, "chrM")] == [(0, 40), (250, 300)]


def test_a_scans_rows_are_still_shown_once_sorted_by_score(genome):
    mus4mc.scan(genome, calls="c.bed", fpr=0.1)
    best = sorted(read_rows("c.bed"), key=lambda row: row[3])[-50:]
    Path("best.bed").write_text("".join("\t".join(row) + "\n" for row in best))
    with mus4mc.view("best.bed", genome) as viewer:
        assert [s["start"] for s in shapes(viewer, "chr2")] == sorted(int(r[1]) for r in best if r[0] == "chr2")


@pytest.mark.parametrize("name", ["a.bed", "a.bedGraph"])
def test_scores_under_a_track_line_are_still_bars(genome, name):
    mus4mc.scan(genome, name)
    values = [float(row[3]) for row in read_rows(name) if row[0] == "chrM"]
    Path(name).write_text(f"track name=mine\n{Path(name).read_text()}")
    with mus4mc.view(name, genome) as viewer:
        assert [bar["value"] for bar in shapes(viewer, "chrM")] == values


@pytest.mark.parametrize("name", ["r.bed.gz", "r.bb"])
@pytest.mark.parametrize("is_large", [False, True])
def test_indexed_regions_are_shown_whatever_their_size(genome, monkeypatch, name, is_large):
    pysam.tabix_index(write_table("r.bed", "chr1 100 200 one\nchr1 500 900 two\nchrUn 5 9 lost\n"), preset="bed")
    rows = [(contig, int(start), int(end), rest) for contig, start, end, rest in read_rows("r.bed.gz")]
    pybigtools.open("r.bb", "w").write({"chr1": 20_000, "chrUn": 50}, rows)
    for module in (scan_tracks, track_set) if is_large else ():
        monkeypatch.setattr(module, "SMALL_FILE", 0)
    with mus4mc.view(name, genome) as viewer:
        assert ask(viewer, "config.json")["tracks"][0]["name"] == f"{name}: regions"
        assert [(s["start"], s["end"], s["name"]) for s in shapes(viewer, "chr1", 300)] == [(500, 900, "two")]
