"""Topology optimisation and outline refinement, against optima that are known."""

from pathlib import Path

import numpy as np
import pytest
import shapely
from pytest import approx
from scipy.optimize import minimize

from shapeopt.geometry import Mark, Shape
from shapeopt.geometry.curves import compute_turning_angles, to_complex
from shapeopt.planning.overrides import load_problem
from shapeopt.problems.structure.quadratic_program import solve_penalised_program
from shapeopt.problems.structure.rules import build_part_constraints
from shapeopt.problems.structure.shape_optimiser import ShapeOptimiser
from shapeopt.problems.structure.shape_problem import Bound, ShapeProblem
from shapeopt.problems.structure.topology import TopologyModel, TopologySettings

EXAMPLES = Path(__file__).parents[3] / "examples"


def refine_outline(problem, evaluator, start, step_count):
    optimiser = ShapeOptimiser(problem, start)
    for move_limit in np.geomspace(0.14, 0.02, step_count):
        solution = evaluator.solve_shape(optimiser.shape, "draft")
        optimiser.advance_outline(solution, "draft", move_limit)
    return optimiser.shape


def test_square_hole_becomes_the_equal_stress_ellipse():
    study = load_problem(EXAMPLES / "plate-hole/study.toml", {}, ())
    evaluator, problem = (
        study.build_evaluator(),
        ShapeProblem(rules=study.rules, objective="stress_max"),
    )
    plate = refine_outline(problem, evaluator, study.baseline, 20)
    width, height = np.ptp(plate.rings()[1], axis=0)
    assert width / height == approx(2, rel=0.12)
    assert plate.area == approx(study.baseline.area, rel=1e-6)
    assert evaluator.evaluate(plate).metrics["stress_max"] < 1.04 * 3.13


@pytest.mark.parametrize("mirror", [[], ["top-bottom"]])
def test_tie_bar_is_sized_to_its_stress_limit(tables, mirror):
    ends = {"WALL": [(0, 0), (0, 30)], "PIN": [(120, 0), (120, 30)]}
    marks = tuple(Mark(layer, shapely.LineString(line)) for layer, line in ends.items())
    tables["shapes"]["baseline"] = bar = Shape.of(shapely.box(0, 0, 120, 30), "mm", marks)
    tables["loads"] = [{"layer": "PIN", "force": [4000, 0]}]
    tables["geometry"]["mirror"] = mirror
    study = load_problem(tables, {}, ())
    problem = ShapeProblem(rules=study.rules, bounds=(Bound("stress_max", 100),))
    part = refine_outline(problem, study.build_evaluator(), bar, 22)
    assert not build_part_constraints(study.rules, study.study.geometry).compute_violations(part)
    assert (part.polygons & shapely.box(50, 0, 70, 30)).area / 20 == approx(10, rel=0.04)


def test_topology_optimisation_finds_a_stiff_symmetric_truss(tables):
    tables["geometry"]["mirror"] = "top-bottom"
    study = load_problem(tables, {}, ())
    rules, evaluator = study.rules, study.build_evaluator()
    model = TopologyModel(rules, evaluator, cell_count=1000)
    layout = model.optimise_layout(TopologySettings(volume_fraction=0.5, filter_radius=1.6))
    assert layout.area == approx(0.5 * rules.envelope.area, rel=0.06)
    assert (
        layout.polygons ^ layout.mirrored().translated(0, 30).polygons
    ).area < 0.05 * layout.area
    truss = rules.enforce_rules(layout)
    beam = rules.enforce_rules(Shape.of(shapely.box(0, 7, 56, 23), "mm"))
    assert truss.holes > 1 and truss.area < 1.05 * beam.area
    compliances = [evaluator.evaluate(s, "draft").metrics["compliance"] for s in (truss, beam)]
    assert compliances[0] < 0.5 * compliances[1]


def test_penalised_program_matches_a_general_optimiser():
    random = np.random.default_rng(0)
    hessian, gradient = np.diag(random.uniform(0.1, 1, 8)), random.normal(size=8)
    jacobian, offsets = 5 * random.normal(size=(40, 8)), random.uniform(-3, 0.5, 40)

    def compute_objective(x):
        excess = np.maximum(jacobian @ x + offsets, 0)
        return x @ hessian @ x / 2 + gradient @ x + excess @ excess / 2

    expected = minimize(compute_objective, np.zeros(8)).x
    assert solve_penalised_program(hessian, gradient, jacobian, offsets) == approx(
        expected, abs=1e-3
    )


def test_refined_outline_is_not_notched_by_an_inside_corner_of_the_envelope(tables):
    ends = {"WALL": [(0, 0), (0, 10)], "PIN": [(120, 0), (120, 10)]}
    marks = tuple(Mark(layer, shapely.LineString(line)) for layer, line in ends.items())
    outline = shapely.Polygon([(0, -20), (120, -20), (120, 30), (61, 7), (0, 30)])
    tables["shapes"]["baseline"] = Shape.of(outline, "mm", marks)
    tables["loads"] = [{"layer": "PIN", "force": [4000, 0]}]
    study = load_problem(tables, {}, ())
    evaluator = study.build_evaluator()
    problem = ShapeProblem(rules=study.rules, bounds=(Bound("stress_max", 130),))
    part = refine_outline(problem, evaluator, Shape.of(shapely.box(0, -5, 120, 7), "mm"), 16)
    ring = to_complex(part.rings()[0])
    distances = np.abs(ring - (61 + 7j))
    assert distances.min() < 1
    assert np.abs(compute_turning_angles(ring)[distances < 5]).max() < np.radians(5)
