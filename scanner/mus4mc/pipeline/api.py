"""`scan`, `plan` and `scores`: the three ways to scan, and their options."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mus4mc import defaults
from mus4mc.io.paths import PathLike
from mus4mc.model.loading import Model
from mus4mc.pipeline.array_planning import Forecast, plan_array
from mus4mc.pipeline.in_memory import Scores, score_region
from mus4mc.pipeline.options import ScanOptions
from mus4mc.pipeline.scanning import run_scan
from mus4mc.pipeline.summary import Summary

if TYPE_CHECKING:
    from distributed import Client


def scan(
    genome: PathLike,
    output: PathLike | Sequence[PathLike] = (),
    *,
    calls: PathLike | None = None,
    density: PathLike | None = None,
    model: PathLike | Model | None = None,
    fpr: float | None = None,
    min_prob: float | None = None,
    region: str | Sequence[str] = (),
    regions: PathLike | None = None,
    exclude: PathLike | None = None,
    feature: str = defaults.FEATURE,
    circular: str | Sequence[str] = (),
    strand: str = defaults.BOTH_STRANDS,
    context: str | None = None,
    skip_masked: bool = False,
    contig_names: str | None = None,
    aliases: PathLike | None = None,
    device: str = defaults.AUTO,
    engine: str = defaults.AUTO,
    workers: int | None = None,
    work: PathLike | None = None,
    scheduler: "str | Client | None" = None,
    progress: bool = False,
) -> Summary:
    """Score every site of a FASTA file, write tracks, and return the summary that is written beside them.

    The options are the command's. With no `model`, the genome's composition chooses a bundled one.
    `scheduler` is a dask.distributed address or `Client`. An interrupted scan resumes when it is run again.
    """
    return run_scan(ScanOptions.of_call(scan, locals()), Path(work).absolute() if work else None, scheduler, progress)


def plan(
    genome: PathLike,
    output: PathLike | Sequence[PathLike] = (),
    *,
    work: PathLike,
    tasks: int,
    script: str | None = None,
    calls: PathLike | None = None,
    density: PathLike | None = None,
    model: PathLike | Model | None = None,
    fpr: float | None = None,
    min_prob: float | None = None,
    region: str | Sequence[str] = (),
    regions: PathLike | None = None,
    exclude: PathLike | None = None,
    feature: str = defaults.FEATURE,
    circular: str | Sequence[str] = (),
    strand: str = defaults.BOTH_STRANDS,
    context: str | None = None,
    skip_masked: bool = False,
    contig_names: str | None = None,
    aliases: PathLike | None = None,
    device: str = defaults.AUTO,
    engine: str = defaults.AUTO,
    workers: int | None = None,
) -> Forecast:
    """Prepare a scan as `tasks` independent tasks, or one a chunk if that is fewer, and return what it will take.

    `workers` is the CPUs that `script` requests for each task. The other options are `scan`'s.
    """
    return plan_array(ScanOptions.of_call(plan, locals()), Path(work).absolute(), tasks, script)


def scores(
    genome: PathLike,
    region: str,
    *,
    model: PathLike | Model | None = None,
    fpr: float | None = None,
    min_prob: float | None = None,
    circular: str | Sequence[str] = (),
    strand: str = defaults.BOTH_STRANDS,
    context: str | None = None,
    skip_masked: bool = False,
    device: str = defaults.AUTO,
    engine: str = defaults.AUTO,
    workers: int | None = None,
) -> Scores:
    """Return the sites that `scan` would write for one region, such as "chr1:1,001-9,000", and write no file."""
    return score_region(genome, region, circular, model, fpr, min_prob, device, engine, workers, filters=locals())
