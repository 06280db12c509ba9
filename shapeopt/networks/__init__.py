"""Autoencoders for shape images: the networks, their training and their files.

Importing the package, `config` or `serialization` does not import torch.
"""

__all__ = [
    "base",
    "config",
    "features",
    "metrics",
    "model",
    "models",
    "plots",
    "registry",
    "rrae",
    "scoring",
    "serialization",
    "training",
]
