"""The time step of the incompressible Reynolds-averaged equations: BDF2 with projection."""

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt_surrogates.flow.solver.grid import (
    AREA_X,
    AREA_Y,
    CONDUCTANCE,
    GEOMETRY_FIELDS,
    MESH_FLUX,
    MUSCL_KAPPA,
    NEIGHBOUR_X,
    NEIGHBOUR_Y,
    OWNER_X,
    OWNER_Y,
    Grid,
)
from shapeopt_surrogates.flow.solver.pressure import solve_factorised
from shapeopt_surrogates.flow.solver.simd import (
    WIDTH,
    broadcast,
    gather4,
    jit_kernel,
    load,
    load4,
    load_at,
    prefetch,
    select_positive,
    store,
    store4,
)
from shapeopt_surrogates.flow.solver.state import Parameters, State
from shapeopt_surrogates.flow.solver.turbulence import (
    SIGMA_K,
    SIGMA_OMEGA,
    apply_wall_function,
    compute_sources,
    interpolate_constant,
)

REMAP_TAPS = 6
"""Number of points of the Lagrange interpolation along a ring."""
EXTRAPOLATION_PER_ITERATION = 0.25
"""Fraction of a step by which the initial guess is extrapolated, per outer iteration, at high
Courant numbers. More than a third is unstable."""
RHIE_CHOW_FACTOR = 0.75
"""Pressure dissipation relative to that of a plain projection. Much less is unstable."""
MIN_K, MIN_OMEGA = 1e-10, 1e-3


@jit_kernel
def advance_flow(
    grid: Grid, parameters: Parameters, state: State, inflows: FloatArray, loads: FloatArray
) -> None:
    """Advance the flow by one time step for each row of `inflows`.

    Args:
        grid: The mesh.
        parameters: The time step and the physical parameters.
        state: The fields, updated in place.
        inflows: (steps, 2) free-stream velocity in the rotating axes at the end of each step.
        loads: (steps, 3) output: the force components in those axes, and the torque.
    """
    for step in range(len(inflows)):
        remap_far_field(grid, parameters, state)
        predict_flow(grid, parameters, state)
        set_boundary(grid, state, inflows[step, 0], inflows[step, 1])
        for _ in range(parameters.iterations):
            apply_wall_function(grid, parameters, state)
            compute_sources(grid, parameters, state)
            assemble_transport(grid, parameters, state)
            sweep_gauss_seidel(grid, state, True)
            sweep_gauss_seidel(grid, state, False)
            add_divergence(grid, state)
            solve_factorised(grid.factor)
            project_velocity(grid, parameters, state)
        integrate_loads(grid, parameters, state, loads, step)


@jit_kernel
def remap_far_field(grid: Grid, parameters: Parameters, state: State) -> None:
    """Rotate the fields of the rings back by one step, so that the wake stays at rest."""
    buffer = state.ring_buffer
    for fields in (state.flow, state.previous):
        for ring in range(len(grid.ring_starts) - 1):
            first_row = 4 * grid.ring_starts[ring] // WIDTH
            row_count = 4 * (grid.ring_starts[ring + 1] - grid.ring_starts[ring]) // WIDTH
            for copy in range(3):
                for row in range(row_count):
                    store(buffer, copy * row_count + row, load(fields, first_row + row))
            offset = 4 * parameters.remap_offsets[ring]
            for row in range(row_count):
                total = broadcast(0)
                for tap in range(REMAP_TAPS):
                    values = load_at(buffer, offset + 4 * tap + WIDTH * row)
                    total += parameters.remap_weights[ring, tap] * values
                store(fields, first_row + row, total)


@jit_kernel
def predict_flow(grid: Grid, parameters: Parameters, state: State) -> None:
    """Form the explicit part of the BDF2 time derivative, and extrapolate the initial guess."""
    angle, rate = parameters.angular_velocity * parameters.time_step, 1 / parameters.time_step
    cos, sin, cos2, sin2 = np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)
    for block in range(grid.block_count):
        u, v, k, omega = load4(state.flow, block)
        k, omega = max(k, MIN_K), max(omega, MIN_OMEGA)
        u0, v0, k0, omega0 = load4(state.previous, block)
        store4(state.previous, block, (u, v, k, omega))
        rotated_u, rotated_v = cos * u + sin * v, cos * v - sin * u
        rotated_u0, rotated_v0 = cos2 * u0 + sin2 * v0, cos2 * v0 - sin2 * u0
        store(state.history, 4 * block, rate * (2 * rotated_u - 0.5 * rotated_u0))
        store(state.history, 4 * block + 1, rate * (2 * rotated_v - 0.5 * rotated_v0))
        store(state.history, 4 * block + 2, rate * max(2 * k - 0.5 * k0, k))
        store(state.history, 4 * block + 3, rate * max(2 * omega - 0.5 * omega0, omega))
        if block >= grid.core_block_count:
            u, v, u0, v0 = rotated_u, rotated_v, rotated_u0, rotated_v0
        factor = load(state.extrapolation_factor, block)
        store4(state.flow, block, (u + factor * (u - u0), v + factor * (v - v0), k, omega))


