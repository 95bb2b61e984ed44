import gzip
import http.client
import json
import shutil
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import numpy as np
import pysam
import pytest

import mus4mc
from reference import random_sequence, read_rows, write_fasta
from synthetic_genome import write_genome

MARKUP = "<img src=x onerror=\"document.title='hit'\">"
MARKUP_CONTIG = "<img/src=x/onerror=document.title='hit'>"
READ_TRACKS = """async (locus) => {
  const browser = await window.browserReady;
  await browser.search(locus);
  await browser.updateViews();
  const found = {};
  for (const { track, viewports } of browser.trackViews) {
    const cache = viewports[0].featureCache;
    if (track.type === "sequence") found.sequence = [cache?.features.bpStart, cache?.features.sequence];
    else if (track.url) found[track.name] = {
      range: track.dataRange,
      features: (cache?.features ?? []).map((f) => [f.start, f.end, f.name ? Number(f.name) : f.value]),
    };
  }
  return found;
}"""
# The page merges summaries into pixels, so exact values come from its reader.
READ_ZOOM_LEVEL = """async () => {
  const [track] = (await window.browserReady).findTracks("name", "a.bw");
  const features = await track.featureSource.reader.readFeatures("big", 0, "big", 2e6, 1500, "mean");
  return features.map((f) => [f.start, f.end, f.value]);
}"""


