"""The element size field, and the placement of mesh vertices in it.

The size at a point is the minimum over all sources of `size + growth * distance`. Sources lie on
the boundary, and follow its curvature, the wall thickness and the singular points.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shapeopt.arrays import ComplexArray, FloatArray, compile_kernel
from shapeopt_surrogates.stress.boundary import SmoothRing

# Element sizes at scale 1:
CONCAVE_ANGLE = math.radians(13)  # Turning angle per element along a concave boundary.
CONVEX_ANGLE = math.radians(40)
WALL_RATIO = 1.2  # Size over wall thickness.
SINGULAR_RATIO = 0.8  # Size at a singular point over its critical distance.
GROWTH = 0.55  # Size increase per unit distance.
MAX_SIZE = 0.12  # Fraction of the shape's extent.
MIN_SIZE = 1e-4  # Fraction of the shape's extent.

SOURCE_ANGLE = math.radians(5)  # Turning angle between size sources.
SOURCE_SPACING = 1 / 80  # Distance between size sources, as a fraction of the extent.
MIN_SEPARATION = 0.8  # Distance of a new vertex from all others, in local sizes.


class SizeField(NamedTuple):
    """Size sources at (`x`, `y`) with `sizes`, all (n,), and the growth and limit of the size."""

    x: FloatArray
    y: FloatArray
    sizes: FloatArray
    growth: float
    max_size: float


@dataclass(frozen=True)
class SingularPoints:
    """Points where the stress does not converge: (n,) complex `points` and critical `distances`."""

    points: ComplexArray
    distances: FloatArray


def build_size_field(
    rings: list[SmoothRing], singular: SingularPoints, extent: float, scale: float
) -> SizeField:
    """Build the size field of a part.

    Args:
        rings: The part's boundary.
        singular: The points around which the mesh is graded.
        extent: The longer side of the part's bounding box.
        scale: The factor on every element size (dimensionless).

    Returns:
        The size field.
    """
    points, tangents, sizes = map(
        np.concatenate, zip(*(_sample_curvature(ring, extent) for ring in rings), strict=True)
    )
    x, y = points.real.copy(), points.imag.copy()
    walls = _measure_wall_thickness(x, y, -tangents.imag, tangents.real.copy())
    points = np.append(points, singular.points)
    sizes = np.append(np.minimum(sizes, WALL_RATIO * walls), SINGULAR_RATIO * singular.distances)
    is_active = sizes < MAX_SIZE * extent
    return SizeField(
        points.real[is_active],
        points.imag[is_active],
        scale * np.maximum(sizes[is_active], MIN_SIZE * extent),
        scale * GROWTH,
        scale * MAX_SIZE * extent,
    )


def _sample_curvature(
    ring: SmoothRing, extent: float
) -> tuple[ComplexArray, ComplexArray, FloatArray]:
    """Return points spaced evenly in length and turning, their tangents and element sizes."""
    edge_turning = ring.start_angles + ring.end_angles
    density = np.abs(edge_turning) / SOURCE_ANGLE + np.diff(ring.stations) / SOURCE_SPACING / extent
    measure = np.append(0, density.cumsum())
    levels = np.linspace(0, measure[-1], max(math.ceil(measure[-1]), 8) + 1)
    bounds = np.interp(levels, measure, ring.stations)
    turning = np.diff(np.interp(bounds, ring.stations, np.append(0, edge_turning.cumsum())))
    radii = np.diff(bounds) / (np.abs(turning) + 1e-12)
    stations = (bounds[:-1] + bounds[1:]) / 2
    sizes = radii * np.where(turning < 0, CONCAVE_ANGLE, CONVEX_ANGLE)
    return ring.compute_points(stations), ring.compute_tangents(stations), sizes


@compile_kernel(fastmath={"reassoc", "contract", "nsz", "nnan"})
def _measure_wall_thickness(
    x: FloatArray, y: FloatArray, normal_x: FloatArray, normal_y: FloatArray
) -> FloatArray:
    """Return the diameter of the disc that touches each point and a facing point of the outline."""
    thickness = np.full(len(x), 1e300)
    for j in range(len(x)):
        for i in range(len(x)):
            dx, dy = x[j] - x[i], y[j] - y[i]
            depth = dx * normal_x[i] + dy * normal_y[i]
            is_facing = normal_x[i] * normal_x[j] + normal_y[i] * normal_y[j] < -0.8
            diameter = (dx * dx + dy * dy) / depth if is_facing and depth > 0 else 1e300
            thickness[i] = min(thickness[i], diameter)
    return thickness


@compile_kernel(fastmath={"reassoc", "contract", "nsz", "nnan"})
def compute_sizes(field: SizeField, x: FloatArray, y: FloatArray) -> FloatArray:
    """Return the element size at each of the points (`x`, `y`)."""
    sizes = np.full(len(x), field.max_size)
    for j in range(len(field.x)):
        source_x, source_y, source_size = field.x[j], field.y[j], field.sizes[j]
        for i in range(len(x)):
            distance = math.sqrt((x[i] - source_x) ** 2 + (y[i] - source_y) ** 2)
            sizes[i] = min(sizes[i], source_size + field.growth * distance)
    return sizes


def compute_boundary_stations(
    ring: SmoothRing, breaks: FloatArray, field: SizeField, max_count: int
) -> FloatArray:
    """Place mesh vertices along a ring at the local element size.

    Args:
        ring: The ring.
        breaks: Ascending stations that must be vertices; at least one.
        field: The size field.
        max_count: The sample count at which the size field is no longer resolved.

    Returns:
        Ascending stations, from `breaks[0]` up to one perimeter further, both included.
    """
    breaks = np.append(breaks, breaks[0] + ring.length)
    samples, new_samples = breaks, breaks
    sizes: FloatArray = np.empty(0)
    while len(new_samples):
        points = ring.compute_points(new_samples)
        new_sizes = compute_sizes(field, points.real.copy(), points.imag.copy())
        samples = np.append(samples[: len(sizes)], new_samples)
        order = samples.argsort()
        samples, sizes = samples[order], np.append(sizes, new_sizes)[order]
        is_coarse = np.diff(samples) > np.minimum(sizes[:-1], sizes[1:])
        new_samples = (samples[:-1] + samples[1:])[is_coarse & (len(samples) < max_count)] / 2
    counts = np.append(0, (np.diff(samples) * (1 / sizes[:-1] + 1 / sizes[1:]) / 2).cumsum())
    limits = np.interp(breaks, samples, counts)
    min_count = 3 if len(breaks) < 4 else 1
    levels = [
        np.linspace(start, end, max(math.ceil(end - start - 0.2), min_count), endpoint=False)
        for start, end in pairwise(limits)
    ]
    return np.asarray(np.interp(np.concatenate([*levels, limits[-1:]]), counts, samples))


@compile_kernel(fastmath={"reassoc", "contract", "nsz", "nnan"})
def fill_interior(
    field: SizeField, starts: FloatArray, ends: FloatArray, max_count: int
) -> FloatArray:
    """Generate interior vertices by advancing from the boundary at the local element size.

    Args:
        field: The size field.
        starts: (n, 2) start points of the boundary edges, material on the left.
        ends: (n, 2) end points of the boundary edges.
        max_count: The number of vertices at which generation stops.

    Returns:
        (m, 2) vertices: `starts`, then the interior ones. No interior vertex lies in a boundary
        edge's diametral circle, so that it cannot displace that edge from the triangulation.
    """
    edge_count = len(starts)
    x, y = np.empty(max_count + edge_count), np.empty(max_count + edge_count)
    sizes, headings = np.empty(len(x)), np.empty(len(x))
    x[:edge_count], y[:edge_count] = starts[:, 0], starts[:, 1]
    count, parent = edge_count, 0
    while parent < count < max_count:
        for attempt in range(1 if parent < edge_count else 5):
            if parent < edge_count:  # The apex of an equilateral triangle on the edge.
                dx, dy = ends[parent, 0] - x[parent], ends[parent, 1] - y[parent]
                size, heading = math.hypot(dx, dy), math.atan2(dy, dx) + math.pi / 3
            else:
                size, heading = sizes[parent], headings[parent] + (attempt - 1) * math.pi / 3
            px, py = x[parent] + size * math.cos(heading), y[parent] + size * math.sin(heading)
            if count < max_count and _is_vacant(x[:count], y[:count], px, py, size):  # noqa: SIM102
                if _is_interior(starts, ends, px, py):
                    x[count], y[count], headings[count] = px, py, heading
                    sizes[count] = _compute_size(field, px, py)
                    count += 1
        parent += 1
    return np.column_stack((x[:count], y[:count]))


@compile_kernel(fastmath={"reassoc", "contract", "nsz", "nnan"})
def _compute_size(field: SizeField, x: float, y: float) -> float:
    size = field.max_size
    for j in range(len(field.x)):
        distance = math.sqrt((x - field.x[j]) ** 2 + (y - field.y[j]) ** 2)
        size = min(size, field.sizes[j] + field.growth * distance)
    return size


@compile_kernel(fastmath={"reassoc", "contract", "nsz", "nnan"})
def _is_vacant(x: FloatArray, y: FloatArray, px: float, py: float, size: float) -> bool:
    limit, conflict_count = (MIN_SEPARATION * size) ** 2, 0
    for i in range(len(x)):
        conflict_count += (x[i] - px) ** 2 + (y[i] - py) ** 2 < limit
    return conflict_count == 0


@compile_kernel()
def _is_interior(starts: FloatArray, ends: FloatArray, px: float, py: float) -> bool:
    is_inside = False
    for i in range(len(starts)):
        ax, ay, bx, by = starts[i, 0] - px, starts[i, 1] - py, ends[i, 0] - px, ends[i, 1] - py
        if ax * bx + ay * by < 0.05 * ((bx - ax) ** 2 + (by - ay) ** 2):
            return False
        if (ay > 0) != (by > 0) and (ax * by - ay * bx > 0) == (by > ay):
            is_inside = not is_inside
    return is_inside
