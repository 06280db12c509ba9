"""The default surrogate model: Gaussian process regression."""

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from shapeopt.arrays import FloatArray

LENGTH_SCALES = (0.6, 1.8, 5.4)  # In typical distances between whitened inputs.
NOISE_VARIANCES = (1e-3, 1e-5, 3e-2, 0.5)  # Relative to the targets'. Positive, for duplicates.
COVARIANCE_SHRINKAGE = 0.1
MIN_DEVIATION = 1e-6


class GaussianProcess:
    """A Matern 5/2 process on whitened inputs, with hyperparameters from a small grid.

    Whitening transfers the anisotropy that the search has learned to the kernel. A fit is
    deterministic, and its cost depends only on the size of the data.
    """

    def fit(self, genomes: FloatArray, scores: FloatArray) -> None:
        """Fit (n,) `scores` at (n, k) `genomes`, maximising the marginal likelihood on the grid."""
        self._centre = genomes.mean(axis=0)
        _, singular_values, axes = np.linalg.svd(genomes - self._centre, full_matrices=False)
        variances = singular_values**2 / len(genomes)
        shrunk = variances + (COVARIANCE_SHRINKAGE * variances.mean() or 1.0)
        self._whitening = axes.T / np.sqrt(shrunk * max((variances / shrunk).sum(), 1.0))
        self._score_mean, self._score_deviation = scores.mean(), scores.std() or 1.0
        inputs = (genomes - self._centre) @ self._whitening
        targets = (scores - self._score_mean) / self._score_deviation

        def fit_model(length_scale: float, noise: float) -> GaussianProcessRegressor:
            kernel = Matern(length_scale, nu=2.5)
            model = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None)
            return model.fit(inputs, targets)

        def estimate_signal_variance(model: GaussianProcessRegressor) -> float:
            return max(float(targets @ model.alpha_) / len(targets), MIN_DEVIATION**2)

        def compute_log_likelihood(model: GaussianProcessRegressor) -> float:
            """Profile out the signal variance from Rasmussen and Williams 2006, eq. 5.8."""
            data_fit = -len(targets) / 2 * np.log(estimate_signal_variance(model))
            return float(data_fit - np.log(model.L_.diagonal()).sum())

        models = (fit_model(length_scale, NOISE_VARIANCES[0]) for length_scale in LENGTH_SCALES)
        best = max(models, key=compute_log_likelihood)
        models = (fit_model(best.kernel.length_scale, noise) for noise in NOISE_VARIANCES[1:])
        self._model = max([best, *models], key=compute_log_likelihood)
        self._signal_deviation = np.sqrt(estimate_signal_variance(self._model))

    def predict(self, genomes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the (n,) posterior mean and standard deviation at (n, k) `genomes`."""
        inputs = (genomes - self._centre) @ self._whitening
        mean, deviation = self._model.predict(inputs, return_std=True)
        deviation = np.maximum(deviation * self._signal_deviation, MIN_DEVIATION)
        return self._score_mean + self._score_deviation * mean, self._score_deviation * deviation
