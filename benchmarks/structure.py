"""The structure problem beside plain SIMP and a spline search, on the two examples.

    python benchmarks/structure.py DIRECTORY [--parts bracket plate-hole] [--seeds 101 102 103]

Every method's design passes through the study's repair, and is then solved on a mesh with half
the element size of `fine`; the study's is read back from `best.dxf`. Needs the package `cma`.
"""

import argparse
import os
import time
from pathlib import Path

import cma
import numpy as np
import shapely
from scipy.interpolate import CubicSpline

import shapeopt
from shapeopt.planning.overrides import load_problem
from shapeopt.problems.structure.rules import build_part_constraints
from shapeopt.problems.structure.shape_optimiser import ShapeOptimiser
from shapeopt.problems.structure.shape_problem import Bound, ShapeProblem
from shapeopt.problems.structure.topology import TopologyModel, TopologySettings

EXAMPLES = Path(__file__).parents[1] / "examples"
STRESS_LIMIT = 150.0
TARGETS = {"bracket": ("area", 2200.0), "plate-hole": ("stress_max", 1.02 * 3.13)}
EXPORT_TOLERANCE = 1e-4  # Relative change of area when a drawing is written and read.
SPLINE_SOLVES = 600
SIMP_VOLUMES = np.arange(0.28, 0.45, 0.02)
SIMP_RADII = (2.0, 3.0)


class Part:
    """One example's study, evaluator and repair."""

    def __init__(self, name):
        self.name, self.path = name, EXAMPLES / name / "study.toml"
        problem = load_problem(self.path, {}, ())
        self.evaluator, self.rules = problem.build_evaluator(), problem.rules
        self.constraints = build_part_constraints(self.rules, problem.study.geometry)
        self.baseline, self.solve_count = problem.baseline, 0

    def compute_cost(self, shape, fidelity="draft", limit=STRESS_LIMIT):
        """Return the study's objective, with a steep penalty on excess stress."""
        if self.constraints.compute_violations(shape):
            return 1e9
        self.solve_count += 1
        stress = self.evaluator.evaluate(shape, fidelity).metrics.get("stress_max", 1e6)
        return stress if self.rules.area else shape.area * max(stress / limit, 1) ** 3

    def select_best(self, shapes):
        """Return the first of the ranked `shapes` that satisfies the stress limit at `fine`."""
        for shape in shapes:
            if self.rules.area or self.compute_cost(shape, "fine") == shape.area:
                return shape
        return self.baseline


def run_study(part, seed, arguments):
    """Run the example with its defaults."""
    output = arguments.directory / f"{part.name}-{seed}"
    outcome = shapeopt.evolve(
        part.path, output=output, seed=seed, workers=arguments.workers, force=True
    )
    part.solve_count += len(outcome.solves)
    metric, spec = TARGETS[part.name][0], outcome.objective_spec
    feasible = [row for row in outcome.history if row.result.ok and row.is_feasible(spec)]
    searched = min(row.metrics[metric] for row in feasible if row.request.stage != "refinement")
    print(f"  {metric} after the last generation: {searched:.5g}")
    return shapeopt.read_shape(output / "best.dxf", marks=part.evaluator.layers)


def run_simp(part, seed, arguments):
    """Trace plain SIMP layouts over a sweep of volume fractions and two filter radii."""
    model, rules = TopologyModel(part.rules, part.evaluator), part.rules
    volumes = [rules.area / rules.envelope.area] if rules.area else SIMP_VOLUMES
    settings = [
        TopologySettings(volume_fraction=volume, filter_radius=radius)
        for volume in volumes
        for radius in SIMP_RADII
    ]
    shapes = [rules.enforce_rules(model.optimise_layout(setting)) for setting in settings]
    return part.select_best(sorted(shapes, key=part.compute_cost))


