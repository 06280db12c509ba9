import numpy as np
from scipy import sparse

from shapeopt_surrogates.flow.solver.pressure import factorise_matrix, solve_factorised


def test_panel_factor_solves_poisson_matrix():
    laplacian = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(24, 24))
    matrix = sparse.csc_array(sparse.kronsum(laplacian, laplacian))
    expected, factor = np.random.default_rng(0).normal(size=24 * 24), factorise_matrix(matrix)
    factor.workspace[: len(expected)] = matrix @ expected
    solve_factorised(factor)
    np.testing.assert_allclose(factor.workspace[factor.solution_index], expected, atol=1e-4)
