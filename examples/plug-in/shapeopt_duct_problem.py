"""An installable problem: the tube with the largest hydraulic diameter for a stock tube's weight.

`shapeopt evolve --help` imports this module, so numpy and shapely are imported inside methods.
"""

import math
from dataclasses import replace

from pydantic import Field

from shapeopt.errors import InputError
from shapeopt.options import BOTH_COMMANDS, EVOLVE, Length, Positive, Table, option
from shapeopt.problems import ProblemDefinition
from shapeopt.study.config import Study
from shapeopt.units import parse_length

STOCK_WIDTH, STOCK_DEPTH = 80.0, 120.0  # mm
WATER_DENSITY, WATER_VISCOSITY = 998.2, 1.004e-6  # kg/m^3 and m^2/s, at 20 degrees Celsius


class DuctTable(Table):
    """The stock tube to beat, and the water that it carries."""

    stock_wall: Length = option(
        "Wall thickness of the 80 x 120 mm stock tube.", default="8 mm", commands=EVOLVE
    )
    flow_rate: Positive = option(
        "Flow rate of water.", default=10.0, unit="L/s", commands=BOTH_COMMANDS
    )


class DuctStudy(Study):
    """A study with a `[duct]` table."""

    duct: DuctTable = Field(default_factory=DuctTable)


def compute_pressure_gradient(metrics, flow_rate):
    """Return the loss in Pa/m at `flow_rate` L/s: Darcy-Weisbach, Petukhov's friction factor."""
    diameter, speed = metrics["hydraulic_diameter"] / 1e3, 1e3 * flow_rate / metrics["flow_area"]
    friction_factor = (0.79 * math.log(speed * diameter / WATER_VISCOSITY) - 1.64) ** -2
    return friction_factor * WATER_DENSITY * speed**2 / (2 * diameter)


class DuctProblem(ProblemDefinition[DuctStudy]):
    """Tubes in millimetres, no heavier than the stock tube."""

    name = "duct"
    study_model = DuctStudy
    evaluator_names = ("duct",)

    @classmethod
    def get_default_family(cls, encoding_kind):
        return "hollow-beam"

    def get_default_objectives(self):
        from shapeopt.search.objectives import Objective

        return (Objective("hydraulic_diameter"),)

    def build_geometry(self, space):
        import shapely

        from shapeopt import Shape

        wall = parse_length(self.study.duct.stock_wall, "mm")
        if not 0 < wall < STOCK_WIDTH / 2:
            raise InputError(f"`stock_wall` is {wall:g} mm: expected 0 to {STOCK_WIDTH / 2:g} mm")
        outside = shapely.box(-STOCK_WIDTH / 2, -STOCK_DEPTH / 2, STOCK_WIDTH / 2, STOCK_DEPTH / 2)
        geometry = super().build_geometry(space)
        baseline = geometry.baseline or Shape.of(outside - outside.buffer(-wall), "mm")
        max_area = self.study.geometry.max_area or baseline.area
        constraints = replace(geometry.constraints, max_area=max_area)
        return replace(geometry, baseline=baseline, constraints=constraints)

    def build_report_sections(self, outcome, journal):
        from shapeopt.report.sections import KeyFigure, ReportSection

        if not (outcome.best and outcome.baseline):
            return []
        flow_rate = self.study.duct.flow_rate
        best, baseline = (
            compute_pressure_gradient(design.metrics, flow_rate)
            for design in (outcome.best, outcome.baseline)
        )
        figure = KeyFigure("Pressure loss", f"{best:.0f} Pa/m", f"baseline: {baseline:.0f} Pa/m")
        return [ReportSection(title=f"Water at {flow_rate:g} L/s", key_figures=[figure])]

    def plan_evaluation(self, request):
        from shapeopt.problems.drawings import convert_units

        return super().plan_evaluation(replace(request, shape=convert_units(request.shape, "mm")))

    def format_evaluations(self, group):
        flow_rate, (evaluation,) = self.study.duct.flow_rate, group
        blocks = list(super().format_evaluations(group))
        if evaluation.result.ok:
            gradient = compute_pressure_gradient(evaluation.result.metrics, flow_rate)
            blocks.append(f"Pressure loss at {flow_rate:g} L/s: {gradient:.0f} Pa/m")
        return blocks
