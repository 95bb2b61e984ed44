"""Run docs/tutorial.md as its reader would, with a folder standing in for UCSC's server."""

import gzip
import os
import re
import shutil
import sys
from pathlib import Path

import pandas
import pytest

from conftest import shell

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_tutorial_leads_from_a_download_to_a_figure():
    server = Path("server").absolute()
    (server / "genes").mkdir(parents=True)
    (server / "mm39.fa.gz").write_bytes(gzip.compress((ROOT / "examples/genome.fa").read_bytes()))
    transcripts = [
        f'chr1\tRefSeq\ttranscript\t{start}\t{start + 900}\t.\t+\t.\tgene_id "g{start}"; transcript_id "t{start}";\n'
        for start in range(2001, 20_000, 2000)
    ]
    (server / "genes/mm39.ncbiRefSeq.gtf.gz").write_bytes(gzip.compress("".join(transcripts).encode()))

    blocks = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    script, addresses = re.subn(r"https://\S+", server.as_uri(), "".join(blocks))
    assert addresses == 1
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    first_calls = shell("bash", "-ec", script, env=os.environ | {"PATH": path})

    assert [len(line.split("\t")) for line in first_calls.splitlines()] == [6, 6, 6]
    promoters, enrichment = pandas.read_table("promoters.tsv"), pandas.read_table("enrichment.tsv")
    assert len(promoters) == len(transcripts)
    assert enrichment.calls.tolist() == [promoters.calls.sum()] and promoters.calls.sum() > 0
    assert all(Path(name).read_bytes().startswith(b"\x89PNG") for name in ("profile.png", "enrichment.png"))
