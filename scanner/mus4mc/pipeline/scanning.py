"""A whole scan in one call: make the pieces and join them as they come."""

import logging
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from mus4mc.pipeline.cluster import connected, run_on_cluster
from mus4mc.pipeline.merging import Merger
from mus4mc.pipeline.options import ScanOptions
from mus4mc.pipeline.planning import check_disk_for_scan, make_plan, scorer_on_cpu
from mus4mc.pipeline.running import run_into_outputs
from mus4mc.pipeline.scoring import ChunkScorer
from mus4mc.pipeline.summary import Summary
from mus4mc.pipeline.work_directory import pieces_in, remove_work_directory, save_plan
from mus4mc.runtime.progress import Stopwatch
from mus4mc.runtime.resources import worker_count

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)


def run_scan(options: ScanOptions, work: Path | None, scheduler: "str | Client | None", progress: bool) -> Summary:
    clock, workers = Stopwatch(), worker_count(options.workers)
    plan, model = make_plan(options, on_this_machine=scheduler is None)
    files = plan.settings.files
    with ExitStack() as stack:
        client = stack.enter_context(connected(scheduler)) if scheduler else None
        # A scan to a stream alone cannot be resumed, so it has pieces only if a cluster must pass them on.
        directory = work or (plan.settings.folder_beside(files[0]) if files else None)
        if client and not directory:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mus4mc-", dir="."))).absolute()
        scorer = scorer_on_cpu(plan, model) if client else ChunkScorer(plan, model)
        if directory:
            share_left = 1 - len(pieces_in(directory)) / plan.chunks.total
            check_disk_for_scan(scorer, directory, share_left, whole_pieces=bool(client))
            if not work:
                directory.mkdir(0o700, exist_ok=True)  # the outputs may be private
            save_plan(plan, directory)
            if finished := len(pieces_in(directory)):
                log.info("resuming from %d of %d pieces in %s", finished, plan.chunks.total, directory)
        merger = stack.enter_context(Merger(plan, resumable=not client))
        if client:
            run_on_cluster(plan, client, merger.take, progress)
        else:
            run_into_outputs(scorer, merger, workers, clock, progress)
        summary = merger.publish(clock)
    if directory and not work:
        remove_work_directory(directory)
    return summary
