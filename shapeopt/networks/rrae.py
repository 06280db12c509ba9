"""The residual-recursion autoencoder as a wrapper around any autoencoder.

This is Algorithm 1 of Zhou and others, "Residual-Recursion Autoencoder for Shape Illustration
Images".
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from shapeopt.errors import InputError

type Trial = tuple[Tensor, ...]
"""The result of one forward pass: the output, the code z, and any further tensors for the loss."""


class RRAE(nn.Module):
    """Runs an autoencoder `T` times, showing each trial the residuals of the earlier ones.

    Gradients flow through all trials.

    Args:
        module: `module(stack, *conditioning)` returns `(output, z, ...)`. Along axis 1, `stack`
            holds the input x and then T - 1 residuals, which are zero until their trial has run.
            A residual is (x - output) / 2, unless the module has a method
            `compute_residual(x, output)` and an attribute `residual_channel_count`.
        T: The number of trials. 1 is a plain autoencoder.

    Raises:
        InputError: If `T` is below 1.
    """

    def __init__(self, module: nn.Module, T: int = 3) -> None:
        super().__init__()
        if T < 1:
            raise InputError(f"`T` must be at least 1, not {T}")
        self.module, self.T = module, T

    def forward(self, x: Tensor, *conditioning: Tensor) -> Trial:
        """Return the last trial for the (n, channels, ...) input `x`."""
        *_, last_trial = self.iterate_trials(x, *conditioning)
        return last_trial

    def iterate_trials(self, x: Tensor, *conditioning: Tensor) -> Iterator[Trial]:
        """Yield each trial in order. The first sees only zeros in place of residuals."""
        channel_count = getattr(self.module, "residual_channel_count", x.shape[1])
        compute_residual = getattr(self.module, "compute_residual", lambda x, y: (x - y) / 2)
        stack = [x] + [x.new_zeros(len(x), channel_count, *x.shape[2:])] * (self.T - 1)
        for index in range(1, self.T):
            trial = self.module(torch.cat(stack, 1), *conditioning)
            stack[index] = compute_residual(x, trial[0])
            yield trial
        yield self.module(torch.cat(stack, 1), *conditioning)
