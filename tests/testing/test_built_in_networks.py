"""The autoencoder contract, run on the built-in networks."""

import pytest
import torch

from shapeopt import testing
from shapeopt.networks.base import Autoencoder
from shapeopt.networks.registry import BUILT_IN_NETWORKS


class TestNetworks(testing.AutoencoderContract):
    @pytest.fixture(params=BUILT_IN_NETWORKS)
    def network(self, request):
        return request.param


class NetworkWithUnsavedState(Autoencoder):
    def __init__(self, T, latent, size):
        super().__init__(T, latent, size)
        self.encoder = torch.nn.Linear(T * size**2, latent)
        self.basis = torch.randn(latent, size**2)  # Neither a parameter nor a buffer.

    def forward(self, stack):
        z = self.encoder(stack.flatten(1))
        return self.decode(z), z

    def decode(self, z):
        return (z @ self.basis).reshape(-1, 1, self.size, self.size)


class TestCustomNetwork(testing.AutoencoderContract):
    @pytest.fixture
    def network(self):
        return NetworkWithUnsavedState

    def test_saved_model_gives_the_same_outputs(self, network, model, images, tmp_path):
        with pytest.raises(AssertionError):
            super().test_saved_model_gives_the_same_outputs(network, model, images, tmp_path)
