"""The classic Savonius rotors. Each has the tip of a blade on the positive x axis."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Parameter
from shapeopt_generators.blades import WALL, RotorFamily, build_rotor

POINT_COUNT = 97
MIN_SHAFT_DIAMETER = 0.02
# A fraction of the swept diameter. Values below MIN_SHAFT_DIAMETER mean no shaft.
SHAFT = Parameter("shaft", -0.2, 0.08)


def sandia_rotor(
    overlap: float = 0.15, wall: float = WALL, buckets: int = 2, arc: float = 180.0
) -> Shape:
    """Build the semicircular rotor of Sheldahl, Blackwell and Feltz (1978).

    Args:
        overlap: Bucket overlap as a fraction of one bucket's diameter.
        wall: Blade thickness in metres.
        buckets: Number of buckets.
        arc: Arc angle of a bucket in degrees, measured from the tip.

    Returns:
        The rotor, with a swept diameter of 1 m, rotating counter-clockwise about the origin.
    """
    return build_rotor([_build_bucket_line(overlap, 0.0, arc)], wall, buckets)


class Semicircular(RotorFamily):
    """Circular buckets; `overlap` (chordwise) and `gap` (normal) are in bucket diameters."""

    parameters = (
        Parameter("overlap", -0.1, 0.4),
        Parameter("gap", -0.1, 0.2),
        Parameter("arc", 110, 190),
        Parameter("buckets", 2, 4, 1),
        SHAFT,
    )

    def build(self, values: Mapping[str, float]) -> Shape:
        line = _build_bucket_line(values["overlap"], values["gap"], values["arc"])
        return _add_shaft(build_rotor([line], order=round(values["buckets"])), values["shaft"])


class Elliptical(RotorFamily):
    """Half ellipses: `depth` is 1 for a semicircle, and `lean` moves the apex towards the tip."""

    parameters = (
        Parameter("overlap", -0.1, 0.4),
        Parameter("gap", -0.1, 0.2),
        Parameter("depth", 0.5, 1.3),
        Parameter("lean", -0.3, 0.3),
        SHAFT,
    )

    def build(self, values: Mapping[str, float]) -> Shape:
        angle = np.linspace(np.pi, 0, POINT_COUNT)
        y = 0.5 * values["depth"] * np.sin(angle)
        x = 0.5 + 0.5 * np.cos(angle) + values["lean"] * y
        line = _align_tip(x + 1j * y - (values["overlap"] - 1j * values["gap"]) / 2)
        return _add_shaft(build_rotor([line]), values["shaft"])


class Bach(RotorFamily):
    """A straight section, then an arc of unit radius.

    `overlap` is the straight's fraction past the axis; `gap` separates the straights.
    """

    parameters = (
        Parameter("straight", 0.6, 2.4),
        Parameter("arc", 100, 160),
        Parameter("overlap", 0.0, 0.6),
        Parameter("gap", 0.0, 0.7),
        SHAFT,
    )

    def build(self, values: Mapping[str, float]) -> Shape:
        return _build_hooked_rotor(values, [(1.0, values["arc"])])


class Benesh(RotorFamily):
    """A long straight section, an arc of unit radius, and a wider arc that ends at the tip."""

    parameters = (
        Parameter("straight", 2.0, 6.0),
        Parameter("arc", 50, 110),
        Parameter("tip_radius", 1.0, 3.0),
        Parameter("tip_arc", 15, 50),
        Parameter("overlap", 0.1, 0.5),
        Parameter("gap", 0.2, 1.2),
        SHAFT,
    )

    def build(self, values: Mapping[str, float]) -> Shape:
        return _build_hooked_rotor(
            values, [(1.0, values["arc"]), (values["tip_radius"], values["tip_arc"])]
        )


def _build_bucket_line(overlap: float, gap: float, arc: float) -> FloatArray:
    circle = 0.5 * np.exp(1j * np.linspace(np.radians(arc), 0, POINT_COUNT))
    return _align_tip(circle + 0.5 - (overlap - 1j * gap) / 2)


def _build_hooked_rotor(values: Mapping[str, float], arcs: Sequence[tuple[float, float]]) -> Shape:
    """Build a rotor whose blade runs along x, then clockwise along (radius, degrees) arcs."""
    along = np.linspace(-values["overlap"], 1 - values["overlap"], POINT_COUNT // 2)
    line, heading = values["straight"] * along + 0.5j * values["gap"], 1 + 0j
    for radius, degrees in arcs:
        turn = np.exp(-1j * np.radians(np.linspace(0, degrees, POINT_COUNT // 2)[1:]))
        line = np.concatenate([line, line[-1] + 1j * radius * heading * (turn - 1)])
        heading *= turn[-1]
    return _add_shaft(build_rotor([_align_tip(line)]), values["shaft"])


def _align_tip(line: ComplexArray) -> FloatArray:
    """Return a complex line as (n, 2) points, rotated so that its last point lies on the x axis."""
    rotated = line * np.exp(-1j * np.angle(line[-1]))
    return np.column_stack([rotated.real, rotated.imag])


def _add_shaft(blades: Shape, diameter: float) -> Shape:
    if diameter < MIN_SHAFT_DIAMETER:
        return blades
    return blades.replace_polygons(blades.polygons | shapely.Point(0, 0).buffer(diameter / 2))
