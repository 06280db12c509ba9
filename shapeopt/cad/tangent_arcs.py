"""Chains of tangent circular arcs, as sheet is rolled, and their least-squares fit to a line."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import shapely
from scipy.optimize import least_squares

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.cad.curves import Arc

MAX_ARC_COUNT = 40
SAMPLE_COUNT = 161
BREAKPOINT_STRIDE = 4
"""The initial breakpoints of a fit lie on every so many samples."""
DIFFERENCE_STEP = 1e-7
STRAIGHT_SWEEP = math.radians(0.5)
"""An arc with a smaller sweep becomes a straight segment."""
MAX_BULGE_SWEEP = 1.5 * math.pi
"""A longer arc is split for export, because a bulge diverges towards a full circle."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ArcChain:
    """A planar curve of circular arcs and straight segments with a continuous tangent.

    Attributes:
        start: The first point, as x + iy.
        distances: (n + 1,) arc length at the ends of the n segments, starting with 0.
        headings: (n + 1,) tangent direction there, in radians, unwrapped.
    """

    start: complex
    distances: FloatArray
    headings: FloatArray

    @property
    def length(self) -> float:
        """The total arc length."""
        return float(self.distances[-1])

    @property
    def radii(self) -> FloatArray:
        """(n,) radius of each segment; infinite for a straight one."""
        with np.errstate(divide="ignore"):
            return np.diff(self.distances) / np.abs(np.diff(self.headings))

    def compute_points(self, distances: FloatArray) -> ComplexArray:
        """Return the points x + iy at the given arc lengths."""
        chords = _compute_chords(np.diff(self.distances), self.headings[:-1], self.headings[1:])
        joints = self.start + np.append(0, chords.cumsum())
        index = np.searchsorted(self.distances[1:-1], distances)
        headings = np.interp(distances, self.distances, self.headings)
        remainder = distances - self.distances[index]
        return np.asarray(
            joints[index] + _compute_chords(remainder, self.headings[index], headings)
        )

    def to_polyline(self, tolerance: float) -> FloatArray:
        """Return (m, 2) points whose polyline is within `tolerance` of the chain."""
        lengths, sweeps = np.diff(self.distances), np.abs(np.diff(self.headings))
        counts = np.ceil(np.sqrt(lengths * sweeps / (8 * tolerance)))
        points = self.compute_points(self._subdivide_segments(counts))
        return np.column_stack([points.real, points.imag])

    def to_arcs(self) -> list[Arc]:
        """Return the segments as arcs with bulges."""
        counts = np.ceil(np.abs(np.diff(self.headings)) / MAX_BULGE_SWEEP)
        distances = self._subdivide_segments(counts)
        points = self.compute_points(distances)
        joints = np.column_stack([points.real, points.imag])
        bulges = np.tan(np.diff(np.interp(distances, self.distances, self.headings)) / 4).tolist()
        return [Arc(a, b, bulge) for (a, b), bulge in zip(pairwise(joints), bulges, strict=True)]

    def build_strip(self, width: float) -> list[Arc]:
        """Return the counter-clockwise outline of a square-ended strip centred on the chain."""
        right, left = self.offset_left(-width / 2), self.offset_left(width / 2).reverse_direction()
        outward, inward = right.to_arcs(), left.to_arcs()
        far_end, near_end = (
            Arc(outward[-1].end, inward[0].start),
            Arc(inward[-1].end, outward[0].start),
        )
        return [*outward, far_end, *inward, near_end]

    def extract_range(self, first: float, last: float) -> Self:
        """Return the part between the arc lengths `first` and `last`."""
        margin = 1e-6 * self.length
        inner = self.distances[(self.distances > first + margin) & (self.distances < last - margin)]
        distances = np.concatenate([[first], inner, [last]])
        return replace(
            self,
            start=complex(self.compute_points(distances)[0]),
            distances=distances - first,
            headings=np.interp(distances, self.distances, self.headings),
        )

    def offset_left(self, distance: float) -> Self:
        """Return the parallel curve at `distance` to the left."""
        return replace(
            self,
            start=self.start + distance * 1j * np.exp(1j * self.headings[0]),
            distances=self.distances - distance * (self.headings - self.headings[0]),
        )

    def reverse_direction(self) -> Self:
        """Return the same curve, traversed from its end to its start."""
        return replace(
            self,
            start=complex(self.compute_points(self.distances)[-1]),
            distances=self.length - self.distances[::-1],
            headings=self.headings[::-1] + np.pi,
        )

    def transform_about_origin(self, *, angle: float = 0.0, scale: float = 1.0) -> Self:
        """Return the chain rotated counter-clockwise by `angle` radians, and scaled."""
        return replace(
            self,
            start=self.start * scale * np.exp(1j * angle),
            distances=self.distances * scale,
            headings=self.headings + angle,
        )

    def _subdivide_segments(self, counts: FloatArray) -> FloatArray:
        """Return arc lengths that split each segment into its count of equal parts, at least 1."""
        parts = zip(pairwise(self.distances), counts.clip(1).astype(int), strict=True)
        starts = [np.linspace(a, b, count, endpoint=False) for (a, b), count in parts]
        return np.append(np.concatenate(starts), self.length)


