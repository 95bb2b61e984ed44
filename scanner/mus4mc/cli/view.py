"""The command view."""

from typing import Any

import click

import mus4mc
from mus4mc.cli import options


@click.command()
@click.argument("tracks", nargs=-1, required=True)
@click.option("--genome", required=True, metavar="FASTA")
@click.option("--locus", metavar="chr1:1,000-2,000|GENE|all", help="Where to start.  [default: the first record]")
@click.option(
    "--feature", metavar="TYPE", help="The rows of a GTF or GFF file to draw.  [default: transcripts with their exons]"
)
@options.circular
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
    "--assembly",
    metavar="NAME",
    help="UCSC's name for the genome, for the hub.  [default: known by its lengths, or else the hub holds the genome]",
)
def view(directory: str | None, assembly: str | None, port: int | None, no_browser: bool, **chosen: Any) -> None:
    """Show tracks in igv.js, with no network.

    TRACKS are a scan's outputs, and genes or regions as GTF, GFF or BED.
    """
    if directory is not None:
        click.echo("\n".join(map(str, mus4mc.write_browser_files(directory=directory, assembly=assembly, **chosen))))
        return
    with mus4mc.view(port=port or 0, **chosen) as viewer:
        click.echo(viewer.url)
        click.echo("Press Ctrl-C to stop.", err=True)
        if not no_browser:
            viewer.open_browser()
        viewer.wait()


COMMANDS = [view]
