"""ONNX Runtime, which runs any model. On the CPU it is the reference."""

import contextlib
import io

import numpy as np
import onnxruntime

from mus4mc.engines.base import Engine, Pool
from mus4mc.engines.gpu_requirements import first_line, with_advice
from mus4mc.errors import Mus4mcError
from mus4mc.model.loading import Model, open_session
from mus4mc.model.stages import Floats
from mus4mc.sequence.bases import WINDOW, Codes, Positions, cut_windows

_CUDA = "CUDAExecutionProvider"


class CpuSession(Engine):
    batch = 4096
    _RUN = 256  # small enough for the activations to stay in cache

    def __init__(self, model: Model) -> None:
        self._model = model

    def probabilities(self, codes: Codes, starts: Positions) -> Floats:
        windows = cut_windows(codes, starts)
        runs = range(0, len(windows), self._RUN)
        return np.concatenate([self._model.reference(windows[at : at + self._RUN]) for at in runs])


class BoundSession:
    """A session whose input and output stay on the device, at one shape so that it plans only once."""

    def __init__(self, session: onnxruntime.InferenceSession, output: str, size: int, device: str, number: int) -> None:
        self._session = session
        self._staged = np.zeros((size, WINDOW), np.uint8)
        self._input = onnxruntime.OrtValue.ortvalue_from_numpy(self._staged.copy(), device, number)
        self._output = onnxruntime.OrtValue.ortvalue_from_shape_and_type([size], np.float32, device, number)
        self._binding = session.io_binding()
        self._binding.bind_ortvalue_input("codes", self._input)
        self._binding.bind_ortvalue_output(output, self._output)

    def run(self, windows: Codes) -> Floats:
        size = len(self._staged)
        probabilities = np.empty(len(windows), np.float32)
        for at in range(0, len(windows), size):
            part = windows[at : at + size]
            self._staged[: len(part)] = part
            self._input.update_inplace(self._staged)
            self._session.run_with_iobinding(self._binding)
            probabilities[at : at + size] = self._output.numpy()[: len(part)]
        return probabilities


class CudaSessions(Engine):
    """Two sessions a GPU, so that one copies while the other computes."""

    batch = 65536
    _RUN = 8192

    def __init__(self, model: Model, gpu_count: int) -> None:
        try:
            if _CUDA not in onnxruntime.get_available_providers():
                raise RuntimeError("this build has no CUDA provider")
            onnxruntime.set_default_logger_severity(4)
            with contextlib.redirect_stdout(io.StringIO()) as printed:  # it names the libraries that are missing
                onnxruntime.preload_dlls()
            self._not_loaded = printed.getvalue()
            self._sessions = Pool(self._open(model, number) for _ in range(2) for number in range(gpu_count))
        except Exception as error:  # ONNX Runtime's errors share no other base
            cause = f"no usable GPU: ONNX Runtime {onnxruntime.__version__} did not start: {first_line(error)}"
            raise Mus4mcError(with_advice(cause, "onnxruntime", onnxruntime.cuda_version)) from error

    def _open(self, model: Model, number: int) -> BoundSession:
        session = open_session(model.content, [(_CUDA, {"device_id": number, "use_tf32": 0})])
        if session.get_providers()[0] != _CUDA:  # it falls back to the CPU without raising
            raise RuntimeError(self._not_loaded or "its CUDA provider did not load")
        bound = BoundSession(session, model.output, self._RUN, "cuda", number)
        bound.run(np.zeros((1, WINDOW), np.uint8))  # cuDNN loads, or fails to, only now
        return bound

    def probabilities(self, codes: Codes, starts: Positions) -> Floats:
        windows = cut_windows(codes, starts)
        with self._sessions.borrow() as session:
            return session.run(windows)
