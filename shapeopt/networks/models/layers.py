"""Multilayer perceptrons, and the forward-mode derivatives of a sequence of layers."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def build_mlp(*widths: int) -> nn.Sequential:
    """Return linear layers of the specified widths, with a SiLU between each two."""
    layers: list[nn.Module] = []
    for input_width, output_width in pairwise(widths):
        linear = nn.Linear(input_width, output_width)
        nn.init.kaiming_normal_(linear.weight)
        layers += [linear, nn.SiLU()]
    return nn.Sequential(*layers[:-1])


def compute_silu_slope(values: Tensor) -> Tensor:
    """Return the derivative of SiLU at `values`."""
    sigmoid = torch.sigmoid(values)
    return sigmoid * (1 + values * (1 - sigmoid))


def apply_with_tangents(
    layer: nn.Module, values: Tensor, tangents: Tensor
) -> tuple[Tensor, Tensor]:
    """Apply a layer, and propagate directional derivatives through it.

    `torch.func.jvp` keeps global state, so the trainer's threads cannot use it.

    Args:
        layer: A SiLU, an affine layer, or a `Sequential` of those.
        values: (n, ...) inputs.
        tangents: (n, k, ...) derivatives of the inputs along k directions.

    Returns:
        The (n, ...) outputs and their (n, k, ...) derivatives.
    """
    if isinstance(layer, nn.Sequential):
        for child in layer:
            values, tangents = apply_with_tangents(child, values, tangents)
        return values, tangents
    if isinstance(layer, nn.SiLU):
        return layer(values), tangents * compute_silu_slope(values)[:, None]
    if isinstance(layer, nn.Linear):
        return layer(values), F.linear(tangents, layer.weight)
    linear_part = layer(tangents.flatten(0, 1)) - layer(torch.zeros_like(values[:1]))
    return layer(values), linear_part.unflatten(0, tangents.shape[:2])
