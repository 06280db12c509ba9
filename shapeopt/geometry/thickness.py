"""Detection of thin walls and narrow gaps by casting a ray along each edge's normal.

A hit counts if the two edges face each other, or lie far apart along the outline. An ordinary
corner is therefore no thin wall, and the wedge where two blades join is no gap, unless its angle
is below `WEDGE_DEGREES`.
"""

import math
from typing import NamedTuple

import numpy as np
import shapely

from shapeopt.arrays import FloatArray, IntArray, compile_kernel
from shapeopt.geometry.shape import Shape, get_ring_points

WEDGE_DEGREES = 30.0
MAX_SEGMENT_COUNT = 20_000  # Bounds the memory for a `limit` far below the shape's size.
_FACING_COSINE = -math.cos(math.radians(WEDGE_DEGREES))
_MIN_DETOUR_RATIO = 2 / math.tan(math.radians(WEDGE_DEGREES / 2))


class Spans(NamedTuple):
    """The ray cast from each of the n short segments of an outline.

    Attributes:
        widths: (n,) distances to the opposite edge; infinite where nothing was hit.
        midpoints: (n, 2) points half way along each ray.
        ring_indices: (n,) indices of the ring to which each segment belongs.
    """

    widths: FloatArray
    midpoints: FloatArray
    ring_indices: IntArray

    @property
    def narrowest(self) -> float:
        """The smallest width; infinite if nothing was hit."""
        return float(self.widths.min(initial=np.inf))

    def build_midlines(self) -> list[shapely.LineString]:
        """Return a line through the midpoints of each run of consecutive hits; one must exist."""
        hits = np.flatnonzero(np.isfinite(self.widths))
        breaks = (np.diff(hits) > 1) | (np.diff(self.ring_indices[hits]) != 0)
        runs = np.r_[0, np.cumsum(breaks)]
        repeats = 1 + np.diff(runs, append=runs[-1] + 1)  # A line needs two points.
        points = self.midpoints[hits.repeat(repeats)]
        return list(shapely.linestrings(points, indices=runs.repeat(repeats)))


def measure_walls(shape: Shape, limit: float) -> Spans:
    """Measure the spans through material that are shorter than `limit`, in the shape's units."""
    return _measure_spans(shape, limit, 1.0)


def measure_gaps(shape: Shape, limit: float) -> Spans:
    """Measure the spans through void that are shorter than `limit`, in the shape's units."""
    return _measure_spans(shape, limit, -1.0)


def _measure_spans(shape: Shape, limit: float, side: float) -> Spans:
    max_length = max(0.6 * limit, shape.polygons.length / MAX_SEGMENT_COUNT)
    points, ring_indices = get_ring_points(shapely.segmentize(shape.polygons, max_length))
    steps = np.diff(points, axis=0)
    lengths = np.hypot(*steps.T)
    valid = np.flatnonzero((ring_indices[:-1] == ring_indices[1:]) & (lengths > 1e-9 * limit))
    steps, lengths, ring_indices = steps.take(valid, axis=0), lengths[valid], ring_indices[valid]
    centres = points.take(valid, axis=0) + steps / 2
    normals = side * np.column_stack([-steps[:, 1], steps[:, 0]]) / lengths[:, None]
    stations = lengths.cumsum() - lengths / 2
    perimeters = np.bincount(ring_indices, lengths).astype(float)[ring_indices]
    order, radius = centres[:, 0].argsort(), limit + max_length / 2
    widths = _find_ray_hits(
        centres, normals, lengths, stations, perimeters, ring_indices, order, limit, radius
    )
    return Spans(widths, centres + normals * np.minimum(widths, limit)[:, None] / 2, ring_indices)


@compile_kernel()
def _find_ray_hits(
    centres: FloatArray,
    normals: FloatArray,
    lengths: FloatArray,
    stations: FloatArray,
    perimeters: FloatArray,
    ring_indices: IntArray,
    order: IntArray,
    limit: float,
    search_radius: float,
) -> FloatArray:
    """Return the distance along each segment's normal to the first hit. `order` sorts by x."""
    widths = np.full(len(centres), np.inf)
    window_start = 0
    for i in order:
        while centres[order[window_start], 0] < centres[i, 0] - search_radius:
            window_start += 1
        nearest, is_counted = limit, False
        for j in order[window_start:]:
            dx, dy = centres[j, 0] - centres[i, 0], centres[j, 1] - centres[i, 1]
            if dx > search_radius:
                break
            cosine = normals[i, 0] * normals[j, 0] + normals[i, 1] * normals[j, 1]
            if abs(dy) > search_radius or cosine >= 0:
                continue
            distance = (dx * normals[j, 0] + dy * normals[j, 1]) / cosine
            lateral_offset = (dx * normals[i, 1] - dy * normals[i, 0]) / cosine
            if 0 < distance < nearest and abs(lateral_offset) <= 0.500001 * lengths[j]:
                path = abs(stations[i] - stations[j])
                is_remote = (
                    ring_indices[i] != ring_indices[j]
                    or min(path, perimeters[i] - path) > _MIN_DETOUR_RATIO * distance
                )
                nearest, is_counted = distance, is_remote or cosine < _FACING_COSINE
        if is_counted:
            widths[i] = nearest
    return widths
