"""A rotor's aerodynamic coefficients against tip-speed ratio, azimuth and Reynolds number."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from shapeopt.arrays import ComplexArray, FloatArray

AZIMUTHS = np.arange(0.0, 360.0, 5.0)
"""The angles in degrees on which force coefficients are resampled."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TorqueCharacteristic:
    """The mean torque coefficient Ct of the running rotor in a steady stream.

    Attributes:
        tsr: (n,) solved tip-speed ratios, rising; n is at least 2.
        ct: (n,) Ct at the design speed's Reynolds number.
        speeds: (m,) stream speeds in m/s at which the Reynolds number's effect was solved.
        reynolds_factors: (m,) Ct at those speeds over Ct at the design speed.
    """

    tsr: FloatArray
    ct: FloatArray
    speeds: FloatArray
    reynolds_factors: FloatArray

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, FloatArray]) -> Self:
        """Restore what `to_arrays` stored in a Result."""
        return cls(
            **{field.name: np.asarray(arrays[f"sweep_{field.name}"]) for field in fields(cls)}
        )

    def to_arrays(self) -> dict[str, FloatArray]:
        """Return the fields under the keys that they have in a Result."""
        return {f"sweep_{field.name}": getattr(self, field.name) for field in fields(self)}

    def interpolate_ct(self, tsr: FloatArray) -> FloatArray:
        """Return Ct, linear between the solves, constant below them, and not rising above them."""
        slope = min((self.ct[-1] - self.ct[-2]) / (self.tsr[-1] - self.tsr[-2]), 0.0)
        excess = np.maximum(tsr - self.tsr[-1], 0)
        return np.asarray(np.interp(tsr, self.tsr, self.ct) + slope * excess)

    def interpolate_reynolds_factor(self, speeds: FloatArray) -> FloatArray:
        """Return the factor on Ct at `speeds` in m/s: linear in log(Re), and constant outside."""
        return np.asarray(np.interp(np.log(speeds), np.log(self.speeds), self.reynolds_factors))

    def find_runaway_tsr(self) -> float | None:
        """Return the highest TSR with zero torque, or None if Ct ends positive and not falling."""
        positive = np.flatnonzero(self.ct > 0)
        if not len(positive):
            return 0.0
        index = min(int(positive[-1]), len(self.ct) - 2)
        (tsr, next_tsr), (ct, next_ct) = self.tsr[index : index + 2], self.ct[index : index + 2]
        return float(tsr + (next_tsr - tsr) * ct / (ct - next_ct)) if next_ct < ct else None


@dataclass(frozen=True, kw_only=True, eq=False)
class ParkedCharacteristic:
    """Coefficients of one parked stage, over one period of the section's symmetry.

    Attributes:
        symmetry_order: Order of the section's rotational symmetry.
        angles: (n,) degrees from the drawn position, in the direction of rotation.
        ct: (n,) time-averaged static torque coefficient.
        force: (n,) time-averaged Cd + i Cl.
        peak_force: (n,) `force`, scaled to the largest magnitude that vortex shedding reaches.
    """

    symmetry_order: int
    angles: FloatArray
    ct: FloatArray
    force: ComplexArray
    peak_force: ComplexArray

    @property
    def period(self) -> float:
        """The angle in degrees after which the section repeats."""
        return 360 / self.symmetry_order
