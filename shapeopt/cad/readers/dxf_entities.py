"""Flattens DXF entities to (n, 3) points, in the coordinates of their block or of the world."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import shapely
from ezdxf import path as paths
from ezdxf.math import Z_AXIS
from ezdxf.render.trace import TraceBuilder

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.flattening import FLATNESS, flatten_bulge, flatten_nurbs, sample_arc_angles

type Entity = Any

MIN_FULL_SWEEP = math.tau - 1e-4  # Files round 2 pi to as few as six digits.
MAX_SPLINE_DEGREE = 25
POINTS_PER_FIT_SPAN = 64
FILLED_TYPES = ("HATCH", "MPOLYGON", "SOLID", "TRACE")


def get_polyline_widths(entity: Entity) -> FloatArray:
    """Return the (n, 2) start and end widths of a polyline's edges."""
    dxf = entity.dxf
    if entity.dxftype() == "LWPOLYLINE":
        widths = np.array(entity.lwpoints.values).reshape(-1, 5)[:, 2:4]
        widths = np.full_like(widths, dxf.const_width) if dxf.const_width else widths
    else:
        start, end = dxf.default_start_width, dxf.default_end_width
        rows = [
            (v.dxf.get("start_width", start), v.dxf.get("end_width", end)) for v in entity.vertices
        ]
        widths = np.reshape(rows, (-1, 2))
    return np.abs(widths if entity.is_closed else widths[:-1])


def is_donut(entity: Entity) -> bool:
    """Return whether a polyline is the two half circles that the DONUT command draws."""
    bulges = _get_polyline_vertices(entity)[:, 2]
    return bool(entity.is_closed and len(bulges) == 2 and np.allclose(np.abs(bulges), 1))


def flatten_wide_polyline(entity: Entity) -> list[FloatArray]:
    """Return the outlines of the band that a polyline with a width covers."""
    widths = get_polyline_widths(entity)
    points = _flatten_bulges(_get_polyline_vertices(entity), entity.is_closed)
    limits.check_coordinates(np.append(points, widths))
    if np.ptp(widths) == 0:
        band = shapely.LineString(points).buffer(
            widths[0, 0] / 2, cap_style="flat", join_style="mitre"
        )
    else:
        traces = TraceBuilder.from_polyline(entity, segments=240).polygons()
        polygons = [shapely.Polygon([(v.x, v.y) for v in t]) for t in traces if len(t) > 2]
        # The traces of a line and of the arc after it meet only approximately.
        margin = FLATNESS * np.ptp(points, axis=0).max()
        grown = shapely.buffer(shapely.make_valid(polygons), margin, join_style="mitre")
        band = shapely.union_all(grown).buffer(-margin, join_style="mitre")
    rings = shapely.get_rings(shapely.get_parts(band))
    # A filled donut retains a hole of the size of the flattening error.
    rings = rings[shapely.length(rings) > 0.01 * widths.max()]
    elevation = _get_elevation(entity)
    return [_transform_to_world(entity, shapely.get_coordinates(r), elevation) for r in rings]


def _transform_to_world(entity: Entity, points: FloatArray, elevation: float) -> FloatArray:
    """Transform (n, 2) points from the entity's object coordinate system, which may be mirrored."""
    local: FloatArray = np.column_stack([points, np.full(len(points), elevation)])
    if Z_AXIS.isclose(entity.dxf.extrusion):
        return local
    axes = entity.ocs()
    return np.asarray(local @ np.array([axes.ux.xyz, axes.uy.xyz, axes.uz.xyz]))


def _sample_unit_arc(start: float, sweep: float) -> FloatArray:
    sweep = sweep % math.tau or (math.tau if sweep else 0.0)
    is_full = sweep > MIN_FULL_SWEEP
    angles = sample_arc_angles(start, math.tau if is_full else sweep)
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    if is_full:
        points[-1] = points[0]
    return points


def _flatten_line(entity: Entity) -> list[FloatArray]:
    return [np.array([entity.dxf.start.xyz, entity.dxf.end.xyz])]


def _flatten_arc(entity: Entity) -> list[FloatArray]:
    dxf = entity.dxf
    start, end = (dxf.start_angle, dxf.end_angle) if entity.dxftype() == "ARC" else (0, 360)
    points = _sample_unit_arc(math.radians(start), math.radians(end - start)) * abs(dxf.radius)
    return [_transform_to_world(entity, points + dxf.center.xyz[:2], dxf.center.z)]


def _flatten_ellipse(entity: Entity) -> list[FloatArray]:
    dxf = entity.dxf
    sweep = dxf.end_param - dxf.start_param
    sweep = sweep if 0 < abs(sweep) < MIN_FULL_SWEEP else math.tau
    axes = np.array([dxf.major_axis.xyz, entity.minor_axis.xyz])
    return [_sample_unit_arc(dxf.start_param, sweep) @ axes + dxf.center.xyz]


def _flatten_bulges(vertices: FloatArray, is_closed: bool) -> FloatArray:
    """Return (n, 2) points from rows of x, y and the bulge of the edge that starts there."""
    if is_closed:
        vertices = np.vstack([vertices, vertices[:1]])
    pieces, next_index = [], 0
    for index in np.flatnonzero(np.abs(vertices[:-1, 2]) > 1e-9):
        start, end = (complex(*vertices[row, :2]) for row in (index, index + 1))
        arc = flatten_bulge(start, end, vertices[index, 2])
        pieces += [vertices[next_index:index, :2], arc[:-1]]
        next_index = int(index) + 1
    return np.concatenate([*pieces, vertices[next_index:, :2]])


def _list_drawn_vertices(entity: Entity) -> list[Any]:
    """A spline-fitted POLYLINE also lists its control frame, which is not drawn."""
    return [v.dxf for v in entity.vertices if not v.dxf.flags & v.SPLINE_FRAME_CONTROL_POINT]


