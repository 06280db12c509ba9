"""Recovers the lines and arcs in a shape's polygons, and fits splines to the rest."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import shapely

from shapeopt.arrays import BoolArray, FloatArray, IntArray
from shapeopt.cad.curves import Arc, Loop
from shapeopt.cad.fitting.splines import fit_spline
from shapeopt.geometry.marks import label_edges
from shapeopt.geometry.shape import Shape

CORNER_ANGLE = np.radians(30)
"""A sharper turn is a corner, however short its edges."""
MIN_ARC_EDGES = 4
MIN_SPLINE_EDGES = 5


def compute_default_tolerance(shape: Shape) -> float:
    """Return 1/5000 of the longer side, or 1/100 of the mean wall thickness if that is less."""
    x0, y0, x1, y1 = shape.bounds
    return float(min(2e-4 * max(x1 - x0, y1 - y0), 0.01 * 2 * shape.area / shape.polygons.length))


def fit_regions(shape: Shape, tolerance: float, uses_splines: bool = True) -> list[list[Loop]]:
    """Convert each region to its outer loop and its holes.

    Evenly spaced vertices on a circle become that arc. Marked edges never become splines.

    Args:
        shape: The polygons.
        tolerance: Largest distance of a curve from the polygons, in the shape's units.
        uses_splines: If false, edges that are on no arc stay lines.

    Returns:
        The loops of each region.
    """
    return [
        [
            fit_loop(*label_edges(ring, shape.marks), tolerance, uses_splines)
            for ring in shapely.remove_repeated_points(shapely.get_rings(region), tolerance * 1e-3)
        ]
        for region in shape.polygons.geoms
    ]


def fit_loop(points: FloatArray, layers: list[str], tolerance: float, uses_splines: bool) -> Loop:
    """Convert a ring of (n, 2) vertices; `layers` name the n edges that leave them."""
    names = np.array(layers)
    edges = (np.roll(points, -1, axis=0) - points) @ np.array([1, 1j])
    lengths, turns = np.abs(edges), np.angle(edges * np.roll(edges, 1).conj())
    previous_lengths = np.roll(lengths, 1)
    # A smooth curve through the vertices deviates from an edge by about length * turn / 8.
    is_corner = np.minimum(lengths, previous_lengths) * np.abs(turns) > 8 * tolerance
    is_corner |= np.abs(turns) > CORNER_ANGLE
    is_corner &= (names == "") | (np.abs(turns) > CORNER_ANGLE / 10)
    is_fixed = is_corner | (names != np.roll(names, 1))
    arc_labels = _label_arcs(lengths, turns, is_fixed)
    is_collinear = (np.abs(turns) < 1e-9) & ~is_fixed
    # A straight edge between two curves is far longer than their edges.
    is_straight = lengths > 6 * np.maximum(previous_lengths, np.roll(lengths, -1))
    is_straight &= lengths > 50 * tolerance
    is_break = is_fixed | (arc_labels != np.roll(arc_labels, 1))
    is_break |= (is_straight | np.roll(is_straight, 1)) & ~is_collinear
    starts = np.flatnonzero(is_break) if is_break.any() else np.array([0])
    tangents = edges / lengths * previous_lengths + np.roll(edges / lengths, 1) * lengths
    loop: Loop = []
    for first, last in pairwise([*starts.tolist(), int(starts[0]) + len(points)]):
        if last - first == 1:
            loop.append(Arc(points[first], points[last % len(points)], 0.0, layers[first]))
            continue
        indices = np.arange(first, last + 1) % len(points)
        run, layer = points[indices], layers[first]
        if arc_labels[first]:
            loop += _make_arcs(run, turns[indices[1]], layer)
            continue
        is_kept = ~is_collinear[indices]
        is_kept[[0, -1]] = True
        spline = None
        if uses_splines and not layer and is_kept.sum() > MIN_SPLINE_EDGES:
            start, end = (None if is_corner[k] else complex(tangents[k]) for k in indices[[0, -1]])
            spline = fit_spline(run, start, end, tolerance)
        loop += [spline] if spline else [Arc(a, b, 0.0, layer) for a, b in pairwise(run[is_kept])]
    return loop


def _label_arcs(lengths: FloatArray, turns: FloatArray, is_fixed: BoolArray) -> IntArray:
    """Return for each edge 0, or the label of its run of equal edges with equal turns between."""
    is_even = np.isclose(lengths, np.roll(lengths, 1), rtol=1e-6, atol=0) & ~is_fixed
    is_even &= np.abs(turns) > 1e-7
    is_steady = is_even & np.roll(is_even, 1)
    is_steady &= np.isclose(turns, np.roll(turns, 1), rtol=1e-5, atol=0)
    if is_steady.all():
        return np.ones(len(turns), int)
    shift = int(np.argmin(is_steady))
    transitions = np.flatnonzero(np.diff(np.roll(is_steady, -shift), append=False))
    labels = np.zeros(len(turns), int)
    for label, (rise, fall) in enumerate(transitions.reshape(-1, 2), 1):
        edges = (np.arange(rise - 1, fall + 1) + shift) % len(turns)
        if len(edges) >= MIN_ARC_EDGES:
            labels[edges] = label
    return labels


def _make_arcs(points: FloatArray, step: float, layer: str) -> Iterator[Arc]:
    """Yield the arc through evenly spaced points, in two halves if it exceeds 270 degrees."""
    sweep = step * (len(points) - 1)
    if (points[0] == points[-1]).all():
        opposite = 2 * points[:-1].mean(axis=0) - points[0]
        yield Arc(points[0], opposite, float(np.sign(step)), layer)
        yield Arc(opposite, points[0], float(np.sign(step)), layer)
    elif abs(sweep) > 1.5 * np.pi:
        yield from _make_arcs(points[: len(points) // 2 + 1], step, layer)
        yield from _make_arcs(points[len(points) // 2 :], step, layer)
    else:
        yield Arc(points[0], points[-1], float(np.tan(sweep / 4)), layer)
