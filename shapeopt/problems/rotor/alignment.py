"""Finds a drawn rotor's axis and direction of rotation, and places it for solvers and encoders."""

import dataclasses
import logging
import math
from dataclasses import dataclass

import numpy as np
import shapely

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.geometry.shape import Shape
from shapeopt.problems.rotor import DEFAULT_DIAMETER, rotor_repair
from shapeopt.problems.rotor.device_checks import check_is_drag_rotor, check_no_stationary_body
from shapeopt_surrogates.flow import DIRECTION_TRIAL, FlowEvaluator
from shapeopt_surrogates.flow.darrieus import find_darrieus_blades

CLOCKWISE, COUNTER_CLOCKWISE = "clockwise", "counter-clockwise"
SENSES = {"cw": CLOCKWISE, "ccw": COUNTER_CLOCKWISE}
MAX_SYMMETRY_ORDER = 12
SYMMETRY_TOLERANCE = 0.02
"""In swept radii: enough for a traced drawing."""
TRIAL_TSR = 0.5
MIN_CT_DIFFERENCE = 0.1
"""A rotor whose Ct differs by less between the two directions is taken as counter-clockwise."""
MIN_CENTROID_OFFSET = 0.02
"""In chords. A Darrieus blade whose centroid is closer to its mid-chord has no leading edge."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class RotorAlignment:
    """A drawing on its axis. Lengths are in the drawing's units.

    Attributes:
        rotor: The shape as the solvers take it: rotating counter-clockwise about the origin.
        axis: Position of the axis in the drawing.
        axis_source: How the axis was determined, for messages.
        sense: Direction of rotation of the drawing: `clockwise` or `counter-clockwise`.
        sense_source: How the direction was determined, for messages.
    """

    rotor: Shape
    axis: tuple[float, float]
    axis_source: str
    sense: str
    sense_source: str

    @property
    def diameter(self) -> float:
        """The swept diameter."""
        return 2 * self.rotor.swept_radius


def align_rotor(
    drawing: Shape,
    axis: tuple[float, float] | None = None,
    sense: str | None = None,
    *,
    allows_darrieus: bool = False,
) -> RotorAlignment:
    """Move a drawing onto its axis, and mirror it if it rotates clockwise.

    Args:
        drawing: The rotor as drawn.
        axis: Position of the axis; by default the centre of symmetry.
        sense: `cw` or `ccw`; by default the direction in which a short solve gives more torque.
        allows_darrieus: Whether the evaluator can solve a lift-driven rotor.

    Raises:
        InputError: If the shape is empty, includes a stationary body or is a Darrieus rotor, or
            if `axis` or `sense` is invalid.
    """
    if drawing.is_empty:
        raise InputError("the shape is empty")
    if axis is not None and not all(map(math.isfinite, axis)):
        raise InputError(f"`axis` must be two finite numbers, not {axis}")
    check_no_stationary_body(drawing)
    (x, y), axis_source = (axis, "as given") if axis is not None else _find_axis(drawing)
    rotor = drawing.translated(-x, -y)
    if not allows_darrieus:
        check_is_drag_rotor(rotor)
    if sense is None:
        sense, sense_source = _find_sense(rotor)
    else:
        sense, sense_source = SENSES.get(sense.lower(), sense.lower()), "as given"
        if sense not in SENSES.values():
            raise make_unknown_name_error("`sense`", sense, [*SENSES, *SENSES.values()])
    return RotorAlignment(
        rotor=rotor.mirrored() if sense == CLOCKWISE else rotor,
        axis=(x, y),
        axis_source=axis_source,
        sense=sense,
        sense_source=sense_source,
    )


def scale_rotor(name: str, alignment: RotorAlignment, diameter: float) -> Shape:
    """Scale an aligned rotor to `diameter` metres, and log what was done to the drawing `name`."""
    log.info(
        "%s is placed on the axis (%.4g, %.4g), %s%s, and scaled to %g m.",
        name,
        *alignment.axis,
        alignment.axis_source,
        ", mirrored to rotate counter-clockwise" if alignment.sense == CLOCKWISE else "",
        diameter,
    )
    return dataclasses.replace(alignment.rotor.scaled(diameter / alignment.diameter), units="m")


def list_encoder_poses(rotor: Shape, example: Shape, symmetry: int) -> list[Shape]:
    """List placements of an aligned rotor in an encoder's frame.

    Args:
        rotor: A counter-clockwise rotor about the origin.
        example: A rotor of the encoder, which gives the size and units.
        symmetry: Order of the rotational symmetry.

    Returns:
        The rotor with at least the default wall thickness: as drawn, and with a tip on the x axis.
    """
    repaired = rotor_repair(DEFAULT_DIAMETER, symmetry)(rotor)
    points = shapely.get_coordinates(repaired.polygons) @ np.array([1, 1j])
    tip_degrees = np.degrees(np.angle(points[np.abs(points).argmax()]))
    scaled = dataclasses.replace(repaired.scaled(2 * example.swept_radius), units=example.units)
    return [scaled, scaled.rotated(-tip_degrees)]


def detect_symmetry_order(shape: Shape) -> int:
    """Return the order of the shape's rotational symmetry about the origin; 1 if it has none."""
    points = shapely.get_coordinates(shapely.segmentize(shape.polygons, shape.swept_radius / 10))
    probes = points[:: max(len(points) // 200, 1)] @ np.array([1, 1j])
    tolerance = SYMMETRY_TOLERANCE * shape.swept_radius
    shapely.prepare(shape.polygons)
    for order in range(MAX_SYMMETRY_ORDER, 1, -1):
        rotated = probes * np.exp(2j * np.pi / order)
        rotated_points = shapely.points(rotated.real, rotated.imag)
        if shapely.dwithin(shape.polygons, rotated_points, tolerance).all():
            return order
    return 1


def _find_symmetry_centre(drawing: Shape) -> tuple[float, float] | None:
    centre = shapely.minimum_bounding_circle(drawing.polygons).centroid
    radius = shapely.minimum_bounding_radius(drawing.polygons)
    for x, y in (drawing.centroid, (centre.x, centre.y)):
        if detect_symmetry_order(drawing.translated(-x, -y)) > 1:
            x, y = (0.0 if abs(value) < 1e-3 * radius else value for value in (x, y))
            return x, y
    return None


def _find_axis(drawing: Shape) -> tuple[tuple[float, float], str]:
    if symmetry_centre := _find_symmetry_centre(drawing):
        return symmetry_centre, "its centre of symmetry"
    centre = shapely.minimum_bounding_circle(drawing.polygons).centroid
    if math.hypot(centre.x, centre.y) < 1.05 * shapely.minimum_bounding_radius(drawing.polygons):
        return (0.0, 0.0), "the origin, as it has no centre of symmetry"
    return (centre.x, centre.y), "the centre of its bounding circle, as it has no symmetry"


def _find_sense(rotor: Shape) -> tuple[str, str]:
    blades = find_darrieus_blades(rotor)
    if blades and abs(blades.centroid_offset) > MIN_CENTROID_OFFSET:
        sense = COUNTER_CLOCKWISE if blades.centroid_offset > 0 else CLOCKWISE
        return sense, "with the blades' thick edges leading"
    solver = FlowEvaluator(TRIAL_TSR)
    drawn, mirrored = (solver.evaluate(s, DIRECTION_TRIAL) for s in (rotor, rotor.mirrored()))
    if drawn.ok and mirrored.ok:
        difference = mirrored.metrics["ct"] - drawn.metrics["ct"]
        if abs(difference) > MIN_CT_DIFFERENCE:
            return (CLOCKWISE if difference > 0 else COUNTER_CLOCKWISE), "as the flow drives it"
    return COUNTER_CLOCKWISE, "by default, as neither direction gives clearly more torque"
