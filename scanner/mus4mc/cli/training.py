"""The commands that read calls or labelled windows. Only train and evaluate import the export package, and torch."""

from typing import Any

import click

import mus4mc
from mus4mc import defaults
from mus4mc.cli import options

call_filters = options.together(
    click.option("--min-coverage", type=float, help=f"Reads that a call needs.  [default: {defaults.MIN_COVERAGE}]"),
    click.option(
        "--min-quality",
        type=float,
        help=f"PacBio's identificationQv, or a BED score.  [default: {defaults.MIN_QUALITY}]",
    ),
    click.option(
        "--min-percent",
        type=float,
        help=f"Percent modified.  [default: {defaults.BEDMETHYL_MIN_PERCENT} for bedMethyl, else 0]",
    ),
)
common = options.together(
    click.option("--positives", metavar="FILE", help="Modified windows: FASTA, CSV or one a line."),
    click.option("--negatives", metavar="FILE", help="Unmodified windows."),
    click.option("--labelled", metavar="FILE", help="Windows with a label column, or with >P and >N headers."),
    click.option("--sites", metavar="CALLS", help="PacBio GFF, modkit bedMethyl or BED6. Needs --genome."),
    click.option("--genome", metavar="FASTA", help="Draw the background from this genome."),
    options.circular,
    call_filters,
    click.option("--report", metavar="FILE.html", help="Figures and plots.  [default for train: beside the model]"),
    click.option("--seed", type=int, help=f"[default: {defaults.SEED}]"),
    options.device,
)


@click.command()
@click.argument("calls")
@click.option("--genome", required=True, metavar="FASTA", help="The assembly that the calls were made on.")
@options.table_output
@click.option(
    "--motif",
    multiple=True,
    metavar="CTAG:1",
    help="Count this motif, with the position of its methylated C, and do not search. Repeatable.",
)
@click.option("--unmethylated", metavar="FILE.bed", help="Write the motif sites that have no call.")
@click.option(
    "--min-fraction",
    type=float,
    help=f"The share of its sites that a found motif must have called.  [default: {defaults.MIN_MOTIF_FRACTION}]",
)
@call_filters
@options.circular
def motifs(**chosen: Any) -> None:
    """Find the methylated motifs in a run's 4mC calls.

    CALLS is PacBio GFF, modkit bedMethyl or BED6.
    """
    click.echo(mus4mc.motifs(**options.given(chosen)), err=True)


@click.command()
@click.option("-o", "--output", required=True, metavar="FILE.onnx")
@options.choice("--arch", defaults.ARCHITECTURES, f"[default: {defaults.ARCHITECTURE}]")
@common
@options.choice("--molecule", defaults.MOLECULES, "Of the windows.  [default: RNA if they have a U]")
@click.option("--modification", metavar="NAME", help="The windows' mark.  [default: 4mC in DNA, 5hmC in RNA]")
@click.option("--init", metavar="NAME|FILE.onnx", help="Fine-tune this model.")
@click.option("--folds", type=int, help=f"Cross-validation folds.  [default: {defaults.FOLDS}]")
@click.option("--random-folds", is_flag=True, help="Let related windows fall in different folds, as the papers do.")
@click.option("--epochs", type=int, help="[default: by architecture]")
@options.workers
@options.quiet
def train(quiet: bool, **chosen: Any) -> None:
    """Cross-validate, train, calibrate and export a model."""
    click.echo(mus4mc.train(progress=not quiet, **options.given(chosen)))


@click.command()
@click.option("--model", required=True, metavar="NAME|FILE.onnx")
@common
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def evaluate(as_json: bool, **chosen: Any) -> None:
    """Measure a model on labelled data that it has not seen."""
    figures = mus4mc.evaluate(**options.given(chosen))
    click.echo(figures.to_json() if as_json else figures)


COMMANDS = [motifs, train, evaluate]
