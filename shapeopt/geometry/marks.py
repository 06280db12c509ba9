"""Exact restoration of marked edges and holes, such as mounting faces and bolt holes."""

from collections.abc import Sequence

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.geometry.shape import Mark, Shape

OUTLINE_TOLERANCE = 1e-4  # Maximum distance of a mark from a ring, over the ring's diagonal.
# Fractions of the template's longer side:
BACKING_DEPTH = 0.01  # Depth of the material added behind a mark, within the template.
CAPTURE_DISTANCE = 0.08  # Maximum distance between a mark and the outline that it replaces.


def label_edges(ring: shapely.LinearRing, marks: Sequence[Mark]) -> tuple[FloatArray, list[str]]:
    """Find the layer of each edge of a ring.

    Args:
        ring: One ring of a shape's outline.
        marks: The shape's marks.

    Returns:
        The ring's (n, 2) vertices, with one inserted at each end of a mark, and the layer of
        the edge that follows each vertex. An unmarked edge has the layer "".
    """
    points = shapely.get_coordinates(ring)
    tolerance = OUTLINE_TOLERANCE * float(np.hypot(*np.ptp(points, axis=0)))
    marks = [mark for mark in marks if ring.dwithin(mark.line, tolerance)]
    if not marks:
        return points[:-1], [""] * (len(points) - 1)
    for endpoint in shapely.get_parts([mark.line.boundary for mark in marks]):
        position = shapely.get_coordinates(endpoint)[0]
        if ring.dwithin(endpoint, tolerance) and np.hypot(*(points - position).T).min() > tolerance:
            edges = shapely.linestrings(np.stack([points[:-1], points[1:]], axis=1))
            points = np.insert(
                points, shapely.distance(edges, endpoint).argmin() + 1, position, axis=0
            )
    vertices, midpoints = shapely.points(points), shapely.points((points[:-1] + points[1:]) / 2)
    layers = np.full(len(midpoints), "", object)
    for mark in marks:
        is_on_mark = shapely.dwithin(mark.line, vertices, tolerance)
        is_covered = is_on_mark[:-1] & is_on_mark[1:]
        layers[is_covered & shapely.dwithin(mark.line, midpoints, tolerance)] = mark.layer
    return points[:-1], list(layers)


def restore_marks(shape: Shape, template: Shape) -> Shape:
    """Modify a shape near a template's marks so that its outline contains each of them exactly.

    This must be the last step of a repair.

    Args:
        shape: The design.
        template: The drawing with the marks, in the same coordinates and units.

    Returns:
        The design with the template's marks.
    """
    if not template.marks or shape.is_empty:
        return shape
    size = template.extent
    shape = Shape(shape.polygons, shape.units, template.marks)
    lines = [orient_with_outline(mark.line, template) for mark in template.marks]
    if all(_is_on_outline(shape, line, size) for line in lines):
        return shape
    shape = warped = _warp_towards_lines(shape, lines, size)
    for _ in range(2):  # Restoring one mark can disturb its neighbour.
        for line in sorted(lines, key=lambda line: line.is_closed):
            if _is_on_outline(shape, line, size):
                continue
            if line.is_closed:
                shape = _insert_closed_mark(shape, line, template, size)
            else:
                shape = _splice_line(shape, line, size) or _insert_open_mark(
                    shape, line, template, size
                )
    return _remove_fragments(shape, warped, size)


def _remove_fragments(shape: Shape, original: Shape, size: float) -> Shape:
    """Remove the small pieces and holes that Boolean operations have added."""
    lines = [
        *shapely.get_rings(shapely.get_parts(original.polygons)),
        *(mark.line for mark in shape.marks),
    ]
    known_lengths = shapely.length(lines)

    def is_retained(ring: shapely.LinearRing) -> bool:
        large = shapely.Polygon(ring).area > (2 * BACKING_DEPTH * size) ** 2
        return bool(large or np.isclose(known_lengths, ring.length, rtol=1e-6, atol=0).any())

    parts = [
        shapely.Polygon(part.exterior, list(filter(is_retained, part.interiors)))
        for part in shape.polygons.geoms
        if is_retained(part.exterior)
    ]
    return shape.replace_polygons(shapely.MultiPolygon(parts))


def _warp_towards_lines(shape: Shape, lines: list[shapely.LineString], size: float) -> Shape:
    """Warp the plane so that the outline, with the walls behind it, approaches `lines`."""
    targets, sources = [], []
    rings = shapely.get_rings(shapely.get_parts(shape.polygons))
    for line in lines:
        count = int(np.clip(4 * line.length / (CAPTURE_DISTANCE * size), 8, 100))
        samples = shapely.line_interpolate_point(line, np.linspace(0, 1, count), normalized=True)
        distances = shapely.distance(rings[:, None], samples)
        nearest = distances.mean(axis=1).argmin()
        if distances[nearest].max() < min(CAPTURE_DISTANCE * size, line.length / 6):
            links = shapely.get_coordinates(shapely.shortest_line(samples, rings[nearest]))
            targets.append(links[::2])
            sources.append(links[1::2])
    if not sources:
        return shape
    anchors, shifts = np.vstack(sources), np.vstack(targets) - np.vstack(sources)
    if np.abs(shifts).max() < BACKING_DEPTH * size / 10:
        return shape

    def warp_points(points: FloatArray) -> FloatArray:
        squared = ((points[:, None] - anchors) ** 2).sum(axis=2) / (CAPTURE_DISTANCE * size) ** 2
        weight = 1 / (squared + 0.01) ** 2
        fade = np.exp(-(squared.min(axis=1, keepdims=True) ** 2) / 4)
        # No matrix product: it may round a ring's first and last point differently.
        pull = (weight[:, :, None] * shifts).sum(axis=1) / weight.sum(axis=1, keepdims=True)
        return np.asarray(points + fade * pull)

    warped = shapely.transform(shape.polygons, warp_points)
    return shape.replace_polygons(warped) if warped.is_valid else shape


