"""Turn options into a plan, and find every fault that can be found before the scan."""

import shutil
import time
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from mus4mc.engines import Choice, choose_engine, open_engine
from mus4mc.errors import Mus4mcError
from mus4mc.inputs.contig_names import ContigMatcher, restyle
from mus4mc.inputs.genome import open_genome
from mus4mc.io.paths import STANDARD_STREAM
from mus4mc.io.writing import check_outputs
from mus4mc.model.loading import Model, load_model
from mus4mc.pipeline.chunks import make_chunks, select
from mus4mc.pipeline.options import ScanOptions
from mus4mc.pipeline.plan import Plan, Settings
from mus4mc.pipeline.scoring import ChunkScorer
from mus4mc.pipeline.summary import summary_path
from mus4mc.runtime.threads import map_in_order
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.sites import Filters, read_sites
from mus4mc.tracks.tabix import INDEX_SUFFIXES

SITES_PER_BASE = 0.42
_TRIAL_CHUNKS, _TRIAL_BASES = 16, 4000
_MOST_BYTES_PER_BASE = 2 * 300  # a piece and an output, with the longest contig names
_DISK_MARGIN = 1.1


def make_plan(options: ScanOptions, on_this_machine: bool) -> tuple[Plan, Model]:
    outputs = options.outputs()
    model = load_model(options.model)
    threshold = model.card.threshold(options.fpr, options.min_prob)
    filters = options.filters(model.card)
    # A card in this machine says nothing of the nodes that will do the work.
    device = "cpu" if options.device == "auto" and not on_this_machine else options.device
    at_least = choose_engine(model, options.engine, device, 0)
    if on_this_machine and at_least.device == "cuda":
        open_engine(model, at_least)  # fail before the genome is read

    indexes = [output.path + suffix for output in outputs if output.bgzipped for suffix in INDEX_SUFFIXES]
    summary = summary_path(outputs)
    inputs = (options.genome, options.regions, options.exclude, options.aliases, model.path)
    check_outputs([*(output.path for output in outputs), *indexes, *([summary] if summary else [])], inputs)

    genome = open_genome(options.genome)
    names = restyle(genome.names, options.contig_names, options.aliases)
    typed = [options.region] if isinstance(options.region, str) else options.region or ()
    contigs = ContigMatcher(genome.names, options.genome, also=names if options.contig_names else ())
    chunks = make_chunks(select(genome, contigs, typed, options.regions, options.exclude))
    sites = int(chunks.bases().sum() * SITES_PER_BASE)
    choice = choose_engine(model, options.engine, device, sites) if device == "auto" else at_least
    settings = Settings(
        genome.checksum, model.name, model.digest, *choice, asdict(filters), threshold, outputs, [0, chunks.total]
    )
    return Plan(settings, genome, names, chunks), model


def count_sites(plan: Plan, workers: int) -> Positions:
    """Return each chunk's exact number of sites."""
    filters = Filters(**plan.settings.filters)
    counts: list[int] = []

    def count(chunk: int) -> int:
        return len(read_sites(plan.genome, plan.chunks.stretches_of(chunk), filters).starts)

    map_in_order(count, range(plan.chunks.total), counts.append, workers)
    return np.array(counts)


@dataclass(frozen=True)
class Trial:
    """What a small sample of the scan cost on one thread."""

    bases: int
    sites: int
    seconds: float
    output_bytes: list[int]


def scorer_on_cpu(plan: Plan, model: Model) -> ChunkScorer:
    """For a trial on a machine that only plans."""
    return ChunkScorer(plan, model, Choice(plan.settings.engine, "cpu"))


def run_trial(scorer: ChunkScorer) -> Trial:
    """Scan a little from all over the genome. This also compiles every kernel that the scan needs."""
    stretches = scorer.plan.chunks.stretches
    spread = stretches[:: max(1, len(stretches) // _TRIAL_CHUNKS)]
    warm_up, sample = (replace(spread, end=np.minimum(spread.end, spread.start + n)) for n in (100, _TRIAL_BASES))
    scorer.encode(warm_up)
    began = time.perf_counter()
    encoded, tally = scorer.encode(sample)
    sizes = [sum(map(len, streams.values())) for streams in encoded]
    return Trial(max(int(sample.length.sum()), 1), tally.sites, time.perf_counter() - began, sizes)


def check_disk(plan: Plan, output_bytes: list[float], work: Path, piece_share: float = 1) -> None:
    """Pieces stay until the outputs are whole, so both need room at once."""
    work = next(folder for folder in (work, *work.parents) if folder.exists())
    outputs = zip(plan.settings.outputs, output_bytes, strict=True)
    needs = [(Path(o.path).resolve().parent, size) for o, size in outputs if o.path != STANDARD_STREAM]
    needs.append((work, sum(output_bytes) * piece_share))
    by_device: Counter[int] = Counter()
    for folder, size in needs:
        by_device[folder.stat().st_dev] += int(size * _DISK_MARGIN)
    for folder, _ in needs:
        need, free = by_device[folder.stat().st_dev], shutil.disk_usage(folder).free
        if need > free:
            raise Mus4mcError(
                f"not enough disk space in {folder}: the scan needs about {need / 1e6:,.0f} MB, and "
                f"{free / 1e6:,.0f} MB are free; make room, or move the pieces with --work"
            )


def check_disk_for_scan(scorer: ChunkScorer, work: Path, piece_share: float) -> None:
    """The trial is skipped where even the worst case fits."""
    plan = scorer.plan
    bases, count = int(plan.chunks.bases().sum()), len(plan.settings.outputs)
    try:
        check_disk(plan, [bases * _MOST_BYTES_PER_BASE] * count, work)
    except Mus4mcError:
        trial = run_trial(scorer)
        check_disk(plan, [size * bases / trial.bases for size in trial.output_bytes], work, piece_share)
