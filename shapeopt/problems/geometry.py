"""Builds the repair and the geometric constraints from a study's `[geometry]` table."""

import dataclasses
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np

from shapeopt.cad import read_shape
from shapeopt.errors import InputError
from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.geometry.repair import Repair, measure_repair_change
from shapeopt.geometry.shape import Shape
from shapeopt.problems.base import ProblemDefinition
from shapeopt.problems.drawings import convert_units, find_drawn_centre
from shapeopt.problems.records import DesignSpace, GeometrySetup
from shapeopt.protocols import InvertibleEncoding
from shapeopt.study.config import GeometryTable
from shapeopt.units import parse_length

MIN_ISLAND_PIXELS = 4
FAIRING_PIXELS = 8
FEATURE_SIZE_KEYS = ("min_wall", "min_gap", "fairing", "sheet", "min_bend_radius", "shaft")
MAX_REPAIR_CHANGE = 0.02
"""Of the diagonal: how far repair may move the outline of the user's own part."""

log = logging.getLogger(__name__)


def build_default_geometry(problem: ProblemDefinition[Any], space: DesignSpace) -> GeometrySetup:
    """Build the geometry of a study whose designs lie where its baseline was drawn."""
    from shapeopt.dataset.drawings import align_to_datum, get_datum_point

    shapes = problem.study.shapes
    if shapes.fixed_layers and shapes.baseline is None:
        raise InputError("shapes.fixed_layers are taken from the baseline: set shapes.baseline")
    units, datum = space.decode_example().units, space.attributes.get("datum", "origin")
    defaults = Repair(
        min_island_size=MIN_ISLAND_PIXELS * space.pixel_size,
        fairing=FAIRING_PIXELS * space.pixel_size,
    )
    repair = build_repair(problem.study.geometry, units, defaults)
    repair = dataclasses.replace(repair, symmetry=problem.get_symmetry_order())
    part, piece_count = problem.reference_drawing, None
    if part:
        part = problem.align_drawing("The baseline", part, units)
        repair = dataclasses.replace(
            repair,
            origin_offset=get_datum_point(part, datum),
            template=part if part.marks else None,
        )
    if part and isinstance(space.encoding, InvertibleEncoding):
        repair = _fit_repair_to_part(problem, repair, part)
        _check_part_is_intact(problem.study.geometry, repair, part)
        piece_count = get_piece_count(problem, space, repair, part)
    return GeometrySetup(
        units=units,
        repair=repair,
        constraints=build_constraints(problem, repair, units, piece_count=piece_count),
        baseline=None if shapes.baseline is None else part,
        list_poses=lambda shape: [align_to_datum(shape, datum, units)],
    )


def _fit_repair_to_part(problem: ProblemDefinition[Any], repair: Repair, part: Shape) -> Repair:
    """Centre the symmetry on the user's part, and keep its smallest piece and hole."""
    smallest_ring = min(float(np.hypot(*np.ptp(ring, axis=0))) for ring in part.rings())
    repair = dataclasses.replace(
        repair, min_island_size=min(repair.min_island_size, smallest_ring / 2)
    )
    centre = find_drawn_centre(problem, part, repair.symmetry)
    if centre is None:
        return repair
    if problem.study.geometry.symmetry is None:
        log.info(
            "Designs keep the drawing's %d-fold symmetry about (%.6g, %.6g); "
            "geometry.symmetry = 1 frees them.",
            repair.symmetry,
            *centre,
        )
    x, y = np.subtract(centre, repair.origin_offset).tolist()
    return dataclasses.replace(repair, symmetry_centre=(x, y))


def _check_part_is_intact(geometry: GeometryTable, repair: Repair, part: Shape) -> None:
    """Refuse a default repair that changes the user's part; report one that the study asks for."""
    if repair.diameter or repair.sheet or repair.shaft:  # These are meant to change it.
        return
    change = measure_repair_change(repair, part)
    if change <= MAX_REPAIR_CHANGE:
        return
    message = f"repair moves the outline of the drawing by {min(change, 1):.0%} of its size"
    keys = [key for key in ("symmetry", *FEATURE_SIZE_KEYS) if getattr(geometry, key)]
    if not keys:
        raise InputError(f"{message}: set geometry.fairing below {repair.fairing:.3g} {part.units}")
    log.warning("Note: %s; check geometry.%s.", message, ", geometry.".join(keys))


