"""The convex subproblem of one refinement step."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from shapeopt.arrays import FloatArray

MAX_ITERATIONS = 40
PENALTY_STAGES = (1e-3, 3e-2, 1.0)
LINE_SEARCH_STEPS = 25


def solve_penalised_program(
    hessian: FloatArray, gradient: FloatArray, jacobian: FloatArray, offsets: FloatArray
) -> FloatArray:
    """Minimise `x H x / 2 + g x + |max(J x + c, 0)|^2 / 2` by the semismooth Newton method.

    The penalty form has a solution even if the linearised constraints `J x + c <= 0` conflict.

    Args:
        hessian: The (n, n) positive definite matrix H.
        gradient: The (n,) vector g.
        jacobian: The (m, n) matrix J, with each row scaled by its penalty's square root.
        offsets: The (m,) vector c, scaled in the same way.

    Returns:
        The (n,) minimiser x.
    """
    solution = np.zeros(len(gradient))
    for penalty in PENALTY_STAGES:  # Continuation keeps the active set from changing row by row.
        for _ in range(MAX_ITERATIONS):
            residuals = jacobian @ solution + offsets
            active, smooth_gradient = jacobian[residuals > 0], hessian @ solution + gradient
            slope = smooth_gradient + penalty * residuals[residuals > 0] @ active
            factors = cho_factor(hessian + penalty * (active.T @ active), check_finite=False)
            direction = -cho_solve(factors, slope, check_finite=False)
            rates, curvature = jacobian @ direction, direction @ hessian @ direction
            low, high = 0.0, 2.0
            for _ in range(LINE_SEARCH_STEPS):
                step = (low + high) / 2
                derivative = smooth_gradient @ direction + step * curvature
                derivative += penalty * rates @ np.maximum(residuals + step * rates, 0)
                low, high = (low, step) if derivative > 0 else (step, high)
            solution += step * direction
            change_count = ((residuals + step * rates > 0) != (residuals > 0)).sum()
            if abs(step - 1) < 0.02 and (penalty < 1 or change_count <= len(active) // 50):
                break
    return solution
