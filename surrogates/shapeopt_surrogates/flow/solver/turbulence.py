"""The k-omega SST model (Menter, Kuntz and Langtry 2003), with Spalding's (1961) wall function."""

from functools import cache

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt_surrogates.flow.solver.grid import Grid
from shapeopt_surrogates.flow.solver.simd import (
    Vector,
    broadcast,
    gather4,
    jit_inline,
    jit_kernel,
    load,
    load4,
    prefetch,
    select_positive,
    sqrt,
    store,
    store4,
)
from shapeopt_surrogates.flow.solver.state import Parameters, State

BETA_STAR, A1, PRODUCTION_LIMIT = 0.09, 0.31, 10.0
# Each pair holds the inner (k-omega) and the outer (k-epsilon) value.
BETA, GAMMA = (0.075, 0.0828), (5 / 9, 0.44)
SIGMA_K, SIGMA_OMEGA = (0.85, 1.0), (0.5, 0.856)
KAPPA, LOG_LAW_E = 0.41, 9.8
FRICTION_TABLE_SIZE = 2048
FRICTION_TABLE_SCALE = 4.0


@cache
def build_friction_table() -> FloatArray:
    """Return wall stress over its laminar value, at sqrt(u y / nu) = i / FRICTION_TABLE_SCALE."""
    u_plus = np.linspace(1e-6, 32, 2000)
    x = KAPPA * u_plus
    y_plus = u_plus + (np.expm1(x) - x - x**2 / 2 - x**3 / 6) / LOG_LAW_E
    abscissae = np.arange(FRICTION_TABLE_SIZE) / FRICTION_TABLE_SCALE
    return np.interp(abscissae, np.sqrt(u_plus * y_plus), y_plus / u_plus)


@jit_inline
def interpolate_constant(f1: Vector, pair: tuple[float, float]) -> Vector:
    """Return the blend of an inner and an outer model constant by the SST function `f1`."""
    return pair[1] + f1 * (pair[0] - pair[1])


@jit_inline
def _compute_tanh(x: Vector) -> Vector:
    """Return a Pade approximant of tanh, accurate to 0.001 for x >= 0."""
    x = min(x, 3.6)
    squared = x * x
    return min(x * (945 + squared * (105 + squared)) / (945 + squared * (420 + 15 * squared)), 1)


@jit_kernel
def apply_wall_function(grid: Grid, parameters: Parameters, state: State) -> None:
    """Set the shear force, the production of k and the value of omega in the wall cells."""
    walls, viscosity, y = grid.walls, parameters.viscosity, grid.walls.distance
    viscous_omega = 6 * viscosity / (BETA[0] * y * y)
    log_omega = 1 / (BETA_STAR**0.25 * KAPPA * y)
    table = parameters.friction_table
    for face in range(len(walls.cell)):
        cell, angular_velocity = walls.cell[face], parameters.wall_angular_velocity[face]
        u = state.flow[cell, 0] + angular_velocity * walls.foot[face, 1]
        v = state.flow[cell, 1] - angular_velocity * walls.foot[face, 0]
        speed, k = np.sqrt(u * u + v * v), state.flow[cell, 2]
        friction = viscosity / y
        if parameters.is_turbulent:
            index = FRICTION_TABLE_SCALE * np.sqrt(speed * (y / viscosity))
            index = index if index < FRICTION_TABLE_SIZE - 2 else FRICTION_TABLE_SIZE - 2.0
            low, high = table[int(index)], table[int(index) + 1]
            friction *= low + (index - int(index)) * (high - low)
        drag = friction * walls.length[face]
        state.wall_drag[cell] = drag
        state.wall_force_x[cell], state.wall_force_y[cell] = -drag * u, -drag * v
        state.wall_production[cell] = friction * speed * np.sqrt(BETA_STAR * k) * log_omega
        state.wall_omega[cell] = np.sqrt(viscous_omega**2 + k * log_omega**2)


