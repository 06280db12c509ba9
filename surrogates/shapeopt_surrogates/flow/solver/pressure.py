"""The direct solver of the pressure equation.

The mesh rotates rigidly, so the matrix is constant and is factorised once. Each triangular factor
is cut into panels of WIDTH rows. A panel is stored densely over the columns that any of its rows
uses, and is premultiplied by the inverse of its diagonal block. A solve is then one pass of vector
multiply-adds, with no division and no scatter.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from shapeopt.arrays import FloatArray, IntArray, compile_kernel
from shapeopt_surrogates.flow.solver.simd import (
    WIDTH,
    allocate_aligned,
    broadcast,
    jit_kernel,
    load,
    prefetch,
    store,
)


class CholeskyFactor(NamedTuple):
    """The panels of the forward and the backward substitution of an n x n system.

    Attributes:
        workspace: (3 n,) right-hand side, result of the forward substitution, and solution.
        weights: (entries, WIDTH) coefficient of each entry's source in the rows of its panel.
        sources: (entries,) index in `workspace` that each entry reads.
        panel_ends: (panels,) one past the last entry of each panel, in the order of solution.
        panel_targets: (panels,) block of `workspace` that each panel writes.
        solution_index: (n,) index in `workspace` of each unknown.
    """

    workspace: FloatArray
    weights: FloatArray
    sources: IntArray
    panel_ends: IntArray
    panel_targets: IntArray
    solution_index: IntArray


class _TriangularMatrix(NamedTuple):
    """A triangular matrix in CSR form, with the symmetric permutation to apply to it."""

    row_starts: IntArray
    columns: IntArray
    values: FloatArray
    permutation: IntArray
    inverse_permutation: IntArray


def factorise_matrix(matrix: sparse.csc_array) -> CholeskyFactor:
    """Factorise a symmetric positive definite matrix whose size is a multiple of WIDTH."""
    options = {"SymmetricMode": True}
    lu = splu(matrix, "MMD_AT_PLUS_A", 0, relax=1, panel_size=1, options=options)
    size, lower = matrix.shape[0], lu.L
    lower.data *= np.repeat(np.sqrt(lu.U.diagonal()), np.diff(lower.indptr))
    permutation = _compute_postorder(lower.indptr, lower.indices)
    inverse_permutation = np.argsort(permutation)
    forward, backward = (
        _TriangularMatrix(
            row_starts=factor.indptr,
            columns=factor.indices,
            values=factor.data,
            permutation=permutation,
            inverse_permutation=inverse_permutation,
        )
        for factor in (lower.tocsr(), lower)  # The CSC form of L is the CSR form of its transpose.
    )
    position, blocks = permutation[lu.perm_c], np.arange(size // WIDTH)
    reversed_blocks = blocks[::-1].copy()
    ends = np.cumsum([_count_entries(forward, blocks), _count_entries(backward, reversed_blocks)])
    weights, sources = allocate_aligned(ends[-1], WIDTH), np.zeros(ends[-1], np.uint32)
    _fill_panels(forward, blocks, np.argsort(position), size, weights, sources)
    split, intermediate = ends[len(blocks) - 1], size + np.arange(size)
    _fill_panels(
        backward, reversed_blocks, intermediate, 2 * size, weights[split:], sources[split:]
    )
    return CholeskyFactor(
        workspace=allocate_aligned(3 * size),
        weights=weights,
        sources=sources,
        panel_ends=ends,
        panel_targets=np.r_[len(blocks) + blocks, 2 * len(blocks) + reversed_blocks],
        solution_index=(2 * size + position).astype(np.uint32),
    )


@compile_kernel()
def _compute_postorder(column_starts: IntArray, rows: IntArray) -> IntArray:
    """Return new column indices in which each subtree of the elimination tree is contiguous."""
    size = len(column_starts) - 1
    parent, subtree_size = np.full(size, size), np.ones(size + 1, np.int64)
    for column in range(size):
        for entry in range(column_starts[column], column_starts[column + 1]):
            if column < rows[entry] < parent[column]:
                parent[column] = rows[entry]
        subtree_size[parent[column]] += subtree_size[column]
    permutation, next_free = np.empty(size, np.int32), np.full(size + 1, size)
    for column in range(size - 1, -1, -1):
        permutation[column] = next_free[column] = next_free[parent[column]] - 1
        next_free[parent[column]] -= subtree_size[column]
    return permutation


@compile_kernel()
def _count_entries(matrix: _TriangularMatrix, blocks: IntArray) -> IntArray:
    """Return the number of columns that each panel uses, rounded up to a multiple of four."""
    last_block, counts = np.full(len(matrix.permutation), -1), np.zeros(len(blocks), np.int64)
    for panel, block in enumerate(blocks):
        for row in matrix.inverse_permutation[block * WIDTH : (block + 1) * WIDTH]:
            for entry in range(matrix.row_starts[row], matrix.row_starts[row + 1]):
                counts[panel] += last_block[matrix.columns[entry]] != block
                last_block[matrix.columns[entry]] = block
        counts[panel] += -counts[panel] % 4
    return counts


@compile_kernel()
def _fill_panels(
    matrix: _TriangularMatrix,
    blocks: IntArray,
    input_index: IntArray,
    output_offset: int,
    weights: FloatArray,
    sources: IntArray,
) -> None:
    """Fill the panels whose row i reads `input_index[i]` and writes `output_offset + i`."""
    last_block, column_entry = np.full(len(input_index), -1), np.empty(len(input_index), np.int64)
    diagonal, inverse = np.zeros((WIDTH, WIDTH)), np.zeros((WIDTH, WIDTH), np.float32)
    count = 0
    for block in blocks:
        first_row, start = block * WIDTH, count
        diagonal[:], count = 0, count + WIDTH
        for lane in range(WIDTH):
            weights[start + lane, lane], sources[start + lane] = 1, input_index[first_row + lane]
            row = matrix.inverse_permutation[first_row + lane]
            for entry in range(matrix.row_starts[row], matrix.row_starts[row + 1]):
                column = matrix.permutation[matrix.columns[entry]]
                if first_row <= column < first_row + WIDTH:
                    diagonal[lane, column - first_row] = matrix.values[entry]
                    continue
                if last_block[column] != block:
                    last_block[column], column_entry[column] = block, count
                    sources[count] = output_offset + column
                    count += 1
                weights[column_entry[column], lane] = -matrix.values[entry]
        count += -count % 4
        for unit in range(WIDTH):
            inverse[unit] = 0
            for step in range(WIDTH):
                lane = step if blocks[0] == 0 else WIDTH - 1 - step
                remainder = 1.0 if lane == unit else 0.0
                for other in range(WIDTH):
                    remainder -= diagonal[lane, other] * inverse[unit, other]
                inverse[unit, lane] = remainder / diagonal[lane, lane]
        for entry in range(start, count):
            product = broadcast(0)
            for lane in range(WIDTH):
                product += load(inverse, lane) * weights[entry, lane]
            store(weights, entry, product)


@jit_kernel
def solve_factorised(factor: CholeskyFactor) -> None:
    """Solve in place for the right-hand side at the start of `factor.workspace`."""
    workspace, weights, sources = factor.workspace, factor.weights, factor.sources
    entry = 0
    for panel in range(len(factor.panel_ends)):
        a = b = c = d = broadcast(0)  # Four accumulators hide the multiply-add latency.
        while entry < factor.panel_ends[panel]:
            prefetch(weights, entry)
            prefetch(weights, entry + 2)
            a += load(weights, entry) * workspace[sources[entry]]
            b += load(weights, entry + 1) * workspace[sources[entry + 1]]
            c += load(weights, entry + 2) * workspace[sources[entry + 2]]
            d += load(weights, entry + 3) * workspace[sources[entry + 3]]
            entry += 4
        store(workspace, factor.panel_targets[panel], (a + b) + (c + d))
