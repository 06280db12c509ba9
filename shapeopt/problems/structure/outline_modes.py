"""The design variables of the refinement: smooth motions of a blank's outline."""

import math
from functools import cached_property

import numpy as np
import shapely
from scipy.interpolate import BSpline
from scipy.linalg import block_diag

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.geometry.curves import (
    compute_normals,
    compute_stations,
    resample_curve,
    to_complex,
    to_coordinates,
)
from shapeopt.geometry.design_rules import DesignRules
from shapeopt.geometry.outline import compute_edge_distances, find_nearest_points
from shapeopt.geometry.shape import rotate_points
from shapeopt_surrogates.stress.meshing import PartMesh

SAMPLES_PER_KNOT = 5
MIN_SAMPLE_COUNT = 180  # A simple outline gets closer knots.
KNOT_ANGLE = math.radians(35)
KNOT_GROWTH = 0.45  # Change of the knot spacing per unit arc length.
# Fractions of the envelope's extent:
MAX_KNOT_SPACING = 0.07
WARP_SPACING = 0.17
ON_CURVE_TOLERANCE = 5e-4
WARP_SCALE = 0.35  # A warp's unit displacement over its spacing.


class OutlineModes:
    """Displacement modes of a blank's outline, each scaled to its own feature size.

    A normal mode is a cubic B-spline along one ring, with knots that follow the curvature; these
    size the walls and shape the fillets. A warp mode translates a whole neighbourhood along x or
    y; these move the joints of a truss without distorting their fillets.

    Attributes:
        curves: The rings, resampled for this basis.
        points: (n,) all their samples.
        normals: (n,) the outward unit normals.
        following: (n,) the index of each sample's successor.
        preceding: (n,) the index of each sample's predecessor.
        lengths: (n,) the arc length that each sample stands for.
        ring_indices: (n,) the ring of each sample.
    """

    def __init__(self, curves: list[ComplexArray], rules: DesignRules) -> None:
        """Build the modes.

        Args:
            curves: The rings of the blank that can move.
            rules: The envelope, the solid region and the symmetries, which every mode respects.
        """
        self._rules, self._extent = rules, rules.envelope.extent
        limits = np.array([KNOT_ANGLE, MAX_KNOT_SPACING * self._extent, KNOT_GROWTH])
        angle, length, growth = limits / SAMPLES_PER_KNOT
        sample_count = sum(len(resample_curve(curve, angle, length, growth)) for curve in curves)
        angle, length = np.array([angle, length]) * min(sample_count / MIN_SAMPLE_COUNT, 1)
        self.curves = [resample_curve(c, angle, length, growth, SAMPLES_PER_KNOT) for c in curves]
        self.points: ComplexArray = np.concatenate(self.curves)
        self.normals: ComplexArray = np.concatenate([compute_normals(c) for c in self.curves])
        counts = [len(curve) for curve in self.curves]
        self._offsets = np.cumsum(counts)[:-1]
        rings = np.split(np.arange(len(self.points)), self._offsets)
        self.following = np.concatenate([np.roll(ring, -1) for ring in rings])
        self.preceding = np.concatenate([np.roll(ring, 1) for ring in rings])
        self.ring_indices = np.repeat(np.arange(len(counts)), counts)
        edge_lengths = np.abs(self.points[self.following] - self.points)
        self.lengths: FloatArray = (edge_lengths + edge_lengths[self.preceding]) / 2

    @cached_property
    def velocities(self) -> ComplexArray:
        """The (n, mode_count) displacement of each sample per unit of each mode."""
        return np.hstack([self._normal_velocities, self._compute_warps(self.points)])

    def displace_curves(self, amplitudes: FloatArray) -> list[ComplexArray]:
        """Return the rings moved by the (mode_count,) `amplitudes`."""
        return np.split(self.points + self.velocities @ amplitudes, self._offsets)

    def compute_mesh_velocities(self, part: PartMesh) -> FloatArray:
        """Return the (node_count, 2, mode_count) motion of a mesh of the clipped part."""
        nodes, boundary = to_complex(part.nodes), np.unique(part.boundary_edges)
        normal_count = self._normal_velocities.shape[1]
        velocities = np.zeros((len(nodes), self.velocities.shape[1]), complex)
        vertex_count = part.mesh.nvertices
        velocities[:vertex_count, normal_count:] = self._compute_warps(nodes[:vertex_count])
        values, distances = self._interpolate_samples(self.velocities, nodes[boundary])
        values[distances > ON_CURVE_TOLERANCE * self._extent] = 0  # On the envelope or on a mark.
        velocities[boundary] = values
        first, second = part.mesh.facets
        velocities[vertex_count:] = (velocities[first] + velocities[second]) / 2
        velocities[boundary] = values
        return np.stack([velocities.real, velocities.imag], axis=1)

    @cached_property
    def _normal_velocities(self) -> ComplexArray:
        blocks = []
        for curve in self.curves:
            knot_count = len(curve) // SAMPLES_PER_KNOT
            stations = np.arange(len(curve)) / SAMPLES_PER_KNOT
            values = BSpline.design_matrix(stations, np.arange(-3.0, knot_count + 4), 3).toarray()
            basis = values @ np.eye(knot_count)[np.arange(knot_count + 3) % knot_count]
            blocks.append(basis * (np.diff(compute_stations(curve)) @ basis))
        velocities = original = self.normals[:, None] * block_diag(*blocks)
        images = self._list_images(self.points)
        for points, rotation, is_reflected in images[1:]:
            mapped = self._interpolate_samples(original, points)[0]
            velocities = velocities + _map_vectors(mapped, rotation, is_reflected)
        return np.asarray(velocities / len(images))

    @cached_property
    def _warp_centres(self) -> ComplexArray:
        spacing = WARP_SPACING * self._extent
        x_min, y_min, x_max, y_max = self._rules.envelope.bounds
        x = np.linspace(x_min, x_max, math.ceil((x_max - x_min) / spacing) + 1)
        y = np.linspace(y_min, y_max, math.ceil((y_max - y_min) / spacing) + 1)
        centres = (x[:, None] + 1j * y).ravel()
        return np.asarray(centres[np.abs(centres[:, None] - self.points).min(axis=1) < spacing])

    def _compute_warps(self, points: ComplexArray) -> ComplexArray:
        """Return the (n, warp_count) Gaussian translations, which vanish at the marks."""
        spacing, images = WARP_SPACING * self._extent, self._list_images(points)
        warps = np.zeros((len(points), 2 * len(self._warp_centres)), complex)
        for mapped, rotation, is_reflected in images:
            weights = np.exp(-1.3 * np.abs((mapped[:, None] - self._warp_centres) / spacing) ** 2)
            warps += _map_vectors(np.hstack([weights, 1j * weights]), rotation, is_reflected)
        lines = [shapely.get_coordinates(mark.line) for mark in self._rules.envelope.marks]
        starts, ends = (np.vstack([line[cut] for line in lines]) for cut in np.s_[:-1, 1:])
        distances = compute_edge_distances(to_coordinates(points), starts, ends)
        mask = 1 - np.exp(-((1.5 * distances / spacing) ** 2))
        return np.asarray(warps * mask[:, None] * WARP_SCALE * spacing / len(images))

    def _list_images(self, points: ComplexArray) -> list[tuple[ComplexArray, complex, bool]]:
        """Return the symmetric images of `points`, each with its rotation and reflection."""
        order, centre = self._rules.symmetry
        images = [
            (
                to_complex(rotate_points(to_coordinates(points) - centre, step / order) + centre),
                complex(np.exp(2j * np.pi * step / order)),
                False,
            )
            for step in range(order)
        ]
        for mirror in self._rules.mirrors:
            sign = -1 if mirror.axis == "x" else 1
            images += [
                (
                    to_complex(mirror.reflect_points(to_coordinates(mapped))),
                    sign * rotation.conjugate(),
                    not is_reflected,
                )
                for mapped, rotation, is_reflected in images
            ]
        return images

    def _interpolate_samples(
        self, values: ComplexArray, points: ComplexArray
    ) -> tuple[ComplexArray, FloatArray]:
        """Return the rows of `values` at the outline nearest to `points`, and the distances."""
        starts, ends = self.points, self.points[self.following]
        projections, edges = find_nearest_points(*map(to_coordinates, (points, starts, ends)))
        nearest = to_complex(projections)
        fractions = np.abs((nearest - starts[edges]) / (ends - starts)[edges])[:, None]
        rows = values[edges] * (1 - fractions) + values[self.following[edges]] * fractions
        return rows, np.abs(nearest - points)


def _map_vectors(vectors: ComplexArray, rotation: complex, is_reflected: bool) -> ComplexArray:
    """Map vectors at a symmetric image back to the original points."""
    vectors = vectors / rotation
    return vectors.conj() if is_reflected else vectors
