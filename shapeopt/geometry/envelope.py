"""The envelope and the solid region of a part, derived from its drawing."""

from collections.abc import Sequence

import numpy as np
import shapely

from shapeopt.geometry.design_rules import MirrorLine
from shapeopt.geometry.marks import orient_with_outline
from shapeopt.geometry.shape import Shape

QUADRANT_SEGMENTS = 60
MIN_RELIEF_DEPTH = 0.02  # Fraction of the cutter's radius. A shallower corner needs no relief.


def build_envelope(
    baseline: Shape,
    *,
    min_inside_radius: float,
    keep_in: Shape | None = None,
    keep_out: Shape | None = None,
    mirrors: Sequence[MirrorLine] = (),
) -> Shape:
    """Build the region that may contain material.

    Args:
        baseline: The drawing. Its marked holes and edges bound the envelope exactly.
        min_inside_radius: The cutter's radius. Sharper unmarked inside corners of the envelope
            are relieved by a cut of this radius.
        keep_in: The permitted region; by default the baseline with its unmarked holes filled.
        keep_out: A region to exclude.
        mirrors: Lines about which the envelope is made symmetric.

    Returns:
        The envelope, with the baseline's marks and units.
    """
    exteriors = shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(baseline.polygons)))
    region = keep_in.polygons if keep_in else shapely.union_all(exteriors)
    if keep_out:
        region -= keep_out.polygons
    for mirror in mirrors:
        region &= shapely.transform(region, mirror.reflect_points)
    lines = [orient_with_outline(mark.line, baseline) for mark in baseline.marks]
    region -= _build_corner_reliefs(region, lines, min_inside_radius)
    depth, tolerance = 2 * min_inside_radius, 1e-6 * baseline.extent
    holes = [shapely.Polygon(r) for piece in baseline.polygons.geoms for r in piece.interiors]
    for line in lines:
        if line.is_closed and line.is_simple and shapely.is_ccw(line):
            region &= shapely.Polygon(line.coords)
        elif line.is_closed:
            region -= shapely.Polygon(line.coords)
        elif matches := [h for h in holes if h.exterior.buffer(100 * tolerance).covers(line)]:
            region -= matches[0]  # A partly marked hole is kept whole.
        elif not region.boundary.buffer(tolerance).covers(line):
            region -= line.buffer(-depth, single_sided=True) - baseline.polygons
    return baseline.replace_polygons(region)


def build_solid_region(
    baseline: Shape,
    *,
    edge_distance: float,
    keep_solid: Shape | None = None,
    mirrors: Sequence[MirrorLine] = (),
) -> Shape:
    """Build the region that must contain material where it lies in the envelope.

    Args:
        baseline: The drawing, with its marks.
        edge_distance: The width of the material around every mark; above zero.
        keep_solid: A further region to include.
        mirrors: Lines about which the region is made symmetric.

    Returns:
        The region. It covers marked holes, and extends to both sides of marked edges.
    """
    # The allowance makes the polygon circumscribe the exact offset curve.
    distance = edge_distance / np.cos(np.pi / 4 / QUADRANT_SEGMENTS) ** 2
    regions = [keep_solid.polygons] if keep_solid else []
    for mark in baseline.marks:
        line = orient_with_outline(mark.line, baseline)
        is_hole = line.is_closed and not shapely.is_ccw(line)
        source = shapely.Polygon(line.coords) if is_hole else line
        regions.append(source.buffer(distance, quad_segs=QUADRANT_SEGMENTS))
    region = shapely.union_all(regions)
    for mirror in mirrors:
        region |= shapely.transform(region, mirror.reflect_points)
    return Shape.of(region, baseline.units)


def _build_corner_reliefs(
    region: shapely.Geometry, marks: list[shapely.LineString], radius: float
) -> shapely.Geometry:
    """Return the discs that a cutter sweeps to clear the region's sharp inside corners."""
    closed = region.buffer(radius, quad_segs=QUADRANT_SEGMENTS)
    closed = closed.buffer(-radius, quad_segs=QUADRANT_SEGMENTS)
    vertices = shapely.points(shapely.get_coordinates(region))
    depths = shapely.distance(vertices, closed.boundary)
    is_corner = (depths > MIN_RELIEF_DEPTH * radius) & (depths < radius)
    is_corner &= shapely.contains(closed, vertices)
    if marks:
        is_corner &= ~shapely.dwithin(shapely.multilinestrings(marks), vertices, 2 * radius)
    links = shapely.get_coordinates(shapely.shortest_line(vertices[is_corner], closed.boundary))
    directions = (links[1::2] - links[::2]) / depths[is_corner, None]
    centres = shapely.points(links[::2] + 0.99 * radius * directions)
    return shapely.union_all(shapely.buffer(centres, radius, quad_segs=QUADRANT_SEGMENTS))
