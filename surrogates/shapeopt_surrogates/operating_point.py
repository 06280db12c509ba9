"""A rotor's size and free stream, which convert its coefficients to watts, torque and rpm.

D is the swept diameter and R = D / 2. TSR = omega R / U, Ct = torque / (0.5 rho U^2 D R) per unit
height, and Cp = TSR Ct.
"""

import math
from dataclasses import dataclass

from shapeopt.errors import InputError

DEFAULT_TSR = 0.9
DEFAULT_SPEED, DEFAULT_REYNOLDS = 7.0, 4.3e5
"""Those of Sandia's tests: Sheldahl, Blackwell and Feltz 1978, J. Energy 2(3):160."""


@dataclass(frozen=True)
class Fluid:
    """A fluid's density in kg/m^3 and kinematic viscosity in m^2/s."""

    density: float
    viscosity: float


FLUIDS = {"air": Fluid(1.204, 1.516e-5), "water": Fluid(998.2, 1.004e-6)}
"""Air and fresh water at 20 degrees Celsius and one atmosphere."""


@dataclass(frozen=True)
class OperatingPoint:
    """A rotor in a steady, uniform stream.

    Attributes:
        speed: Free-stream speed in m/s.
        diameter: Swept diameter in m.
        fluid: A key of `FLUIDS`.
        height: Blade height in m.
        density: In kg/m^3, if it is not the fluid's standard density. The dynamic viscosity stays.

    Raises:
        InputError: If `fluid` is unknown, or a dimension is not finite and positive.
    """

    speed: float
    diameter: float
    fluid: str = "air"
    height: float = 1.0
    density: float | None = None

    def __post_init__(self) -> None:
        if self.fluid not in FLUIDS:
            raise InputError(f"unknown `fluid` {self.fluid!r}: choose {' or '.join(FLUIDS)}")
        for name in ("speed", "diameter", "height"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"`{name}` must be above zero, not {getattr(self, name):g}")

    @property
    def reynolds(self) -> float:
        """The Reynolds number U D / nu."""
        fluid = FLUIDS[self.fluid]
        density_ratio = (self.density or fluid.density) / fluid.density
        return self.speed * self.diameter / fluid.viscosity * density_ratio

    @property
    def reference_force(self) -> float:
        """The force 0.5 rho U^2 D H in N, which a force coefficient of 1 stands for."""
        density = self.density or FLUIDS[self.fluid].density
        return 0.5 * density * self.speed**2 * self.diameter * self.height

    def compute_power(self, cp: float) -> float:
        """Return the shaft power in W, without end losses or bearing friction."""
        return cp * self.reference_force * self.speed

    def compute_torque(self, ct: float) -> float:
        """Return the shaft torque in N m."""
        return ct * self.reference_force * self.diameter / 2

    def compute_rpm(self, tsr: float) -> float:
        """Return the rotor speed in revolutions per minute."""
        return 60 * tsr * self.speed / (math.pi * self.diameter)
