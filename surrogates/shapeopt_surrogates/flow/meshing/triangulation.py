"""Constrained Delaunay triangulation with refinement to a graded size field.

Qhull accepts no constraints, which thin walls need, and would cost a quarter of a draft solve.

Half-edge `edge` belongs to triangle `edge // 3` and runs counter-clockwise from `origin[edge]`.
Points are inserted with Lawson's flips, constraints are recovered as in Sloan (1993, Comput.
Struct. 47:441), and Steiner points are off-centres (Ungor 2004, LATIN 2004:152).
"""

from typing import NamedTuple

import numpy as np

from shapeopt.arrays import BoolArray, FloatArray, IntArray, compile_kernel

MAX_CIRCUMRADIUS = 0.74
"""Refinement threshold in local sizes; an equilateral triangle has 0.58."""
SMOOTHING_PASSES = 3

_jit_kernel = compile_kernel(_nrt=False)
_jit_inline = compile_kernel(_nrt=False, cache=False, forceinline=True)


class Triangulation(NamedTuple):
    """A half-edge mesh in preallocated arrays. The first three points enclose all the others.

    Attributes:
        points: (points, 2) coordinates.
        sizes: (points,) target spacing at each point.
        successor: (points,) next point along a wall, with solid on the left; -1 off the walls.
        origin: (half-edges,) first point of each half-edge.
        twin: (half-edges,) opposite half-edge; -1 on the enclosing triangle.
        is_solid: (triangles,) whether a triangle lies inside a wall.
        counts: The numbers of points and of half-edges in use.
        flip_stack: Workspace for the half-edges that an insertion still has to test.
    """

    points: FloatArray
    sizes: FloatArray
    successor: IntArray
    origin: IntArray
    twin: IntArray
    is_solid: BoolArray
    counts: IntArray
    flip_stack: IntArray


class Grading(NamedTuple):
    """The size field of the refinement.

    Attributes:
        growth_rate: Size increase per unit distance (dimensionless).
        max_size: Upper bound of the size.
        max_radius: Steiner points lie within this distance of the origin.
    """

    growth_rate: float
    max_size: float
    max_radius: float


@_jit_inline
def _get_next(edge: int) -> int:
    return edge - 2 if edge % 3 == 2 else edge + 1


@_jit_inline
def _get_previous(edge: int) -> int:
    return edge + 2 if edge % 3 == 0 else edge - 1


@_jit_inline
def _compute_orientation(points: FloatArray, a: int, b: int, x: float, y: float) -> float:
    """Return twice the signed area of a, b and (x, y): positive if counter-clockwise."""
    ax, ay = points[a, 0], points[a, 1]
    area: float = (points[b, 0] - ax) * (y - ay) - (points[b, 1] - ay) * (x - ax)
    return area


@_jit_inline
def _set_twins(twin: IntArray, edge: int, other: int) -> None:
    twin[edge] = other
    if other >= 0:
        twin[other] = edge


@_jit_inline
def _is_wall(mesh: Triangulation, edge: int) -> bool:
    a, b = mesh.origin[edge], mesh.origin[_get_next(edge)]
    return bool(mesh.successor[a] == b or mesh.successor[b] == a)


@_jit_inline
def _flip_edge(origin: IntArray, twin: IntArray, edge: int) -> None:
    """Swap the diagonal of the two triangles that share `edge`."""
    opposite = twin[edge]
    before_edge, before_opposite = _get_previous(edge), _get_previous(opposite)
    origin[edge], origin[opposite] = origin[before_opposite], origin[before_edge]
    outer_edge, outer_opposite = twin[before_edge], twin[before_opposite]
    _set_twins(twin, edge, outer_opposite)
    _set_twins(twin, opposite, outer_edge)
    _set_twins(twin, before_edge, before_opposite)


