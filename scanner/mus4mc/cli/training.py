"""train and evaluate: the only commands that import the export package, and torch with it."""

from typing import Any

import click

from mus4mc.cli import options
from mus4mc.errors import needs_extra

common = options.together(
    click.option("--positives", metavar="FILE", help="Modified windows: FASTA, CSV or one a line."),
    click.option("--negatives", metavar="FILE", help="Unmodified windows."),
    click.option("--labelled", metavar="FILE", help="Windows with a label column, or with >P and >N headers."),
    click.option("--sites", metavar="CALLS", help="PacBio GFF, modkit bedMethyl or BED6. Needs --genome."),
    click.option("--genome", metavar="FASTA", help="Draw the background from this genome."),
    click.option("--min-coverage", type=float, help="For --sites.  [default: 10]"),
    click.option("--min-quality", type=float, help="PacBio's identificationQv, or a BED score.  [default: 0]"),
    click.option("--min-percent", type=float, help="Percent modified.  [default: 50 for bedMethyl, else 0]"),
    click.option("--report", metavar="FILE.html", help="Figures and plots.  [default for train: beside the model]"),
    click.option("--seed", type=click.IntRange(0, 2**31), help="[default: 0]"),
    options.device,
)


@click.command()
@click.option("-o", "--output", required=True, metavar="FILE.onnx")
@click.option("--arch", metavar="table|mus4mcpred|multiscale|deep5hmc", help="[default: table]")
@common
@click.option("--init", metavar="NAME|FILE.onnx", help="Fine-tune this model.")
@click.option("--folds", type=click.IntRange(2), help="Cross-validation folds.  [default: 5]")
@click.option("--random-folds", is_flag=True, help="Let related windows fall in different folds, as the papers do.")
@click.option("--epochs", type=click.IntRange(1), help="[default: by architecture]")
@options.workers
@options.quiet
def train(quiet: bool, **chosen: Any) -> None:
    """Cross-validate, train, calibrate and export a model."""
    with needs_extra("train"):
        from mus4mc_export import train

    click.echo(train(progress=not quiet, **options.given(chosen)))


@click.command()
@click.option("--model", required=True, metavar="NAME|FILE.onnx")
@common
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def evaluate(as_json: bool, **chosen: Any) -> None:
    """Measure a model on labelled data that it has not seen."""
    with needs_extra("train"):
        from mus4mc_export import evaluate

    figures = evaluate(**options.given(chosen))
    click.echo(figures.to_json() if as_json else figures)


COMMANDS = [train, evaluate]
