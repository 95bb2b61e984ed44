"""The command summarize."""

from typing import Any

import click

import mus4mc
from mus4mc.cli import options


@click.command()
@click.argument("track")
@click.option("--regions", required=True, metavar="BED|GTF")
@click.option("--feature", metavar="TYPE", help="The GTF or GFF features to take.  [default: gene]")
@click.option("--upstream", type=int, metavar="N", help="Take N bases before each region's start, by its strand, ...")
@click.option("--downstream", type=int, metavar="N", help="... to N bases after that start, in place of the region.")
@options.table_output
@options.threshold
@click.option("--model", metavar="NAME|FILE.onnx", help="The track's model, for --fpr.  [default: the scan's]")
@click.option("--plot", metavar="FILE", help="Draw the profile around the starts: .png, .svg or .pdf.")
@options.workers
def summarize(**chosen: Any) -> None:
    """Give each region's sites, mean, maximum and calls."""
    mus4mc.summarize(**options.given(chosen))


COMMANDS = [summarize]
