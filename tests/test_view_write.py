"""`view --write`: the files for other browsers."""

import gzip
import json
import shutil
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import py2bit
import pysam
import pytest

import mus4mc
from mus4mc.browser import two_bit
from mus4mc.browser.assemblies import recognise_assembly
from reference import read_rows, write_fasta
from test_bigbed import rows_by_ucsc
from test_view import GTF, write_table

ODD = "=<img src=x onerror=\"document.title='hit'\"> #1.bw"
WRITTEN = ["hub.txt", "igv_session.xml", "jbrowse.json", "mus4mc-files.json"]
WRITTEN += ["mus4mc-genome.fa", "mus4mc-genome.fa.fai", "mus4mc-genome.2bit", "mus4mc-track2.bb", "mus4mc-track2.bed"]
# The three texts that version 0.1.0 wrote for scores, calls and density.
EARLIER = Path(__file__).parent / "formats" / "1" / "site"


def hub_stanzas():
    stanzas = Path("site/hub.txt").read_text().split("\n\n")
    return [dict(line.split(" ", 1) for line in stanza.splitlines()) for stanza in stanzas]


def contents_of(folder):
    return {path.name: (path.is_symlink(), path.is_file() and path.read_bytes()) for path in Path(folder).iterdir()}


@pytest.fixture
def write(genome):
    """The command that writes a track and genes to the folder `site`."""
    mus4mc.scan(genome, "a.bw")
    return ("view", "a.bw", write_table("g.gtf", GTF), "--genome", genome, "--write", "site")


def test_the_written_genome_fits_the_tracks_whatever_its_form(refused, genome, contigs):
    Path("ragged.fa").write_bytes(genome.read_bytes().replace(b"ACGTA", b"AC\nGTA"))
    pysam.tabix_compress("ragged.fa", "ragged.fa.gz")
    mus4mc.scan(genome, "a.bw", contig_names="ensembl")
    mus4mc.write_browser_files("a.bw", "ragged.fa.gz", "site")
    with pysam.FastaFile("site/mus4mc-genome.fa") as fasta:
        assert fasta.fetch("1") == contigs["chr1"]
    mus4mc.scan(genome, "b.bw")
    assert "another track calls" in refused("view", "a.bw", "b.bw", "--genome", genome)


@pytest.mark.parametrize("packing", [None, "gzip", "bgzip"])
def test_written_files_hold_relative_paths_and_keep_names_as_text(run, genome, contigs, packing):
    if packing == "gzip":
        genome.write_bytes(gzip.compress(genome.read_bytes()))
    elif packing:
        pysam.tabix_compress(str(genome), genome := "genome.fa.gz")
    mus4mc.scan(genome, [ODD, "a.bed.gz"], calls="c.bb", density="d.bw", min_prob=0.7, model="mouse")
    tracks = [ODD, "a.bed.gz", "c.bb", "d.bw"]
    assert run("view", *tracks, "--genome", genome, "--write", "site", "--assembly", "mm39").status == 0
    head, assembly, scores, calls, density = hub_stanzas()
    assert (head["useOneFile"], assembly, scores["viewLimits"]) == ("on", {"genome": "mm39"}, "0:1")
    assert (calls["type"], calls["longLabel"]) == ("bigBed 6", "c.bb: calls, model mouse, threshold 0.700")
    assert [unquote(stanza["bigDataUrl"]) for stanza in (scores, calls, density)] == [f"../{ODD}", "../c.bb", "../d.bw"]

    session = ElementTree.parse("site/igv_session.xml").getroot()
    resources = [resource.attrib for resource in session.iter("Resource")]
    assert [resource["path"] for resource in resources] == [f"../{track}" for track in tracks]
    assert resources[1] == {"path": "../a.bed.gz", "type": "bedgraph"}  # IGV cannot find an index that is named
    assert not Path("site", session.get("genome")).is_symlink()  # it would write beside the original
    with pysam.FastaFile(f"site/{session.get('genome')}") as fasta:
        assert fasta.fetch("chr1") == contigs["chr1"]

    adapters = [track["adapter"] for track in json.loads(Path("site/jbrowse.json").read_text())["tracks"]]
    assert [a["type"] for a in adapters] == ["BigWigAdapter", "BedTabixAdapter", "BigBedAdapter", "BigWigAdapter"]
    assert unquote(adapters[0]["bigWigLocation"]["uri"]) == f"../{ODD}"
    assert "<" not in Path("site/hub.txt").read_text() + Path("site/jbrowse.json").read_text()


