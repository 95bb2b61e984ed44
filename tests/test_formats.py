"""What a release stored must open in every later one. Never remake these samples; add one for each new format."""

import shutil
from pathlib import Path

import numpy as np
import pyBigWig
import pytest

import mus4mc
from reference import assert_matches_reference, read_fasta, read_rows

SAMPLES = sorted((Path(__file__).parent / "formats").iterdir())


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_half_done_array_and_its_model_can_be_finished(sample):
    shutil.copytree(sample, ".", dirs_exist_ok=True)
    for path in Path("work").glob("*.json"):
        path.write_text(path.read_text().replace("/sample", str(Path.cwd())))
    model = mus4mc.load_model("work/cache/model.onnx")
    assert mus4mc.status("work").missing == [2]
    mus4mc.work("work", 2)
    mus4mc.merge("work")
    assert assert_matches_reference("a.bed.gz", read_fasta("genome.fa"), model)
    with pyBigWig.open("a.bw") as track:
        np.testing.assert_allclose(track.intervals("one"), np.array(read_rows("a.bed.gz"))[:, 1:4].astype(float), 1e-6)
