// Print what JBrowse's readers find in a stretch: node read.mjs BIGWIG BEDGRAPH_GZ CONTIG START END
import { BigWig } from "@gmod/bbi";
import { TabixIndexedFile } from "@gmod/tabix";

const [bigWigPath, tabixPath, contig] = process.argv.slice(2);
const [start, end] = process.argv.slice(5).map(Number);
const bigWig = new BigWig({ path: bigWigPath });
const read = async (basesPerSpan) =>
  (await bigWig.getFeatures(contig, start, end, { basesPerSpan })).map((found) => [found.start, found.score]);

const lines = [];
await new TabixIndexedFile({ path: tabixPath }).getLines(contig, start, end, (line) => lines.push(line));
console.log(JSON.stringify({ lines, values: await read(1), zoomed: await read(1000) }));
