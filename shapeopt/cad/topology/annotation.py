"""Separates a part from the frame, title block, arrowheads and end plate drawn around it.

`items` are valid polygons sorted by decreasing area, followed by open chains.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from shapeopt.arrays import BoolArray
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import GeometryArray, Sketch
from shapeopt.cad.topology.forks import is_rectangle
from shapeopt.cad.topology.gaps import is_bent
from shapeopt.cad.topology.joining import get_segments
from shapeopt.cad.topology.nesting import build_hierarchy, split_into_faces
from shapeopt.units import METRES_PER_UNIT

_WORD = r"(?:^|[^a-z])(?:{})(?:$|[^a-z])"
TITLE_LAYER_PATTERN = re.compile(_WORD.format("title|titleblock|ttlb|schriftfeld|cartouche"))
ANNOTATION_LAYER_PATTERN = re.compile(
    _WORD.format("dims?|dimensions?|dimensioning|annotations?|anno|notes|bemassung|cotation")
)
FRAME_LAYER_PATTERN = re.compile("border|frame|sheet|format|page|paper|rahmen|cadre")

ISO_SHEETS_MM = ((297, 210), (420, 297), (594, 420), (841, 594), (1189, 841))
ISO_MARGINS_MM = (
    *((2 * margin, 2 * margin) for margin in (0, 5, 7, 10, 15, 20)),
    *((30, 20), (20, 30), (25, 10), (10, 25)),  # with a filing margin of 20 mm
)
ANSI_SHEETS_IN = ((11, 8.5), (17, 11), (22, 17), (34, 22), (44, 34))
FRAME_SIZES_MM = np.array(
    [(w - dw, h - dh) for w, h in ISO_SHEETS_MM for dw, dh in ISO_MARGINS_MM]
    + [(25.4 * (w - d), 25.4 * (h - d)) for w, h in ANSI_SHEETS_IN for d in (0, 0.5, 1)]
)
MAX_BORDER_WIDTH = 0.07
"""Largest distance between the two lines of a double frame, as a fraction of its longer side."""
SHEET_ASPECTS = (1.25, 1.6)
MAX_CONTENT_FRACTION = 0.35
POSSIBLE_FRAME_SCORE, CERTAIN_FRAME_SCORE = 2, 3
MAX_ARROWHEAD_SIZE = 0.1
"""As a fraction of the perimeter of the largest outline."""


class Frame(NamedTuple):
    """A sheet frame: which items lie within it, and whether it cannot be the part's outline."""

    is_content: BoolArray
    is_certain: bool


def is_polygon(items: GeometryArray) -> BoolArray:
    """Return which items enclose an area."""
    return np.asarray(shapely.get_dimensions(items) == 2)


def is_circle(items: GeometryArray) -> BoolArray:
    """Return which items are discs, by their isoperimetric quotient."""
    return np.asarray(4 * np.pi * shapely.area(items) > 0.99 * shapely.length(items) ** 2)


def find_annotation_layers(layers: set[str], config: ReadConfig, sketch: Sketch) -> set[str]:
    """Return the `layers` whose names declare them annotation, unless there are no others."""
    patterns = (TITLE_LAYER_PATTERN, ANNOTATION_LAYER_PATTERN)
    matches = {
        layer
        for layer in layers
        if layer.casefold() not in config.named_layers
        and any(pattern.search(layer.casefold()) for pattern in patterns)
    }
    if matches == layers:
        return set()
    for layer in sorted(matches):
        message = f"ignored the annotation layer {layer}; name it in `layers` to read it"
        sketch.add_warning("annotation", message)
    return matches


