"""The smooth boundary that a polygon samples: corners joined by tangent-continuous curves.

Meshing this boundary instead of the polygon makes stresses independent of how a drawing's arcs and
splines were flattened, and keeps a fine mesh from resolving the facets as notches.
"""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from shapeopt.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from shapeopt.geometry.curves import to_complex
from shapeopt.geometry.shape import Shape

CORNER_ANGLE = math.radians(20)  # A vertex that turns further is always a corner.
KINK_ANGLE = math.radians(2)  # So is one that turns this far and much further than its neighbours.
SINGULAR_ANGLE = math.radians(6)  # An inside corner that turns further is a stress singularity.
MAX_NEIGHBOUR_RATIO = 3.0  # Of turning angles, and of edge lengths, along a sampled curve.
# Fractions of the shape's extent:
MAX_SAGITTA = 2e-3  # An edge that would bulge further is a straight edge between corners.
COLLINEAR_TOLERANCE = 1e-7
DUPLICATE_TOLERANCE = 5e-5


@dataclass(frozen=True, kw_only=True)
class SmoothRing:
    """A closed ring of n cubic edges, parametrised by the polygon's arc length (the station).

    Attributes:
        vertices: (n + 1,) complex vertices, the first repeated, material on the left.
        stations: (n + 1,) arc length at each vertex.
        start_angles: (n,) angle from each edge's start tangent to its chord, in radians.
        end_angles: (n,) angle from each edge's chord to its end tangent, in radians.
        turning_angles: (n,) angle between the chords at each vertex; negative where concave.
        is_corner: (n,) whether the tangent is discontinuous at each vertex.
    """

    vertices: ComplexArray
    stations: FloatArray
    start_angles: FloatArray
    end_angles: FloatArray
    turning_angles: FloatArray
    is_corner: BoolArray

    @property
    def length(self) -> float:
        """The polygon's perimeter."""
        return float(self.stations[-1])

    @property
    def singular_points(self) -> ComplexArray:
        """The sharp inside corners."""
        return self.vertices[:-1][self.is_corner & (self.turning_angles < -SINGULAR_ANGLE)]

    def compute_points(self, stations: FloatArray, on_polygon: bool = False) -> ComplexArray:
        """Return the points at `stations` on the smooth curve or, if `on_polygon`, the chords."""
        edges, t = self._locate_stations(stations)
        bulge = t * (1 - t) * (self.start_angles[edges] * (1 - t) + self.end_angles[edges] * t)
        chords = self.vertices[edges + 1] - self.vertices[edges]
        return np.asarray(self.vertices[edges] + chords * (t if on_polygon else t - 1j * bulge))

    def compute_tangents(self, stations: FloatArray) -> ComplexArray:
        """Return the unit tangents at `stations`."""
        edges, t = self._locate_stations(stations)
        chord_angles = np.angle(self.vertices[edges + 1] - self.vertices[edges])
        offsets = self.end_angles[edges] * t - self.start_angles[edges] * (1 - t)
        return np.asarray(np.exp(1j * (chord_angles + offsets)))

    def _locate_stations(self, stations: FloatArray) -> tuple[IntArray, FloatArray]:
        stations = stations % self.length
        edges = np.minimum(self.stations.searchsorted(stations, "right"), len(self.is_corner)) - 1
        return edges, (stations - self.stations[edges]) / np.diff(self.stations)[edges]


def build_smooth_rings(shape: Shape) -> list[SmoothRing]:
    """Reconstruct the smooth boundary of each ring of a non-empty `shape`.

    The result does not depend on a ring's start vertex, or on collinear vertices.
    """
    extent = shape.extent
    polygons = shapely.simplify(shapely.normalize(shape.polygons), COLLINEAR_TOLERANCE * extent)
    rings = shape.replace_polygons(polygons).rings()
    return [_build_ring(to_complex(ring), extent) for ring in rings]


def _build_ring(vertices: ComplexArray, extent: float) -> SmoothRing:
    # Boolean operations leave isolated short edges, whose directions are rounding noise.
    lengths = np.abs(vertices - np.roll(vertices, 1))
    neighbours = np.maximum(np.roll(lengths, 1), np.roll(lengths, -1))
    is_distinct = lengths > np.minimum(DUPLICATE_TOLERANCE * extent, neighbours / 10)
    vertices = vertices[is_distinct] if is_distinct.sum() >= 3 else vertices
    chords = np.roll(vertices, -1) - vertices
    lengths = np.abs(chords)
    previous_lengths = np.roll(lengths, 1)
    turning = np.angle(chords / np.roll(chords, 1))

    # A vertex's angle is split between its edges as on a circle. A much longer edge is straight.
    outgoing = lengths / (lengths + previous_lengths)
    outgoing[lengths > MAX_NEIGHBOUR_RATIO * previous_lengths] = 0.0
    outgoing[previous_lengths > MAX_NEIGHBOUR_RATIO * lengths] = 1.0
    magnitude = np.abs(turning)
    sagitta = magnitude / 4 * np.maximum(outgoing * lengths, (1 - outgoing) * previous_lengths)
    is_corner = (magnitude > CORNER_ANGLE) | (sagitta > MAX_SAGITTA * extent)
    smooth = np.where(is_corner, 0.0, magnitude)
    neighbours = np.maximum(np.roll(smooth, 1), np.roll(smooth, -1))
    is_corner |= magnitude > np.maximum(KINK_ANGLE, MAX_NEIGHBOUR_RATIO * neighbours)

    start = np.where(is_corner, 0.0, outgoing * turning)
    end = np.roll(np.where(is_corner, 0.0, (1 - outgoing) * turning), -1)
    return SmoothRing(
        vertices=np.append(vertices, vertices[0]),
        stations=np.append(0, lengths.cumsum()),
        start_angles=np.where(is_corner, end, start),
        end_angles=np.where(np.roll(is_corner, -1), start, end),
        turning_angles=turning,
        is_corner=is_corner,
    )
