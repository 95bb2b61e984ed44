"""predict, variants, summarize, view, models and doctor."""

import json
from typing import Any

import click

import mus4mc
from mus4mc.cli import options
from mus4mc.errors import Mus4mcError


@click.command()
@click.argument("windows")
@options.table_output
@options.threshold
@options.engine
@click.option("--strand", metavar="both|+|-", help="[default: +, the sequence as given]")
@options.workers
def predict(windows: str, **chosen: Any) -> None:
    """Score windows, or every C of longer sequences.

    WINDOWS is FASTA, CSV, TSV or one sequence a line; - is standard input.
    """
    click.echo(mus4mc.predict(windows, **options.given(chosen)), err=True)


@click.command()
@click.argument("vcf")
@click.option("--genome", required=True, metavar="FASTA")
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE",
    help=".vcf or .tsv, each also .gz.  [default: a table on standard output]",
)
@options.engine
@options.workers
def variants(**chosen: Any) -> None:
    """Rescore the cytosines within reach of each allele."""
    click.echo(mus4mc.variants(**options.given(chosen)), err=True)


@click.command()
@click.argument("track")
@click.option("--regions", required=True, metavar="BED|GTF")
@click.option("--feature", metavar="TYPE", help="The GTF or GFF features to take.  [default: gene]")
@click.option("--upstream", type=int, metavar="N", help="Take N bases before each region's start, by its strand, ...")
@click.option("--downstream", type=int, metavar="N", help="... to N bases after that start, in place of the region.")
@options.table_output
@options.threshold
@click.option("--model", metavar="NAME|FILE.onnx", help="The track's model, for --fpr.  [default: the scan's]")
@click.option("--plot", metavar="FILE", help="Draw the profile around the starts: .png, .svg or .pdf.")
@options.workers
def summarize(**chosen: Any) -> None:
    """Give each region's sites, mean, maximum and calls."""
    mus4mc.summarize(**options.given(chosen))


@click.command()
@click.argument("tracks", nargs=-1, required=True)
@click.option("--genome", required=True, metavar="FASTA")
@click.option("--locus", metavar="chr1:1,000-2,000", help="Where to start.")
@options.naming
@click.option("--port", type=int, help="[default: any free one]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option(
    "--write",
    "directory",
    metavar="DIR",
    help="Serve nothing; write a UCSC hub, an IGV session and a JBrowse 2 config.",
)
@click.option(
    "--assembly", metavar="NAME", help="UCSC's name for the genome, for the hub.  [default: the FASTA's name]"
)
def view(directory: str | None, assembly: str | None, port: int | None, no_browser: bool, **chosen: Any) -> None:
    """Show tracks in igv.js, with no network."""
    if directory:
        click.echo("\n".join(map(str, mus4mc.write_browser_files(directory=directory, assembly=assembly, **chosen))))
        return
    with mus4mc.view(port=port or 0, **chosen) as viewer:
        click.echo(viewer.url)
        click.echo("Press Ctrl-C to stop.", err=True)
        if not no_browser:
            viewer.open_browser()
        viewer.wait()


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the whole cards.")
def models(as_json: bool) -> None:
    """List the bundled models."""
    cards = mus4mc.list_models()
    if as_json:
        click.echo(json.dumps(cards))
        return
    click.echo(f"{'name':12}{'architecture':14}{'mark':12}{'AUROC':7}measured against")
    for card in cards:
        mark, auroc = f"{card['modification']}, {card['molecule']}", card["validation"]["auroc"]
        click.echo(f"{card['name']:12}{card['architecture']:14}{mark:12}{auroc:<7.3f}{card['training']['negatives']}")


@click.command()
@click.option("--model", "models", multiple=True, metavar="NAME|FILE.onnx", help="[default: every bundled one]")
def doctor(models: tuple[str, ...]) -> None:
    """Open each engine, check it against the reference and time it."""
    failed = 0
    for check in mus4mc.doctor(models):
        click.echo(check)
        failed += check.failed
    if failed:
        raise Mus4mcError(f"{failed} engines disagree with the reference")


COMMANDS = [predict, variants, summarize, view, models, doctor]
