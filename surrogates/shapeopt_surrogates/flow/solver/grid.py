"""The constant tables that the kernels read: a mesh laid out in blocks of WIDTH cells.

The blocks are ordered: the core, which rotates with the rotor; the rings, whose fields stay at
rest; the boundary. A block has as many face rows as its cell with the most faces, and padding faces
have no area.
"""

from typing import NamedTuple

from shapeopt.arrays import FloatArray, IntArray
from shapeopt_surrogates.flow.solver.pressure import CholeskyFactor

MUSCL_KAPPA = 1 / 3
"""Weight of central differences in the upwind face value: van Leer's third-order scheme."""
AREA_X, AREA_Y, CONDUCTANCE, MESH_FLUX, OWNER_X, OWNER_Y, NEIGHBOUR_X, NEIGHBOUR_Y = range(8)
GEOMETRY_FIELDS = 8


class Faces(NamedTuple):
    """Face tables of shape (rows, ..., WIDTH). Each face is listed from both of its cells.

    Attributes:
        row_starts: (blocks + 1,) first row of each block, and one past the last.
        neighbour: Flat offset of the neighbouring cell in a vec4 array.
        geometry: GEOMETRY_FIELDS values: the outward area vector; the area over the distance
            between the centres; the volume swept per radian (zero in the rings); and the vectors
            from the owner and from the neighbour to the face, less their MUSCL_KAPPA part.
        area: The outward area vector again, for the kernels that read nothing else.
        gradient_weights: Least-squares weights of the difference to the neighbour.
        reconstruction_weights: The same for the pressure gradient, which is reconstructed from the
            face-normal gradients (Perot 2000, J. Comput. Phys. 159:58).
    """

    row_starts: IntArray
    neighbour: IntArray
    geometry: FloatArray
    area: FloatArray
    gradient_weights: FloatArray
    reconstruction_weights: FloatArray


class WallFaces(NamedTuple):
    """The wall face of each wall cell.

    Attributes:
        cell: (n,) index of the cell.
        centre: (n, 2) centre of the cell.
        foot: (n, 2) projection of the cell centre onto the outline.
        midpoint: (n, 2) midpoint of the face, which is a chord of the outline.
        area: (n, 2) area vector, pointing into the solid.
        length: (n,) length of the face.
        distance: Distance from the cell centres to the outline.
    """

    cell: IntArray
    centre: FloatArray
    foot: FloatArray
    midpoint: FloatArray
    area: FloatArray
    length: FloatArray
    distance: float


class Grid(NamedTuple):
    """All constant inputs of the kernels.

    Attributes:
        faces: The interior faces.
        walls: The wall faces.
        factor: The factorised pressure matrix.
        volume: (cells,) cell areas.
        wall_distance: (cells,) distance to the nearest wall.
        core_block_count: Number of blocks that rotate with the rotor.
        block_count: Number of blocks that are solved: all but those of the boundary.
        ring_starts: First cell of each solved ring, and one past the last.
        boundary: (n, 2) each boundary cell and its nearest solved cell.
        boundary_normal: (n, 2) outward unit normals.
    """

    faces: Faces
    walls: WallFaces
    factor: CholeskyFactor
    volume: FloatArray
    wall_distance: FloatArray
    core_block_count: int
    block_count: int
    ring_starts: IntArray
    boundary: IntArray
    boundary_normal: FloatArray
