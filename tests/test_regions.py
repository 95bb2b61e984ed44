import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mus4mc
from mus4mc.inputs.contig_names import ContigMatcher, restyle
from mus4mc.inputs.intervals import read_intervals
from mus4mc.inputs.regions import place_intervals
from reference import assert_matches_reference, random_sequence, read_rows, write_fasta

CLEAN = "chr1\t100\t300\nchr1\t1000\t2000\nchrM\t200\t300\n"
FORMS = {
    "clean": CLEAN,
    "track, browser and comment lines": f'browser position chr1:1-2\ntrack name="a b"\n# note\n{CLEAN}#end\n',
    "header": "chrom\tchromStart\tchromEnd\n" + CLEAN,
    "title and header": "Peaks 2024 final\n\nchrom\tstart\tend\n" + CLEAN,
    "spaces": CLEAN.replace("\t", "  "),
    "spaces and tabs": CLEAN.replace("1\t1", "1 1"),
    "commas": "chrom,start,end\n" + CLEAN.replace("\t", ",") + ",,\n",
    "quoted, with semicolons": "".join('"' + line.replace("\t", '";"') + '"\n' for line in CLEAN.splitlines()),
    "thousands": CLEAN.replace("000", ",000"),
    "CRLF and a byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n\t\t\n" + CLEAN.replace("\n", "\n\n"),
    "unsorted and overlapping": "chrM\t200\t300\nchr1\t1500\t2000\nchr1\t100\t300\nchr1\t1000\t1700\nchr1\t100\t300",
    "past the end": CLEAN.replace("200\t300", "200\t99999999999") + "chrM\t5000\t6000\n",
    "Ensembl names": CLEAN.replace("chrM", "MT").replace("chr", ""),
    "upper case": CLEAN.upper(),
    "from R, with row numbers": '"","chr","start","end"\n"1","1",100,300\n"2","1",1000,2000\n"3","MT",200,300\n',
    "columns in another order": "End\tStart\tChrom\n"
    + "".join("\t".join(r.split()[::-1]) + "\n" for r in CLEAN.splitlines()),
}


def inside(name, position, *_):
    return any(name == n and int(s) <= position < int(e) for n, s, e in map(str.split, CLEAN.splitlines()))


@pytest.mark.parametrize("form", FORMS)
def test_each_bed_form_gives_the_clean_result(genome, contigs, mouse, form):
    Path("r.bed").write_bytes(FORMS[form].encode())
    mus4mc.scan(genome, "a.bed", regions="r.bed")
    assert assert_matches_reference("a.bed", contigs, mouse, inside)


def test_gzipped_exclusions_may_name_other_contigs(run, genome, contigs, mouse):
    Path("r.bed.gz").write_bytes(gzip.compress(f"{CLEAN}chr9\t1\t5\n".encode()))
    assert "has no 'chr9'" in run("scan", genome, "-o", "a.bed", "--exclude", "r.bed.gz").err
    assert assert_matches_reference("a.bed", contigs, mouse, lambda *site: not inside(*site))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "chr9\t1\t5\n", "line 4: genome.fa has no contig 'chr9'"),
        ("chr1\t1e+06\t2e+06\n" + CLEAN, "line 1: the coordinate '1e+06'"),
        (CLEAN + "chr1\t1.000\t2.000\n", "line 4: the coordinate '1.000'"),
        ("chr1\t-5\t10\n", "line 1: the coordinate '-5'"),
        ("chr1\t50\t10\n", "line 1: 50 to 10 is not an interval"),
        ("chr1:100-900\nchr1:1100-1900\n" + CLEAN, "line 1: a BED row needs"),
        (CLEAN + "#N/A\t1\t5\n", "line 4: genome.fa has no contig '#N/A'"),
        ("chr1\t50\n" + CLEAN, "line 1: a BED row needs"),
        ("chr1\tNA\tNA\nchr1\t1\t5\n", "line 1: the coordinate 'NA'"),
        ("chr1\t12 500\t13 000\n", "line 1: the coordinate '12 500'"),
        ('"chr" "start" "end"\n"1" "2" 1000 2000\n', "line 2: a column has no title"),
        (">chr1\nACGT\n", "this is not BED"),
        ("# nothing\n", "is empty"),
        ("c\0h\0r\0", "UTF-16"),
    ],
)
def test_bad_bed(refused, genome, content, cause):
    Path("r.bed").write_text(content)
    message = refused("scan", genome, "-o", "a.bw", "--regions", "r.bed")
    assert "r.bed" in message and cause in message


