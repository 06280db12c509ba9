"""Shape derivatives of the metrics, by direct differentiation of the discrete equations."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from shapeopt.arrays import FloatArray
from shapeopt_surrogates.stress.solution import StressSolution

ACTIVE_FRACTION = 0.3  # Points below this fraction of a case's peak stress are not differentiated.
DISPLACEMENT_NODE_COUNT = 12


class Linearisation(NamedTuple):
    """A metric as the largest of n smooth `values`, with their (n, mode_count) `jacobian`."""

    values: FloatArray
    jacobian: FloatArray


def compute_metric_derivatives(
    solution: StressSolution, velocities: FloatArray, names: Collection[str]
) -> dict[str, Linearisation]:
    """Differentiate metrics with respect to motions of the mesh.

    Args:
        solution: The solved part.
        velocities: (node_count, 2, mode_count) motion of each node per unit of each mode. It must
            be zero on the edges that carry supports and loads.
        names: Any of `area`, `frequency`, and `stress_max`, `displacement` and `compliance` with
            or without the suffix of a load case.

    Returns:
        The linearisation of each named metric.
    """
    grid, flat = solution.discretisation, velocities.reshape(-1, velocities.shape[2])
    results: dict[str, list[Linearisation]] = {name: [] for name in names}
    if "area" in names:
        gradient = _integrate_divergence(solution, grid.weights) @ flat
        results["area"].append(Linearisation(np.array([solution.shape.area]), gradient[None]))
    if "frequency" in names:
        results["frequency"].append(_compute_frequency_derivative(solution, flat))
    functions = {
        "stress_max": _compute_stress_derivative,
        "displacement": _compute_displacement_derivative,
        "compliance": _compute_compliance_derivative,
    }
    for case, case_name in enumerate(solution.case_names):
        requested = {
            metric: [name for name in (metric, f"{metric}_{case_name}") if name in names]
            for metric in functions
        }
        if not any(requested.values()):
            continue
        residuals = _assemble_shape_derivative(solution, solution.displacements[case]) @ flat
        rates = -solution.system.solve_displacements(residuals).reshape(velocities.shape)
        for metric, differentiate in functions.items():
            for name in requested[metric]:
                results[name].append(differentiate(solution, case, velocities, rates))
    return {
        name: Linearisation(*map(np.concatenate, zip(*parts, strict=True)))
        for name, parts in results.items()
    }


def _assemble_shape_derivative(solution: StressSolution, displacement: FloatArray) -> csr_array:
    """Return the derivative of the internal forces with respect to the node coordinates."""
    gradient = solution.discretisation.compute_gradient(displacement)
    stress = np.einsum("ijkl,eqkl->eqij", solution.elasticity, gradient, optimize=True)
    dilation = stress[..., None, None] * np.eye(2)
    straining = np.einsum("ijml,eqmk->eqijkl", solution.elasticity, gradient, optimize=True)
    tensor = dilation - dilation.swapaxes(3, 5) - straining
    return solution.discretisation.assemble_stiffness(solution.area_factor * tensor)


def _integrate_divergence(solution: StressSolution, weights: FloatArray) -> FloatArray:
    """Return the (2 * node_count,) coefficients of the weighted integral of div(velocity)."""
    grid = solution.discretisation
    dofs = 2 * grid.elements[:, None] + np.arange(2)[:, None]
    integrals = np.einsum("eq,eqja->eja", weights, grid.gradients)
    return np.bincount(dofs.ravel(), integrals.ravel(), 2 * grid.node_count).astype(float)


def _compute_stress_derivative(
    solution: StressSolution, case: int, velocities: FloatArray, rates: FloatArray
) -> Linearisation:
    grid, von_mises = solution.discretisation, solution.sampled_von_mises[case]
    # Peaks lie on the boundary, except below a concentrated pressure.
    on_boundary = np.zeros(grid.node_count)
    on_boundary[solution.part.boundary_edges] = 1
    threshold = np.where(solution.sampling @ on_boundary != 0, ACTIVE_FRACTION, 0.95)
    samples = np.flatnonzero(von_mises >= threshold * von_mises.max())
    stress, ratio = solution.sampled_stresses[case, samples], solution.out_of_plane_ratio
    trace = np.trace(stress, axis1=1, axis2=2)[:, None, None]
    deviator = 3 * stress + trace * (2 * ratio**2 - 2 * ratio - 1) * np.eye(2)
    by_stress = deviator / (2 * von_mises[samples, None, None])
    by_gradient = (by_stress.reshape(-1, 4) @ solution.elasticity.reshape(4, 4)).reshape(-1, 2, 2)

    # Each sample is a weighted sum over the nodes of several elements.
    terms = (solution.sampling[samples] @ grid.averaging).tocoo()
    element, node = np.divmod(terms.col, 6)
    gradient = grid.compute_gradient(solution.displacements[case], at_nodes=True)[element, node]
    by_rate = (
        terms.data[:, None, None] * by_gradient[terms.row] @ grid.nodal_gradients[element, node]
    )
    dofs = 2 * grid.elements[element, None] + np.arange(2)[:, None]
    coordinates, shape = (terms.row.repeat(12), dofs.ravel()), (len(samples), 2 * grid.node_count)
    jacobian = sum(
        coo_array((coefficients.ravel(), coordinates), shape).tocsr() @ field.reshape(shape[1], -1)
        for coefficients, field in ((by_rate, rates), (-gradient.mT @ by_rate, velocities))
    )
    return Linearisation(von_mises[samples], np.asarray(jacobian))


def _compute_displacement_derivative(
    solution: StressSolution, case: int, velocities: FloatArray, rates: FloatArray
) -> Linearisation:
    displacement = solution.displacements[case]
    magnitudes = np.linalg.norm(displacement, axis=1)
    nodes = np.argsort(-magnitudes, kind="stable")[: 4 * DISPLACEMENT_NODE_COUNT : 4]
    directions = displacement[nodes] / magnitudes[nodes, None]
    return Linearisation(magnitudes[nodes], np.einsum("ni,nim->nm", directions, rates[nodes]))


def _compute_compliance_derivative(
    solution: StressSolution, case: int, velocities: FloatArray, rates: FloatArray
) -> Linearisation:
    forces = solution.forces[case].reshape(1, -1)
    values = forces @ solution.displacements[case].ravel()
    return Linearisation(values, forces @ rates.reshape(forces.size, -1))


def _compute_frequency_derivative(
    solution: StressSolution, velocities: FloatArray
) -> Linearisation:
    grid, (eigenvalue, mode) = solution.discretisation, solution.first_mode
    squares = ((grid.values @ mode[grid.elements]) ** 2).sum(axis=2)
    gradient = mode.ravel() @ _assemble_shape_derivative(solution, mode)
    gradient -= eigenvalue * _integrate_divergence(solution, grid.weights * squares)
    frequency = np.array([solution.compute_metrics()["frequency"]])
    return Linearisation(frequency, (gradient @ velocities)[None] * frequency / (2 * eigenvalue))
