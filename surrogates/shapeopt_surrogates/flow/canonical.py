"""Flows with known solutions, computed with the same mesher and kernels as a rotor."""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy.optimize import brentq

from shapeopt.arrays import ComplexArray
from shapeopt.geometry.shape import Shape
from shapeopt_surrogates.flow.fidelities import LEVELS
from shapeopt_surrogates.flow.meshing import (
    Wall,
    build_rings,
    discretise_wall,
    mesh_body,
    mesh_fluid,
)
from shapeopt_surrogates.flow.meshing.points import to_pairs
from shapeopt_surrogates.flow.resolution import Resolution
from shapeopt_surrogates.flow.solver import Simulation


def compute_couette_error(cell_size: float) -> float:
    """Return the relative torque error in laminar Taylor-Couette flow.

    Args:
        cell_size: Nominal cell length. The rotating inner cylinder has radius 0.25, and the
            stationary outer one 0.5.
    """
    inner, outer, viscosity, angular_velocity = 0.25, 0.5, 0.01, 1.0
    distance = 0.3 * cell_size
    resolution = replace(
        LEVELS["draft"], first_cell=distance, wall_spacing=cell_size, max_core_cell_size=cell_size
    )
    circle: ComplexArray = np.exp(2j * np.pi * np.arange(4000) / 4000)
    outlines = [(inner + distance) * circle, (outer - distance) * circle.conj()]
    wall = discretise_wall([to_pairs(outline) for outline in outlines], resolution)
    mesh = mesh_fluid(wall, [], resolution)
    simulation = Simulation(
        mesh, reynolds=1 / viscosity, angular_velocity=angular_velocity, is_turbulent=False
    )
    simulation.parameters.wall_angular_velocity[np.hypot(*wall.centres.T) > (inner + outer) / 2] = 0
    simulation.velocity = np.zeros(len(mesh.centres), complex)
    torque = simulation.advance_time(round(8 / cell_size), cell_size)[-1, 1].real
    exact = -4 * np.pi * viscosity * angular_velocity * inner**2 * outer**2 / (outer**2 - inner**2)
    return float(torque / exact - 1)


@dataclass(frozen=True)
class CylinderWake:
    """The force coefficients of a circular cylinder, and its Strouhal number (0 if steady)."""

    drag: float
    lift_amplitude: float
    strouhal: float


def solve_cylinder(reynolds: float, angular_velocity: float = 0.0) -> CylinderWake:
    """Solve laminar flow past a stationary cylinder, on a mesh rotating at `angular_velocity`."""
    resolution = replace(
        LEVELS["standard"],
        first_cell=0.008,
        wall_spacing=0.035,
        max_core_cell_size=0.04,
        wake_growth_rate=0.08,
    )
    mesh, time_step = mesh_body(shapely.Point(0, 0).buffer(0.5, 256), resolution), 0.04
    simulation = Simulation(
        mesh, reynolds=reynolds, angular_velocity=angular_velocity, is_turbulent=False
    )
    simulation.parameters.wall_angular_velocity[:] = 0
    # An asymmetric perturbation triggers the vortex shedding.
    simulation.velocity = 1 + 0.5j * np.exp(-(np.abs(simulation.positions - 1.5) ** 2))
    force = 2 * simulation.advance_time(3500, time_step)[-1000:, 0]
    lift = force.imag - force.imag.mean()
    if np.ptp(lift) < 0.02:
        return CylinderWake(float(force.real.mean()), 0.0, 0.0)
    crossings = np.nonzero((lift[:-1] < 0) & (lift[1:] >= 0))[0]
    times = time_step * (crossings + lift[crossings] / (lift[crossings] - lift[crossings + 1]))
    drag = force.real[crossings[0] : crossings[-1]].mean()
    return CylinderWake(float(drag), np.ptp(lift) / 2, 1 / np.diff(times).mean())


def compute_freestream_error(resolution: Resolution) -> float:
    """Return the maximum velocity error in a uniform stream after two revolutions of the mesh."""
    no_points = np.zeros((0, 2))
    no_wall = Wall(
        centres=no_points,
        normals=no_points,
        successor=np.zeros(0, np.int64),
        vertices=no_points,
        clearance=np.zeros(0),
        distance=resolution.first_cell,
    )
    mesh = mesh_fluid(no_wall, build_rings(resolution), resolution)
    simulation = Simulation(mesh, reynolds=4.3e5, angular_velocity=1.8)
    step_count = resolution.steps
    simulation.advance_time(2 * step_count, 2 * np.pi / 1.8 / step_count)
    return float(np.abs(simulation.velocity - 1).max())


def build_naca_section(thickness: float = 0.12, incidence_degrees: float = 0.0) -> Shape:
    """Return a symmetric four-digit NACA section of unit chord, with its standard blunt edge.

    Args:
        thickness: Maximum thickness over the chord.
        incidence_degrees: Angle of attack to a stream along +x, about the mid-chord at the origin.
    """
    x = (1 - np.cos(np.linspace(0, np.pi, 200))) / 2
    y = 5 * thickness * (0.2969 * np.sqrt(x) - np.polyval([0.1015, -0.2843, 0.3516, 0.126, 0], x))
    outline = np.r_[(x + 1j * y)[::-1], (x - 1j * y)[1:]] - 0.5
    return Shape.of(shapely.Polygon(to_pairs(outline))).rotated(-incidence_degrees)


def build_flat_plate() -> Shape:
    """Return a plate of unit length and negligible thickness, aligned with the stream."""
    return Shape.of(shapely.box(-0.5, -5e-5, 0.5, 5e-5))


def compute_schoenherr_friction(reynolds: float) -> float:
    """Return the Karman-Schoenherr mean skin friction coefficient of one side of a flat plate."""
    return float(brentq(lambda cf: 0.242 / np.sqrt(cf) - np.log10(reynolds * cf), 1e-4, 0.1))