@pytest.mark.parametrize("cell", ["up", ""])
def test_an_unreadable_strand_is_refused_where_strands_matter(refused, genome, cell):
    Path("r.bed").write_text(f"chr1\t100\t500\ta\t0\t+\nchr1\t700\t900\tb\t0\t{cell}\n")
    assert mus4mc.scan(genome, "a.bw", regions="r.bed").sites_scored
    assert f"line 2: the strand {cell!r}" in refused("summarize", "a.bw", "--regions", "r.bed", "--upstream", 50)


def test_a_header_says_where_the_strand_is():
    Path("r.bed").write_text("chrom start end gene strand\nchr1 5 90 Actb -\n")
    assert [(i.start, i.end, i.name, i.strand) for i in read_intervals("r.bed")] == [(5, 90, "Actb", "-")]


def test_regions_that_select_nothing_are_pointed_out(run, refused, genome):
    assert "name is empty" in refused("scan", genome, "-o", "a.bw", "--regions", "")
    assert "past its contig's end" in run("scan", genome, "-o", "a.bw", "--region", "chrM:5000-6000").err


def test_a_loose_name_must_be_unambiguous(refused):
    write_fasta("g.fa", {"chrM": random_sequence(99), "MT": random_sequence(99, 1)})
    assert "more than one contig" in refused("scan", "g.fa", "-o", "a.bed", "--region", "M")
    mus4mc.scan("g.fa", "a.bed", region="MT")
    assert {row[0] for row in read_rows("a.bed")} == {"MT"}


@pytest.mark.parametrize(
    "name",
    [
        "bedtools2/blocks.bed",
        "bedtools2/rna.bed",
        "bedtools2/test.iupac.bed",
        "htslib/bed_file.bed",
        "pyfaidx/gene.bed12",
    ],
)
def test_public_bed_files(data, name):
    lines = (data / "formats" / name).read_text().splitlines()
    expected = [line.split()[:3] for line in lines if line and not line.startswith("#")]
    assert [[i.contig, str(i.start), str(i.end)] for i in read_intervals(data / "formats" / name)] == expected


def test_public_gff_is_one_based(data):
    path = data / "formats/htslib/gff_file.gff"
    exons = [row for row in read_rows(path) if row[2:3] == ["exon"]]
    assert exons and [(i.start, i.end) for i in read_intervals(path, "exon")] == [
        (int(r[3]) - 1, int(r[4])) for r in exons
    ]


def test_assembly_report_gives_ucscs_own_names(data):
    report = data / "mouse_genome/GCF_000001635.27_GRCm39_assembly_report.txt"
    rows = [row for row in read_rows(report) if not row[0].startswith("#")]
    ucsc = restyle([row[6] for row in rows], "ucsc", report)
    assert sorted(zip(ucsc, [row[8] for row in rows], strict=True)) == sorted(
        map(tuple, read_rows(data / "mouse_genome/mm39.chrom.sizes"))
    )
    assert restyle(["chr1", "chrM", "chr1_GL456210v1_random"], "ensembl", report) == ["1", "MT", "GL456210.1"]


@pytest.mark.parametrize(
    "table",
    [
        "# ucsc\tassembly\tgenbank\trefseq\nchr1\t1\tCM000994.3\tNC_000067.7\nchrUn_GL4v1\tX5\tGL456.1\tNT_1.1\n",
        '"refseq";"ucsc";"ensembl";"by"\n"NC_000067.7";"chr1";"1";"me"\n"NT_1.1";"chrUn_GL4v1";"GL456.1";"me"\n',
        "1\tchr1\tensembl\nNC_000067.7\tchr1\trefseq\nNT_1.1\tchrUn_GL4v1\trefseq\nGL456.1\tchrUn_GL4v1\tensembl,genbank\n",
    ],
)
def test_alias_tables(table):
    Path("aliases.txt").write_text(table)
    assert restyle(["NC_000067.7", "NT_1.1", "other"], "ucsc", "aliases.txt") == ["chr1", "chrUn_GL4v1", "other"]
    assert restyle(["NC_000067.7", "NT_1.1"], "ensembl", "aliases.txt") == ["1", "GL456.1"]


