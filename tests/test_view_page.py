"""The page, in one Chromium that all these tests share."""

import io
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pysam
import pytest
from PIL import Image
from werkzeug.serving import make_server
from werkzeug.utils import send_from_directory
from werkzeug.wrappers import Request

import mus4mc
from mus4mc.browser.drawing import Kind
from reference import random_sequence, read_rows, write_fasta
from synthetic_genome import write_genome
from test_view import GTF, write_table

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=\"document.title='hit'\">"
MARKUP_CONTIG = "<img/src=x/onerror=document.title='hit'>"
READ_TRACKS = """async (locus) => {
  const browser = await window.browserReady;
  if (locus) await browser.search(locus);
  const found = {};
  for (const { track, viewports } of browser.trackViews) {
    const cache = viewports[0].featureCache;
    if (track.type === "sequence") found.sequence = [cache?.features.bpStart, cache?.features.sequence];
    else if (track.url) found[track.name.split(": ")[0]] = {
      type: track.type,
      range: track.dataRange,
      features: (cache?.features ?? []).map((f) => [f.start, f.end, f.name ? Number(f.name) : f.value]),
    };
  }
  return found;
}"""
# The page merges summaries into pixels, so exact values come from its reader.
READ_ZOOM_LEVEL = """async () => {
  const [track] = (await window.browserReady).findTracks("url", "track0.bigWig");
  const features = await track.featureSource.reader.readFeatures("big", 0, "big", 2e6, 1500, "mean");
  return features.map((f) => [f.start, f.end, f.value]);
}"""

OPEN_HUB = """async (hubURL) => {
  const options = { hubURL, loadDefaultGenomes: false, search: false, locus: "chr1:1001-1200" };
  const browser = await igv.createBrowser(document.getElementById("igv"), options);
  const features = {};
  for (const track of browser.findTracks((track) => track.url)) {
    features[track.name] = (await track.getFeatures("chr1", 1000, 1200, 1)).length;
  }
  return { bases: await browser.genome.getSequence("chr1", 1000, 1200), features };
}"""


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_api.sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        expect.set_options(timeout=20_000)
        yield browser


def wait_until_ready(page):
    page.evaluate("async () => { await window.browserReady; }")


@pytest.fixture
def page(chromium):
    with chromium.new_page(viewport={"width": 1200, "height": 760}) as page:
        yield page


@contextmanager
def showing(page, viewer):
    """Open a view, and see at the end that the page asked no other host and raised no error."""
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    with viewer:
        page.goto(viewer.url)
        wait_until_ready(page)
        yield
    assert [url for url in requests if not url.startswith((viewer.url, "data:", "blob:"))] == []
    assert errors == []


@contextmanager
def serving_folder():
    """Serve the current folder as a web server would, and yield its address."""
    folder = Path.cwd()
    application = Request.application(lambda r: send_from_directory(folder, r.path[1:] or "index.html", r.environ))
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}/"
    finally:
        server.shutdown()


def search_box(page):
    return page.locator("input.igv-search-input")


def type_locus(page, text):
    search_box(page).fill(text)
    search_box(page).press("Enter")


def pixels_of(picture, kind):
    """Count a picture's pixels that have the colour of a kind of track."""
    pixels = np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"), int)
    return int((abs(pixels - [int(part) for part in kind.colour.split(",")]).max(axis=2) < 12).sum())


