"""Replaces a shape's outlines by few lines and tangent arcs, within a tolerance."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from shapeopt.arrays import BoolArray, ComplexArray, FloatArray
from shapeopt.cad.curves import Arc, find_circle
from shapeopt.cad.fitting.congruence import CongruentFits
from shapeopt.cad.fitting.recognition import (
    CORNER_ANGLE,
    MIN_ARC_EDGES,
    compute_default_tolerance,
    fit_loop,
    fit_regions,
)
from shapeopt.cad.fitting.refinement import fit_chain
from shapeopt.cad.flattening import MAX_ANGLE_STEP, flatten_bulge
from shapeopt.cad.topology.joining import get_segments
from shapeopt.errors import InputError
from shapeopt.geometry.marks import label_edges
from shapeopt.geometry.shape import Shape
from shapeopt.units import parse_positive_length

MIN_TOLERANCE_FRACTION = 1e-5
"""The smallest tolerance, as a fraction of the shape's longer side."""
TOLERANCE_FACTORS = (1.0, 0.8, 0.5, 0.25, 0.1)
"""A curve that does not converge, or that collides with another, is fitted again more tightly."""
TARGET_SAMPLE_COUNT = 1000
MAX_TANGENT_TURN = np.radians(8)
_AS_COMPLEX = np.array([1, 1j])


@dataclass(frozen=True, kw_only=True)
class ArcFit:
    """A shape that consists of lines and arcs.

    Attributes:
        shape: The fitted shape. Each arc is a run of evenly spaced vertices, which the writers
            recognise, so the geometry that is scored is the geometry that is exported.
        line_count: Number of straight lines.
        arc_count: Number of arcs, in which a circle counts once.
        deviation: Hausdorff distance between the fitted and the original outlines.
    """

    shape: Shape
    line_count: int
    arc_count: int
    deviation: float


def fit_lines_and_arcs(shape: Shape, tolerance: str | float) -> ArcFit:
    """Approximate every outline by few lines and arcs, which are tangent except at corners.

    Straight edges stay straight, marked edges stay exact, and the numbers of regions and holes
    do not change.

    Args:
        shape: The shape to fit.
        tolerance: Largest distance between the old and the new outline: a number in the shape's
            units, or a string such as `"0.1mm"`.

    Returns:
        The fitted shape, with its curve counts and its deviation in the shape's units.

    Raises:
        InputError: The shape is empty, or `tolerance` is under 1/100,000 of its size.
    """
    if shape.is_empty:
        raise InputError("cannot fit lines and arcs to an empty shape")
    limit = parse_positive_length("arc_tolerance", tolerance, shape.units)
    min_limit = MIN_TOLERANCE_FRACTION * float(
        np.ptp(np.reshape(shape.bounds, (2, 2)), axis=0).max()
    )
    if limit < min_limit:
        raise InputError(
            f"`arc_tolerance` must be at least {min_limit:.3g} for this shape, not {tolerance}"
        )
    export_tolerance = compute_default_tolerance(shape)
    originals, region_indices = shapely.get_rings(
        shapely.get_parts(shape.polygons), return_index=True
    )
    rings = originals.copy()
    deviations = np.zeros(len(rings))
    attempts = np.zeros(len(rings), int)
    pending, copies = np.arange(len(rings)), CongruentFits(limit, shape.marks)
    while len(pending):
        for index in pending:
            rings[index], deviations[index] = originals[index], 0.0
            while attempts[index] < len(TOLERANCE_FACTORS):
                factor = TOLERANCE_FACTORS[attempts[index]]
                attempts[index] += 1
                ring = None if factor < 1 else copies.find_fit(originals[index])
                if ring is None:
                    ring = _fit_ring(originals[index], shape, factor * limit, export_tolerance)

                deviation = _measure_deviation(ring, originals[index], limit)
                if deviation <= limit and ring.is_simple and ring.is_ccw == originals[index].is_ccw:
                    rings[index], deviations[index] = ring, deviation
                    copies.add_fit(originals[index], ring)

                    break
        first, second = shapely.STRtree(rings).query(rings, "intersects")
        pending = np.unique(first[first != second])
        pending = pending[rings[pending] != originals[pending]]
    polygons = shapely.multipolygons(shapely.polygons(rings, indices=region_indices))
    if not polygons.is_valid:  # A hole smaller than the tolerance has ended up outside its shell.
        return fit_lines_and_arcs(shape, limit / 2)
    fitted = shape.replace_polygons(polygons)
    loops = [loop for region in fit_regions(fitted, export_tolerance, False) for loop in region]
    line_count = sum(not curve.bulge for loop in loops for curve in loop if isinstance(curve, Arc))
    arc_count = sum(len(loop) - bool(find_circle(loop)) for loop in loops) - line_count
    return ArcFit(
        shape=fitted, line_count=line_count, arc_count=arc_count, deviation=float(deviations.max())
    )


