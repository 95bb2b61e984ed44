"""Score a list of windows, or every C of longer sequences."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, islice
from operator import length_hint
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mus4mc import defaults
from mus4mc.analysis.predict_rows import HEADER, Part, Scored, parts_of, score_part, table_rows
from mus4mc.engines import choose_engine, open_engine
from mus4mc.errors import Mus4mcError
from mus4mc.inputs.records import Records, records_of, with_circles_closed
from mus4mc.inputs.table import quoted
from mus4mc.inputs.window_lists import stream_records
from mus4mc.io.paths import PathLike
from mus4mc.io.tables import TextOutput, check_table_name
from mus4mc.io.writing import check_outputs
from mus4mc.model.card import SCALE, Thousandths
from mus4mc.model.loading import Model, load_model
from mus4mc.runtime.resources import worker_count
from mus4mc.runtime.threads import map_in_order
from mus4mc.sequence.bases import FLANK, WINDOW, Positions
from mus4mc.sequence.sites import Filters

SequenceSource = PathLike | Mapping[Any, str] | Iterable[str]

_BASES_PER_PART = 1 << 21
_BASES_PER_SLOW_PART = 1 << 16  # for a network that takes microseconds a site, so that a short list uses every core
_MOST_HELD_BYTES = 1 << 24


@dataclass
class PredictionSummary:
    threshold: float
    records: int = 0
    sites: int = 0
    calls: int = 0
    unscored: int = 0  # records with no site
    first_unscored: str = ""  # the name of the first such, and why

    def __str__(self) -> str:
        text = (
            f"scored {self.sites:,} sites in {self.records - self.unscored:,} records; "
            f"called {self.calls:,} at {self.threshold:.3f} or above"
        )
        return f"{text}; could not score {self.unscored:,} ({self.first_unscored})" if self.unscored else text


@dataclass(frozen=True)
class Predictions:
    """The arrays have one item a site, in input order."""

    names: list[str]  # of the records
    records: Positions  # each site's index into `names`
    positions: NDArray[np.uint32]  # one-based, in its record
    strands: NDArray[np.bytes_]
    thousandths: Thousandths
    unscored: dict[int, str]  # why a record has no site, by its index into `names`
    summary: PredictionSummary

    @property
    def threshold(self) -> float:
        return self.summary.threshold

    @property
    def probabilities(self) -> NDArray[np.float64]:
        return self.thousandths / SCALE

    @property
    def calls(self) -> NDArray[np.bool_]:
        return self.probabilities >= self.threshold

    def columns(self) -> dict[str, Any]:
        """Return a row for each site, as columns for `pandas.DataFrame` or `polars.DataFrame`."""
        return {
            "name": [self.names[record] for record in self.records.tolist()],
            "position": self.positions.astype(np.int64),
            "strand": self.strands.astype(str),
            "probability": self.probabilities,
            "call": self.calls,
        }

    def __str__(self) -> str:
        return str(self.summary)


class _Options(NamedTuple):
    model: PathLike | Model
    fpr: float | None
    min_prob: float | None
    strand: str
    circular: str | Sequence[str]
    device: str
    engine: str
    workers: int | None


def _path_of(sequences: SequenceSource) -> PathLike | None:
    """A str is a file's name, unless it is only letters and at least as long as a window."""
    if isinstance(sequences, str) and len(sequences) >= WINDOW and "".join(sequences.split()).isalpha():
        return None
    return sequences if isinstance(sequences, str | os.PathLike) else None


def _blocks_of(sequences: SequenceSource) -> Iterator[Records]:
    if isinstance(sequences, Mapping):
        return records_of(sequences.values(), sequences.keys())
    if isinstance(sequences, str | os.PathLike):
        return records_of([str(sequences)]) if _path_of(sequences) is None else stream_records(sequences)
    return records_of(sequences)


def _expected_sites(sequences: SequenceSource, first: Records) -> int:
    """Guess the size of the job from its first block, to choose a device."""
    sites = ((np.diff(first.borders) - 2 * FLANK) / 4).clip(1).sum()
    if (path := _path_of(sequences)) is not None:
        blocks = Path(path).stat().st_size / len(first.names.data) if Path(path).is_file() else 1
    else:
        blocks = length_hint(sequences) / len(first.names)
    return int(sites * max(blocks, 1))


def _count(summary: PredictionSummary, scored: Scored, threshold: int) -> None:
    records = scored.part.records
    summary.records = records.first_number - 1 + len(records.names)
    summary.sites += len(scored.thousandths)
    summary.calls += int(np.count_nonzero(scored.thousandths >= threshold))
    if scored.unscored and not summary.unscored:
        record, reason = next(iter(scored.unscored.items()))
        summary.first_unscored = f"{quoted(records.name_texts()[record])}: {reason}"
    summary.unscored += len(scored.unscored)


