"""The objectives and constraints of a search."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.protocols import get_point_values


@dataclass(frozen=True)
class Objective:
    """A metric to maximise or to minimise."""

    metric: str
    maximize: bool = True


@dataclass(frozen=True)
class Constraint:
    """Inclusive bounds on a metric. None is no bound."""

    metric: str
    low: float | None = None
    high: float | None = None

    def compute_signed_violation(self, value: float) -> float:
        """Return the distance of `value` beyond the nearer bound: negative inside the bounds.

        The distance is relative to the bound's magnitude, or absolute if the bound is zero.
        """
        below = -np.inf if self.low is None else (self.low - value) / (abs(self.low) or 1.0)
        above = -np.inf if self.high is None else (value - self.high) / (abs(self.high) or 1.0)
        return max(below, above)

    def compute_violation(self, value: float) -> float:
        """Return the relative distance of `value` beyond the bounds, or 0 inside them."""
        return max(self.compute_signed_violation(value), 0.0)

    def __str__(self) -> str:
        low = "" if self.low is None else f"{self.low:g} <= "
        return low + self.metric + ("" if self.high is None else f" <= {self.high:g}")


@dataclass(frozen=True)
class ObjectiveSpec:
    """The objectives and the constraints on metrics.

    Attributes:
        objectives: At least one. With several, the result is a Pareto front.
        constraints: Each must hold at every operating point.
        point_count: Number of operating points at which the evaluator scores a design.
    """

    objectives: tuple[Objective, ...]
    constraints: tuple[Constraint, ...] = ()
    point_count: int = 1

    @cached_property
    def metrics(self) -> list[str]:
        """The objectives' metric names, then the constraints'. Value vectors have this order."""
        return [term.metric for term in self.objectives + self.constraints]

    def get_worst_value(self, constraint: Constraint, metrics: Mapping[str, float]) -> float:
        """Return the constrained metric at the operating point with the least margin."""
        values = get_point_values(metrics, constraint.metric, self.point_count)
        return max(values, key=constraint.compute_signed_violation)

    def extract_values(self, metrics: Mapping[str, float]) -> FloatArray:
        """Return the (len(self.metrics),) objective values and worst constraint values."""
        objectives = [metrics[objective.metric] for objective in self.objectives]
        return np.array(objectives + [self.get_worst_value(c, metrics) for c in self.constraints])

    def compute_scores(self, values: FloatArray) -> tuple[float, ...]:
        """Return the objectives of a value vector, signed so that higher is better."""
        pairs = zip(self.objectives, values.tolist(), strict=False)
        return tuple(value if objective.maximize else -value for objective, value in pairs)

    def compute_signed_violations(self, values: FloatArray) -> tuple[float, ...]:
        """Return each constraint's `compute_signed_violation` for a value vector."""
        pairs = zip(self.constraints, values[len(self.objectives) :].tolist(), strict=True)
        return tuple(constraint.compute_signed_violation(value) for constraint, value in pairs)

    def compute_violation(self, values: FloatArray) -> float:
        """Return the sum of a value vector's constraint violations: 0 if it is feasible."""
        return sum(max(value, 0.0) for value in self.compute_signed_violations(values))
