"""Builds the triangle mesh of an extruded section, in time linear in its size.

One triangulation of the plane serves the section and the end plates, so the parts share their
vertices and the mesh needs no Boolean operation. Points in the plane are complex numbers.
"""

import math
from collections.abc import Iterator

import numpy as np
import shapely
from manifold3d import triangulate

from shapeopt.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from shapeopt.cad import limits
from shapeopt.cad.drawing import GeometryArray
from shapeopt.cad.writing import WriterSettings
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape

MAX_HOLES_PER_FACE = 32
"""The time to triangulate a face grows with the square of its holes, so larger faces are tiled."""
MIN_CIRCLE_EDGES = 64


def iterate_triangles(shape: Shape, settings: WriterSettings) -> Iterator[FloatArray]:
    """Yield (n, 3, 3) batches of outward-facing triangles that form a closed surface.

    Raises:
        InputError: The mesh would have more than `limits.MAX_TRIANGLES` triangles.
    """
    section, plate = _simplify_rings(shape.polygons, settings.tolerance / 100), None
    if settings.plate_thickness:
        plate = _make_disc(settings.plate_radius, settings.tolerance)
    if settings.bore_radius:
        bore = _make_disc(settings.bore_radius, settings.tolerance)
        section, plate = section - bore, plate and plate - bore
    twist, layer_count = math.radians(settings.twist), 1
    edge_count = shapely.count_coordinates(section)
    if twist:
        # A facet that turns by `step` deviates by radius * step^2 / 8, and by its width * step / 4.
        step = math.sqrt(4 * settings.tolerance / shape.swept_radius)
        layer_count = math.ceil(abs(twist) / step)
        width = settings.tolerance * layer_count / abs(twist)
        edge_count += section.length / width
    if 2 * (layer_count + 1) * edge_count > limits.MAX_TRIANGLES:
        raise InputError(
            f"the mesh needs over {limits.MAX_TRIANGLES:,} triangles: increase `tolerance`"
        )
    section = section.segmentize(width) if twist else section

    faces, in_section, in_plate = _divide_plane(section, plate)
    points, triangles, face_indices = _triangulate_faces(faces)
    in_section, in_plate = in_section[face_indices], in_plate[face_indices]

    def lift_points(fraction: float, offset: float = 0.0) -> FloatArray:
        cos, sin = math.cos(twist * fraction), math.sin(twist * fraction)
        x, y = points.real, points.imag
        z = np.full(len(points), fraction * settings.height + offset)
        return np.column_stack([cos * x - sin * y, sin * x + cos * y, z])

    walls = _find_boundary_edges(triangles[in_section], len(points))
    bottom = top = lift_points(0)
    for layer in range(1, layer_count + 1):
        lower, top = top, lift_points(layer / layer_count)
        yield _make_walls(lower, top, walls, is_flipped=bool(layer % 2))
    for level, sign in ((bottom, -1), (top, 1)):
        yield level[triangles[in_section & ~in_plate][:, ::sign]]
        if plate is not None:
            outer = lift_points(sign > 0, sign * settings.plate_thickness)
            yield level[triangles[in_plate & ~in_section][:, ::-sign]]
            yield outer[triangles[in_plate][:, ::sign]]
            rim = _find_boundary_edges(triangles[in_plate], len(points))
            lower, upper = (level, outer) if sign > 0 else (outer, level)
            yield _make_walls(lower, upper, rim, is_flipped=False)


def _make_disc(radius: float, tolerance: float) -> shapely.Polygon:
    edge_count = max(math.pi / math.sqrt(2 * tolerance / radius), MIN_CIRCLE_EDGES)
    limits.enforce_limit(8 * edge_count, limits.MAX_TRIANGLES, "triangles")
    return shapely.Point(0, 0).buffer(radius, quad_segs=math.ceil(edge_count / 4))


def _simplify_rings(polygons: shapely.MultiPolygon, tolerance: float) -> shapely.MultiPolygon:
    """Remove nearly collinear vertices, which would collapse in single precision."""
    rings, indices = shapely.get_rings(shapely.get_parts(polygons), return_index=True)
    return shapely.multipolygons(
        shapely.polygons(shapely.simplify(rings, tolerance), indices=indices)
    )


