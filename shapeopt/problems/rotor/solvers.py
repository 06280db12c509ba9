"""Creates the flow solvers of a rotor study, from its speed, fluid and diameter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.problems.rotor.alignment import detect_symmetry_order
from shapeopt.problems.rotor.definition import RotorProblem
from shapeopt.protocols import Evaluator, Metric, Result
from shapeopt.units import parse_length
from shapeopt_surrogates.operating_point import DEFAULT_SPEED, OperatingPoint

STREAM_KEYS = ("speed", "fluid")
AZIMUTH_STEP_DEGREES = 15


def create_solver(problem: RotorProblem, options: Mapping[str, Any]) -> Evaluator:
    """Create the study's flow solver. `speed` and `fluid` among the options are ignored."""
    from shapeopt.evaluators.registry import make_evaluator

    name = problem.get_evaluator_name()
    assert name
    solver_options = {key: value for key, value in options.items() if key not in STREAM_KEYS}
    return make_evaluator(name, solver_options, problem.directory)


def create_study_solver(problem: RotorProblem, options: Mapping[str, Any]) -> Evaluator:
    """Create the evaluator for one operating point of a study.

    Args:
        problem: Supplies the solver's name and the diameter.
        options: The solver's options. `speed` and `fluid` are converted to a Reynolds number.
    """
    if point := build_operating_point(problem, options):
        options = {**options, "reynolds": point.reynolds}
    solver = create_solver(problem, options)
    return ParkedRotorEvaluator(solver) if options.get("tsr") == 0 else solver


def build_operating_point(
    problem: RotorProblem, options: Mapping[str, Any], diameter: float | None = None
) -> OperatingPoint | None:
    """Build the dimensional operating point, if a speed, fluid or diameter is given.

    Args:
        problem: Supplies the study's diameter and height.
        options: The evaluator's options at this point.
        diameter: Swept diameter in metres, if it is not the study's.

    Returns:
        None if only coefficients are asked for, at the default or a given Reynolds number.

    Raises:
        InputError: If both a stream and a Reynolds number are given, or water without a speed.
    """
    geometry, stream_keys = problem.study.geometry, [key for key in STREAM_KEYS if key in options]
    if "reynolds" in options and stream_keys:
        raise InputError(f"give either `reynolds` or `{stream_keys[0]}`, not both")
    if "reynolds" in options or not (stream_keys or geometry.diameter or geometry.height):
        return None
    fluid, speed = str(options.get("fluid", "air")).strip().lower(), options.get("speed")
    if isinstance(speed, bool) or not isinstance(speed, int | float | None):
        raise InputError(f"speed = {speed!r}: expected a number in m/s")
    point = OperatingPoint(
        speed=DEFAULT_SPEED if speed is None else speed,
        diameter=diameter or problem.diameter,
        fluid=fluid,
        height=parse_length(1.0 if geometry.height is None else geometry.height),
        density=problem.study.site.density,
    )
    if fluid != "air" and speed is None:
        raise InputError(f"`fluid={fluid}` requires the `speed` of the {fluid}, in m/s")
    return point


def list_parked_azimuths(rotor: Shape) -> FloatArray:
    """Return azimuths in degrees, about 15 apart, that cover one period of the rotor's symmetry."""
    period = 360 / detect_symmetry_order(rotor)
    return np.linspace(0, period, max(round(period / AZIMUTH_STEP_DEGREES), 2), endpoint=False)


def combine_parked_results(azimuths: FloatArray, results: Sequence[Result]) -> Result:
    """Combine solves of a parked rotor into one Result whose `ct` is the mean over the azimuths.

    Args:
        azimuths: (n,) degrees through which the rotor was rotated from the drawing.
        results: The result at each azimuth, at least as far as the first failure.
    """
    cpu_seconds = sum(result.cpu_seconds for result in results)
    if failure := next((result for result in results if not result.ok), None):
        return replace(failure, cpu_seconds=cpu_seconds)
    ct, ct_error = (np.array([r.metrics[key] for r in results]) for key in ("ct", "ct_error"))
    metrics = {
        "cp": 0.0,
        "ct": ct.mean(),
        "tsr": 0.0,
        "ct_min": ct.min(),
        "ct_max": ct.max(),
        "ripple": np.ptp(ct),
        "reynolds": results[0].metrics["reynolds"],
    }
    # A parked rotor always sheds vortices, so each azimuth carries its standard error instead.
    warnings = tuple(w for w in results[0].warnings if w.code != "not_converged")
    arrays = {"angle": azimuths, "ct": ct, "ct_error": ct_error}
    return Result("ok", metrics, arrays, cpu_seconds=cpu_seconds, warnings=warnings)


@dataclass(frozen=True)
class ParkedRotorEvaluator:
    """Scores a parked rotor by its worst azimuth: `ct` and `ct_min` are the minimum torque.

    Attributes:
        solver: A flow solver at a tip-speed ratio of 0.
    """

    solver: Evaluator

    @property
    def fidelities(self) -> tuple[str, ...]:
        return self.solver.fidelities

    @property
    def version(self) -> str:
        return str(getattr(self.solver, "version", ""))

    @property
    def metric_definitions(self) -> Sequence[Metric]:
        return getattr(self.solver, "metric_definitions", ())

    def prepare(self) -> None:
        """Load the solver's compiled kernels."""
        getattr(self.solver, "prepare", lambda: None)()

    def evaluate(self, shape: Shape, fidelity: str) -> Result:
        """Solve the rotor at each azimuth in turn, and stop at a failure."""
        azimuths, results = list_parked_azimuths(shape), []
        for azimuth in azimuths:
            results.append(self.solver.evaluate(shape.rotated(azimuth), fidelity))
            if not results[-1].ok:
                return combine_parked_results(azimuths, results)
        combined = combine_parked_results(azimuths, results)
        worst = min(results, key=lambda result: result.metrics["ct"])
        metrics = {**worst.metrics, **combined.metrics, "ct": worst.metrics["ct"]}
        return replace(combined, metrics=metrics)
