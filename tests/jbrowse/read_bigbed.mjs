// Print the rows that JBrowse's reader finds on a contig: node read_bigbed.mjs BIGBED CONTIG
import { BigBed } from "@gmod/bbi";

const [path, contig] = process.argv.slice(2);
const features = await new BigBed({ path }).getFeatures(contig, 0, 2 ** 31);
console.log(JSON.stringify(features.map(({ start, end, rest }) => `${start}\t${end}\t${rest}`)));
