"""Write a network as one ONNX file, and open such a file again for more training."""

import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor, nn

from mus4mc.engines import open_on_cpu
from mus4mc.errors import Mus4mcError
from mus4mc.io.paths import PathLike
from mus4mc.io.writing import write_whole
from mus4mc.model.card import CARD_KEY, STAGES_KEY, Card
from mus4mc.model.checksum import BLANK_CHECKSUM, CHECKSUM_KEY, seal
from mus4mc.model.loading import MALFORMED, Model
from mus4mc.model.stages import fixed_point
from mus4mc.sequence.bases import random_windows
from mus4mc_export.networks import ARCHITECTURES, Network
from mus4mc_export.networks.table import TableNetwork, Tables

STATE_KEY = "mus4mc.torch_state"
_TOLERANCE = 1e-4
_FEWEST_PACKED = 100_000  # numbers in an array that is worth packing


class _Probabilities(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, codes: Tensor) -> Tensor:
        return self.network(codes.long()).sigmoid()


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """The exporter warns of its own internals and of packages that we do not use."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _trace(network: Network) -> onnx.ModelProto:
    with _quiet_exporter():
        program = torch.onnx.export(
            _Probabilities(network).eval(),
            (torch.tensor(random_windows(3)),),
            input_names=["codes"],
            output_names=["probability"],
            dynamic_shapes=({0: torch.export.Dim("n")},),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    proto: onnx.ModelProto = program.model_proto
    # These hold stack traces, with the paths of whoever trained the model.
    graph = proto.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    return proto


def _store(proto: onnx.ModelProto, arrays: Mapping[str, NDArray[Any]], graph: onnx.GraphProto) -> dict[str, str]:
    """Add arrays to `graph`, except those that the model holds already. Return each one's stored name."""

    def identity(array: NDArray[Any]) -> tuple[Any, ...]:
        return array.dtype, array.shape, array.tobytes()

    held = {identity(numpy_helper.to_array(tensor)): tensor.name for tensor in proto.graph.initializer}
    for name, array in arrays.items():
        if identity(array) not in held:
            held[identity(array)] = f"stored.{name}"
            graph.initializer.append(numpy_helper.from_array(array, f"stored.{name}"))
    return {name: held[identity(array)] for name, array in arrays.items()}


def _attach_stages(proto: onnx.ModelProto, network: Network) -> None:
    if (stages := network.stages()) is None:
        return
    layout, arrays = stages.to_arrays()
    for name, stored in _store(proto, arrays, proto.graph).items():
        kind = helper.np_dtype_to_tensor_dtype(arrays[name].dtype)
        proto.graph.node.append(helper.make_node("Identity", [stored], [name]))
        proto.graph.output.append(helper.make_tensor_value_info(name, kind, arrays[name].shape))
    proto.metadata_props.add(key=STAGES_KEY, value=json.dumps(layout))


def _attach_state(proto: onnx.ModelProto, network: Network) -> None:
    """Keep torch's own weights for `--init`, in the part of the file that runtimes ignore."""
    state = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    graph = proto.training_info.add().initialization
    graph.name = "torch_state"
    proto.metadata_props.add(key=STATE_KEY, value=json.dumps(_store(proto, state, graph)))


def _pack_tables(graph: onnx.GraphProto) -> None:
    """Store large tables that lie on an int16 grid as int16, in half the space. A runtime unpacks them as it loads."""
    for tensor in list(graph.initializer):
        name, array = tensor.name, numpy_helper.to_array(tensor)
        if array.ndim != 2 or array.size < _FEWEST_PACKED:
            continue
        (whole,), scale = fixed_point(array[None])
        if np.array_equal(whole * scale, array):
            tensor.CopyFrom(numpy_helper.from_array(whole, f"{name}.whole"))
            graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
            widen = helper.make_node("Cast", [f"{name}.whole"], [f"{name}.float"], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, widen)
            graph.node.insert(1, helper.make_node("Mul", [f"{name}.float", f"{name}.scale"], [name]))


class ModelFile:
    """A traced network. It can be run before its card is final, since the card needs its scores."""

    def __init__(self, network: Network, path: PathLike) -> None:
        self._network, self._path = network.eval().for_export(), Path(path).absolute()
        self._proto = _trace(self._network)
        _attach_stages(self._proto, self._network)
        _attach_state(self._proto, self._network)
        _pack_tables(self._proto.graph)
        self._card = self._proto.metadata_props.add(key=CARD_KEY)
        self._proto.metadata_props.add(key=CHECKSUM_KEY, value=BLANK_CHECKSUM)
        onnx.checker.check_model(self._proto)

    def with_card(self, card: Card) -> Model:
        self._card.value = json.dumps(asdict(card))
        return Model(str(self._path), self._path, seal(self._proto.SerializeToString()))

    def write(self, model: Model) -> None:
        """Write the file, once ONNX Runtime agrees with torch and the fused engine with ONNX Runtime."""
        windows = random_windows(257)
        with torch.no_grad():
            expected = _Probabilities(self._network)(torch.tensor(windows)).numpy()
        if not (error := np.abs(model.reference(windows) - expected).max()) <= _TOLERANCE:
            raise Mus4mcError(f"{self._path} was not written: its scores would differ from torch's by {error:.2g}")
        open_on_cpu(model)
        write_whole(self._path, model.content)


def _torch_state(model: Model) -> dict[str, Tensor]:
    proto = onnx.load_model_from_string(model.content)
    tensors = (*proto.graph.initializer, *proto.training_info[0].initialization.initializer)
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}

    def unpacked(stored: str) -> NDArray[Any]:
        return arrays[stored] if stored in arrays else arrays[f"{stored}.whole"] * arrays[f"{stored}.scale"]

    return {name: torch.tensor(unpacked(stored)) for name, stored in json.loads(model.metadata[STATE_KEY]).items()}


def load_network(model: Model) -> Network:
    """Return a trainable network that starts with the model's scores."""
    if STATE_KEY not in model.metadata or model.card.architecture not in ARCHITECTURES:
        raise Mus4mcError(f"{model.name} holds no weights that can be trained further")
    network, tables = ARCHITECTURES[model.card.architecture](), Tables()
    try:
        (tables if isinstance(network, TableNetwork) else network).load_state_dict(_torch_state(model))
    except (*MALFORMED, RuntimeError) as error:
        raise Mus4mcError(f"{model.name} is damaged: its weights do not fit its architecture") from error
    if isinstance(network, TableNetwork):
        network.inherit(tables)
    return network
