import numpy as np
import pytest
import torch
from scipy.special import expit

from mus4mc.engines import fused_cpu_engine
from mus4mc.engines.gpu_layout import fits_gpu_kernels
from mus4mc.engines.sigmoid import sigmoid
from mus4mc.model.stages import Stages
from mus4mc.sequence.bases import random_windows
from mus4mc_export.networks.deep5hmc import Deep5HMC
from mus4mc_export.training.fitting import logits


@pytest.mark.parametrize("variant", [{}, {"descriptors": ["dcc"], "components": None}, {"descriptors": ["tcc", "tac"]}])
def test_deep5hmcs_descriptors_as_tables_equal_torchs(variant):
    torch.manual_seed(0)
    network, windows = Deep5HMC(**variant).eval(), random_windows(300)
    network.prepare(windows, 0)
    expected = expit(logits(network, windows))
    stages = Stages.from_arrays(*network.stages().to_arrays())
    assert expected.std() > 0.01 and not fits_gpu_kernels(stages)
    np.testing.assert_allclose(fused_cpu_engine(stages).score_windows(windows), expected, atol=1e-4)


def test_the_sigmoid_equals_scipys_from_end_to_end():
    values = np.float32([*np.linspace(-200, 200, 100_001), -np.inf, np.inf, np.nan])
    np.testing.assert_allclose(sigmoid(values.copy()), expit(values.astype(float)), rtol=1e-5, atol=1e-37)