def run_refinement(part, seed, arguments):
    """Refine one SIMP layout, or the plate's drawing, with no encoder and no search."""
    rules, start = part.rules, part.baseline
    problem = ShapeProblem(rules=rules, objective="stress_max")
    if not rules.area:
        problem = ShapeProblem(rules=rules, bounds=(Bound("stress_max", 0.965 * STRESS_LIMIT),))
        model = TopologyModel(rules, part.evaluator)
        start = model.optimise_layout(TopologySettings(volume_fraction=0.33, filter_radius=3.0))
    optimiser, shapes = ShapeOptimiser(problem, start), []
    stages = [("draft", 0.14, 0.05, 28), ("standard", 0.05, 0.015, 8), ("fine", 0.015, 0.008, 3)]
    for fidelity, first, last, count in stages:
        for move_limit in np.geomspace(first, last, count):
            shapes.append(optimiser.shape)
            solution = part.evaluator.solve_shape(optimiser.shape, fidelity)
            optimiser.advance_outline(solution, fidelity, move_limit)
    part.solve_count += len(shapes)
    return part.select_best(shapes[::-1])


def run_splines(part, seed, arguments):
    """Search the control points of one closed spline with CMA-ES: the outline, or the hole."""
    rules = part.rules
    if rules.area:
        angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
        origins = 20 * np.column_stack([np.cos(angles), np.sin(angles)])
        directions = origins / 8
    else:
        ring = rules.envelope.polygons.geoms[0].exterior
        stations = np.linspace(0, ring.length, 20, endpoint=False)
        origins, ahead, behind = (
            shapely.get_coordinates(ring.interpolate((stations + step) % ring.length))
            for step in (0, 5, -5)
        )
        directions = (ahead - behind)[:, ::-1] * (-0.3, 0.3)

    def build_shape(genome):
        points = origins + genome[:, None] * directions
        spline = CubicSpline(range(len(points) + 1), [*points, points[0]], bc_type="periodic")
        region = shapely.Polygon(spline(np.arange(0, len(points), 0.05))).buffer(0)
        material = rules.envelope.polygons - region if rules.area else region
        return rules.enforce_rules(rules.envelope.replace_polygons(material))

    strategy = cma.CMAEvolutionStrategy(np.zeros(len(origins)), 1.0, {"seed": seed, "verbose": -9})
    history = []
    while len(history) + strategy.popsize <= SPLINE_SOLVES:
        genomes = strategy.ask()
        shapes = [build_shape(genome) for genome in genomes]
        costs = [part.compute_cost(shape, limit=0.98 * STRESS_LIMIT) for shape in shapes]
        strategy.tell(genomes, costs)
        history += zip(costs, shapes, strict=True)
    return part.select_best(shape for _, shape in sorted(history, key=lambda pair: pair[0]))


METHODS = {
    "study": run_study,
    "simp": run_simp,
    "refinement": run_refinement,
    "splines": run_splines,
}
DETERMINISTIC_METHODS = ("simp", "refinement")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--parts", nargs="+", default=list(TARGETS), choices=TARGETS)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103])
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    for name in arguments.parts:
        for method in arguments.methods:
            for seed in arguments.seeds[: 1 if method in DETERMINISTIC_METHODS else None]:
                part, cpu, wall = Part(name), sum(os.times()[:4]), time.monotonic()
                shape = METHODS[method](part, seed, arguments)
                cpu, wall = sum(os.times()[:4]) - cpu, time.monotonic() - wall
                finer = part.evaluator.model_copy(update={"mesh_scale": 0.5})
                metrics = {"area": shape.area, **finer.evaluate(shape, "fine").metrics}
                metric, target = TARGETS[name]
                violations = part.constraints.compute_violations(shape)
                violations = {k: v for k, v in violations.items() if v > EXPORT_TOLERANCE}
                is_met = metrics[metric] <= target and metrics["stress_max"] <= STRESS_LIMIT
                print(
                    f"{name} {method} seed {seed}: area {shape.area:.1f} mm2, "
                    f"stress {metrics['stress_max']:.4g} MPa, {shape.holes} holes, "
                    f"{part.solve_count} solves, {cpu:.0f} CPU s, {wall:.0f} s; "
                    f"target {'met' if is_met and not violations else 'missed'} {violations or ''}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
