"""A network described as stages: the one description that both fused engines run.

A network is a few views side by side, then dense layers. A view starts with a k-mer table, which
stands for every layer that sees only a few bases, and may continue through BiLSTMs and convolutions,
or else be summed and multiplied.
It ends as a (steps, channels) array. The views are flattened in that order and joined.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class KmerTable:
    """Step t is `rows[first_row[t] + kmer]`, where the base at `taps[t, i]` adds `code << 2 * i`."""

    rows: Floats  # (rows, channels)
    first_row: NDArray[np.int32]  # (steps,)
    taps: NDArray[np.int32]  # (steps, most taps): indexes into the window, -1 where unused

    def rows_of(self, step: int) -> Floats:
        return self.rows[self.first_row[step] :][: 4 ** int((self.taps[step] >= 0).sum())]


@dataclass(frozen=True)
class BiLSTM:
    """One layer: forward direction first, gates in the order input, forget, cell, output."""

    input_weights: Floats  # (2, 4 * units, channels)
    state_weights: Floats  # (2, 4 * units, units)
    bias: Floats  # (2, 4 * units)

    @property
    def channels(self) -> int:
        return 2 * self.state_weights.shape[2]


@dataclass(frozen=True)
class Convolution:
    """Step t reads steps t to t + width - 1, with zeros past the end. ReLU follows."""

    weights: Floats  # (filters, width, channels)
    bias: Floats  # (filters,)

    @property
    def channels(self) -> int:
        return len(self.bias)


@dataclass(frozen=True)
class ProductsOfSums:
    """Adds up a table's steps, and gives one step: channel i is the sum of `left[i]` times the sum of `right[i]`."""

    left: NDArray[np.int32]
    right: NDArray[np.int32]

    @property
    def channels(self) -> int:
        return len(self.left)


@dataclass(frozen=True)
class Dense:
    """ReLU follows every dense layer but the last, which gives the logit."""

    weights: Floats  # (outputs, inputs)
    bias: Floats  # (outputs,)


@dataclass(frozen=True)
class View:
    table: KmerTable
    layers: tuple[BiLSTM | Convolution, ...] = ()
    products: ProductsOfSums | None = None  # in place of layers

    @property
    def steps(self) -> int:
        """The steps that the view ends with."""
        return 1 if self.products else len(self.table.first_row)

    @property
    def after_table(self) -> tuple[BiLSTM | Convolution | ProductsOfSums, ...]:
        return (self.products,) if self.products else self.layers

    @property
    def widths(self) -> list[int]:
        """The channels that each stage gives."""
        return [self.table.rows.shape[1], *(layer.channels for layer in self.after_table)]

    @property
    def channels(self) -> int:
        return self.widths[-1]


