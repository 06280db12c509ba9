"""Smooth random variations of one drawing, which leave its marked edges in place.

A variation warps the plane and changes the wall thickness, both by fields of a few long waves, so
that an encoder with a short code can learn them. It also rounds corners, and moves the ends and
the middle of each edge independently, by a fraction of the local feature size.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.special import ndtr

from shapeopt.arrays import ComplexArray, FloatArray, IntArray
from shapeopt.geometry.curves import (
    compute_stations,
    compute_turning_angles,
    to_complex,
    to_coordinates,
)
from shapeopt.geometry.marks import label_edges
from shapeopt.geometry.outline import compute_edge_distances, get_edges
from shapeopt.geometry.shape import Shape, rotate_points

EDGES_PER_EXTENT = 60  # An outline has at least this many edges along the drawing's longer side.
WALL_CHANGE = 2.5  # Displacement of a wall's face over its thickness, per unit amplitude.
MAX_WALL_CHANGE = 0.35
EDGE_CHANGE = 0.8  # Displacement of a single edge over its feature size, per unit amplitude.
MARK_INFLUENCE = 0.3  # Distance from a mark within which warping fades, over the extent.
MAX_ATTEMPTS = 8
CORNER_ANGLE = np.radians(30)
SMOOTH_RING_KNOT_COUNT = 6
ROUNDING_RATIO = 0.4  # Gaussian deviation of full rounding over the ring's feature size.
FULL_ROUNDING_AMPLITUDE = 0.1
# Half waves across the drawing along x and y. Shorter waves are weaker.
WAVES = np.array([(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 1), (1, 2)])
WAVE_WEIGHTS = 1 / np.maximum(WAVES.sum(axis=1), 1) ** 1.5


@dataclass(frozen=True, kw_only=True)
class Variations:
    """The modes in which a Shape's outline can move. Construct it with `Variations.of`.

    Attributes:
        shape: The drawing.
        points: (n, 2) vertices of every ring, each ending with its first.
        offsets: The start of each ring among the points, and of each region among the rings.
        warp_modes: (mode_count, n, 2) displacements per unit amplitude.
        wall_modes: (mode_count, n) relative changes of the wall per unit amplitude.
        wall_vectors: (n, 2) outward displacements by the local feature size.
        edge_vectors: (n, 2) the same, limited to the length of the local edge.
        knot_positions: (n,) position of each point among the edge knots, as a fractional index.
        knot_indices: The random value that each knot takes; a ring's last knot repeats its first.
        rounding_modes: (2, n, 2) displacements that fully round the holes and the outer outlines.
        partners: (order, n) index of each point's image under each rotation of the symmetry.
    """

    shape: Shape
    points: FloatArray
    offsets: tuple[IntArray, IntArray]
    warp_modes: FloatArray
    wall_modes: FloatArray
    wall_vectors: FloatArray
    edge_vectors: FloatArray
    knot_positions: FloatArray
    knot_indices: IntArray
    rounding_modes: FloatArray
    partners: IntArray

    @classmethod
    def of(cls, shape: Shape, symmetry: int = 1) -> Variations:
        """Build the modes of a drawing.

        Args:
            shape: The drawing.
            symmetry: The order of a rotational symmetry about the origin to keep.

        Returns:
            The modes.
        """
        extent, wall = shape.extent, 2 * shape.area / shape.polygons.length
        parts = shapely.get_parts(shape.polygons.segmentize(extent / EDGES_PER_EXTENT))
        rings = [label_edges(ring, shape.marks)[0] for ring in shapely.get_rings(parts)]
        curves = [to_complex(ring) for ring in rings]
        points = np.concatenate([np.vstack([ring, ring[:1]]) for ring in rings])
        ring_starts = np.cumsum([0, *(len(ring) + 1 for ring in rings)])
        region_starts = np.cumsum([0, *(shapely.get_num_interior_rings(parts) + 1)])
        normals = np.concatenate([_compute_mitred_normals(curve, wall) for curve in curves])
        sizes = np.minimum(*(_measure_widths(shape, points, s * normals, wall) for s in (-1, 1)))

        positions, edge_lengths = [], []
        indices: list[int] = []
        rounding_modes = np.zeros((2, *points.shape))
        for index, curve in enumerate(curves):
            rows = slice(*ring_starts[index : index + 2])
            stations, knots = compute_stations(curve), _locate_knots(curve)
            wrapped = np.where(stations < knots[0], stations + stations[-1], stations)
            knot_indices = np.arange(len(knots))
            positions.append(len(indices) + np.interp(wrapped, knots, knot_indices))
            indices += [*(len(indices) + knot_indices[:-1]), len(indices)]
            lengths = np.minimum(np.diff(knots), np.roll(np.diff(knots), 1))
            edge_lengths.append(2 * np.interp(wrapped, knots, np.append(lengths, lengths[0])))
            deviation = ROUNDING_RATIO * float(np.median(sizes[rows]))
            rounding_modes[int(index in region_starts), rows] = _round_corners(curve, deviation)

        warp_modes, wall_modes = _build_wave_modes(points, shape.bounds, symmetry)
        if shape.marks:
            lines = [shapely.get_coordinates(mark.line) for mark in shape.marks]
            starts, ends = (np.vstack([line[cut] for line in lines]) for cut in np.s_[:-1, 1:])
            distances = compute_edge_distances(points, starts, ends)
            distances[distances < 2e-4 * extent] = 0
            warp_modes *= _compute_smoothstep(distances / (MARK_INFLUENCE * extent))[:, None]
            mask = _compute_smoothstep(distances / wall)[:, None]
            normals, rounding_modes = mask * normals, mask * rounding_modes
        tree = KDTree(points)
        return cls(
            shape=shape,
            points=points,
            offsets=(ring_starts, region_starts),
            warp_modes=warp_modes,
            wall_modes=wall_modes,
            wall_vectors=normals * sizes[:, None],
            edge_vectors=normals * np.minimum(sizes, np.concatenate(edge_lengths))[:, None],
            knot_positions=np.concatenate(positions),
            knot_indices=np.array(indices),
            rounding_modes=rounding_modes,
            partners=np.array(
                [tree.query(rotate_points(points, k / symmetry))[1] for k in range(symmetry)]
            ),
        )

    def draw(self, amplitude: float, random: np.random.Generator, limit: shapely.Polygon) -> Shape:
        """Draw one variation, with the same numbers of pieces and holes.

        Args:
            amplitude: The typical displacement, as a fraction of the drawing's width or height.
            random: The source of the modes' weights.
            limit: The region that must contain the variation's bounding box.

        Returns:
            The variation, or the drawing itself if eight attempts give none.
        """
        for attempt in range(MAX_ATTEMPTS):
            points = self.points + self._sample_displacements(amplitude * 0.85**attempt, random)
            ring_starts = self.offsets[0]
            points[ring_starts[1:] - 1] = points[ring_starts[:-1]]
            kind = shapely.GeometryType.POLYGON
            polygons = shapely.multipolygons(shapely.from_ragged_array(kind, points, self.offsets))
            if not polygons.is_valid:
                polygons = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
            varied = self.shape.replace_polygons(polygons)
            is_alike = (varied.regions, varied.holes) == (self.shape.regions, self.shape.holes)
            if is_alike and limit.covers(polygons.envelope):
                return varied
        return self.shape

    def _sample_displacements(self, amplitude: float, random: np.random.Generator) -> FloatArray:
        warp = np.tensordot(random.uniform(-1, 1, len(self.warp_modes)), self.warp_modes, 1)
        walls = amplitude * WALL_CHANGE * random.uniform(-1, 1, len(WAVES)) @ self.wall_modes
        walls = MAX_WALL_CHANGE * np.tanh(walls / MAX_WALL_CHANGE)
        values = random.uniform(-1, 1, len(self.knot_indices))[self.knot_indices]
        knots = np.minimum(self.knot_positions.astype(int), len(values) - 2)
        blend = _compute_smoothstep(self.knot_positions - knots)
        edges = (values[knots] + blend * np.diff(values)[knots])[self.partners].mean(axis=0)
        # A third of the variations keep their corners sharp, as the drawing does.
        rounding = random.uniform(-0.5, 1, 2).clip(0) * min(amplitude / FULL_ROUNDING_AMPLITUDE, 1)
        return np.asarray(
            amplitude * (warp + EDGE_CHANGE * edges[:, None] * self.edge_vectors)
            + walls[:, None] * self.wall_vectors
            + np.tensordot(rounding, self.rounding_modes, 1)
        )


def _compute_smoothstep(fraction: FloatArray) -> FloatArray:
    fraction = fraction.clip(0, 1)
    return fraction * fraction * (3 - 2 * fraction)


def _build_wave_modes(
    points: FloatArray, bounds: tuple[float, float, float, float], symmetry: int
) -> tuple[FloatArray, FloatArray]:
    """Return the warp and wall modes, averaged over the rotations of the symmetry."""
    low, high = np.reshape(bounds, (2, 2))
    warp_modes = np.zeros((2 * len(WAVES) - 2, *points.shape))
    wall_modes = np.zeros((len(WAVES), len(points)))
    for turns in np.arange(symmetry) / symmetry:
        fractions = (rotate_points(points, turns) - low) / (high - low)
        waves = WAVE_WEIGHTS[:, None] * np.cos(np.pi * WAVES[:, None] * fractions).prod(axis=2)
        wall_modes += waves / symmetry
        # The first wave is constant, and would only translate the drawing from its datum.
        axes = rotate_points(np.diag(high - low), -turns)
        warp_modes += np.concatenate([waves[1:, :, None] * axis for axis in axes]) / symmetry
    return warp_modes, wall_modes


def _locate_knots(curve: ComplexArray) -> FloatArray:
    """Return the stations of corners and edge midpoints, the first repeated one perimeter on."""
    stations = compute_stations(curve)
    corners = stations[:-1][np.abs(compute_turning_angles(curve)) > CORNER_ANGLE]
    if len(corners) < 2:
        return np.linspace(0, stations[-1], SMOOTH_RING_KNOT_COUNT + 1)
    corners = np.append(corners, corners[0] + stations[-1])
    return np.sort(np.append(corners, (corners[:-1] + corners[1:]) / 2))


def _round_corners(curve: ComplexArray, deviation: float) -> FloatArray:
    """Return (n + 1, 2) displacements that round a ring's corners; zero if it has none."""
    if (np.abs(compute_turning_angles(curve)) <= CORNER_ANGLE).all():
        return np.zeros((len(curve) + 1, 2))
    stations, closed = compute_stations(curve), np.append(curve, curve[0])
    # The displacement is the Gaussian's response to each vertex's change of tangent.
    tangents = np.exp(1j * np.angle(np.diff(closed)))
    kinks = tangents - np.roll(tangents, 1)
    deviation = min(deviation, stations[-1] / 10)
    is_corner = np.abs(kinks) > 2 * np.sin(CORNER_ANGLE / 2)
    gaps = np.abs(stations[:, None] - stations[:-1][is_corner])
    gaps = np.minimum(gaps, stations[-1] - gaps) / deviation
    response = np.exp(-(gaps**2) / 2) / np.sqrt(2 * np.pi) - gaps * ndtr(-gaps)
    return to_coordinates(deviation * response @ kinks[is_corner])


