"""A study's objectives and constraints in terms of the metrics that have shape derivatives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from shapeopt.geometry.design_rules import DesignRules
from shapeopt.problems.structure.elites import ScoredShape, compute_violation
from shapeopt.study.plan import Problem
from shapeopt_surrogates.stress import StressEvaluator

MERIT_PENALTY = 0.7  # About the relative area that buys a unit relative decrease of stress.
FRONT_POINT_COUNT = 3


@dataclass(frozen=True)
class Bound:
    """The condition `sign * metric <= sign * limit`, on a metric that has a shape derivative."""

    metric: str
    limit: float
    sign: float = 1.0

    def compute_violation(self, metrics: Mapping[str, float]) -> float:
        """Return the violation relative to the limit; it is negative if the bound holds."""
        return self.sign * (metrics[self.metric] - self.limit) / abs(self.limit)


@dataclass(frozen=True, kw_only=True)
class ShapeProblem:
    """What the outline is optimised for.

    Attributes:
        rules: The geometric rules.
        objective: The metric to minimise or, if `objective_sign` is -1, to maximise.
        objective_sign: 1 or -1.
        bounds: The constraints on metrics.
    """

    rules: DesignRules
    objective: str = "area"
    objective_sign: float = 1.0
    bounds: tuple[Bound, ...] = ()

    def compute_merit(self, metrics: Mapping[str, float]) -> float:
        """Return the signed logarithm of the objective plus a penalty; lower is better."""
        violation = sum(max(bound.compute_violation(metrics), 0) for bound in self.bounds)
        objective = self.objective_sign * math.log(metrics[self.objective])
        return objective + MERIT_PENALTY * math.log1p(violation)

    def is_feasible(self, metrics: Mapping[str, float]) -> bool:
        """Return whether every bound holds."""
        return all(bound.compute_violation(metrics) <= 0 for bound in self.bounds)

    def tighten_stress_limits(self, margin: float) -> ShapeProblem:
        """Return the problem with each stress limit tightened by the fraction `margin`.

        The other metrics converge faster, and are tightened by a tenth of it.
        """
        bounds = []
        for bound in self.bounds:
            fraction = margin if bound.metric.startswith("stress_max") else margin / 10
            bounds.append(replace(bound, limit=bound.limit * (1 - bound.sign * fraction)))
        return replace(self, bounds=tuple(bounds))


def build_shape_problems(
    problem: Problem, evaluator: StressEvaluator, rules: DesignRules, designs: Sequence[ScoredShape]
) -> list[ShapeProblem]:
    """Translate a study into problems for the outline refinement.

    Args:
        problem: The run's objectives and constraints.
        evaluator: The study's evaluator.
        rules: The part's design rules.
        designs: The designs of the search; at least one.

    Returns:
        One problem for a single objective. For several, up to three, each of which improves the
        first objective and holds the others at the values of one design on the Pareto front.
    """
    spec, reference = problem.objective_spec, designs[0].metrics

    def convert_bound(metric: str, limit: float, sign: float) -> Bound:
        if metric == "mass":
            return Bound("area", limit * reference["area"] / reference["mass"], sign)
        if metric == "safety_factor" and evaluator.material.yield_strength:
            return Bound("stress_max", evaluator.material.yield_strength / limit, -sign)
        return Bound(metric, limit, sign)

    geometric = problem.geometric_constraints
    limits = [(c.metric, c.low, c.high) for c in spec.constraints]
    if not rules.area:
        limits.append(("area", geometric.min_area, geometric.max_area))
    bounds = tuple(
        convert_bound(metric, limit, sign)
        for metric, low, high in limits
        for limit, sign in ((low, -1.0), (high, 1.0))
        if limit is not None and 0 < limit < math.inf
    )
    signs = {objective.metric: -1.0 if objective.maximize else 1.0 for objective in spec.objectives}
    first, *others = signs
    objective = convert_bound(first, 1.0, signs[first])
    single = ShapeProblem(
        rules=rules, objective=objective.metric, objective_sign=objective.sign, bounds=bounds
    )
    feasible = [design.metrics for design in designs if not compute_violation(design, spec)]
    if not (others and feasible):
        return [single]
    front: list[Mapping[str, float]] = []
    for metrics in sorted(feasible, key=lambda metrics: signs[first] * metrics[first]):
        if all(any(signs[m] * (metrics[m] - kept[m]) < 0 for m in others) for kept in front):
            front.append(metrics)
    indices = {
        len(front) * (2 * k + 1) // (2 * FRONT_POINT_COUNT) for k in range(FRONT_POINT_COUNT)
    }
    return [
        replace(
            single, bounds=(*bounds, *(convert_bound(m, front[i][m], signs[m]) for m in others))
        )
        for i in sorted(indices)
    ]