def get(url, path, **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


@contextmanager
def page_of(viewer):
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with (
        viewer,
        sync_api.sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        page, requests = browser.new_page(viewport={"width": 1200, "height": 520}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(viewer.url)
        yield page
        assert [url for url in requests if not url.startswith((viewer.url, "data:", "blob:"))] == []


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


def test_the_written_genome_fits_the_tracks_whatever_its_form(refused, genome, contigs):
    Path("ragged.fa").write_bytes(genome.read_bytes().replace(b"ACGTA", b"AC\nGTA"))
    pysam.tabix_compress("ragged.fa", "ragged.fa.gz")
    mus4mc.scan(genome, "a.bw", contig_names="ensembl")
    mus4mc.write_browser_files("a.bw", "ragged.fa.gz", "site")
    with pysam.FastaFile("site/mus4mc-genome.fa") as fasta:
        assert fasta.fetch("1") == contigs["chr1"]
    mus4mc.scan(genome, "b.bw")
    assert "another track calls" in refused("view", "a.bw", "b.bw", "--genome", genome)


@pytest.mark.parametrize("packed", [False, True])
def test_written_files_hold_relative_paths_and_keep_names_as_text(run, genome, contigs, packed):
    odd = f"={MARKUP} #1.bw"
    if packed:
        genome.write_bytes(gzip.compress(genome.read_bytes()))
    mus4mc.scan(genome, [odd], calls="c.bed.gz", density="d.bw")
    assert run("view", odd, "c.bed.gz", "d.bw", "--genome", genome, "--write", "site", "--assembly", "mm39").status == 0
    stanzas = [
        dict(line.split(" ", 1) for line in text.splitlines())
        for text in Path("site/hub.txt").read_text().split("\n\n")
    ]
    assert (stanzas[0]["useOneFile"], stanzas[1], stanzas[2]["viewLimits"]) == ("on", {"genome": "mm39"}, "0:1")
    assert [unquote(stanza["bigDataUrl"]) for stanza in stanzas[2:]] == [f"../{odd}", "../d.bw"]
    session = ElementTree.parse("site/igv_session.xml").getroot()
    assert [resource.get("path") for resource in session.iter("Resource")] == [f"../{odd}", "../c.bed.gz", "../d.bw"]
    with pysam.FastaFile(f"site/{session.get('genome')}") as fasta:
        assert fasta.fetch("chr1") == contigs["chr1"]
    tracks = json.loads(Path("site/jbrowse.json").read_text())["tracks"]
    assert [track["adapter"]["type"] for track in tracks] == ["BigWigAdapter", "BedTabixAdapter", "BigWigAdapter"]
    assert unquote(tracks[0]["adapter"]["bigWigLocation"]["uri"]) == f"../{odd}"
    assert "<" not in Path("site/hub.txt").read_text() + Path("site/jbrowse.json").read_text()


@pytest.mark.browser
@pytest.mark.parametrize("bgzipped", [False, True])
def test_igv_reads_our_values_zoomed_in_and_out(bgzipped):
    genome = write_genome(Path("g.fa"), {"first": 5000, "big": 2_000_000})
    with pysam.FastaFile("g.fa") as fasta:
        bases = fasta.fetch("big", 100_000, 100_100)
    if bgzipped:
        pysam.tabix_compress("g.fa", genome := "g.fa.gz")
    names = ["a.bw", "a.bedGraph.gz", "c.bed.gz", "c.bed", "d.bw"]
    mus4mc.scan(genome, names[:2], calls="c.bed.gz", density="d.bw", fpr=0.1)
    mus4mc.scan(genome, calls="c.bed", fpr=0.1)
    sites, calls = (np.array([r[1:4] for r in read_rows(name) if r[0] == "big"], float) for name in names[1:3])
    with page_of(mus4mc.view(names, genome)) as page:
        near, far = (page.evaluate(READ_TRACKS, locus) for locus in ("big:100001-100200", "big"))
        summaries = page.evaluate(READ_ZOOM_LEVEL)

    def at_locus(rows):
        return np.array([row for row in rows if 100_000 <= row[0] < 100_200])

    assert len(at_locus(calls))
    for name, expected in zip(names, (sites, sites, calls, calls), strict=False):
        np.testing.assert_allclose(at_locus(near[name]["features"]), at_locus(expected), rtol=0, atol=1e-6)
    assert near["sequence"][1][100_000 - near["sequence"][0] :][:100].upper() == bases.upper()
    assert near["a.bw"]["range"] == far["a.bw"]["range"] == {"min": 0, "max": 1}
    assert 500 < len(far["a.bw"]["features"]) < 10_000
    assert np.mean([value for *_, value in far["a.bw"]["features"]]) == pytest.approx(sites[:, 2].mean(), abs=0.002)
    assert len(summaries) == 2000
    for start, end, value in summaries[::100]:
        assert value == pytest.approx(sites[(sites[:, 0] >= start) & (sites[:, 0] < end), 2].mean(), abs=1e-5)
    assert np.mean([value for *_, value in far["d.bw"]["features"]]) == pytest.approx(
        len(calls) / len(sites), abs=0.002
    )


@pytest.mark.browser
def test_igv_finds_one_of_70000_contigs():
    genome = write_genome(Path("g.fa"), {f"s{n}": 80 for n in range(70_000)})
    mus4mc.scan(genome, ["a.bw", "a.bg"])
    with page_of(mus4mc.view("a.bw", genome)) as page:
        features = page.evaluate(READ_TRACKS, "s69001:1-80")["a.bw"]["features"]
    np.testing.assert_allclose(
        features, np.array([r[1:] for r in read_rows("a.bg") if r[0] == "s69001"], float), atol=1e-6
    )


@pytest.mark.browser
def test_names_stay_text_in_the_page():
    genome = write_fasta(f"{MARKUP}.fa", {MARKUP_CONTIG: random_sequence(900), "b": random_sequence(900)})
    mus4mc.scan(genome, [f"{MARKUP}.bw", f"{MARKUP}.bed"])
    with page_of(mus4mc.view([f"{MARKUP}.bw", f"{MARKUP}.bed"], genome)) as page:
        page.evaluate("async () => { await window.browserReady; }")
        labels = page.locator(".igv-track-label").all_text_contents()
        page.locator(".igv-track-label").last.click()
        page.locator(".igv-viewport canvas").last.click(position={"x": 1500, "y": 12}, force=True)
        page.wait_for_timeout(700)
        assert {f"{MARKUP}.bw", f"{MARKUP}.bed"} <= set(labels)
        assert page.locator("img[src^=x]").count() == 0 and page.title() == "mus4mc"
