// Joins igv.js to the server. What to show, and where a search leads, is decided there: see page.py.

const STOPPED = "The server has stopped, so no more can be loaded. Run mus4mc view again.";
const MILLISECONDS_PER_CHECK = 1500;
const MILLISECONDS_TO_SETTLE = 100;
// A label must not hide the highest bars.
const LABEL_STYLE = `.igv-container .igv-track-label {
  background: #fffa; border-color: transparent; line-height: 1.2; top: 0; max-width: 98%;
}`;

// A fault of the server or of a file outranks a failed search, and lasts as long as the fault does.
const messages = { server: "", page: "" };

function say(topic, text) {
  messages[topic] = text;
  const banner = document.getElementById("message");
  banner.textContent = messages.server || messages.page;
  banner.hidden = !banner.textContent;
}

async function ask(address) {
  const response = await fetch(address).catch(() => undefined);
  if (!response || response.status === 404) throw new Error(STOPPED); // 404: a new server has the port
  if (response.status === 409) throw new Error((await response.json()).message);
  if (!response.ok) throw new Error(`The server failed: ${response.statusText}`);
  return response.json();
}

const checkServer = () => ask("status").then(() => say("server", ""), (error) => say("server", error.message));

const asHtml = (text) => String(text).replace(/[&<>"']/g, (letter) => `&#${letter.charCodeAt(0)};`);
const withCommas = (number) => Math.round(number).toLocaleString("en");

function popupData() {
  const rows = {
    Name: this.name,
    "Other names": this.synonyms?.join(", "),
    Position: this.chr === "all" ? "" : `${withCommas(this.start + 1)}-${withCommas(this.end)}`,
    Strand: this.strand,
  };
  return Object.entries(rows).filter(([, value]) => value).map(([name, value]) => ({ name, value: asHtml(value) }));
}

function readOnServer(track) {
  async function getFeatures({ chr, start, end, bpPerPixel }) {
    const range = { start: Math.floor(start), end: Math.ceil(end) };
    const query = new URLSearchParams({ contig: chr, ...range, bases_per_pixel: bpPerPixel });
    return (await ask(`${track.url}&${query}`)).map((shape) => ({ chr, row: 0, popupData, ...shape }));
  }
  return { ...track, featureSource: { getFeatures } };
}

// igv.js would cut a contig's name at its first colon.
async function search(browser, text) {
  if (!text.trim()) return true;
  try {
    const loci = await ask(`find?${new URLSearchParams({ text })}`);
    say("page", "");
    await browser.updateLoci(loci);
  } catch (error) {
    say("page", error.message);
  }
  return true;
}

function labelBars(browser) {
  for (const { track, viewports } of browser.trackViews) {
    if (!track.config?.basesPerBar) continue;
    const summary = { mean: "means", min: "minima", max: "maxima" }[track.windowFunction];
    for (const viewport of viewports) {
      const bases = viewport.referenceFrame.bpPerPixel;
      const width = bases < 1.5 ? "neighbouring" : withCommas(Number(bases.toPrecision(2)));
      const note = summary && bases > track.config.basesPerBar ? `; bars are ${summary} over ${width} bases` : "";
      viewport.setTrackLabel(track.name + note);
    }
  }
}

// The address holds the loci, so that a reload or a bookmark comes back to them.
function rememberLoci(browser) {
  const loci = browser.referenceFrameList.map(({ chr, start, end }) =>
    encodeURIComponent(`${chr}:${Math.floor(start) + 1}-${Math.round(end)}`).replaceAll("%3A", ":"));
  history.replaceState(null, "", `#${loci.join("+")}`);
}

function rememberedLoci(browser) {
  const loci = [];
  for (const text of location.hash.slice(1).split("+")) {
    const [, chr, first, last] = decodeURIComponent(text).match(/^(.+):(\d+)-(\d+)$/) ?? [];
    if (!chr || !browser.genome.getChromosome(chr)) return undefined;
    loci.push({ chr, start: first - 1, end: Number(last) });
  }
  return loci;
}

// The locus goes into a saved picture's file name, and takes the place of the empty ideogram at its top.
function nameLocusInPictures(browser) {
  const locus = () => browser.referenceFrameList
    .map((frame) => (frame.chr === "all" ? "whole genome" : frame.getLocusString())).join("   ");
  const { toSVG, saveSVGtoFile, savePNGtoFile } = browser;
  browser.toSVG = () => {
    const caption = `<rect width="100%" height="22" fill="white"/><text x="50%" y="15" text-anchor="middle"
      font-family="sans-serif" font-size="14">${asHtml(locus())}</text>`;
    return toSVG.call(browser).replace(/<\/svg>\s*$/, () => `${caption}</svg>`);
  };
  const stem = () => locus().replaceAll(",", "").replace(/[^\w.-]+/g, "_");
  browser.saveSVGtoFile = () => saveSVGtoFile.call(browser, `${stem()}.svg`);
  browser.savePNGtoFile = () => savePNGtoFile.call(browser, `${stem()}.png`);
}

async function start() {
  const config = await ask("config.json");
  const tracks = config.tracks
    .map((track) => ({ ...track, description: () => document.createTextNode(track.description) }))
    .map((track) => (track.format === "shapes" ? readOnServer(track) : track));
  const options = { ...config, tracks, loadDefaultGenomes: false, search: false };
  const browser = await igv.createBrowser(document.getElementById("igv"), options);
  browser.root.append(Object.assign(document.createElement("style"), { textContent: LABEL_STYLE }));
  browser.navbar.updateGenome(browser.genome); // its list of contigs was made before their names were loaded
  for (const { track } of browser.trackViews) {
    if (track.type === "annotation") track.resolutionAware = true; // merged marks must not outlast a zoom
  }
  browser.search = (text) => search(browser, text);
  nameLocusInPictures(browser);
  let settling;
  browser.on("locuschange", () => {
    labelBars(browser);
    clearTimeout(settling); // browsers limit how often the address may change, and a drag would pass that
    settling = setTimeout(() => rememberLoci(browser), MILLISECONDS_TO_SETTLE);
  });
  browser.on("featuresloaded", () => labelBars(browser));
  window.addEventListener("hashchange", () => browser.updateLoci(rememberedLoci(browser)));
  await browser.updateLoci(rememberedLoci(browser) ?? [config.locus]);
  return browser;
}

window.browserReady = start();
window.browserReady.catch((error) => say("page", `The tracks could not be shown: ${error.message}`));
setInterval(checkServer, MILLISECONDS_PER_CHECK);
