"""SOAP (Vyas and others 2024, arXiv:2409.11321): Adam in the eigenbasis of Shampoo's statistics.

On small networks that must fit precisely, it reaches a far lower loss than Adam in the same time.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

FIRST_MOMENT_DECAY, SECOND_MOMENT_DECAY = 0.95, 0.99
STATISTICS_INTERVAL, STATISTICS_WEIGHT = 4, 0.05
BASIS_INTERVAL, EARLY_STEP_COUNT = 40, 20
MAX_CPU_SIDE, MAX_GPU_SIDE = 512, 2048  # A longer side of a weight matrix is not preconditioned.


class Soap(torch.optim.Optimizer):
    """The SOAP optimiser for `parameters`, with the learning rate `lr`."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update each parameter that has a gradient."""
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    gradient = parameter.grad.reshape(len(parameter), -1)
                    update, scale = _compute_update(self.state[parameter], gradient)
                    parameter.add_(update.view_as(parameter), alpha=-group["lr"] * scale)


def _compute_update(state: dict[str, Any], gradient: Tensor) -> tuple[Tensor, float]:
    """Return the update of one matrix, and its bias correction factor."""
    if not state:
        state.update(step=torch.zeros((), dtype=torch.int64))
        state.update(mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    step = int(state["step"].add_(1))
    max_side = MAX_CPU_SIDE if gradient.is_cpu else MAX_GPU_SIDE
    axes = [axis for axis in (0, 1) if min(gradient.shape) > 1 and gradient.shape[axis] <= max_side]
    if step < EARLY_STEP_COUNT or step % STATISTICS_INTERVAL == 0:
        for axis in axes:
            outer = gradient.T @ gradient if axis else gradient @ gradient.T
            state.setdefault(f"statistics{axis}", outer).lerp_(outer, STATISTICS_WEIGHT)
    if axes and (step in (1, 3, 8, EARLY_STEP_COUNT) or step % BASIS_INTERVAL == 0):
        mean = _rotate_matrix(state, state["mean"], inverse=True)
        for axis in axes:
            _update_eigenbasis(state, axis)
        state["mean"] = _rotate_matrix(state, mean)
    gradient = _rotate_matrix(state, gradient)
    state["mean"].lerp_(gradient, 1 - FIRST_MOMENT_DECAY)
    state["square"].lerp_(gradient.square(), 1 - SECOND_MOMENT_DECAY)
    update = _rotate_matrix(state, state["mean"] / state["square"].sqrt().add_(1e-9), inverse=True)
    return update, (1 - SECOND_MOMENT_DECAY**step) ** 0.5 / (1 - FIRST_MOMENT_DECAY**step)


def _rotate_matrix(state: dict[str, Any], matrix: Tensor, inverse: bool = False) -> Tensor:
    """Return `matrix` in the eigenbases, or with `inverse` back in the parameter's axes."""
    if (left := state.get("basis0")) is not None:
        matrix = (left if inverse else left.T) @ matrix
    if (right := state.get("basis1")) is not None:
        matrix = matrix @ (right.T if inverse else right)
    return matrix


def _update_eigenbasis(state: dict[str, Any], axis: int) -> None:
    """Run one step of orthogonal iteration, from the previous basis or else the identity."""
    statistics = state[f"statistics{axis}"]
    identity = torch.eye(len(statistics), device=statistics.device)
    basis = state.get(f"basis{axis}", identity)
    # The shift keeps the product well conditioned where the statistics are rank-deficient.
    product = (statistics / (statistics.trace() + 1e-30) + 1e-9 * identity) @ basis
    order = (product * basis).sum(0).argsort(descending=True, stable=True)
    state["square"] = state["square"].index_select(axis, order)
    state[f"basis{axis}"] = torch.linalg.qr(product[:, order]).Q.contiguous()
