"""Score one region into arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.engines import choose_engine, open_engine
from mus4mc.inputs.contig_names import ContigMatcher
from mus4mc.inputs.genome import open_genome
from mus4mc.io.paths import PathLike
from mus4mc.model.card import SCALE
from mus4mc.model.choosing import model_for
from mus4mc.model.loading import Model
from mus4mc.pipeline.chunks import make_chunks
from mus4mc.pipeline.selection import typed_stretches
from mus4mc.runtime.resources import worker_count
from mus4mc.runtime.threads import map_in_order
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.sites import Filters, read_sites
from mus4mc.sequence.stretches import union


@dataclass(frozen=True)
class Scores:
    """The arrays have one item a site, in order along the contig."""

    positions: Positions  # from 0
    strands: NDArray[np.str_]  # "+" or "-"
    probabilities: NDArray[np.float64]  # to three decimals, as in the tracks
    calls: NDArray[np.bool_]
    threshold: float
    model: str

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return the arrays by name, for `pandas.DataFrame` or `polars.DataFrame`."""
        return {
            "position": self.positions,
            "strand": self.strands,
            "probability": self.probabilities,
            "call": self.calls,
        }


def score_region(
    fasta: PathLike,
    region: str,
    circular: str | Sequence[str],
    named_model: PathLike | Model | None,
    fpr: float | None,
    min_prob: float | None,
    device: str,
    engine: str,
    workers: int | None,
    filters: Mapping[str, Any],
) -> Scores:
    genome = open_genome(fasta, circular)
    model = model_for(genome, named_model)
    threshold, wanted = model.card.threshold(fpr, min_prob), Filters.among(filters, model.card)
    chunks = make_chunks(union(typed_stretches([region], genome, ContigMatcher(genome.names, fasta)), genome.lengths))
    scorer = open_engine(model, choose_engine(model, engine, device, chunks.expected_sites()))

    def score(chunk: int) -> tuple[NDArray[Any], ...]:
        sites = read_sites(genome, chunks.stretches_of(chunk), wanted)
        return sites.positions.astype(np.int64), sites.strands, scorer.score(sites.codes, sites.starts)

    parts: list[tuple[NDArray[Any], ...]] = []
    map_in_order(score, range(chunks.total), parts.append, worker_count(workers))
    positions, strands, thousandths = map(np.concatenate, zip(*parts, strict=True))
    as_text = strands.astype(np.uint32).view("U1")
    return Scores(positions, as_text, thousandths / SCALE, thousandths >= threshold, threshold / SCALE, model.name)
