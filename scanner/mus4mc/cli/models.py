"""The command models."""

import json

import click

import mus4mc


@click.command()
@click.argument("model", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the whole cards.")
def models(model: str | None, as_json: bool) -> None:
    """List the bundled models, or show the card of one MODEL: a bundled name or an .onnx file."""
    from mus4mc.model.card_text import card_text, table_of_cards

    if model is None:
        cards = mus4mc.list_models()
        click.echo(json.dumps(cards) if as_json else table_of_cards(cards))
    else:
        loaded = mus4mc.load_model(model)
        click.echo(json.dumps(loaded.describe()) if as_json else card_text(loaded))


COMMANDS = [models]
