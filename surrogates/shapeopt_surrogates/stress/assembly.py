"""Assembly of plane elasticity from a scikit-fem basis of quadratic triangles.

The degrees of freedom are interleaved: x and y of node 0, then of node 1, and so on. All element
matrices come from one batched product, which is several times faster than a `BilinearForm` that
is called for each of the 144 pairs of basis functions.
"""

import numpy as np
import skfem
from scipy.sparse import coo_array, csr_array, eye_array, kron

from shapeopt.arrays import FloatArray
from shapeopt_surrogates.stress.conditions import Material
from shapeopt_surrogates.stress.meshing import ModelError, PartMesh

QUADRATURE_ORDER = 4
ELEMENT = skfem.ElementTriP2()


def build_elasticity_tensor(material: Material, is_plane_strain: bool) -> FloatArray:
    """Return the (2, 2, 2, 2) tensor that maps a displacement gradient to stress in MPa."""
    modulus, ratio = material.youngs_modulus, material.poisson_ratio
    shear = modulus / (2 * (1 + ratio))
    lame = 2 * shear * ratio / (1 - 2 * ratio if is_plane_strain else 1 - ratio)
    pairs = np.einsum("ij,kl->ijkl", np.eye(2), np.eye(2))
    return np.asarray(lame * pairs + shear * (pairs.swapaxes(1, 2) + pairs.swapaxes(1, 3)))


def compute_von_mises(stress: FloatArray, out_of_plane_ratio: float) -> FloatArray:
    """Compute the von Mises stress.

    Args:
        stress: (..., 2, 2) in-plane stress tensors.
        out_of_plane_ratio: The normal stress along z over the in-plane trace: Poisson's ratio
            in plane strain, 0 in plane stress.

    Returns:
        The (...) equivalent stresses, in the unit of `stress`.
    """
    xx, yy, xy = stress[..., 0, 0], stress[..., 1, 1], stress[..., 0, 1]
    zz = out_of_plane_ratio * (xx + yy)
    return np.asarray(np.sqrt(((xx - yy) ** 2 + (yy - zz) ** 2 + (zz - xx) ** 2) / 2 + 3 * xy**2))


class Discretisation:
    """The shape functions of a mesh at its quadrature points and nodes.

    Attributes:
        elements: (element_count, 6) nodes of each element.
        node_count: The number of nodes.
        weights: (element_count, point_count) quadrature weights, in square length units.
        values: (point_count, 6) shape functions at the quadrature points.
        gradients: (element_count, point_count, 2, 6) their gradients at the quadrature points.
        nodal_gradients: (element_count, 6, 2, 6) their gradients at the element's nodes.
        averaging: (node_count, 6 * element_count) mean over the elements that share each node.
    """

    def __init__(self, part: PartMesh) -> None:
        """Evaluate the shape functions of `part`.

        Raises:
            ModelError: If a curved element is inverted.
        """
        points, weights = skfem.quadrature.get_quadrature(ELEMENT, QUADRATURE_ORDER)
        count, points = len(weights), np.hstack([points, ELEMENT.doflocs.T])
        self.elements, self.node_count = part.elements, len(part.nodes)
        functions = [ELEMENT.lbasis(points, index) for index in range(6)]
        local_gradients = np.stack([gradient.T for _, gradient in functions], axis=-1)
        # The transposed Jacobian of the isoparametric map, (element, point, local, global).
        jacobians = local_gradients @ part.nodes[self.elements][:, None]
        (a, b), (c, d) = jacobians.transpose(2, 3, 0, 1)
        determinants = a * d - b * c
        if (is_inverted := determinants.min(axis=1) * determinants.max(axis=1) <= 0).any():
            x, y = part.nodes[self.elements[is_inverted.argmax(), 0]]
            raise ModelError(f"the outline has a cusp near ({x:.4g}, {y:.4g})")
        inverses = (np.array([[d, -b], [-c, a]]) / determinants).transpose(2, 3, 0, 1)
        gradients = inverses @ local_gradients
        self.weights: FloatArray = np.abs(determinants[:, :count]) * weights
        self.values: FloatArray = np.column_stack([value[:count] for value, _ in functions])
        self.gradients: FloatArray = gradients[:, :count]
        self.nodal_gradients: FloatArray = gradients[:, count:]
        nodes = self.elements.ravel()
        self.averaging = csr_array((1 / np.bincount(nodes)[nodes], (nodes, np.arange(len(nodes)))))

    def assemble_stiffness(self, tensor: FloatArray) -> csr_array:
        """Assemble the integral of `grad(v)[i, j] * tensor[i, j, k, l] * grad(u)[k, l]`.

        Args:
            tensor: (2, 2, 2, 2), or (element_count, point_count, 2, 2, 2, 2).

        Returns:
            The (2 * node_count, 2 * node_count) matrix, per unit thickness.
        """
        element_count = len(self.elements)
        flux = tensor.swapaxes(-3, -4).reshape(*tensor.shape[:-4], 8, 2) @ self.gradients
        weighted = (self.weights[..., None, None] * self.gradients).reshape(element_count, -1, 6)
        matrices = weighted.mT @ flux.reshape(element_count, -1, 24)  # (element, a, i, k, b)
        rows = 2 * self.elements[:, :, None] + np.arange(2)
        indices = np.broadcast_arrays(rows[..., None, None], rows.mT[:, None, None])
        coordinates = tuple(index.ravel() for index in indices)
        return coo_array((matrices.ravel(), coordinates), (2 * self.node_count,) * 2).tocsr()

    def assemble_mass(self) -> csr_array:
        """Assemble the (2 * node_count, 2 * node_count) mass matrix for unit areal density."""
        matrices = self.weights @ np.einsum("qa,qb->qab", self.values, self.values).reshape(-1, 36)
        coordinates = self.elements.repeat(6, axis=1).ravel(), np.tile(self.elements, 6).ravel()
        return kron(coo_array((matrices.ravel(), coordinates)).tocsr(), eye_array(2), "csr")

    def compute_gradient(self, field: FloatArray, at_nodes: bool = False) -> FloatArray:
        """Differentiate a (node_count, 2) vector field within each element.

        Returns:
            (element_count, point_count, 2, 2) derivatives of component i along axis j, at the
            quadrature points or, if `at_nodes`, at the element's six nodes.
        """
        gradients = self.nodal_gradients if at_nodes else self.gradients
        return np.asarray((gradients @ field[self.elements][:, None]).mT)
