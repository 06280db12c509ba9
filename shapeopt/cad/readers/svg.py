"""Reads an SVG file as a renderer paints it, with y turned up and the user origin kept."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Curve, DrawingError, Sketch, format_count
from shapeopt.cad.flattening import FLATNESS
from shapeopt.cad.readers.svg_document import load_document, measure_page
from shapeopt.cad.readers.svg_figures import (
    LUMINANCE_WEIGHTS,
    Context,
    Figure,
    FigureCollector,
    parse_colour,
)
from shapeopt.cad.readers.svg_painting import (
    MIN_COVERING_OPACITY,
    Canvas,
    Colour,
    PaintedArea,
    is_same_colour,
    paint_canvas,
)
from shapeopt.cad.topology.annotation import find_annotation_layers, is_circle
from shapeopt.cad.topology.clipping import clip_curve
from shapeopt.cad.topology.joining import make_lines, remove_retracing_lines
from shapeopt.cad.topology.strokes import WidthThresholds, find_wide_strokes
from shapeopt.errors import InputError

WHITE = (1.0, 1.0, 1.0)
DEFAULT_VIEWPORT = (100.0, 100.0)
MIN_PAGE_FRACTION = 0.95
"""Fraction of the page's width and height from which a rectangle is a background or a frame."""
MIN_PAPER_LUMINANCE = 0.85
WIDTH_THRESHOLDS = WidthThresholds(open_material=0.01, max_pen=0.02, min_material=0.03)
BACKGROUND_NAME_PATTERN = re.compile(r"back|\bbg\b|canvas|page|paper", re.IGNORECASE)


def read_sketch(path: Path, config: ReadConfig) -> Sketch:
    """Read filled areas and wide strokes as material, and thin strokes as outlines."""
    sketch = Sketch()
    try:
        root = load_document(path)
        page = measure_page(root, config, sketch)
        collector = FigureCollector(root)
        viewport = np.array(DEFAULT_VIEWPORT) if page.box is None else page.box[2:]
        figures = list(collector.iterate_figures(root, Context(viewport=viewport)))
    except InputError, MemoryError, OSError:
        raise
    except Exception as error:  # svgelements raises arbitrary exception types for malformed data.
        reason = str(error) or "path data or a transform is malformed"
        raise InputError(f"not an SVG file that can be read: {reason}") from None
    for kind, count in collector.skipped.items():
        sketch.add_warning("unsupported_entities", f"ignored {format_count(count, kind)}")
    sketch.layers = sorted({figure.context.layer for figure in figures} - {""})
    figures = [figure for figure in figures if figure.fill or figure.stroke] or figures
    background = _get_root_background(root)
    if page.box is not None:
        figures = _remove_off_page(figures, page.box, sketch)
        figures, background = _remove_page_rectangles(figures, page.box, background, config, sketch)
    figures = _select_figures(figures, config, sketch)
    if figures:
        _interpret_figures(figures, background, config, sketch)

    scale = page.scale * (1, -1)
    sketch.curves = [Curve(points * scale, layer) for points, layer in sketch.curves]
    sketch.text_anchors = [np.multiply(point, scale) for point in collector.text_anchors]
    if sketch.material is not None:
        sketch.material = shapely.transform(sketch.material, lambda points: points * scale + 0.0)
    return sketch


def _get_root_background(root: Element) -> Colour:
    rgba = parse_colour(root.get("background-color") or root.get("background") or "white")
    return rgba[:3] if rgba and rgba[3] >= MIN_COVERING_OPACITY else WHITE


def _measure_bounds(figure: Figure) -> FloatArray:
    points = np.vstack(figure.paths)
    return np.array([points.min(axis=0), points.max(axis=0)])


def _remove_off_page(figures: list[Figure], box: FloatArray, sketch: Sketch) -> list[Figure]:
    """Remove figures beside the page, unless the drawing itself extends beyond the page."""
    low, high, margin = box[:2], box[:2] + box[2:], 0.01 * box[2:]
    inside, is_overflowing = [], False
    for figure in figures:
        minimum, maximum = _measure_bounds(figure)
        if (maximum >= low).all() and (minimum <= high).all():
            inside.append(figure)
            is_exceeding = (minimum < low - margin).any() or (maximum > high + margin).any()
            is_unclipped = figure.context.clip is None and not _is_page_rectangle(figure, box)
            is_overflowing |= bool(is_exceeding and is_unclipped)
    if is_overflowing or all(_is_page_rectangle(figure, box) for figure in inside):
        if is_overflowing or len(inside) < len(figures):
            sketch.add_note("the drawing extends beyond its page, and is read whole")
        return figures
    if count := len(figures) - len(inside):
        sketch.add_warning("off_page", f"ignored {format_count(count, 'shape')} beside the page")
    return inside


