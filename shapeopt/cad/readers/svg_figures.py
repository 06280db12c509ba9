"""Walks an SVG document in paint order, resolving inheritance, transforms, clips and masks."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from tinycss2 import color4

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.drawing import Point
from shapeopt.cad.readers import svg_geometry as geometry
from shapeopt.cad.readers.svg_document import (
    get_link_id,
    get_tag,
    index_elements,
    parse_numbers,
    parse_svg_length,
    parse_view_box,
)
from shapeopt.cad.readers.svg_geometry import SHAPE_TAGS, apply_matrix, make_matrix
from shapeopt.cad.topology.nesting import fill_loops

INKSCAPE = "{http://www.inkscape.org/namespaces/inkscape}"
INHERITED_PREFIXES = ("fill", "stroke", "clip-rule", "color", "visibility", "paint-order", "--")
LUMINANCE_WEIGHTS = np.array([0.2125, 0.7154, 0.0721])
MIN_OPACITY = 0.1
"""Paint that is fainter than this counts as invisible."""
_URL_PATTERN = re.compile(r"""url\(\s*["']?#([^"')\s]*)["']?\s*\)\s*(.*)""")
_VARIABLE_PATTERN = re.compile(r"var\(\s*(--[\w-]+)\s*(?:,\s*(.*))?\)")


class Paint(NamedTuple):
    """An sRGB colour from 0 to 1, and its opacity without that of the enclosing groups."""

    colour: tuple[float, float, float]
    opacity: float


@dataclass(frozen=True, kw_only=True)
class Context:
    """What an element inherits. `matrix` maps to the root's user units, in which `clip` is."""

    viewport: FloatArray
    matrix: FloatArray = field(default_factory=make_matrix)
    style: Mapping[str, str] = field(default_factory=dict)
    clip: shapely.Geometry | None = None
    opacity: float = 1.0
    layer: str = ""
    depth: int = 0


@dataclass(kw_only=True, eq=False)
class Figure:
    """One shape element. `local_paths` and `local_width` are in its own user units."""

    element: Element
    context: Context
    local_paths: list[FloatArray]
    local_width: float
    fill: Paint | None
    stroke: Paint | None

    @cached_property
    def paths(self) -> list[FloatArray]:
        """The (n, 2) subpaths in the root's user units."""
        return [apply_matrix(points, self.context.matrix) for points in self.local_paths]

    @property
    def stroke_width(self) -> float:
        """The mean stroke width in the root's user units; 0 if the file leaves it open."""
        if self.element.get("vector-effect") == "non-scaling-stroke":
            return 0.0
        return self.local_width * float(np.sqrt(abs(np.linalg.det(self.context.matrix))))

    @property
    def is_dashed(self) -> bool:
        """Whether the stroke has gaps."""
        lengths = parse_numbers(self.context.style.get("stroke-dasharray", ""))
        return any((lengths * 2)[1::2]) and min(lengths) >= 0

    def compute_fill_area(self, rule_property: str = "fill-rule") -> shapely.Geometry:
        """Return the clipped area that the fill covers, in the root's user units."""
        rings = [np.vstack([p, p[:1]]) if (p[0] != p[-1]).any() else p for p in self.paths]
        lines = np.array([shapely.LineString(ring) for ring in rings], object)
        is_even_odd = self.context.style.get(rule_property) == "evenodd"
        return self._apply_clip(fill_loops(lines[shapely.length(lines) > 0], is_even_odd))

    def compute_stroke_area(self) -> shapely.Geometry:
        """Return the clipped area that the stroke covers, in the root's user units."""
        style, matrix = self.context.style, self.context.matrix
        bands = [geometry.expand_stroke(p, self.local_width, style) for p in self.local_paths]
        area = shapely.transform(shapely.union_all(bands), lambda p: apply_matrix(p, matrix))
        return self._apply_clip(shapely.make_valid(area, method="structure", keep_collapsed=False))

    def _apply_clip(self, area: shapely.Geometry) -> shapely.Geometry:
        clip = self.context.clip
        if clip is None or clip.covers(area):
            return area
        parts = shapely.get_parts(area & clip)
        return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))