@_jit_inline
def _is_illegal(mesh: Triangulation, edge: int) -> bool:
    """Return whether the point across `edge` is inside the circumcircle, beyond rounding error."""
    if mesh.twin[edge] < 0 or _is_wall(mesh, edge):
        return False
    p, origin = mesh.points, mesh.origin
    a, b, c = origin[edge], origin[_get_next(edge)], origin[_get_previous(edge)]
    d = origin[_get_previous(mesh.twin[edge])]
    ax, ay, bx, by = p[a, 0] - p[d, 0], p[a, 1] - p[d, 1], p[b, 0] - p[d, 0], p[b, 1] - p[d, 1]
    cx, cy = p[c, 0] - p[d, 0], p[c, 1] - p[d, 1]
    term_a = (ax * ax + ay * ay) * (bx * cy - by * cx)
    term_b = (bx * bx + by * by) * (cx * ay - cy * ax)
    term_c = (cx * cx + cy * cy) * (ax * by - ay * bx)
    return bool(term_a + term_b + term_c > 1e-9 * (abs(term_a) + abs(term_b) + abs(term_c)))


@_jit_kernel
def _restore_delaunay(mesh: Triangulation) -> None:
    for _ in range(200):
        flip_count = 0
        for edge in range(mesh.counts[1]):
            if mesh.twin[edge] > edge and _is_illegal(mesh, edge):
                _flip_edge(mesh.origin, mesh.twin, edge)
                flip_count += 1
        if flip_count == 0:
            return


@_jit_kernel
def _locate_point(mesh: Triangulation, edge: int, x: float, y: float, crosses_walls: bool) -> int:
    """Walk from `edge` to the triangle that contains (x, y); return -1 if a wall blocks it."""
    for step in range(mesh.counts[1]):
        edge = edge - edge % 3 + (step * 40503 >> 7) % 3  # A fixed edge order can cycle.
        is_inside = True
        for _ in range(3):
            edge = _get_next(edge)
            a, b = mesh.origin[edge], mesh.origin[_get_next(edge)]
            if _compute_orientation(mesh.points, a, b, x, y) < -1e-15:
                is_inside = False
                break
        if is_inside:
            return edge // 3
        if mesh.twin[edge] < 0 or (not crosses_walls and _is_wall(mesh, edge)):
            break
        edge = mesh.twin[edge]
    return -1


