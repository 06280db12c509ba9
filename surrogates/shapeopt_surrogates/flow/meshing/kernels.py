"""Compiled geometric queries of the mesh generator."""

import numpy as np

from shapeopt.arrays import BoolArray, ComplexArray, FloatArray, IntArray, compile_kernel


@compile_kernel(fastmath=True)
def compute_clearance(
    points: ComplexArray, normals: ComplexArray, x: FloatArray, y: FloatArray, tolerance: float
) -> FloatArray:
    """Return the radius of the largest empty circle that is tangent at each point.

    Args:
        points: (n,) points of tangency.
        normals: (n,) unit vectors from each point towards the centre of its circle.
        x: (m,) float32 abscissae of the obstacles.
        y: (m,) float32 ordinates of the obstacles.
        tolerance: Obstacles that protrude by less than this length are ignored.

    Returns:
        (n,) radii, at most 1.
    """
    radii = np.empty(len(points))
    margin = np.float32(tolerance)
    curvature = np.empty(len(x), np.float32)
    for i in range(len(points)):
        px, py = np.float32(points[i].real), np.float32(points[i].imag)
        nx, ny = np.float32(normals[i].real), np.float32(normals[i].imag)
        for j in range(len(x)):
            dx, dy = x[j] - px, y[j] - py
            curvature[j] = (dx * nx + dy * ny - margin) / (dx * dx + dy * dy + margin * margin)
        # Positive floats order as their bit patterns do, and LLVM vectorises the integer maximum.
        bits = curvature.view(np.int32)
        max_bits = np.int32(0)
        for j in range(len(x)):
            max_bits = max(max_bits, bits[j])
        bits[0] = max_bits
        radii[i] = 0.5 / max(curvature[0], 0.5)
    return radii


@compile_kernel()
def find_nearest(points: FloatArray, x: FloatArray, y: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the distance from each of (n, 2) `points` to the nearest (x, y), and its index."""
    distance, nearest = np.empty(len(points)), np.empty(len(points), np.int64)
    for i in range(len(points)):
        px, py, min_squared, index = np.float32(points[i, 0]), np.float32(points[i, 1]), np.inf, 0
        for j in range(len(x)):
            squared = (x[j] - px) * (x[j] - px) + (y[j] - py) * (y[j] - py)
            if squared < min_squared:
                min_squared, index = squared, j
        distance[i], nearest[i] = np.sqrt(min_squared), index
    return distance, nearest


@compile_kernel()
def build_voronoi_faces(
    centres: FloatArray,
    triangles: IntArray,
    twin: IntArray,
    is_fluid: BoolArray,
    successor: IntArray,
    wall_vertices: FloatArray,
    is_boundary: BoolArray,
) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
    """Return the owner, neighbour, start point and end point of each face of the dual mesh.

    Args:
        centres: (cells, 2) points of the triangulation; the wall cells come first.
        triangles: (triangles, 3) indices into `centres`.
        twin: (3 * triangles,) opposite half-edges.
        is_fluid: (triangles,) whether a triangle lies in the fluid.
        successor: (wall cells,) next cell along the wall.
        wall_vertices: (wall cells, 2) point of the wall between a cell and its successor.
        is_boundary: (cells,) whether a cell holds boundary values, and so owns no face.
    """
    points = centres[:, 0] + 1j * centres[:, 1]
    vertices = np.zeros(len(triangles), np.complex128)
    for t in range(len(triangles)):
        if is_fluid[t]:
            a = points[triangles[t, 0]]
            b, c = points[triangles[t, 1]] - a, points[triangles[t, 2]] - a
            vertices[t] = a + (b * abs(c) ** 2 - c * abs(b) ** 2) / (2j * (b * c.conjugate()).imag)
            for k in range(3):
                cell, previous = triangles[t, k], triangles[t, (k + 1) % 3]
                if previous < len(successor) and successor[previous] == cell:
                    # A circumcentre inside the solid would invert a face.
                    midpoint = (points[cell] + points[previous]) / 2
                    outward = 1j * (points[previous] - points[cell])
                    if ((vertices[t] - midpoint) / outward).real < 0:
                        vertices[t] = midpoint
    owner, neighbour = np.empty(len(twin), np.int64), np.empty(len(twin), np.int64)
    starts, ends = np.empty((len(twin), 2)), np.empty((len(twin), 2))
    count = 0
    for edge in range(len(twin)):
        left, right = edge // 3, twin[edge] // 3
        a, b = triangles[left, edge % 3], triangles[left, (edge + 1) % 3]
        if twin[edge] < 0 or not (is_fluid[left] or is_fluid[right]) or a < 0 or is_boundary[a]:
            continue
        owner[count], neighbour[count] = a, b
        for out, triangle, cell in ((starts, right, b), (ends, left, a)):
            if is_fluid[triangle]:
                out[count, 0], out[count, 1] = vertices[triangle].real, vertices[triangle].imag
            elif cell < len(wall_vertices):
                out[count, 0], out[count, 1] = wall_vertices[cell, 0], wall_vertices[cell, 1]
            else:
                out[count, 0] = out[count, 1] = np.nan
        count += 1
    return owner[:count], neighbour[:count], starts[:count], ends[:count]
