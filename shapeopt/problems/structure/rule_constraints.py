"""The design rules as linearised constraints on the motion of a blank's outline."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from shapeopt.arrays import BoolArray, ComplexArray, FloatArray
from shapeopt.geometry.curves import compute_turning_angles, to_complex, to_coordinates
from shapeopt.geometry.design_rules import CORNER_ANGLE, QUADRANT_SEGMENTS, DesignRules
from shapeopt.geometry.outline import find_nearest_points, get_edges
from shapeopt.geometry.shape import Shape
from shapeopt.problems.structure.outline_modes import OutlineModes

CLEARANCE = 2e-4  # Distance from the envelope and the solid region, as a fraction of the extent.
ACTIVE_DISTANCE = 150  # In clearances. A region that is further away is not linearised.
CORNER_RADIUS_RATIO = 3.0  # In inside radii. A tighter bend can fit between two samples.
WIDTH_MARGIN = 1.008  # Covers the error of measuring a width between samples.
RADIUS_MARGIN = 1.03
WALL_COSINE = -0.5  # The normals of a wall's two faces have a smaller dot product.
GAP_COSINE = -0.96  # The same for a slot, which the cutter must fit into.


class Constraints(NamedTuple):
    """The inequalities `jacobian @ amplitudes + offsets <= 0`, of shapes (m, n) and (m,)."""

    jacobian: FloatArray
    offsets: FloatArray


class RuleConstraints:
    """Linearises the envelope, solid region, wall, gap and inside radius. Offsets are lengths."""

    def __init__(self, rules: DesignRules) -> None:
        self._rules, radius = rules, rules.min_inside_radius
        self._clearance = CLEARANCE * rules.envelope.extent
        # Around the marks a blank extends beyond the envelope, with room for its fillets.
        limit = rules.envelope.polygons | rules.solid.polygons.buffer(radius / 4)
        closed = limit.buffer(1.5 * radius, quad_segs=QUADRANT_SEGMENTS).buffer(-1.5 * radius)
        self._limit = Shape.of(limit | (closed & rules.solid.polygons.buffer(4 * radius)))
        self._corners = [
            (_find_corners(region, side, CORNER_RADIUS_RATIO * radius), side)
            for region, side in ((self._limit, 1.0), (rules.solid, -1.0))
        ]
        shapely.prepare([self._limit.polygons, rules.solid.polygons])

    def linearise_rules(self, modes: OutlineModes) -> Constraints:
        """Return the constraints that are near their bound for the current outline."""
        wall, radius = self._rules.min_wall, self._rules.min_inside_radius
        rows = [
            self._build_region_rows(modes, self._limit, 1.0),
            self._build_region_rows(modes, self._rules.solid, -1.0),
            _build_width_rows(modes, modes.normals, 2 * radius, GAP_COSINE),
        ]
        rows += [self._build_corner_rows(modes, *corners) for corners in self._corners]
        if wall:
            rows.append(_build_width_rows(modes, -modes.normals, WIDTH_MARGIN * wall, WALL_COSINE))
        curvatures, jacobian = linearise_curvature(modes)
        is_near = curvatures < -0.3 / radius
        offsets = -curvatures[is_near] - 1 / (RADIUS_MARGIN * radius)
        rows.append(Constraints(-jacobian[is_near] * radius**2 / 4, offsets * radius**2 / 4))
        return Constraints(*map(np.concatenate, zip(*rows, strict=True)))

    def _build_corner_rows(
        self, modes: OutlineModes, corners: ComplexArray, side: float
    ) -> Constraints:
        """Keep a region's corners from crossing the outline between two samples."""
        starts, ends = modes.points, modes.points[modes.following]
        projections, edges = find_nearest_points(*map(to_coordinates, (corners, starts, ends)))
        chords, nearest = (ends - starts)[edges], to_complex(projections)
        is_near = np.abs(corners - nearest) < ACTIVE_DISTANCE * self._clearance
        fractions = np.abs((nearest - starts[edges]) / chords)[:, None]
        velocities = modes.velocities[edges] * (1 - fractions)
        velocities += modes.velocities[modes.following[edges]] * fractions
        units: ComplexArray = -1j * side * chords / np.abs(chords)
        offsets = ((nearest - corners) * units.conj()).real + self._clearance
        return Constraints(_project_vectors(velocities, units)[is_near], offsets[is_near])

    def _build_region_rows(self, modes: OutlineModes, region: Shape, side: float) -> Constraints:
        """Keep the samples inside `region` if `side` is 1, and outside it if `side` is -1."""
        points, (starts, ends) = to_coordinates(modes.points), get_edges(region)
        nearest, edges = find_nearest_points(points, starts, ends)
        signs = np.where(shapely.contains_xy(region.polygons, *points.T), -1, 1)
        vectors = to_complex(points - nearest)
        distances = np.abs(vectors)
        # On the region's outline, the direction to the nearest point is rounding noise.
        directions = np.where(
            distances > self._clearance / 100,
            signs * vectors,
            -1j * to_complex(ends - starts)[edges],
        )
        offsets = side * signs * distances + self._clearance
        is_near = offsets > -ACTIVE_DISTANCE * self._clearance
        units = np.asarray(side * directions[is_near] / np.abs(directions[is_near]), complex)
        return Constraints(_project_vectors(modes.velocities[is_near], units), offsets[is_near])


