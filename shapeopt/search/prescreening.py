"""Surrogate prescreening: choosing, from a large pool of offspring, those to solve."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from shapeopt.arrays import FloatArray, IntArray
from shapeopt.protocols import Predictor
from shapeopt.search.candidates import Candidate

MIN_TRAINING_SAMPLES = 12
FULL_SCREENING_CORRELATION = 0.4  # At this rank correlation the screened fraction is largest.
MAX_SCREENED_FRACTION = 7 / 8  # The rest is unscreened, which limits bias in the correlation.
EMA_DECAY = 0.8
SCORE_FLOOR_QUANTILE = 0.1  # Lower scores are clipped, so that outliers do not distort the fit.
MAX_MODELLED_FEASIBLE_FRACTION = 0.95
MIN_FEASIBILITY = 0.01

log = logging.getLogger(__name__)


class SurrogatePrescreener:
    """Selects offspring by upper confidence bound, for a fraction that follows its accuracy.

    Args:
        create_predictor: Returns an unfitted model.
        ucb_kappa: Number of standard deviations that are added to a predicted mean.

    Attributes:
        correlation: Moving average of Spearman's correlation between predictions and results.
    """

    def __init__(self, create_predictor: Callable[[], Predictor], ucb_kappa: float) -> None:
        self._create_predictor, self._ucb_kappa = create_predictor, ucb_kappa
        self.correlation = FULL_SCREENING_CORRELATION / 2
        self._predictions: dict[int, float] = {}

    def serialise_state(self) -> dict[str, Any]:
        """Return the correlation and the predictions that await their results, as JSON data."""
        predictions = {str(design_id): mean for design_id, mean in self._predictions.items()}
        return {"correlation": self.correlation, "predicted": predictions}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        """Continue from the data that `serialise_state` returned."""
        self.correlation = state["correlation"]
        self._predictions = {int(key): mean for key, mean in state["predicted"].items()}

    def select_offspring(
        self, offspring: FloatArray, evaluated: Sequence[Candidate], design_ids: Sequence[int]
    ) -> IntArray:
        """Select the offspring to solve.

        Args:
            offspring: (n, dimension) points. The unscreened ones are taken from the first rows.
            evaluated: The training data.
            design_ids: The ids that the selected offspring will have.

        Returns:
            (len(design_ids),) row indices of `offspring`.
        """
        count = len(design_ids)
        solved = [candidate for candidate in evaluated if candidate.scores]
        if len(solved) < MIN_TRAINING_SAMPLES:
            return np.arange(count)
        try:
            mean, deviation = self._predict_scores(solved, offspring)
            feasibility = self._predict_feasibility(evaluated, offspring)
        except (np.linalg.LinAlgError, ValueError) as error:
            log.warning("One generation is not prescreened, as the surrogate failed: %s", error)
            return np.arange(count)
        reliability = np.clip(self.correlation / FULL_SCREENING_CORRELATION, 0, 1)
        selected = list(range(count - int(MAX_SCREENED_FRACTION * reliability * count)))
        ranks = _rank_columns(mean + self._ucb_kappa * deviation)
        while len(selected) < count:
            # Random weights spread the selection along a Pareto front.
            acquisition = ranks @ np.random.dirichlet(np.ones(ranks.shape[1])) * feasibility
            acquisition[selected] = -1
            selected.append(int(acquisition.argmax()))
        self._predictions.update(zip(design_ids, mean[selected, 0].tolist(), strict=True))
        return np.array(selected)

    def update_correlation(self, evaluated: Sequence[Candidate]) -> None:
        """Update `correlation` with the results of designs whose score was predicted."""
        pairs = []
        for candidate in evaluated:
            predicted = self._predictions.pop(candidate.id, None)
            if candidate.scores and predicted is not None:
                pairs.append((predicted, candidate.scores[0]))
        if len(pairs) >= 3 and np.ptp(pairs, axis=0).all():
            latest = float(spearmanr(np.array(pairs)).statistic)
            self.correlation = EMA_DECAY * self.correlation + (1 - EMA_DECAY) * latest

    def _predict_scores(
        self, solved: Sequence[Candidate], offspring: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return (offspring, objectives) means and standard deviations."""
        points = np.array([candidate.point for candidate in solved])
        predictions = [
            self._fit_and_predict(
                points, np.maximum(scores, np.quantile(scores, SCORE_FLOOR_QUANTILE)), offspring
            )
            for scores in np.array([candidate.scores for candidate in solved]).T
        ]
        mean, deviation = np.transpose(predictions, (1, 2, 0))
        return mean, deviation

    def _predict_feasibility(
        self, evaluated: Sequence[Candidate], offspring: FloatArray
    ) -> FloatArray:
        """Return an optimistic (offspring,) probability of being feasible."""
        is_feasible = np.array([not candidate.penalty for candidate in evaluated], float)
        if not 0 < is_feasible.mean() < MAX_MODELLED_FEASIBLE_FRACTION:
            return np.ones(len(offspring))
        points = np.array([candidate.point for candidate in evaluated])
        mean, deviation = self._fit_and_predict(points, is_feasible, offspring)
        return np.clip(mean + deviation, MIN_FEASIBILITY, 1)

    def _fit_and_predict(
        self, points: FloatArray, targets: FloatArray, offspring: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        model = self._create_predictor()
        model.fit(points, targets)
        mean, deviation = model.predict(offspring)
        if not np.isfinite([mean, deviation]).all():
            raise ValueError("its predictions are not finite")
        return mean, deviation


def _rank_columns(columns: FloatArray) -> FloatArray:
    """Replace each column's values by their rank, scaled to the range from 0 to 1."""
    return np.asarray(columns.argsort(axis=0, kind="stable").argsort(axis=0) / len(columns))
