"""The Voronoi mesh around a body: wall layers, an unstructured core and far-field rings.

Every face is perpendicular to the line between the centres of its two cells.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from shapeopt.arrays import FloatArray, IntArray
from shapeopt_surrogates.flow.meshing.kernels import build_voronoi_faces
from shapeopt_surrogates.flow.meshing.points import to_pairs
from shapeopt_surrogates.flow.meshing.triangulation import (
    Grading,
    Triangulation,
    triangulate_fluid,
)
from shapeopt_surrogates.flow.meshing.wall import (
    MeshError,
    Wall,
    check_wall,
    discretise_wall,
    offset_outline,
)
from shapeopt_surrogates.flow.resolution import Resolution

CORE_RADIUS = 0.58
"""Radius of the unstructured core in D. The first ring lies half a cell beyond it."""
LAYER_GROWTH_RATIO = 1.5
"""Ratio of the heights of successive wall layers."""
NEAR_WAKE_RADIUS = 3.0
"""Radius in D beyond which the cell size of the rings grows twice as fast."""


@dataclass(frozen=True, kw_only=True)
class Mesh:
    """A finite-volume mesh. Lengths are in D.

    The cells are ordered: wall cells, rings from the inside out, the rest of the core. The last
    ring holds the boundary values and owns no face. Every other face is listed once from each
    side, and runs counter-clockwise around its owner.

    Attributes:
        centres: (cells, 2) generating points.
        volumes: (cells,) areas; infinite for the boundary cells.
        owner: (faces,) index of the cell that a face belongs to.
        neighbour: (faces,) index of the cell on the other side.
        starts: (faces, 2) first end points.
        ends: (faces, 2) second end points.
        wall: The wall cells.
        ring_starts: (rings + 1,) index of the first cell of each ring, and one past the last.
        triangles: (n, 3) Delaunay triangles of the fluid, for plots.
    """

    centres: FloatArray
    volumes: FloatArray
    owner: IntArray
    neighbour: IntArray
    starts: FloatArray
    ends: FloatArray
    wall: Wall
    ring_starts: IntArray
    triangles: IntArray

    @property
    def boundary_cells(self) -> IntArray:
        """Indices of the cells of the last ring; empty if the wall encloses the fluid."""
        return np.arange(*self.ring_starts[-2:]) if len(self.ring_starts) > 1 else np.arange(0)


def mesh_body(body: shapely.Geometry, resolution: Resolution) -> Mesh:
    """Mesh the unbounded fluid around a body.

    Args:
        body: Polygons within the circle of unit diameter about the origin.
        resolution: The cell sizes.

    Raises:
        MeshError: The mesh does not represent the body, or is not valid.
    """
    offset = offset_outline(body, resolution.first_cell)
    outlines = shapely.get_exterior_ring(shapely.get_parts(offset))
    wall = discretise_wall([shapely.get_coordinates(ring)[:-1] for ring in outlines], resolution)
    check_wall(wall, body, offset)
    return mesh_fluid(wall, build_rings(resolution), resolution)


def build_rings(resolution: Resolution) -> list[FloatArray]:
    """Return concentric (n, 2) circles of evenly spaced points, from the core to the boundary."""
    rings: list[FloatArray] = []
    first_radius = radius = CORE_RADIUS + resolution.max_core_cell_size / 2
    while True:
        distance = radius - first_radius + max(radius - NEAR_WAKE_RADIUS, 0)
        size = resolution.max_core_cell_size + resolution.wake_growth_rate * distance
        count = max(4 * round(np.pi * radius / size / 2), 16)
        angles = (np.arange(count) + 0.5 * len(rings)) * 2 * np.pi / count
        rings.append(to_pairs(np.asarray(radius * np.exp(1j * angles), complex)))
        if radius >= resolution.domain:
            return rings
        radius += 0.9 * 2 * np.pi * radius / count


def mesh_fluid(wall: Wall, rings: list[FloatArray], resolution: Resolution) -> Mesh:
    """Fill the fluid between a wall and the far-field rings with cells.

    Args:
        wall: The wall cells.
        rings: The result of `build_rings`, or none if the wall encloses the fluid.
        resolution: The cell sizes.

    Raises:
        MeshError: Cells overlap, or the fluid is not connected.
    """
    sizes, core_size = 0.8 * wall.spacing, resolution.max_core_cell_size
    fixed_points = [np.column_stack([ring, np.full(len(ring), 0.8 * core_size)]) for ring in rings]
    fixed_points.append(_build_layers(wall, sizes, resolution))
    triangulation = triangulate_fluid(
        np.column_stack([wall.centres, sizes]),
        wall.successor,
        np.vstack(fixed_points),
        Grading(resolution.growth_rate, core_size, CORE_RADIUS if rings else np.inf),
        int(4 / core_size**2 + 6 * len(sizes) / resolution.growth_rate),
    )
    return _build_dual(triangulation, wall, len(wall.centres) + np.cumsum([0, *map(len, rings)]))


def _build_layers(wall: Wall, sizes: FloatArray, resolution: Resolution) -> FloatArray:
    """Return x, y and size of the prism layers, stacked until their cells are about isotropic."""
    steps = 2.4 * wall.distance * LAYER_GROWTH_RATIO ** np.arange(12)
    heights = np.cumsum(steps)
    is_kept = steps < 0.8 * wall.spacing[:, None]
    is_kept &= heights + steps / 2 < wall.clearance[:, None]
    points = wall.centres[:, None] + heights[:, None] * wall.normals[:, None]
    max_radius = CORE_RADIUS - resolution.max_core_cell_size / 4
    is_kept &= np.hypot(points[..., 0], points[..., 1]) < max_radius
    return np.column_stack([points[is_kept], sizes[np.nonzero(is_kept)[0]]])


def _build_dual(triangulation: Triangulation, wall: Wall, ring_starts: IntArray) -> Mesh:
    """Return the cells whose vertices are the triangles' circumcentres and the wall's vertices."""
    centres, triangles = triangulation.points[3:], triangulation.origin.reshape(-1, 3) - 3
    is_fluid = ~triangulation.is_solid & (triangles.min(axis=1) >= 0)
    is_boundary = np.zeros(len(centres), np.bool_)
    if len(ring_starts) > 1:
        is_boundary[ring_starts[-2] : ring_starts[-1]] = True
    owner, neighbour, starts, ends = build_voronoi_faces(
        centres, triangles, triangulation.twin, is_fluid, wall.successor, wall.vertices, is_boundary
    )
    start, end = starts - centres[owner], ends - centres[owner]
    volumes = np.bincount(owner, _compute_cross(start, end) / 2, len(centres)).astype(float)
    next_vertex, centre = wall.vertices[wall.successor], wall.centres[wall.successor]
    volumes[wall.successor] += _compute_cross(next_vertex - centre, wall.vertices - centre) / 2
    volumes[is_boundary] = np.inf
    is_fluid_edge = is_fluid.repeat(3) & ~is_fluid[triangulation.twin // 3]
    wall_edge_count = np.count_nonzero(is_fluid_edge & (triangles.ravel() < len(wall.centres)))
    if wall_edge_count != len(wall.centres) or not (volumes > 0).all():
        raise MeshError("cells overlap each other or the wall")
    graph = sparse.coo_array((np.ones(len(owner)), (owner, neighbour)), shape=(len(centres),) * 2)
    if connected_components(graph, directed=False, return_labels=False) != 1:
        raise MeshError("the fluid is not connected")
    return Mesh(
        centres=centres,
        volumes=volumes,
        owner=owner,
        neighbour=neighbour,
        starts=starts,
        ends=ends,
        wall=wall,
        ring_starts=ring_starts,
        triangles=triangles[is_fluid],
    )


def _compute_cross(a: FloatArray, b: FloatArray) -> FloatArray:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]
