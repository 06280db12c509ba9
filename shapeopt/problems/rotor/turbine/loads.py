"""Quasi-static wind loads, shaft bending, mass and centrifugal load: a first check only.

Each stage carries its 2D force, spread evenly over its height. The shaft alone takes the bending,
with its bearings at the ends of the blades. There is no safety factor, fatigue or resonance.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.cad.fabrication.config import DENSITIES, SHAFT_MATERIAL
from shapeopt.cad.sheet_metal import remove_shaft
from shapeopt.geometry.shape import Shape
from shapeopt.problems.rotor.turbine.characteristics import AZIMUTHS
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification

SPAN_POSITIONS = np.linspace(0, 1, 121)
"""Heights, over the rotor's height, at which the moment between two bearings is computed."""


class ShaftLoad(NamedTuple):
    """The maxima over azimuth of one load case.

    Attributes:
        force: Resultant force on the rotor, in N.
        one_bearing_moment: Bending moment at the root of a cantilevered shaft, in N m.
        two_bearing_moment: Largest bending moment of a simply supported shaft, in N m.
    """

    force: float
    one_bearing_moment: float
    two_bearing_moment: float


@dataclass(frozen=True, kw_only=True)
class MassProperties:
    """The rotor's mass distribution.

    Attributes:
        mass: Of the blades, the plates and the shaft between the outer plates, in kg.
        inertia: Their moment of inertia about the axis, in kg m^2.
        blade_moment: Largest product of one stage's blade mass and centroid radius, in kg m.
        blade_count: Number of blades in a stage.
    """

    mass: float
    inertia: float
    blade_moment: float
    blade_count: int


def compute_shaft_load(
    angles: FloatArray,
    coefficients: ComplexArray,
    symmetry_order: int,
    specification: TurbineSpecification,
    *,
    period: float = 360.0,
) -> ShaftLoad:
    """Return the worst force and bending moments over all azimuths, at the survival speed.

    Args:
        angles: (n,) azimuths of one stage, in degrees.
        coefficients: (n,) its Cd + i Cl at those azimuths.
        symmetry_order: Of the section, which sets the default angle between stages.
        specification: The rotor's size, stages and site.
        period: The angle in degrees after which `coefficients` repeat.
    """
    offsets = np.array(specification.list_stage_angles(symmetry_order))
    azimuths = np.append(AZIMUTHS, angles)[:, None] + offsets
    point = specification.get_operating_point(specification.survival_speed)
    stage_count, height = len(offsets), specification.height
    forces = np.interp(azimuths, angles, coefficients, period=period)
    forces = forces * point.reference_force / stage_count
    # Influence lines of a unit force spread over each stage, in fractions of the height.
    bottoms = np.arange(stage_count)[:, None] / stage_count
    centres, z = bottoms + 0.5 / stage_count, SPAN_POSITIONS
    loaded = np.clip(z - bottoms, 0, 1 / stage_count)
    span_moments = (1 - centres) * z - stage_count * loaded * (z - bottoms - loaded / 2)
    return ShaftLoad(
        force=float(np.abs(forces.sum(axis=1)).max()),
        one_bearing_moment=float(np.abs(forces @ centres).max()) * height,
        two_bearing_moment=float(np.abs(forces @ span_moments).max()) * height,
    )


def compute_bending_stress(moment: float, shaft_diameter: float) -> float:
    """Return the stress in MPa of a solid round shaft, for `moment` in N m and a diameter in m."""
    return 32 * moment / (math.pi * shaft_diameter**3) / 1e6


def compute_mass_properties(section: Shape, specification: TurbineSpecification) -> MassProperties:
    """Return the mass properties of the rotor with this section, scaled to its real diameter."""
    section = section.scaled(specification.diameter / 2 / section.swept_radius)
    blades = remove_shaft(section, specification.shaft_diameter)
    density, height = specification.material_density, specification.height
    polar_moment = 0.0
    for ring in blades.rings():
        first, second = ring, np.roll(ring, -1, axis=0)
        cross = first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]
        polar_moment += float(cross @ (first**2 + first * second + second**2).sum(axis=1)) / 12
    thickness = specification.plate_thickness or 2 * blades.area / blades.polygons.length
    plate_length = 2 * specification.stage_count * thickness
    shaft_radius, plate_radius = specification.shaft_diameter / 2, specification.plate_diameter / 2
    plate_mass = density * math.pi * (plate_radius**2 - shaft_radius**2) * plate_length
    shaft_mass = DENSITIES[SHAFT_MATERIAL] * math.pi * shaft_radius**2 * (height + plate_length)
    regions = shapely.get_parts(blades.polygons)
    centroid_radii = np.hypot(*shapely.get_coordinates(shapely.centroid(regions)).T)
    first_moment = float((shapely.area(regions) * centroid_radii).max())
    return MassProperties(
        mass=density * blades.area * height + plate_mass + shaft_mass,
        inertia=density * polar_moment * height
        + plate_mass * (plate_radius**2 + shaft_radius**2) / 2
        + shaft_mass * shaft_radius**2 / 2,
        blade_moment=density * first_moment * height / specification.stage_count,
        blade_count=len(regions),
    )