@jit_kernel
def set_boundary(grid: Grid, state: State, u: float, v: float) -> None:
    """Set the free stream (u, v) on the inflow boundary, and a zero gradient on the outflow."""
    normal = grid.boundary_normal
    for i in range(len(grid.boundary)):
        cell, adjacent = grid.boundary[i, 0], grid.boundary[i, 1]
        outflow_weight = min(max(2 * (u * normal[i, 0] + v * normal[i, 1]), 0.0), 1.0)
        state.flow[cell, 0] = u + outflow_weight * (state.flow[adjacent, 0] - u)
        state.flow[cell, 1] = v + outflow_weight * (state.flow[adjacent, 1] - v)


@jit_kernel
def assemble_transport(grid: Grid, parameters: Parameters, state: State) -> None:
    """Add convection and diffusion at the current iterate to each cell's equations."""
    faces, viscosity = grid.faces, parameters.viscosity
    dissipation_time = RHIE_CHOW_FACTOR * parameters.time_step / 1.5
    geometry, central = faces.geometry, MUSCL_KAPPA / 2
    for block in range(grid.block_count):
        u, v, k, omega = load4(state.flow, block)
        ux, uy, vx, vy = load4(state.gradient, block)
        p, px, py, eddy = load4(state.pressure, block)
        base = 4 * block
        f1 = load(state.diagonal, base + 3)
        sigma_k = interpolate_constant(f1, SIGMA_K)
        sigma_omega = interpolate_constant(f1, SIGMA_OMEGA)
        ru = rv = rk = rw = coupling_sum = net_outflow = eddy_x = eddy_y = broadcast(0)
        for row in range(faces.row_starts[block], faces.row_starts[block + 1]):
            face = GEOMETRY_FIELDS * row
            for line in range(0, GEOMETRY_FIELDS, 2):
                prefetch(geometry, face + line)
            prefetch(state.coupling, row)
            prefetch(faces.neighbour, row)
            ax, ay = load(geometry, face + AREA_X), load(geometry, face + AREA_Y)
            conductance = load(geometry, face + CONDUCTANCE)
            pj, pxj, pyj, eddyj = gather4(state.pressure, faces.neighbour, row)
            # Rhie-Chow: the compact pressure difference replaces the mean of the cell gradients.
            defect = 0.5 * ((px + pxj) * ax + (py + pyj) * ay) - conductance * (pj - p)
            mesh_flux = load(geometry, face + MESH_FLUX)
            flux = dissipation_time * defect - parameters.angular_velocity * mesh_flux
            eddy_x, eddy_y = eddy_x + (eddyj - eddy) * ax, eddy_y + (eddyj - eddy) * ay
            turbulent, viscous = 0.5 * (eddy + eddyj) * conductance, viscosity * conductance

            # The face values from both sides, as differences from the owner's value.
            uxj, uyj, vxj, vyj = gather4(state.gradient, faces.neighbour, row)
            x, y = load(geometry, face + NEIGHBOUR_X), load(geometry, face + NEIGHBOUR_Y)
            outer_u, outer_v = uxj * x + uyj * y, vxj * x + vyj * y
            uj, vj, kj, wj = gather4(state.flow, faces.neighbour, row)
            du, dv = uj - u, vj - v
            outer_u, outer_v = outer_u + (1 - central) * du, outer_v + (1 - central) * dv
            x, y = load(geometry, face + OWNER_X), load(geometry, face + OWNER_Y)
            inner_u, inner_v = ux * x + uy * y + central * du, vx * x + vy * y + central * dv
            flux += (u + 0.5 * (inner_u + outer_u)) * ax + (v + 0.5 * (inner_v + outer_v)) * ay

            inflow, outflow = max(0 - flux, 0), max(flux, 0)
            ru += inflow * outer_u - outflow * inner_u + (viscous + turbulent) * du
            rv += inflow * outer_v - outflow * inner_v + (viscous + turbulent) * dv
            rk += (inflow + viscous + sigma_k * turbulent) * (kj - k)
            rw += (inflow + viscous + sigma_omega * turbulent) * (wj - omega)
            coupling = inflow + viscous + turbulent
            store(state.coupling, row, coupling)
            coupling_sum, net_outflow = coupling_sum + coupling, net_outflow + flux

        # The transposed part of the stress, which vanishes where the viscosity is uniform.
        ru += load(state.residual, base) + 0.5 * (eddy_x * ux + eddy_y * vx)
        rv += load(state.residual, base + 1) + 0.5 * (eddy_x * uy + eddy_y * vy)
        rk += load(state.residual, base + 2)
        rw += load(state.residual, base + 3)
        inverse = 1 / (load(state.diagonal, base) + coupling_sum)
        inverse_k = 1 / (load(state.diagonal, base + 1) + coupling_sum)
        inverse_omega = 1 / (load(state.diagonal, base + 2) + coupling_sum)
        wall_omega = load(state.wall_omega, block)
        inverse_omega = select_positive(wall_omega, 0, inverse_omega)
        rw = select_positive(wall_omega, wall_omega - omega, rw * inverse_omega)
        ru, rv, rk = ru * inverse, rv * inverse, rk * inverse_k
        store(state.residual, base, ru)
        store(state.residual, base + 1, rv)
        store(state.residual, base + 2, rk)
        store(state.residual, base + 3, rw)
        store(state.diagonal, base, inverse)
        store(state.diagonal, base + 1, inverse_k)
        store(state.diagonal, base + 2, inverse_omega)
        store4(state.increment, block, (ru, rv, rk, rw))
        store(grid.factor.workspace, block, 0 - net_outflow)
        inertia = load(grid.volume, block) * (1.5 / parameters.time_step) * inverse
        factor = min(EXTRAPOLATION_PER_ITERATION * parameters.iterations + inertia, 1)
        store(state.extrapolation_factor, block, factor)


