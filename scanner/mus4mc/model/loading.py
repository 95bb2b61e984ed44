"""A model: one ONNX file with its card, and its weights laid out as stages."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from mus4mc import defaults
from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike
from mus4mc.model.card import CARD_KEY, MODEL_FORMAT, STAGES_KEY, Card
from mus4mc.model.catalog import BUNDLED, FORMAT_1_DIGESTS, find_model
from mus4mc.model.checksum import CHECKSUM_KEY, has_zeroed_block, is_intact
from mus4mc.model.stage_checks import check_shapes
from mus4mc.model.stages import Floats, Stages
from mus4mc.sequence.bases import WINDOW, Codes, random_windows

# What comes of reading JSON that has another shape than it should.
MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


def open_session(content: bytes, providers: list[Any]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Our own threads each run the session. Left unset, its threads try to pin themselves and fail under Slurm.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(content, options, providers, enable_fallback=False)


class Model:
    """A model file that has been read and checked. `name` is a bundled model's name, or a path."""

    chosen = "named"  # or how `model_for` came to it

    def __init__(self, name: str, path: Path, content: bytes) -> None:
        self.name, self.path, self.content = name, path, content
        with self._blaming_the_file():
            self._session = open_session(content, ["CPUExecutionProvider"])
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            self.output: str = self._session.get_outputs()[0].name
            inputs = [(given.name, given.type, given.shape[1:]) for given in self._session.get_inputs()]
        self.card = self._read_card()
        if not self._is_intact():
            remedy = "install mus4mc again" if name in BUNDLED else "copy it again, or train it again"
            raise Mus4mcError(f"{path} is damaged, or was edited after it was written; {remedy}")
        if inputs != [("codes", "tensor(uint8)", [WINDOW])]:
            raise Mus4mcError(f"{path} is not a mus4mc model: its input is not uint8 codes [n, {WINDOW}]")

    @contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # ONNX Runtime's errors share no other base
            reason = str(error).strip().partition("\n")[0].split(" : ")[-1]
            raise Mus4mcError(
                f"{self.path} is not an ONNX model that can be run here, or is damaged: {reason}"
            ) from error

    def _read_card(self) -> Card:
        try:
            fields = json.loads(self.metadata[CARD_KEY])
            if fields["format_version"] > MODEL_FORMAT:
                raise Mus4mcError(
                    f"{self.path} has model format {fields['format_version']}, and this mus4mc reads up to "
                    f"{MODEL_FORMAT}; upgrade mus4mc"
                )
            return Card(**fields)
        except MALFORMED as error:
            raise Mus4mcError(f"{self.path} is not a mus4mc model, or is damaged: it has no valid card") from error

    def _is_intact(self) -> bool:
        if self.card.format_version > 1 or CHECKSUM_KEY in self.metadata:
            return is_intact(self.content, self.metadata.get(CHECKSUM_KEY))
        if self.name in FORMAT_1_DIGESTS:
            return self.digest == FORMAT_1_DIGESTS[self.name]
        return not has_zeroed_block(self.content)

    def chosen_as(self, how: str) -> "Model":
        self.chosen = how
        return self

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def stages(self) -> Stages | None:
        """The stages' arrays are further outputs of the graph, so reading them needs no `onnx` import."""
        if STAGES_KEY not in self.metadata:
            return None
        with self._blaming_the_file():
            names = [output.name for output in self._session.get_outputs()[1:]]
            arrays = self._session.run(names, {"codes": random_windows(1)})
        try:
            stages = Stages.from_arrays(json.loads(self.metadata[STAGES_KEY]), dict(zip(names, arrays, strict=True)))
            check_shapes(stages)
        except MALFORMED as error:
            raise Mus4mcError(f"{self.path} is damaged: its description of its stages is not valid") from error
        return stages

    def reference(self, windows: Codes) -> Floats:
        """Return a probability for each of the (n, 41) windows, from ONNX Runtime on the CPU."""
        with self._blaming_the_file():
            probabilities = self._session.run([self.output], {"codes": np.ascontiguousarray(windows)})[0]
            return probabilities.reshape(len(windows))

    def describe(self) -> dict[str, Any]:
        """Return the card's fields, with the model's `name`, `path` and `sha256`."""
        return {"name": self.name, "path": str(self.path), "sha256": self.digest, **asdict(self.card)}


def load_model(model: PathLike | Model = defaults.MODEL) -> Model:
    """Open a bundled model by name, or any model by path."""
    if isinstance(model, Model):
        return model
    name, path = find_model(model)
    return Model(name, path, path.read_bytes())


def list_models() -> list[dict[str, Any]]:
    """Return the bundled models' cards, each as `Model.describe` gives it."""
    return [load_model(name).describe() for name in BUNDLED]
