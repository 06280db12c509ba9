"""Blades rolled from sheet: the fit of a section with tangent arcs, and its three shop files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.cad.drawing import format_point
from shapeopt.cad.fabrication.config import DEFAULT_MAX_RADII
from shapeopt.cad.tangent_arcs import ArcChain, fit_tangent_arcs
from shapeopt.cad.writers.dxf import create_document, get_layer_attributes
from shapeopt.cad.writers.svg import format_page, format_path_data
from shapeopt.errors import InputError
from shapeopt.files import write_atomically, write_table
from shapeopt.geometry.centreline import extract_centre_lines, thicken_lines
from shapeopt.geometry.outline import compute_deviation, compute_outline_distances
from shapeopt.geometry.shape import Shape
from shapeopt.units import UNSPECIFIED, get_conversion_factor

# Fractions of the sheet thickness.
ARC_TOLERANCE = 0.03
POLYLINE_TOLERANCE = 0.01
MAX_THICKNESS_DEVIATION = 0.25
END_LENGTH = 1.5
CONGRUENCE_TOLERANCE = 0.1

MIN_DISC_FILL = 0.98
"""A region that fills this fraction of its enclosing circle is a disc, not a blade."""
MIN_SHAFT_RADIUS = 1.5
"""In mean wall thicknesses: a smaller disc at the origin is part of a blade."""
MAX_FONT_MM = 5.0


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """A section as blades of one thickness. Lengths are in mm.

    Attributes:
        shape: The blades as they are rolled, with round ends and without the shaft.
        blades: Their centre lines, each starting at its inner end.
        thickness: Sheet thickness.
        deviation: Hausdorff distance between `shape` and the blades of the fitted section.
    """

    shape: Shape
    blades: list[ArcChain]
    thickness: float
    deviation: float


def get_sheet_paths(path: Path) -> tuple[Path, Path, Path]:
    """Return the paths of the centre lines, bend table and template that accompany `path`."""
    lines, table, template = (
        path.with_name(f"{path.stem}-{name}")
        for name in ("centre-lines.dxf", "bends.csv", "template.svg")
    )
    return lines, table, template


def detect_shaft_diameter(shape: Shape) -> float:
    """Return the diameter of a disc centred on the origin, in the shape's units, or 0.

    The disc may be a separate region, or merged with blades.
    """
    origin = shapely.Point(0, 0)
    if not shape.polygons.contains(origin):
        return 0.0
    radius = float(np.hypot(*shapely.get_coordinates(shape.polygons).T).min())
    inradius = shape.polygons.boundary.distance(origin)
    # A circle 10% larger than a shaft lies mostly in the fluid.
    ring = origin.buffer(1.1 * radius).exterior
    is_round = inradius > 0.97 * radius and (ring & shape.polygons).length < 0.6 * ring.length
    is_separate = not ring.intersects(shape.polygons)
    wall = 2 * shape.area / shape.polygons.length
    return 2 * radius if is_round and (is_separate or radius > MIN_SHAFT_RADIUS * wall) else 0.0


def remove_shaft(shape: Shape, diameter: float) -> Shape:
    """Return the blades alone. A blade that meets the shaft ends just outside it."""
    if not diameter:
        return shape
    return shape.replace_polygons(shape.polygons - shapely.Point(0, 0).buffer(0.51 * diameter))


def fit_sheet(
    shape: Shape, min_bend_radius: float = 0.0, max_radii: int = DEFAULT_MAX_RADII
) -> Sheet:
    """Fit each blade of a section with tangent arcs. Shafts and other discs are left out.

    Args:
        shape: Unbranched blades of one thickness, with the rotation axis at the origin.
        min_bend_radius: Lower bound on the radii of the centre lines, in the shape's units.
        max_radii: Upper bound on the number of arcs in a blade.

    Raises:
        InputError: If the shape has no units, branches, or varies in thickness.
    """
    if shape.units == UNSPECIFIED:
        raise InputError("sheet files need the real size: set `units` or `diameter`")
    min_radius = min_bend_radius * get_conversion_factor(shape.units, "mm")
    shape = shape.in_units("mm")
    regions = shapely.get_parts(remove_shaft(shape, detect_shaft_diameter(shape)).polygons)
    circle_areas = np.pi * shapely.minimum_bounding_radius(regions) ** 2
    blade_regions = regions[shapely.area(regions) <= MIN_DISC_FILL * circle_areas]
    shape = Shape.of(shapely.GeometryCollection(list(blade_regions)), "mm")
    lines = extract_centre_lines(shape)
    if not lines:
        raise InputError("the shape has no thin walls, so it cannot be rolled from sheet")
    thickness = 2 * float(np.median(compute_outline_distances(np.concatenate(lines), shape)))
    uniform = thicken_lines(lines, thickness, shape)
    points = shapely.get_coordinates(shape.polygons.segmentize(4 * thickness))
    ends = shapely.multipoints([line[index] for line in lines for index in (0, -1)])
    # The form of an end does not matter: it may be round, square, or cut by a shaft.
    longest = max(shapely.LineString(line).length for line in lines)
    end_length = min(END_LENGTH * thickness, longest / 20)
    points = points[~shapely.dwithin(ends, shapely.points(points), end_length)]
    deviations = compute_outline_distances(points, uniform)
    if deviations.max(initial=0) > MAX_THICKNESS_DEVIATION * thickness:
        worst = points[deviations.argmax()]
        raise InputError(
            f"the shape branches or changes thickness near {format_point(worst)} mm, "
            "so it cannot be rolled from one sheet"
        )
    blades = fit_blades(lines, thickness, min_radius=min_radius, max_radii=max_radii)
    rolled = thicken_blades(blades, thickness, shape)
    deviation = compute_deviation(rolled, shape)
    return Sheet(shape=rolled, blades=blades, thickness=thickness, deviation=deviation)


def fit_blades(
    lines: Sequence[FloatArray], thickness: float, *, min_radius: float, max_radii: int
) -> list[ArcChain]:
    """Fit centre lines with tangent arcs, starting at their inner ends.

    Rotated copies of a line get the same arcs, so that one blank and one jig serve them all. An
    S-shaped blade through the origin gets `max_radii` arcs in each of its two congruent halves.

    Args:
        lines: (n, 2) points of each centre line.
        thickness: Sheet thickness, which scales the tolerances.
        min_radius: Lower bound on every radius.
        max_radii: Upper bound on the number of arcs in a blade.
    """

    def fit_line(line: FloatArray) -> ArcChain:
        tolerance = ARC_TOLERANCE * thickness
        return fit_tangent_arcs(line, tolerance, min_radius=min_radius, max_arc_count=max_radii)

    def find_rotation(source: FloatArray, target: FloatArray) -> float | None:
        degrees = float(np.angle(complex(*target[-1]) / complex(*source[-1]), deg=True))
        angle = math.radians(round(degrees) if abs(degrees - round(degrees)) < 0.1 else degrees)
        probes = (source[:: len(source) // 16 + 1] @ np.array([1, 1j])) * np.exp(1j * angle)
        points = shapely.points(probes.real, probes.imag)
        end_distances = np.abs(np.hypot(*source[[0, -1]].T) - np.hypot(*target[[0, -1]].T))
        distance = max(*end_distances, *shapely.distance(shapely.LineString(target), points))
        return angle if distance < CONGRUENCE_TOLERANCE * thickness else None

    fitted: list[tuple[FloatArray, ArcChain]] = []
    for line in lines:
        line = line if np.hypot(*line[0]) <= np.hypot(*line[-1]) else line[::-1]
        for other_line, other_chain in fitted:
            if (angle := find_rotation(other_line, line)) is not None:
                chain = other_chain.transform_about_origin(angle=angle)
                break
        else:
            if find_rotation(line[::-1], line) is None:
                chain = fit_line(line)
            else:
                chain = _join_halves(fit_line(np.vstack([(0, 0), line[len(line) // 2 + 1 :]])))
        fitted.append((line, chain))
    return [chain for _, chain in fitted]


def thicken_blades(blades: Sequence[ArcChain], thickness: float, template: Shape) -> Shape:
    """Return round-ended blades along the centre lines, in the units of `template`."""
    lines = [blade.to_polyline(POLYLINE_TOLERANCE * thickness) for blade in blades]
    return thicken_lines(lines, thickness, template)


def write_sheet(sheet: Sheet, path: Path) -> None:
    """Write the three files that `get_sheet_paths(path)` names, replacing existing files."""
    lines_path, table_path, template_path = get_sheet_paths(path)
    with write_atomically(lines_path) as partial:
        _write_centre_lines(sheet, partial)
    write_bend_table(sheet, table_path)
    with write_atomically(template_path) as partial:
        partial.write_text(_format_template(sheet), encoding="utf-8")


def write_bend_table(sheet: Sheet, path: Path) -> None:
    """Write a CSV file with one row per arc: its direction, angle, radii, length and start."""
    rows = []
    for blade_number, blade in enumerate(sheet.blades, 1):
        developed_length = 0.0
        for arc_number, arc in enumerate(blade.to_arcs(), 1):
            developed_length += arc.length
            values = {
                "angle_deg": abs(math.degrees(arc.sweep)),
                "radius_mm": arc.radius,
                "inner_radius_mm": arc.radius - sheet.thickness / 2,
                "length_mm": arc.length,
                "developed_length_mm": developed_length,
                "start_x_mm": arc.start[0],
                "start_y_mm": arc.start[1],
            }
            turn = "straight" if not arc.bulge else "left" if arc.bulge > 0 else "right"
            cells = {k: round(float(v), 3) if math.isfinite(v) else "" for k, v in values.items()}
            rows.append({"blade": blade_number, "arc": arc_number, "turn": turn, **cells})
    write_table(path, rows)


def _join_halves(half: ArcChain) -> ArcChain:
    """Return `half`, moved to start at the origin, preceded by its point reflection."""
    half = ArcChain(start=0j, distances=half.distances, headings=half.headings)
    return ArcChain(
        start=-complex(half.compute_points(half.distances)[-1]),
        distances=half.length + np.append(-half.distances[:0:-1], half.distances),
        headings=np.append(half.headings[:0:-1], half.headings),
    )


def _write_centre_lines(sheet: Sheet, path: Path) -> None:
    document = create_document(sheet.shape)
    for blade in sheet.blades:
        arcs = blade.to_arcs()
        vertices = [*((*arc.start, arc.bulge) for arc in arcs), (*arcs[-1].end, 0.0)]
        attributes = get_layer_attributes(document, "CENTRE_LINES")
        document.modelspace().add_lwpolyline(vertices, "xyb", dxfattribs=attributes)
    document.saveas(path)


def _format_template(sheet: Sheet) -> str:
    """Return an SVG page of the blades at full scale, with radii, the axis and a scale bar."""
    x0, y0, x1, y1 = shapely.total_bounds([sheet.shape.polygons, shapely.Point(0, 0)])
    size = float(np.ptp(np.reshape(sheet.shape.bounds, (2, 2)), axis=0).max())
    if max(x1 - x0, y1 - y0) > 2 * size:  # The origin is too far away to be an axis.
        x0, y0, x1, y1 = sheet.shape.bounds
    font_size = min(size / 60, MAX_FONT_MM)
    bar_length = 10.0 ** math.floor(math.log10(size / 2))

    def format_text(x: float, y: float, text: str, anchor: str = "middle") -> str:
        return f'<text x="{x:.3f}" y="{font_size / 3 - y:.3f}" text-anchor="{anchor}">{text}</text>'

    def format_polyline(*points: FloatArray) -> str:
        return f'<path d="M {" L ".join(f"{x:.3f},{-y:.3f}" for x, y in points)}"/>'

    outlines = [format_polyline(*ring, ring[0]) for ring in sheet.shape.rings()]
    lines, labels = [], []
    for blade_number, blade in enumerate(sheet.blades, 1):
        arcs = blade.to_arcs()
        lines.append(f'<path d="{format_path_data(arcs)}"/>')
        for arc_number, arc in enumerate(arcs, 1):
            heading = np.angle(complex(*(arc.end - arc.start)))
            for point, sign in ((arc.start, -1), (arc.end, 1)):
                normal = _compute_left_normal(heading + sign * arc.sweep / 2)
                tick = normal * (sheet.thickness + font_size) / 2
                lines.append(format_polyline(point - tick, point + tick))
            label_offset = (sheet.thickness / 2 + 3 * font_size) * (np.sign(arc.bulge) or 1)
            x, y = arc.middle + _compute_left_normal(heading) * label_offset
            radius = f"R{arc.radius:.1f}" if arc.bulge else "straight"
            labels.append(format_text(x, y, f"{blade_number}.{arc_number} {radius}"))
    corner = np.array([x0, y0 - 5 * font_size])
    bar = corner + np.array([(0, font_size), (0, 0), (bar_length, 0), (bar_length, font_size)])
    lines += [format_polyline(*bar), *(format_polyline(-arm, arm) for arm in font_size * np.eye(2))]
    caption = (
        f"Print at 100%: this bar is {bar_length:g} mm. "
        f"Sheet {sheet.thickness:.3g} mm; radii to its middle."
    )
    labels.append(format_text(x0, corner[1] - 1.5 * font_size, caption, "start"))
    pen = f'fill="none" stroke-width="{font_size / 25:.3g}"'
    body = [
        f'<g id="outline" {pen} stroke="#999">{"".join(outlines)}</g>',
        f'<g id="centre-lines" {pen} stroke="black">{"".join(lines)}</g>',
        f'<g font-family="sans-serif" font-size="{font_size:.3g}">{"".join(labels)}</g>',
    ]
    right = max(x1, x0 + 36 * font_size) + 6 * font_size
    bounds = (x0 - 6 * font_size, y0 - 9 * font_size, right, y1 + 5 * font_size)
    return format_page(bounds, "mm", body)


def _compute_left_normal(heading: float) -> FloatArray:
    return np.array([-np.sin(heading), np.cos(heading)])
