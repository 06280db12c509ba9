"""Writes airfoil coordinates in Selig order, as XFOIL and most panel codes read them."""

from pathlib import Path

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.cad.drawing import format_count
from shapeopt.cad.writing import WriterSettings
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape

MAX_POINTS = 300
"""Outlines with more vertices are thinned, because panel codes have arrays of fixed size."""
MAX_EDGE_FRACTION = 0.05
"""Longest edge of a thinned outline, as a fraction of the chord."""
ELEMENT_SEPARATOR = "999.0 999.0\n"


def write_file(shape: Shape, path: Path, settings: WriterSettings) -> None:
    """Write each region from its trailing edge over the upper surface, in the shape's units."""
    if shape.holes:
        count = format_count(shape.holes, "hole")
        raise InputError(f"an airfoil .dat file cannot hold the shape's {count}: use .csv or .dxf")
    elements = [
        "".join(
            f"{x + 0.0: .10f} {y + 0.0: .10f}\n" for x, y in _order_points(ring, settings.tolerance)
        )
        for ring in sorted(shape.rings(), key=lambda ring: ring[:, 0].min())
    ]
    title = f"shapeopt section, units: {shape.units}\n"
    path.write_text(title + ELEMENT_SEPARATOR.join(elements), encoding="utf-8")


def _order_points(ring: FloatArray, tolerance: float) -> FloatArray:
    """Return a counter-clockwise ring as an open list. A blunt trailing edge is left open."""
    chord = float(np.ptp(ring[:, 0]))
    ring = ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
    ring = np.roll(ring, -int(ring[:, 0].argmax()), axis=0)
    edges = (np.roll(ring, -1, axis=0) - ring) @ np.array([1, 1j])
    is_base = np.abs(np.angle(edges) - np.pi / 2) < np.radians(35)
    upper, lower = int(is_base.argmin()), int(is_base[::-1].argmin())
    points = np.vstack([ring[upper:], ring[:1]])[: len(ring) + 1 - upper - lower]
    # A rounded end also has steep edges, but no corners where they end.
    has_corners = min(np.abs(np.angle(edges[[upper, -lower - 1]]) - np.pi / 2)) > np.radians(55)
    is_narrow = np.hypot(*(points[0] - points[-1])) < 0.1 * chord
    if not (has_corners and is_narrow):
        points = np.vstack([ring, ring[:1]])
    if len(points) <= MAX_POINTS:
        return points
    line = shapely.LineString(points)
    for factor in (0.03, 0.1, 0.3, 1.0):
        thinned = line.simplify(factor * tolerance).segmentize(MAX_EDGE_FRACTION * chord)
        if len(thinned.coords) <= MAX_POINTS:
            break
    return np.asarray(shapely.get_coordinates(thinned))
