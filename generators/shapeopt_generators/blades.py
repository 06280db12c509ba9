"""Construction of a rotor from the centre lines of its blades.

Rotors sweep a circle of 1 m about the origin and rotate counter-clockwise.
"""

from collections.abc import Sequence

import numpy as np
import shapely

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.geometry.shape import Shape

RADIUS = 0.5
WALL = 0.015
CAP_EDGES = 12


class RotorFamily:
    """Units and bounds common to all rotor families."""

    units = "m"
    bounds = (-RADIUS, -RADIUS, RADIUS, RADIUS)


def build_rotor(
    lines: Sequence[FloatArray], wall: float | Sequence[FloatArray] = WALL, order: int = 2
) -> Shape:
    """Build a rotor whose blades have round ends.

    Args:
        lines: (n, 2) centre line of each blade. They are scaled to fit the swept circle.
        wall: Blade thickness in metres, either constant or (n,) for each line. It is not scaled.
        order: Order of the rotational symmetry: each blade is repeated this many times.

    Returns:
        The rotor, with a swept diameter of 1 m.
    """
    centres = [line[:, 0] + 1j * line[:, 1] for line in lines]
    walls = wall if isinstance(wall, Sequence) else [np.full(len(line), wall) for line in lines]
    half_thicknesses = [thickness / 2 for thickness in walls]
    pairs = list(zip(centres, half_thicknesses, strict=True))
    scale = 1 / max((np.abs(centre) / (RADIUS - half)).max() for centre, half in pairs)
    outlines = [
        _offset_centre_line(np.asarray(scale * centre, complex), half) for centre, half in pairs
    ]
    rotated = [o * np.exp(2j * np.pi * k / order) for k in range(order) for o in outlines]
    blades = [shapely.polygons(np.column_stack([o.real, o.imag])) for o in rotated]
    union = shapely.multipolygons(blades)
    if union.is_valid:
        return Shape.of(union)
    return Shape.of(shapely.union_all(shapely.make_valid(blades, method="structure")))


def _offset_centre_line(centre: ComplexArray, half: FloatArray) -> ComplexArray:
    """Return the counter-clockwise outline around a complex centre line."""
    tangent = np.gradient(centre, edge_order=2)
    right = -1j * half * tangent / np.abs(tangent)
    cap = np.exp(1j * np.pi * np.arange(1, CAP_EDGES) / CAP_EDGES)
    tip, root = centre[-1] + right[-1] * cap, centre[0] - right[0] * cap
    return np.concatenate([centre + right, tip, (centre - right)[::-1], root])
