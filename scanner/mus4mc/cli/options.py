"""Options that several commands share. Their values are checked by the library."""

from collections.abc import Callable, Iterable
from typing import Any

import click

from mus4mc import defaults

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Leave out what was not typed, so that each default is stated once, in the library."""
    return {name: value for name, value in options.items() if value is not None}


def choice(name: str, choices: Iterable[str], text: str) -> Decorator:
    return click.option(name, metavar="|".join(choices), help=text)


def _model(default: str) -> Decorator:
    return click.option("--model", metavar="NAME|FILE.onnx", help=f"A bundled model or a file.  [default: {default}]")


model = _model(defaults.MODEL)
genome_model = _model("the bundled one that the genome's composition matches")
device = choice("--device", (defaults.AUTO, *defaults.DEVICES), "auto takes what is faster for this much work.")
engine = together(device, choice("--engine", (defaults.AUTO, *defaults.ENGINES), "auto is fused where it can be."))
threshold = together(
    click.option(
        "--fpr",
        type=float,
        help=f"Call this share of background cytosines.  [default: the model's own threshold, or else {defaults.FPR}]",
    ),
    click.option("--min-prob", type=float, help="Call at this probability or above, in place of --fpr."),
)
naming = together(
    choice("--contig-names", defaults.CONTIG_STYLES, "Name contigs in this style."),
    click.option("--aliases", metavar="FILE", help="An alias table or NCBI assembly report, for --contig-names."),
)
feature = click.option(
    "--feature", metavar="TYPE", help=f"The rows of a GTF or GFF file to take.  [default: {defaults.FEATURE}]"
)
circular = click.option(
    "--circular", multiple=True, metavar="NAME|all", help="A contig whose end joins its start. Repeatable."
)
workers = click.option("--workers", type=int, help="Threads.  [default: the CPUs granted]")
quiet = click.option("-q", "--quiet", is_flag=True, help="Show no progress and no summary.")
table_output = click.option("-o", "--output", default="-", metavar="FILE", help="[default: standard output]")
