"""What a release stored must open in every later one. Never remake these samples; add one for each new format."""

import json
import os
import shutil
import zlib
from pathlib import Path

import numpy as np
import pyBigWig
import pytest

import mus4mc
from reference import assert_matches_reference, read_fasta, read_rows

SAMPLES = sorted((Path(__file__).parent / "formats").iterdir())


def unpack(sample):
    shutil.copytree(sample, ".", dirs_exist_ok=True)
    for path in Path("work").glob("*.json"):
        path.write_text(path.read_text().replace("/sample", str(Path.cwd())))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_half_done_array_and_its_model_can_be_finished(sample):
    unpack(sample)
    model = mus4mc.load_model("work/cache/model.onnx")
    assert mus4mc.status("work").missing == [2]
    mus4mc.work("work", 2)
    mus4mc.merge("work")
    assert assert_matches_reference("a.bed.gz", read_fasta("genome.fa"), model)
    with pyBigWig.open("a.bw") as track:
        np.testing.assert_allclose(track.intervals("one"), np.array(read_rows("a.bed.gz"))[:, 1:4].astype(float), 1e-6)


@pytest.mark.parametrize("touched", [False, True])
def test_released_pieces_are_kept_only_if_their_genome_is_untouched(touched):
    """They have no proof of their bases. The piece here is marked, so that it can be told from a new one."""
    unpack(SAMPLES[0])
    record, status = json.loads(Path("work/genome.json").read_text()), Path("genome.fa").stat()
    record["stamp"] = [status.st_size, status.st_mtime_ns, status.st_ctime_ns + touched]
    Path("work/genome.json").write_text(json.dumps(record))
    piece = Path("work/pieces/000000.piece")
    marked = piece.read_bytes()[:-4].replace(b'"other_strand": 0', b'"other_strand": 7')
    piece.write_bytes(marked + zlib.crc32(marked).to_bytes(4, "little"))
    os.utime(piece, ns=(status.st_ctime_ns + 10**9,) * 2)
    shutil.copytree("work", "resumed")

    mus4mc.work("work", 2)
    merged = mus4mc.merge("work")
    resumed = mus4mc.scan("genome.fa", ["a.bw", "a.bed.gz"], model="multiscale", work="resumed")
    assert merged.skipped["other_strand"] == resumed.skipped["other_strand"] == (0 if touched else 7)
