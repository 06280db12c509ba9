"""Evaluated designs as a strategy sees them, and their ranking."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from deap import base, tools

from shapeopt.arrays import FloatArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate:
    """An evaluated design.

    Attributes:
        id: The design's number in its run.
        point: (dimension,) position in the search space.
        scores: One finite value per objective, signed so that higher is better. It is empty if the
            design was not solved or its solve failed.
        penalty: 0 for a feasible design. It ranks the others: below 1 for a violated metric
            constraint, from 1 to 2 for a violated geometric constraint, and 2 for a failure.
        constraint_values: The signed violation of each constraint on a metric, if it has scores,
            and then of the bounds on the area. It is positive beyond the bound.
    """

    id: int
    point: FloatArray
    scores: tuple[float, ...]
    penalty: float = 0.0
    constraint_values: tuple[float, ...] = ()


class Individual(list[float]):
    """The operand of DEAP's operators, defined without the global state of `deap.creator`."""

    def __init__(self, candidate: Candidate, fitness: tuple[float, ...]) -> None:
        super().__init__(candidate.point.tolist())
        self.candidate = candidate
        self.fitness = _create_fitness_class(len(fitness))(fitness)


@cache
def _create_fitness_class(objective_count: int) -> Any:
    return type("Fitness", (base.Fitness,), {"weights": (1.0,) * objective_count})


def sort_best_first(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the feasible candidates by score, then the infeasible ones by penalty.

    Several objectives are ranked as in NSGA-II: by non-dominated front, then crowding distance.
    """
    feasible = [c for c in candidates if not c.penalty]
    infeasible = sorted((c for c in candidates if c.penalty), key=lambda c: c.penalty)
    if not feasible or len(feasible[0].scores) == 1:
        return sorted(feasible, key=lambda c: -c.scores[0]) + infeasible
    ranked = []
    individuals = [Individual(c, c.scores) for c in feasible]
    for front in tools.sortNondominated(individuals, len(individuals)):
        tools.emo.assignCrowdingDist(front)
        front.sort(key=lambda individual: -individual.fitness.crowding_dist)
        ranked += [individual.candidate for individual in front]
    return ranked + infeasible


def build_ranked_individuals(candidates: Sequence[Candidate]) -> list[Individual]:
    """Return individuals, best first, whose fitness is minus their rank.

    DEAP therefore never needs a score for a failure.
    """
    return [Individual(c, (-float(rank),)) for rank, c in enumerate(sort_best_first(candidates))]


@contextmanager
def seed_global_generators(seed: int, generation: int) -> Iterator[None]:
    """Seed the global generators, which DEAP uses, for one generation, and restore them after."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    words = np.random.SeedSequence([seed, generation]).generate_state(4)
    random.seed(words.tobytes())
    np.random.seed(words)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
