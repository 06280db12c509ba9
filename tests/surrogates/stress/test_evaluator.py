"""Invariance, the definition of peak stress, load cases and refusals."""

import dataclasses

import numpy as np
import pytest
import shapely
import skfem
from pydantic import ValidationError
from pytest import approx
from skfem.models.elasticity import linear_elasticity

from shapeopt import testing
from shapeopt.geometry import Mark, Shape
from shapeopt_surrogates.stress import StressEvaluator
from shapeopt_surrogates.stress.sensitivity import compute_metric_derivatives

MATERIAL = {"youngs_modulus": 70_000}
DOWNWARD = {"layer": "LOAD", "force": (0, -1000)}


def build_evaluator(loads=(DOWNWARD,), supports=({"layer": "BOLT"},), material=MATERIAL, **options):
    return StressEvaluator(
        thickness=5, material=material, loads=loads, supports=supports, **options
    )


def round_inside_corner(shape, radius):
    square = shapely.box(19, 19, 20 + radius, 20 + radius)
    fillet = square - shapely.Point(20 + radius, 20 + radius).buffer(radius, quad_segs=32)
    return shape.replace_polygons(shape.polygons | fillet)


def test_stiffness_equals_scikit_fem_assembly(lug):
    solution = build_evaluator().solve_shape(lug, "draft")
    basis = skfem.Basis(solution.part.mesh, skfem.ElementVector(skfem.ElementTriP2()))
    expected = linear_elasticity(70_000 * 0.3 / 0.91, 70_000 / 2.6).assemble(basis)
    actual = solution.discretisation.assemble_stiffness(solution.elasticity)
    assert abs(actual - expected).max() < 1e-9 * abs(expected).max()


def test_metrics_are_independent_of_vertex_placement(build_plate):
    evaluator = build_evaluator([{"layer": "EDGE", "stress": (0, 1, 0)}], [])
    plate = build_plate(10, 10)
    variants = [build_plate(10, 10, count) for count in (32, 61, 5000)]
    variants.append(plate.replace_polygons(plate.polygons.segmentize(0.05)))
    expected = evaluator.evaluate(plate).metrics
    for variant in variants:
        assert evaluator.evaluate(variant).metrics == approx(expected, rel=0.004)


def test_metrics_are_independent_of_units_and_position(lug):
    evaluator = build_evaluator(material=MATERIAL | {"density": 2700})
    part = round_inside_corner(lug, 5)
    expected = dict(evaluator.evaluate(part).metrics)
    expected["displacement"] /= 1000
    expected["compliance"] /= 1000
    actual = evaluator.evaluate(part.translated(4e4, -3e4).in_units("m")).metrics
    assert actual == approx(expected, rel=0.005)


def test_sharp_corner_converges_and_reads_higher_than_any_fillet_of_twelve_distances(lug):
    evaluator = build_evaluator([{"layer": "LOAD", "force": (-700, -700)}], critical_distance=0.05)
    standard, fine = (evaluator.solve_shape(lug, level) for level in ("standard", "fine"))
    peak = fine.compute_metrics()["stress_max"]
    assert fine.peak_points[0] == approx((20, 20), abs=0.051)
    assert standard.compute_metrics()["stress_max"] == approx(peak, rel=0.05)
    assert fine.nodal_von_mises.max() > 1.25 * standard.nodal_von_mises.max()
    fillets = [evaluator.evaluate(round_inside_corner(lug, r)).metrics for r in (0.6, 2)]
    assert peak > fillets[0]["stress_max"] > fillets[1]["stress_max"]


def test_slit_cannot_hide_its_peak(beam):
    evaluator = build_evaluator([{"layer": "TIP", "pressure": -1}], [{"layer": "ROOT"}])
    slit = shapely.Polygon([(100, 2), (100.02, 0), (100, -2), (99.98, 0)])
    assert (
        evaluator.evaluate(beam.replace_polygons(beam.polygons - slit)).metrics["stress_max"] > 2.5
    )


def test_clamp_end_converges_near_nominal_stress(beam):
    evaluator = build_evaluator([{"layer": "TIP", "force": (0, -100)}], [{"layer": "ROOT"}])
    standard, fine = (
        evaluator.evaluate(beam, f).metrics["stress_max"] for f in ("standard", "fine")
    )
    assert standard == approx(fine, rel=0.01)
    assert fine == approx(100 * 200 * 6 / (5 * 10**2), rel=0.05)


