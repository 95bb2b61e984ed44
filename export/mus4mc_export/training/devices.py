"""Choose the device that trains a network."""

import logging

import torch

from mus4mc import defaults
from mus4mc.engines import cuda
from mus4mc.engines.gpu_requirements import first_line, with_advice
from mus4mc.errors import Mus4mcError

log = logging.getLogger("mus4mc.train")


def training_device(device: str) -> str:
    """Return "cpu" or "cuda". A GPU must pass a trial first; under "auto", one that fails gives way to the CPU."""
    defaults.check_choice("device", device, (defaults.AUTO, *defaults.DEVICES))
    if device == "cpu" or (device == defaults.AUTO and not cuda.has_gpu()):
        return "cpu"
    cuda.open_driver()  # names what is missing, and hides other jobs' GPUs from torch
    try:
        take_trial_step("cuda")
    except Exception as error:  # torch's errors share no other base
        cause = f"no usable GPU: torch {torch.__version__} cannot train on it: {first_line(error)}"
        message = with_advice(cause, "torch", torch.version.cuda)
        if device == "cuda":
            raise Mus4mcError(message) from error
        log.warning("using the CPU: %s", message)
        return "cpu"
    return "cuda"


def take_trial_step(device: str) -> None:
    """Train for one step, since torch lists a GPU even if it is full or has no kernels in this build.

    The step calls on cuDNN, cuBLAS and the fused optimiser. It draws no random number, so seeds keep their meaning.
    """
    weights = torch.ones(4, 4, 3, device=device, requires_grad=True)
    features = torch.nn.functional.conv1d(torch.ones(2, 4, 6, device=device), weights)
    (features @ features).sum().backward()
    torch.optim.AdamW([weights], fused=True).step()
    weights.sum().item()  # a kernel's error shows only when its result is awaited