def _is_page_rectangle(figure: Figure, box: FloatArray) -> bool:
    low, high = _measure_bounds(figure)
    overlap = np.minimum(high, box[:2] + box[2:]) - np.maximum(low, box[:2])
    if len(figure.paths) > 1 or (overlap < MIN_PAGE_FRACTION * box[2:]).any():
        return False
    clip, points = figure.context.clip, figure.paths[0]
    if len(points) < 4 or (clip is not None and clip.area < 0.9 * overlap.prod()):
        return False
    return bool(shapely.Polygon(points).area > 0.99 * (high - low).prod())


def _remove_page_rectangles(
    figures: list[Figure], box: FloatArray, background: Colour, config: ReadConfig, sketch: Sketch
) -> tuple[list[Figure], Colour]:
    """Remove page backgrounds and page frames, and return the colour of the last background."""
    rectangles = [figure for figure in figures if _is_page_rectangle(figure, box)]
    others = [figure for figure in figures if figure not in rectangles]
    if not others or not rectangles:
        return figures, background
    fills = [figure.fill.colour for figure in others if figure.fill]
    is_painted = bool(fills) and not is_same_colour(fills, background).all()
    kept = list(figures)
    for rectangle in rectangles:
        if not rectangle.fill or is_same_colour(rectangle.fill.colour, background):
            is_removed = is_painted or not rectangle.stroke
        else:
            is_removed = rectangle is kept[0] and _is_background(rectangle, others, box, config)
        if is_removed:
            if rectangle.fill and rectangle is kept[0]:
                opacity = rectangle.fill.opacity
                tint = opacity * np.subtract(rectangle.fill.colour, background)
                background = tuple(background + tint)
            kept.remove(rectangle)
    if len(kept) < len(figures):
        sketch.add_warning("page_background", "ignored a rectangle around the whole page")
    return kept, background


def _is_background(
    rectangle: Figure, others: list[Figure], box: FloatArray, config: ReadConfig
) -> bool:
    """Return whether a coloured rectangle is the page, and not a plate that fills the page."""
    assert rectangle.fill
    luminance = LUMINANCE_WEIGHTS @ rectangle.fill.colour
    colours = [paint.colour for f in others for paint in (f.fill or f.stroke,) if paint]
    is_visible = ~is_same_colour(np.reshape(colours, (-1, 3)), rectangle.fill.colour)
    if not is_visible.any():
        return False
    if config.solid:
        is_darker = luminance < (np.array(colours)[is_visible] @ LUMINANCE_WEIGHTS).mean()
        return bool(is_darker != (config.solid == "dark"))
    attributes = rectangle.element.attrib
    names = " ".join(
        [attributes.get("id", ""), attributes.get("class", ""), rectangle.context.layer]
    )
    is_oversize = (np.ptp(_measure_bounds(rectangle), axis=0) > 1.05 * box[2:]).all()
    if "%" in attributes.get("width", "") or is_oversize or BACKGROUND_NAME_PATTERN.search(names):
        return True
    is_white = is_same_colour(colours, WHITE)
    if luminance >= MIN_PAPER_LUMINANCE and not is_white.all():
        return True
    areas = np.array([figure.compute_fill_area() for figure in others], object)
    if is_white.all() and is_circle(areas).all():
        return False
    # A hole in a plate is white or absent, and has no holes of its own.
    has_holes = shapely.get_num_interior_rings(shapely.get_parts(areas)).any()
    if has_holes or not is_visible.all() or not (is_white.all() or is_circle(areas).all()):
        return True
    raise DrawingError(
        "a rectangle fills the page, and may be a background or a plate: name the tone of the "
        "material with `solid='dark'` or `solid='light'`",
        curves=[Curve(points * (1, -1)) for f in (rectangle, *others) for points in f.paths],
    )


def _select_figures(figures: list[Figure], config: ReadConfig, sketch: Sketch) -> list[Figure]:
    """Apply `layers`, and remove annotation layers and dashed guides."""
    if selected_layers := config.selected_layers:
        figures = [f for f in figures if f.context.layer.casefold() in selected_layers]
    ignored_layers = find_annotation_layers({f.context.layer for f in figures}, config, sketch)
    figures = [figure for figure in figures if figure.context.layer not in ignored_layers]
    marked_layers = config.marked_layers
    guides = [
        figure
        for figure in figures
        if figure.stroke
        and figure.is_dashed
        and figure.context.layer.casefold() not in marked_layers
    ]
    if not guides or len(guides) == len(figures):
        return figures
    sketch.add_warning("hidden_curves", f"ignored {format_count(len(guides), 'dashed stroke')}")
    for figure in guides:
        figure.stroke = None
    return [figure for figure in figures if figure.fill or figure.stroke]


