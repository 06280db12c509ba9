"""Graded meshes of six-node triangles whose boundary nodes lie on the smooth outline."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import shapely
import skfem
from scipy.sparse import coo_array
from scipy.spatial import Delaunay

from shapeopt.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from shapeopt.geometry.curves import to_complex, to_coordinates
from shapeopt.geometry.marks import OUTLINE_TOLERANCE
from shapeopt.geometry.outline import find_nearest_points
from shapeopt.geometry.shape import Shape
from shapeopt_surrogates.stress.boundary import SmoothRing
from shapeopt_surrogates.stress.sizing import (
    SingularPoints,
    SizeField,
    build_size_field,
    compute_boundary_stations,
    fill_interior,
)

MAX_VERTEX_COUNT = 60_000
MAX_RECOVERY_PASSES = 10
SMOOTHING_PASSES = 3
MIN_MARK_ALIGNMENT = 0.9  # Cosine between a boundary edge and its mark.
MARK_TOLERANCE = 2 * OUTLINE_TOLERANCE  # Fraction of the shape's extent.


class ModelError(ValueError):
    """A part cannot be meshed or solved; the message names the cause."""


@dataclass(frozen=True, kw_only=True)
class PartMesh:
    """A quadratic mesh of a part.

    Attributes:
        mesh: The scikit-fem mesh, in the shape's units.
        boundary_edges: (n, 3) start, middle and end node of each edge, material on the left.
        layer_edges: For each marked layer, the (n,) flags of the boundary edges on it.
        singular: The points at which stress does not converge.
    """

    mesh: skfem.MeshTri2
    boundary_edges: IntArray
    layer_edges: Mapping[str, BoolArray]
    singular: SingularPoints

    @property
    def nodes(self) -> FloatArray:
        """The (node_count, 2) coordinates: vertices first, then edge midpoints."""
        return np.asarray(self.mesh.doflocs.T)

    @property
    def elements(self) -> IntArray:
        """The (element_count, 6) nodes: three vertices, then the edges 01, 12 and 02."""
        return np.asarray(self.mesh.dofs.element_dofs.T)


def build_mesh(
    shape: Shape, rings: list[SmoothRing], singular: SingularPoints, scale: float
) -> PartMesh:
    """Mesh a part by conforming Delaunay triangulation.

    Args:
        shape: The part, with its marks.
        rings: Its smooth boundary.
        singular: The points around which the mesh is graded.
        scale: The factor on every element size (dimensionless).

    Returns:
        The mesh.

    Raises:
        ModelError: If the outline touches itself, or needs over 60,000 vertices.
    """
    field = build_size_field(rings, singular, shape.extent, scale)
    stations = [
        compute_boundary_stations(ring, _find_breaks(ring, shape), field, MAX_VERTEX_COUNT)
        for ring in rings
    ]
    vertices, triangles, following = _triangulate_rings(rings, stations, field)
    vertices = _smooth_interior(vertices, triangles, len(following))
    linear = skfem.MeshTri(np.ascontiguousarray(vertices.T), np.ascontiguousarray(triangles.T))
    starts = np.arange(len(following))
    keys = _encode_edges(linear.facets[0], linear.facets[1], len(vertices))
    order = keys.argsort()
    facets = order[keys.searchsorted(_encode_edges(starts, following, len(vertices)), sorter=order)]
    middles = [(ring, (s[:-1] + s[1:]) / 2) for ring, s in zip(rings, stations, strict=True)]
    midpoints = vertices[linear.facets].mean(axis=0)
    midpoints[facets] = to_coordinates(np.concatenate([r.compute_points(s) for r, s in middles]))
    probes = np.concatenate([ring.compute_points(s, on_polygon=True) for ring, s in middles])
    chords = to_complex(vertices[following] - vertices[starts])
    return PartMesh(
        mesh=dataclasses.replace(
            skfem.MeshTri2.from_mesh(linear), doflocs=np.vstack([vertices, midpoints]).T.copy()
        ),
        boundary_edges=np.column_stack([starts, len(vertices) + facets, following]),
        layer_edges=_find_layer_edges(shape, to_coordinates(probes), chords),
        singular=singular,
    )


def _find_layer_edges(
    shape: Shape, midpoints: FloatArray, chords: ComplexArray
) -> dict[str, BoolArray]:
    """Return, for each marked layer, which boundary edges run along it."""
    layers = {mark.layer: np.zeros(len(midpoints), bool) for mark in shape.marks}
    for mark in shape.marks:
        line = shapely.get_coordinates(mark.line)
        nearest, segments = find_nearest_points(midpoints, line[:-1], line[1:])
        offsets, directions = to_complex(midpoints - nearest), np.diff(to_complex(line))[segments]
        is_on_mark = np.abs(offsets) < MARK_TOLERANCE * shape.extent
        # Near a mark's end, the elements can be smaller than that tolerance.
        is_on_mark &= np.abs(np.cos(np.angle(chords * directions.conj()))) > MIN_MARK_ALIGNMENT
        for end in [] if mark.line.is_closed else to_complex(line[[0, -1]]):
            is_on_mark &= np.abs(to_complex(nearest) - end) > 1e-9 * shape.extent
        layers[mark.layer] |= is_on_mark
    return layers


def _find_breaks(ring: SmoothRing, shape: Shape) -> FloatArray:
    """Return the stations of the ring's corners and of the ends of open marks on it."""
    breaks = ring.stations[:-1][ring.is_corner]
    tolerance, vertices = MARK_TOLERANCE * shape.extent, to_coordinates(ring.vertices)
    ends = shapely.get_coordinates([mark.line.boundary for mark in shape.marks])
    nearest, edges = find_nearest_points(ends, vertices[:-1], vertices[1:])
    for end, point, edge in zip(to_complex(ends), to_complex(nearest), edges, strict=True):
        is_new = (np.abs(ring.compute_points(breaks, on_polygon=True) - point) > tolerance).all()
        if is_new and abs(end - point) < tolerance:
            breaks = np.append(breaks, ring.stations[edge] + abs(point - ring.vertices[edge]))
    return np.sort(breaks) if len(breaks) else np.zeros(1)