def test_scan_renames_contigs(genome, refused):
    mus4mc.scan(genome, "a.bed", contig_names="ensembl")
    assert list(dict.fromkeys(row[0] for row in read_rows("a.bed"))) == ["2", "1", "MT"]
    write_fasta("both.fa", {"1": "ACGT", "chr1": "ACGT"})
    assert "more than one contig" in refused("scan", "both.fa", "-o", "b.bed", "--contig-names", "ucsc")


def read(text, name="r.txt", **options):
    Path(name).write_text(text)
    return read_intervals(name, **options)


@pytest.mark.parametrize(
    "text",
    [
        "#chrom\tchromStart\tchromEnd\tstrand\tname\nchr1\t500\t900\t-\tAa\n",
        "# chrom start end strand name\nchr1\t500\t900\t-\tAa\n",
        "# each contig, start and end\nchr1\t500\t900\tAa\t0\t-\n",
        "Chromosome\tstart\tend\tname\tstrand\nchr1\t500\t900\tAa\t-1\n",
        "#bin\tname\tchrom\tstrand\ttxStart\ttxEnd\tcdsStart\tcdsEnd\n585\tAa\tchr1\t-\t500\t900\t600\t800\n",
        "Chromosome/scaffold name,Gene start (bp),Gene end (bp),Strand,Gene name\nchr1,501,900,-1,Aa\n",
        '"","seqnames","start","end","width","strand","symbol"\n"1","chr1",501,900,400,"-","Aa"\n',
        "#mm39.g.chrom\tmm39.g.strand\tmm39.g.txStart\tmm39.g.txEnd\tmm39.x.geneSymbol\nchr1\t-\t500\t900\tAa\n",
        "chromosome_name\ttranscript_start\ttranscript_end\tstrand\tmgi_symbol\nchr1\t501\t900\t-1\tAa\n",
        "# Bakta\n#Sequence Id\tType\tStart\tStop\tStrand\tLocus Tag\tGene\nchr1\tcds\t501\t900\t-\tAa\t\n",
        "# feature\tchromosome\tgenomic_accession\tstart\tend\tstrand\tsymbol\ngene\t\tchr1\t501\t900\t-\tAa\n",
        "Accession\tBegin\tEnd\tChromosome\tOrientation\tSymbol\nchr1\t501\t900\t7\tminus\tAa\n",
        "Chromosome\tSource\tFeature\tStart\tEnd\tScore\tStrand\tFrame\tgene_id\nchr1\tx\tgene\t500\t900\t.\t-\t.\tAa\n",
        "seqid\tsource\ttype\tstart\tend\tscore\tstrand\tphase\tinfo\nchr1\tx\tgene\t501\t900\t.\t-\t.\tID=Aa\n",
        "gene,gene_start,gene_end,chrom,start,end,direction,strand\nAa,1,9,chr1,500,900,1,-\n",
        "chrom,start,end,peak,score,strand,gene\nchr1,500,900,Aa,0,-,Bb\n",
        "Where\tFrom\tTo\tWhat\tStrand\nchr1\t500\t900\tAa\t\N{MINUS SIGN}\n",
        "chr1\t500\t900\tAa\t-\n",
        "chr1\t500\t900\tAa\t0\t-1\n",
        "chr1, 500.0, 900.0, Aa, 0, minus\n",
        "chr1\tx\tgene\t501\t900\t.\t-\t.\tID=g;Name=%41a\t\n",
        'chr1\tx\tgene\t501\t900\t.\t-\t.\t"gene_id ""g""; gene_name ""Aa"";"\n',
        "chr1;x;gene;501;900;.;-;.;ID=g;Name=Aa\n",
    ],
)
def test_each_layout_gives_the_same_interval(text):
    assert [interval[1:6] for interval in read(text)] == [("chr1", 500, 900, "Aa", "-")]


def test_what_is_skipped_or_doubtful_gets_a_note(caplog):
    caplog.set_level("INFO", "mus4mc")
    assert len(read("My peaks\nchr1\t1\t5\ta\t0\t+\n#chr1\t2\t6\nchr1\t3\t7\nchr1\t4\t8\tb\t0\t-\n")) == 3
    for note in ("skipped line 1 as a title", "skipped as comments: 1", "line 4: most rows have 6 columns"):
        assert note in caplog.text