def _find_corners(region: Shape, side: float, max_radius: float) -> ComplexArray:
    """Return the vertices at which a region's outline bends tightly towards the part's outline."""
    corners = []
    for ring in map(to_complex, region.rings()):
        lengths = np.abs(ring - np.roll(ring, 1))
        spacing = np.minimum(lengths, np.roll(lengths, -1))
        angles = -side * compute_turning_angles(ring)
        corners.append(ring[(angles * max_radius > spacing) | (angles > CORNER_ANGLE)])
    return np.concatenate(corners)


def linearise_curvature(modes: OutlineModes) -> tuple[FloatArray, FloatArray]:
    """Return the (n,) curvatures, negative where concave, and their (n, mode_count) Jacobian."""
    chords = modes.points[modes.following] - modes.points
    rates = (modes.velocities[modes.following] - modes.velocities) / chords[:, None]
    stretching = rates.real * np.abs(chords)[:, None]
    curvatures = np.angle(chords / chords[modes.preceding]) / modes.lengths
    jacobian = rates.imag - rates.imag[modes.preceding]
    jacobian -= curvatures[:, None] * (stretching + stretching[modes.preceding]) / 2
    return curvatures, jacobian / modes.lengths[:, None]


def _build_width_rows(
    modes: OutlineModes, directions: ComplexArray, min_width: float, max_cosine: float
) -> Constraints:
    """Keep each sample `min_width` from the nearest facing edge that lies along its direction."""
    radius = 1.8 * min_width + modes.lengths.max()
    pairs = KDTree(to_coordinates(modes.points)).query_pairs(radius, output_type="ndarray")
    first, second = np.vstack([pairs, pairs[:, ::-1]]).T
    chords = (modes.points[modes.following] - modes.points)[second]
    fractions = ((modes.points[first] - modes.points[second]) / chords).real.clip(0, 1)
    vectors = modes.points[second] + fractions * chords - modes.points[first]
    cosines = (directions[first] * directions[second].conj()).real
    is_facing: BoolArray = cosines < np.where(
        modes.ring_indices[first] == modes.ring_indices[second], max_cosine, max_cosine / 10
    )
    is_facing &= (vectors * directions[first].conj()).real > math.sqrt(0.5) * np.abs(vectors)
    candidates = np.flatnonzero(is_facing)
    candidates = candidates[np.abs(vectors[candidates]).argsort(kind="stable")]
    nearest = candidates[np.unique(first[candidates], return_index=True)[1]]
    first, second, fractions, vectors = (a[nearest] for a in (first, second, fractions, vectors))
    relative = modes.velocities[first] - modes.velocities[second] * (1 - fractions[:, None])
    relative -= modes.velocities[modes.following[second]] * fractions[:, None]
    widths = np.abs(vectors)
    return Constraints(_project_vectors(relative, vectors / widths), min_width - widths)


def _project_vectors(vectors: ComplexArray, units: ComplexArray) -> FloatArray:
    """Return the components of (m, n) `vectors` along the (m,) unit vectors."""
    return np.asarray((vectors * units.conj()[:, None]).real)
