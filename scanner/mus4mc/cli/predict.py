"""The command predict."""

from typing import Any

import click

from mus4mc import defaults
from mus4mc.cli import options


@click.command()
@click.argument("windows")
@options.table_output
@options.threshold
@options.model
@options.engine
@options.choice("--strand", defaults.STRANDS, f"[default: {defaults.PREDICT_STRAND}, the sequence as given]")
@options.circular
@options.workers
def predict(windows: str, **chosen: Any) -> None:
    """Score windows, or every C of longer sequences.

    WINDOWS is FASTA, CSV, TSV or one sequence a line; - is standard input.
    """
    from mus4mc.analysis.predict import predict_to_file

    click.echo(predict_to_file(windows, **options.given(chosen)), err=True)


COMMANDS = [predict]
