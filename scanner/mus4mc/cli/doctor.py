"""The command doctor."""

import click

import mus4mc
from mus4mc.errors import Mus4mcError


@click.command()
@click.option("--model", "models", multiple=True, metavar="NAME|FILE.onnx", help="[default: every bundled one]")
def doctor(models: tuple[str, ...]) -> None:
    """Open each engine, check it against the reference and time it."""
    failed = 0
    for check in mus4mc.doctor(models):
        click.echo(check)
        failed += check.failed
    if failed:
        raise Mus4mcError(f"{failed} engines disagree with the reference")


COMMANDS = [doctor]
