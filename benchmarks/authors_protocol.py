"""Train Mus4mCPred as its authors' code does, which keeps the epoch that scores best on the held-out fold.

That is optimistic, since the fold that chooses the epoch also gives the figure. Nothing else here does it.
"""

import numpy as np
import torch
from scipy.special import expit

from mus4mc.sequence.bases import Codes
from mus4mc_export.data.examples import Examples, Labels
from mus4mc_export.networks import Mus4mCPred
from mus4mc_export.reporting.metrics import Numbers
from mus4mc_export.training.fitting import logits

EPOCHS, BATCH = 100, 128
RATE, WEIGHT_DECAY, EPOCHS_PER_HALVING = 5e-4, 5e-5, 35


def scores_by_epoch(training: Examples, windows: Codes, seed: int, device: str = "cpu") -> Numbers:
    """Return (epochs, n) probabilities of the windows."""
    torch.manual_seed(seed)
    network = Mus4mCPred()
    network.prepare(training.windows, seed)
    network.to(device)
    codes = torch.tensor(training.windows, device=device).long()
    targets = torch.tensor(training.labels, device=device).float()
    optimiser = torch.optim.Adam(network.parameters(), RATE, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, EPOCHS_PER_HALVING, 0.5)
    scores = []
    for _ in range(EPOCHS):
        network.train()
        for batch in torch.randperm(len(codes)).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(network(codes[batch]), targets[batch]).backward()
            optimiser.step()
        schedule.step()
        network.eval()
        scores.append(expit(logits(lambda part: network(part.to(device)).cpu(), windows)))
    return np.array(scores)


def last_epoch(labels: Labels, scores: Numbers) -> tuple[Labels, Numbers]:
    return labels, scores[-1]


def best_epoch(labels: Labels, scores: Numbers) -> tuple[Labels, Numbers]:
    accuracies = ((scores >= 0.5) == labels).mean(axis=1)
    return labels, scores[accuracies.argmax()]


def best_random_batch(labels: Labels, scores: Numbers) -> tuple[Labels, Numbers]:
    """Each epoch is scored on one random batch of the fold, and the best of those is kept."""
    rng = np.random.default_rng(0)
    batches = [rng.permutation(len(labels))[:BATCH] for _ in scores]
    candidates = [(labels[batch], of_epoch[batch]) for batch, of_epoch in zip(batches, scores, strict=True)]
    return max(candidates, key=lambda candidate: np.mean((candidate[1] >= 0.5) == candidate[0]))


CHOICES = {
    "last epoch": last_epoch,
    "best epoch on the fold (optimistic)": best_epoch,
    "best epoch on a random 128 of the fold, as the authors' code (optimistic)": best_random_batch,
}
