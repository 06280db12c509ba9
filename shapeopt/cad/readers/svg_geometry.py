"""The geometry of SVG shapes, transforms and strokes, in an element's own user units."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np
import shapely
import svgelements

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.flattening import flatten_bezier, sample_arc_angles
from shapeopt.cad.readers.svg_document import (
    compute_viewport_scale,
    get_tag,
    parse_numbers,
    parse_svg_length,
    parse_view_box,
)

SHAPE_TAGS = ("path", "rect", "circle", "ellipse", "line", "polyline", "polygon")
ORIGIN_KEYWORDS = {"left": "0%", "top": "0%", "center": "50%", "right": "100%", "bottom": "100%"}
CAP_STYLES = {"round": "round", "square": "square"}
ROUND_QUADRANT_EDGES = 30


def flatten_shape(element: Element, viewport: FloatArray) -> list[FloatArray]:
    """Return the (n, 2) subpaths of a shape; percentages refer to the `viewport`'s two sides."""
    tag = get_tag(element)

    def get_pair(x_name: str, y_name: str, default: float = 0.0) -> FloatArray:
        pairs = zip((x_name, y_name), viewport, strict=True)
        return np.array(
            [parse_svg_length(element.get(name), side, default) for name, side in pairs]
        )

    radii = get_pair("rx", "ry", -1.0)
    radii = np.where(radii < 0, radii[::-1], radii).clip(0)
    paths = []
    if tag == "path":
        paths = _flatten_path_data(element.get("d", ""))
    elif tag == "line":
        paths = [np.array([get_pair("x1", "y1"), get_pair("x2", "y2")])]
    elif tag in ("polyline", "polygon"):
        numbers = parse_numbers(element.get("points", ""))
        points = np.reshape(numbers[: len(numbers) // 2 * 2], (-1, 2))
        paths = [np.vstack([points, points[:1]]) if tag == "polygon" else points]
    elif tag == "rect":
        if ((sides := get_pair("width", "height")) > 0).all():
            paths = [get_pair("x", "y") + _flatten_rectangle(sides, np.minimum(radii, sides / 2))]
    else:
        if tag == "circle":
            radii[:] = parse_svg_length(element.get("r"), measure_diagonal(viewport))
        if (radii > 0).all():
            points = get_pair("cx", "cy") + radii * _sample_unit_arc(0, math.tau)
            paths = [np.vstack([points[:-1], points[:1]])]
    return [points for points in paths if len(points) > 1]


def measure_diagonal(viewport: FloatArray) -> float:
    """Return the length of 100% for a radius or a stroke width."""
    return float(np.hypot(*viewport) / math.sqrt(2))


def make_matrix(scale: FloatArray | float = 1.0, offset: FloatArray | float = 0.0) -> FloatArray:
    """Return the 3 x 3 matrix that scales and then translates column vectors."""
    matrix = np.eye(3)
    matrix[[0, 1], [0, 1]], matrix[:2, 2] = scale, offset
    return matrix


def apply_matrix(points: FloatArray, matrix: FloatArray) -> FloatArray:
    """Transform (n, 2) points. A matrix product might round equal points differently."""
    return points[:, :1] * matrix[:2, 0] + points[:, 1:] * matrix[:2, 1] + matrix[:2, 2]


def parse_transform(element: Element, reference_box: FloatArray) -> FloatArray:
    """Return the element's transform; `transform-origin` refers to the box (x, y, w, h)."""
    text = element.get("transform", "none")
    if text.strip() in ("", "none"):
        return np.eye(3)
    parsed = svgelements.Matrix(text)
    parsed.render(ppi=96, width=reference_box[2], height=reference_box[3])
    rows = [(parsed.a, parsed.c, parsed.e), (parsed.b, parsed.d, parsed.f), (0, 0, 1)]
    words = [*element.get("transform-origin", "0 0").split(), "center", "center"][:2]
    if words[0] in ("top", "bottom") or words[1] in ("left", "right"):
        words.reverse()
    origin = reference_box[:2] + [
        parse_svg_length(ORIGIN_KEYWORDS.get(word, word), side)
        for word, side in zip(words, reference_box[2:], strict=True)
    ]
    return np.asarray(
        make_matrix(offset=origin) @ np.array(rows, float) @ make_matrix(offset=-origin)
    )


def compute_viewport_matrix(element: Element, sides: FloatArray) -> FloatArray:
    """Return the transform that fits the element's `viewBox` into a viewport at the origin."""
    box = parse_view_box(element)
    if box is None:
        return np.eye(3)
    scale = compute_viewport_scale(element, sides, box)
    aspect = element.get("preserveAspectRatio", "").lower()
    alignment = [0 if f"{a}min" in aspect else 1 if f"{a}max" in aspect else 0.5 for a in "xy"]
    return make_matrix(scale, (sides - box[2:] * scale) * alignment - box[:2] * scale)


def expand_stroke(points: FloatArray, width: float, style: Mapping[str, str]) -> shapely.Geometry:
    """Return the area that a stroke covers along (n, 2) points, with its caps and joins."""
    line = shapely.remove_repeated_points(shapely.LineString(points))
    cap = CAP_STYLES.get(style.get("stroke-linecap", ""), "flat")
    join = style.get("stroke-linejoin", "miter")
    mitre_limit = max(parse_svg_length(style.get("stroke-miterlimit"), 1, 4.0), 1)

    def buffer_line(line: shapely.Geometry, cap: str, join: str) -> shapely.Geometry:
        return line.buffer(
            width / 2, ROUND_QUADRANT_EDGES, cap_style=cap, join_style=join, mitre_limit=mitre_limit
        )

    if join in ("round", "bevel"):
        return buffer_line(line, cap, join)
    # Beyond the mitre limit SVG bevels a corner, whereas GEOS only truncates the mitre.
    points = shapely.get_coordinates(line)
    points = np.vstack([points, points[1:2]]) if line.is_closed else points
    directions = np.diff(points, axis=0) @ np.array([1, 1j])
    turns = np.angle(directions[1:] * directions[:-1].conj())
    bevelled = np.flatnonzero(np.cos(turns / 2) * mitre_limit < 1) + 1
    if not len(bevelled):
        return buffer_line(line, cap, "mitre")
    runs = (points[start : stop + 1] for start, stop in pairwise([0, *bevelled, len(points) - 1]))
    mitred = [buffer_line(shapely.LineString(run), "flat", "mitre") for run in runs]
    return shapely.union_all([buffer_line(line, cap, "bevel"), *mitred])


def _sample_unit_arc(start: float, sweep: float) -> FloatArray:
    angles = sample_arc_angles(start, sweep)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _flatten_rectangle(sides: FloatArray, radii: FloatArray) -> FloatArray:
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    points = corners * sides
    if radii.all():
        centres = radii + corners * (sides - 2 * radii)
        arcs = (_sample_unit_arc(math.pi * (1 + k / 2), math.pi / 2).round(15) for k in range(4))
        points = np.vstack([c + radii * arc for c, arc in zip(centres, arcs, strict=True)])
    return np.vstack([points, points[:1]])


def _flatten_path_data(data: str) -> list[FloatArray]:
    subpaths: list[list[Sequence[float]]] = []
    is_closed, point_count = True, 0
    for segment in svgelements.Path(data) if data.strip() not in ("", "none") else ():
        if segment.end is None:
            continue
        end = (segment.end.x, segment.end.y)
        if isinstance(segment, svgelements.Move):
            subpaths.append([end])
            is_closed = False
            continue
        if is_closed:
            subpaths.append([tuple(segment.start or segment.end)])
        is_closed = isinstance(segment, svgelements.Close)
        interior: FloatArray = np.empty((0, 2))
        if isinstance(segment, svgelements.CubicBezier | svgelements.QuadraticBezier):
            control_points = np.array([(point.x, point.y) for point in segment], float)
            limits.check_coordinates(control_points)
            interior = flatten_bezier(control_points)[1:-1]
        elif isinstance(segment, svgelements.Arc) and segment.sweep:
            fractions = sample_arc_angles(0.0, segment.sweep)[1:-1] / segment.sweep
            interior = np.reshape(segment.npoint(fractions), (-1, 2))
        subpaths[-1] += [*interior.tolist(), end]
        point_count += len(interior) + 1
        limits.enforce_limit(point_count, limits.MAX_POINTS, "points")
    return [np.array(points, float) for points in subpaths]
