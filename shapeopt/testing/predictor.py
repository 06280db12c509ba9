"""The contract of a `Predictor`."""

import numpy as np
import pytest

from shapeopt.arrays import FloatArray
from shapeopt.protocols import Predictor
from shapeopt.search.config import PredictorLike
from shapeopt.search.registry import resolve_predictor

DIMENSION = 3


def _sample_genomes(count: int, seed: int) -> FloatArray:
    return np.random.default_rng(seed).uniform(-1, 1, (count, DIMENSION))


def _compute_scores(genomes: FloatArray) -> FloatArray:
    """Return a smooth function whose offset and scale are far from 0 and 1."""
    return np.asarray(5000 + 100 * (genomes[:, 0] - 0.5 * genomes[:, 1] ** 2))


def _fit_predictor(predictor: PredictorLike, genomes: FloatArray, scores: FloatArray) -> Predictor:
    model = resolve_predictor(predictor)()
    model.fit(genomes, scores)
    return model


class PredictorContract:
    """Tests a surrogate model. Define the fixture `predictor`: a name, a class or an instance.

    Attributes:
        min_correlation: Minimum correlation of the predictions with a smooth test function.
    """

    min_correlation = 0.8

    def test_predicts_a_smooth_function(self, predictor: PredictorLike) -> None:
        """The means follow unseen scores on their own scale, with non-negative deviations."""
        training, test = _sample_genomes(60, 0), _sample_genomes(40, 1)
        model = _fit_predictor(predictor, training, _compute_scores(training))
        (means, deviations), expected = model.predict(test), _compute_scores(test)
        assert np.shape(means) == np.shape(deviations) == expected.shape
        assert np.isfinite(deviations).all() and (deviations >= 0).all()
        assert np.corrcoef(means, expected)[0, 1] >= self.min_correlation
        assert abs(np.mean(means - expected)) < expected.std()

    def test_is_deterministic_and_keeps_its_arguments(self, predictor: PredictorLike) -> None:
        """Two fits to the same data agree, so that a run's history depends only on its seed."""
        genomes, test = _sample_genomes(20, 0), _sample_genomes(5, 1)
        scores = _compute_scores(genomes)
        first, second = (_fit_predictor(predictor, genomes, scores).predict(test) for _ in "12")
        np.testing.assert_array_equal(first, second)
        np.testing.assert_array_equal(genomes, _sample_genomes(20, 0))
        np.testing.assert_array_equal(scores, _compute_scores(genomes))

    @pytest.mark.parametrize("case", ["equal scores", "equal genomes"])
    def test_accepts_degenerate_data(self, predictor: PredictorLike, case: str) -> None:
        """A converged search supplies constant scores and duplicate genomes."""
        genomes = _sample_genomes(20, 0)
        scores = _compute_scores(genomes)
        if case == "equal scores":
            scores[:] = scores[0]
        else:
            genomes[:] = genomes[0]
        prediction = _fit_predictor(predictor, genomes, scores).predict(_sample_genomes(5, 1))
        assert np.isfinite(prediction).all()