def _get_polyline_vertices(entity: Entity) -> FloatArray:
    if entity.dxftype() == "LWPOLYLINE":
        return np.array(entity.lwpoints.values).reshape(-1, 5)[:, [0, 1, 4]]
    rows = [(v.location.x, v.location.y, v.bulge) for v in _list_drawn_vertices(entity)]
    return np.reshape(rows, (-1, 3))


def _get_elevation(entity: Entity) -> float:
    return float(
        entity.dxf.elevation if entity.dxftype() == "LWPOLYLINE" else entity.dxf.elevation.z
    )


def _flatten_polyline(entity: Entity) -> list[FloatArray]:
    if entity.dxftype() == "LWPOLYLINE" or entity.is_2d_polyline:
        points = _flatten_bulges(_get_polyline_vertices(entity), entity.is_closed)
        return [_transform_to_world(entity, points, _get_elevation(entity))]
    vertices = _list_drawn_vertices(entity) if entity.is_3d_polyline else []
    return [np.array([v.location.xyz for v in vertices + vertices[: entity.is_closed]])]


def _flatten_spline(entity: Entity) -> list[FloatArray]:
    is_closed = bool(entity.dxf.flags & (entity.CLOSED | entity.PERIODIC))
    if len(entity.control_points):
        source, degree = entity, entity.dxf.degree
        knots, weights = np.array(entity.knots, float), np.array(entity.weights, float)
    elif is_closed:
        return [_interpolate_closed_curve(np.array(entity.fit_points))]
    else:
        source = entity.construction_tool()
        degree, knots, weights = source.degree, np.array(source.knots()), np.empty(0)
    control_points = np.array([tuple(point) for point in source.control_points])
    return [_flatten_control_points(control_points, weights, knots, degree, is_closed)]


def _flatten_control_points(
    control_points: FloatArray, weights: FloatArray, knots: FloatArray, degree: int, is_closed: bool
) -> FloatArray:
    """Flatten a spline whose periodic control points may or may not be repeated in the file."""
    count = len(control_points)
    weights = weights if len(weights) else np.ones(count)
    limits.check_coordinates(np.concatenate([control_points.ravel(), weights, knots]))
    if not 1 <= degree <= MAX_SPLINE_DEGREE or len(weights) != count or (weights <= 0).any():
        raise ValueError(f"degree {degree} with {len(weights)} weights for {count} control points")
    is_one_period = is_closed and len(knots) == count + 1 and knots[0] != knots[1]
    if len(knots) == count + degree - 1 and not is_one_period:  # openNURBS omits the outer knots.
        knots = np.pad(knots, 1, mode="edge")
    elif not len(knots) and not is_closed:
        knots = np.pad(np.arange(count - degree + 1.0), degree, mode="edge")
    if len(knots) == count + degree + 1 and count > degree:
        points = flatten_nurbs(control_points, weights, knots, degree)
        size = np.linalg.norm(np.ptp(points, axis=0))
        if np.linalg.norm(points[0] - points[-1]) <= FLATNESS * size * is_closed:
            points[-1] = points[0]
            return points
        if not is_closed:
            return points
    elif not is_closed:
        raise ValueError(f"{len(knots)} knots for {count} control points of degree {degree}")
    spans = np.diff(knots[degree:-degree] if len(knots) == count + 2 * degree + 1 else knots)
    if len(spans) != count:
        count -= bool(count > 1 and (control_points[0] == control_points[-1]).all())
        spans = np.ones(count)
    knots = np.append(0, np.cumsum(spans[np.arange(-degree, count + degree) % count]))
    indices = np.arange(count + degree) % count
    points = flatten_nurbs(control_points[indices], weights[indices], knots, degree)
    points[-1] = points[0]
    return points


def _interpolate_closed_curve(points: FloatArray) -> FloatArray:
    """Flatten the periodic cubic spline through fit points, parametrised by chord length."""
    from scipy.interpolate import CubicSpline

    points = np.vstack([points, points[:1]])
    chords = np.linalg.norm(np.diff(points, axis=0), axis=1)
    points = points[:-1][chords > 1e-9 * chords.max()]
    points = np.vstack([points, points[:1]])
    lengths = np.append(0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1)))
    positions = np.arange(POINTS_PER_FIT_SPAN * (len(lengths) - 1)) / POINTS_PER_FIT_SPAN
    parameters = np.interp(positions, np.arange(len(lengths)), lengths)
    return np.vstack([CubicSpline(lengths, points, bc_type="periodic")(parameters), points[:1]])


def _flatten_filled_entity(entity: Entity) -> list[FloatArray]:
    is_hatch = entity.dxftype() in ("HATCH", "MPOLYGON")
    boundaries = [
        b for b in (paths.from_hatch(entity) if is_hatch else [paths.make_path(entity)]) if len(b)
    ]
    for boundary in boundaries:
        limits.check_coordinates(np.array([v.xyz for v in boundary.control_vertices()]))
    size = paths.bbox(boundaries, fast=True).size.magnitude if boundaries else 0.0
    if size < limits.MIN_EXTENT:
        return []
    return [np.array([v.xyz for v in b.flattening(FLATNESS * size / 10)]) for b in boundaries]


FLATTENERS: dict[str, Callable[[Entity], list[FloatArray]]] = {
    "LINE": _flatten_line,
    "ARC": _flatten_arc,
    "CIRCLE": _flatten_arc,
    "ELLIPSE": _flatten_ellipse,
    "LWPOLYLINE": _flatten_polyline,
    "POLYLINE": _flatten_polyline,
    "SPLINE": _flatten_spline,
    **dict.fromkeys(FILLED_TYPES, _flatten_filled_entity),
}
