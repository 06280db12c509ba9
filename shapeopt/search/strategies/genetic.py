"""The genetic algorithm, and its multi-objective form NSGA-II."""

import random
from collections.abc import Sequence

import numpy as np
from deap import tools

from shapeopt.arrays import FloatArray
from shapeopt.search.candidates import Candidate, Individual, build_ranked_individuals
from shapeopt.search.space import SearchSpace, sample_gaussian_steps
from shapeopt.search.strategies.base import Strategy

PARENTS_PER_OFFSPRING = 3
TOURNAMENT_SIZE = 3
BLEND_ALPHA = 0.4
MAX_EXTRAPOLATION_FACTOR = 2.0
MAX_MUTATION_SIGMA = 1.5  # In standard deviations of the parents along each principal axis.
GENE_MUTATION_PROBABILITY = 0.3
SMALL_STEP_RANGE = (0.05, 0.8)  # In standard deviations of the parents.
LARGE_STEP_RANGE = (0.02, 0.6)  # In those of the examples: a converged population still moves.
LARGE_STEP_FRACTION = 0.15
IMMIGRANT_FRACTION = 0.05


class GeneticAlgorithm(Strategy):
    """Tournament selection, blend crossover and Gaussian mutation, with elitist survival.

    The operators work along the parents' principal axes. The axes of a latent space are arbitrary,
    so gene-wise crossover would break the correlations that the population has found.
    """

    accepts_foreign_offspring = True
    restarts_on_stagnation = True

    def __init__(self, space: SearchSpace, population: int) -> None:
        super().__init__(space, population)
        self._parents: list[Individual] = []

    def tell(self, offspring: Sequence[Candidate], members: Sequence[Candidate]) -> None:
        # Designs with equal scores are, in practice, the same shape: one of them is kept.
        distinct = {c.scores or c.id: c for c in [*offspring, *members]}
        ranked = build_ranked_individuals(list(distinct.values()))
        self._parents = ranked[: PARENTS_PER_OFFSPRING * self.population]
        self.member_ids = [parent.candidate.id for parent in self._parents]

    def ask(self, count: int) -> FloatArray:
        if len(self._parents) < 2:
            return self.space.sample_examples(count)
        points = np.array(self._parents)
        centre = points.mean(axis=0)
        _, deviations, axes = np.linalg.svd(points - centre, full_matrices=False)
        deviations /= np.sqrt(len(points))
        children = self._generate_children((points - centre) @ axes.T, deviations, count)
        offspring = centre + children @ axes

        # Blending alone contracts the population; extrapolation keeps it moving up a slope.
        improvement_direction = points[: max(len(points) // 4, 1)].mean(axis=0) - centre
        factors = np.random.uniform(0, MAX_EXTRAPOLATION_FACTOR, (count, 1))
        offspring += factors * improvement_direction

        # Crossover stays in the subspace that the parents span; isotropic steps leave it.
        rms_deviation = np.sqrt((deviations**2).sum() / self.space.dimension)
        draws = np.random.random(count)
        offspring += np.where(
            draws[:, None] < LARGE_STEP_FRACTION,
            sample_gaussian_steps(LARGE_STEP_RANGE, offspring.shape),
            sample_gaussian_steps(SMALL_STEP_RANGE, offspring.shape) * rms_deviation,
        )
        is_immigrant = draws > 1 - IMMIGRANT_FRACTION
        offspring[is_immigrant] = self.space.sample_examples(int(is_immigrant.sum()))
        return np.asarray(offspring)

    def _generate_children(
        self, coordinates: FloatArray, deviations: FloatArray, count: int
    ) -> FloatArray:
        """Select, cross and mutate the parents, whose principal `coordinates` are given by row."""
        genes = dict(zip(self.member_ids, coordinates.tolist(), strict=True))
        children: list[list[float]] = []
        while len(children) < count:
            pair = tools.selTournament(self._parents, 2, TOURNAMENT_SIZE)
            for child in tools.cxBlend(*(list(genes[p.candidate.id]) for p in pair), BLEND_ALPHA):
                sigma = (MAX_MUTATION_SIGMA * deviations * random.random()).tolist()
                children += tools.mutGaussian(child, 0.0, sigma, GENE_MUTATION_PROBABILITY)
        return np.array(children[:count])


class Nsga2(GeneticAlgorithm):
    """NSGA-II: several objectives are ranked by non-dominated front, then by crowding distance."""

    restarts_on_stagnation = False


class MemeticAlgorithm(GeneticAlgorithm):
    """The genetic algorithm, with part of each generation from a trust-region local search."""

    local_search_fraction = 0.5
