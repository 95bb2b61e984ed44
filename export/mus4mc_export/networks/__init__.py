"""The architectures, by the name that `--arch` takes."""

from mus4mc_export.networks.base import Network, Recipe
from mus4mc_export.networks.deep5hmc import Deep5HMC
from mus4mc_export.networks.multiscale import MultiScale
from mus4mc_export.networks.mus4mcpred import Mus4mCPred
from mus4mc_export.networks.table import TableNetwork

__all__ = ["ARCHITECTURES", "Network", "Recipe"]

ARCHITECTURES: dict[str, type[Network]] = {
    network.architecture: network for network in (TableNetwork, Mus4mCPred, MultiScale, Deep5HMC)
}
