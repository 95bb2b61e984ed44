"""The command variants."""

from typing import Any

import click

import mus4mc
from mus4mc.cli import options


@click.command()
@click.argument("vcf")
@click.option("--genome", required=True, metavar="FASTA")
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE",
    help=".vcf or .tsv, each also .gz.  [default: a table on standard output]",
)
@click.option("--per-allele", is_flag=True, help="A row for each allele, to rank by, and not for each site.")
@click.option("--pass-only", is_flag=True, help="Leave out the records that failed FILTER.")
@options.threshold
@options.circular
@options.genome_model
@options.engine
@options.workers
def variants(**chosen: Any) -> None:
    """Rescore the cytosines within reach of each allele."""
    click.echo(mus4mc.variants(**options.given(chosen)), err=True)


COMMANDS = [variants]
