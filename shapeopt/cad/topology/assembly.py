"""Decides what is material in a drawing that consists of curves.

Closed loops alternate between material and hole by nesting depth. An open curve is an error if it
looks like an outline with a gap, and is otherwise reported and ignored.
"""

from dataclasses import dataclass, field

import numpy as np
import shapely

from shapeopt.arrays import BoolArray
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import (
    Candidate,
    GeometryArray,
    Sketch,
    format_count,
    format_point,
    select_candidate,
)
from shapeopt.cad.topology import annotation
from shapeopt.cad.topology.annotation import is_circle, is_polygon
from shapeopt.cad.topology.forks import find_loops
from shapeopt.cad.topology.gaps import reject_open_outline
from shapeopt.cad.topology.joining import (
    get_endpoints,
    group_indices,
    label_components,
    make_lines,
    remove_retracing_lines,
)
from shapeopt.cad.topology.nesting import make_valid_polygons, nest_polygons

VIEW_MARGIN = 0.03
"""Outlines belong to one view if their boxes overlap when grown by this fraction of their size."""
MAX_LISTED_CURVES = 3


@dataclass(kw_only=True)
class _Interpretations:
    """The most likely items of the part, the alternatives, and why the choice is ambiguous."""

    items: GeometryArray
    alternatives: list[Candidate] = field(default_factory=list)
    ambiguities: list[str] = field(default_factory=list)
    removed_names: list[str] = field(default_factory=list)
    dimensions: tuple[shapely.LineString, ...] = ()
    is_sheet: bool = False

    def remove_items(self, is_removed: BoolArray, name: str, ambiguity: str = "") -> None:
        self.alternatives.insert(0, Candidate(f"the outlines with {name}", self.items))
        self.items = self.items[~is_removed]
        self.removed_names.append(name)
        self.ambiguities += [ambiguity] if ambiguity else []


def assemble_material(
    sketch: Sketch, config: ReadConfig, gap: float, wall: float | None
) -> tuple[shapely.Geometry, list[shapely.LineString]]:
    """Build the material that a sketch's curves describe.

    Args:
        sketch: The curves. Notes and warnings are added to it.
        config: The user's options, of which `part` and the layer names apply here.
        gap: Ends up to this distance apart are joined, in the sketch's units.
        wall: Thickness of the walls along open curves, or None if those are not material.

    Returns:
        The material, and the curves that were ignored.

    Raises:
        DrawingError: An outline is open, or the drawing is ambiguous.
    """
    layers = {curve.layer for curve in sketch.curves} if sketch.may_have_annotation else set()
    ignored_layers = annotation.find_annotation_layers(layers, config, sketch)
    curves = [curve for curve in sketch.curves if curve.layer not in ignored_layers]
    ignored = list(make_lines([c.points for c in sketch.curves if c.layer in ignored_layers]))
    loops = find_loops(curves, gap, resolves_forks=wall is None)
    all_items = np.append(make_valid_polygons(loops.closed, gap, sketch), loops.open)
    interpretations = _Interpretations(items=all_items, dimensions=loops.dimensions)
    if loops.dimensions:
        ignored += loops.dimensions
        sketch.add_warning("annotation", "ignored dimension lines and their extension lines")
    interpretations.is_sheet = any(
        annotation.TITLE_LAYER_PATTERN.search(layer.casefold()) for layer in ignored_layers
    )
    if sketch.may_have_annotation and len(all_items):
        if loops.without_strips is not None:
            polygons = make_valid_polygons(loops.without_strips, gap, Sketch())
            _separate_strips(interpretations, np.append(polygons, loops.open), sketch, gap)
        else:
            _separate_annotation(interpretations, sketch, gap, wall)
    items = _select_items(interpretations, sketch, config, wall is not None)
    kept = {id(item) for item in items}
    removed = np.array([item for item in all_items if id(item) not in kept], object)
    ignored += list(
        shapely.get_parts(np.where(is_polygon(removed), shapely.boundary(removed), removed))
    )

    polygons = items[is_polygon(items)]
    material = nest_polygons(polygons, sketch)
    chains = items[~is_polygon(items)]
    if len(chains):
        chains = remove_retracing_lines(chains, shapely.boundary(polygons), gap)
    if not len(chains):
        if wall is not None:
            sketch.add_warning("unused_wall", "`wall` was not used: every outline is closed")
        return material, ignored
    if wall is not None:
        sketch.add_note(f"read {format_count(len(chains), 'open curve')} as centre lines of walls")
        walls = shapely.buffer(chains, wall / 2, quad_segs=16)
        return shapely.union_all([material, *walls]), ignored
    reject_open_outline(chains, material, gap)
    ends = get_endpoints(chains[:MAX_LISTED_CURVES]).reshape(-1, 2, 2)
    spans = [f"{format_point(start)} to {format_point(end)}" for start, end in ends]
    spans += ["..."] * (len(chains) > len(spans))
    message = f"ignored {format_count(len(chains), 'open curve')}: {', '.join(spans)}"
    sketch.add_warning("open_curves", message)
    return material, [*ignored, *chains]


