"""A model: one ONNX file with its card, and its weights laid out as stages."""

import hashlib
import json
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
from mus4mc.model.catalog import BUNDLED, find_model
from mus4mc.model.stages import Floats, Stages
from mus4mc.sequence.bases import WINDOW, Codes, random_windows


def open_session(content: bytes, providers: list[Any]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Our own threads each run the session. Left unset, its threads try to pin themselves and fail under Slurm.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(content, options, providers, enable_fallback=False)


class Model:
    def __init__(self, name: str, path: Path, content: bytes) -> None:
        self.name, self.path, self.content = name, path, content
        try:
            self._session = open_session(content, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base
            reason = str(error).strip().splitlines()[0].split(" : ")[-1]
            raise Mus4mcError(f"{path} is not an ONNX model that can be run here: {reason}") from error
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.card = self._read_card()
        self.output: str = self._session.get_outputs()[0].name

    def _read_card(self) -> Card:
        inputs = [(given.name, given.type, given.shape[1:]) for given in self._session.get_inputs()]
        try:
            fields = json.loads(self.metadata[CARD_KEY])
            if fields["format_version"] > MODEL_FORMAT:
                raise Mus4mcError(
                    f"{self.path} has model format {fields['format_version']}, and this mus4mc reads up to "
                    f"{MODEL_FORMAT}; upgrade mus4mc"
                )
            card = Card(**fields)
        except (KeyError, TypeError, ValueError) as error:
            raise Mus4mcError(f"{self.path} is not a mus4mc model: it has no valid model card") from error
        if inputs != [("codes", "tensor(uint8)", [WINDOW])]:
            raise Mus4mcError(f"{self.path} is not a mus4mc model: its input is not uint8 codes [n, {WINDOW}]")
        return card

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def stages(self) -> Stages | None:
        """The stages' arrays are further outputs of the graph, so reading them needs no `onnx` import."""
        if STAGES_KEY not in self.metadata:
            return None
        names = [output.name for output in self._session.get_outputs()[1:]]
        arrays = self._session.run(names, {"codes": random_windows(1)})
        return Stages.from_arrays(json.loads(self.metadata[STAGES_KEY]), dict(zip(names, arrays, strict=True)))

    def reference(self, windows: Codes) -> Floats:
        """Score (n, 41) windows with ONNX Runtime on the CPU."""
        return self._session.run([self.output], {"codes": np.ascontiguousarray(windows)})[0]

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "path": str(self.path), **asdict(self.card)}


def load_model(model: PathLike | Model = defaults.MODEL) -> Model:
    """Open a bundled model by name, or any model by path."""
    if isinstance(model, Model):
        return model
    name, path = find_model(model)
    return Model(name, path, path.read_bytes())


def list_models() -> list[dict[str, Any]]:
    """Return the bundled models' cards, each with its `name` and `path`."""
    return [load_model(name).describe() for name in BUNDLED]
