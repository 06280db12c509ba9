"""Time the flow solver on one rotor, optionally beside OpenFOAM, in CPU seconds with meshing.

python benchmarks/flow_speed.py [ROTOR.wkt] [--openfoam] [--scaling]
"""

import argparse
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from shapeopt import read_shape
from shapeopt_surrogates.flow import LEVELS, FlowEvaluator
from shapeopt_surrogates.flow.meshing import mesh_body
from shapeopt_surrogates.flow.rotor import Body
from shapeopt_surrogates.flow.solver import Simulation

DEFAULT_ROTOR = Path(__file__).parents[1] / "examples" / "champion.wkt"
REPEAT_COUNTS = {"draft": 15, "standard": 7, "fine": 3}


def measure_command_time(path):
    """Return the wall-clock time of `shapeopt evaluate` at draft, with the kernels cached."""
    command = [sys.executable, "-m", "shapeopt", "evaluate", str(path), "--fidelity", "draft"]
    start_time = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start_time


def measure_scaling(shape):
    """Print the cost per cell and step on refined meshes, at the finest mesh's time step."""
    fine, step_count = LEVELS["fine"], 200
    for factor in (1, 1.8, 3):
        resolution = replace(fine.refined(factor), first_cell=fine.first_cell / factor)
        start_time = time.process_time()
        mesh = mesh_body(Body.of(shape).outline, resolution)
        simulation = Simulation(mesh, reynolds=4.3e5, angular_velocity=1.8)
        setup_seconds = time.process_time() - start_time
        simulation.advance_time(10, 0.002)
        start_time = time.process_time()
        torque = simulation.advance_time(step_count, 0.002)[-1, 1].real
        nanoseconds = 1e9 * (time.process_time() - start_time) / step_count / len(mesh.centres)
        print(
            f"{len(mesh.centres)} cells: set-up {setup_seconds:.2f} s, "
            f"{nanoseconds:.0f} ns per cell and step, torque {torque:.3f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rotor", type=Path, nargs="?", default=DEFAULT_ROTOR)
    parser.add_argument("--openfoam", action="store_true", help="20 revolutions, 2 degrees a step")
    parser.add_argument("--scaling", action="store_true")
    options = parser.parse_args()
    shape, reference = read_shape(options.rotor), None
    if options.openfoam:
        from shapeopt_surrogates.openfoam import OpenFoamEvaluator

        reference = OpenFoamEvaluator(revolutions=20).evaluate(shape, "draft")
        print(f"OpenFOAM: Cp {reference.metrics['cp']:.4f}, {reference.cpu_seconds:.0f} s")
    for fidelity, repeat_count in REPEAT_COUNTS.items():
        results = [FlowEvaluator().evaluate(shape, fidelity) for _ in range(repeat_count)]
        seconds = statistics.median(result.cpu_seconds for result in results)
        metrics = results[0].metrics
        ratio = f", {reference.cpu_seconds / seconds:.0f} times faster" if reference else ""
        print(
            f"{fidelity}: Cp {metrics['cp']:.4f}, {metrics['cells']:.0f} cells, "
            f"{metrics['revolutions']:.0f} revolutions, {seconds:.3f} s{ratio}"
        )
    command_times = [measure_command_time(options.rotor) for _ in range(5)]
    print(f"Whole command: {statistics.median(command_times):.2f} s")
    if options.scaling:
        measure_scaling(shape)


if __name__ == "__main__":
    main()
