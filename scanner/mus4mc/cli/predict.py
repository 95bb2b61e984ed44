"""The command predict."""

from typing import Any

import click

import mus4mc
from mus4mc.cli import options


@click.command()
@click.argument("windows")
@options.table_output
@options.threshold
@options.model
@options.engine
@click.option("--strand", metavar="both|+|-", help="[default: +, the sequence as given]")
@options.workers
def predict(windows: str, **chosen: Any) -> None:
    """Score windows, or every C of longer sequences.

    WINDOWS is FASTA, CSV, TSV or one sequence a line; - is standard input.
    """
    click.echo(mus4mc.predict(windows, **options.given(chosen)), err=True)


COMMANDS = [predict]
