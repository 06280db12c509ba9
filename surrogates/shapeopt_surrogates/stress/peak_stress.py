"""Where the peak stress is read: the point method of the theory of critical distances.

Stress is read at every node, except within the critical distance of a singular point, and on the
circle at that distance. The maximum converges with the mesh, and equals the true peak wherever
the outline is smooth.
"""

from collections.abc import Collection

import numpy as np
import shapely
from scipy.sparse import coo_array, csr_array, eye_array, vstack
from scipy.spatial import KDTree

from shapeopt.arrays import BoolArray, ComplexArray, FloatArray
from shapeopt.geometry.curves import to_complex, to_coordinates
from shapeopt.geometry.shape import Shape
from shapeopt_surrogates.stress.assembly import ELEMENT
from shapeopt_surrogates.stress.boundary import SmoothRing
from shapeopt_surrogates.stress.meshing import PartMesh
from shapeopt_surrogates.stress.sizing import SingularPoints

END_DISTANCE_RATIO = 10.0  # Critical distance at the end of a support or load over a corner's.
MAX_END_DISTANCE = 0.25  # Fraction of that support's or load's length.
CIRCLE_POINT_COUNT = 48
CANDIDATE_ELEMENT_COUNT = 8


def find_singular_points(
    shape: Shape, rings: list[SmoothRing], layers: Collection[str], critical_distance: float
) -> SingularPoints:
    """Find the sharp inside corners, and the ends of supports and loads.

    Args:
        shape: The part, with its marks.
        rings: Its smooth boundary.
        layers: The layers that carry a support or a load.
        critical_distance: The distance from a corner at which stress is read.

    Returns:
        The points with their critical distances. The singularity at the end of a support comes
        from its idealisation as rigid, so its distance is ten times a corner's.
    """
    corners = np.concatenate([ring.singular_points for ring in rings])
    points, distances = list(corners), [critical_distance] * len(corners)
    for layer in sorted(layers):
        lines = shapely.multilinestrings([m.line for m in shape.marks if m.layer == layer])
        for line in shapely.get_parts(shapely.line_merge(lines)):
            distance = min(END_DISTANCE_RATIO * critical_distance, MAX_END_DISTANCE * line.length)
            for end in to_complex(shapely.get_coordinates(line.boundary)):
                # A real notch keeps its own distance, so that a support cannot hide it.
                if (np.abs(corners - end) > distance).all():
                    points.append(end)
                    distances.append(distance)
    return SingularPoints(np.array(points, complex), np.array(distances))


def build_stress_sampling(part: PartMesh) -> csr_array:
    """Return the (sample_count, node_count) interpolation to where stress is read."""
    nodes, singular = to_complex(part.nodes), part.singular
    identity = eye_array(len(nodes), format="csr")
    if not len(singular.points):
        return identity
    directions = np.exp(2j * np.pi * np.arange(CIRCLE_POINT_COUNT) / CIRCLE_POINT_COUNT)
    circles = singular.points[:, None] + singular.distances[:, None] * directions
    probes = np.append(circles, _find_boundary_crossings(part))
    probes = probes[_is_outside_circles(probes, singular)]
    retained = identity[np.flatnonzero(_is_outside_circles(nodes, singular))]
    return vstack([retained, _build_interpolation(part, probes)], "csr")


def _is_outside_circles(points: ComplexArray, singular: SingularPoints) -> BoolArray:
    tree, is_outside = KDTree(to_coordinates(points)), np.ones(len(points), bool)
    for indices in tree.query_ball_point(
        to_coordinates(singular.points), 0.99 * singular.distances
    ):
        is_outside[indices] = False
    return is_outside


def _find_boundary_crossings(part: PartMesh) -> ComplexArray:
    """Return the points where the boundary's chords cross the critical circles."""
    starts, _, ends = to_complex(part.nodes)[part.boundary_edges].T
    crossings = []
    for centre, radius in zip(part.singular.points, part.singular.distances, strict=True):
        first, second = np.abs(starts - centre) - radius, np.abs(ends - centre) - radius
        edges = np.flatnonzero(first * second < 0)
        fractions = first[edges] / (first - second)[edges]
        crossings.append(starts[edges] + fractions * (ends - starts)[edges])
    return np.concatenate(crossings)


def _build_interpolation(part: PartMesh, points: ComplexArray) -> csr_array:
    """Return the interpolation matrix for those of `points` that lie in the mesh."""
    corners = to_complex(part.nodes)[part.elements[:, :3]]
    tree = KDTree(to_coordinates(corners.mean(axis=1)))
    candidates = tree.query(to_coordinates(points), min(CANDIDATE_ELEMENT_COUNT, len(corners)))[1]
    a, b, c = corners[candidates].transpose(2, 0, 1)
    offsets, area = points[:, None] - a, ((b - a).conj() * (c - a)).imag
    local: FloatArray = (
        np.array([(offsets.conj() * (c - a)).imag, ((b - a).conj() * offsets).imag]) / area
    )
    margins = np.minimum(local.min(axis=0), 1 - local.sum(axis=0))
    rows = np.flatnonzero(margins.max(axis=1) > -1e-6)
    best = margins.argmax(axis=1)[rows]
    values = np.column_stack([ELEMENT.lbasis(local[:, rows, best], k)[0] for k in range(6)])
    coordinates = np.arange(len(rows)).repeat(6), part.elements[candidates[rows, best]].ravel()
    return coo_array((values.ravel(), coordinates), (len(rows), len(part.nodes))).tocsr()