@pytest.mark.parametrize("bgzipped", [False, True])
def test_the_page_has_our_values_zoomed_in_and_out(page, bgzipped):
    genome = write_genome(Path("g.fa"), {"first": 5000, "big": 2_000_000 if bgzipped else 200_000})
    with pysam.FastaFile("g.fa") as fasta:
        bases = fasta.fetch("big", 100_000, 100_100)
    if bgzipped:
        pysam.tabix_compress("g.fa", genome := "g.fa.gz")
    names = ["a.bw", "a.bedGraph.gz", "c.bed.gz", "c.bb", "d.bw"]
    mus4mc.scan(genome, names[:2], calls="c.bed.gz", density="d.bw", fpr=0.1, model="mouse")
    mus4mc.scan(genome, calls="c.bb", fpr=0.1, model="mouse")
    sites, calls = (np.array([r[1:4] for r in read_rows(name) if r[0] == "big"], float) for name in names[1:3])
    with showing(page, mus4mc.view(names, genome)):
        far, near = (page.evaluate(READ_TRACKS, locus) for locus in ("big", "big:100001-100200"))
        summaries = page.evaluate(READ_ZOOM_LEVEL)

    def at_locus(rows):
        return np.array([row for row in rows if 100_000 <= row[0] < 100_200])

    assert len(at_locus(calls))
    for name, expected in zip(names, (sites, sites, calls, calls), strict=False):
        np.testing.assert_allclose(at_locus(near[name]["features"]), at_locus(expected), rtol=0, atol=1e-6)
    assert near["sequence"][1][100_000 - near["sequence"][0] :][:100].upper() == bases.upper()
    assert near["a.bw"]["range"] == far["a.bw"]["range"] == {"min": 0, "max": 1}
    assert 500 < len(far["a.bw"]["features"]) < 10_000
    for name, mean in (("a.bw", sites[:, 2].mean()), ("d.bw", len(calls) / len(sites))):
        assert np.mean([value for *_, value in far[name]["features"]]) == pytest.approx(mean, abs=0.002)
    for name in ("c.bb", "c.bed.gz"):
        starts, ends = np.array([mark[:2] for mark in far[name]["features"]]).T
        assert (calls[:, 0] < np.maximum.accumulate(ends)[starts.searchsorted(calls[:, 0], "right") - 1]).all()
    assert len(summaries) == (2000 if bgzipped else 200)
    for start, end, value in summaries[::100]:
        assert value == pytest.approx(sites[(sites[:, 0] >= start) & (sites[:, 0] < end), 2].mean(), abs=1e-5)


def test_one_of_70000_contigs_is_found(page):
    genome = write_genome(Path("g.fa"), {f"s{n}": 80 for n in range(70_000)})
    mus4mc.scan(genome, ["a.bw", "a.bg"], model="mouse")
    with showing(page, mus4mc.view("a.bw", genome)):
        features = page.evaluate(READ_TRACKS, "s69001:1-80")["a.bw"]["features"]
    expected = np.array([row[1:] for row in read_rows("a.bg") if row[0] == "s69001"], float)
    np.testing.assert_allclose(features, expected, atol=1e-6)