def get_piece_count(
    problem: ProblemDefinition[Any], space: DesignSpace, repair: Repair, part: Shape
) -> int | None:
    """Return the number of pieces that designs must have, or None for any number.

    Args:
        problem: Supplies the study. Its `geometry.connected` overrides this default.
        space: Only a space that was learnt from the user's drawings keeps their pieces.
        repair: The study's repair, which may join pieces, as a shaft does.
        part: The user's part as it is scored.
    """
    if "drawings" not in space.attributes or problem.study.geometry.connected is not None:
        return None
    x, y = repair.origin_offset
    return repair(part.translated(-x, -y)).regions


def get_length(geometry: GeometryTable, key: str, units: str) -> float | None:
    """Return a length of `[geometry]` in `units`, or None if the study does not set it."""
    value = getattr(geometry, key)
    try:
        return None if value is None else parse_length(value, units)
    except InputError as error:
        raise InputError(f"geometry.{key} = {value!r}: {error}") from None


def build_repair[RepairT: Repair](
    geometry: GeometryTable, units: str, defaults: RepairT
) -> RepairT:
    """Override the fields of `defaults` with the keys that the study sets.

    Args:
        geometry: The study's table.
        units: Length unit of the repaired shapes.
        defaults: The problem's default repair.

    Raises:
        InputError: If keys contradict each other, or a length exceeds half the diameter.
    """
    values: dict[str, Any] = {
        key: get_length(geometry, key, units) for key in ("diameter", *FEATURE_SIZE_KEYS)
    }
    values["symmetry"] = geometry.symmetry
    if values["diameter"] == 0:
        raise InputError(f"geometry.diameter = {geometry.diameter!r}: it should be above zero")
    if values["min_bend_radius"] and not values["sheet"]:
        raise InputError("geometry.min_bend_radius requires geometry.sheet")
    if values["sheet"] and values["min_wall"]:
        raise InputError("geometry.sheet sets the wall thickness: remove geometry.min_wall")
    repair = dataclasses.replace(defaults, **{k: v for k, v in values.items() if v is not None})
    for key in FEATURE_SIZE_KEYS:
        if repair.diameter and getattr(repair, key) > repair.diameter / 2:
            raise InputError(
                f"geometry.{key} is {getattr(repair, key):g} {units}, over half the diameter: "
                'give it with its unit, such as "2 mm"'
            )
    return repair


def build_constraints(
    problem: ProblemDefinition[Any], repair: Repair, units: str, *, piece_count: int | None = None
) -> GeometricConstraints:
    """Build the geometric constraints that the study's keys and its repair imply.

    Args:
        problem: Supplies the study.
        repair: Its wall thickness and gap are also checked.
        units: Length unit of the repaired shapes.
        piece_count: Number of pieces that designs must have; None for any number.
    """
    geometry = problem.study.geometry

    def read_region(source: Path | Shape | None) -> Shape | None:
        if isinstance(source, Path):
            source = read_shape(source, default_units=problem.study.shapes.units)
        return source and convert_units(source, units)

    min_area, max_area = geometry.min_area or 0.0, geometry.max_area or math.inf
    if min_area > max_area:
        raise InputError(f"geometry.min_area {min_area:g} is above geometry.max_area {max_area:g}")
    return GeometricConstraints(
        min_wall=repair.sheet or repair.min_wall,
        min_gap=repair.min_gap,
        min_area=min_area,
        max_area=max_area,
        connected=bool(geometry.connected),
        keep_in=read_region(geometry.keep_in),
        keep_out=read_region(geometry.keep_out),
        piece_count=piece_count,
    )
