"""The parabolic Savonius rotors of Zhou and others, "Residual-Recursion Autoencoder for Shape
Illustration Images", section 3.2. The paper gives the grid; the drawing is ours."""

from collections.abc import Mapping

import numpy as np

from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Parameter
from shapeopt_generators.blades import RotorFamily, build_rotor

# Denser at the apex, where a tall parabola has its maximum curvature.
_UNIFORM = np.linspace(-1, 1, 97)
_CHORD_FRACTIONS = 0.5 + 0.5 * (0.55 * _UNIFORM + 0.45 * _UNIFORM**3)


class Parabolic(RotorFamily):
    """Two blades along x = x1 + l s, y = y1 + 4 h1 s (1 - s), for s from 0 to 1."""

    parameters = (
        Parameter("h1", 100, 1000, 25),
        Parameter("l", 400, 600, 25),
        Parameter("x1", -100, 100, 25),
        Parameter("y1", -100, 100, 25),
    )

    def build(self, values: Mapping[str, float]) -> Shape:
        x = values["x1"] + values["l"] * _CHORD_FRACTIONS
        y = values["y1"] + 4 * values["h1"] * _CHORD_FRACTIONS * (1 - _CHORD_FRACTIONS)
        return build_rotor([np.column_stack([x, y])])