def test_worst_load_case_governs_and_unnamed_loads_act_in_all(lug):
    side = {"layer": "LOAD", "force": (300, 0)}
    loads = [DOWNWARD | {"case": "down"}, {"layer": "LOAD", "force": (0, 200), "case": "up"}, side]
    evaluator = build_evaluator(loads, material=MATERIAL | {"yield_strength": 240})
    metrics = evaluator.evaluate(lug, "draft").metrics
    alone = build_evaluator([DOWNWARD, side]).evaluate(lug, "draft").metrics
    assert metrics["stress_max_down"] == approx(alone["stress_max"])
    assert metrics["stress_max"] == metrics["stress_max_down"] > metrics["stress_max_up"]
    assert metrics["safety_factor"] == approx(240 / metrics["stress_max"])
    assert {metric.name for metric in evaluator.metric_definitions} == set(metrics)


@pytest.mark.parametrize(
    ("supports", "message"),
    [
        ([], "unsupported"),
        ([{"layer": "BOLT", "kind": "pinned"}], "unsupported"),
        ([{"layer": "BOLT", "kind": "sliding"}], "unsupported"),
        ([{"layer": "WALL"}], "layer 'WALL' is missing"),
    ],
)
def test_invalid_supports_are_refused_by_name(lug, supports, message):
    result = build_evaluator(supports=supports).evaluate(lug, "draft")
    assert result.status == "invalid" and message in result.message


def test_layer_names_ignore_letter_case(lug):
    result = build_evaluator(supports=[{"layer": "bolt"}]).evaluate(lug, "draft")
    assert result.ok and result.metrics == build_evaluator().evaluate(lug, "draft").metrics


def test_invalid_parts_are_refused_by_name(lug):
    stray = Mark("LOAD", shapely.LineString([(2, 2), (8, 8)]))
    parts = {
        "loose piece at (71, 71)": lug.replace_polygons(lug.polygons | shapely.box(70, 70, 72, 72)),
        "'LOAD' leaves the outline": dataclasses.replace(lug, marks=(*lug.marks, stray)),
        "length unit is unspecified": dataclasses.replace(lug, units="unspecified"),
        "empty": Shape.of(shapely.Polygon(), "mm"),
    }
    for message, part in parts.items():
        result = build_evaluator().evaluate(part, "draft")
        assert result.status == "invalid" and message in result.message


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"material": {"youngs_modulus": 7e10}}, "in MPa"),
        ({"material": MATERIAL | {"density": 2.7}}, "in kg/m3"),
        ({"loads": [DOWNWARD | {"pressure": 1}]}, "force and pressure"),
        ({"loads": [{"layer": "LOAD", "force": (0, 0)}]}, "is zero"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(ValidationError, match=message):
        build_evaluator(**settings)


@pytest.mark.parametrize("plane", ["stress", "strain"])
def test_shape_derivatives_match_finite_differences(lug, plane, monkeypatch):
    def compute_velocity(points):
        distances = np.minimum(*(np.hypot(*(points - c).T) for c in ((10, 45), (45, 10))))
        return np.clip(distances - 5, 0, None)[:, None] ** 2 / 100 * np.array([1.0, 0.5])

    def solve_displaced_mesh(step):
        nodes = solution.part.nodes + step * compute_velocity(solution.part.nodes)
        mesh = dataclasses.replace(solution.part.mesh, doflocs=nodes.T.copy())
        displaced = dataclasses.replace(solution.part, mesh=mesh)
        monkeypatch.setattr("shapeopt_surrogates.stress.solution.build_mesh", lambda *_: displaced)
        result = evaluator.solve_shape(part, "draft")
        return result.compute_metrics() | {"area": result.discretisation.weights.sum()}

    evaluator = build_evaluator(material=MATERIAL | {"density": 2700}, plane=plane)
    part = round_inside_corner(lug, 6)
    solution = evaluator.solve_shape(part, "draft")
    names = ["area", "stress_max", "displacement", "compliance", "frequency"]
    # Twenty modes select the vectorised substitution.
    velocities = compute_velocity(solution.part.nodes)[:, :, None].repeat(20, axis=2)
    derivatives = compute_metric_derivatives(solution, velocities, names)
    ahead, behind = solve_displaced_mesh(1e-4), solve_displaced_mesh(-1e-4)
    for name, (values, jacobian) in derivatives.items():
        expected = (ahead[name] - behind[name]) / 2e-4
        assert jacobian[values.argmax(), -1] == approx(expected, rel=1e-3), name


class TestStressEvaluator(testing.EvaluatorContract):
    @pytest.fixture
    def evaluator(self):
        return build_evaluator()

    @pytest.fixture
    def shape(self, lug):
        return round_inside_corner(lug, 8)
