"""Plans the solves with which `evaluate` scores a drawn rotor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from shapeopt.cad.sheet_metal import detect_shaft_diameter
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.problems.evaluation import select_fidelity
from shapeopt.problems.records import EvaluationRequest, EvaluationTask
from shapeopt.problems.rotor.alignment import COUNTER_CLOCKWISE, RotorAlignment, align_rotor
from shapeopt.problems.rotor.definition import RotorProblem
from shapeopt.problems.rotor.site import (
    SiteAssessment,
    build_turbine_evaluator,
    specify_turbine,
    write_rpm_curves,
)
from shapeopt.problems.rotor.solvers import (
    STREAM_KEYS,
    build_operating_point,
    combine_parked_results,
    create_solver,
    list_parked_azimuths,
)
from shapeopt.problems.rotor.turbine.evaluator import TurbineEvaluator
from shapeopt.problems.rotor.turbine.sweep import SCREENING
from shapeopt.problems.scores import ShapeEvaluation, serialise_result
from shapeopt.protocols import Result
from shapeopt.units import UNSPECIFIED, get_conversion_factor
from shapeopt.workers.batch import Solve
from shapeopt_surrogates.flow import Resolution, build_refinements
from shapeopt_surrogates.operating_point import DEFAULT_TSR, OperatingPoint

CURVE_RATIOS = (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4, 1.6)
OPENFOAM_CASE_MARKER = "shapeopt-case.json"
DEFAULT_CASES_DIRECTORY = "openfoam"


@dataclass(frozen=True, kw_only=True)
class RotorEvaluation(ShapeEvaluation):
    """One rotor at one tip-speed ratio.

    Attributes:
        tsr: The tip-speed ratio; 0 for the parked rotor at all azimuths.
        mounting: The drawing's axis and direction; None for a case that was solved elsewhere.
        point: The dimensional operating point; None if only coefficients were asked for.
        convergence: The result with one part of the discretisation refined at a time.
        site: The rotor's energy, starting and loads, if a site is given. All entries of one shape
            share it.
    """

    tsr: float
    mounting: RotorAlignment | None = field(default=None, repr=False)
    point: OperatingPoint | None = None
    convergence: Mapping[str, Result] = field(default_factory=dict, repr=False)
    site: SiteAssessment | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the entry that `shapeopt evaluate --json` prints."""
        entry = super().to_json()
        if self.mounting:
            entry |= {
                "tsr": self.tsr,
                "axis": list(self.mounting.axis),
                "sense": self.mounting.sense,
                "diameter": self.mounting.diameter,
                "units": self.mounting.rotor.units,
            }
        if self.convergence:
            entry["convergence"] = {k: serialise_result(r) for k, r in self.convergence.items()}
        if self.site:
            entry["site"] = self.site.to_json()
        return entry


def read_openfoam_case(path: Path) -> ShapeEvaluation | None:
    """Read a solved case that `write_case` wrote; None if `path` is no such case."""
    if not (path / OPENFOAM_CASE_MARKER).is_file():
        return None
    from shapeopt_surrogates.openfoam import read_case

    result = read_case(path)
    if not result.ok:
        return ShapeEvaluation(name=str(path), result=result)
    return RotorEvaluation(name=str(path), result=result, tsr=result.metrics["tsr"])


def uses_rotor_tasks(problem: RotorProblem) -> bool:
    """Return whether a shape is solved per tip-speed ratio, and not by the study's own evaluator.

    Raises:
        InputError: If an option for rotors is given with an evaluator that cannot honour it.
    """
    table = problem.study.evaluate
    rotor_keys = [key for key in ("tsr", "curve", "static", "convergence") if getattr(table, key)]
    if problem.study.site.is_defined:
        return True
    if problem.owns_evaluator():
        return bool(rotor_keys) or not problem.study.evaluator.points
    if rotor_keys:
        raise InputError(f"`{rotor_keys[0]}` requires the evaluator flow or openfoam")
    return False


