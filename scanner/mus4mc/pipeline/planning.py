"""Turn options into a plan, and find every fault that can be found before the scan."""

import shutil
import time
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from mus4mc import defaults
from mus4mc.engines import Choice, choose_engine
from mus4mc.errors import Mus4mcError
from mus4mc.inputs.contig_names import ContigMatcher, restyle
from mus4mc.inputs.genome import open_genome
from mus4mc.io.paths import INDEX_SUFFIXES
from mus4mc.io.writing import check_outputs
from mus4mc.model.choosing import model_for
from mus4mc.model.loading import Model, load_model
from mus4mc.pipeline.chunks import make_chunks
from mus4mc.pipeline.options import ScanOptions
from mus4mc.pipeline.plan import Plan, Settings
from mus4mc.pipeline.scoring import ChunkScorer
from mus4mc.pipeline.selection import select
from mus4mc.pipeline.summary import check_summary_paths, summary_paths
from mus4mc.runtime.threads import map_in_order
from mus4mc.sequence.bases import Positions
from mus4mc.sequence.sites import Filters, read_sites
from mus4mc.tracks import Output

_TRIAL_CHUNKS, _TRIAL_BASES = 16, 4000
_MOST_BYTES_PER_BASE = 300  # with the longest contig names
_DISK_MARGIN = 1.1


def _check_outputs(outputs: list[Output], options: ScanOptions, model: Model | None) -> None:
    indexes = [output.path + suffix for output in outputs if output.bgzipped for suffix in INDEX_SUFFIXES]
    inputs = (options.genome, options.regions, options.exclude, options.aliases, model.path if model else None)
    check_outputs([*(output.path for output in outputs), *indexes, *summary_paths(outputs)], inputs)
    check_summary_paths(outputs)


def make_plan(options: ScanOptions, on_this_machine: bool) -> tuple[Plan, Model]:
    outputs = options.outputs()
    named_model = load_model(options.model) if options.model is not None else None
    _check_outputs(outputs, options, named_model)
    genome = open_genome(options.genome, options.circular)
    model = model_for(genome, named_model)
    threshold = model.card.threshold(options.fpr, options.min_prob)
    filters = Filters.among(options.given, model.card)
    names = restyle(genome.names, options.contig_names, options.aliases)
    contigs = ContigMatcher(genome.names, options.genome, also=names if options.contig_names else ())
    chunks = make_chunks(select(genome, contigs, options))

    # A GPU in this machine says nothing of the nodes that will do the work.
    device = "cpu" if options.device == defaults.AUTO and not on_this_machine else options.device
    choice = choose_engine(model, options.engine, device, chunks.expected_sites())
    settings = Settings(
        genome_checksum=genome.index.checksum,
        model=model.name,
        model_sha256=model.digest,
        engine=choice.engine,
        device=choice.device,
        filters=asdict(filters),
        threshold=threshold,
        outputs=outputs,
        task_borders=[0, chunks.total],
        circular=np.flatnonzero(genome.circular).tolist(),
        model_chosen=model.chosen,
        genome=str(genome.source),
        command=options.command,
        options=options.given,
    )
    plan = Plan(settings, genome, names, chunks)
    for output in outputs:
        output.joiner.check_contigs(output.path, plan.contigs)
    settings.identity = plan.identify()
    return plan, model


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


def check_disk(plan: Plan, output_bytes: list[float], work: Path, whole_pieces: bool) -> None:
    """Pieces stay until the outputs are whole. Those of a local scan are small, since they point into the outputs."""
    work = next(folder for folder in (work, *work.parents) if folder.exists())
    needs = []
    for output, size in zip(plan.settings.outputs, output_bytes, strict=True):
        if output.is_file:
            needs.append((Path(output.path).resolve().parent, size))
        if whole_pieces or not (output.is_file and output.joiner.appends_in_place):
            needs.append((work, size))
    by_device: Counter[int] = Counter()
    for folder, size in needs:
        by_device[folder.stat().st_dev] += int(size * _DISK_MARGIN)
    for folder, _ in needs:
        need, free = by_device[folder.stat().st_dev], shutil.disk_usage(folder).free
        if need > free:
            raise Mus4mcError(
                f"not enough disk space in {folder}: the scan needs about {need / 1e6:,.0f} MB, and "
                f"{free / 1e6:,.0f} MB are free; make room, or write elsewhere"
            )


def check_disk_for_scan(scorer: ChunkScorer, work: Path, share_left: float, whole_pieces: bool) -> None:
    """The trial is skipped where even the worst case fits."""
    plan = scorer.plan
    bases, count = int(plan.chunks.bases().sum()), len(plan.settings.outputs)
    try:
        check_disk(plan, [bases * _MOST_BYTES_PER_BASE] * count, work, whole_pieces)
    except Mus4mcError:
        trial = run_trial(scorer)
        check_disk(plan, [size * share_left * bases / trial.bases for size in trial.output_bytes], work, whole_pieces)