@pytest.mark.parametrize(
    ("text", "strands"),
    [
        ("c\t1\t5\ta\t0\t.\t9.5\t-1\t-1\nc\t2\t6\tb\t0\t.\t7.5\t1\t-1\n", ".."),  # narrowPeak
        ("c\t1\t5\t-\nc\t2\t6\t-\n", ".."),
        ("chr,start,end,gene,p,change\nc,1,5,a,0.1,-1\nc,2,6,b,0.2,2.5\n", ".."),
        ("chr,start,end,direction\nc,1,5,hyper\nc,2,6,hypo\n", ".."),
        ("c\t1\t5\tc\t0\t9\tg\t0\t-\nc\t2\t6\tc\t0\t9\th\t0\t+\n", ".."),  # bedtools intersect -wa -wb
        ("c\t1\t5\ta,b\t0\t+,-\nc\t7\t9\tc\t0\t+\n", ".+"),  # bedtools merge -o distinct
        ("chr,start,end,way\nc,1,5,-1\nc,2,6,1\n", "-+"),
    ],
)
def test_only_a_column_of_strands_gives_strands(text, strands):
    assert "".join(read(text).strands) == strands


def test_windows_need_the_strands_that_whole_regions_do_not():
    intervals = read("chr1\t100\t500\ta\t0\ttop\nchr1\t700\t900\tb\t0\tbottom\n")
    with pytest.raises(mus4mc.Mus4mcError, match="line 1: column 6 holds 'top', not a strand"):
        intervals.around_starts(50, 0)


def test_strands_that_are_not_needed_are_not_read():
    assert read("c\t1\t5\ta\t0\t+\nc\t7\t9\tb\t0\tNA\n", with_strands=False).starts.tolist() == [1, 7]


def gff(*rows):
    return "".join(f"chr1\tx\t{kind}\t{start}\t{end}\t.\t+\t.\t{text}\n" for kind, start, end, text in rows)


def test_types_of_genes_and_names_of_transcripts():
    text = gff(
        ("gene", 1, 9, "ID=gene:1;Name=A%2Cb%0Ac"),
        ("ncRNA_gene", 1, 9, "ID=gene:2;old_Name=x"),
        ("pseudogene", 1, 9, "locus_tag=L3"),
        ("transcript", 1, 9, 'gene_id "A"; transcript_id "T1"; gene_name "A";'),
        ("mRNA", 1, 9, "ID=T2;Name=A"),
    )
    text += "##FASTA\n>chr1\nACGT\n"
    assert read(text).names == ["A,b c", "gene:2", "L3"]
    assert read(text, feature="transcript").names + read(text, feature="mRNA").names == ["T1", "T2"]
    with pytest.raises(mus4mc.Mus4mcError, match=r"no feature of type 'gene'; choose one of 'CDS' with --feature"):
        read(gff(("CDS", 1, 9, "ID=c")))


def test_a_gff_says_which_contigs_are_circles(caplog):
    intervals = read(gff(("region", 1, 4000, "Is_circular=true"), ("gene", 3701, 4600, "ID=g")))
    for lengths in (np.array([4000]), None):
        placed = place_intervals(intervals, ContigMatcher(["chr1"], "g.fa"), lengths)
        assert list(placed.stretches) == [(0, 3700, 4000), (0, 0, 600)] and placed.owners.tolist() == [0, 0]
    assert "past" not in caplog.text
    assert list(place_intervals(intervals, ContigMatcher(["chr1"], "g.fa"), np.array([3900])).stretches) == [
        (0, 3700, 3900)
    ]
    assert "1 of 1 regions run past their contig's end" in caplog.text


@given(
    st.lists(st.tuples(st.integers(0, 49), st.integers(1, 50), st.sampled_from("+-")), min_size=1, max_size=5),
    st.none() | st.tuples(st.integers(0, 70), st.integers(1, 70)),
    st.booleans(),
)
def test_placed_stretches_cover_each_base_once(rows, reach, is_circle):
    intervals = read("".join(f"c\t{start}\t{start + size}\t.\t0\t{strand}\n" for start, size, strand in rows))
    intervals = intervals.around_starts(*reach) if reach else intervals
    placed = place_intervals(intervals, ContigMatcher(["c"], "g.fa"), np.array([50]), np.array([is_circle]))
    for number, interval in enumerate(intervals):
        own = placed.owners == number
        parts = zip(placed.stretches[own], placed.shifts[own], strict=True)
        found = [(at, at + shift) for (_, start, end), shift in parts for at in range(start, end)]
        span = range(interval.start, interval.end)
        on_circle, on_line = [(at % 50, at) for at in span[:50]], [(at, at) for at in span if 0 <= at < 50]
        assert found == (on_circle if is_circle else on_line)