def find_frame(items: GeometryArray, sketch: Sketch, gap: float) -> Frame | None:
    """Find an upright rectangle around everything else that looks like a sheet frame.

    A plate with holes has the same topology, so the decision adds up independent evidence: a
    title block, a standard paper size, a second border, islands, and a separate layer.
    """
    border_count = _count_borders(items)
    if not border_count or border_count == len(items):
        return None
    frame = items[border_count - 1]
    is_content, title_block_score = _find_drawing_area(items, border_count, sketch, gap)
    content = items[is_content]
    polygons, chains = content[is_polygon(content)], content[~is_polygon(content)]
    if not len(polygons) and not is_bent(chains).any():
        return None
    is_perforation = bool(len(polygons) and is_circle(polygons).all())
    parents = build_hierarchy(polygons).parents
    has_islands = bool(((parents >= 0) & (parents != np.arange(len(polygons)))).any())
    short_side, long_side = np.sort(np.ptp(np.reshape(frame.bounds, (2, 2)), axis=0))
    score = title_block_score + has_islands
    is_sparse = shapely.area(polygons[parents < 0]).sum() < MAX_CONTENT_FRACTION * frame.area
    if is_sparse and SHEET_ASPECTS[0] < long_side / short_side < SHEET_ASPECTS[1]:
        score += has_islands + 2 * (border_count - 1)
    if any(_has_paper_size(border, sketch.units) for border in items[:border_count]):
        score += 1 if is_perforation else 2
    score += 2 * (sketch.surrounds_painted_areas and not is_perforation)
    frame_layers = _find_layers(frame.boundary, sketch, gap)
    largest = polygons[0].boundary if len(polygons) else chains[shapely.length(chains).argmax()]
    if frame_layers.isdisjoint(_find_layers(largest, sketch, gap)):
        score += not is_perforation and bool(len(polygons))
        score += any(FRAME_LAYER_PATTERN.search(layer) for layer in frame_layers)
    if score < POSSIBLE_FRAME_SCORE:
        return None
    return Frame(is_content, score >= CERTAIN_FRAME_SCORE and bool(title_block_score or score > 4))


def find_arrowheads(
    items: GeometryArray, dimensions: Sequence[shapely.LineString], gap: float
) -> BoolArray:
    """Return which items are small triangles at a vertex of an open chain or of `dimensions`."""
    chains = np.append(items[~is_polygon(items)], dimensions)
    is_arrowhead = np.zeros(len(items), bool)
    if not len(chains) or not len(items):
        return is_arrowhead
    is_small = shapely.length(items) < MAX_ARROWHEAD_SIZE * items[0].length
    indices = np.flatnonzero(is_polygon(items) & is_small)
    indices = indices[shapely.get_num_coordinates(items[indices]) <= 6]
    indices = indices[shapely.get_num_coordinates(shapely.simplify(items[indices], gap)) == 4]
    ends = shapely.STRtree(shapely.points(shapely.get_coordinates(chains)))
    is_arrowhead[indices[ends.query(items[indices], "dwithin", 2 * gap)[0]]] = True
    return is_arrowhead


def find_table(items: GeometryArray, sketch: Sketch, gap: float) -> BoolArray | None:
    """Find a free-standing title block: a rectangle divided into cells that contain text."""
    if len(sketch.text_anchors) < 2 or is_polygon(items).sum() < 2:
        return None
    texts, tree = shapely.STRtree(shapely.points(sketch.text_anchors)), shapely.STRtree(items)
    polygons = items[is_polygon(items)]
    text_counts = np.bincount(texts.query(polygons, "contains")[0], minlength=len(polygons))
    labelled = polygons[text_counts >= 2]
    for table in labelled[is_rectangle(labelled)]:
        is_member = np.zeros(len(items), bool)
        is_member[tree.query(table.buffer(2 * gap), "contains")] = True
        members = items[is_member & (items != table)]
        is_divider = shapely.dwithin(table.boundary, members, gap)
        has_holes = (is_polygon(members) & ~is_divider).any()
        if is_divider.any() and not has_holes and is_polygon(items[~is_member]).any():
            return is_member
    return None