def _measure_deviation(
    first: shapely.LinearRing, second: shapely.LinearRing, tolerance: float
) -> float:
    if first is second:
        return 0.0
    deviation, spacing = 0.0, max(tolerance / 2, first.length / (4 * TARGET_SAMPLE_COUNT))
    for source, target in ((first, second), (second, first)):
        points = shapely.points(shapely.get_coordinates(source.segmentize(spacing)))
        tree = shapely.STRtree(shapely.linestrings(get_segments(np.array([target]))))
        distances = tree.query_nearest(points, return_distance=True, all_matches=False)[1]
        deviation = max(deviation, float(distances.max()))
    return deviation


def _fit_ring(
    ring: shapely.LinearRing, shape: Shape, tolerance: float, export_tolerance: float
) -> shapely.LinearRing:
    """Return the fitted ring, or `ring` itself if that has no more curves than the fit."""
    vertices, layers = label_edges(
        shapely.remove_repeated_points(ring, 1e-6 * tolerance), shape.marks
    )
    existing_count = len(fit_loop(vertices, layers, export_tolerance, uses_splines=False))
    if existing_count <= 3 or all(layers):
        return ring
    # A hole or a wall that is thinner than the tolerance would vanish.
    tolerance = min(tolerance, shapely.Polygon(ring).area / ring.length / 2)
    max_sagitta = min(tolerance / 25, export_tolerance / 2)
    points, is_marked = _remove_collinear_vertices(
        vertices @ _AS_COMPLEX, np.array(layers) != "", tolerance
    )
    edges = np.roll(points, -1) - points
    turns = np.abs(np.angle(edges * np.roll(edges, 1).conj()))
    is_straight = _find_straight_edges(np.abs(edges) / tolerance, turns) & ~is_marked
    may_be_circle = not is_marked.any() and not is_straight.any()
    if may_be_circle and (circle := _fit_circle(ring, tolerance, max_sagitta)) is not None:
        return circle
    is_anchor = (is_marked != np.roll(is_marked, 1)) | _find_exact_corners(
        np.abs(edges) / tolerance, turns, is_straight
    )
    anchors = np.flatnonzero(is_anchor).tolist()
    parts = []
    for first, last in pairwise(
        [*anchors, anchors[0] + len(points)] if anchors else [0, len(points)]
    ):
        indices = np.arange(first, last + 1) % len(points)
        if is_marked[first] or last - first == 1:
            parts.append(points[indices[:-1]])
            continue
        start, end = (
            float(np.angle(edges[edge]))
            if is_marked[edge] and turns[vertex] < MAX_TANGENT_TURN
            else None
            for vertex, edge in ((first, first - 1), (indices[-1], indices[-1]))
        )
        headings = (start, end) if anchors else None
        parts.append(
            _fit_run(points[indices], is_straight[indices[:-1]], headings, tolerance, max_sagitta)
        )
    points = np.concatenate(parts)
    if len(points) < 3:
        return ring
    fitted = shapely.LinearRing(np.column_stack([points.real, points.imag]))
    count = len(fit_loop(*label_edges(fitted, shape.marks), export_tolerance, uses_splines=False))
    return fitted if count < existing_count else ring


def _remove_collinear_vertices(
    points: ComplexArray, is_marked: BoolArray, tolerance: float
) -> tuple[ComplexArray, BoolArray]:
    edges = np.roll(points, -1) - points
    turns = np.abs(np.angle(edges * np.roll(edges, 1).conj()))
    is_kept = (turns * np.abs(edges).sum() > 0.01 * tolerance) | is_marked | np.roll(is_marked, 1)
    return points[is_kept], is_marked[is_kept]


def _find_straight_edges(lengths: FloatArray, turns: FloatArray) -> BoolArray:
    """Return which edges were drawn straight, and do not approximate a curve.

    `lengths` are in multiples of the tolerance, and `turns` are the angles before the edges.
    """
    backwards = _find_straight_ends(lengths[::-1], np.roll(turns[::-1], 1))[::-1]
    return np.asarray(_find_straight_ends(lengths, turns) & backwards)


