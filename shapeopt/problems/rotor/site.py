"""Connects a study's `[site]` to its evaluator, its constraints and `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shapeopt.errors import InputError
from shapeopt.files import write_table
from shapeopt.problems.records import TextTable
from shapeopt.problems.rotor.definition import RotorProblem
from shapeopt.problems.rotor.solvers import create_solver
from shapeopt.problems.rotor.turbine import energy, summary
from shapeopt.problems.rotor.turbine.characteristics import TorqueCharacteristic
from shapeopt.problems.rotor.turbine.evaluator import TurbineEvaluator
from shapeopt.problems.rotor.turbine.metrics import LOAD_METRICS, STRESS_METRICS, TURBINE_METRICS
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification, build_specification
from shapeopt.problems.rotor.turbine.starting import compute_required_ct
from shapeopt.problems.scores import serialise_result
from shapeopt.protocols import Result
from shapeopt.report.sections import build_rows
from shapeopt.search.objectives import Constraint, ObjectiveSpec
from shapeopt.units import parse_length
from shapeopt_surrogates.flow import FlowEvaluator
from shapeopt_surrogates.operating_point import OperatingPoint

DEFAULT_HEIGHT = 1.0


@dataclass(frozen=True)
class SiteAssessment:
    """A drawn rotor's results at a site.

    Attributes:
        specification: The size, construction, site and load that they refer to.
        result: The successful Result of `TurbineEvaluator`.
    """

    specification: TurbineSpecification
    result: Result

    def __repr__(self) -> str:
        return f"<SiteAssessment: {self.metrics['annual_energy_kwh']:.4g} kWh a year>"

    @property
    def metrics(self) -> dict[str, float]:
        """The turbine's metrics, without those of the single solve at the design ratio."""
        metrics = self.result.metrics
        return {m.name: metrics[m.name] for m in TURBINE_METRICS if m.name in metrics}

    @property
    def characteristic(self) -> TorqueCharacteristic:
        """The solved Ct against tip-speed ratio."""
        return TorqueCharacteristic.from_arrays(self.result.arrays)

    @property
    def operating_points(self) -> energy.OperatingPoints:
        """The loaded rotor's state at round speeds about the mean."""
        speeds = energy.list_chart_speeds(self.specification)
        return energy.find_operating_points(self.characteristic, self.specification, speeds)

    def to_json(self) -> dict[str, Any]:
        """Return the `site` object of `evaluate --json`. A metric that does not apply is null."""
        specification, points = self.specification, self.operating_points
        return {
            **{metric.name: self.metrics.get(metric.name) for metric in TURBINE_METRICS},
            "mean_speed": specification.wind.mean_speed,
            "survival_speed": specification.survival_speed,
            "description": summary.format_site(specification),
            "loss_sources": summary.format_loss_sources(self.metrics, specification),
            "operating_points": build_rows(
                {
                    "wind_speed_m_s": points.speeds,
                    "tsr": points.tsr,
                    "rpm": points.rpm,
                    "torque_nm": points.torque,
                    "power_w": points.power,
                }
            ),
            "warnings": serialise_result(self.result)["warnings"],
        }

    def format_results(self) -> list[str | TextTable]:
        """Return the lines and tables for the terminal."""
        metrics, specification, points = self.metrics, self.specification, self.operating_points
        rows = [
            (metric.label, metrics[metric.name], metric.unit)
            for metric in TURBINE_METRICS
            if metric.name in metrics and metric not in LOAD_METRICS
        ]
        point_rows = zip(
            [f"{speed:g}" for speed in points.speeds],
            *(points.tsr, points.rpm, points.torque, points.power),
            strict=True,
        )
        point_columns = {"TSR": ".2f", "rpm": ".0f", "torque (N m)": ".3g", "power (W)": ".3g"}
        blocks: list[str | TextTable] = [
            summary.format_site(specification),
            TextTable(rows, {"value": ",.5g", "unit": "s"}, "At the site"),
            summary.format_loss_sources(metrics, specification),
            TextTable(list(point_rows), point_columns, "Wind (m/s)"),
        ]
        headings, load_rows = summary.build_load_rows(metrics)
        if load_rows:
            title = f"At {specification.survival_speed:g} m/s"
            blocks.append(TextTable(load_rows, dict.fromkeys(headings, ",.0f"), title))
            shaft = specification.shaft_diameter
            blocks.append(f"{summary.format_shaft(shaft)} {summary.LOADS_DISCLAIMER}")
        warnings = [f"At the site: {warning.message}." for warning in self.result.warnings]
        return [block for block in blocks if block] + warnings