def _separate_strips(
    interpretations: _Interpretations, core_items: GeometryArray, sketch: Sketch, gap: float
) -> None:
    """Offer the outlines with and without the strips, unless the strips belong to a frame."""
    outer_items = interpretations.items
    frame = annotation.find_frame(outer_items, sketch, gap)
    if frame and frame.is_certain:
        _separate_annotation(interpretations, sketch, gap, None)
        content = shapely.GeometryCollection(list(interpretations.items)).envelope.buffer(gap)
        core_items = core_items[shapely.contains(content, core_items)]
        areas = [shapely.area(items).sum() for items in (core_items, interpretations.items)]
        if areas[0] > 0.999 * areas[1]:
            return
    interpretations.alternatives.insert(0, Candidate("the outer outline", interpretations.items))
    is_merged = is_polygon(outer_items) & ~np.isin(
        shapely.area(outer_items), shapely.area(core_items)
    )
    dimensions = [*interpretations.dimensions, *shapely.boundary(outer_items[is_merged])]
    interpretations.items = core_items[~annotation.find_arrowheads(core_items, dimensions, gap)]

    interpretations.removed_names.append("the strips")
    interpretations.ambiguities.append(
        "rectangular strips adjoin the outline, which may be dimension lines or material"
    )


def _separate_annotation(
    interpretations: _Interpretations, sketch: Sketch, gap: float, wall: float | None
) -> None:
    if frame := annotation.find_frame(interpretations.items, sketch, gap):
        ambiguity = "the outer rectangle may be a sheet frame or the outline of a plate"
        interpretations.remove_items(
            ~frame.is_content, "the frame", "" if frame.is_certain else ambiguity
        )
        interpretations.is_sheet = True
    if (is_table := annotation.find_table(interpretations.items, sketch, gap)) is not None:
        ambiguity = "a divided rectangle with text may be a title block or a part"
        interpretations.remove_items(
            is_table, "the title block", "" if interpretations.is_sheet else ambiguity
        )
    if (
        is_arrowhead := annotation.find_arrowheads(
            interpretations.items, interpretations.dimensions, gap
        )
    ).any():
        interpretations.remove_items(is_arrowhead, "the arrowheads")
    items = interpretations.items
    if annotation.is_end_plate(items, wall is not None):
        is_certain = wall is not None and not is_polygon(items).all() and is_circle(items[:1])[0]
        ambiguity = "the outer loop may be an end plate around blades, or the part itself"
        interpretations.remove_items(
            np.arange(len(items)) == 0, "the end plate", "" if is_certain else ambiguity
        )
        others = items[1:]
        is_off_centre = is_circle(others) & ~shapely.contains(others, items[0].centroid)
        if is_off_centre.any():
            ambiguity = "circles within the end plate may be its bolt holes, or rods"
            interpretations.remove_items(is_off_centre, "the off-centre circles", ambiguity)


def _select_items(
    interpretations: _Interpretations, sketch: Sketch, config: ReadConfig, has_wall: bool
) -> GeometryArray:
    """Apply `part`, or raise a DrawingError that lists the candidates of an ambiguous drawing."""
    items, ambiguities = interpretations.items, interpretations.ambiguities
    part = None if sketch.is_part_selected else config.part
    removed = " and ".join(interpretations.removed_names)
    label = f"the outlines without {removed}" if removed else "all outlines"
    candidates = [Candidate(label, items), *interpretations.alternatives]
    if len(items) and (part or ambiguities or interpretations.is_sheet):
        views = _split_views(items, has_wall)
        if len(views) > 1:
            candidates += [Candidate("one outline", view) for view in views]
            if interpretations.is_sheet and not ambiguities:
                ambiguities.append(f"the sheet has {len(views)} separate views or parts")
    index = select_candidate(candidates, part if len(items) else None, "; ".join(ambiguities))
    if part:
        sketch.add_note(f"read part {part}: {candidates[index].label}")
    elif removed:
        sketch.add_warning("annotation", f"ignored {removed}; `part=2` is {candidates[1].label}")
    return candidates[index].geometries


def _split_views(items: GeometryArray, has_wall: bool) -> list[GeometryArray]:
    """Group the items that can be material by overlapping boxes, the largest group first."""
    items = items if has_wall else items[is_polygon(items)]
    if not len(items):
        return []
    bounds = shapely.bounds(items)
    margins = VIEW_MARGIN * (bounds[:, 2:] - bounds[:, :2]).max(axis=1, keepdims=True)
    boxes = shapely.box(*(bounds + margins * [-1, -1, 1, 1]).T)
    labels = label_components(shapely.STRtree(boxes).query(boxes), len(items))
    return [items[members] for members in group_indices(labels)]