class FigureCollector:
    """Yields the visible shapes of a document.

    Attributes:
        skipped: Counts of the elements that are not read, by kind.
        text_anchors: Positions of the texts, in the root's user units.
    """

    def __init__(self, root: Element) -> None:
        self.skipped: Counter[str] = Counter()
        self.text_anchors: list[Point] = []
        self._root = root
        self._elements = index_elements(root)
        self._regions: dict[tuple[Element, bytes], shapely.Geometry] = {}
        self._visit_count = self._point_count = 0

    def iterate_figures(
        self, element: Element, parent: Context, use: Element | None = None
    ) -> Iterator[Figure]:
        """Yield the figures of `element` in paint order; `use` is the element that refers to it."""
        tag = get_tag(element)
        if element.get("display", "").strip() == "none" or (tag == "symbol" and use is None):
            return
        if tag not in (*SHAPE_TAGS, "svg", "g", "a", "switch", "use", "symbol", "text", "image"):
            return
        self._visit_count += 1
        limits.enforce_limit(self._visit_count, 4 * limits.MAX_SVG_ELEMENTS, "element visits")
        limits.enforce_limit(parent.depth, limits.MAX_NESTING_DEPTH, "levels of nested references")
        context = self._enter_element(element, parent)
        for name in ("clip-path", "mask"):
            if (definition := self._resolve_url(element.get(name, ""))[0]) is not None:
                region = self._compute_region(definition, element, context, use)
                context = _intersect_clip(context, region)
        yield from self._iterate_content(element, context, use)

    def _enter_element(self, element: Element, parent: Context) -> Context:
        tag, attributes = get_tag(element), element.attrib
        style = dict(parent.style)
        for name, value in attributes.items():
            if name.startswith(INHERITED_PREFIXES) and value.strip() != "inherit":
                style[name] = value.strip()
        layer = parent.layer
        if attributes.get(f"{INKSCAPE}groupmode") == "layer" or (tag == "g" and not layer):
            layer = attributes.get(f"{INKSCAPE}label") or attributes.get("id", "")
        opacity = 1.0 if tag in SHAPE_TAGS else _parse_opacity(attributes.get("opacity"))
        context = replace(
            parent,
            style=style,
            layer=layer,
            opacity=parent.opacity * opacity,
            depth=parent.depth + 1,
        )
        if "transform" not in attributes:
            return context
        box = np.append([0, 0], parent.viewport)
        if attributes.get("transform-box") == "fill-box":
            box = self._measure_box(element, context, None)
        return replace(context, matrix=parent.matrix @ geometry.parse_transform(element, box))

    def _iterate_content(
        self, element: Element, context: Context, use: Element | None
    ) -> Iterator[Figure]:
        tag, children = get_tag(element), list(element)
        if tag in SHAPE_TAGS:
            yield from self._make_figure(element, context)
            return
        pairs = zip("xy", context.viewport, strict=True)
        position = np.array([parse_svg_length(element.get(name), side) for name, side in pairs])
        if tag in ("text", "image"):
            self.skipped["text" if tag == "text" else "embedded image"] += 1
            self.text_anchors.extend(apply_matrix(position[None], context.matrix)[: tag == "text"])
            return
        if tag == "use" or (tag == "svg" and element is not self._root):
            context = replace(context, matrix=context.matrix @ make_matrix(offset=position))
        if tag == "use":
            if (target := self._elements.get(get_link_id(element))) is not None:
                yield from self.iterate_figures(target, context, element)
            return
        if tag in ("svg", "symbol") and element is not self._root:
            context = _enter_viewport(element, context, use)
        elif tag == "switch":
            children = [child for child in children if _passes_conditions(child)][:1]
        for child in children:
            yield from self.iterate_figures(child, context)

    def _make_figure(self, element: Element, context: Context) -> Iterator[Figure]:
        style = context.style
        if style.get("visibility") in ("hidden", "collapse"):
            return
        paths = geometry.flatten_shape(element, context.viewport)
        if not paths:
            return
        width = parse_svg_length(
            style.get("stroke-width"), geometry.measure_diagonal(context.viewport), np.nan
        )
        self._point_count += sum(map(len, paths))
        limits.enforce_limit(self._point_count, limits.MAX_POINTS, "points")
        figure = Figure(
            element=element,
            context=context,
            local_paths=paths,
            local_width=float(np.nan_to_num(width)),
            fill=None if get_tag(element) == "line" else self._get_paint("fill", element, context),
            stroke=None if width <= 0 else self._get_paint("stroke", element, context),
        )
        limits.check_coordinates(np.vstack([*figure.paths, *paths, [figure.local_width, 0]]))
        yield figure

    def _get_paint(self, name: str, element: Element, context: Context) -> Paint | None:
        style = context.style
        text = style.get(name, "black" if name == "fill" else "none")
        if variable := _VARIABLE_PATTERN.fullmatch(text):
            text = style.get(variable[1].lower()) or variable[2] or "black"
        server, text = self._resolve_url(text)
        if server is not None:
            rgba: tuple[float, ...] | None = self._average_paint_server(server)
        else:
            rgba = parse_colour(
                style.get("color", "black") if text.lower() == "currentcolor" else text
            )
            if rgba is None and name == "fill" and text.lower() not in ("none", ""):
                rgba = (0, 0, 0, 1)  # An invalid value leaves the initial one.
        if rgba is None:
            return None
        opacity = rgba[3] * _parse_opacity(style.get(f"{name}-opacity"))
        opacity *= _parse_opacity(element.get("opacity"))
        is_visible = opacity * context.opacity >= MIN_OPACITY
        return Paint((rgba[0], rgba[1], rgba[2]), opacity) if is_visible else None

    def _average_paint_server(self, server: Element) -> tuple[float, ...]:
        """Return the mean RGBA of a gradient's stops. A pattern counts as opaque grey."""
        stops = [
            np.multiply(
                parse_colour(stop.get("stop-color", "black")) or (0, 0, 0, 1),
                (1, 1, 1, _parse_opacity(stop.get("stop-opacity"))),
            )
            for source in (server, self._elements.get(get_link_id(server), server))
            for stop in source
            if get_tag(stop) == "stop"
        ]
        return tuple(np.mean(stops, axis=0)) if stops else (0.5, 0.5, 0.5, 1.0)

    def _resolve_url(self, text: str) -> tuple[Element | None, str]:
        """Return the element that `url(#id) fallback` refers to, and the remaining text."""
        match = _URL_PATTERN.fullmatch(text.strip())
        return (self._elements.get(match[1]), match[2]) if match else (None, text)

    def _measure_box(self, element: Element, context: Context, use: Element | None) -> FloatArray:
        """Return the element's bounding box (x, y, width, height) in its own user units."""
        local = replace(context, matrix=np.eye(3), clip=None)
        paths = [p for figure in self._iterate_content(element, local, use) for p in figure.paths]
        points = np.vstack(paths) if paths else np.zeros((1, 2))
        return np.append(points.min(axis=0), np.ptp(points, axis=0))

    def _compute_region(
        self, definition: Element, element: Element, context: Context, use: Element | None
    ) -> shapely.Geometry:
        """Return where a clip path or a mask leaves `element` visible, in the root's user units."""
        matrix = context.matrix
        if "objectBoundingBox" in map(definition.get, ("clipPathUnits", "maskContentUnits")):
            box = self._measure_box(element, context, use)
            matrix = matrix @ make_matrix(box[2:], box[:2])
        key = (definition, matrix.tobytes())
        if key not in self._regions:
            outer = Context(viewport=context.viewport, matrix=matrix, depth=context.depth)
            limits.enforce_limit(outer.depth, limits.MAX_NESTING_DEPTH, "levels of nested clips")
            inner = self._enter_element(definition, outer)
            figures = [f for child in definition for f in self.iterate_figures(child, inner)]
            if get_tag(definition) == "mask":
                region = _compute_mask_region(figures, definition.get("mask-type") == "alpha")
            else:
                region = shapely.union_all([f.compute_fill_area("clip-rule") for f in figures])
            if (nested := self._resolve_url(definition.get("clip-path", ""))[0]) is not None:
                deeper = replace(context, depth=inner.depth)
                region &= self._compute_region(nested, element, deeper, use)
            shapely.prepare(region)
            self._regions[key] = region
        return self._regions[key]