@jit_kernel
def sweep_gauss_seidel(grid: Grid, state: State, is_backward: bool) -> None:
    """Apply one Gauss-Seidel sweep to the increments of all four fields."""
    faces = grid.faces
    for position in range(grid.block_count):
        block = grid.block_count - 1 - position if is_backward else position
        su = sv = sk = sw = broadcast(0)
        for row in range(faces.row_starts[block], faces.row_starts[block + 1]):
            du, dv, dk, dw = gather4(state.increment, faces.neighbour, row)
            weight = load(state.coupling, row)
            su, sv, sk, sw = su + weight * du, sv + weight * dv, sk + weight * dk, sw + weight * dw
        base = 4 * block
        du = load(state.residual, base) + su * load(state.diagonal, base)
        dv = load(state.residual, base + 1) + sv * load(state.diagonal, base)
        dk = load(state.residual, base + 2) + sk * load(state.diagonal, base + 1)
        dw = load(state.residual, base + 3) + sw * load(state.diagonal, base + 2)
        store4(state.increment, block, (du, dv, dk, dw))


@jit_kernel
def add_divergence(grid: Grid, state: State) -> None:
    """Add the net inflow of the velocity increments to the pressure equation's right-hand side."""
    faces, workspace = grid.faces, grid.factor.workspace
    for block in range(grid.block_count):
        du, dv, _, _ = load4(state.increment, block)
        outflow = broadcast(0)
        for row in range(faces.row_starts[block], faces.row_starts[block + 1]):
            prefetch(faces.area, 2 * row)
            duj, dvj, _, _ = gather4(state.increment, faces.neighbour, row)
            ax, ay = load(faces.area, 2 * row), load(faces.area, 2 * row + 1)
            outflow += (du + duj) * ax + (dv + dvj) * ay
        store(workspace, block, load(workspace, block) - 0.5 * outflow)


@jit_kernel
def project_velocity(grid: Grid, parameters: Parameters, state: State) -> None:
    """Apply the increments and the pressure correction that removes their divergence."""
    faces, factor, rate = grid.faces, grid.factor, 1.5 / parameters.time_step
    weights = faces.reconstruction_weights
    for cell in range(grid.block_count * WIDTH):
        state.potential[cell, 0] = factor.workspace[factor.solution_index[cell]]
    for block in range(grid.block_count):
        potential = load4(state.potential, block)[0]
        gx = gy = broadcast(0)
        for row in range(faces.row_starts[block], faces.row_starts[block + 1]):
            prefetch(weights, 2 * row)
            prefetch(faces.neighbour, row)
            difference = gather4(state.potential, faces.neighbour, row)[0] - potential
            gx += difference * load(weights, 2 * row)
            gy += difference * load(weights, 2 * row + 1)
        p, px, py, eddy = load4(state.pressure, block)
        store4(state.pressure, block, (p + rate * potential, px + rate * gx, py + rate * gy, eddy))
        u, v, k, omega = load4(state.flow, block)
        du, dv, dk, dw = load4(state.increment, block)
        k, omega = max(k + dk, 0.2 * k), max(omega + dw, 0.2 * omega)
        store4(state.flow, block, (u + du - gx, v + dv - gy, k, omega))


@jit_kernel
def integrate_loads(
    grid: Grid, parameters: Parameters, state: State, loads: FloatArray, step: int
) -> None:
    """Store the force and torque on the walls that move with the first wall in `loads[step]`."""
    walls = grid.walls
    force_x = force_y = torque = 0.0
    for face in range(len(walls.cell)):
        cell, angular_velocity = walls.cell[face], parameters.wall_angular_velocity[face]
        x, y = walls.midpoint[face, 0], walls.midpoint[face, 1]
        slip_u = state.flow[cell, 0] + angular_velocity * walls.centre[face, 1]
        slip_v = state.flow[cell, 1] - angular_velocity * walls.centre[face, 0]
        p = state.pressure[cell, 0]
        fx = p * walls.area[face, 0] + state.wall_drag[cell] * slip_u
        fy = p * walls.area[face, 1] + state.wall_drag[cell] * slip_v
        if angular_velocity == parameters.wall_angular_velocity[0]:
            force_x, force_y, torque = force_x + fx, force_y + fy, torque + x * fy - y * fx
    loads[step, 0], loads[step, 1], loads[step, 2] = force_x, force_y, torque
