"""From a chunk to its piece: the one function that threads, clusters and array tasks all run."""

from collections.abc import Callable

import numpy as np

from mus4mc.engines import Choice, open_engine
from mus4mc.model.loading import Model
from mus4mc.pipeline.pieces import Piece, Tally
from mus4mc.pipeline.plan import Plan
from mus4mc.sequence.sites import Filters, read_sites
from mus4mc.sequence.stretches import Stretches
from mus4mc.tracks.records import Records

# Told, after each batch, the share of the chunk that it was and its sites. It may raise to stop the work.
Report = Callable[[float, int], None]


class ChunkScorer:
    def __init__(self, plan: Plan, model: Model, choice: Choice | None = None) -> None:
        self.plan, settings = plan, plan.settings
        self._engine = open_engine(model, choice or Choice(settings.engine, settings.device))
        self._filters = Filters(**settings.filters)
        self._encoders = [(output.content, output.encoder(plan.contigs)) for output in settings.outputs]

    def encode(self, stretches: Stretches, report: Report = lambda share, sites: None) -> Piece:
        sites = read_sites(self.plan.genome, stretches, self._filters)
        count, threshold = len(sites.starts), self.plan.settings.threshold
        scores = self._engine.score(sites.codes, sites.starts, lambda done: report(done / count, done))
        if not count:
            report(1, 0)
        ends = sites.positions + np.uint32(1)
        records = Records(stretches.contig, sites.borders, sites.positions, ends, scores, sites.strands).by_contig()
        contents: dict[str, Callable[[], Records]] = {
            "sites": lambda: records,
            "calls": lambda: records.at_least(threshold),
            "density": lambda: records.density(threshold, self.plan.genome.lengths),
        }
        encoded = [encode(contents[content]()) for content, encode in self._encoders]
        return Piece(encoded, Tally(count, int(np.count_nonzero(scores >= threshold)), sites.skipped))
