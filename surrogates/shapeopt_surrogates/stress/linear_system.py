"""The factorised stiffness of a supported part, which may retain rigid-body modes."""

import numpy as np
import scipy.linalg
from scipy.sparse import csc_array, csr_array
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from shapeopt.arrays import FloatArray, IntArray, compile_kernel

MIN_BLOCK_SIZE = 16  # From this many right-hand sides, the vectorised substitution is faster.
RIGID_MODE_TOLERANCE = 1e-3  # Support displacement per unit rigid-body displacement.


class LinearSystem:
    """Solves for displacements. Free rigid-body modes are removed by inertia relief.

    Attributes:
        rigid_modes: (dof_count, mode_count) motions that the supports allow, orthonormal with
            respect to the mass matrix.
    """

    def __init__(
        self, nodes: FloatArray, stiffness: csr_array, mass: csr_array, basis: csc_array
    ) -> None:
        """Factorise the stiffness.

        Args:
            nodes: (node_count, 2) coordinates.
            stiffness: The (dof_count, dof_count) stiffness matrix without supports.
            mass: The mass matrix of the same size.
            basis: (dof_count, unknown_count) orthonormal admissible displacements.
        """
        self._stiffness, self._mass = stiffness, mass
        modes = find_rigid_modes(nodes, basis)
        if modes.size:
            # Fixing the best-conditioned unknowns removes the modes without adding stress.
            pivots = scipy.linalg.qr((basis.T @ modes).T, mode="r", pivoting=True)[1]
            basis = basis[:, np.sort(pivots[modes.shape[1] :])]
            modes = modes @ np.linalg.inv(np.linalg.cholesky(modes.T @ (mass @ modes))).T
        self.rigid_modes: FloatArray = modes
        self._basis, self._momenta = basis, mass @ modes
        self._factors = splu(
            (basis.T @ stiffness @ basis).tocsc(),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0.0,
            options={"SymmetricMode": True},
        )

    def solve_displacements(self, forces: FloatArray) -> FloatArray:
        """Return the displacements for (dof_count,) or (dof_count, n) `forces`, in that shape."""
        if self.rigid_modes.size:
            forces = forces - self._momenta @ (self.rigid_modes.T @ forces)
        displacements: FloatArray = self._basis @ self._solve_reduced(self._basis.T @ forces)
        if self.rigid_modes.size:
            displacements -= self.rigid_modes @ (self._momenta.T @ displacements)
        return displacements

    def solve_first_mode(self) -> tuple[float, FloatArray]:
        """Return the lowest elastic eigenvalue and its mass-normalised (dof_count,) mode."""
        size = self._mass.shape[0]
        inverse = LinearOperator((size, size), self.solve_displacements, dtype=float)
        start = self.solve_displacements(self._mass @ np.random.default_rng(0).random(size))
        values, modes = eigsh(
            self._stiffness, 1, self._mass, sigma=0.0, OPinv=inverse, v0=start, ncv=6, tol=1e-7
        )
        return float(values[0]), modes[:, 0]

    def _solve_reduced(self, forces: FloatArray) -> FloatArray:
        factors = self._factors
        if forces.ndim == 1 or forces.shape[1] < MIN_BLOCK_SIZE:
            return np.asarray(factors.solve(forces))
        block = forces[factors.perm_r.argsort()]
        for triangle, is_upper in ((factors.L, False), (factors.U, True)):
            arrays = triangle.indptr, triangle.indices, triangle.data, triangle.diagonal()
            _solve_triangular_block(*arrays, block, is_upper)
        return np.asarray(block[factors.perm_c])


@compile_kernel(fastmath={"contract"})
def _solve_triangular_block(
    starts: IntArray,
    rows: IntArray,
    entries: FloatArray,
    diagonal: FloatArray,
    block: FloatArray,
    is_upper: bool,
) -> None:
    """Substitute in place through a CSC triangle, for all columns of `block` at once."""
    pivot_row = np.empty(block.shape[1])
    for step in range(len(block)):
        column = len(block) - 1 - step if is_upper else step
        source, inverse = block[column], 1 / diagonal[column]
        for k in range(len(pivot_row)):
            source[k] *= inverse
            pivot_row[k] = source[k]
        for index in range(starts[column], starts[column + 1]):
            if rows[index] != column:
                target, entry = block[rows[index]], entries[index]
                for k in range(len(pivot_row)):
                    target[k] -= entry * pivot_row[k]


def find_rigid_modes(nodes: FloatArray, basis: csc_array) -> FloatArray:
    """Find the rigid-body motions that lie in the span of the admissible displacements.

    Args:
        nodes: (node_count, 2) coordinates.
        basis: (2 * node_count, unknown_count) orthonormal admissible displacements.

    Returns:
        (2 * node_count, mode_count) motions of order 1; `mode_count` is from 0 to 3.
    """
    x, y = ((nodes - nodes.mean(axis=0)) / np.ptp(nodes, axis=0).max()).T
    modes = np.zeros((len(nodes), 2, 3))
    modes[:, 0, 0], modes[:, 1, 1], modes[:, 0, 2], modes[:, 1, 2] = 1, 1, -y, x
    motions = modes.reshape(-1, 3)
    residuals = motions - basis @ (basis.T @ motions)
    squares, combinations = np.linalg.eigh(residuals.T @ residuals)
    is_free = squares <= max(RIGID_MODE_TOLERANCE**2 * squares[-1], 1e-18)
    return np.asarray(motions @ combinations[:, is_free])
