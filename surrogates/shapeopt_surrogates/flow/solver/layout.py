"""Conversion of a mesh to the blocked tables of `grid`, with the discretisation's weights."""

import math

import numpy as np
from scipy import sparse

from shapeopt.arrays import ComplexArray, FloatArray, IntArray
from shapeopt_surrogates.flow.meshing import Mesh
from shapeopt_surrogates.flow.meshing.kernels import find_nearest
from shapeopt_surrogates.flow.meshing.points import to_complex, to_pairs
from shapeopt_surrogates.flow.solver.grid import MUSCL_KAPPA, Faces, Grid, WallFaces
from shapeopt_surrogates.flow.solver.pressure import factorise_matrix
from shapeopt_surrogates.flow.solver.simd import WIDTH, allocate_aligned


def build_grid(mesh: Mesh) -> tuple[Grid, IntArray]:
    """Return the grid of `mesh`, and the (cells,) index in it of each of the mesh's cells."""
    wall_x, wall_y = mesh.wall.centres.T.astype(np.float32, order="C")
    distance, nearest = find_nearest(mesh.centres, wall_x, wall_y)
    index, core_block_count, block_count = _order_cells(mesh, np.lexsort((distance, nearest)))
    boundary_cells = mesh.boundary_cells
    size = WIDTH * (block_count + math.ceil(len(boundary_cells) / WIDTH))
    volume, wall_distance = allocate_aligned(size), allocate_aligned(size)
    volume[:], wall_distance[:] = 1, 1
    volume[index], wall_distance[index] = mesh.volumes, distance + mesh.wall.distance

    faces, conductance = _build_faces(mesh, index, core_block_count, block_count)
    solved_count = WIDTH * block_count
    owner, neighbour = index[mesh.owner], index[mesh.neighbour]
    diagonal = np.bincount(owner, conductance, solved_count)
    diagonal[diagonal == 0] = 1
    diagonal[0] += len(boundary_cells) == 0  # Fixes the pressure level of an enclosed fluid.
    is_interior, cells = neighbour < solved_count, np.arange(solved_count)
    rows, columns = np.r_[owner[is_interior], cells], np.r_[neighbour[is_interior], cells]
    matrix = sparse.csc_array((np.r_[-conductance[is_interior], diagonal], (rows, columns)))

    order = np.argsort(conductance[~is_interior])
    adjacent = np.zeros(size, np.int64)
    adjacent[neighbour[~is_interior][order]] = owner[~is_interior][order]
    boundary_points = mesh.centres[boundary_cells]
    grid = Grid(
        faces=faces,
        walls=_build_wall_faces(mesh, index),
        factor=factorise_matrix(matrix),
        volume=volume,
        wall_distance=wall_distance,
        core_block_count=core_block_count,
        block_count=block_count,
        ring_starts=WIDTH * core_block_count + mesh.ring_starts[:-1] - mesh.ring_starts[0],
        boundary=np.column_stack([index[boundary_cells], adjacent[index[boundary_cells]]]),
        boundary_normal=boundary_points / np.hypot(*boundary_points.T)[:, None],
    )
    return grid, index


def _order_cells(mesh: Mesh, wall_order: IntArray) -> tuple[IntArray, int, int]:
    """Return each cell's index in the grid, and the numbers of core blocks and solved blocks.

    Each lane follows its own stretch of wall, so that a sweep over the blocks is Gauss-Seidel.
    """
    first_ring, ring_end = mesh.ring_starts[0], mesh.ring_starts[-1]
    core = wall_order[(wall_order < first_ring) | (wall_order >= ring_end)]
    rings = np.arange(first_ring, ring_end - len(mesh.boundary_cells))
    core_block_count = math.ceil(len(core) / WIDTH)
    block_count = core_block_count + math.ceil(len(rings) / WIDTH)
    lane, block = np.divmod(np.arange(len(core)), core_block_count)
    index = np.empty(len(mesh.centres), np.int64)
    index[core] = block * WIDTH + lane
    index[rings] = core_block_count * WIDTH + np.arange(len(rings))
    index[mesh.boundary_cells] = block_count * WIDTH + np.arange(len(mesh.boundary_cells))
    return index, core_block_count, block_count


def _sum_by_cell(owner: IntArray, values: ComplexArray) -> ComplexArray:
    return np.bincount(owner, values.real) + 1j * np.bincount(owner, values.imag)