def _encode_edges(first: IntArray, second: IntArray, vertex_count: int) -> IntArray:
    """Return one integer key for each undirected edge."""
    return np.minimum(first, second).astype(np.int64) * vertex_count + np.maximum(first, second)


def _triangulate_rings(
    rings: list[SmoothRing], stations: list[FloatArray], field: SizeField
) -> tuple[FloatArray, IntArray, IntArray]:
    """Return vertices, triangles and each boundary vertex's successor.

    A boundary edge that the Delaunay triangulation lacks is bisected, in `stations` too.
    """
    for _ in range(MAX_RECOVERY_PASSES):
        loops = [ring.compute_points(s[:-1]) for ring, s in zip(rings, stations, strict=True)]
        boundary = to_coordinates(np.concatenate(loops))
        offsets = np.cumsum([len(loop) for loop in loops])[:-1]
        starts = np.arange(len(boundary))
        following = np.concatenate([np.roll(loop, -1) for loop in np.split(starts, offsets)])
        vertices = fill_interior(field, boundary, boundary[following], MAX_VERTEX_COUNT)
        if len(vertices) >= MAX_VERTEX_COUNT:
            raise ModelError(
                f"the mesh needs over {MAX_VERTEX_COUNT} vertices: the outline has too much detail "
                "for this fidelity"
            )
        # Four distant points keep straight boundaries off the convex hull, where Qhull would
        # give zero-area triangles.
        centred = vertices - boundary.mean(axis=0)
        frame = 3 * np.abs(centred).max() * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        delaunay = Delaunay(np.vstack([centred, frame]))
        triangles, vertex_count = delaunay.simplices, len(vertices) + len(frame)
        keys = _encode_edges(triangles, np.roll(triangles, -1, axis=1), vertex_count)
        is_missing = ~np.isin(_encode_edges(starts, following, vertex_count), keys)
        if not is_missing.any():
            part = shapely.Polygon(boundary[: len(loops[0])], np.split(boundary, offsets)[1:])
            shapely.prepare(part)
            triangles = triangles[(triangles < len(vertices)).all(axis=1)]
            is_solid = shapely.contains_xy(part, *vertices[triangles].mean(axis=1).T)
            return vertices, triangles[is_solid], following
        for index, flags in enumerate(np.split(is_missing, offsets)):
            old = stations[index]
            stations[index] = np.sort(np.append(old, (old[:-1] + old[1:])[flags] / 2))
    x, y = boundary[is_missing][0]
    raise ModelError(f"the outline touches itself near ({x:.4g}, {y:.4g})")


def _smooth_interior(vertices: FloatArray, triangles: IntArray, fixed_count: int) -> FloatArray:
    """Apply Laplacian smoothing to all but the first `fixed_count` vertices."""
    rows, columns = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    adjacency = coo_array((np.ones(len(rows)), (rows, columns)), (len(vertices),) * 2).tocsr()
    degrees = np.bincount(rows, minlength=len(vertices)).clip(1)[:, None]
    for _ in range(SMOOTHING_PASSES):
        smoothed = (vertices + adjacency @ vertices / degrees) / 2
        smoothed[:fixed_count] = vertices[:fixed_count]
        a, b, c = to_complex(smoothed)[triangles].T
        inverted = triangles[((b - a).conj() * (c - a)).imag <= 0]
        smoothed[inverted] = vertices[inverted]
        vertices = smoothed
    return vertices
