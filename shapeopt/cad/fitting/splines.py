"""Fits a cubic B-spline to a polyline."""

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.cad.curves import Spline

GAUSS_NODES = (0.211325, 0.788675)
SAMPLES_PER_SPAN = 8
MIN_SPAN_FRACTION = 1e-7


def fit_spline(
    points: FloatArray, start_tangent: complex | None, end_tangent: complex | None, tolerance: float
) -> Spline | None:
    """Fit a least-squares spline that has the polyline's ends.

    Knots are inserted until the two curves are within `tolerance` at equal parameters, which
    bounds their distance in both directions.

    Args:
        points: (n, 2) vertices.
        start_tangent: Direction at the first point, or None if it is free.
        end_tangent: Direction at the last point, or None if it is free.
        tolerance: Largest distance from the polyline.

    Returns:
        The spline, or None if the polyline is too rough for a spline to be the simpler curve.
    """
    from scipy.interpolate import BSpline, make_lsq_spline

    stations = np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T)))

    def interpolate_points(parameters: FloatArray) -> FloatArray:
        return np.column_stack([np.interp(parameters, stations, axis) for axis in points.T])

    breaks = np.linspace(0, stations[-1], 3)
    while len(breaks) <= 3 * len(points) and np.diff(breaks).min() > MIN_SPAN_FRACTION * breaks[-1]:
        positions = np.arange(SAMPLES_PER_SPAN * (len(breaks) - 1) + 1) / SAMPLES_PER_SPAN
        parameters = np.union1d(stations, np.interp(positions, np.arange(len(breaks)), breaks))
        knots = np.pad(breaks, 3, mode="edge")
        # Two Gauss nodes in each interval weight the polyline evenly, which preserves the area.
        widths = np.repeat(np.diff(parameters), 2)
        nodes = np.repeat(parameters[:-1], 2) + widths * np.tile(GAUSS_NODES, len(parameters) - 1)
        nodes, indices = np.unique(nodes, return_index=True)
        control_points = make_lsq_spline(
            nodes, interpolate_points(nodes), knots, w=np.sqrt(widths[indices]), method="norm-eq"
        ).c.copy()
        control_points[[0, -1]] = points[[0, -1]]
        for end, inner, tangent in ((0, 1, start_tangent), (-1, -2, end_tangent)):
            if tangent is not None:
                unit = np.array([tangent.real, tangent.imag]) / abs(tangent)
                handle = (control_points[inner] - control_points[end]) @ unit
                control_points[inner] = control_points[end] + unit * handle
        residuals = BSpline(knots, control_points, 3)(parameters) - interpolate_points(parameters)
        is_inaccurate = np.hypot(*residuals.T) > 0.9 * tolerance
        spans = np.unique(np.searchsorted(breaks[1:-1], parameters[is_inaccurate]))
        if not len(spans):
            return Spline(control_points, knots / stations[-1])
        breaks = np.sort(np.append(breaks, (breaks[spans] + breaks[spans + 1]) / 2))
    return None
