"""The parameters and the mutable fields of the kernels.

Quantities are scaled by the rotor diameter, the free-stream speed and the fluid density. Velocities
are absolute, with components in axes that rotate with the rotor.
"""

from typing import NamedTuple

from shapeopt.arrays import FloatArray, IntArray


class Parameters(NamedTuple):
    """The physical and numerical parameters of a time step.

    Attributes:
        viscosity: Kinematic viscosity: the reciprocal of the Reynolds number.
        angular_velocity: Of the mesh, counter-clockwise, in radians per unit time.
        time_step: Zero before the first step.
        iterations: Outer iterations of the momentum and pressure equations in each step.
        wall_angular_velocity: (wall faces,) It may differ from the mesh's only on a circle about
            the axis.
        friction_table: The wall function, from `turbulence.build_friction_table`.
        is_turbulent: False for laminar flow.
        remap_weights: (rings, taps) interpolation weights that rotate each ring by one step.
        remap_offsets: (rings,) cell offset of each ring's first tap.
    """

    viscosity: float
    angular_velocity: float
    time_step: float
    iterations: int
    wall_angular_velocity: FloatArray
    friction_table: FloatArray
    is_turbulent: bool
    remap_weights: FloatArray
    remap_offsets: IntArray


class State(NamedTuple):
    """The fields. A vec4 array is (cells, 4); a blocked array is (blocks, 4, WIDTH).

    Attributes:
        flow: vec4 of u, v, k and omega.
        previous: `flow` one step earlier.
        pressure: vec4 of p, dp/dx, dp/dy and the eddy viscosity.
        gradient: vec4 of du/dx, du/dy, dv/dx and dv/dy.
        increment: vec4 of this iteration's correction to `flow`.
        potential: vec4 whose first field is the pressure correction times `time_step / 1.5`.
        history: Blocked: the explicit part of each time derivative.
        residual: Blocked: the residual of each transport equation.
        diagonal: Blocked: the diagonal of the momentum, k and omega equations, and the SST
            blending function F1.
        coupling: (face rows, WIDTH) off-diagonal coefficient of each face.
        extrapolation_factor: (cells,) fraction of the last step's change in the initial guess.
        wall_drag: (cells,) wall force per unit slip velocity; zero off the wall, as are the next
            four.
        wall_force_x: (cells,) x component of the wall shear force on the fluid.
        wall_force_y: (cells,) its y component.
        wall_production: (cells,) production of k.
        wall_omega: (cells,) prescribed value of omega.
        ring_buffer: vec4 workspace for three copies of one ring.
    """

    flow: FloatArray
    previous: FloatArray
    pressure: FloatArray
    gradient: FloatArray
    increment: FloatArray
    potential: FloatArray
    history: FloatArray
    residual: FloatArray
    diagonal: FloatArray
    coupling: FloatArray
    extrapolation_factor: FloatArray
    wall_drag: FloatArray
    wall_force_x: FloatArray
    wall_force_y: FloatArray
    wall_production: FloatArray
    wall_omega: FloatArray
    ring_buffer: FloatArray
