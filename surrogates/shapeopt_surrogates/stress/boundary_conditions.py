"""Loads as nodal forces, and supports as a basis of the admissible displacements."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, csc_array
from scipy.sparse.csgraph import connected_components

from shapeopt.arrays import ComplexArray, FloatArray, IntArray
from shapeopt.geometry.curves import to_complex, to_coordinates
from shapeopt_surrogates.stress.conditions import Load, Support
from shapeopt_surrogates.stress.meshing import ModelError, PartMesh

MAX_BEARING_MISALIGNMENT = 0.05  # Radians between a bearing load and its resultant.
MIN_NORMAL_AGREEMENT = 0.995  # A sliding node whose edge normals agree less is at a corner.

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(4)
# The quadratic shape functions of an edge's start, middle and end node, (3, point_count).
_VALUES = np.array([_POINTS * (_POINTS - 1) / 2, 1 - _POINTS**2, _POINTS * (_POINTS + 1) / 2])
_DERIVATIVES = np.array([_POINTS - 0.5, -2 * _POINTS, _POINTS + 0.5])


def compute_edge_forces(load: Load, normals: ComplexArray, area_factor: float) -> ComplexArray:
    """Distribute a load over the elements of its layer's edges.

    Args:
        load: The load.
        normals: Complex outward normals, each as long as its element of the outline.
        area_factor: The area of the edge's face per unit length of outline, in mm2.

    Returns:
        The complex force on each element, in N.

    Raises:
        ModelError: If a bearing load's edges do not surround the pin on the loaded side.
    """
    lengths = np.abs(normals)
    if load.force:
        return np.asarray(complex(*load.force) * lengths / lengths.sum())
    if load.bearing:
        force = complex(*load.bearing)
        forces = normals * np.minimum((normals.conj() * force).real, 0) / lengths
        resultant = forces.sum()
        if not resultant or abs(np.angle(resultant / force)) > MAX_BEARING_MISALIGNMENT:
            raise ModelError(
                f"the bearing load {list(load.bearing)} on layer {load.layer!r} needs a hole "
                "whose edge faces it; use force for other edges"
            )
        return np.asarray(forces * force / resultant)
    pressure = load.pressure or 0.0
    xx, yy, xy = load.stress or (-pressure, -pressure, 0.0)
    x, y = area_factor * normals.real, area_factor * normals.imag
    return np.asarray(xx * x + xy * y + 1j * (xy * x + yy * y))


def assemble_load(part: PartMesh, load: Load, area_factor: float) -> FloatArray:
    """Return the (2 * node_count,) nodal forces of `load` in N; see `compute_edge_forces`."""
    edges = part.boundary_edges[part.layer_edges[load.layer]]
    forces = np.zeros(len(part.nodes), complex)
    point_forces = compute_edge_forces(load, _compute_normals(part, edges), area_factor)
    np.add.at(forces, edges, point_forces @ _VALUES.T)
    return to_coordinates(forces).ravel()


def build_support_basis(part: PartMesh, supports: Sequence[Support]) -> csc_array:
    """Build an orthonormal basis of the displacements that the supports admit.

    Args:
        part: The mesh.
        supports: Where supports of different kinds meet, the node is fixed.

    Returns:
        A (2 * node_count, unknown_count) matrix.
    """
    points = to_complex(part.nodes)
    kind_counts, groups = np.zeros(len(points), int), []
    for kind in ("clamped", "pinned", "sliding"):
        flags = [part.layer_edges[support.layer] for support in supports if support.kind == kind]
        if flags:
            edges = part.boundary_edges[np.any(flags, axis=0)]
            kind_counts[np.unique(edges)] += 1
            groups.append((kind, edges))
    free = np.flatnonzero(kind_counts == 0).repeat(2)
    # Each entry moves one node in one complex direction, and belongs to one column.
    nodes, directions = [free], [np.tile([1, 1j], len(free) // 2)]
    columns, column_count = [np.arange(len(free))], len(free)
    for kind, edges in groups:
        if kind == "clamped":
            continue
        find_motions = _find_pin_rotations if kind == "pinned" else _find_sliding_directions
        moving, motions, labels = find_motions(part, edges)
        is_exclusive = kind_counts[moving] == 1
        labels = np.unique(labels[is_exclusive], return_inverse=True)[1]
        nodes.append(moving[is_exclusive])
        directions.append(motions[is_exclusive])
        columns.append(column_count + labels)
        column_count += int(labels.max(initial=-1)) + 1
    node, direction, column = map(np.concatenate, (nodes, directions, columns))
    direction = direction / np.sqrt(np.bincount(column, np.abs(direction) ** 2))[column]
    coordinates = np.append(2 * node, 2 * node + 1), np.tile(column, 2)
    entries = np.append(direction.real, direction.imag)
    basis = coo_array((entries, coordinates), (2 * len(points), column_count)).tocsc()
    basis.eliminate_zeros()
    return basis


def _compute_normals(part: PartMesh, edges: IntArray) -> ComplexArray:
    """Return (edge_count, point_count) outward normals, scaled by the quadrature length."""
    return np.asarray(-1j * (to_complex(part.nodes)[edges] @ _DERIVATIVES) * _WEIGHTS)


def _find_pin_rotations(part: PartMesh, edges: IntArray) -> tuple[IntArray, ComplexArray, IntArray]:
    """Return the nodes, their motion as each connected edge rotates, and that edge's label."""
    points = to_complex(part.nodes)
    links = edges[:, :2].ravel(), edges[:, 1:].ravel()
    graph = coo_array((np.ones(edges.shape[0] * 2), links), (len(points),) * 2)
    labels = connected_components(graph, directed=False)[1]
    lengths = np.abs(_compute_normals(part, edges))
    moments, totals = np.zeros(len(points), complex), np.zeros(len(points))
    np.add.at(moments, labels[edges[:, 0]], (lengths * (points[edges] @ _VALUES)).sum(axis=1))
    np.add.at(totals, labels[edges[:, 0]], lengths.sum(axis=1))
    nodes = np.unique(edges)
    centres = moments[labels[nodes]] / totals[labels[nodes]]
    return nodes, 1j * (points[nodes] - centres), labels[nodes]


def _find_sliding_directions(
    part: PartMesh, edges: IntArray
) -> tuple[IntArray, ComplexArray, IntArray]:
    """Return the nodes that can slide, their tangents, and one label for each."""
    contributions = _compute_normals(part, edges) @ _VALUES.T
    normals, magnitudes = np.zeros(len(part.nodes), complex), np.zeros(len(part.nodes))
    np.add.at(normals, edges, contributions)
    np.add.at(magnitudes, edges, np.abs(contributions))
    nodes = np.flatnonzero(np.abs(normals) > MIN_NORMAL_AGREEMENT * magnitudes)
    return nodes, 1j * normals[nodes], nodes
