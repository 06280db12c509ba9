"""The local search's surrogate: kernel regression of the objective and the constraints together."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from shapeopt.arrays import FloatArray

LENGTH_SCALES = (1.0, 3.0, 9.0, 27.0)  # In median distances. Long ones approach a polynomial fit.
NOISE_VARIANCES = np.array([1e-9, 1e-7, 1e-5, 1e-3, 1e-1])  # Relative to the signal's variance.
METRIC_SHRINKAGE = 0.3  # The weight that a direction keeps if the objective does not vary along it.
TINY = 1e-300


class _Fit(NamedTuple):
    log_likelihood: float
    length_scale: float
    weights: FloatArray
    residuals: FloatArray  # Of leave-one-out cross-validation.


class LocalModel:
    """The posterior mean of Gaussian processes that share one Matern 5/2 kernel.

    The objective's marginal likelihood selects the length scale, and each output's selects its
    noise. The inputs are then stretched along the directions in which the fitted objective varies,
    by the square root of its mean gradient outer product, and the model is fitted again.

    Args:
        inputs: (n, k) features, nearest to the region of interest first.
        outputs: (n, m) values: the objective, then the constraints.

    Attributes:
        errors: (m,) median leave-one-out error among the nearest third of the inputs, in units
            of `scales`.
        scales: (m,) standard deviation of each output, or 1 for a constant one.
    """

    def __init__(self, inputs: FloatArray, outputs: FloatArray) -> None:
        self._offsets, deviations = outputs.mean(axis=0), outputs.std(axis=0)
        self.scales: FloatArray = np.where(deviations > 0, deviations, 1.0)
        targets = (outputs - self._offsets) / self.scales
        self._stretch = _estimate_stretch(inputs, _fit_kernel(inputs, targets))
        self._inputs = inputs @ self._stretch
        self._fit = _fit_kernel(self._inputs, targets)
        nearest_residuals = self._fit.residuals[: max(len(inputs) // 3, 1)]
        self.errors: FloatArray = np.median(np.abs(nearest_residuals), axis=0)

    def predict(self, inputs: FloatArray) -> FloatArray:
        """Return the (n, m) outputs at (n, k) `inputs`, in units of `scales`."""
        distances = cdist(inputs @ self._stretch, self._inputs) / self._fit.length_scale
        return _compute_matern(distances) @ self._fit.weights + self._offsets / self.scales


def _compute_matern(distances: FloatArray) -> FloatArray:
    scaled = np.sqrt(5) * distances
    return np.asarray((1 + scaled + scaled * scaled / 3) * np.exp(-scaled))


def _fit_kernel(inputs: FloatArray, targets: FloatArray) -> _Fit:
    """One eigendecomposition per length scale serves every output and noise level."""
    distances = cdist(inputs, inputs)
    fits = []
    for length_scale in np.multiply(LENGTH_SCALES, np.median(distances) or 1.0):
        eigenvalues, vectors = np.linalg.eigh(_compute_matern(distances / length_scale))
        precisions = 1 / (np.maximum(eigenvalues, 0) + NOISE_VARIANCES[:, None])
        projections = vectors.T @ targets
        # (noise levels, outputs), with the signal variance profiled out.
        log_likelihoods = (
            np.log(precisions).sum(axis=1, keepdims=True)
            - len(targets) * np.log(precisions @ projections**2 + TINY)
        ) / 2
        selected = precisions[log_likelihoods.argmax(axis=0)].T
        weights = vectors @ (projections * selected)
        residuals = weights / (vectors**2 @ selected)  # Rasmussen and Williams 2006, eq. 5.12.
        fits.append(_Fit(log_likelihoods[:, 0].max(), length_scale, weights, residuals))
    return max(fits, key=lambda fit: fit.log_likelihood)


def _estimate_stretch(inputs: FloatArray, fit: _Fit) -> FloatArray:
    """Return the (k, k) map under which the objective varies more evenly in all directions."""
    scaled = np.sqrt(5) * cdist(inputs, inputs) / fit.length_scale
    slopes = (1 + scaled) * np.exp(-scaled) * fit.weights[:, 0]
    gradients = slopes.sum(axis=1, keepdims=True) * inputs - slopes @ inputs
    gradients /= np.linalg.norm(gradients, axis=1, keepdims=True) + TINY
    eigenvalues, vectors = np.linalg.eigh(gradients.T @ gradients)
    eigenvalues = np.maximum(eigenvalues, 0)
    return np.asarray(vectors * np.sqrt(eigenvalues / (eigenvalues.mean() or 1) + METRIC_SHRINKAGE))
