"""The simulation of one rotor at one operating point, from its outline to its mean loads."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.geometry.shape import Shape
from shapeopt_surrogates.flow.convergence import has_converged
from shapeopt_surrogates.flow.meshing import mesh_body
from shapeopt_surrogates.flow.meshing.wall import fill_holes
from shapeopt_surrogates.flow.resolution import Resolution
from shapeopt_surrogates.flow.solver import Simulation
from shapeopt_surrogates.operating_point import DEFAULT_REYNOLDS

WINDOW_DURATION = 3.5
"""Nominal length of an averaging window in D / U: one revolution at a tip-speed ratio of 0.9."""
DIVERGENCE_CT = 20.0
"""Loads above this coefficient times 1 + TSR^2 indicate divergence."""


class DivergenceError(Exception):
    """The loads grew without bound."""


@dataclass(frozen=True)
class Body:
    """A rotor of unit diameter, without holes, rotated so that its farthest point lies on +x.

    A rotor thus gets the same mesh at whatever azimuth it was drawn.

    Attributes:
        outline: The normalised polygons.
        drawing_angle: Azimuth of the farthest point in the drawing, in radians.
    """

    outline: shapely.Geometry
    drawing_angle: float

    @classmethod
    def of(cls, shape: Shape) -> Self:
        """Normalise a non-empty shape whose axis is the origin."""
        points = shapely.get_coordinates(shapely.normalize(shape.polygons)) @ np.array([1, 1j])
        radii = np.abs(points)
        tip = points[np.argmax(radii > (1 - 1e-9) * radii.max())]
        normalised = shape.rotated(-np.angle(tip, deg=True)).scaled(0.5 / radii.max())
        # Otherwise rounding errors would choose between equivalent meshes.
        normalised = normalised.map_points(lambda points: points.round(8))
        return cls(fill_holes(normalised.polygons), float(np.angle(tip)))


class RotorRun:
    """A rotor whose wake has developed, to be advanced in averaging windows.

    A window is a whole number of revolutions, or a fixed time for a parked rotor.

    Args:
        body: The rotor.
        tsr: Tip-speed ratio. At zero the rotor is parked as it was drawn.
        reynolds: U D / nu.
        resolution: The discretisation.

    Raises:
        MeshError: The rotor cannot be meshed.
        DivergenceError: The solution diverged.
    """

    def __init__(self, body: Body, *, tsr: float, reynolds: float, resolution: Resolution) -> None:
        period = math.pi / tsr if tsr else 2 * WINDOW_DURATION
        self.body, self.tsr, self.reynolds = body, tsr, reynolds
        self.resolution = resolution
        self.periods_per_window = max(round(WINDOW_DURATION / period), 1)
        self.steps_per_period = round(resolution.steps * max(period / WINDOW_DURATION, 1))
        self.time_step = period / self.steps_per_period
        # At low Reynolds numbers the log layer is too thin for a wall function.
        first_cell = min(reynolds / DEFAULT_REYNOLDS, 1) ** (1 / 3) * resolution.first_cell
        self.simulation = Simulation(
            mesh_body(body.outline, replace(resolution, first_cell=first_cell)),
            reynolds=reynolds,
            angular_velocity=2 * tsr,
            angle=0.0 if tsr else body.drawing_angle,
        )
        self.simulation.velocity = _compute_initial_wake(self.simulation.positions)
        self.revolutions = math.ceil(resolution.warm_up / period)
        self._advance_time(self.steps_per_period * self.revolutions, self.time_step, iterations=1)
        self.windows: list[ComplexArray] = []
        """For each window, (steps_per_period, 2) force coefficient Cd + i Cl, and Ct."""

    def add_window(self) -> None:
        """Advance by one averaging window, and record its loads."""
        loads = self._advance_time(self.periods_per_window * self.steps_per_period, self.time_step)
        self.windows.append(loads.reshape(self.periods_per_window, -1, 2).mean(axis=0))
        self.revolutions += self.periods_per_window

    def rotate_by(self, angle: float) -> None:
        """Advance until a running rotor has rotated by a positive `angle` in radians."""
        duration = angle / self.simulation.parameters.angular_velocity
        step_count = math.ceil(duration / self.time_step)
        self._advance_time(step_count, duration / step_count)

    def rotate_to_drawing(self) -> None:
        """Advance until the rotor is at the azimuth at which it was drawn."""
        if self.tsr:
            self.rotate_by((self.body.drawing_angle - self.simulation.angle) % math.tau + math.tau)

    @property
    def window_cts(self) -> FloatArray:
        """(windows,) mean torque coefficient of each window."""
        return np.array([window[:, 1].real.mean() for window in self.windows])

    @property
    def is_converged(self) -> bool:
        """Whether the mean has converged: Cp, or Ct / 4 for a slow or parked rotor."""
        means, resolution = max(self.tsr, 0.25) * self.window_cts, self.resolution
        return len(means) >= resolution.min_windows and has_converged(
            means, resolution.tolerance, resolution.converged_windows
        )

    def _advance_time(self, step_count: int, time_step: float, iterations: int = 2) -> ComplexArray:
        loads = self.simulation.advance_time(step_count, time_step, iterations)
        # The reference values are 0.5 rho U^2 D for the force and 0.5 rho U^2 D R for the torque.
        coefficients: ComplexArray = loads * np.array([2, 4])
        if not np.abs(coefficients[step_count // 4 :]).max() < DIVERGENCE_CT * (1 + self.tsr**2):
            raise DivergenceError
        return coefficients


def _compute_initial_wake(positions: ComplexArray) -> ComplexArray:
    """Return the velocity in a generic bluff-body wake, which only shortens the transient."""
    x, y = positions.real, positions.imag
    width = 0.9 + 0.1 * np.maximum(x, 0)
    deficit = 0.66 / width * np.exp(-((y / width) ** 4)) * np.clip(x, 0, 1)
    return np.asarray(1 - deficit, complex)
