"""The contract of a search `Strategy`."""

import json
from collections.abc import Callable

import numpy as np
import pytest

from shapeopt.arrays import FloatArray
from shapeopt.search.candidates import Candidate, seed_global_generators
from shapeopt.search.config import StrategyLike
from shapeopt.search.registry import resolve_strategy
from shapeopt.search.space import SearchSpace

DIMENSION, POPULATION = 4, 12
FAILURE_PENALTY = 2.0
OPTIMUM = 0.7

type ScoreFunction = Callable[[FloatArray], tuple[float, ...]]


def _score_distance(point: FloatArray) -> tuple[float, ...]:
    return (-float(np.square(point - OPTIMUM).sum()),)


def _run_generations(
    strategy: StrategyLike,
    generation_count: int,
    score_point: ScoreFunction = _score_distance,
    *,
    resumes: bool = False,
) -> FloatArray:
    """Drive a strategy as a search does, and return its (generations, population, n) points.

    With `resumes`, each generation uses a new instance that is restored from JSON.
    """
    space = SearchSpace(np.random.default_rng(0).uniform(-1, 1, (64, DIMENSION)))
    strategy_class = resolve_strategy(strategy)
    instance = strategy_class(space, POPULATION)
    candidates: list[Candidate] = []
    for generation in range(generation_count):
        start = (generation - 1 - instance.lag) * POPULATION
        offspring = candidates[start : start + POPULATION] if start >= 0 else []
        with seed_global_generators(0, generation):
            instance.tell(offspring, [candidates[index] for index in instance.member_ids])
            # Prescreening asks for more points than it evaluates.
            points = instance.ask(2 * POPULATION)
        assert points.shape == (2 * POPULATION, DIMENSION) and np.isfinite(points).all()
        for point in space.project_to_trust_region(points[:POPULATION]):
            scores = score_point(point)
            penalty = 0.0 if scores else FAILURE_PENALTY
            candidate = Candidate(id=len(candidates), point=point, scores=scores, penalty=penalty)
            candidates.append(candidate)
        if resumes:
            state = json.loads(json.dumps(instance.serialise_state()))
            instance = strategy_class(space, POPULATION)
            instance.restore_state(state)
    return np.array([c.point for c in candidates]).reshape(-1, POPULATION, DIMENSION)


class StrategyContract:
    """Tests a strategy on a quadratic function. Define the fixture `strategy`: a name or a class.

    Attributes:
        is_adaptive: Whether its proposals approach the optimum. It is false for random search.
    """

    is_adaptive = True

    def test_resumed_run_equals_an_uninterrupted_one(self, strategy: StrategyLike) -> None:
        """It draws only from the global generators, and serialises all of its state as JSON."""
        resumed = _run_generations(strategy, 8, resumes=True)
        np.testing.assert_array_equal(resumed, _run_generations(strategy, 8))

    def test_approaches_the_optimum(self, strategy: StrategyLike) -> None:
        """Higher scores are better: the median squared distance to the optimum falls fourfold."""
        if not self.is_adaptive:
            pytest.skip("the strategy is not adaptive")
        distances = np.square(_run_generations(strategy, 40) - OPTIMUM).sum(axis=2)
        assert np.median(distances[-4:]) < np.median(distances[:2]) / 4

    @pytest.mark.parametrize("threshold", [0.0, np.inf], ids=["half", "all"])
    def test_continues_when_solves_fail(self, strategy: StrategyLike, threshold: float) -> None:
        """A failed design has a penalty and no scores, and the proposals remain distinct."""
        points = _run_generations(
            strategy, 6, lambda point: _score_distance(point) if point[0] > threshold else ()
        )
        assert len(np.unique(points[-1], axis=0)) > 1

    def test_accepts_two_objectives_if_it_says_so(self, strategy: StrategyLike) -> None:
        """With `supports_multiple_objectives`, `scores` may hold several values."""
        if not resolve_strategy(strategy).supports_multiple_objectives:
            pytest.skip("the strategy takes one objective")
        points = _run_generations(
            strategy, 6, lambda point: _score_distance(point) + _score_distance(-point)
        )
        assert len(np.unique(points[-1], axis=0)) > 1