def fit_tangent_arcs(
    line: FloatArray,
    tolerance: float,
    *,
    min_radius: float = 0.0,
    max_arc_count: int = MAX_ARC_COUNT,
) -> ArcChain:
    """Fit a line with the smallest number of tangent arcs that reaches a tolerance.

    The heading of a chain is piecewise linear in arc length. Dynamic programming on the line's
    heading gives the initial breakpoints, and nonlinear least squares on its points refines them.

    Args:
        line: (n, 2) points.
        tolerance: Target for the maximum distance from the line, in its units.
        min_radius: Lower bound on every radius, in the same units.
        max_arc_count: Upper bound on the number of segments.

    Returns:
        The first chain within `tolerance`, or else the closest one. It has the line's length.
    """
    points = line @ np.array([1, 1j])
    distances = np.append(0, np.abs(np.diff(points)).cumsum())
    length, fractions = float(distances[-1]), np.linspace(0, 1, SAMPLE_COUNT)
    target = np.interp(fractions, distances / length, points) / length
    headings, midpoints = np.unwrap(np.angle(np.diff(target))), (fractions[:-1] + fractions[1:]) / 2
    costs = _compute_segment_costs(midpoints, headings)
    max_curvature = length / min_radius if min_radius else np.inf
    reference, fits = shapely.LineString(line).simplify(tolerance / 10), []
    for arc_count in range(1, min(max_arc_count, len(costs) - 1) + 1):
        breakpoints = _find_breakpoints(costs, arc_count) / (len(costs) - 1)
        basis = [np.interp(midpoints, breakpoints, row) for row in np.eye(arc_count + 1)]
        initial = ArcChain(
            start=complex(target[0]),
            distances=breakpoints,
            headings=np.linalg.lstsq(np.transpose(basis), headings)[0],
        )
        chain = _refine_chain(initial, fractions, target, max_curvature)
        sweeps = np.diff(chain.headings)
        sweeps[np.abs(sweeps) < min(STRAIGHT_SWEEP, tolerance / length / 4)] = 0
        chain = replace(chain, headings=chain.headings[0] + np.append(0, sweeps.cumsum()))
        chain = chain.transform_about_origin(scale=length)
        fitted = chain.compute_points(fractions * length)
        error = shapely.distance(reference, shapely.points(fitted.real, fitted.imag)).max()
        fits.append((error, chain))
        if error <= tolerance:
            break
    return min(fits, key=lambda fit: fit[0])[1]


def _compute_chords(lengths: FloatArray, first: FloatArray, last: FloatArray) -> ComplexArray:
    """Return the chord vectors of arcs with the given lengths and end headings."""
    return np.asarray(
        lengths * np.sinc((last - first) / (2 * np.pi)) * np.exp(0.5j * (first + last))
    )


