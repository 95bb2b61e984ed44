"""Score a list of windows, or every C of longer sequences."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc import defaults
from mus4mc.engines import choose_engine, open_engine
from mus4mc.engines.base import Engine
from mus4mc.errors import Mus4mcError
from mus4mc.inputs.window_lists import read_sequences
from mus4mc.io.digits import NEWLINE, SLACK, TAB, Bytes, pack_names, put_byte, put_bytes, put_number, put_probability
from mus4mc.io.paths import PathLike
from mus4mc.io.tables import TextOutput, check_table_name, spreadsheet_text
from mus4mc.io.writing import check_outputs
from mus4mc.model.card import SCALE, Thousandths
from mus4mc.model.loading import Model, load_model
from mus4mc.runtime.jit import kernel
from mus4mc.runtime.resources import worker_count
from mus4mc.runtime.threads import batches_of, map_in_order
from mus4mc.sequence.bases import FLANK, WINDOW, Positions, why_no_site
from mus4mc.sequence.sites import Filters, find_sites

_HEADER = b"name\tposition\tstrand\tprobability\tcall\tnote\n"
_ROWS_AT_ONCE = 100_000
_BASES_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Predictions:
    """The arrays have one item a site, in input order."""

    names: list[str]  # of the records
    records: Positions  # each site's index into `names`
    positions: NDArray[np.uint32]  # one-based, in its record
    strands: NDArray[np.bytes_]
    thousandths: Thousandths
    threshold: float
    unscored: dict[int, str]  # why a record has no site

    @property
    def probabilities(self) -> NDArray[np.float64]:
        return self.thousandths / SCALE

    @property
    def calls(self) -> NDArray[np.bool_]:
        return self.probabilities >= self.threshold

    def __str__(self) -> str:
        text = (
            f"scored {len(self.records):,} sites in {len(self.names) - len(self.unscored):,} records; "
            f"called {self.calls.sum():,} at {self.threshold:.3f} or above"
        )
        for record, reason in self.unscored.items():
            return f"{text}; could not score {len(self.unscored):,} ({self.names[record]!r}: {reason})"
        return text

    def write(self, path: PathLike) -> None:
        """Write a table with a row for each site, and one for each record that has none."""
        unscored = np.array(list(self.unscored), np.int64)
        places = np.searchsorted(self.records, unscored)
        columns = (self.records, self.positions, self.strands.view(np.uint8), self.thousandths, self.calls)
        rows = [np.insert(column, places, unscored if column is self.records else 0) for column in columns]
        labels = spreadsheet_text("\n".join(self.names)).split("\n")
        for record, reason in self.unscored.items():
            labels[record] += f"\tNA\tNA\tNA\tNA\t{reason}"
        text, borders = pack_names(labels)
        with TextOutput(path) as out:
            out.write(_HEADER)
            for at in range(0, len(rows[0]), _ROWS_AT_ONCE):
                out.write(_write_rows(text, borders, *(column[at : at + _ROWS_AT_ONCE] for column in rows)).data)
            out.publish()


@kernel
def _write_rows(
    labels: Bytes,
    borders: Positions,
    records: Positions,
    positions: NDArray[np.uint32],
    strands: Bytes,
    scores: Thousandths,
    calls: NDArray[np.bool_],
) -> Bytes:
    size = SLACK
    for record in records:
        size += borders[record + 1] - borders[record] + len("\t4294967295\t+\t1.000\t1\t.\n")
    out, at = np.empty(size, np.uint8), 0
    for row, record in enumerate(records):
        at = put_bytes(out, at, labels, borders[record], borders[record + 1])
        if positions[row]:
            at = put_number(out, put_byte(out, at, TAB), positions[row])
            at = put_byte(out, put_byte(out, at, TAB), strands[row])
            at = put_probability(out, put_byte(out, at, TAB), scores[row])
            at = put_number(out, put_byte(out, at, TAB), calls[row])
            at = put_byte(out, put_byte(out, at, TAB), ord("."))
        at = put_byte(out, at, NEWLINE)
    return out[:at]


def _score(texts: list[str], engine: Engine, filters: Filters, workers: int) -> tuple[NDArray[Any], ...]:
    """Return each text's number of sites, and each site's position, strand and score."""
    sites = find_sites(texts, np.full(len(texts), FLANK + 1), filters)
    # An engine that takes whole chunks prepares the whole sequence at each call, so it gets one call.
    batches = len(sites.starts) / engine.batch
    jobs = np.array_split(sites.starts, ceil(batches / workers) * workers if batches > 1 else 1)
    scores: list[Thousandths] = []
    map_in_order(partial(engine.score, sites.codes), jobs, scores.append, workers)
    return np.diff(sites.borders), sites.positions.copy(), sites.strands, np.concatenate(scores)


def predict(
    sequences: PathLike | Iterable[str],
    output: PathLike | None = None,
    *,
    model: PathLike | Model = defaults.MODEL,
    fpr: float | None = None,
    min_prob: float | None = None,
    strand: str = "+",
    device: str = "auto",
    engine: str = "auto",
    workers: int | None = None,
) -> Predictions:
    """Score each C that has 20 bases on both sides, in a file, a sequence or a list of sequences."""
    loaded, workers = load_model(model), worker_count(workers)
    threshold, filters = loaded.card.threshold(fpr, min_prob), Filters(loaded.card.strands(strand))
    if isinstance(sequences, str) and "".join(sequences.split()).isalpha() and len(sequences) >= WINDOW:
        sequences = [sequences]
    source = Path(sequences) if isinstance(sequences, str | os.PathLike) else None
    check_outputs([output] if output else [], [source, loaded.path])
    check_table_name(output or "")
    if isinstance(sequences, str | os.PathLike):
        _, texts, names, _ = read_sequences(sequences)
    else:
        texts = ["".join(text.split()) for text in sequences]
        names = [str(number) for number in range(1, len(texts) + 1)]

    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    about = int(((lengths - 2 * FLANK).clip(0) / 4).clip(1).sum())
    scorer = open_engine(loaded, choose_engine(loaded, engine, device, about))
    blocks = [
        _score(texts[part], scorer, filters, workers) for part in batches_of(lengths, _BASES_AT_ONCE) or [slice(0)]
    ]
    counts, positions, strands, scores = map(np.concatenate, zip(*blocks, strict=True))
    unscored = {record: why_no_site(texts[record]) for record in np.flatnonzero(counts == 0).tolist()}
    if source and not len(scores):
        raise Mus4mcError(f"{source}: no record could be scored ({names[0]!r}: {unscored[0]})")
    records = np.repeat(np.arange(len(texts)), counts)
    predictions = Predictions(names, records, positions, strands.view("S1"), scores, threshold / SCALE, unscored)
    if output:
        predictions.write(output)
    return predictions
