"""Solve random rotors with degenerate features, and count the results by status.

python benchmarks/flow_robustness.py [--count 2000] [--first-seed 0] [--fidelity draft]
    [--files DIRECTORY]
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import shapely

from shapeopt.cad import read_shape
from shapeopt.geometry.shape import Shape
from shapeopt_surrogates.flow import FlowEvaluator


def build_random_blade(rng: np.random.Generator) -> shapely.Geometry:
    """Return a smooth or kinked strip, 0.0025 to 0.08 D thick and sometimes hollow."""
    is_kinked = rng.random() < 0.3
    arc_fraction = np.linspace(0, 1, rng.integers(2, 5) if is_kinked else 60)
    heading = rng.uniform(0.5, 3.6) * arc_fraction + rng.normal(0, 0.4) * np.sin(
        2 * np.pi * arc_fraction
    )
    line = np.r_[0, np.cumsum(np.exp(-1j * heading))]
    root = rng.choice([0, 1, 1]) * complex(rng.uniform(-0.15, 0.25), rng.normal(0, 0.06))
    line = root + line / line[-1] * (0.5 - root)
    thickness = np.exp(rng.uniform(np.log(0.0025), np.log(0.08)))
    strip = shapely.LineString(np.column_stack([line.real, line.imag]))
    cap = str(rng.choice(["round", "flat"]))
    blade = strip.buffer(thickness / 2, cap_style=cap, join_style="mitre" if is_kinked else "round")
    if rng.random() < 0.1:
        blade = blade.convex_hull
    return blade.difference(blade.buffer(-0.004)) if rng.random() < 0.2 else blade


def build_random_rotor(seed: int) -> Shape:
    """Return one to six blades that may touch or intersect, with optional vanes and shaft."""
    rng = np.random.default_rng(seed)
    blade_count = int(rng.choice([1, 2, 2, 2, 3, 3, 4, 5, 6]))
    sector = [Shape.of(build_random_blade(rng))]
    if blade_count <= 3 and rng.random() < 0.4:
        vane = Shape.of(build_random_blade(rng)).scaled(rng.uniform(0.3, 0.7))
        sector.append(vane.translated(rng.uniform(0, 0.15), rng.normal(0, 0.05)))
    parts = [
        part.rotated(360 * i / blade_count).polygons for part in sector for i in range(blade_count)
    ]
    if rng.random() < 0.3:
        parts.append(shapely.Point(0, 0).buffer(rng.uniform(0.01, 0.06)))
    return Shape.of(shapely.union_all(parts)).rotated(rng.uniform(0, 360))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--fidelity", default="draft")
    parser.add_argument("--files", type=Path, help="solve the .wkt files here instead")
    options = parser.parse_args()
    if options.files:
        rotors = ((path.stem, read_shape(path)) for path in sorted(options.files.glob("*.wkt")))
    else:
        seeds = range(options.first_seed, options.first_seed + options.count)
        rotors = ((str(seed), build_random_rotor(seed)) for seed in seeds)
    statuses, seconds, cps = Counter(), [], []
    for name, rotor in rotors:
        result = FlowEvaluator().evaluate(rotor, options.fidelity)
        is_aperiodic = any(warning.code == "not_converged" for warning in result.warnings)
        statuses["ok, as a mean with a standard error" if is_aperiodic else result.status] += 1
        seconds.append(result.cpu_seconds)
        cps += [result.metrics["cp"]] if result.ok else []
        if options.files or not result.ok:
            print(name, result.status, f"{cps[-1]:.3f}" if result.ok else "", result.message)
    print(dict(statuses), f"Cp from {min(cps):.2f} to {max(cps):.2f}")
    print(f"CPU seconds: median {np.median(seconds):.2f}, maximum {max(seconds):.2f}")


if __name__ == "__main__":
    main()
