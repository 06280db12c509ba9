"""The stress evaluator against closed-form solutions of elasticity."""

import math

import numpy as np
import pytest
import shapely
from pytest import approx

from shapeopt.geometry import Mark, Shape
from shapeopt_surrogates.stress import StressEvaluator

MODULUS, RATIO, DENSITY, THICKNESS = 70_000, 0.3, 2700, 5
MATERIAL = {"youngs_modulus": MODULUS, "poisson_ratio": RATIO}


def build_evaluator(*loads, supports=(), material=MATERIAL, **options):
    return StressEvaluator(
        thickness=THICKNESS, material=material, loads=loads, supports=supports, **options
    )


@pytest.mark.parametrize(("a", "b"), [(2, 2), (3, 1), (1, 2)], ids=["Kirsch", "Inglis", "blunt"])
def test_hole_in_tension_matches_inglis_within_one_percent(build_plate, a, b):
    result = build_evaluator({"layer": "EDGE", "stress": (0, 1, 0)}).evaluate(build_plate(a, b))
    assert result.metrics["stress_max"] == approx(1 + 2 * a / b, rel=0.01)


def test_cantilever_matches_beam_theory_within_one_percent(beam):
    evaluator = build_evaluator(
        {"layer": "TIP", "force": (0, -100)},
        supports=[{"layer": "ROOT"}],
        material=MATERIAL | {"density": DENSITY},
    )
    solution = evaluator.solve_shape(beam)
    metrics, inertia, area = solution.compute_metrics(), THICKNESS * 10**3 / 12, 10 * THICKNESS
    shear_term = 100 * 200 / (5 / 6 * MODULUS / (2 + 2 * RATIO) * area)
    deflection = 100 * 200**3 / (3 * MODULUS * inertia) + shear_term
    assert metrics["displacement"] == approx(deflection, rel=0.01)
    assert metrics["compliance"] == approx(100 * deflection, rel=0.01)
    assert metrics["mass"] == approx(DENSITY * 200 * area * 1e-9)
    wave_speed = math.sqrt(MODULUS * 1e6 / DENSITY)
    frequency = 1.8751**2 / (2 * math.pi * 0.2**2) * wave_speed * 0.01 / math.sqrt(12)
    assert metrics["frequency"] == approx(frequency, rel=0.01)
    x, y = solution.part.nodes.T
    fibres = (np.abs(y) > 4.999) & (x > 15) & (x < 150)
    expected = 100 * (200 - x[fibres]) * 5 / inertia
    assert solution.nodal_von_mises[0, fibres] == approx(expected, rel=0.01)


def test_free_beam_reports_first_elastic_frequency(beam):
    loads = [{"layer": name, "pressure": -1} for name in ("ROOT", "TIP")]
    metrics = (
        build_evaluator(*loads, material=MATERIAL | {"density": DENSITY}).evaluate(beam).metrics
    )
    wave_speed = math.sqrt(MODULUS * 1e6 / DENSITY)
    frequency = 4.7300**2 / (2 * math.pi * 0.2**2) * wave_speed * 0.01 / math.sqrt(12)
    assert metrics["frequency"] == approx(frequency, rel=0.015)  # Euler-Bernoulli omits shear.


def test_pinned_and_sliding_supports_give_simply_supported_beam(beam):
    roller = Mark("ROLLER", shapely.LineString([(199.8, -5), (200, -5)]))
    evaluator = build_evaluator(
        {"layer": "TOP", "pressure": 0.1},
        supports=[{"layer": "ROOT", "kind": "pinned"}, {"layer": "ROLLER", "kind": "sliding"}],
    )
    metrics = evaluator.evaluate(Shape(beam.polygons, "mm", (*beam.marks, roller))).metrics
    expected = 5 * 0.1 * 200**4 / (384 * MODULUS * 10**3 / 12)
    assert metrics["displacement"] == approx(expected, rel=0.02)


@pytest.mark.parametrize("plane", ["stress", "strain"])
def test_uniaxial_tension_is_exact(beam, plane):
    supports = [{"layer": name, "kind": "sliding"} for name in ("ROOT", "BOTTOM")]
    evaluator = build_evaluator({"layer": "TIP", "pressure": -10}, supports=supports, plane=plane)
    metrics, ratio = evaluator.evaluate(beam, "draft").metrics, RATIO * (plane == "strain")
    assert metrics["stress_max"] == approx(10 * math.sqrt(1 - ratio + ratio**2))
    elongation = 200 * 10 * (1 - ratio**2) / MODULUS
    assert metrics["compliance"] == approx(10 * 10 * THICKNESS * elongation)


def test_thick_cylinder_converges_at_quadratic_element_orders():
    outer, inner = (shapely.Point(0, 0).buffer(radius, quad_segs=256) for radius in (30, 10))
    ring = Shape.of(outer - inner, "mm", (Mark("BORE", shapely.LineString(inner.exterior.coords)),))
    evaluator = build_evaluator({"layer": "BORE", "pressure": 8})  # Lame: A = 1, B = 900.
    compliance = 8 * 2 * math.pi * 10 * THICKNESS * (10 * (1 - RATIO) + 90 * (1 + RATIO)) / MODULUS
    sizes, stress_errors, energy_errors = [], [], []
    for fidelity in evaluator.fidelities:
        solution = evaluator.solve_shape(ring, fidelity)
        exact = np.sqrt(1 + 3 * (900 / (solution.part.nodes**2).sum(axis=1)) ** 2)
        sizes.append(len(solution.part.elements) ** -0.5)
        stress_errors.append(np.sqrt(np.mean((solution.nodal_von_mises[0] - exact) ** 2)))
        energy_errors.append(abs(solution.compute_metrics()["compliance"] - compliance))
    assert np.polyfit(np.log(sizes), np.log(stress_errors), 1)[0] == approx(2, abs=0.3)
    assert np.polyfit(np.log(sizes), np.log(energy_errors), 1)[0] == approx(4, abs=0.5)


def test_bearing_load_is_a_cosine_pressure_on_the_facing_half(build_plate):
    evaluator = build_evaluator(
        {"layer": "HOLE", "bearing": (0, 1000)}, supports=[{"layer": "EDGE"}]
    )
    solution = evaluator.solve_shape(build_plate(10, 10))
    assert solution.forces[0].sum(axis=0) == approx((0, 1000), abs=1e-9)
    top, bottom = (np.hypot(*(solution.part.nodes - (0, y)).T).argmin() for y in (10, -10))
    peak_pressure = 2 * 1000 / (math.pi * 10 * THICKNESS)
    assert solution.stresses[0, top, 1, 1] == approx(-peak_pressure, rel=0.02)
    assert solution.stresses[0, bottom, 1, 1] == approx(0, abs=0.02 * peak_pressure)
