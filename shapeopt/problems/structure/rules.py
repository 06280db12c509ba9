"""Builds the design rules of a part from its drawing and the study's `[geometry]` table."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.geometry.design_rules import DesignRules, MirrorLine
from shapeopt.geometry.envelope import build_envelope, build_solid_region
from shapeopt.geometry.outline import compute_outline_distances
from shapeopt.geometry.shape import Shape, rotate_points
from shapeopt.geometry.symmetry import NO_SYMMETRY, Symmetry
from shapeopt.geometry.thickness import measure_walls
from shapeopt.problems.geometry import get_length
from shapeopt.problems.structure.config import StructureGeometryTable
from shapeopt_surrogates.stress.meshing import MARK_TOLERANCE

# Fractions of the baseline's extent:
DEFAULT_WALL = 0.02
DEFAULT_RADIUS = 0.01
MIN_FEATURE_SIZE = 0.002  # Smaller radii and edge distances are raised to this.
MAX_FEATURE_SIZE = 0.5
HELD_AREA_TOLERANCE = 1e-5
GAP_RADIUS_RATIO = 0.52  # The cutter's radius that leaves no gap below `min_gap`.
UNSUPPORTED_KEYS = ("diameter", "sheet", "min_bend_radius", "shaft")

log = logging.getLogger(__name__)


def build_design_rules(
    geometry: StructureGeometryTable, baseline: Shape, read_region: Callable[[Path | Shape], Shape]
) -> DesignRules:
    """Build the rules that every design satisfies.

    Args:
        geometry: The study's table.
        baseline: The drawing, with its marks.
        read_region: Reads a region's drawing in the baseline's units.

    Raises:
        InputError: If a key does not apply to a part, or no design can satisfy the keys.
    """
    lengths = _read_lengths(geometry, baseline)
    extent = baseline.extent
    wall = lengths.get("min_wall", DEFAULT_WALL * extent)
    radius = lengths.get("min_inside_radius", max(wall / 2, DEFAULT_RADIUS * extent))
    radius = max(radius, GAP_RADIUS_RATIO * lengths.get("min_gap", 0), MIN_FEATURE_SIZE * extent)
    mirrors, symmetry = _build_symmetries(geometry, baseline)
    keep_in, keep_out, keep_solid = (
        None if source is None else read_region(source)
        for source in (geometry.keep_in, geometry.keep_out, geometry.keep_solid)
    )
    envelope = build_envelope(
        baseline, min_inside_radius=radius, keep_in=keep_in, keep_out=keep_out, mirrors=mirrors
    )
    _check_envelope(envelope)
    if "min_wall" not in lengths:
        wall = min(wall, measure_walls(envelope, wall).narrowest)
    edge_distance = max(lengths.get("edge_distance", 0), wall, MIN_FEATURE_SIZE * extent)
    solid = build_solid_region(
        baseline, edge_distance=edge_distance, keep_solid=keep_solid, mirrors=mirrors
    )
    rules = DesignRules(
        envelope=envelope,
        solid=solid,
        min_inside_radius=radius,
        min_wall=wall,
        mirrors=mirrors,
        symmetry=symmetry,
        area=baseline.area if geometry.held_area == "baseline" else geometry.held_area or 0.0,
    )
    _check_feasibility(rules, geometry, lengths.get("edge_distance", 0))
    return rules


def build_part_constraints(
    rules: DesignRules, geometry: StructureGeometryTable
) -> GeometricConstraints:
    """Build the constraints that verify a repaired design, including the study's area bounds."""
    constraints = GeometricConstraints(
        min_wall=rules.min_wall,
        min_gap=get_length(geometry, "min_gap", rules.envelope.units) or 0.0,
        min_area=geometry.min_area or 0.0,
        max_area=geometry.max_area or np.inf,
        keep_in=rules.envelope,
        piece_count=1,
    )
    if not rules.area:
        return constraints
    lower, upper = (rules.area * (1 + sign * HELD_AREA_TOLERANCE) for sign in (-1, 1))
    return replace(constraints, min_area=lower, max_area=upper)


