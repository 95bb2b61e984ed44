"""scan, plan, work, status and merge."""

from typing import Any

import click

import mus4mc
from mus4mc import defaults
from mus4mc.cli import options
from mus4mc.tracks.formats import extensions_for

scan_options = options.together(
    click.argument("genome"),
    click.option(
        "-o", "--output", multiple=True, metavar="TRACK",
        help=f"Write every site: {extensions_for('sites')}, or - for BED on standard output. Repeatable.",
    ),
    click.option("--calls", metavar="FILE", help=f"Write the sites that are called: {extensions_for('calls')}."),
    click.option("--density", metavar="FILE", help="Write the share of sites called in each 1 kb."),
    options.threshold,
    options.genome_model,
    options.engine,
    click.option("--region", multiple=True, metavar="chr1:1,000-2,000", help="One-based, inclusive. Repeatable."),
    click.option("--regions", metavar="BED|GFF", help="Scan only these regions."),
    click.option("--exclude", metavar="BED|GFF", help="Leave these regions out."),
    options.feature,
    options.circular,
    options.choice("--strand", defaults.STRANDS, f"[default: {defaults.BOTH_STRANDS}]"),
    options.choice("--context", defaults.CONTEXTS, "Scan only cytosines in this context."),
    click.option("--skip-masked", is_flag=True, help="Leave out lower-case cytosines."),
    options.naming,
)  # fmt: skip


@click.command()
@scan_options
@click.option("--work", metavar="DIR", help="Keep the pieces here.  [default: beside the first output]")
@options.workers
@click.option("--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster.")
@options.quiet
def scan(quiet: bool, **chosen: Any) -> None:
    """Score a genome and write tracks.

    GENOME is FASTA: plain, gzip or bgzip. An interrupted scan resumes when it is run again.
    """
    summary = mus4mc.scan(progress=not quiet, **options.given(chosen))
    if not quiet:
        click.echo(summary, err=True)


@click.command()
@scan_options
@click.option("--work", required=True, metavar="DIR", help="A directory that every node can reach.")
@click.option("--tasks", required=True, type=int, help="Split the scan into this many tasks.")
@options.choice("--script", defaults.SCHEDULERS, "Write a script that submits the tasks and the merge.")
@click.option(
    "--workers",
    type=int,
    help=f"CPUs to request for a task.  [default: {defaults.TASK_CPUS}, or {defaults.GPU_TASK_CPUS} with a GPU]",
)
def plan(**chosen: Any) -> None:
    """Prepare a scan as a job array."""
    click.echo(mus4mc.plan(**options.given(chosen)))


@click.command()
@click.argument("directory")
@click.option("--task", type=int, help="From 1.  [default: the scheduler's array index]")
@options.workers
@options.quiet
def work(quiet: bool, **chosen: Any) -> None:
    """Run one task of a plan."""
    tally = mus4mc.work(progress=not quiet, **chosen)
    if not quiet:
        click.echo(f"done: {tally.sites:,} sites, peak memory {tally.peak_memory / 1e6:,.0f} MB", err=True)


@click.command()
@click.argument("directory")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON, for a workflow manager.")
def status(directory: str, as_json: bool) -> None:
    """Check a plan's pieces, and list the tasks still to run."""
    found = mus4mc.status(directory)
    click.echo(found.to_json() if as_json else found)


@click.command()
@click.argument("directory")
def merge(directory: str) -> None:
    """Join a plan's pieces into its outputs."""
    click.echo(mus4mc.merge(directory), err=True)


COMMANDS = [scan, plan, work, status, merge]