def _find_wide_figures(figures: list[Figure], config: ReadConfig, sketch: Sketch) -> set[Figure]:
    stroked = [(figure, points) for figure in figures if figure.stroke for points in figure.paths]
    widths = np.array([figure.stroke_width for figure, _ in stroked])
    size = float(np.ptp(np.vstack([_measure_bounds(f) for f in figures]), axis=0).max())
    limits.check_coordinates(widths)
    curves = [points * (1, -1) for _, points in stroked]
    is_wide = find_wide_strokes(curves, widths, size, WIDTH_THRESHOLDS, config)
    wide = {figure for (figure, _), flag in zip(stroked, is_wide, strict=True) if flag}
    if wide:
        sketch.add_note(f"read the width of {format_count(len(wide), 'stroke')} as material")
    if (widths[~is_wide] > WIDTH_THRESHOLDS.open_material * size).any():
        sketch.add_note("read strokes as lines without width; `strokes='material'` reads walls")
    return wide


def _interpret_figures(
    figures: list[Figure], background: Colour, config: ReadConfig, sketch: Sketch
) -> None:
    """Set the sketch's material or curves, in the root's user units."""
    wide = _find_wide_figures(figures, config, sketch)
    painted: list[PaintedArea] = []
    line_art: list[tuple[Figure, int]] = []  # each with the number of areas painted up to it
    fill_indices: dict[bytes, int] = {}
    for figure in figures:
        pen = None if figure in wide else figure.stroke
        key = b"".join(points.tobytes() for points in figure.paths)
        is_centre_line = pen and config.wall is not None
        areas = []
        if figure.fill and not is_centre_line:
            areas.append(PaintedArea(figure.compute_fill_area(), figure.fill, pen))
        if figure.stroke and not pen:
            areas.append(PaintedArea(figure.compute_stroke_area(), figure.stroke))
        areas = [item for item in areas if item.area.area > 0]
        if figure.context.style.get("paint-order", "").startswith("stroke"):
            areas.reverse()
        if pen and not areas and key in fill_indices:  # Exporters paint fill and stroke apart.
            painted[fill_indices[key]] = painted[fill_indices[key]]._replace(outline=pen)
            continue
        painted += areas
        if pen and (not areas or is_same_colour(areas[0].paint.colour, background)):
            line_art.append((figure, len(painted)))
        elif areas:
            fill_indices[key] = len(painted) - 1
    canvas = paint_canvas(painted, background)
    curves = _list_visible_curves(line_art, painted, canvas, background)
    marked_layers = config.marked_layers
    marked = [
        c for f in figures if f.context.layer.casefold() in marked_layers for c in _clip_paths(f)
    ]
    rings = shapely.get_rings(shapely.get_parts(canvas.material))
    if not len(rings):
        sketch.curves = curves + marked or [curve for f in figures for curve in _clip_paths(f)]
        sketch.may_have_annotation = True
        return
    gap = FLATNESS * float(np.hypot(*np.ptp(np.reshape(canvas.material.bounds, (2, 2)), axis=0)))
    if not len(remove_retracing_lines(make_lines([c.points for c in curves]), rings, gap)):
        sketch.material, sketch.curves = canvas.material, marked
        return
    sketch.curves = [*(Curve(shapely.get_coordinates(ring)) for ring in rings), *curves, *marked]
    sketch.may_have_annotation = True
    extent = shapely.multipoints(np.vstack([curve.points for curve in curves])).envelope
    sketch.surrounds_painted_areas = extent.contains_properly(canvas.material.envelope)


def _clip_paths(figure: Figure) -> list[Curve]:
    clip, layer = figure.context.clip, figure.context.layer
    return [
        Curve(part, layer)
        for points in figure.paths
        for part in ([points] if clip is None else clip_curve(points, clip))
    ]


def _list_visible_curves(
    line_art: list[tuple[Figure, int]],
    painted: list[PaintedArea],
    canvas: Canvas,
    background: Colour,
) -> list[Curve]:
    """Return the thin strokes that no later paint hides, and that differ from what is beneath."""
    areas = np.array([item.area for item in painted], object)
    shapely.prepare(areas)
    shapely.prepare(canvas.faces)
    is_covering = np.array([item.paint.opacity >= MIN_COVERING_OPACITY for item in painted], bool)
    is_ink = np.array([not is_same_colour(item.paint.colour, background) for item in painted], bool)
    area_tree, face_tree = shapely.STRtree(areas), shapely.STRtree(canvas.faces)
    curves = []
    for figure, painted_count in line_art:
        assert figure.stroke
        for curve in _clip_paths(figure):
            line = shapely.LineString(curve.points)
            near = area_tree.query(line)
            later = near[(near >= painted_count) & is_covering[near]]
            if shapely.contains_properly(areas[later], line).any():
                continue
            earlier_ink = near[(near < painted_count) & is_ink[near]]
            is_on_ink = shapely.intersects(areas[earlier_ink], line).any()
            if is_on_ink and figure.fill and line.is_closed:
                continue  # Its fill has erased material, and so has left the same outline.
            faces = face_tree.query(line)
            faces = faces[shapely.intersects(canvas.faces[faces], line)]
            colours = canvas.colours[faces] if is_on_ink else background
            if is_same_colour(colours, figure.stroke.colour).all():
                continue
            curves.append(curve)
    return curves
