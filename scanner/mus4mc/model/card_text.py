"""Model cards as text for people."""

import json
from collections.abc import Iterator
from typing import Any

from mus4mc.model.card import SCALE
from mus4mc.model.loading import Model

_NAME_WIDTH = 30


def _lines(fields: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in fields.items():
        name = indent + _printable(key).replace("_", " ")
        if isinstance(value, dict):
            yield name
            yield from _lines(value, indent + "  ")
        elif value is not None:
            yield f"{name:{_NAME_WIDTH}} {_printable(value)}"


def _printable(value: Any) -> str:
    """A card may come from anyone, so its control characters never reach the terminal."""
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value)


def card_text(model: Model) -> str:
    """Return a line for each fact of the card, without its long lists of numbers."""
    card = model.card
    fields = {
        "model": model.name,
        "sha256": model.digest,
        "architecture": card.architecture,
        "mark": f"{card.modification} in {card.molecule}",
        "default threshold": card.threshold() / SCALE,
        "written by": f"{card.written_by}, in model format {card.format_version}",
        "training": card.training,
        "validation": card.validation,
    }
    return "\n".join(_lines(fields))


def table_of_cards(cards: list[dict[str, Any]]) -> str:
    """Return a row for each of `list_models`."""
    rows = [f"{'name':13}{'architecture':14}{'mark':12}{'AUROC':7}measured against"]
    for card in cards:
        mark, auroc = f"{card['modification']}, {card['molecule']}", card["validation"]["auroc"]
        rows.append(f"{card['name']:13}{card['architecture']:14}{mark:12}{auroc:<7.3f}{card['training']['negatives']}")
    return "\n".join(rows)
