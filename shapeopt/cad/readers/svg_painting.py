"""Decides from overlapping paints, in paint order, which areas are material."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from shapeopt.arrays import BoolArray, FloatArray
from shapeopt.cad import limits
from shapeopt.cad.drawing import GeometryArray
from shapeopt.cad.readers.svg_figures import Paint
from shapeopt.cad.topology.joining import estimate_overlap_count, get_segments, group_indices
from shapeopt.cad.topology.nesting import merge_faces, split_into_faces

type Colour = Sequence[float]

COLOUR_TOLERANCE = 12 / 255
MIN_COVERING_OPACITY = 0.5
"""Paint that is fainter than this only tints what lies beneath it."""
SIGNIFICANT_DIGITS = 11


class PaintedArea(NamedTuple):
    """A fill or a wide stroke, and the thin stroke around it, if any."""

    area: shapely.Geometry
    paint: Paint
    outline: Paint | None = None


class Canvas(NamedTuple):
    """The material, and faces of uniform colour with their (n, 3) colours."""

    material: shapely.Geometry
    faces: GeometryArray
    colours: FloatArray


def is_same_colour(colours: Colour | Sequence[Colour] | FloatArray, colour: Colour) -> BoolArray:
    """Return which RGB `colours` a viewer cannot tell from `colour`."""
    return np.asarray(np.abs(np.subtract(colours, colour)).max(axis=-1) <= COLOUR_TOLERANCE)


def paint_canvas(painted: Sequence[PaintedArea], background: Colour) -> Canvas:
    """Paint areas in order.

    The background colour erases, and any other colour adds material. An area that lies wholly
    within material, and stands out by its colour or its outline, is a hole.
    """
    areas = np.array([item.area for item in painted], object)
    if len(painted) < 2:
        is_ink = [not is_same_colour(item.paint.colour, background) for item in painted]
        material = areas[0] if any(is_ink) else shapely.MultiPolygon()
        return Canvas(material, areas, np.reshape([p.paint.colour for p in painted], (-1, 3)))
    # Rounding makes the edges of abutting shapes coincide.
    decimals = SIGNIFICANT_DIGITS - int(np.log10(np.abs(shapely.total_bounds(areas)).max()))
    segments = get_segments(shapely.get_rings(shapely.get_parts(areas))).round(decimals)
    faces = split_into_faces(shapely.linestrings(segments))
    faces = faces[shapely.area(faces) > 10.0 ** (2 - decimals) * shapely.length(faces)]
    tree = shapely.STRtree(shapely.point_on_surface(faces))
    limits.enforce_limit(
        estimate_overlap_count(tree, areas), limits.MAX_OVERLAPS, "overlapping fills"
    )
    area_indices, face_indices = tree.query(areas, "contains")
    covered_faces = [face_indices[members] for members in group_indices(area_indices)]
    is_ink = [not is_same_colour(item.paint.colour, background) for item in painted]
    silhouette = merge_faces(faces[np.unique(face_indices[np.array(is_ink)[area_indices]])])
    silhouette_edge = shapely.multilinestrings(shapely.get_rings(shapely.get_parts(silhouette)))
    shapely.prepare(silhouette_edge)

    colours = np.tile(np.array(background, float), (len(faces), 1))
    is_material, was_inked = np.zeros((2, len(faces)), bool)
    for (area, paint, outline), indices, adds_ink in zip(
        painted, covered_faces, is_ink, strict=False
    ):
        if paint.opacity < MIN_COVERING_OPACITY:
            indices = indices[~is_material[indices]]
        if not len(indices):
            continue
        state = adds_ink
        if (
            adds_ink
            and was_inked[indices].all()
            and not _touches_edge(area, silhouette_edge, decimals)
        ):
            matching = indices[is_same_colour(colours[indices], paint.colour)]
            is_outlined = outline is not None and not is_same_colour(outline.colour, paint.colour)
            if len(matching) and not is_outlined:
                state = bool(is_material[matching].any())
            else:
                state = not is_material[indices].any()
        is_material[indices], colours[indices] = state, paint.colour
        was_inked[indices] |= adds_ink
    return Canvas(merge_faces(faces[is_material]), faces, colours)


def _touches_edge(area: shapely.Geometry, edge: shapely.Geometry | None, decimals: int) -> bool:
    return bool(shapely.dwithin(edge, area.boundary, 10.0 ** (1 - decimals)))