def _compute_segment_costs(x: FloatArray, y: FloatArray) -> FloatArray:
    """Return [i, j]: the squared residual of a line fitted between breakpoint candidates i < j."""
    terms = np.array([np.ones_like(x), x, y, x * x, x * y, y * y])
    sums = np.pad(terms.cumsum(axis=1), ((0, 0), (1, 0)))[:, ::BREAKPOINT_STRIDE]
    n, sx, sy, sxx, sxy, syy = sums[:, None, :] - sums[:, :, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        residuals = syy - sy**2 / n - (sxy - sx * sy / n) ** 2 / (sxx - sx**2 / n)
    return np.where(n > 0, residuals, np.inf)


def _find_breakpoints(costs: FloatArray, segment_count: int) -> FloatArray:
    """Return the candidate indices, with both ends, of the segmentation with the lowest cost."""
    totals, predecessors = costs[0], []
    for _ in range(segment_count - 1):
        extended = totals[:, None] + costs
        predecessors.append(extended.argmin(axis=0))
        totals = extended.min(axis=0)
    indices = [len(costs) - 1]
    for predecessor in reversed(predecessors):
        indices.append(int(predecessor[indices[-1]]))
    return np.array([0, *indices[::-1]], float)


def _refine_chain(
    chain: ArcChain, fractions: FloatArray, target: ComplexArray, max_curvature: float
) -> ArcChain:
    """Return the unit-length chain with as many arcs that is closest to `target`."""
    heading_count, min_length = len(chain.headings), 0.5 / SAMPLE_COUNT
    steps = np.diff(fractions)

    def unpack_segments(parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the (b, n) lengths and sweeps of (b, m) parameter vectors."""
        weights = np.ones((len(parameters), heading_count - 1))
        weights[:, 1:] = np.exp(parameters[:, 2 + heading_count :].clip(-20, 20))
        normalised = weights / weights.sum(axis=1, keepdims=True)
        lengths = min_length + normalised * (1 - min_length * (heading_count - 1))
        limits = max_curvature * lengths
        return lengths, np.diff(parameters[:, 2 : 2 + heading_count]).clip(-limits, limits)

    def compute_residuals(parameters: FloatArray) -> FloatArray:
        """Return (b, 2 * samples) errors, with one arc between each two samples."""
        lengths, sweeps = (values[:, :, None] for values in unpack_segments(parameters))
        covered = ((fractions - lengths.cumsum(axis=1)) / lengths + 1).clip(0, 1)
        headings = parameters[:, 2:3] + (sweeps * covered).sum(axis=1)
        errors = (parameters[:, :1] + 1j * parameters[:, 1:2]) - target
        errors[:, 1:] += _compute_chords(steps, headings[:, :-1], headings[:, 1:]).cumsum(axis=1)
        return errors.view(float)

    def compute_jacobian(parameters: FloatArray) -> FloatArray:
        """Return forward differences, from one batch of perturbed vectors."""
        offsets = DIFFERENCE_STEP * np.eye(len(parameters) + 1, len(parameters), k=-1)
        residuals = compute_residuals(parameters + offsets)
        return np.asarray((residuals[1:] - residuals[0]).T / DIFFERENCE_STEP)

    logarithms = np.log(np.diff(chain.distances) - min_length)
    initial = [chain.start.real, chain.start.imag, *chain.headings, *logarithms[1:] - logarithms[0]]
    solution = least_squares(
        lambda parameters: compute_residuals(parameters[None])[0],
        initial,
        compute_jacobian,
        ftol=1e-3,
        gtol=None,
        max_nfev=25,
    ).x
    (lengths,), (sweeps,) = unpack_segments(solution[None])
    return ArcChain(
        start=complex(*solution[:2]),
        distances=np.append(0, lengths.cumsum()),
        headings=solution[2] + np.append(0, sweeps.cumsum()),
    )
