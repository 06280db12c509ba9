"""Expands the block references of a DXF layout into flattened strokes."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import shapely
from ezdxf.lldxf.const import DXFError
from ezdxf.xclip import XClip

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.flattening import FLATNESS
from shapeopt.cad.readers import dxf_entities
from shapeopt.cad.readers.dxf_entities import FILLED_TYPES, FLATTENERS, Entity
from shapeopt.cad.topology.clipping import clip_curve
from shapeopt.cad.topology.joining import join_lines, make_lines
from shapeopt.errors import InputError

TEXT_TYPES = ("TEXT", "MTEXT", "ATTDEF")


class Style(NamedTuple):
    """What decides whether a stroke is visible.

    Attributes:
        layer: The effective layer.
        linetype: The line type in upper case, which may be BYLAYER or BYBLOCK.
        is_filled: Whether the stroke bounds a hatch or another filled entity.
        insertion_layers: The layers of the block references around it.
    """

    layer: str
    linetype: str
    is_filled: bool = False
    insertion_layers: tuple[str, ...] = ()


class Stroke(NamedTuple):
    """A flattened entity.

    Attributes:
        points: (n, 3) points; a single one for the anchor of a text.
        style: Its layer and line type.
        width: The largest width of a polyline.
        band: The outlines of the area that the width covers.
        is_donut: Whether the width is material whatever the drawing's size.
    """

    points: FloatArray
    style: Style
    width: float = 0.0
    band: tuple[FloatArray, ...] = ()
    is_donut: bool = False


class BlockExpander:
    """Flattens each block once, however often it is inserted.

    Attributes:
        skipped: Counts of the entities that are not curves, by type.
        cut_count: Number of closed curves that an XCLIP boundary cuts.
    """

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self.cut_count = 0
        self._entity_counts: dict[str, int] = {}
        self._strokes: dict[str, list[Stroke]] = {}

    def count_entities(self, block: Any, ancestors: tuple[str, ...] = ()) -> int:
        """Count the entities that `block` expands to, and raise an InputError past a limit."""
        if block.name in ancestors:
            raise InputError(f"block {block.name} contains itself")
        limits.enforce_limit(len(ancestors), limits.MAX_NESTING_DEPTH, "levels of nested blocks")
        if block.name not in self._entity_counts:
            total = len(block)
            for insert in (entity for entity in block if entity.dxftype() == "INSERT"):
                child = insert.block()
                if child is None:
                    raise InputError(f"block {insert.dxf.name} is inserted but not defined")
                copy_count = max(insert.dxf.row_count, 1) * max(insert.dxf.column_count, 1)
                total += copy_count * max(self.count_entities(child, (*ancestors, block.name)), 1)
                limits.enforce_limit(total, limits.MAX_ENTITIES, "entities with blocks expanded")
            self._entity_counts[block.name] = total
        return self._entity_counts[block.name]

    def expand_block(self, block: Any) -> list[Stroke]:
        """Return the strokes of a block or layout, in its own coordinates."""
        if block.name not in self._strokes:
            strokes, point_count = [], 0
            for entity in block:
                for stroke in self._flatten_entity(entity):
                    point_count += len(stroke.points)
                    strokes.append(stroke)
                limits.enforce_limit(point_count, limits.MAX_POINTS, "points")
            self._strokes[block.name] = strokes
        return self._strokes[block.name]

    def _flatten_entity(self, entity: Entity) -> list[Stroke]:
        kind, dxf = entity.dxftype(), entity.dxf
        if kind not in FLATTENERS and kind != "INSERT":
            self.skipped[kind] += 1
            if kind in TEXT_TYPES and dxf.insert is not None:
                return [Stroke(np.array([dxf.insert.xyz]), Style(dxf.layer, ""))]
            return []
        if dxf.invisible:
            self.skipped[f"invisible {kind}"] += 1
            return []
        if kind == "INSERT":
            return self._expand_insert(entity)
        style = Style(dxf.layer, dxf.linetype.upper(), kind in FILLED_TYPES)
        try:
            strokes = [Stroke(c, style) for c in FLATTENERS[kind](entity) if len(c) > 1]
            if strokes and kind.endswith("POLYLINE") and _has_width(entity):
                width = float(dxf_entities.get_polyline_widths(entity).max())
                band = tuple(dxf_entities.flatten_wide_polyline(entity)) if width else ()
                return [
                    Stroke(strokes[0].points, style, width, band, dxf_entities.is_donut(entity))
                ]
        except (ValueError, ArithmeticError, DXFError) as error:
            raise InputError(f"the {kind} with handle {dxf.handle} is malformed: {error}") from None
        if not strokes:
            self.skipped[kind] += 1
        return strokes

    def _expand_insert(self, insert: Entity) -> list[Stroke]:
        dxf, block = insert.dxf, insert.block()
        if block.block.is_xref:
            self.skipped["external reference"] += 1
        strokes = self.expand_block(block)
        if insert.has_extension_dict and (region := _get_clip_region(insert, strokes)) is not None:
            strokes = self._clip_strokes(strokes, region)
        rows, columns = max(dxf.row_count, 1), max(dxf.column_count, 1)
        point_count = rows * columns * sum(len(stroke.points) for stroke in strokes)
        limits.enforce_limit(point_count, limits.MAX_POINTS, "points")
        cos, sin = np.cos(np.radians(dxf.rotation)), np.sin(np.radians(dxf.rotation))
        ocs = insert.ocs()
        plane = np.array([ocs.ux.xyz, ocs.uy.xyz, ocs.uz.xyz])
        rotation = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ plane
        matrix = np.diag([dxf.xscale, dxf.yscale, dxf.zscale]) @ rotation
        origin = np.array(dxf.insert.xyz) @ plane - np.array(block.base_point.xyz) @ matrix
        offsets = [
            origin + rotation[0] * column * dxf.column_spacing + rotation[1] * row * dxf.row_spacing
            for row in range(rows)
            for column in range(columns)
        ]
        styles = {style: _inherit_style(style, insert) for style in {s.style for s in strokes}}
        scale = float(np.sqrt(abs(dxf.xscale * dxf.yscale)))
        return [
            Stroke(
                stroke.points @ matrix + offset,
                styles[stroke.style],
                stroke.width * scale,
                tuple(outline @ matrix + offset for outline in stroke.band),
                stroke.is_donut,
            )
            for offset in offsets
            for stroke in strokes
        ]

    def _clip_strokes(self, strokes: list[Stroke], region: shapely.Geometry) -> list[Stroke]:
        """Clip strokes in block coordinates. Thin ones are joined first, so that loops close."""
        shapely.prepare(region)
        gap = FLATNESS * region.length / 4
        clipped, groups = [], dict[tuple[Style, float], list[FloatArray]]()

        def clip_points(points: FloatArray, z: float) -> list[FloatArray]:
            parts = clip_curve(points[:, :2], region)
            is_cut = bool(parts) and not np.array_equal(parts[0], points[:, :2])
            self.cut_count += is_cut and bool((points[0] == points[-1]).all())
            return [np.column_stack([part, np.full(len(part), z)]) for part in parts]

        for stroke in strokes:
            limits.check_coordinates(stroke.points)
            z = float(stroke.points[0, 2])
            if stroke.width:
                band = tuple(part for ring in stroke.band for part in clip_points(ring, z))
                for index, part in enumerate(clip_points(stroke.points, z)):
                    clipped.append(stroke._replace(points=part, band=() if index else band))
            else:
                groups.setdefault((stroke.style, z), []).append(stroke.points[:, :2])
        for (style, z), curves in groups.items():
            for line in join_lines(make_lines(curves), gap):
                clipped += [Stroke(p, style) for p in clip_points(shapely.get_coordinates(line), z)]
        return clipped


def _has_width(polyline: Entity) -> bool:
    is_planar = polyline.dxftype() == "LWPOLYLINE" or polyline.is_2d_polyline
    return bool(is_planar and polyline.has_width)


def _inherit_style(style: Style, insert: Entity) -> Style:
    """Resolve layer 0 and BYBLOCK, which take the properties of the block reference."""
    layer, linetype = insert.dxf.layer, style.linetype
    if linetype == "BYBLOCK":
        linetype = insert.dxf.linetype.upper()
        if linetype == "BYLAYER" and layer != "0" and insert.doc.layers.has_entry(layer):
            linetype = insert.doc.layers.get(layer).dxf.linetype.upper()
    return Style(
        layer if style.layer == "0" else style.layer,
        linetype,
        style.is_filled,
        (*(layer if name == "0" else name for name in style.insertion_layers), layer),
    )


def _get_clip_region(insert: Entity, strokes: list[Stroke]) -> shapely.Geometry | None:
    """Return the visible region of a block reference in block coordinates, if it has an XCLIP."""
    xclip = XClip(insert)
    if not xclip.has_clipping_path or not xclip.is_clipping_enabled:
        return None
    vertices = np.array([(v.x, v.y) for v in xclip.get_block_clipping_path().inner_polygon()])
    limits.check_coordinates(vertices)
    if len(vertices) < 3:
        return None
    region = shapely.make_valid(shapely.Polygon(vertices), method="structure", keep_collapsed=False)
    if not xclip.is_inverted_clip:
        return region
    points = np.vstack([vertices, *(stroke.points[:, :2] for stroke in strokes)])
    limits.check_coordinates(points)
    return shapely.multipoints(points).envelope.buffer(region.length, join_style="mitre") - region