@_jit_kernel
def _insert_point(mesh: Triangulation, triangle: int, x: float, y: float, size: float) -> None:
    """Split `triangle` into three at (x, y), and flip edges until all are locally Delaunay."""
    origin, twin, stack = mesh.origin, mesh.twin, mesh.flip_stack
    point, second, third, first = mesh.counts[0], mesh.counts[1], mesh.counts[1] + 3, 3 * triangle
    mesh.points[point, 0], mesh.points[point, 1], mesh.sizes[point] = x, y, size
    mesh.counts[0] += 1
    mesh.counts[1] += 6
    for new, old in ((second, first + 1), (third, first + 2)):
        origin[new], origin[new + 1], origin[new + 2] = origin[old], origin[_get_next(old)], point
        mesh.is_solid[new // 3] = mesh.is_solid[triangle]
        _set_twins(twin, new, twin[old])
    origin[first + 2] = point
    _set_twins(twin, first + 1, second + 2)
    _set_twins(twin, second + 1, third + 2)
    _set_twins(twin, third + 1, first + 2)
    stack[0], stack[1], stack[2] = first, second, third
    depth = 3
    while 0 < depth < len(stack):
        depth -= 1
        edge = stack[depth]
        if _is_illegal(mesh, edge):
            stack[depth + 1] = _get_next(twin[edge])
            _flip_edge(origin, twin, edge)
            depth += 2


@_jit_inline
def _is_separating(p: FloatArray, a: int, b: int, c: int, d: int) -> bool:
    """Return whether points c and d lie strictly on opposite sides of the line ab."""
    side_c = _compute_orientation(p, a, b, p[c, 0], p[c, 1])
    return side_c * _compute_orientation(p, a, b, p[d, 0], p[d, 1]) < 0


@_jit_inline
def _is_crossing(p: FloatArray, a: int, b: int, c: int, d: int) -> bool:
    return _is_separating(p, a, b, c, d) and _is_separating(p, c, d, a, b)


@_jit_kernel
def _recover_wall(mesh: Triangulation, a: int, b: int) -> None:
    """Flip the edges that cross the wall segment from a to b, until none does."""
    p, origin, twin = mesh.points, mesh.origin, mesh.twin
    for attempt in range(60):
        crossing_count = 0
        for edge in range(mesh.counts[1]):
            c, d = origin[edge], origin[_get_next(edge)]
            if twin[edge] > edge and _is_crossing(p, a, b, c, d):
                crossing_count += 1
                left, right = origin[_get_previous(edge)], origin[_get_previous(twin[edge])]
                is_useful = not _is_crossing(p, a, b, left, right) or (attempt + edge) % 3 == 0
                if is_useful and _is_crossing(p, c, d, left, right) and not _is_wall(mesh, edge):
                    _flip_edge(origin, twin, edge)
        if crossing_count == 0:
            return


@compile_kernel()
def _mark_solid(mesh: Triangulation) -> None:
    """Recover every wall segment, and flood-fill the triangles on its left as solid."""
    origin, successor, edge_count = mesh.origin, mesh.successor, mesh.counts[1]
    has_segment = np.zeros(mesh.counts[0], np.bool_)
    for edge in range(edge_count):
        has_segment[origin[edge]] |= successor[origin[edge]] == origin[_get_next(edge)]
    for point in range(3, mesh.counts[0]):
        if not has_segment[point] and successor[point] >= 0:
            _recover_wall(mesh, point, successor[point])
    _restore_delaunay(mesh)
    stack = [e // 3 for e in range(edge_count) if successor[origin[e]] == origin[_get_next(e)]]
    while stack:
        triangle = stack.pop()
        if not mesh.is_solid[triangle]:
            mesh.is_solid[triangle] = True
            for edge in range(3 * triangle, 3 * triangle + 3):
                if mesh.twin[edge] >= 0 and not _is_wall(mesh, edge):
                    stack.append(mesh.twin[edge] // 3)


@_jit_kernel
def _insert_points(mesh: Triangulation, points: FloatArray) -> None:
    triangle = 0
    for i in range(len(points)):
        triangle = _locate_point(mesh, 3 * max(triangle, 0), points[i, 0], points[i, 1], True)
        if triangle >= 0 and not mesh.is_solid[triangle]:
            _insert_point(mesh, triangle, points[i, 0], points[i, 1], points[i, 2])


@_jit_inline
def _split_triangle(mesh: Triangulation, edge: int, fixed_count: int, grading: Grading) -> None:
    """Insert the off-centre of `edge`, if its triangle is larger than the size field allows."""
    p, size, origin = mesh.points, mesh.sizes, mesh.origin
    a, b, c = origin[edge], origin[_get_next(edge)], origin[_get_previous(edge)]
    ex, ey = p[b, 0] - p[a, 0], p[b, 1] - p[a, 1]
    length = np.sqrt(ex * ex + ey * ey)
    target_size = min(0.5 * (size[a] + size[b]) * (1 + grading.growth_rate / 2), grading.max_size)
    dot = (p[a, 0] - p[c, 0]) * (p[b, 0] - p[c, 0]) + (p[a, 1] - p[c, 1]) * (p[b, 1] - p[c, 1])
    centre_height = 0.5 * length * dot / _compute_orientation(p, a, b, p[c, 0], p[c, 1])
    if centre_height**2 + length**2 / 4 < (MAX_CIRCUMRADIUS * target_size) ** 2:
        return
    height_ratio = min(centre_height, 0.9 * target_size) / length
    x, y = p[a, 0] + ex / 2 - height_ratio * ey, p[a, 1] + ey / 2 + height_ratio * ex
    if x * x + y * y >= grading.max_radius**2:
        return
    triangle = _locate_point(mesh, edge, x, y, False)
    if triangle < 0:
        return
    for vertex in origin[3 * triangle : 3 * triangle + 3]:
        # Small cells from a nearby sharp edge must not be inserted between the layers of a wall.
        distance = np.hypot(p[vertex, 0] - x, p[vertex, 1] - y)
        if vertex < fixed_count and distance < 0.68 * size[vertex]:
            return
    new_size = 0.5 * (size[a] + size[b]) + grading.growth_rate * height_ratio * length
    _insert_point(mesh, triangle, x, y, min(new_size, grading.max_size))


@_jit_kernel
def _refine_mesh(mesh: Triangulation, grading: Grading, front_size: float) -> None:
    """Split triangles on their shortest edge, smallest first, so that fronts leave the walls."""
    p, size, origin, fixed_count = mesh.points, mesh.sizes, mesh.origin, mesh.counts[0]
    while True:
        previous_count, front_size = mesh.counts[0], front_size * (1 + grading.growth_rate)
        for triangle in range(mesh.counts[1] // 3):
            shortest, min_squared_length = 0, np.inf
            for edge in range(3 * triangle, 3 * triangle + 3):
                a, b = origin[edge], origin[_get_next(edge)]
                squared_length = (p[a, 0] - p[b, 0]) ** 2 + (p[a, 1] - p[b, 1]) ** 2
                if squared_length < min_squared_length:
                    shortest, min_squared_length = edge, squared_length
            target_size = 0.5 * (size[origin[shortest]] + size[origin[_get_next(shortest)]])
            if target_size < front_size and not mesh.is_solid[triangle] and mesh.counts[0] < len(p):
                _split_triangle(mesh, shortest, fixed_count, grading)
        if mesh.counts[0] == previous_count and front_size > grading.max_size:
            return


@compile_kernel()
def _smooth_points(mesh: Triangulation, first_point: int) -> None:
    """Apply Laplacian smoothing from `first_point` on, except where it would fold the mesh."""
    p, origin = mesh.points, mesh.origin
    outgoing = np.zeros(mesh.counts[0], np.int64)
    for edge in range(mesh.counts[1]):
        outgoing[origin[edge]] = edge
    for point in range(first_point, mesh.counts[0]):
        x = y = 0.0
        edge, degree = outgoing[point], 0
        while degree == 0 or edge != outgoing[point]:
            x, y = x + p[origin[_get_next(edge)], 0], y + p[origin[_get_next(edge)], 1]
            edge, degree = mesh.twin[_get_previous(edge)], degree + 1
        x, y = x / degree, y / degree
        is_folded = False
        for _ in range(degree):
            a, b = origin[_get_next(edge)], origin[_get_previous(edge)]
            old_area = _compute_orientation(p, a, b, p[point, 0], p[point, 1])
            is_folded |= _compute_orientation(p, a, b, x, y) < 0.5 * old_area
            edge = mesh.twin[_get_previous(edge)]
        if not is_folded:
            p[point, 0], p[point, 1] = x, y


def triangulate_fluid(
    wall_points: FloatArray,
    successor: IntArray,
    fixed_points: FloatArray,
    grading: Grading,
    max_steiner_points: int,
) -> Triangulation:
    """Triangulate the points of closed walls and further fixed points, and refine the fluid.

    Args:
        wall_points: (n, 3) rows of x, y and target size.
        successor: (n,) index of the next point along each wall, with solid on the left.
        fixed_points: (m, 3) rows of x, y and target size. Those inside a solid are dropped.
        grading: The size field.
        max_steiner_points: Upper bound on the number of points that the refinement adds.

    Returns:
        A triangulation whose points are the three enclosing points, `wall_points`, `fixed_points`
        and the Steiner points, in that order.
    """
    capacity = 3 + len(wall_points) + len(fixed_points) + max_steiner_points
    mesh = Triangulation(
        points=np.zeros((capacity, 2)),
        sizes=np.full(capacity, np.inf),
        successor=np.full(capacity, -1),
        origin=np.zeros(6 * capacity, np.int64),
        twin=np.full(6 * capacity, -1),
        is_solid=np.zeros(2 * capacity, np.bool_),
        counts=np.array([3, 3]),
        flip_stack=np.zeros(4096, np.int64),
    )
    extent = np.abs(np.vstack([wall_points, fixed_points])[:, :2]).max()
    mesh.points[:3] = extent * np.array([[-9.1, -5.3], [9.7, -5.9], [0.3, 11.3]])
    mesh.origin[:3] = 0, 1, 2
    _insert_points(mesh, wall_points)
    mesh.successor[3 : 3 + len(wall_points)] = successor + 3
    _mark_solid(mesh)
    _insert_points(mesh, fixed_points)
    first_steiner_point = int(mesh.counts[0])
    _refine_mesh(mesh, grading, float(mesh.sizes.min()))
    for _ in range(SMOOTHING_PASSES):
        _smooth_points(mesh, first_steiner_point)
        _restore_delaunay(mesh)
    point_count, edge_count = mesh.counts
    return mesh._replace(
        points=mesh.points[:point_count],
        sizes=mesh.sizes[:point_count],
        successor=mesh.successor[:point_count],
        origin=mesh.origin[:edge_count],
        twin=mesh.twin[:edge_count],
        is_solid=mesh.is_solid[: edge_count // 3],
    )