@dataclass(frozen=True)
class Stages:
    views: tuple[View, ...]
    dense: tuple[Dense, ...]

    def first_weights(self) -> list[Floats]:
        """Return each view's share of the first dense layer, as (steps, channels, outputs)."""
        borders = np.cumsum([view.steps * view.channels for view in self.views])[:-1]
        parts = np.split(self.dense[0].weights.T, borders)
        return [p.reshape(v.steps, v.channels, -1) for p, v in zip(parts, self.views, strict=True)]

    def layered_weights(self) -> Floats:
        """Return the first dense layer's (outputs, inputs) weights for the views that are more than a table."""
        layered = np.repeat([bool(v.after_table) for v in self.views], [v.steps * v.channels for v in self.views])
        return self.dense[0].weights[:, layered]

    def folded_table(self) -> KmerTable:
        """Fold the table-only views and the bias through the first dense layer.

        The sum of the result's steps is their whole share of that layer.
        """
        by_taps: dict[tuple[int, ...], Floats] = {}
        for view, weights in zip(self.views, self.first_weights(), strict=True):
            for step in range(0 if view.after_table else view.steps):
                taps = tuple(tap for tap in view.table.taps[step].tolist() if tap >= 0)
                by_taps[taps] = by_taps.get(taps, np.float32(0)) + view.table.rows_of(step) @ weights[step]
        tables = list(by_taps.values()) or [np.zeros((1, len(self.dense[0].bias)), np.float32)]
        tables[0] = tables[0] + self.dense[0].bias
        return join_tables(tables, list(by_taps) or [()])

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return a JSON layout, and the arrays that it names."""
        arrays: dict[str, NDArray[Any]] = {}

        def entry(stage: Any, place: str) -> dict[str, str]:
            names = {field.name: f"{place}.{field.name}" for field in fields(stage)}
            arrays.update({name: getattr(stage, field) for field, name in names.items()})
            return {"kind": type(stage).__name__, **names}

        views = [
            [entry(stage, f"view{v}.stage{s}") for s, stage in enumerate((view.table, *view.after_table))]
            for v, view in enumerate(self.views)
        ]
        return {"views": views, "dense": [entry(d, f"dense{i}") for i, d in enumerate(self.dense)]}, arrays

    @classmethod
    def from_arrays(cls, layout: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Stages":
        kinds = {kind.__name__: kind for kind in (KmerTable, BiLSTM, Convolution, ProductsOfSums, Dense)}

        def stage(entry: Mapping[str, str]) -> Any:
            return kinds[entry["kind"]](**{f: arrays[name] for f, name in entry.items() if f != "kind"})

        def view(table: KmerTable, *rest: Any) -> View:
            return View(table, products=rest[0]) if rest and isinstance(rest[0], ProductsOfSums) else View(table, rest)

        views = [view(*map(stage, entries)) for entries in layout["views"]]
        return cls(tuple(views), tuple(map(stage, layout["dense"])))

    @property
    def is_table_network(self) -> bool:
        """Is this a sum of table rows, then ReLU, then one unit?"""
        return len(self.dense) == 2 and not any(view.after_table for view in self.views)


def join_tables(tables: list[Floats], taps: list[tuple[int, ...]]) -> KmerTable:
    """Make one table from one a step. Steps whose rows are equal share them."""
    first_row_of: dict[bytes, int] = {}
    kept: list[Floats] = []
    first_rows = []
    for table in tables:
        key = table.tobytes()
        if key not in first_row_of:
            first_row_of[key] = sum(map(len, kept))
            kept.append(table)
        first_rows.append(first_row_of[key])
    width = max(1, *map(len, taps))
    padded = [step + (-1,) * (width - len(step)) for step in taps]
    return KmerTable(np.concatenate(kept), np.array(first_rows, np.int32), np.array(padded, np.int32))


def fixed_point(tables: Floats) -> tuple[NDArray[np.int16], Floats]:
    """Return (steps, rows, units) tables as int16, and each unit's scale. No sum of rows can overflow.

    Scales are powers of two, so tables that were exported on this grid come back exactly.
    """
    bound = np.abs(tables).max(axis=1).sum(axis=0, dtype=np.float64)
    scale = (2.0 ** np.ceil(np.log2(np.maximum(bound, 1e-6) / (32767 - len(tables))))).astype(np.float32)
    return np.rint(tables / scale).astype(np.int16), scale


def halve_sigmoid_gates(layer: BiLSTM) -> Floats:
    """Return (2, 4, units, channels + units + 1) weights, the bias last, scaled for tanh-only kernels.

    sigmoid(a) = tanh(a / 2) / 2 + 1 / 2, and the weights take the inner half.
    """
    joined = np.concatenate([layer.input_weights, layer.state_weights, layer.bias[..., None]], axis=2)
    scale = np.array([0.5, 0.5, 1, 0.5], np.float32)[:, None, None]
    return joined.reshape(2, 4, layer.state_weights.shape[2], -1) * scale


def pad_to(array: NDArray[Any], *shape: int) -> NDArray[Any]:
    """Return `array` grown to `shape` with zeros."""
    return np.pad(array, [(0, wanted - size) for wanted, size in zip(shape, array.shape, strict=True)])