def _find_straight_ends(lengths: FloatArray, turns: FloatArray) -> BoolArray:
    """Return which edges end in a corner, or before a curve whose edges are far shorter."""
    next_lengths, end_turns = np.roll(lengths, -1), np.roll(turns, -1)
    is_corner = (end_turns > CORNER_ANGLE) | (np.minimum(lengths, next_lengths) * end_turns > 12)
    is_longer = (lengths > 4 * next_lengths) & (lengths > 20)
    # An offset polyline alternates long edges and tiny joins, so all nearby edges count.
    repeated = np.tile(lengths, 2)
    stations, headings = repeated.cumsum(), np.tile(turns, 2).cumsum()
    for index in np.flatnonzero(is_longer & ~is_corner):
        stop = min(
            np.searchsorted(stations, stations[index] + lengths[index]) + 1,
            np.searchsorted(headings, headings[index] + MAX_TANGENT_TURN, side="right"),
        )
        is_longer[index] = lengths[index] > 4 * repeated[index + 1 : stop].max(initial=0)
    return np.asarray((is_corner & (lengths > 4)) | is_longer)


def _find_exact_corners(
    lengths: FloatArray, turns: FloatArray, is_straight: BoolArray
) -> BoolArray:
    """Return which vertices were drawn as corners; `lengths` are multiples of the tolerance."""
    shorter, follows_straight = np.minimum(lengths, np.roll(lengths, 1)), np.roll(is_straight, 1)
    is_corner = (turns > CORNER_ANGLE) & (shorter > 4)
    is_corner |= is_straight & follows_straight & (shorter * turns > 4)
    return np.asarray(is_corner | ((is_straight | follows_straight) & (turns > MAX_TANGENT_TURN)))


def _fit_circle(
    ring: shapely.LinearRing, tolerance: float, max_sagitta: float
) -> shapely.LinearRing | None:
    points = shapely.get_coordinates(ring.segmentize(ring.length / 200)) @ _AS_COMPLEX
    centre = complex(*shapely.Polygon(ring).centroid.coords[0])
    radius = math.sqrt(shapely.Polygon(ring).area / math.pi)
    if np.abs(np.abs(points - centre) - radius).max() > 0.9 * tolerance:
        return None
    count = 4 * _count_arc_edges(math.pi / 2, radius, max_sagitta)
    points = centre + radius * np.exp(
        (1j if ring.is_ccw else -1j) * np.arange(count) * math.tau / count
    )
    return shapely.LinearRing(np.column_stack([points.real, points.imag]))


def _count_arc_edges(sweep: float, radius: float, max_sagitta: float) -> int:
    step = min(MAX_ANGLE_STEP, math.sqrt(8 * max_sagitta / radius))
    return max(math.ceil(abs(sweep) / step), MIN_ARC_EDGES)


def _fit_run(
    points: ComplexArray,
    is_straight: BoolArray,
    end_headings: tuple[float | None, float | None] | None,
    tolerance: float,
    max_sagitta: float,
) -> ComplexArray:
    """Return the flattened fit of a polyline, without its last point."""
    lengths = np.abs(np.diff(points))
    spacing = max(min(tolerance, lengths.sum() / 50), lengths.sum() / TARGET_SAMPLE_COUNT)
    counts = np.maximum(np.ceil(lengths / spacing), 1 + 3 * is_straight).astype(int)
    positions = np.append(0, np.repeat(1 / counts, counts).cumsum())
    samples = np.interp(positions, np.arange(len(points)), points - points[0])
    samples[-1] = points[-1] - points[0]
    with np.errstate(all="ignore"):
        chain = fit_chain(samples / tolerance, np.repeat(is_straight, counts), end_headings)
    joints = points[0] + tolerance * chain.joints
    parts = []
    for (start, end), angle in zip(pairwise(joints.tolist()), chain.half_angles, strict=True):
        if abs(angle) < 1e-5:
            parts.append(np.array([start]))
        else:
            radius = abs(end - start) / (2 * abs(math.sin(angle)))
            edge_count = _count_arc_edges(2 * angle, radius, max_sagitta)
            parts.append(
                flatten_bulge(start, end, math.tan(angle / 2), edge_count)[:-1] @ _AS_COMPLEX
            )
    return np.concatenate(parts)
