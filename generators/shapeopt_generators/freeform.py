"""Rotors with one to three spline blades on each side.

A blade is a cubic Bezier curve over its chord. The main blade runs from near the axis to the tip
at (R, 0). Further blades, the vanes, may lie anywhere between it and its opposite.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial.distance import cdist

from shapeopt.arrays import FloatArray
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Parameter
from shapeopt_generators.blades import RADIUS, WALL, RotorFamily, build_rotor

CLEARANCE = 0.045  # Minimum distance in m between a vane's centre line and any other.
_EMPTY_SHAPE = Shape.of(shapely.MultiPolygon())
_S = np.linspace(0, 1, 65)
_BERNSTEIN = np.column_stack([(1 - _S) ** 3, 3 * _S * (1 - _S) ** 2, 3 * _S**2 * (1 - _S), _S**3])

# Cambers are the heights of the control points, in chords: 2/3 gives nearly a semicircle.
# `swell` is the relative mid-chord thickening. It is clipped at 0, so half of all blades have none.
_MAIN_BLADE_PARAMETERS = (
    Parameter("root_x", -0.22, 0.18),
    Parameter("root_y", -0.12, 0.12),
    Parameter("root_camber", 0.0, 0.7),
    Parameter("tip_camber", 0.05, 0.7),
    Parameter("root_handle", 0.0, 0.45),
    Parameter("tip_handle", 0.0, 0.45),
    Parameter("swell", -1.5, 1.5),
)
_VANE_PARAMETERS = (
    Parameter("radius", 0.15, 0.42),
    Parameter("angle", -130, 50),
    Parameter("slant", -70, 70),
    Parameter("chord", 0.14, 0.46),
    Parameter("root_camber", -0.1, 0.6),
    Parameter("tip_camber", -0.1, 0.6),
    Parameter("swell", -1.5, 1.5),
)


@dataclass(frozen=True)
class FreeForm(RotorFamily):
    """Spline rotors. The Shape is empty if a vane touches a blade or leaves the swept circle."""

    blades: int = 2

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return _MAIN_BLADE_PARAMETERS + tuple(
            Parameter(f"vane{k}_{p.name}", p.low, p.high)
            for k in range(1, self.blades)
            for p in _VANE_PARAMETERS
        )

    def build(self, values: Mapping[str, float]) -> Shape:
        tip_radius = RADIUS - WALL / 2
        root = complex(values["root_x"], values["root_y"])
        lines = [
            _sample_bezier(root, tip_radius, values, values["root_handle"], values["tip_handle"])
        ]
        swells = [values["swell"]]
        for k in range(1, self.blades):
            vane = {p.name: values[f"vane{k}_{p.name}"] for p in _VANE_PARAMETERS}
            radial_direction = np.exp(1j * np.radians(vane["angle"]))
            centre = vane["radius"] * radial_direction
            half = vane["chord"] / 2 * radial_direction * np.exp(1j * np.radians(vane["slant"]))
            line = _sample_bezier(centre - half, centre + half, vane, 0.25, 0.25)
            others = np.vstack([-line, *lines, *(-other for other in lines)])
            if np.hypot(*line.T).max() > tip_radius or cdist(line, others).min() < CLEARANCE:
                return _EMPTY_SHAPE
            lines.append(line)
            swells.append(vane["swell"])
        return build_rotor(lines, [WALL * (1 + max(s, 0) * 4 * _S * (1 - _S)) for s in swells])


def _sample_bezier(
    root: complex, tip: complex, cambers: Mapping[str, float], inner: float, outer: float
) -> FloatArray:
    """Return (n, 2) points from root to tip; `inner` and `outer` are chordwise handle lengths."""
    controls = [0, inner + 1j * cambers["root_camber"], 1 - outer + 1j * cambers["tip_camber"], 1]
    line = root + (tip - root) * (_BERNSTEIN @ np.array(controls))
    return np.column_stack([line.real, line.imag])