def _compute_mitred_normals(curve: ComplexArray, span: float) -> FloatArray:
    """Return (n + 1, 2) outward vectors from chords of `span` to either side of each vertex."""
    stations, closed = compute_stations(curve), np.append(curve, curve[0])
    span = min(span, stations[-1] / 16)
    ahead, behind = (
        np.interp((stations[:-1] + step) % stations[-1], stations, closed) for step in (span, -span)
    )
    chords = (ahead - behind) / (2 * span)
    normals = -1j * np.exp(1j * np.angle(chords)) / np.maximum(np.abs(chords), np.sqrt(0.5))
    return to_coordinates(np.append(normals, normals[0]))


def _measure_widths(
    shape: Shape, points: FloatArray, directions: FloatArray, max_width: float
) -> FloatArray:
    """Return the distance from each point along its direction to the outline, up to a limit."""
    steps = max_width * directions / np.hypot(*directions.T)[:, None]
    rays = shapely.linestrings(np.stack([points + 1e-3 * steps, points + steps], 1))
    outline = shapely.linestrings(np.stack(get_edges(shape), axis=1))
    ray, edge = shapely.STRtree(outline).query(rays, "intersects")
    widths = np.full(len(points), max_width)
    np.minimum.at(widths, ray, shapely.distance(shapely.points(points[ray]), outline[edge]))
    return widths
