import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import mus4mc
from mus4mc.engines import open_on_cpu
from mus4mc.errors import Mus4mcError
from mus4mc.model import catalog
from mus4mc.model.card import CARD_KEY, MODEL_FORMAT, STAGES_KEY
from mus4mc.sequence.bases import random_windows
from mus4mc_export.networks.table import TableNetwork
from mus4mc_export.onnx_file import STATE_KEY, ModelFile, load_network
from mus4mc_export.training.fitting import logits

RELEASED = Path(__file__).parent / "formats/1/work/cache/model.onnx"


@pytest.fixture(scope="module")
def written(tmp_path_factory, mouse):
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("model") / "m.onnx"
    file = ModelFile(TableNetwork(), path)
    training = {"positives": "my\x1b[2Jsites.txt"}
    file.write(file.with_card(replace(mouse.card, format_version=MODEL_FORMAT, training=training)))
    return path


def overwritten(source, start, replacement):
    content = bytearray(Path(source).read_bytes())
    content[start : start + len(replacement)] = replacement[: len(content) - start]
    Path("damaged.onnx").write_bytes(content)
    return "damaged.onnx"


def with_metadata(source, key, change):
    proto = onnx.load(source)
    entry = next(entry for entry in proto.metadata_props if entry.key == key)
    entry.value = change if isinstance(change, str) else json.dumps(change(json.loads(entry.value)))
    onnx.save(proto, "edited.onnx")
    return "edited.onnx"


def test_a_table_model_is_small_and_keeps_its_weights(written):
    model, windows = mus4mc.load_model(written), random_windows(50)
    assert written.stat().st_size < 1_000_000
    from_torch = torch.tensor(logits(load_network(model).eval(), windows)).sigmoid()
    np.testing.assert_allclose(open_on_cpu(model).score_windows(windows), from_torch, atol=1e-5)


def test_damage_anywhere_in_a_written_model_is_refused(written):
    content = written.read_bytes()
    in_graph, in_tables = range(0, 6000, 300), range(0, len(content), 40_000)
    in_metadata = range(len(content) - 9000, len(content), 250)
    for start in (*in_graph, *in_tables, *in_metadata, len(content) - 1):
        for replacement in (bytes(512), bytes([content[start] ^ 1])):
            with pytest.raises(Mus4mcError, match=r"is damaged|has model format"):
                mus4mc.load_model(overwritten(written, start, replacement))


def test_a_model_that_lost_its_checksum_is_refused_and_a_saved_copy_is_not(written):
    proto = onnx.load(written)
    onnx.save(proto, "copy.onnx")
    assert mus4mc.load_model("copy.onnx").card.architecture == "table"
    del proto.metadata_props[-1]
    onnx.save(proto, "copy.onnx")
    with pytest.raises(Mus4mcError, match="damaged"):
        mus4mc.load_model("copy.onnx")


def test_a_zeroed_block_in_a_released_model_is_refused(refused, genome):
    damaged = overwritten(RELEASED, 65_000, bytes(512))
    assert "is damaged" in refused("scan", genome, "-o", "a.bw", "--model", damaged)


def test_one_changed_byte_in_a_bundled_model_of_format_1_is_refused(mouse, monkeypatch):
    shutil.move(overwritten(mouse.path, 800_000, bytes([mouse.content[800_000] ^ 1])), "mouse.onnx")
    monkeypatch.setattr(catalog, "BUNDLED_FOLDER", Path.cwd())
    with pytest.raises(Mus4mcError, match="install mus4mc again"):
        mus4mc.load_model("mouse")


NOT_THE_JSON = ["", "{", "null", "[]", "{}", "3", '"text"', "[" * 100_000]


def with_first_stage(**fields):
    return lambda layout: layout | {"views": [[layout["views"][0][0] | fields, *layout["views"][0][1:]]]}


@pytest.mark.parametrize(
    ("key", "change"),
    [
        *((key, text) for key in (CARD_KEY, STAGES_KEY) for text in NOT_THE_JSON),
        (CARD_KEY, lambda card: card | {"background_at_or_above": []}),
        (CARD_KEY, lambda card: card | {"format_version": "1"}),
        (CARD_KEY, lambda card: card | {"molecule": None}),
        (STAGES_KEY, lambda layout: layout | {"dense": []}),
        (STAGES_KEY, lambda layout: layout | {"views": []}),
        (STAGES_KEY, lambda layout: layout | {"dense": layout["dense"][::-1]}),
        (STAGES_KEY, lambda layout: layout | {"views": [layout["views"][0][::-1]]}),
        (STAGES_KEY, with_first_stage(kind="Attention")),
        (STAGES_KEY, with_first_stage(rows="dense0.bias")),
        (STAGES_KEY, with_first_stage(taps="view0.stage0.first_row")),
    ],
    ids=lambda value: str(value)[:12] if isinstance(value, str) else "",
)
def test_malformed_metadata_gets_one_line(refused, genome, key, change):
    edited = with_metadata(RELEASED, key, change)
    message = refused("scan", genome, "-o", "a.bw", "--model", edited)
    assert "edited.onnx" in message and "is damaged" in message


@pytest.mark.parametrize("change", [*NOT_THE_JSON[:6], lambda names: dict.fromkeys(names, names["out.bias"])])
def test_a_malformed_torch_state_gets_one_line(change):
    with pytest.raises(Mus4mcError, match="is damaged"):
        load_network(mus4mc.load_model(with_metadata(RELEASED, STATE_KEY, change)))


def test_models_shows_the_card_of_a_file(run, refused, written):
    status, out, _ = run("models", written)
    model = mus4mc.load_model(written)
    assert status == 0 and model.digest in out and "4mC in DNA" in out and "auroc" in out
    assert "sites.txt" in out and "\x1b" not in out
    assert json.loads(run("models", written, "--json").out)["training"] == model.card.training
    assert "neither a file nor a bundled model" in refused("models", "absent.onnx")