def _read_lengths(geometry: StructureGeometryTable, baseline: Shape) -> dict[str, float]:
    for key in UNSUPPORTED_KEYS:
        if getattr(geometry, key) is not None:
            raise InputError(f"geometry.{key} does not apply to the problem structure: remove it")
    if geometry.connected is False:
        raise InputError("geometry.connected = false: a loaded part is always one piece")
    lengths = {}
    for key in ("min_wall", "min_gap", "min_inside_radius", "edge_distance"):
        if (length := get_length(geometry, key, baseline.units)) is None:
            continue
        if length > MAX_FEATURE_SIZE * baseline.extent:
            raise InputError(
                f"geometry.{key} is {length:g} {baseline.units}, over half the part's longer "
                'side: give it with its unit, such as "3 mm"'
            )
        lengths[key] = length
    return lengths


def _build_symmetries(
    geometry: StructureGeometryTable, baseline: Shape
) -> tuple[tuple[MirrorLine, ...], Symmetry]:
    """Centre the symmetries on the marks, and check that they map marks onto marks."""
    marks = shapely.multilinestrings([mark.line for mark in baseline.marks])
    points, (x, y) = shapely.get_coordinates(marks), marks.centroid.coords[0]
    lines = {"left-right": MirrorLine("x", x), "top-bottom": MirrorLine("y", y)}
    images = {f"mirror = {name!r}": lines[name].reflect_points(points) for name in geometry.mirror}
    if (order := geometry.symmetry or 1) > 1:
        centre = np.array([x, y])
        images[f"symmetry = {order}"] = rotate_points(points - centre, 1 / order) + centre
    for setting, image in images.items():
        distances = shapely.distance(marks, shapely.points(image))
        if distances.max() > MARK_TOLERANCE * baseline.extent:
            location = _format_point(points[distances.argmax()])
            raise InputError(
                f"geometry.{setting}: the marked edge at {location} has no symmetric counterpart"
            )
    mirrors = tuple(line for name, line in lines.items() if name in geometry.mirror)
    return mirrors, Symmetry(order, (x, y)) if order > 1 else NO_SYMMETRY


def _check_envelope(envelope: Shape) -> None:
    advice = "check geometry.keep_in and geometry.keep_out"
    if envelope.regions != 1:
        raise InputError(f"the envelope has {envelope.regions} pieces, not 1: {advice}")
    for mark in envelope.marks:
        points = shapely.get_coordinates(mark.line.segmentize(envelope.extent / 200))
        distances = compute_outline_distances(points, envelope)
        if distances.max() > MARK_TOLERANCE * envelope.extent:
            raise InputError(
                f"the envelope excludes the layer {mark.layer!r} at "
                f"{_format_point(points[distances.argmax()])}: {advice}"
            )


def _check_feasibility(
    rules: DesignRules, geometry: StructureGeometryTable, edge_distance: float
) -> None:
    envelope, units = rules.envelope, rules.envelope.units
    if limit := max(rules.min_wall, edge_distance):
        spans = measure_walls(envelope, limit)
        widths = np.where(
            shapely.contains_xy(rules.solid.polygons, *spans.midpoints.T), spans.widths, np.inf
        )
        width, location = widths.min(), _format_point(spans.midpoints[widths.argmin()])
        message = f"the envelope leaves only {width:.3g} {units} of material at {location}"
        if width < 0.95 * rules.min_wall:
            raise InputError(f"geometry.min_wall = {geometry.min_wall!r}: {message}")
        if width < 0.99 * edge_distance:
            log.warning("geometry.edge_distance = %r: %s.", geometry.edge_distance, message)
    solid_area = (rules.solid.polygons & envelope.polygons).area
    if rules.area and (geometry.min_area or geometry.max_area):
        raise InputError("geometry.held_area fixes the area: remove min_area and max_area")
    for key, area in (("held_area", rules.area), ("max_area", geometry.max_area)):
        if area and area <= solid_area:
            raise InputError(
                f"geometry.{key} is {area:g} {units}^2, but the regions that stay solid already "
                f"have {solid_area:g}"
            )
    for key, area in (("held_area", rules.area), ("min_area", geometry.min_area)):
        if area and area >= envelope.area * (1 - HELD_AREA_TOLERANCE):
            raise InputError(
                f"geometry.{key} is {area:g} {units}^2, which fills the envelope of "
                f"{envelope.area:g}: give a larger one in geometry.keep_in"
            )


def _format_point(point: FloatArray) -> str:
    return f"({point[0]:.4g}, {point[1]:.4g})"