def plan_rotor_tasks(problem: RotorProblem, request: EvaluationRequest) -> list[EvaluationTask]:
    """Plan one task for each tip-speed ratio that the study's `[evaluate]` table asks for."""
    table, options = problem.study.evaluate, problem.study.evaluator.get_options()
    if (table.static or table.convergence) and problem.get_evaluator_name() != "flow":
        raise InputError("`static=True` and `convergence=True` require the evaluator flow")
    if request.keeps_solver_files and problem.get_evaluator_name() == "openfoam":
        options.setdefault("cases", Path(DEFAULT_CASES_DIRECTORY).absolute())
    ratios = _list_ratios(problem)
    solvers = [create_solver(problem, options | {"tsr": tsr}) for tsr in ratios]
    mounting = _align_request(problem, request)
    diameter, turbine = _get_diameter(problem, request, mounting), None
    if problem.study.site.is_defined:
        turbine = _build_turbine(problem, mounting, diameter or problem.diameter)
        options.setdefault("speed", turbine.specification.wind.design_speed)
    site_fidelity = select_fidelity(problem, request, turbine or solvers[0])
    fidelity = "draft" if site_fidelity == SCREENING else site_fidelity
    point = build_operating_point(problem, options, diameter)
    if point:
        options["reynolds"] = point.reynolds
        try:
            solvers = [create_solver(problem, options | {"tsr": tsr}) for tsr in ratios]
        except InputError as error:
            stream = f"{point.fluid} at {point.speed:g} m/s on {point.diameter:.4g} m"
            raise InputError(f"{request.name}: {error} ({stream}: check the units)") from None
    refinements = build_refinements(fidelity) if table.convergence else {}
    tasks = []
    for tsr, solver in zip(ratios, solvers, strict=True):
        unsolved = RotorEvaluation(
            name=request.name,
            result=Result("invalid"),
            fidelity=fidelity,
            notes=request.notes,
            shape=mounting.rotor,
            metric_definitions=getattr(solver, "metric_definitions", ()),
            tsr=tsr,
            mounting=mounting,
            point=point,
        )
        solve = Solve(solver, mounting.rotor, fidelity)
        tasks.append(
            _plan_rotating(unsolved, solve, refinements) if tsr else _plan_parked(unsolved, solve)
        )
    if turbine:
        return _add_site(tasks, turbine, mounting.rotor, site_fidelity, bool(request.study_units))
    return tasks


def write_site_curves(evaluations: Sequence[ShapeEvaluation], path: Path) -> None:
    """Write each shape's torque and power against rpm as one CSV file."""
    sites = {e.name: e.site for e in evaluations if isinstance(e, RotorEvaluation) and e.site}
    write_rpm_curves(list(sites.items()), path)


def _build_turbine(
    problem: RotorProblem, mounting: RotorAlignment, diameter: float
) -> TurbineEvaluator:
    drawn_shaft = detect_shaft_diameter(mounting.rotor) * diameter / mounting.diameter
    return build_turbine_evaluator(problem, specify_turbine(problem, diameter, drawn_shaft))


def _add_site(
    tasks: Sequence[EvaluationTask],
    turbine: TurbineEvaluator,
    rotor: Shape,
    fidelity: str,
    follows_study: bool,
) -> list[EvaluationTask]:
    """Append the site's sweep to the first task, and attach its result to every entry."""
    points, entry_solve_count = turbine.plan_points(rotor, fidelity), len(tasks[0].solves)
    site_results: list[Result] = []

    def finish_task(index: int, results: Sequence[Result]) -> ShapeEvaluation:
        if index == 0:  # Tasks finish in order.
            site_results.append(
                turbine.combine_results(rotor, fidelity, points, results[entry_solve_count:])
            )
        entry, site_result = (
            tasks[index].finish(results[: len(tasks[index].solves)]),
            site_results[0],
        )
        assert isinstance(entry, RotorEvaluation)
        if not site_result.ok:
            failure = replace(site_result, message=f"the site's sweep failed {site_result.message}")
            return replace(entry, result=failure) if index == 0 else entry
        site = SiteAssessment(turbine.specification, site_result)
        if follows_study:  # The study's objectives and constraints name these metrics.
            entry = replace(
                entry,
                result=replace(entry.result, metrics={**entry.result.metrics, **site.metrics}),
            )
        return replace(entry, site=site, metric_definitions=turbine.metric_definitions)

    sweep = [turbine.build_solve(rotor, point) for point in points]
    return [
        replace(
            task,
            solves=[*task.solves, *(() if index else sweep)],
            finish=partial(finish_task, index),
        )
        for index, task in enumerate(tasks)
    ]


