"""The stretches that a scan's region options ask for."""

import logging
from collections.abc import Sequence

from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome import Genome
from mus4mc.inputs.intervals import parse_region, read_intervals
from mus4mc.inputs.regions import place_intervals
from mus4mc.io.paths import PathLike
from mus4mc.pipeline.options import ScanOptions, as_list
from mus4mc.sequence.stretches import NO_STRETCHES, Stretches, difference, whole_contigs

log = logging.getLogger(__name__)


def typed_stretches(typed: Sequence[str], genome: Genome, contigs: ContigMatcher) -> Stretches:
    """Read regions such as chr1:1,000-2,000. On a circle, one that runs past the end continues from the origin."""
    rows = []
    for text in typed:
        contig, start, end = parse_region(text, contigs)
        length = int(genome.lengths[contig])
        rows.append((contig, start, length if end is None else end))
        if start >= length:
            log.warning("the region %r starts past its contig's end; is this the right assembly?", text)
        elif end is not None and end > length and genome.circular[contig]:
            rows.append((contig, 0, end - length))
    return Stretches.from_rows(rows)


def select(genome: Genome, contigs: ContigMatcher, options: ScanOptions) -> Stretches:
    """Return the stretches to scan, in order and apart."""

    def in_file(path: PathLike | None, all_must_match: bool) -> Stretches:
        if path is None:
            return NO_STRETCHES
        intervals = read_intervals(path, options.feature, with_strands=False)
        return place_intervals(intervals, contigs, genome.lengths, genome.circular, all_must_match=all_must_match)[0]

    typed = as_list(options.region)
    if typed or options.regions is not None:
        wanted = in_file(options.regions, all_must_match=True) + typed_stretches(typed, genome, contigs)
    else:
        wanted = whole_contigs(genome.lengths)
    return difference(wanted, in_file(options.exclude, all_must_match=False), genome.lengths)
