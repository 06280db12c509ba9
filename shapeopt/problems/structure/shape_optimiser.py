"""Gradient-based optimisation of a part's outline, by sequential quadratic programming."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import shapely

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.geometry.curves import resample_curve, smooth_rings, to_coordinates
from shapeopt.geometry.design_rules import FACET_GROWTH, FACET_LENGTH
from shapeopt.geometry.shape import Shape
from shapeopt.problems.structure.outline_modes import OutlineModes
from shapeopt.problems.structure.quadratic_program import solve_penalised_program
from shapeopt.problems.structure.rule_constraints import (
    Constraints,
    RuleConstraints,
    linearise_curvature,
)
from shapeopt.problems.structure.shape_problem import Bound, ShapeProblem
from shapeopt_surrogates.stress.sensitivity import Linearisation, compute_metric_derivatives
from shapeopt_surrogates.stress.solution import StressSolution

FACET_ANGLE = math.radians(1.0)
START_SMOOTHING = 2.5  # In smoothing lengths. Sharp outside corners would need many short modes.
MAX_VIOLATION, GROSS_VIOLATION_STEP = 0.75, 0.3
MERIT_NOISE = 0.02
MAX_HALVINGS = 2
TRUST_GROWTH = 1.3
# Weights in the subproblem, whose objective is the relative change of the study's objective:
METRIC_PENALTY = 30.0  # Per squared relative violation of one sample.
SINGLE_ROW_WEIGHT, AREA_ROW_WEIGHT = 10.0, 300.0  # One row carries the whole multiplier.
RULE_PENALTY = 3e5  # Per squared violation, as a fraction of the extent.
MOVE_LIMIT_PENALTY = 10.0
DAMPING = 0.3  # Cost of moving every mode to its limit, per unit move limit.
CURVATURE_DAMPING = 20.0  # The same for the change of turning angle per sample.
BENDING_RADIUS = 0.016  # Fraction of the extent at which bending balances the objective.


@dataclass(frozen=True, kw_only=True)
class Step:
    """The last step: its basis and amplitudes, and the design from which it was taken."""

    modes: OutlineModes
    amplitudes: FloatArray
    fidelity: str
    merit: float
    halving_count: int = 0


class ShapeOptimiser:
    """Improves one design. The caller solves `shape`, and passes the solution to `advance_outline`.

    A step that worsens the merit function by more than the noise of remeshing is halved, and the
    trust region shrinks.

    Attributes:
        shape: The part to solve next.
    """

    def __init__(self, problem: ShapeProblem, start: Shape) -> None:
        """Begin at the repaired outline of `start`."""
        self._problem, rules = problem, problem.rules
        self._constraints = RuleConstraints(rules)
        free_region = (rules.envelope.polygons - rules.solid.polygons).buffer(
            rules.smoothing_length
        )
        self._fixed_curves: list[ComplexArray] = []
        self._curves: list[ComplexArray] = []
        for curve in smooth_rings(
            rules.build_blank(start), START_SMOOTHING * rules.smoothing_length
        ):
            is_free = shapely.intersects_xy(free_region, *to_coordinates(curve).T).any()
            (self._curves if is_free else self._fixed_curves).append(curve)
        self._set_outline(self._curves)
        self._step: Step | None = None
        self._trust_radius = math.inf

    def advance_outline(
        self, solution: StressSolution | None, fidelity: str, move_limit: float
    ) -> None:
        """Replace `shape` by the next part to solve.

        Args:
            solution: The solution of `shape`, or None if it could not be solved.
            fidelity: The fidelity of that solution. Merits are compared within one fidelity.
            move_limit: The largest amplitude of any mode, as a fraction of its feature size.
        """
        problem, step, merit = self._problem, self._step, math.inf
        if solution:
            merit = problem.compute_merit(solution.compute_metrics() | {"area": self.shape.area})
        is_worse = step and step.fidelity == fidelity and merit > step.merit + MERIT_NOISE
        if step and (not solution or (is_worse and step.halving_count < MAX_HALVINGS)):
            self._trust_radius /= 2
            self._halve_step(step)
        elif solution and self._curves:
            self._trust_radius = min(TRUST_GROWTH * self._trust_radius, move_limit)
            modes = OutlineModes(self._curves, problem.rules)
            names = {problem.objective, "area", *(bound.metric for bound in problem.bounds)}
            velocities = modes.compute_mesh_velocities(solution.part)
            metrics = compute_metric_derivatives(solution, velocities, sorted(names))
            amplitudes = self._solve_subproblem(modes, metrics, self._trust_radius)
            self._apply_step(
                Step(modes=modes, amplitudes=amplitudes, fidelity=fidelity, merit=merit)
            )

    def _halve_step(self, step: Step) -> None:
        count = step.halving_count + 1
        self._apply_step(replace(step, amplitudes=step.amplitudes / 2, halving_count=count))

    def _apply_step(self, step: Step) -> None:
        self._step, curves = step, step.modes.displace_curves(step.amplitudes)
        rings = [shapely.LinearRing(to_coordinates(curve)) for curve in curves]
        if shapely.multilinestrings(rings).is_simple or step.halving_count > 2 * MAX_HALVINGS:
            self._set_outline(curves)
        else:
            self._halve_step(step)

    def _set_outline(self, curves: list[ComplexArray]) -> None:
        rules = self._problem.rules
        max_length = FACET_LENGTH * rules.envelope.extent / 2
        curves = [resample_curve(c, FACET_ANGLE, max_length, FACET_GROWTH / 3) for c in curves]
        rings = rules.offset_to_area([*curves, *self._fixed_curves])
        self._curves, self.shape = rings[: len(curves)], rules.cut_part(rings)

    def _solve_subproblem(
        self, modes: OutlineModes, metrics: Mapping[str, Linearisation], move_limit: float
    ) -> FloatArray:
        """Return the amplitudes. The last unknown is an upper bound on the relative objective."""
        problem, extent = self._problem, self._problem.rules.envelope.extent
        count = modes.velocities.shape[1]
        values, jacobian = _apply_sign(metrics[problem.objective], problem.objective_sign)
        scale = abs(values.max())
        weight = math.sqrt(METRIC_PENALTY)
        rows = [Constraints(weight * jacobian / scale, weight * (values - values.max()) / scale)]
        bounds = list(problem.bounds)
        if area := problem.rules.area:
            bounds += [Bound("area", area), Bound("area", area, -1.0)]
        for bound in bounds:
            values, jacobian = _apply_sign(metrics[bound.metric], bound.sign)
            factor = weight / abs(bound.limit)
            if not bound.metric.startswith("stress_max"):
                factor *= AREA_ROW_WEIGHT if bound.metric == "area" else SINGLE_ROW_WEIGHT
            offsets = values - bound.sign * bound.limit
            # A gross violation would outweigh the design rules, so it is removed in steps.
            if (excess := offsets.max() / abs(bound.limit)) > MAX_VIOLATION:
                offsets = offsets - (1 - GROSS_VIOLATION_STEP) * offsets.max()
                factor /= 1 + excess
            rows.append(Constraints(factor * jacobian, factor * offsets))
        factor = math.sqrt(RULE_PENALTY) / extent
        rows.append(Constraints(*(factor * a for a in self._constraints.linearise_rules(modes))))
        box = math.sqrt(MOVE_LIMIT_PENALTY / move_limit) * np.vstack(
            [np.eye(count), -np.eye(count)]
        )
        rows.append(Constraints(box, -move_limit * np.abs(box).max(axis=1)))
        jacobian, offsets = map(np.concatenate, zip(*rows, strict=True))
        epigraph = np.where(np.arange(len(offsets)) < len(rows[0].offsets), -weight, 0.0)
        is_reachable = offsets + 1.5 * move_limit * np.abs(jacobian).sum(axis=1) > 0
        is_reachable |= epigraph != 0

        # The integral of squared curvature keeps lightly stressed edges smooth.
        curvatures, bending = linearise_curvature(modes)
        weights = (BENDING_RADIUS * extent) ** 3 / metrics["area"].values[0] * modes.lengths
        hessian = np.diag(np.append(np.full(count, DAMPING / move_limit / count), 1e-3))
        damping = CURVATURE_DAMPING / move_limit * modes.lengths**2 / len(modes.lengths)
        hessian[:count, :count] += bending.T @ ((weights + damping)[:, None] * bending)
        gradient = np.append((weights * curvatures) @ bending, 1.0)
        jacobian = np.column_stack([jacobian, epigraph])[is_reachable]
        amplitudes = solve_penalised_program(hessian, gradient, jacobian, offsets[is_reachable])
        return np.clip(amplitudes[:count], -2 * move_limit, 2 * move_limit)


def _apply_sign(metric: Linearisation, sign: float) -> Linearisation:
    """Return the linearisation of `sign * metric`. A maximum is raised through its largest term."""
    if sign > 0:
        return metric
    index = [int(metric.values.argmax())]
    return Linearisation(-metric.values[index], -metric.jacobian[index])