def _list_ratios(problem: RotorProblem) -> list[float]:
    table, study_tsr = problem.study.evaluate, problem.study.evaluator.tsr
    ratios = list(table.tsr or ())
    if table.curve:
        ratios = sorted({*CURVE_RATIOS, *ratios})
    ratios = ratios or [DEFAULT_TSR if study_tsr is None else study_tsr]
    return list(dict.fromkeys([*ratios, 0.0] if table.static else ratios))


def _align_request(problem: RotorProblem, request: EvaluationRequest) -> RotorAlignment:
    table = problem.study.evaluate
    axis, sense = (table.axis[0], table.axis[1]) if table.axis else None, table.sense
    allows_darrieus = problem.get_evaluator_name() != "flow"
    if request.study_units and problem.is_custom:  # Such a study scores shapes as they are drawn.
        return align_rotor(
            request.shape,
            axis or (0.0, 0.0),
            sense or COUNTER_CLOCKWISE,
            allows_darrieus=allows_darrieus,
        )
    return align_rotor(request.shape, axis, sense, allows_darrieus=allows_darrieus)


def _get_diameter(
    problem: RotorProblem, request: EvaluationRequest, mounting: RotorAlignment
) -> float | None:
    """Return the drawn diameter in metres; None if the study's applies, or none is needed."""
    geometry, options = problem.study.geometry, problem.study.evaluator.get_options()
    size_keys = [key for key in ("diameter", "height") if getattr(geometry, key) is not None]
    if request.study_units:
        return None
    if "reynolds" in options and size_keys:
        raise InputError(f"give either `reynolds` or `{size_keys[0]}`, not both")
    needs_size = size_keys or options.keys() & set(STREAM_KEYS) or problem.study.site.is_defined
    if "diameter" in size_keys or not needs_size:
        return None
    if mounting.rotor.units != UNSPECIFIED:
        return mounting.diameter * get_conversion_factor(mounting.rotor.units, "m")
    if request.name.lower().endswith(".wkt"):  # A run of the default problem writes it in metres.
        return mounting.diameter
    raise InputError(f"{request.name} has no units: give `diameter` or `units`")


def _add_dimensional_metrics(result: Result, point: OperatingPoint | None) -> Result:
    if not (point and result.ok):
        return result
    cp, ct, tsr = (result.metrics[key] for key in ("cp", "ct", "tsr"))
    dimensional = {
        "watts": point.compute_power(cp),
        "torque": point.compute_torque(ct),
        "rpm": point.compute_rpm(tsr),
    }
    return replace(result, metrics={**result.metrics, **dimensional})


def _plan_rotating(
    unsolved: RotorEvaluation, solve: Solve, refinements: Mapping[str, Resolution]
) -> EvaluationTask:
    def build_entry(results: Sequence[Result]) -> RotorEvaluation:
        result = _add_dimensional_metrics(results[0], unsolved.point)
        convergence = dict(zip(refinements, results[1:], strict=True))
        return replace(unsolved, result=result, convergence=convergence)

    solves = [solve, *(replace(solve, fidelity=level) for level in refinements.values())]
    return EvaluationTask(solves=solves, finish=build_entry, label=f"tsr{unsolved.tsr:g}")


def _plan_parked(unsolved: RotorEvaluation, solve: Solve) -> EvaluationTask:
    azimuths = list_parked_azimuths(solve.shape)

    def build_entry(results: Sequence[Result]) -> RotorEvaluation:
        result = combine_parked_results(azimuths, results)
        return replace(unsolved, result=_add_dimensional_metrics(result, unsolved.point))

    solves = [replace(solve, shape=solve.shape.rotated(azimuth)) for azimuth in azimuths]
    return EvaluationTask(solves=solves, finish=build_entry, label="tsr0")
