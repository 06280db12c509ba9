"""Projects three-dimensional curves onto their plane."""

from collections.abc import Sequence

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.cad.drawing import Sketch

PLANARITY_TOLERANCE = 1e-6
"""Largest extent along the normal, as a fraction of the drawing's size."""
ROUNDING_TOLERANCE = 1e-3
"""The same, for coordinates that were rounded when the file was written."""
PLANE_AXES = {"XY": (0, 1), "XZ": (0, 2), "YZ": (1, 2)}


def find_projection(curves: Sequence[FloatArray], sketch: Sketch) -> FloatArray:
    """Return the (3, 2) matrix that maps (n, 3) curves into their plane, at true size.

    The XZ plane is seen from the front and the YZ plane from the right, with z up. Curves that
    share no plane are seen from above, with a warning in `sketch`.
    """
    points = np.concatenate(curves)
    extents = np.ptp(points, axis=0)
    tolerance = ROUNDING_TOLERANCE * extents.max()
    name = next(
        (n for n, axis in (("XY", 2), ("XZ", 1), ("YZ", 0)) if extents[axis] <= tolerance), ""
    )
    if not name:
        centred = points - points.mean(axis=0)
        normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
        if np.ptp(centred @ normal) <= tolerance:
            normal *= np.sign(normal[2] if abs(normal[2]) > 1e-9 else normal[0] - normal[1]) or 1
            sketch.add_note("the drawing lies on an inclined plane, and is shown at true size")
            return make_plane_basis(normal)
        starts = np.cumsum([0, *map(len, curves[:-1])])
        spans = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)
        is_flat = spans.max(axis=0) <= tolerance
        name = "XY" if is_flat[2] or not is_flat.any() else "XZ" if is_flat[1] else "YZ"
    normal_axis = 3 - sum(PLANE_AXES[name])
    if name != "XY":
        sketch.add_note(f"the drawing lies on the {name} plane; z is shown as y")
    if extents[normal_axis] > PLANARITY_TOLERANCE * extents.max():
        sketch.add_warning(
            "not_planar",
            f"the drawing spans {extents[normal_axis]:.3g} in {'xyz'[normal_axis]}; "
            f"projected onto the {name} plane",
        )
    return np.eye(3)[:, PLANE_AXES[name]]


def make_plane_basis(normal: FloatArray) -> FloatArray:
    """Return (3, 2) orthonormal axes of the plane that is seen from the tip of a unit `normal`."""
    reference = np.eye(3)[0 if abs(normal[0]) < 0.9 else 1]
    first = reference - (reference @ normal) * normal
    first /= np.linalg.norm(first)
    return np.column_stack([first, np.cross(normal, first)])
