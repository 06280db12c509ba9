"""The evaluator of a study with a site."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.problems.rotor.turbine.assessment import assess_turbine
from shapeopt.problems.rotor.turbine.metrics import (
    LOAD_METRICS,
    RUNAWAY_METRICS,
    STARTING_METRICS,
    TURBINE_METRICS,
)
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification
from shapeopt.problems.rotor.turbine.sweep import (
    SCREENING,
    SweepPoint,
    find_sweep_failure,
    plan_sweep,
    reduce_sweep,
)
from shapeopt.protocols import Metric, Result
from shapeopt.workers.batch import Solve
from shapeopt_surrogates.flow import LEVELS, FlowEvaluator

VERSION = "1"
"""Changes whenever the same flow results would give other turbine metrics."""


@dataclass(frozen=True, kw_only=True)
class TurbineEvaluator:
    """Scores a section as a turbine at a site, by a sweep of flow solves.

    A Result holds the turbine's metrics, and those of the solve at the design tip-speed ratio.

    Attributes:
        solver: The flow solver at the design tip-speed ratio. The sweep sets its Reynolds number.
        specification: The turbine's size, construction, site and load.
        screened_metrics: The metrics that the fidelity `screening` must give.

    Raises:
        InputError: If the design ratio is 0, or the site's Reynolds number is out of range.
    """

    solver: FlowEvaluator
    specification: TurbineSpecification
    screened_metrics: tuple[str, ...] = ()

    fidelities: ClassVar[tuple[str, ...]] = (SCREENING, *LEVELS)
    version: ClassVar[str] = f"{VERSION}/flow {FlowEvaluator.version}"
    metric_definitions: ClassVar[tuple[Metric, ...]] = (
        *TURBINE_METRICS,
        *FlowEvaluator.metric_definitions,
    )

    def __post_init__(self) -> None:
        if not self.solver.tsr:
            raise InputError("with a site, `tsr` must be above 0: constrain starting_ct instead")
        point = self.specification.get_operating_point(self.specification.wind.design_speed)
        try:
            replace(self.solver, reynolds=point.reynolds)
        except InputError as error:
            stream = f"{point.fluid} at {point.speed:.3g} m/s on {point.diameter:.4g} m"
            raise InputError(f"{error} ({stream}: check the units)") from None

    def prepare(self) -> None:
        """Load the flow solver's compiled kernels."""
        self.solver.prepare()

    def evaluate(self, shape: Shape, fidelity: str) -> Result:
        """Run the sweep in this thread, and stop at a failure."""
        points, results = self.plan_points(shape, fidelity), []
        for point in points:
            solve = self.build_solve(shape, point)
            results.append(solve.evaluator.evaluate(solve.shape, solve.fidelity))
            if find_sweep_failure(points, results):
                break
        return self.combine_results(shape, fidelity, points, results)

    def plan_points(self, shape: Shape, fidelity: str) -> list[SweepPoint]:
        """List the flow solves for one shape, which are independent of each other."""
        return plan_sweep(
            shape,
            self.specification,
            self.solver.tsr,
            fidelity,
            includes_parked=self._needs_metrics(fidelity, (*STARTING_METRICS, *LOAD_METRICS)),
            includes_runaway=self._needs_metrics(fidelity, (*RUNAWAY_METRICS, *LOAD_METRICS)),
        )

    def build_solve(self, shape: Shape, point: SweepPoint) -> Solve:
        """Return the solver, shape and resolution of one point."""
        reynolds = self.specification.get_operating_point(point.speed).reynolds
        solver = replace(self.solver, tsr=point.tsr, reynolds=reynolds)
        return Solve(solver, shape.rotated(point.angle) if point.angle else shape, point.resolution)

    def combine_results(
        self, shape: Shape, fidelity: str, points: Sequence[SweepPoint], results: Sequence[Result]
    ) -> Result:
        """Combine the results of `points`, at least up to the first failure, into one Result."""
        cpu_seconds = sum(result.cpu_seconds for result in results)
        if failure := find_sweep_failure(points, results):
            return replace(failure, cpu_seconds=cpu_seconds)
        sweep = reduce_sweep(shape, points, results)
        has_runaway = self._needs_metrics(fidelity, (*RUNAWAY_METRICS, *LOAD_METRICS))
        turbine = assess_turbine(shape, sweep, self.specification, has_runaway=has_runaway)
        design = next(r for r in sweep.running if r.metrics["tsr"] == self.solver.tsr)
        return Result(
            "ok",
            {**turbine.metrics, **design.metrics},
            {**turbine.arrays, **({} if fidelity == SCREENING else design.arrays)},
            cpu_seconds=cpu_seconds,
            warnings=(*turbine.warnings, *design.warnings),
        )

    def _needs_metrics(self, fidelity: str, metrics: Sequence[Metric]) -> bool:
        return fidelity != SCREENING or any(m.name in self.screened_metrics for m in metrics)
