"""The stress evaluator's errors against exact solutions, its convergence orders, and its speed.

python benchmarks/stress_accuracy.py
"""

import math
import statistics
import time
from pathlib import Path

import numpy as np
import shapely
import skfem
from skfem.models.elasticity import linear_elasticity

from shapeopt import read_shape
from shapeopt.geometry import Mark, Shape
from shapeopt_surrogates.stress import StressEvaluator

MODULUS, RATIO, DENSITY = 70_000, 0.3, 2700
MATERIAL = {"youngs_modulus": MODULUS, "poisson_ratio": RATIO, "density": DENSITY}
FIDELITIES = ("draft", "standard", "fine")
MAX_DRAFT_SECONDS = 0.1


def build_evaluator(load, supports=(), material=MATERIAL):
    return StressEvaluator(thickness=5, material=material, loads=[load], supports=supports)


def build_marked_shape(polygon, **lines):
    marks = tuple(Mark(name, shapely.LineString(points)) for name, points in lines.items())
    return Shape.of(polygon, "mm", marks)


def print_errors(label, evaluator, shape, metric, exact):
    values = [evaluator.evaluate(shape, fidelity).metrics[metric] for fidelity in FIDELITIES]
    print(f"| {label} | {exact:.4g} |", " | ".join(f"{v / exact - 1:+.2%}" for v in values), "|")


def measure_errors():
    plate, angles = shapely.box(-300, -300, 300, 300), np.linspace(0, 2 * np.pi, 720)[:-1]
    tension = build_evaluator({"layer": "EDGE", "stress": (0, 1, 0)})
    for a, b in ((2.5, 2.5), (3, 1.5), (4, 1)):
        hole = shapely.Polygon(np.column_stack([a * np.cos(angles), b * np.sin(angles)]))
        shape = build_marked_shape(plate - hole, EDGE=plate.exterior.coords)
        print_errors(f"Hole with a/b = {a / b:g}", tension, shape, "stress_max", 1 + 2 * a / b)
    beam = build_marked_shape(
        shapely.box(0, 0, 300, 12), ROOT=[(0, 0), (0, 12)], TIP=[(300, 0), (300, 12)]
    )
    bending = build_evaluator({"layer": "TIP", "force": (0, -50)}, [{"layer": "ROOT"}])
    deflection = 50 * 300**3 / (3 * MODULUS * 720) + 50 * 300 * 2.4 * (1 + RATIO) / (MODULUS * 60)
    print_errors("Cantilever, tip deflection", bending, beam, "displacement", deflection)
    frequency = 1.8751**2 / (2 * math.pi * 0.3**2) * math.sqrt(MODULUS * 1e6 / DENSITY / 12) * 0.012
    print_errors("Cantilever, first frequency", bending, beam, "frequency", frequency)
    print_errors("Cantilever, root stress", bending, beam, "stress_max", 50 * 300 * 6 / 720)


def measure_orders():
    outer, inner = (shapely.Point(0, 0).buffer(radius, quad_segs=512) for radius in (40, 10))
    ring = build_marked_shape(outer - inner, BORE=inner.exterior.coords)
    evaluator = build_evaluator({"layer": "BORE", "pressure": 15})  # Lame: A = 1, B = 1600.
    compliance = 15 * 100 * math.pi * (10 * (1 - RATIO) + 160 * (1 + RATIO)) / MODULUS
    rows = []
    for scale in (1, 0.7, 0.5, 0.35, 0.25):
        solution = evaluator.model_copy(update={"mesh_scale": scale}).solve_shape(ring, "draft")
        exact = np.sqrt(1 + 3 * (1600 / (solution.part.nodes**2).sum(axis=1)) ** 2)
        stress_error = np.sqrt(np.mean((solution.nodal_von_mises[0] - exact) ** 2))
        energy_error = abs((solution.forces * solution.displacements).sum() - compliance)
        rows.append((len(solution.part.elements) ** -0.5, stress_error, energy_error))
    sizes, *errors = np.log(rows).T
    stress, energy = (np.polyfit(sizes, error, 1)[0] for error in errors)
    print(f"Thick cylinder, fitted orders: stress {stress:.2f}, compliance {energy:.2f}")


def measure_cpu_seconds(function):
    def time_call():
        start = time.process_time()
        function()
        return time.process_time() - start

    return statistics.median(time_call() for _ in range(5))


def measure_speed():
    path = Path(__file__).parents[1] / "examples/bracket/bracket.dxf"
    shape = read_shape(path, marks=["BOLT", "LOAD"])
    evaluator = build_evaluator({"layer": "LOAD", "force": (0, -1000)}, [{"layer": "BOLT"}])
    for fidelity in FIDELITIES:
        solution = evaluator.solve_shape(shape, fidelity)
        seconds = measure_cpu_seconds(lambda level=fidelity: evaluator.evaluate(shape, level))
        print(
            f"Bracket at {fidelity}: {len(solution.part.elements)} elements, {seconds:.3f} CPU s, "
            f"stress_max {solution.compute_metrics()['stress_max']:.2f}"
        )
    mesh = evaluator.solve_shape(shape, "draft").part.mesh
    element, form = skfem.ElementVector(skfem.ElementTriP2()), linear_elasticity(1.0, 1.0)
    seconds = measure_cpu_seconds(lambda: form.assemble(skfem.Basis(mesh, element)))
    print(f"scikit-fem's own assembly alone at draft: {seconds:.3f} CPU s")
    print(f"Target for a whole draft solve: {MAX_DRAFT_SECONDS} s")


if __name__ == "__main__":
    measure_errors()
    measure_orders()
    measure_speed()