def test_a_hub_holds_an_unknown_genome_and_its_genes(run, write, contigs, monkeypatch):
    monkeypatch.setattr(two_bit, "_BASES_AT_ONCE", 16_000)  # cuts a run of N and a masked run
    assert run(*write, "--locus", "Beta").status == 0
    _, assembly, _, genes = hub_stanzas()
    assert assembly["defaultPos"] == "chr1:4901-6100"
    with py2bit.open(f"site/{assembly['twoBitPath']}", True) as file:
        held = {name: file.sequence(name) for name in file.chroms()}
    assert held == {name: bases.replace("R", "N").replace("n", "N") for name, bases in contigs.items() if bases}
    transcripts = rows_by_ucsc(f"site/{genes['bigDataUrl']}")
    assert transcripts == read_rows("site/mus4mc-track2.bed")
    assert " ".join(transcripts[0]) == "chr1 1000 3000 Alpha 0 + 1200 1500 0 2 500,500 0,1500"


@pytest.mark.parametrize(
    ("lengths", "assembly"),
    [
        ({"chr19": 61_420_004, "chrM": 16_299}, "mm39"),
        ({"1": 195_471_971, "2": 182_113_224, "GL456210.1": 169_725}, "mm10"),
        ({"NC_000067.7": 195_154_279}, "mm39"),
        ({"I": 15_072_434, "V": 20_924_180}, "ce11"),
        ({"CHROMOSOME_I": 15_072_434}, None),  # UCSC would show nothing under these names
        ({"chr1": 195_154_279, "chr2": 181_755_018}, None),
    ],
)
def test_an_assembly_is_recognised_by_its_lengths(lengths, assembly):
    assert recognise_assembly(list(lengths), np.array(list(lengths.values()))) == assembly


def test_the_lengths_of_mm39_are_ucscs(data):
    for name, length in read_rows(data / "mouse_genome/mm39.chrom.sizes"):
        assert recognise_assembly([name], np.array([int(length)])) == (None if "_" in name or "M" in name else "mm39")


def test_a_hub_names_a_recognised_assembly_and_no_other(refused):
    genome = write_fasta("genome.fa", {"chrI": "ACGT" * 100 + "N" * (230_218 - 400)})
    mus4mc.scan(genome, "a.bw", model="mouse")
    assert "sacCer3" in refused("view", "a.bw", "--genome", genome, "--write", "site", "--assembly", "mm39")
    mus4mc.write_browser_files("a.bw", genome, "site")
    assert hub_stanzas()[1] == {"genome": "sacCer3"}


def test_our_own_files_are_replaced_even_in_a_copied_folder(run, write):
    assert run(*write[:-1], "first").status == 0
    assert sorted(contents_of("first")) == sorted(WRITTEN)
    shutil.copytree("first", "site", copy_function=shutil.copyfile)
    assert run(*write, "--locus", "chrM").status == 0
    assert 'locus="chrM:1-300"' in Path("site/igv_session.xml").read_text()


@pytest.mark.parametrize("name", WRITTEN)
@pytest.mark.parametrize("how", ["their own", "edited", "a link"])
def test_no_file_of_the_users_is_replaced(run, refused, write, name, how):
    Path("site").mkdir()
    if how == "edited":
        assert run(*write).status == 0
    if how == "a link":
        Path("site", name).symlink_to("../elsewhere")
    else:
        with Path("site", name).open("a") as file:
            file.write("email me@example.org\n")
    before = contents_of("site")
    assert name in refused(*write)
    assert contents_of("site") == before


def test_a_genome_that_lies_in_the_folder_is_left_alone(run, write, genome):
    Path("site").mkdir()
    own = genome.replace("site/mus4mc-genome.fa")
    before = own.stat()
    assert run("view", "a.bw", "--genome", own, "--write", "site").status == 0
    assert (own.stat().st_ino, own.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize("edit", [None, ("hub.txt", "email none"), ("igv_session.xml", "1.0"), ("jbrowse.json", ": 1")])
def test_the_files_of_the_first_release_are_ours_until_edited(run, refused, write, genome, edit):
    assert run(*write[:-1], "new").status == 0
    shutil.copytree(EARLIER, "site")
    shutil.copy("new/mus4mc-genome.fa.fai", "site")
    Path("site/mus4mc-genome.fa").symlink_to("../genome.fa")
    before = genome.stat().st_mtime_ns
    if edit:
        edited = Path("site", edit[0])
        edited.write_text(edited.read_text().replace(edit[1], edit[1] + "5"))
        assert edit[0] in refused(*write)
    else:
        assert run(*write).status == 0
        assert contents_of("site")["mus4mc-genome.fa"] == (False, genome.read_bytes())
    assert genome.stat().st_mtime_ns == before


def test_a_stale_index_that_igv_would_use_is_refused(refused, genome):
    mus4mc.scan(genome, "a.bed.gz", calls="c.bed.gz")
    Path("a.bed.gz.tbi").replace("c.bed.gz.tbi")
    assert "of another file" in refused("view", "c.bed.gz", "--genome", genome, "--write", "site")