@lru_cache(maxsize=1024)
def parse_colour(text: str) -> tuple[float, ...] | None:
    """Return the sRGB components and the alpha of a CSS colour, or None if it is not one."""
    colour = color4.parse_color(text.partition("icc-color")[0])
    if not isinstance(colour, color4.Color):
        return None
    if colour.space not in ("srgb", "hsl", "hwb"):
        return (0.5, 0.5, 0.5, colour.alpha)
    return (*(float(value or 0) for value in colour.to("srgb").coordinates), colour.alpha)


def _parse_opacity(text: str | None) -> float:
    return min(max(parse_svg_length(text, 1.0, 1.0), 0.0), 1.0)


def _passes_conditions(element: Element) -> bool:
    languages = element.get("systemLanguage", "en").replace(",", " ").split()
    is_supported = get_tag(element) not in ("foreignObject", "title", "desc", "metadata")
    is_english = any(language.partition("-")[0] == "en" for language in languages)
    return is_supported and is_english and "requiredExtensions" not in element.attrib


def _intersect_clip(context: Context, region: shapely.Geometry) -> Context:
    return replace(context, clip=region if context.clip is None else context.clip & region)


def _enter_viewport(element: Element, context: Context, use: Element | None) -> Context:
    """Apply the size, `viewBox` and overflow clip of a nested <svg> or a <symbol>."""
    attributes = {**element.attrib, **({} if use is None else use.attrib)}
    pairs = zip(("width", "height"), context.viewport, strict=True)
    sides = np.array([parse_svg_length(attributes.get(name), side, side) for name, side in pairs])
    limits.check_coordinates(np.append(context.matrix, sides))
    has_size = "width" in attributes or "height" in attributes
    if has_size and element.get("overflow") not in ("visible", "auto"):
        corners = apply_matrix(sides * [(0, 0), (1, 0), (1, 1), (0, 1)], context.matrix)
        context = _intersect_clip(context, shapely.MultiPoint(corners).convex_hull)
    box = parse_view_box(element)
    matrix = context.matrix @ geometry.compute_viewport_matrix(element, sides)
    return replace(context, matrix=matrix, viewport=sides if box is None else box[2:])


def _compute_mask_region(figures: list[Figure], uses_alpha: bool) -> shapely.Geometry:
    """Return where a mask's content is more than half transmissive."""
    region = shapely.MultiPolygon()
    for figure in figures:
        for paint, compute_area in (
            (figure.fill, figure.compute_fill_area),
            (figure.stroke, figure.compute_stroke_area),
        ):
            if paint and paint.opacity > 0.5:
                is_open = uses_alpha or LUMINANCE_WEIGHTS @ paint.colour > 0.5
                region = region | compute_area() if is_open else region - compute_area()
    return region