def test_every_contig_name_opens_its_own_contig(page):
    names = ["gi|312950072|gb|CP002188.1|", "chr1", "chr1:1000-2000", "1", "a", "A", "all", "ALL", "track", "#7"]
    names += ["__proto__", "constructor", "HLA-A*01:01", "染色体é", "a,b+c%20", MARKUP_CONTIG]
    sequences = {name: random_sequence(200, seed) for seed, name in enumerate(names)}
    Path("g.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in sequences.items()))
    mus4mc.scan("g.fa", ["a.bw", "a.bed.gz"], calls="c.bb", min_prob=0.01)
    rows = read_rows("a.bed.gz")
    with showing(page, mus4mc.view(["a.bw", "a.bed.gz", "c.bb"], "g.fa", locus="chr1:1000-2000:51-150")):
        expect(search_box(page)).to_have_value("chr1:1000-2000:51-150")
        for name in names:
            found = page.evaluate(READ_TRACKS, f"{{{name}}}:1-200")
            assert found["sequence"][1] == sequences[name], name
            expected = np.array([row[1:4] for row in rows if row[0] == name], float)
            for track in ("a.bw", "c.bb") if name == "#7" else ("a.bw", "a.bed.gz", "c.bb"):  # in text, # is a comment
                np.testing.assert_allclose(found[track]["features"], expected, atol=1e-6, err_msg=f"{name} {track}")
            shown = search_box(page).input_value()
            assert name in shown and page.evaluate(READ_TRACKS, shown)["sequence"] == found["sequence"]
        assert "染色体é" in page.locator("select option").all_text_contents()


def test_a_name_that_is_not_utf8_opens(page):
    Path("g.fa").write_bytes(b">plain\nACGT\n>caf\xe9\n" + random_sequence(900).encode())
    mus4mc.scan("g.fa", "a.bw")
    with showing(page, mus4mc.view("a.bw", "g.fa", locus="caf\udce9")):
        expect(search_box(page)).to_have_value("caf\ufffd:1-900")
        assert pixels_of(page.screenshot(), Kind.SCORES) > 1000


def test_genes_are_drawn_and_found_and_each_track_says_what_it_is(page, genome):
    mus4mc.scan(genome, "a.bed", calls="c.bb", density="d.bed", min_prob=0.7, model="mouse")
    Path("r.bed").write_text('track name="mine" color=0,0,0\nchr1\t900\t2000\tpeak\nchrUn_9\t5\t9\tlost\n')
    tracks = ["a.bed", "c.bb", "d.bed", write_table("g.gtf", GTF), "r.bed"]
    with showing(page, mus4mc.view(tracks, genome, locus="Alpha")):
        expect(search_box(page)).to_have_value("chr1:801-3,200")
        picture = page.screenshot()
        for kind in (Kind.SCORES, Kind.DENSITY, Kind.GENES, Kind.REGIONS):
            assert pixels_of(picture, kind) > 1000, kind
        labels = page.locator(".igv-track-label:visible")
        origin = "model mouse, threshold 0.700"
        expected = [f"a.bed: scores, {origin}", f"c.bb: calls, {origin}", f"d.bed: density, {origin}"]
        expected += ["g.gtf: genes", "r.bed: regions"]
        expect(labels).to_have_text([f"{expected[0]}; bars are means over 2 bases", *expected[1:]])
        type_locus(page, "beta")
        expect(search_box(page)).to_have_value("chr1:4,901-6,100")
        type_locus(page, "chr1:1,001-1,100")
        expect(labels).to_have_text(expected)
        type_locus(page, "Gamma")
        expect(page.get_by_role("alert")).to_contain_text("no gene or region is named 'Gamma'")


def test_the_whole_genome_view_has_every_track(page):
    sequences = {"gi|1|x.1|": random_sequence(60_000, 1), "é": "N" * 30_000 + random_sequence(30_000, 2)}
    genome = write_fasta("g.fa", sequences)
    mus4mc.scan(genome, ["a.bw", "a.bed.gz"], calls="c.bb", density="d.bed", fpr=0.1, model="mouse")
    Path("r.bed").write_text("é\t40000\t45000\n")
    with showing(page, mus4mc.view(["a.bw", "a.bed.gz", "c.bb", "d.bed", "r.bed"], genome)):
        page.locator("select").select_option("all")
        expect(page.locator(".igv-track-label:visible").first).to_contain_text("bars are means over 110 bases")
        found = page.evaluate(READ_TRACKS, "all")
        assert pixels_of(page.screenshot(), Kind.CALLS) > 1000
        [mark] = found["r.bed"]["features"]
        assert mark[:2] == pytest.approx([100_000, 105_000], abs=56)  # half a pixel
        for name in ("a.bw", "a.bed.gz", "c.bb", "d.bed"):
            starts, ends = np.array([feature[:2] for feature in found[name]["features"]]).T
            assert starts.min() < 1000 and ends.max() > 119_000, name
            assert not ((starts < 89_000) & (ends > 61_000)).any(), name
        page.mouse.click(1000, page.locator(".igv-viewport").nth(1).bounding_box()["y"] + 15)
        expect(search_box(page)).to_have_value("é:1-60,000")


def test_a_reload_keeps_the_locus_and_a_picture_names_it(page):
    genome = write_fasta("g.fa", {"first": random_sequence(900), "x:1&y": random_sequence(9000, 1)})
    mus4mc.scan(genome, "a.bw")
    with showing(page, mus4mc.view("a.bw", genome)):
        type_locus(page, "x:1&y:2,001-2,500")
        page.wait_for_url(lambda url: url.endswith(":2001-2500"))
        page.reload()
        wait_until_ready(page)
        expect(search_box(page)).to_have_value("x:1&y:2,001-2,500")
        for kind in ("SVG", "PNG"):
            page.get_by_title("Save Image").click()
            with page.expect_download() as download:
                page.get_by_text(f"Save as {kind}").click()
            assert download.value.suggested_filename == f"x_1_y_2001-2500.{kind.lower()}"
            download.value.save_as(f"saved.{kind}")
    assert ">x:1&#38;y:2,001-2,500</text>" in Path("saved.SVG").read_text()
    assert pixels_of(Path("saved.PNG").read_bytes(), Kind.SCORES) > 3000


def test_a_rewritten_track_and_a_stopped_server_are_reported(page, genome):
    mus4mc.scan(genome, "a.bw")
    message = page.get_by_role("alert")
    with showing(page, mus4mc.view("a.bw", genome)):
        expect(message).to_be_hidden()
        mus4mc.scan(genome, "a.bw", strand="+")
        expect(message).to_contain_text("a.bw has changed")
        page.reload()
        expect(message).to_contain_text("a.bw has changed")
    expect(message).to_contain_text("The server has stopped")
    expect(message).to_be_in_viewport()


def test_a_failure_of_igv_js_is_visible(page, genome):
    mus4mc.scan(genome, "a.bw")
    page.route("**/genome.fai", lambda route: route.abort())
    with mus4mc.view("a.bw", genome) as viewer:
        page.goto(viewer.url)
        expect(page.get_by_role("alert")).to_contain_text("The tracks could not be shown")
        expect(page.get_by_role("alert")).to_be_in_viewport()


def test_names_stay_text_in_the_page(page):
    genome = write_fasta(f"{MARKUP}.fa", {MARKUP_CONTIG: random_sequence(900), "b": random_sequence(900)})
    mus4mc.scan(genome, f"{MARKUP}.bw")
    Path(f"{MARKUP}.bed").write_text(f"{MARKUP_CONTIG}\t0\t900\t{MARKUP}\n")
    with showing(page, mus4mc.view([f"{MARKUP}.bw", f"{MARKUP}.bed"], genome)):
        labels = page.locator(".igv-track-label:visible")
        expect(labels).to_contain_text([f"{MARKUP}.bw", f"{MARKUP}.bed"])
        page.mouse.click(900, labels.last.bounding_box()["y"] + 30)
        expect(page.locator(".igv-ui-popover:visible")).to_contain_text(MARKUP)
        labels.last.click()
        page.evaluate(READ_TRACKS, f"{MARKUP_CONTIG} b")
        type_locus(page, f"{MARKUP}?")
        expect(page.get_by_role("alert")).to_be_visible()
        assert page.locator("img[src^=x]").count() == 0 and page.title() == "mus4mc"


def test_igv_js_opens_the_assembly_hub(page, genome, contigs):
    mus4mc.scan(genome, "a.bw", calls="c.bb", fpr=0.1)
    mus4mc.write_browser_files(["a.bw", "c.bb", write_table("g.gtf", GTF)], genome, "site", locus="chr1:1001-1200")
    Path("index.html").write_text('<div id="igv"></div>')
    with serving_folder() as address:
        page.goto(address)
        page.add_script_tag(path=Path(mus4mc.__file__).parent / "browser/static/igv.min.js")
        found = page.evaluate(OPEN_HUB, f"{address}site/hub.txt")
    assert found["bases"] == contigs["chr1"][1000:1200]
    assert len(found["features"]) == 3 and all(found["features"].values())
