"""A flow on a mesh, advanced in time. Quantities are scaled by D and the free-stream speed."""

import numpy as np

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt_surrogates.flow.meshing import Mesh
from shapeopt_surrogates.flow.meshing.points import to_complex, to_pairs
from shapeopt_surrogates.flow.solver.layout import build_grid
from shapeopt_surrogates.flow.solver.simd import allocate_aligned
from shapeopt_surrogates.flow.solver.state import Parameters, State
from shapeopt_surrogates.flow.solver.stepping import REMAP_TAPS, advance_flow
from shapeopt_surrogates.flow.solver.turbulence import build_friction_table

# Free-stream turbulence.
TURBULENCE_INTENSITY = 0.01
EDDY_VISCOSITY_RATIO = 10.0
STARTUP_SUBSTEPS = (12, 6, 3, 2)
"""Number of substeps in each of the first time steps, which damp the impulsive start."""


class Simulation:
    """The flow around a rotating mesh in a unit free stream along +x, initially uniform.

    Args:
        mesh: The mesh, in its own axes.
        reynolds: U D / nu.
        angular_velocity: Of the mesh, counter-clockwise, in U / D.
        angle: Initial rotation of the mesh in radians.
        is_turbulent: False for laminar flow.
    """

    def __init__(
        self,
        mesh: Mesh,
        *,
        reynolds: float,
        angular_velocity: float = 0.0,
        angle: float = 0.0,
        is_turbulent: bool = True,
    ) -> None:
        self.mesh, self.angle = mesh, angle
        self.grid, self.cell_index = build_grid(mesh)
        self.parameters = Parameters(
            viscosity=1 / reynolds,
            angular_velocity=float(angular_velocity),
            time_step=0.0,
            iterations=2,
            wall_angular_velocity=np.full(len(mesh.wall.centres), float(angular_velocity)),
            friction_table=build_friction_table(),
            is_turbulent=is_turbulent,
            remap_weights=allocate_aligned(0, REMAP_TAPS),
            remap_offsets=np.zeros(0, np.int64),
        )
        size = len(self.grid.volume)
        shapes = dict.fromkeys(State._fields, (size, 4)) | {
            **{name: (size,) for name in State._fields if name.startswith("wall_")},
            "extrapolation_factor": (size,),
            "coupling": self.grid.faces.neighbour.shape,
            "ring_buffer": (3 * np.diff(self.grid.ring_starts).max(initial=0), 4),
        }
        self.state = State(**{name: allocate_aligned(*shape) for name, shape in shapes.items()})
        k = 1.5 * TURBULENCE_INTENSITY**2
        self.state.flow[:, 2:] = k, k * reynolds / EDDY_VISCOSITY_RATIO
        self.velocity = np.ones(len(mesh.centres), complex)

    @property
    def positions(self) -> ComplexArray:
        """(cells,) cell centres as x + iy, in the stationary axes."""
        rotated: ComplexArray = to_complex(self.mesh.centres) * np.exp(1j * self.angle)
        return rotated

    @property
    def velocity(self) -> ComplexArray:
        """(cells,) velocity as u + iv, in the stationary axes. It may be set before a step."""
        flow = self.state.flow[self.cell_index]
        rotated: ComplexArray = to_complex(flow) * np.exp(1j * self.angle)
        return rotated

    @velocity.setter
    def velocity(self, velocity: ComplexArray) -> None:
        self.state.flow[self.cell_index, :2] = to_pairs(velocity * np.exp(-1j * self.angle))

    @property
    def vorticity(self) -> FloatArray:
        """(cells,) vorticity in U / D, counter-clockwise positive."""
        gradient = self.state.gradient[self.cell_index]
        return gradient[:, 2] - gradient[:, 1]

    def advance_time(self, step_count: int, time_step: float, iterations: int = 2) -> ComplexArray:
        """Advance the flow.

        Args:
            step_count: Number of time steps; at least five in the first call.
            time_step: In D / U.
            iterations: Outer iterations in each step. One is stable but lags the flow: on
                multi-blade rotors, two iterations with twice the step are much more accurate.

        Returns:
            (step_count, 2) force as x + iy in the stationary axes, and torque, after each step.
        """
        self.parameters = self.parameters._replace(iterations=iterations)
        if self.parameters.time_step:
            return self._run_steps(step_count, time_step)
        first_count, *later_counts = STARTUP_SUBSTEPS
        for _ in range(2):
            # These steps only project the initial guess, so their pressure impulse is discarded.
            self._reset_history(time_step / first_count)
            self._run_steps(1, time_step / first_count)
        self._reset_history(time_step / first_count)
        loads = [self._run_steps(first_count - 2, time_step / first_count)[-1]]
        loads += [self._run_steps(count, time_step / count)[-1] for count in later_counts]
        return np.vstack([*loads, self._run_steps(step_count - len(loads), time_step)])

    def _run_steps(self, step_count: int, time_step: float) -> ComplexArray:
        if time_step != self.parameters.time_step:
            self._set_time_step(time_step)
        step_angle = self.parameters.angular_velocity * time_step
        angles = self.angle + step_angle * np.arange(1, step_count + 1)
        inflows = np.column_stack([np.cos(angles), -np.sin(angles)])
        loads = np.zeros((step_count, 3))
        advance_flow(self.grid, self.parameters, self.state, inflows, loads)
        self.angle = float(angles[-1])
        return np.column_stack([to_complex(loads) * np.exp(1j * angles), loads[:, 2]])

    def _reset_history(self, time_step: float) -> None:
        """Zero the pressure, and set the previous flow to the current one."""
        self.state.previous[:], self.state.pressure[:] = self.state.flow, 0
        rotation = np.exp(1j * self.parameters.angular_velocity * time_step)
        self.state.previous.view(np.complex64)[:, 0] *= rotation

    def _set_time_step(self, time_step: float) -> None:
        flow, previous = self.state.flow, self.state.previous
        if self.parameters.time_step:
            with np.errstate(all="ignore"):  # Divergence is detected from the loads.
                previous[:] = flow + (previous - flow) * (time_step / self.parameters.time_step)
        counts = np.diff(self.grid.ring_starts)
        shift = self.parameters.angular_velocity * time_step * counts / (2 * np.pi)
        whole_cells, fraction = np.divmod(shift, 1)
        nodes = np.arange(REMAP_TAPS) - (REMAP_TAPS // 2 - 1)
        lagrange_weights = np.vander(fraction, REMAP_TAPS) @ np.linalg.inv(np.vander(nodes))
        self.parameters = self.parameters._replace(
            time_step=float(time_step),
            remap_weights=lagrange_weights.astype(np.float32),
            remap_offsets=(whole_cells.astype(np.int64) + nodes[0]) % counts,
        )