def is_end_plate(items: GeometryArray, has_wall: bool) -> bool:
    """Return whether the largest loop surrounds blades, drawn as centre lines or as outlines."""
    if len(items) < 2 or not is_polygon(items[:1])[0]:
        return False
    plate, others = items[0], items[1:]
    is_disc = is_circle(items[:1])[0]
    if has_wall and len(chains := others[~is_polygon(others)]):
        solid = plate - shapely.union_all(others[is_polygon(others)])
        covered_length = shapely.length(shapely.intersection(chains, solid)).sum()
        is_covered = covered_length > 0.7 * shapely.length(chains).sum()
        return bool(is_covered and (is_disc or is_bent(chains).any()))
    if not is_disc:
        return False
    radius = np.sqrt(plate.area / np.pi)
    blades = others[is_polygon(others) & (shapely.length(others) > radius)]
    blades = blades[shapely.area(blades) < 0.5 * shapely.area(shapely.convex_hull(blades))]
    for blade in blades[shapely.intersects(plate, blades)]:
        distances = np.hypot(*(shapely.get_coordinates(blade) - plate.centroid.coords[0]).T)
        # A concentric slot, unlike a blade, stays at one distance from the centre.
        if 0.7 * radius < distances.max() < 1.1 * radius and np.ptp(distances) > 0.35 * radius:
            return True
    return False


def _count_borders(items: GeometryArray) -> int:
    """Count the leading items that are the one or two rectangles of a frame."""
    leading = items[:3]
    is_upright = shapely.area(leading) > 0.999 * shapely.area(shapely.envelope(leading))
    polygons = items[is_polygon(items)]
    if not is_upright[0] or not shapely.intersects(items[0], shapely.envelope(polygons)).all():
        return 0
    boxes = shapely.bounds(leading)
    max_width = MAX_BORDER_WIDTH * (boxes[0, 2:] - boxes[0, :2]).max()
    is_border = is_upright[1:] & (np.abs(np.diff(boxes, axis=0)).max(axis=1) < max_width)
    count = 1 + int(np.cumprod(is_border).sum())
    return count if count <= 2 else 0


def _find_drawing_area(
    items: GeometryArray, border_count: int, sketch: Sketch, gap: float
) -> tuple[BoolArray, int]:
    """Return which items lie in the frame's largest cell, and the evidence for a title block."""
    frame = items[border_count - 1]
    outlines = np.where(is_polygon(items), shapely.boundary(items), items)
    border = frame.boundary
    shapely.prepare(border)
    is_attached = shapely.dwithin(border, outlines, gap)
    is_attached[:border_count] = True
    segments = get_segments(shapely.get_parts(outlines[is_attached]))
    steps = segments[:, 1] - segments[:, 0]
    segments = segments[np.abs(steps).min(axis=1) <= gap]
    # Extended by `gap`, lines that end near each other cross.
    steps = segments[:, 1] - segments[:, 0]
    extensions = 2 * gap * steps / np.hypot(*steps.T)[:, None]
    cells = split_into_faces(shapely.linestrings(segments + extensions[:, None] * [[-1], [1]]))
    cells = cells[shapely.contains(frame, shapely.point_on_surface(cells))]
    area = cells[shapely.area(cells).argmax()] if len(cells) else frame
    score = 0
    if not 0.65 < area.area / frame.area < 0.995:
        area = frame
    else:
        score += 2 * (area.area < 0.995 * area.envelope.area)
        texts = shapely.points(np.array(sketch.text_anchors).reshape(-1, 2))
        score += bool(shapely.contains(frame - area, texts).any())
    shapely.prepare(area)
    probes = shapely.point_on_surface(outlines)
    is_on_edge = shapely.dwithin(area.boundary, probes, 2 * gap)
    return shapely.contains(area, probes) & ~is_attached & ~is_on_edge, score


def _has_paper_size(frame: shapely.Geometry, units: str) -> bool:
    sides = np.sort(np.ptp(np.reshape(frame.bounds, (2, 2)), axis=0))[::-1]
    millimetres = sides * METRES_PER_UNIT.get(units, 1e-3) * 1e3
    return bool((np.abs(FRAME_SIZES_MM - millimetres).max(axis=1) < 0.6).any())


def _find_layers(outline: shapely.Geometry, sketch: Sketch, gap: float) -> set[str]:
    """Return the case-folded layers of the curves that run along `outline`."""
    if len(sketch.layers) < 2:
        return {""}
    shapely.prepare(outline)
    probes = shapely.points([curve.points[:2].mean(axis=0) for curve in sketch.curves])
    indices = np.flatnonzero(shapely.dwithin(outline, probes, 2 * gap))
    return {sketch.curves[index].layer.casefold() for index in indices}