def _run(
    sequences: SequenceSource, output: PathLike | None, options: _Options, keep: Callable[[Scored], None] | None
) -> PredictionSummary:
    """Score the sequences part by part, write each part's rows to `output`, and hand each part to `keep`."""
    model, workers, path = load_model(options.model), worker_count(options.workers), _path_of(sequences)
    threshold = model.card.threshold(options.fpr, options.min_prob)
    filters = Filters(model.card.strands(options.strand))
    check_outputs([output] if output else [], [path, model.path])
    check_table_name(output or "")

    circular = [options.circular] if isinstance(options.circular, str) else options.circular
    blocks = with_circles_closed(_blocks_of(sequences), circular)
    opening = list(islice(blocks, 1))
    sites = _expected_sites(sequences, opening[0]) if opening else 0
    choice = choose_engine(model, options.engine, options.device, sites)
    engine = open_engine(model, choice)
    is_quick = choice.device == "cuda" or (choice.engine == "fused" and model.card.architecture == "table")
    bases = _BASES_PER_PART if is_quick else _BASES_PER_SLOW_PART
    parts = (part for records in chain(opening, blocks) for part in parts_of(records, bases))
    summary = PredictionSummary(threshold / SCALE)

    with TextOutput(output) if output else nullcontext() as out:
        # Rows wait until a site has been scored, so that a list of the wrong kind gets an error and no table.
        held = bytearray(out.encode(HEADER) if out else b"")

        def score(part: Part) -> tuple[Scored, bytes | memoryview]:
            scored = score_part(part, engine, filters)
            return scored, out.encode(table_rows(scored, threshold)) if out else b""

        def take(result: tuple[Scored, bytes | memoryview]) -> None:
            scored, rows = result
            _count(summary, scored, threshold)
            if keep:
                keep(scored)
            held.extend(rows)
            if out and (summary.sites or len(held) > _MOST_HELD_BYTES):
                out.write_encoded(bytes(held))
                held.clear()

        map_in_order(score, parts, take, workers)
        if path is not None and not summary.sites:
            raise Mus4mcError(f"{path}: no record could be scored ({summary.first_unscored})")
        if out:
            out.write_encoded(bytes(held))
            out.publish()
    return summary


def predict_to_file(
    sequences: SequenceSource,
    output: PathLike,
    *,
    model: PathLike | Model = defaults.MODEL,
    fpr: float | None = None,
    min_prob: float | None = None,
    strand: str = defaults.PREDICT_STRAND,
    circular: str | Sequence[str] = (),
    device: str = defaults.AUTO,
    engine: str = defaults.AUTO,
    workers: int | None = None,
) -> PredictionSummary:
    """As `predict`, but only write the table and return its counts, so that memory does not grow with the list."""
    return _run(sequences, output, _Options(model, fpr, min_prob, strand, circular, device, engine, workers), None)


def predict(
    sequences: SequenceSource,
    output: PathLike | None = None,
    *,
    model: PathLike | Model = defaults.MODEL,
    fpr: float | None = None,
    min_prob: float | None = None,
    strand: str = defaults.PREDICT_STRAND,
    circular: str | Sequence[str] = (),
    device: str = defaults.AUTO,
    engine: str = defaults.AUTO,
    workers: int | None = None,
) -> Predictions:
    """Score each C that has 20 bases on both sides, and return the sites. With `output`, also write their table.

    `sequences` is a file, one sequence, a list of sequences, or a mapping of names to sequences.
    `circular` names the records whose end joins their start, or "all", beside those whose FASTA header says so.
    """
    names: list[str] = []
    unscored: dict[int, str] = {}
    columns = [(np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0, np.uint8), np.empty(0, np.uint16))]

    def keep(scored: Scored) -> None:
        block = scored.part.records
        if not scored.part.start:
            names.extend(block.name_texts())
        offset = block.first_number - 1
        unscored.update({offset + record: reason for record, reason in scored.unscored.items()})
        records = np.repeat(offset + np.arange(*scored.part.span()), scored.counts)
        columns.append((records, scored.positions.copy(), scored.strands, scored.thousandths))

    summary = _run(sequences, output, _Options(model, fpr, min_prob, strand, circular, device, engine, workers), keep)
    records, positions, strands, thousandths = map(np.concatenate, zip(*columns, strict=True))
    return Predictions(names, records, positions, strands.view("S1"), thousandths, unscored, summary)
