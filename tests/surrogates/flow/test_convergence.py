import numpy as np

from shapeopt_surrogates.flow import LEVELS
from shapeopt_surrogates.flow.convergence import estimate_mean, has_converged


def test_has_converged_rejects_drift_and_scatter():
    assert has_converged(np.full(4, 0.2), 0.005)
    assert not has_converged(0.2 + 0.002 * np.arange(8), 0.005)
    scattered = np.random.default_rng(0).normal(0.1, 0.05, 36)
    assert not has_converged(scattered, 0.005)
    estimate = estimate_mean(scattered)
    assert abs(estimate.mean - 0.1) < 3 * estimate.error < 0.06


def test_has_converged_rejects_transient_plateau():
    """The data are Cp per revolution of a poor rotor. The next ten revolutions average 0.113."""
    cps = np.array([110, 102, 107, 119, 98, 102, 105, 92, 103, 95, 97, 97, 94, 103, 95, 101]) / 1e3
    assert has_converged(cps, 0.005)
    assert not has_converged(cps, 0.005, LEVELS["standard"].converged_windows)
