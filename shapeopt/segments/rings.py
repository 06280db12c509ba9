"""Conversion between a Shape's rings and segments, with material on each segment's left."""

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.geometry.shape import Shape

SAMPLES_PER_EXTENT = 512  # Curvature samples per bounding-box extent.
SMOOTHING_SIGMA = 3.0  # In samples.
MIN_CURVATURE = 2.0  # Per extent, so that straight edges get segments too.
TIP_CURVATURE_FRACTION = 0.5  # Of a ring's maximum convex curvature.
TIE_BREAK_WEIGHT = 0.05  # Weight of x, which breaks ties between the tips of a symmetric shape.
HOLE_OVERLAP_FRACTION = 0.9  # Fraction of a ring's area that must lie in material.
SUCCESSOR_COST_FACTOR = 0.1  # Relative cost of joining a segment to the next in the list.


def extract_edges(shape: Shape) -> FloatArray:
    """Return the edges of `shape` as (n, 4) segments, ring by ring."""
    return _connect_vertices([ring for ring, _, _ in _parametrise_rings(shape)])


def sample_segments(shape: Shape, count: int) -> FloatArray:
    """Approximate the outline of `shape` by (count, 4) chords of equal maximum deviation.

    Unlike merged edges, the chords vary continuously with the shape, so a decoder can learn them.
    """
    rings = _parametrise_rings(shape)
    totals = np.cumsum([0.0, *(density[-1] for _, _, density in rings)])
    counts = np.diff(np.rint(count * totals / (totals[-1] or 1))).astype(int)
    return _connect_vertices(
        [
            np.asarray(
                np.interp(np.linspace(0, density[-1], ring_count, endpoint=False), density, points)
            )
            for (_, points, density), ring_count in zip(rings, counts, strict=True)
        ]
    )


def to_shape(segments: FloatArray, units: str) -> Shape:
    """Join segments into rings by a minimum-cost assignment of end points to start points.

    Args:
        segments: (n, 4) rows of (x0, y0, x1, y1).
        units: Length unit of the coordinates.

    Returns:
        The shape. A ring inside material is a hole, regardless of its orientation.
    """
    starts, ends = segments[:, :2], segments[:, 2:]
    gaps, rows = cdist(ends, starts, "sqeuclidean"), np.arange(len(segments))
    gaps[rows[:-1], rows[1:]] *= SUCCESSOR_COST_FACTOR
    gaps[rows, rows] += gaps.max()
    following = linear_sum_assignment(gaps)[1]
    corners, unvisited, rings = (ends + starts[following]) / 2, set(rows.tolist()), []
    while unvisited:
        ring = [min(unvisited)]
        while following[ring[-1]] != ring[0]:
            ring.append(following[ring[-1]])
        unvisited -= set(ring)
        rings += [corners[ring]] if len(ring) >= 3 else []
    loops = (
        shapely.make_valid([*map(shapely.Polygon, rings)], method="structure", keep_collapsed=False)
        if rings
        else []
    )
    material = shapely.MultiPolygon()
    for loop in sorted(loops, key=lambda loop: -loop.area):
        if loop.area:
            is_hole = (loop & material).area > HOLE_OVERLAP_FRACTION * loop.area
            material = material - loop if is_hole else material | loop
    return Shape.of(material, units)


def _connect_vertices(rings: list[ComplexArray]) -> FloatArray:
    pairs = [np.column_stack([ring, np.roll(ring, -1)]) for ring in rings]
    return np.concatenate([np.empty((0, 2), complex), *pairs]).view(float)


def _parametrise_rings(shape: Shape) -> list[tuple[ComplexArray, ComplexArray, FloatArray]]:
    """Return each ring's vertices, equidistant samples and cumulative segment density.

    Rings start at their outermost tip, and the outermost of them comes first.
    """
    if shape.is_empty:
        return []
    x0, y0, x1, y1 = shape.bounds
    centre, step = complex(*shape.centroid), max(x1 - x0, y1 - y0) / SAMPLES_PER_EXTENT
    ranked_rings = []
    for vertices in shape.rings():
        ring = vertices @ np.array([1, 1j])
        closed = np.append(ring, ring[0])
        arc = np.append(0, np.cumsum(np.abs(np.diff(closed))))
        stations = np.linspace(0, arc[-1], max(round(arc[-1] / step), 8), endpoint=False)
        points = np.interp(stations, arc, closed)
        edges = np.roll(points, -1) - points
        turning_angle = gaussian_filter1d(
            np.angle(edges * np.roll(edges, 1).conj()), SMOOTHING_SIGMA, mode="wrap"
        )
        tip_score = np.abs(points - centre) + TIE_BREAK_WEIGHT * (points - centre).real
        tip = int(
            np.argmax(tip_score * (turning_angle >= TIP_CURVATURE_FRACTION * turning_angle.max()))
        )
        # A chord deviates from an arc by its length squared times the curvature.
        density = np.roll(np.sqrt(np.abs(turning_angle) + MIN_CURVATURE / SAMPLES_PER_EXTENT), -tip)
        first = int(np.abs(ring - points[tip]).argmin())
        points = np.append(np.roll(points, -tip), points[tip])
        ranked_rings.append(
            (-tip_score[tip], (np.roll(ring, -first), points, np.append(0, density.cumsum())))
        )
    return [ring for _, ring in sorted(ranked_rings, key=lambda pair: pair[0])]
