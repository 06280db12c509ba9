"""The curve types that CAD files are written with."""

from dataclasses import dataclass

import numpy as np

from shapeopt.arrays import FloatArray


@dataclass(frozen=True)
class Arc:
    """A circular arc that turns left by 4 atan(`bulge`); a straight line if `bulge` is 0."""

    start: FloatArray
    end: FloatArray
    bulge: float = 0.0
    layer: str = ""

    @property
    def sweep(self) -> float:
        """The signed angle of the arc, in radians."""
        return float(4 * np.arctan(self.bulge))

    @property
    def radius(self) -> float:
        """The radius, which is infinite for a line."""
        chord = np.hypot(*(self.end - self.start))
        return float(chord / (2 * abs(np.sin(self.sweep / 2)))) if self.bulge else np.inf

    @property
    def length(self) -> float:
        """The arc length."""
        return float(np.hypot(*(self.end - self.start)) / np.sinc(self.sweep / (2 * np.pi)))

    @property
    def middle(self) -> FloatArray:
        """The point halfway along the arc."""
        x, y = (self.end - self.start) / 2
        return np.asarray((self.start + self.end) / 2 + self.bulge * np.array([y, -x]))

    @property
    def centre(self) -> FloatArray:
        """The centre of the arc's circle."""
        x, y = (self.end - self.start) / 2
        return np.asarray(
            self.start + np.array([x, y]) + np.array([-y, x]) / np.tan(self.sweep / 2)
        )


@dataclass(frozen=True)
class Spline:
    """A clamped cubic B-spline with (n, 2) control points and n + 4 knots from 0 to 1."""

    control_points: FloatArray
    knots: FloatArray
    layer: str = ""

    @property
    def start(self) -> FloatArray:
        """The first point."""
        return np.asarray(self.control_points[0])

    @property
    def end(self) -> FloatArray:
        """The last point."""
        return np.asarray(self.control_points[-1])


type Loop = list[Arc | Spline]


def find_circle(loop: Loop) -> Arc | None:
    """Return one half of `loop`, if the loop is a circle on one layer."""
    if len(loop) != 2 or loop[0].layer != loop[1].layer:
        return None
    halves = [curve for curve in loop if isinstance(curve, Arc) and np.isclose(abs(curve.bulge), 1)]
    return halves[0] if len(halves) == 2 else None
