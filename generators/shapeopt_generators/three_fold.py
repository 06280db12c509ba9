"""Rotors with three-fold symmetry: a smooth main blade and up to two vanes in each sector."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial.distance import cdist

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.dataset.families import Mixture
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Parameter
from shapeopt_generators.blades import RADIUS, WALL, RotorFamily, build_rotor

ORDER = 3
MIN_CLEARANCE = 0.018  # Between the surfaces of a vane and any other blade, in metres.
PLACEMENT_ATTEMPT_COUNT = 24
GOLDEN_FRACTIONS = np.array([0.7548776662, 0.5698402910])  # A low-discrepancy step in the plane.
_ARC_POSITIONS = np.linspace(-1, 1, 49)

# The tangent's angle along a blade is a Legendre series, whose coefficients are in degrees: 90 in
# `bend_1` alone gives a semicircle. A swell adds thickness, and a negative one adds none.
_PROFILE = (
    Parameter("bend_2", -1, 1),
    Parameter("bend_3", -1, 1),
    Parameter("swell", -1.6, 1.6),
    Parameter("swell_skew", -1, 1),
)
_BEND_AMPLITUDES = np.array([35.0, 15.0])
_MAIN_BLADE = (
    Parameter("root_x", -0.22, 0.18),
    Parameter("root_y", -0.12, 0.12),
    Parameter("bend_1", 15, 100),
    *_PROFILE,
)
_VANE = (
    Parameter("radial_position", 0, 1),
    Parameter("angular_position", 0, 1),
    Parameter("slant", -70, 70),
    Parameter("chord", 0.1, 0.46),
    Parameter("bend_1", -15, 80),
    *_PROFILE,
)


@dataclass(frozen=True)
class ThreeFoldRotor(RotorFamily):
    """A main blade and `vane_count` vanes, repeated three times about the axis.

    A vane that would touch another blade, or leave the swept circle, moves along a
    low-discrepancy sequence of positions. The Shape is empty if it fits at none.
    """

    vane_count: int = 1

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return _MAIN_BLADE + tuple(
            Parameter(f"vane{index}_{parameter.name}", parameter.low, parameter.high)
            for index in range(self.vane_count)
            for parameter in _VANE
        )

    def build(self, values: Mapping[str, float]) -> Shape:
        root, tip = complex(values["root_x"], values["root_y"]), RADIUS - WALL / 2
        lines = [root + (tip - root) * _build_unit_blade(values)]
        thicknesses = [_build_thickness(values)]
        for index in range(self.vane_count):
            vane = {p.name: values[f"vane{index}_{p.name}"] for p in _VANE}
            thicknesses.append(_build_thickness(vane))
            line = self._find_vane_line(vane, lines, thicknesses)
            if line is None:
                return Shape.of(shapely.MultiPolygon())
            lines.append(line)
        return build_rotor([_to_points(line) for line in lines], thicknesses, ORDER)

    def _find_vane_line(
        self, vane: Mapping[str, float], lines: list[ComplexArray], thicknesses: list[FloatArray]
    ) -> ComplexArray | None:
        """Return the vane's centre line at its first free position; it has the last thickness."""
        rotations = np.exp(2j * np.pi * np.arange(ORDER) / ORDER)
        obstacles = np.outer(rotations, np.concatenate(lines)).ravel()
        thickness = thicknesses[-1]
        all_thicknesses = np.concatenate(thicknesses[:-1] * ORDER + [thickness] * (ORDER - 1))
        min_distances = MIN_CLEARANCE + (thickness[:, None] + all_thicknesses) / 2
        blade = (
            vane["chord"] * np.exp(1j * np.radians(vane["slant"])) * (_build_unit_blade(vane) - 0.5)
        )
        start = np.array([vane["radial_position"], vane["angular_position"]])
        for attempt in range(PLACEMENT_ATTEMPT_COUNT):
            radial, angular = (start + attempt * GOLDEN_FRACTIONS) % 1
            angle = 2 * np.pi * (angular - 0.7) / ORDER
            line = (0.15 + 0.3 * radial + blade) * np.exp(1j * angle)
            if (np.abs(line) + thickness / 2).max() > RADIUS:
                continue
            others = np.concatenate([obstacles, np.outer(rotations[1:], line).ravel()])
            if (cdist(_to_points(line), _to_points(others)) >= min_distances).all():
                return np.asarray(line)
        return None


def make_three_fold_family() -> Mixture:
    """Return the mixture of three-fold rotors with no, one and two vanes in each sector."""
    members = {f"vanes{count}": ThreeFoldRotor(count) for count in range(3)}
    return Mixture(members, weights=(1, 3, 2))


def _build_unit_blade(values: Mapping[str, float]) -> ComplexArray:
    """Return a centre line from 0 to 1 in the complex plane, at equal steps of arc length."""
    bends = np.array([values[f"bend_{degree}"] for degree in (2, 3)])
    coefficients = np.radians([0, values["bend_1"], *(bends * np.abs(bends) * _BEND_AMPLITUDES)])
    midpoints = (_ARC_POSITIONS[1:] + _ARC_POSITIONS[:-1]) / 2
    line = np.append(
        0, np.exp(-1j * np.polynomial.legendre.legval(midpoints, coefficients)).cumsum()
    )
    return np.asarray(line / line[-1])


def _build_thickness(values: Mapping[str, float]) -> FloatArray:
    """Return the thickness at each point of a centre line, in metres."""
    profile = (1 - _ARC_POSITIONS**2) * (1 + values["swell_skew"] * _ARC_POSITIONS)
    return np.asarray(WALL * (1 + max(values["swell"], 0) * profile))


def _to_points(line: ComplexArray) -> FloatArray:
    return np.column_stack([line.real, line.imag])