def _is_on_outline(shape: Shape, line: shapely.LineString, size: float) -> bool:
    """Return whether `line` lies on the outline, to within rounding error."""
    outline = shape.polygons.boundary
    shapely.prepare(outline)
    points = shapely.points(shapely.get_coordinates(line.segmentize(BACKING_DEPTH * size)))
    return bool(shapely.dwithin(outline, points, 1e-12 * size).all())


def orient_with_outline(line: shapely.LineString, template: Shape) -> shapely.LineString:
    """Return a mark's `line` directed so that the material of `template` lies on its left."""
    rings = shapely.get_rings(shapely.get_parts(template.polygons))
    first, second = shapely.line_interpolate_point(line, [0.5, 0.52], normalized=True)
    ring = rings[shapely.distance(rings, first).argmin()]
    ahead = (ring.project(second) - ring.project(first)) % ring.length < ring.length / 2
    return line if ahead else line.reverse()


def _insert_closed_mark(
    shape: Shape, line: shapely.LineString, template: Shape, size: float
) -> Shape:
    """Replace the matching ring by a marked hole or a fully marked exterior ring."""
    area = shapely.Polygon(line.coords)
    band = line.buffer(BACKING_DEPTH * size, quad_segs=4)
    if area.exterior.is_ccw:
        parts = shapely.get_parts(shape.polygons)
        is_matching = shapely.area(parts & area) > shapely.area(parts) / 2
        backing = band - (area - template.polygons).buffer(-1e-6 * size)
        inside = shapely.union_all([*parts[is_matching], backing]) & area
        return shape.replace_polygons(shapely.union_all([inside, *(parts[~is_matching] - band)]))
    holes = [shapely.Polygon(ring) for part in shape.polygons.geoms for ring in part.interiors]
    matching_holes = [hole for hole in holes if (hole & area).area > 0.3 * (hole | area).area]
    backing = band & (template.polygons | area.buffer(1e-3 * size))
    solid = shapely.union_all([shape.polygons, backing, *matching_holes]) - area
    islands = shape.polygons & area.buffer(-BACKING_DEPTH * size) & template.polygons
    return shape.replace_polygons(solid | islands)


def _splice_line(shape: Shape, line: shapely.LineString, size: float) -> Shape | None:
    """Replace the outline segment beside `line` by `line`; return None if there is none.

    The outline beyond each end is blended towards the line, so that no step remains.
    """
    regions = [list(shapely.get_rings(part)) for part in shape.polygons.geoms]
    exact = shapely.get_coordinates(line)
    samples = shapely.line_interpolate_point(line, np.linspace(0, 1, 9), normalized=True)
    region, index = min(
        ((region, index) for region in regions for index in range(len(region))),
        key=lambda candidate: shapely.distance(candidate[0][candidate[1]], samples).mean(),
    )
    ring = region[index]
    stations = shapely.line_locate_point(ring, samples)
    replaced = (np.diff(stations) % ring.length).sum()
    is_distant = shapely.distance(ring, samples).max() > CAPTURE_DISTANCE * size
    if is_distant or replaced > min(
        1.5 * line.length + 2 * BACKING_DEPTH * size, 0.999 * ring.length
    ):
        return None
    rest = ring.length - replaced
    ends = shapely.get_coordinates(shapely.line_interpolate_point(ring, stations[[-1, 0]]))
    shifts = exact[[-1, 0]] - ends
    points = shapely.get_coordinates(ring)
    along = (
        np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum()) - stations[-1]
    ) % ring.length
    kept = np.flatnonzero((along[:-1] > 1e-9 * size) & (along[:-1] < rest - 1e-9 * size))
    kept = kept[along[kept].argsort()]
    points = points[kept]
    for shift, distance in zip(shifts, (along[kept], rest - along[kept]), strict=True):
        blend_length = min(6 * np.hypot(*shift) + 1e-12 * size, rest / 2)
        points = points + shift * ((1 - distance / blend_length).clip(0) ** 2)[:, None]
    if len(exact) + len(points) < 3:
        return None
    region[index] = shapely.LinearRing(np.vstack([exact, points]))
    polygons = shapely.MultiPolygon([shapely.Polygon(rings[0], rings[1:]) for rings in regions])
    return shape.replace_polygons(polygons) if polygons.is_valid else None


def _insert_open_mark(
    shape: Shape, line: shapely.LineString, template: Shape, size: float
) -> Shape:
    """Add the template's material behind `line`, and remove other material in front of it."""
    behind, ahead = (
        line.buffer(fraction * size, single_sided=True)
        for fraction in (BACKING_DEPTH, -CAPTURE_DISTANCE)
    )
    margin = 1e-3 * size
    backing = line.buffer(margin, cap_style="flat") | (behind & template.polygons)
    cleared = (ahead - template.polygons) | line.buffer(-2 * margin, single_sided=True)
    parts = shapely.get_parts((shape.polygons | backing) - cleared)
    is_offcut = shapely.intersects(parts, cleared) & (
        shapely.area(parts & template.polygons) < margin**2
    )
    forced = shape.replace_polygons(shapely.multipolygons(parts[~is_offcut]))
    return _splice_line(forced, line, size) or forced
