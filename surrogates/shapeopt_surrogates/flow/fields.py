"""Snapshots of the flow around a rotor, for pictures and animations."""

import math
from dataclasses import dataclass

import numpy as np

from shapeopt.arrays import FloatArray, IntArray
from shapeopt.errors import InputError, RunError
from shapeopt.geometry.shape import Shape
from shapeopt_surrogates.flow.evaluator import FlowEvaluator
from shapeopt_surrogates.flow.fidelities import get_resolution


@dataclass(frozen=True)
class FlowField:
    """One instant of the developed flow, in the form that matplotlib's `tripcolor` takes.

    Attributes:
        points: (n, 2) cell centres in the stationary axes, in the shape's units.
        triangles: (m, 3) indices into `points`.
        vorticity: (n,) in U / D, counter-clockwise positive.
    """

    points: FloatArray
    triangles: IntArray
    vorticity: FloatArray


def vorticity_field(
    shape: Shape, evaluator: FlowEvaluator | None = None, fidelity: str = "standard"
) -> FlowField:
    """Solve the flow around a rotor, and return it with the rotor at the azimuth of the drawing.

    Args:
        shape: The rotor, with its axis at the origin.
        evaluator: The operating point; by default `FlowEvaluator()`.
        fidelity: One of the evaluator's fidelities.

    Raises:
        RunError: The rotor cannot be solved.
    """
    return compute_vorticity_frames(shape, evaluator, fidelity, frame_count=1)[0]


def compute_vorticity_frames(
    shape: Shape,
    evaluator: FlowEvaluator | None = None,
    fidelity: str = "standard",
    frame_count: int = 24,
    degrees: float = 360.0,
) -> list[FlowField]:
    """Solve the flow around a rotor, and return equally spaced instants of it.

    Args:
        shape: The rotor, with its axis at the origin.
        evaluator: The operating point; by default `FlowEvaluator()`.
        fidelity: One of the evaluator's fidelities.
        frame_count: Number of instants.
        degrees: In frame i the rotor has rotated `i * degrees / frame_count` from the drawing.

    Raises:
        InputError: `frame_count` or `degrees` is not positive, or a parked rotor has several
            frames.
        RunError: The rotor cannot be solved.
    """
    from shapeopt_surrogates.flow.rotor import DivergenceError
    from shapeopt_surrogates.flow.scoring import solve_rotor

    evaluator = evaluator or FlowEvaluator()
    if frame_count < 1 or not degrees > 0:
        raise InputError(f"`frame_count` and `degrees` must be positive: {frame_count}, {degrees}")
    if frame_count > 1 and evaluator.tsr == 0:
        raise InputError(f"`frame_count` must be 1 for a parked rotor, not {frame_count}")
    result, run = solve_rotor(shape, evaluator.tsr, evaluator.reynolds, get_resolution(fidelity))
    if run is None:
        raise RunError(result.message)
    simulation, frames = run.simulation, []
    for index in range(frame_count):
        try:
            if index:
                run.rotate_by(math.radians(degrees) / frame_count)
            else:
                run.rotate_to_drawing()
        except DivergenceError:
            raise RunError(f"the flow solver diverged at frame {index}") from None
        positions = simulation.positions * 2 * shape.swept_radius
        points = np.column_stack([positions.real, positions.imag])
        frames.append(FlowField(points, simulation.mesh.triangles, simulation.vorticity))
    return frames
