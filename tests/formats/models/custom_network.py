"""The factory with which `custom.safetensors` was trained."""

from torch import nn


def build_network(T, latent, size):
    module = nn.Module()
    module.encode = nn.Sequential(nn.Flatten(), nn.Linear(T * size**2, latent))
    module.decode = nn.Sequential(nn.Linear(latent, size**2), nn.Unflatten(1, (1, size, size)))
    return module
