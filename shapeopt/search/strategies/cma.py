"""DEAP's covariance matrix adaptation evolution strategy (CMA-ES), behind ask and tell."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from deap import cma

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.search.candidates import Candidate, build_ranked_individuals, sort_best_first
from shapeopt.search.space import SearchSpace
from shapeopt.search.strategies.base import Strategy

INITIAL_STEP_SIZE = 0.3
MIN_STEP_SIZE, MAX_STEP_SIZE = 1e-4, 3.0
MAX_DIMENSION = 256
MAX_CONDITION_NUMBER = 1e10


class CmaEs(Strategy):
    """CMA-ES that starts at the best design, and restarts there whenever it has converged."""

    lag = 0  # The update assumes samples from the current distribution.
    supports_multiple_objectives = False

    def __init__(self, space: SearchSpace, population: int) -> None:
        if space.dimension > MAX_DIMENSION:
            raise InputError(
                f"`strategy` 'cma' takes up to {MAX_DIMENSION} genes, and this encoding has "
                f"{space.dimension}"
            )
        super().__init__(space, population)
        self._best: Candidate | None = None
        self._distribution: dict[str, Any] = {}

    def ask(self, count: int) -> FloatArray:
        if not self._distribution:
            if self._best is None:
                return self.space.sample_examples(count)
            self._store_distribution(cma.Strategy(self._best.point, INITIAL_STEP_SIZE))
        return np.array(self._build_optimiser(count).generate(list))

    def tell(self, offspring: Sequence[Candidate], members: Sequence[Candidate]) -> None:
        if not offspring:
            return
        self._best = sort_best_first([*members, *offspring])[0]
        self.member_ids = [self._best.id]
        if self._distribution:
            optimiser = self._build_optimiser(self.population)
            optimiser.update(build_ranked_individuals(offspring))
            self._store_distribution(optimiser)
            step_size = optimiser.sigma * optimiser.diagD[-1]
            is_well_conditioned = 0 < optimiser.cond < MAX_CONDITION_NUMBER
            if not (MIN_STEP_SIZE < step_size < MAX_STEP_SIZE and is_well_conditioned):
                self._distribution = {}

    def serialise_state(self) -> dict[str, Any]:
        return super().serialise_state() | self._distribution

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        self._distribution = {key: value for key, value in state.items() if key != "members"}

    def _store_distribution(self, optimiser: Any) -> None:
        self._distribution = {
            "centroid": np.asarray(optimiser.centroid).tolist(),
            "sigma": float(optimiser.sigma),
            "C": optimiser.C.tolist(),
            "pc": optimiser.pc.tolist(),
            "ps": optimiser.ps.tolist(),
            "update_count": optimiser.update_count,
        }

    def _build_optimiser(self, count: int) -> Any:
        """Build DEAP's object from the stored distribution, so that a resumed run rounds alike."""
        stored = self._distribution
        optimiser = cma.Strategy(
            stored["centroid"], stored["sigma"], lambda_=count, cmatrix=np.array(stored["C"])
        )
        optimiser.pc, optimiser.ps = np.array(stored["pc"]), np.array(stored["ps"])
        optimiser.update_count = stored["update_count"]
        return optimiser
