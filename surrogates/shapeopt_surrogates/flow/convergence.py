"""Statistical convergence of a time average that is sampled once per averaging window."""

from dataclasses import dataclass

import numpy as np

from shapeopt.arrays import FloatArray

COVERAGE_FACTOR = 3.5
"""Ratio of the tolerance to the standard error at which a run stops."""


@dataclass(frozen=True)
class MeanEstimate:
    """An estimate of a long-time mean.

    Attributes:
        mean: The weighted mean.
        error: Its standard error, combined with half of any remaining drift.
        weights: (windows,) weight of each window in the mean.
    """

    mean: float
    error: float
    weights: FloatArray


def estimate_mean(window_means: FloatArray) -> MeanEstimate:
    """Estimate the long-time mean from at least three windows, discarding the first quarter."""
    discard_count = max(1, len(window_means) // 4)
    samples = window_means[discard_count:]
    # The taper cancels slow oscillations of the wake, at whatever phase the run stops.
    taper = np.sin(np.pi * (np.arange(len(samples)) + 1) / (len(samples) + 1))
    weights = taper / taper.sum()
    half = len(samples) // 2
    drift = samples[:half].mean() - samples[-half:].mean()
    error = np.hypot(samples.std(ddof=1) / np.sqrt(len(samples)), drift / 2)
    return MeanEstimate(
        float(weights @ samples), float(error), np.r_[np.zeros(discard_count), weights]
    )


def has_converged(window_means: FloatArray, tolerance: float, consecutive_count: int = 1) -> bool:
    """Return whether doubling the run is unlikely to change the mean by `tolerance`.

    Args:
        window_means: (windows,) mean of the quantity over each averaging window.
        tolerance: In the units of the quantity.
        consecutive_count: The criterion must hold after each of this many last windows, since an
            aperiodic flow can meet it once by chance.
    """
    ends = range(len(window_means), len(window_means) - consecutive_count, -1)
    max_error = tolerance / COVERAGE_FACTOR
    return all(estimate_mean(window_means[:end]).error < max_error for end in ends)
