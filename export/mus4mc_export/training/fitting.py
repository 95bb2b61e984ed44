"""The training loop."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil, cos, pi

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mus4mc.model.stages import Floats
from mus4mc.sequence.bases import Codes
from mus4mc_export.networks import Network, Recipe
from mus4mc_export.training.priors import mutate, tied_positions

Batches = Iterator[tuple[Codes, Floats]]


def shuffled_batches(count: int, size: int, rng: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    """Yield `size` indexes at a time for ever, using each once before any is used again."""
    waiting = np.empty(0, np.int64)
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, rng.permutation(count)])
        yield waiting[:size]
        waiting = waiting[size:]


def balanced_batches(positives: Codes, negatives: Codes, recipe: Recipe, seed: int) -> Batches:
    """Yield batches that are half positives, whatever the sizes of the two classes."""
    rng = np.random.default_rng(seed)
    half = recipe.batch // 2
    targets = np.repeat(np.array([1, 0], np.float32), half)
    draws = (shuffled_batches(len(windows), half, rng) for windows in (positives, negatives))
    for some_positives, some_negatives in zip(*draws, strict=True):
        windows = np.concatenate([positives[some_positives], negatives[some_negatives]])
        yield mutate(windows, recipe.mutation, rng), targets


def optimise(network: Network, batches: Batches, steps: int, recipe: Recipe, device: str = "cpu") -> None:
    """Minimise the cross-entropy to the batches' targets, and leave the network on the CPU, ready to score."""
    network.to(device).train()
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    method: Callable[..., torch.optim.Optimizer] = torch.optim.SGD if recipe.sgd else torch.optim.AdamW
    optimiser = method(weights, lr=recipe.rate, weight_decay=recipe.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(10 * (step + 1) / steps, (1 + cos(pi * step / steps)) / 2)
    )
    for _, (windows, targets) in zip(range(steps), batches, strict=False):
        logit = network(torch.tensor(windows, device=device).long())
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logit, torch.tensor(targets, device=device))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    network.cpu().eval()


def fit(network: Network, positives: Codes, negatives: Codes, recipe: Recipe, seed: int, device: str = "cpu") -> None:
    """Train on two classes of windows."""
    sites = min(len(positives), len(negatives))
    recipe = network.recipe_for(recipe, sites)
    steps = ceil(recipe.epochs * 2 * sites / recipe.batch)
    steps = min(max(steps, recipe.least_steps), recipe.most_steps)
    with tied_positions(network, recipe):
        optimise(network, balanced_batches(positives, negatives, recipe, seed), steps, recipe, device)


def fit_together(
    network: Network, species: Sequence[tuple[Codes, Codes]], steps: int, recipe: Recipe, seed: int
) -> None:
    """Train on the positives and negatives of several species. Each step takes a batch of each, in turn."""
    sources = [balanced_batches(*classes, recipe, seed + number) for number, classes in enumerate(species)]

    def joined_batches() -> Batches:
        for batches in zip(*sources, strict=True):
            windows, targets = zip(*batches, strict=True)
            yield np.concatenate(windows), np.concatenate(targets)

    optimise(network, joined_batches(), steps, recipe)


@torch.no_grad()
def logits(network: Callable[[Tensor], Tensor], windows: Codes) -> Floats:
    """Return a logit for each of the (n, 41) windows."""
    return torch.cat([network(part.long()) for part in torch.tensor(windows).split(2048)]).numpy()
