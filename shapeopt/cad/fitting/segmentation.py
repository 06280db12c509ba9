"""Divides a sampled curve into the cheapest sequence of lines and arcs, by dynamic programming.

The pieces are fitted independently here; `tangent_chain` then makes them meet tangentially.
Points are complex numbers, and lengths are in multiples of the tolerance.
"""

from typing import NamedTuple

import numpy as np

from shapeopt.arrays import BoolArray, ComplexArray, FloatArray, IntArray

LINE_COST, ARC_COST = 1.0, 1.3
MAX_LINE_RMS, MAX_ARC_RMS = 0.5, 0.4
ERROR_COST = 0.5
"""Cost of a piece's mean squared error. It decides between segmentations of equal count."""
MAX_ARC_SWEEP = np.radians(230)
SEARCH_MARGIN = 12
"""How many candidates before the previous end's earliest feasible start are still tried."""


class Segmentation(NamedTuple):
    """The m + 1 sample indices at which m pieces meet, and which of the pieces are lines."""

    breaks: IntArray
    is_line: BoolArray


def segment_samples(
    points: ComplexArray, candidates: IntArray, is_straight: BoolArray
) -> Segmentation:
    """Find the cheapest pieces that approximate an open sequence of samples.

    Args:
        points: (n,) samples.
        candidates: Increasing indices at which pieces may meet, including 0 and n - 1.
        is_straight: (n - 1,) flags of the edges that no arc may replace.

    Returns:
        The segmentation.
    """
    steps = np.abs(np.diff(points))
    stations, straight_counts = np.append(0, steps.cumsum()), np.append(0, is_straight.cumsum())
    weights = (np.append(steps, 0) + np.append(0, steps)) / 2
    costs = np.zeros(len(candidates))
    previous, is_line = np.zeros(len(candidates), int), np.ones(len(candidates), bool)
    first = 0
    for last in range(1, len(candidates)):
        starts, stop = candidates[first:last], candidates[last]
        window = slice(starts[0], stop + 1)
        line_error, arc_error, radii = _fit_suffixes(
            points[window] - points[stop], weights[window], starts - starts[0]
        )
        line_costs = np.where(
            line_error < MAX_LINE_RMS**2, LINE_COST + ERROR_COST * line_error, np.inf
        )
        line_costs[-1] = min(line_costs[-1], 2 * ARC_COST)
        is_arc = (arc_error < MAX_ARC_RMS**2) & (straight_counts[starts] == straight_counts[stop])
        lengths = stations[stop] - stations[starts]
        is_arc &= (lengths < MAX_ARC_SWEEP * radii) & (stop - starts > 2)
        piece_costs = np.minimum(
            line_costs, np.where(is_arc, ARC_COST + ERROR_COST * arc_error, np.inf)
        )
        best = int(np.argmin(costs[first:last] + piece_costs))
        costs[last], previous[last] = costs[first + best] + piece_costs[best], first + best
        is_line[last] = line_costs[best] == piece_costs[best]
        first = max(first + int(np.isfinite(piece_costs).argmax()) - SEARCH_MARGIN, 0)
    path = [len(candidates) - 1]
    while path[-1]:
        path.append(int(previous[path[-1]]))
    path.reverse()
    return Segmentation(candidates[path], is_line[path[1:]])


def _fit_suffixes(
    points: ComplexArray, weights: FloatArray, starts: IntArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Fit a line and a circle (Kasa's method) to `points[start:]` for each start.

    Returns:
        The mean squared distances from the line and from the circle, and the circle's radius.
    """
    x, y = points.real, points.imag
    r = x * x + y * y
    terms = weights * np.array([np.ones(len(x)), x, y, r, x * x, x * y, y * y, x * r, y * r, r * r])
    sums = terms[:, ::-1].cumsum(axis=1)[:, len(x) - 1 - starts]
    x, y, r, xx, xy, yy, xr, yr, rr = sums[1:] / sums[0]
    xx, xy, yy, xr, yr, rr = xx - x * x, xy - x * y, yy - y * y, xr - x * r, yr - y * r, rr - r * r
    line_error = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    with np.errstate(divide="ignore", invalid="ignore"):
        determinant = xx * yy - xy * xy
        a, b = (xr * yy - yr * xy) / determinant, (yr * xx - xr * xy) / determinant
        squared_radius = (a / 2 - x) ** 2 + (b / 2 - y) ** 2 + xx + yy
        arc_error = np.abs(rr - a * xr - b * yr) / (4 * squared_radius)
    # The end point, which is the origin here, must also be near the circle and the line.
    end_error = np.abs(np.hypot(a, b) / 2 - np.sqrt(squared_radius))
    arc_error = np.where(end_error < 1, arc_error, np.inf)
    normal_angle = np.arctan2(2 * xy, xx - yy) / 2 + np.pi / 2
    for end in (0, points[starts]):
        offset = ((x + 1j * y - end) * np.exp(-1j * normal_angle)).real
        line_error = np.where(np.abs(offset) < 1.3, line_error, np.inf)
    return line_error, arc_error, np.sqrt(squared_radius)
