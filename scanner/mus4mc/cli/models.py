"""The command models."""

import json

import click

import mus4mc


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the whole cards.")
def models(as_json: bool) -> None:
    """List the bundled models."""
    cards = mus4mc.list_models()
    if as_json:
        click.echo(json.dumps(cards))
        return
    click.echo(f"{'name':12}{'architecture':14}{'mark':12}{'AUROC':7}measured against")
    for card in cards:
        mark, auroc = f"{card['modification']}, {card['molecule']}", card["validation"]["auroc"]
        click.echo(f"{card['name']:12}{card['architecture']:14}{mark:12}{auroc:<7.3f}{card['training']['negatives']}")


COMMANDS = [models]