@jit_kernel
def compute_sources(grid: Grid, parameters: Parameters, state: State) -> None:
    """Compute the gradients, the eddy viscosity and the cell-local terms of each equation."""
    faces, viscosity, rate = grid.faces, parameters.viscosity, 1.5 / parameters.time_step
    turbulence_switch = 1.0 if parameters.is_turbulent else 0.0
    weights = faces.gradient_weights
    for block in range(grid.block_count):
        u, v, k, omega = load4(state.flow, block)
        ux = uy = vx = vy = kx = ky = wx = wy = broadcast(0)
        for row in range(faces.row_starts[block], faces.row_starts[block + 1]):
            prefetch(weights, 2 * row)
            uj, vj, kj, wj = gather4(state.flow, faces.neighbour, row)
            x, y = load(weights, 2 * row), load(weights, 2 * row + 1)
            ux, uy = ux + x * (uj - u), uy + y * (uj - u)
            vx, vy = vx + x * (vj - v), vy + y * (vj - v)
            kx, ky = kx + x * (kj - k), ky + y * (kj - k)
            wx, wy = wx + x * (wj - omega), wy + y * (wj - omega)
        store4(state.gradient, block, (ux, uy, vx, vy))

        time_scale, inverse_distance = 1 / omega, 1 / load(grid.wall_distance, block)
        cross_diffusion = 2 * SIGMA_OMEGA[1] * (kx * wx + ky * wy) * time_scale
        length_ratio = sqrt(k) * time_scale * inverse_distance * (1 / BETA_STAR)
        viscous_ratio = 500 * viscosity * time_scale * inverse_distance * inverse_distance
        diffusion_ratio = 4 * SIGMA_OMEGA[1] * k * inverse_distance * inverse_distance
        diffusion_ratio = diffusion_ratio / max(cross_diffusion, 1e-10)
        arg1 = min(max(length_ratio, viscous_ratio), diffusion_ratio)
        arg2 = max(2 * length_ratio, viscous_ratio)
        f1, f2 = _compute_tanh((arg1 * arg1) * (arg1 * arg1)), _compute_tanh(arg2 * arg2)
        strain_squared = 2 * (ux * ux + vy * vy) + (uy + vx) * (uy + vx)
        limited_omega = max(omega, f2 * sqrt(strain_squared) * (1 / A1))
        eddy_viscosity = k / limited_omega * turbulence_switch
        p, px, py, _ = load4(state.pressure, block)
        store4(state.pressure, block, (p, px, py, eddy_viscosity))

        production = select_positive(
            load(state.wall_omega, block),
            load(state.wall_production, block),
            eddy_viscosity * strain_squared,
        )
        max_rate = PRODUCTION_LIMIT * BETA_STAR * omega
        decay_rate = interpolate_constant(f1, BETA) * omega
        cross_diffusion = (1 - f1) * cross_diffusion
        k_source = min(production, max_rate * k) - BETA_STAR * omega * k
        omega_source = (
            interpolate_constant(f1, GAMMA) * min(strain_squared, max_rate * limited_omega)
            + cross_diffusion
            - decay_rate * omega
        )

        volume, base = load(grid.volume, block), 4 * block
        history, residual, diagonal = state.history, state.residual, state.diagonal
        force_x, force_y = load(state.wall_force_x, block), load(state.wall_force_y, block)
        store(residual, base, volume * (load(history, base) - rate * u - px) + force_x)
        store(residual, base + 1, volume * (load(history, base + 1) - rate * v - py) + force_y)
        store(residual, base + 2, volume * (load(history, base + 2) - rate * k + k_source))
        store(residual, base + 3, volume * (load(history, base + 3) - rate * omega + omega_source))
        store(diagonal, base, volume * rate + load(state.wall_drag, block))
        store(diagonal, base + 1, volume * (rate + BETA_STAR * omega))
        omega_rate = rate + 2 * decay_rate - min(cross_diffusion, 0) * time_scale
        store(diagonal, base + 2, volume * omega_rate)
        store(diagonal, base + 3, f1)
