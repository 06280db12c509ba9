"""Self-starting, from the parked rotor's torque at every angle."""

import math

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.problems.rotor.turbine.characteristics import ParkedCharacteristic
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification

STATIC_CT_MARGIN = 0.2
"""The mean amount by which 2D static Ct exceeds Sandia's wind tunnel (docs/validation.md)."""


def combine_stage_torques(
    parked: ParkedCharacteristic, specification: TurbineSpecification
) -> tuple[FloatArray, FloatArray]:
    """Return (angles in degrees, static Ct) of the whole rotor: the mean over its stages.

    The angles include every corner of the piecewise linear sum, so its minimum is among them.
    """
    offsets = np.array(specification.list_stage_angles(parked.symmetry_order))
    angles = np.unique(((parked.angles[:, None] - offsets) % parked.period).round(9))
    stage_ct = np.interp(angles[:, None] + offsets, parked.angles, parked.ct, period=parked.period)
    return angles, stage_ct.mean(axis=1)


def compute_required_ct(specification: TurbineSpecification, speed: float) -> float:
    """Return the static Ct that overcomes cogging and the load at rest, at `speed` m/s."""
    load_at_rest = specification.torque_curve[0][1] if specification.torque_curve else 0.0
    reference_torque = specification.get_operating_point(speed).compute_torque(1.0)
    return (specification.cogging_torque + load_at_rest) / reference_torque


def compute_start_speed(starting_ct: float, specification: TurbineSpecification) -> float | None:
    """Return the speed in m/s above which the rotor starts from any angle, or None if none does.

    Args:
        starting_ct: The minimum static Ct over all angles, less `STATIC_CT_MARGIN`.
        specification: The rotor's size, fluid and load.
    """
    if starting_ct <= 0:
        return None
    return math.sqrt(compute_required_ct(specification, 1.0) / starting_ct)