def _divide_plane(
    section: shapely.Geometry, plate: shapely.Geometry | None
) -> tuple[GeometryArray, BoolArray, BoolArray]:
    """Return faces with matching edges, and which of them lie in the section and in the plate."""
    regions = shapely.get_parts(section)
    if plate is None:
        is_large = shapely.get_num_interior_rings(regions) > MAX_HOLES_PER_FACE
        if not is_large.any():
            return regions, np.ones(len(regions), bool), np.zeros(len(regions), bool)
    rings = shapely.get_rings([*regions, *shapely.get_parts(plate)])
    lines = shapely.multilinestrings([*rings, *_make_grid(rings)])
    faces = shapely.get_parts(shapely.polygonize([shapely.node(lines)]))
    probes = shapely.point_on_surface(faces)
    shapely.prepare([section, plate])
    in_section, in_plate = shapely.contains(section, probes), shapely.contains(plate, probes)
    is_used = in_section | in_plate
    return faces[is_used], in_section[is_used], in_plate[is_used]


def _make_grid(rings: GeometryArray) -> list[shapely.LineString]:
    """Return lines that divide the rings into tiles, and pass as far as possible from vertices."""
    tile_count = math.isqrt(len(rings) * 4 // MAX_HOLES_PER_FACE)
    points = shapely.get_coordinates(rings)
    extent = np.ptp(points, axis=0)
    low, high = points.min(axis=0) - extent / 100, points.max(axis=0) + extent / 100
    lines = []
    for axis in (0, 1):
        count = round(tile_count * math.sqrt(extent[axis] / extent[1 - axis]))
        values = np.sort(points[:, axis])
        for window in np.array_split(values, 2 * min(count, len(rings)) + 1)[1::2]:
            widest = np.diff(window).argmax() if len(window) > 1 else None
            if widest is not None and window[widest + 1] > window[widest]:
                ends = np.array([low, high])
                ends[:, axis] = window[widest : widest + 2].mean()
                lines.append(shapely.LineString(ends))
    return lines


def _triangulate_faces(faces: GeometryArray) -> tuple[ComplexArray, IntArray, IntArray]:
    """Return the distinct points, (n, 3) counter-clockwise triangles, and the face of each."""
    rings_by_face = [
        [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(face)]
        for face in shapely.orient_polygons(faces)
    ]
    triangles, offset = [], 0
    for rings in rings_by_face:
        centred = [ring - rings[0][0] for ring in rings]
        triangles.append(np.asarray(triangulate(centred, allow_convex=False), int) + offset)
        offset += sum(map(len, rings))
    coordinates = np.concatenate([ring for rings in rings_by_face for ring in rings])
    points, indices = np.unique(coordinates[:, 0] + 1j * coordinates[:, 1], return_inverse=True)
    face_indices = np.repeat(np.arange(len(faces)), list(map(len, triangles)))
    return points, indices[np.concatenate(triangles)], face_indices


def _find_boundary_edges(triangles: IntArray, point_count: int) -> IntArray:
    """Return the (n, 2) directed edges whose reverse is in no triangle."""
    starts, ends = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    reversed_keys, keys = np.sort(ends * point_count + starts), starts * point_count + ends
    is_boundary = reversed_keys[np.searchsorted(reversed_keys, keys) % len(keys)] != keys
    return np.asarray(np.column_stack([starts, ends])[is_boundary])


def _make_walls(
    lower: FloatArray, upper: FloatArray, edges: IntArray, is_flipped: bool
) -> FloatArray:
    """Return two triangles for each edge. Alternating diagonals cancel a twist's volume error."""
    quads = np.concatenate([lower[edges], upper[edges[:, ::-1]]], axis=1)
    corners = [(0, 1, 3), (1, 2, 3)] if is_flipped else [(0, 1, 2), (0, 2, 3)]
    return quads[:, corners].reshape(-1, 3, 3)