def _build_faces(
    mesh: Mesh, index: IntArray, core_block_count: int, block_count: int
) -> tuple[Faces, FloatArray]:
    """Return the face tables, and the conductance of each of the mesh's faces."""
    centres, start, end = to_complex(mesh.centres), to_complex(mesh.starts), to_complex(mesh.ends)
    delta = centres[mesh.neighbour] - centres[mesh.owner]
    area, to_face = -1j * (end - start), (start + end) / 2 - centres[mesh.owner]
    conductance = np.maximum((area / delta).real, 1e-6)
    gradient = _compute_gradient_weights(mesh.owner, delta, conductance)
    # In a concave corner a centre can lie outside its cell. Velocity is not extrapolated from
    # there, and the reconstruction must not amplify a pressure gradient.
    gradient[np.isin(mesh.owner, mesh.wall.corner_cells)] = 0
    matrix_norm = np.bincount(mesh.owner, conductance * (to_face * delta.conj()).real) / 2
    matrix_norm += np.abs(_sum_by_cell(mesh.owner, conductance * to_face * delta)) / 2
    divisor = np.maximum(mesh.volumes[mesh.owner], matrix_norm[mesh.owner])
    reconstruction = conductance * to_face / divisor

    cell = index[mesh.owner]
    # numpy uses a radix sort for 16-bit integers.
    order = np.argsort(cell.astype(np.min_scalar_type(len(index) + 2 * WIDTH)), kind="stable")
    counts = np.bincount(cell, minlength=block_count * WIDTH)
    row_starts = np.r_[0, np.cumsum(counts.reshape(-1, WIDTH).max(axis=1))]
    rank = np.empty_like(cell)
    rank[order] = np.arange(len(cell)) - (np.cumsum(counts) - counts)[cell[order]]
    row, lane = row_starts[cell // WIDTH] + rank, cell % WIDTH

    def pack_table(*fields: FloatArray) -> FloatArray:
        table = allocate_aligned(row_starts[-1], len(fields), WIDTH)
        offsets = row * (len(fields) * WIDTH) + lane
        for field, values in enumerate(fields):
            table.reshape(-1)[field * WIDTH :][offsets] = values.astype(np.float32)
        return table

    blocks = np.arange(block_count * WIDTH).reshape(-1, WIDTH)
    neighbour = np.repeat(blocks, np.diff(row_starts), axis=0)
    neighbour[row, lane] = index[mesh.neighbour]
    mesh_flux = (np.abs(start) ** 2 - np.abs(end) ** 2) / 2 * (cell < core_block_count * WIDTH)
    from_owner = to_face - MUSCL_KAPPA * delta / 2
    from_neighbour = to_face - (1 - MUSCL_KAPPA / 2) * delta
    offsets = (from_owner.real, from_owner.imag, from_neighbour.real, from_neighbour.imag)
    faces = Faces(
        row_starts=row_starts,
        neighbour=(4 * neighbour).astype(np.uint32),
        geometry=pack_table(area.real, area.imag, conductance, mesh_flux, *offsets),
        area=pack_table(area.real, area.imag),
        gradient_weights=pack_table(gradient.real, gradient.imag),
        reconstruction_weights=pack_table(reconstruction.real, reconstruction.imag),
    )
    return faces, conductance


def _compute_gradient_weights(
    owner: IntArray, delta: ComplexArray, weight: FloatArray
) -> ComplexArray:
    """Return weighted least-squares gradient coefficients, as x + iy for each face.

    Where a cell's neighbours are nearly collinear, the normal equations are regularised: the
    gradient across that line would amplify noise until the run diverges.
    """
    mean = np.bincount(owner, weight * np.abs(delta) ** 2)[owner] / 2
    deviator = _sum_by_cell(owner, weight * delta**2)[owner] / 2
    # The eigenvalues of the normal equations are mean + |deviator| and mean - |deviator|.
    shift = np.maximum(0.15 * mean - (mean - np.abs(deviator)), 0) / 2
    mean, deviator = mean + shift, deviator * (1 - shift / np.maximum(np.abs(deviator), 1e-30))
    weights: ComplexArray = (
        weight * (mean * delta - deviator * delta.conj()) / (mean**2 - np.abs(deviator) ** 2)
    )
    return weights


def _build_wall_faces(mesh: Mesh, index: IntArray) -> WallFaces:
    wall = mesh.wall
    end = to_complex(wall.vertices)
    start = np.empty_like(end)
    start[wall.successor] = end
    return WallFaces(
        cell=index[: len(end)].astype(np.uint32),
        centre=wall.centres,
        foot=wall.centres - wall.distance * wall.normals,
        midpoint=to_pairs((start + end) / 2),
        area=to_pairs(1j * (end - start)),
        length=np.abs(end - start),
        distance=wall.distance,
    )
