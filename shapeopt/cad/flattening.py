"""Approximates arcs, Bezier curves and B-splines by polylines."""

import math

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits

FLATNESS = 1e-4
"""Maximum distance of an edge from its curve, as a fraction of the curve's size."""
MAX_ANGLE_STEP = math.radians(1.5)
MAX_SPLINE_REFINEMENTS = 12


def sample_arc_angles(start: float, sweep: float) -> FloatArray:
    """Return evenly spaced angles from `start` to `start + sweep` inclusive, in radians."""
    turn = abs(sweep)
    step_count = max(turn / MAX_ANGLE_STEP, math.sqrt(turn / (8 * FLATNESS)), 1)
    return np.linspace(start, start + sweep, math.ceil(step_count - 1e-9) + 1)


def flatten_bulge(
    start: complex, end: complex, bulge: float, edge_count: int | None = None
) -> FloatArray:
    """Flatten the arc between two points that turns left by 4 atan(`bulge`).

    Args:
        start: First point.
        end: Last point.
        bulge: The DXF bulge, which must not be zero.
        edge_count: Number of edges; by default as many as `FLATNESS` requires.

    Returns:
        (n, 2) evenly spaced points.
    """
    sweep = 4 * math.atan(bulge)
    angles = np.linspace(0, sweep, edge_count + 1) if edge_count else sample_arc_angles(0.0, sweep)
    points = start + (end - start) * (np.expm1(1j * angles) / np.expm1(1j * sweep))
    points[-1] = end
    return np.column_stack([points.real, points.imag])


def flatten_bezier(control_points: FloatArray) -> FloatArray:
    """Return (n, 2) points along the Bezier curve with (degree + 1, 2) `control_points`."""
    degree = len(control_points) - 1
    size = float(np.hypot(*np.ptp(control_points, axis=0))) or 1.0
    second_differences = np.hypot(*np.diff(control_points, 2, axis=0).T)
    max_acceleration = degree * (degree - 1) * second_differences.max()
    # Wang's bound on the number of edges, for half of FLATNESS.
    edge_count = math.ceil(math.sqrt(max_acceleration / (4 * FLATNESS * size)))
    t = np.linspace(0, 1, max(edge_count, 1) + 1)[:, None]
    basis = [math.comb(degree, k) * t**k * (1 - t) ** (degree - k) for k in range(degree + 1)]
    points: FloatArray = np.hstack(basis) @ control_points
    return points


def flatten_nurbs(
    control_points: FloatArray, weights: FloatArray, knots: FloatArray, degree: int
) -> FloatArray:
    """Flatten a rational B-spline over its domain, `knots[degree]` to `knots[-degree - 1]`.

    Args:
        control_points: (n, 3) control points.
        weights: (n,) positive weights.
        knots: (n + degree + 1,) non-decreasing knots, clamped or not.
        degree: Polynomial degree.

    Returns:
        (m, 3) points.
    """
    from scipy.interpolate import BSpline

    origin = control_points[0]
    homogeneous = np.column_stack([(control_points - origin) * weights[:, None], weights])
    spline = BSpline(knots, homogeneous, degree)

    def evaluate_points(parameters: FloatArray) -> FloatArray:
        values = spline(parameters)
        return np.asarray(values[:, :3] / values[:, 3:])

    breaks = np.unique(knots[degree:-degree])
    steps_per_span = 1 if degree == 1 else degree + 1
    positions = np.arange(steps_per_span * (len(breaks) - 1) + 1) / steps_per_span
    parameters = np.interp(positions, np.arange(len(breaks)), breaks)
    # If the last span is empty, the curve's end is the limit from the left.
    if knots[-degree - 2] == knots[-degree - 1]:
        parameters[-1] = np.nextafter(parameters[-1], -np.inf)
    points = evaluate_points(parameters)
    # A spline is often a whole thin-walled outline, whose area needs a tenth of FLATNESS.
    tolerance = FLATNESS * np.linalg.norm(np.ptp(points, axis=0)) / 10
    for _ in range(MAX_SPLINE_REFINEMENTS if degree > 1 else 0):
        middles = (parameters[:-1] + parameters[1:]) / 2
        middle_points, chords = evaluate_points(middles), np.diff(points, axis=0)
        offsets = np.linalg.norm(np.cross(middle_points - points[:-1], chords), axis=1)
        coarse = np.flatnonzero(offsets > tolerance * np.linalg.norm(chords, axis=1))
        if not len(coarse):
            break
        limits.enforce_limit(len(points) + len(coarse), limits.MAX_POINTS, "points")
        parameters = np.insert(parameters, coarse + 1, middles[coarse])
        points = np.insert(points, coarse + 1, middle_points[coarse], axis=0)
    return np.asarray(points + origin)
