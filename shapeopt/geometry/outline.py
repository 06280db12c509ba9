"""A Shape's outline as arrays of edges, and distances to it."""

from collections.abc import Sequence

import numpy as np
import shapely

from shapeopt.arrays import FloatArray, IntArray, compile_kernel
from shapeopt.geometry.shape import Shape, get_ring_points


def get_edges(shape: Shape) -> tuple[FloatArray, FloatArray]:
    """Return the (n, 2) start and end points of every edge, ring by ring, material on the left."""
    points, ring_indices = get_ring_points(shape.polygons)
    starts = np.flatnonzero(ring_indices[:-1] == ring_indices[1:])
    return points.take(starts, axis=0), points.take(starts + 1, axis=0)


def build_from_rings(rings: Sequence[FloatArray], template: Shape) -> Shape:
    """Build the Shape whose material lies to the left of the given rings.

    Args:
        rings: (n, 2) vertices of each ring. Rings may overlap or self-intersect.
        template: The source of the units and marks.

    Returns:
        A valid Shape, which is empty if no ring encloses material.
    """
    rings = [ring for ring in rings if len(ring) >= 3]
    if not rings:
        return template.replace_polygons(shapely.MultiPolygon())
    indices = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
    lines = shapely.linearrings(np.concatenate(rings), indices=indices)
    loops, is_solid = shapely.polygons(lines), shapely.is_ccw(lines)
    disjoint = shapely.multipolygons(loops)
    if is_solid.all() and disjoint.is_valid:
        return template.replace_polygons(disjoint)
    material = shapely.MultiPolygon()
    for index in np.argsort(-shapely.area(loops), kind="stable"):
        loop = shapely.make_valid(loops[index], method="structure", keep_collapsed=False)
        material = material | loop if is_solid[index] else material - loop
    return template.replace_polygons(material)


def compute_outline_distances(points: FloatArray, shape: Shape) -> FloatArray:
    """Return the (n,) distances from (n, 2) `points` to the nearest edge of `shape`."""
    return compute_edge_distances(points, *get_edges(shape))


def compute_deviation(first: Shape, second: Shape) -> float:
    """Return the largest distance from a vertex of either outline to the other outline."""
    a, b = get_edges(first), get_edges(second)
    distances = np.concatenate([compute_edge_distances(a[0], *b), compute_edge_distances(b[0], *a)])
    return float(distances.max(initial=0.0))


def compute_edge_distances(points: FloatArray, starts: FloatArray, ends: FloatArray) -> FloatArray:
    """Compute the distance from each point to the nearest edge.

    Args:
        points: (n, 2) query points.
        starts: (m, 2) start points of the edges.
        ends: (m, 2) end points of the edges.

    Returns:
        The (n,) distances.
    """
    return np.sqrt(_find_nearest_edges(points, starts, ends)[0])


def find_nearest_points(
    points: FloatArray, starts: FloatArray, ends: FloatArray
) -> tuple[FloatArray, IntArray]:
    """Project each point onto the nearest edge.

    Args:
        points: (n, 2) query points.
        starts: (m, 2) start points of the edges.
        ends: (m, 2) end points of the edges.

    Returns:
        The (n, 2) projections and the (n,) indices of their edges.
    """
    indices = _find_nearest_edges(points, starts, ends)[1]
    start, step = starts[indices], ends[indices] - starts[indices]
    fraction = ((points - start) * step).sum(axis=1) / ((step**2).sum(axis=1) + 1e-300)
    return start + fraction.clip(0, 1)[:, None] * step, indices


@compile_kernel(fastmath={"reassoc", "contract", "nsz", "nnan"})
def _find_nearest_edges(
    points: FloatArray, starts: FloatArray, ends: FloatArray
) -> tuple[FloatArray, IntArray]:
    """Return squared distances and edge indices. The inner loop over points vectorises."""
    x, y = points[:, 0].copy(), points[:, 1].copy()
    min_squared, indices = np.full(len(x), 1e300), np.zeros(len(x), np.int64)
    for edge in range(len(starts)):
        ax, ay = starts[edge, 0], starts[edge, 1]
        dx, dy = ends[edge, 0] - ax, ends[edge, 1] - ay
        inverse = 1.0 / (dx * dx + dy * dy + 1e-300)
        for i in range(len(x)):
            px, py = x[i] - ax, y[i] - ay
            fraction = min(max((px * dx + py * dy) * inverse, 0.0), 1.0)
            squared = (px - fraction * dx) ** 2 + (py - fraction * dy) ** 2
            indices[i] = edge if squared < min_squared[i] else indices[i]
            min_squared[i] = min(min_squared[i], squared)
    return min_squared, indices