def specify_turbine(
    problem: RotorProblem, diameter: float, drawn_shaft: float = 0.0
) -> TurbineSpecification:
    """Resolve a study's site for a rotor of `diameter` metres.

    Args:
        problem: A problem whose study has a site.
        diameter: Swept diameter in metres.
        drawn_shaft: Shaft diameter in metres, which applies if the study gives none.

    Raises:
        InputError: If the study's evaluator cannot score a site, or its tables are inconsistent.
    """
    study, geometry = problem.study, problem.study.geometry
    if problem.get_evaluator_name() != "flow":
        raise InputError(
            "a site needs the evaluator flow; `verify` can check its result in another"
        )
    if study.evaluator.points or study.evaluator.reynolds:
        key = "evaluator.points" if study.evaluator.points else "`reynolds`"
        raise InputError(f"a site sets the operating points: leave out {key}")
    shaft = drawn_shaft if geometry.shaft is None else parse_length(geometry.shaft)
    if shaft > diameter / 2:
        raise InputError(
            f"geometry.shaft is {shaft:g} m, over half the diameter: give it with its unit, such "
            'as "25 mm"'
        )
    height = DEFAULT_HEIGHT if geometry.height is None else parse_length(geometry.height)
    point = OperatingPoint(1.0, diameter, study.evaluator.fluid or "air", height)
    return build_specification(
        study.site,
        study.turbine,
        study.generator,
        diameter=diameter,
        height=height,
        shaft_diameter=shaft,
        fluid=point.fluid,
    )


def build_turbine_evaluator(
    problem: RotorProblem, specification: TurbineSpecification
) -> TurbineEvaluator:
    """Build the evaluator whose screening fidelity gives the metrics that the study names.

    Raises:
        InputError: If the study names a shaft stress and has no shaft.
    """
    study = problem.study
    names = sorted({*study.objectives.maximize, *study.objectives.minimize, *study.constraints})
    for metric in STRESS_METRICS:
        if metric.name in names and not specification.shaft_diameter:
            raise InputError(f"the metric {metric.name} needs geometry.shaft")
    solver = create_solver(problem, study.evaluator.get_options())
    assert isinstance(solver, FlowEvaluator)
    return TurbineEvaluator(
        solver=solver, specification=specification, screened_metrics=tuple(names)
    )


def convert_start_constraint(
    spec: ObjectiveSpec, specification: TurbineSpecification
) -> ObjectiveSpec:
    """Replace a maximum on `start_speed` with the equivalent minimum on `starting_ct`.

    A rotor that does not start has no start-up speed, but its `starting_ct` still tells the search
    how far it is from starting.

    Raises:
        InputError: If `start_speed` is an objective, or has another bound than a positive maximum.
    """
    if any(objective.metric == "start_speed" for objective in spec.objectives):
        raise InputError("start_speed cannot be an objective: maximize starting_ct instead")
    constraints = []
    for constraint in spec.constraints:
        if constraint.metric == "start_speed":
            if constraint.low is not None or not constraint.high or constraint.high < 0:
                raise InputError("constraints.start_speed takes only a max above 0, in m/s")
            constraint = Constraint(
                "starting_ct", compute_required_ct(specification, constraint.high)
            )
        constraints.append(constraint)
    return replace(spec, constraints=tuple(constraints))


def write_rpm_curves(assessments: Sequence[tuple[str, SiteAssessment]], path: Path) -> None:
    """Write the torque and power against rpm of each named rotor as one CSV file."""
    rows = [
        {"shape": name, **row}
        for name, site in assessments
        for row in energy.list_curve_rows(site.characteristic, site.specification)
    ]
    write_table(path, rows)
