"""The commands summarize and enrich."""

from typing import Any

import click

import mus4mc
from mus4mc.cli import options

promoters = options.together(
    click.option(
        "--upstream", type=int, metavar="N", help="Take N bases before each region's start, by its strand, ..."
    ),
    click.option(
        "--downstream", type=int, metavar="N", help="... to N bases after that start, in place of the region."
    ),
)


@click.command()
@click.argument("track")
@click.option("--regions", required=True, metavar="BED|GTF")
@options.feature
@promoters
@options.circular
@options.table_output
@options.threshold
@click.option("--model", metavar="NAME|FILE.onnx", help="The track's model, for --fpr.  [default: the scan's]")
@click.option("--plot", metavar="FILE", help="Draw the profile around the starts: .png, .svg or .pdf.")
@click.option("--plot-data", metavar="FILE.tsv", help="Write the numbers of that profile and of its 95% band.")
@options.workers
def summarize(**chosen: Any) -> None:
    """Give each region's sites, mean, maximum and calls.

    Calls follow base composition, so to ask whether regions are rich in calls, use enrich.
    """
    mus4mc.summarize(**options.given(chosen))


@click.command()
@click.argument("genome")
@click.option("--regions", multiple=True, metavar="BED|GTF", help="A set of regions. Repeatable.")
@click.option("--masked", is_flag=True, help="Also take the soft-masked (lower-case) sequence as a set.")
@options.feature
@promoters
@options.circular
@options.table_output
@click.option("--plot", metavar="FILE", help="Draw the call rates and the ratios: .png, .svg or .pdf.")
@options.threshold
@options.genome_model
@options.engine
@options.workers
@options.quiet
def enrich(quiet: bool, **chosen: Any) -> None:
    """Test sets of regions for more calls than their composition predicts.

    Each site is expected to be called as often as the genome's sites with the same GC and CpG counts in their window.
    """
    mus4mc.enrich(progress=not quiet, **options.given(chosen))


COMMANDS = [summarize, enrich]
