"""Options that several commands share. Their values are checked by the library."""

from collections.abc import Callable
from typing import Any

import click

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


model = click.option("--model", metavar="NAME|FILE.onnx", help="A bundled model or a file.  [default: mouse]")
device = click.option("--device", metavar="auto|cpu|cuda", help="auto takes what is faster for this much work.")
engine = together(
    model, device, click.option("--engine", metavar="auto|fused|onnxruntime", help="auto is fused where it can be.")
)
threshold = together(
    click.option("--fpr", type=float, help="Call this share of background cytosines.  [default: 0.01]"),
    click.option("--min-prob", type=float, help="Call at this probability or above, in place of --fpr."),
)
naming = together(
    click.option("--contig-names", metavar="ucsc|ensembl", help="Name contigs in this style."),
    click.option("--aliases", metavar="FILE", help="An alias table or NCBI assembly report, for --contig-names."),
)
workers = click.option("--workers", type=int, help="Threads.  [default: the CPUs granted]")
quiet = click.option("-q", "--quiet", is_flag=True, help="Show no progress and no summary.")
table_output = click.option("-o", "--output", default="-", metavar="FILE", help="[default: standard output]")
