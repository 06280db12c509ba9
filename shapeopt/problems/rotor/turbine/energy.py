"""Annual energy, and the operating points of a rotor under its load.

Two time scales set the tip-speed ratio that a rotor sees. Over minutes, its speed settles where its
mean torque equals the load's. Over seconds, its inertia holds that speed while gusts move the
tip-speed ratio, so a narrow peak in Cp yields less than a broad one.
"""

import math
from dataclasses import dataclass

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.problems.rotor.turbine.characteristics import TorqueCharacteristic
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification
from shapeopt.report.sections import Row, build_rows
from shapeopt_surrogates.flow import VALIDATED_TSR

HOURS_PER_YEAR = 8760
TSR_STEP = 0.005
GUST_DEVIATIONS = np.linspace(-3, 3, 61)
"""Quadrature nodes of the normal distribution of gusts, in standard deviations."""
MIN_GUST_RATIO = 0.1
POINTS_PER_CURVE = 41
SPEED_COUNT = 6
ROUND_STEPS = (0.1, 0.2, 0.25, 0.5, 1, 2, 2.5, 4, 5, 10)
"""Candidate spacings of the charted speeds, in m/s."""

# Cp against height / diameter of rotors with 2, 4 and 6 blades, from 3D URANS: Marinic-Kragic and
# others, SSRN 3899284, figure 18. They are simulated, not measured.
END_LOSS_SOURCE = "3D simulations by Marinic-Kragic and others, SSRN 3899284, figure 18"
ASPECT_RATIOS = (0.75, 1.125, 1.5, 2.25, 3.0, 4.0)
CP_BY_BLADE_COUNT = {
    2: (0.214, 0.233, 0.240, 0.243, 0.246, 0.244),
    4: (0.265, 0.293, 0.317, 0.332, 0.332, 0.333),
    6: (0.262, 0.298, 0.320, 0.336, 0.335, 0.338),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class OperatingPoints:
    """The mean state of the loaded rotor at n wind speeds. Every field has the shape (n,).

    Attributes:
        speeds: In m/s.
        tsr: Tip-speed ratio; 0 where the load holds the rotor still.
        rpm: Rotor speed.
        torque: Shaft torque in N m.
        power: Shaft power in W.
    """

    speeds: FloatArray
    tsr: FloatArray
    rpm: FloatArray
    torque: FloatArray
    power: FloatArray


def compute_gust_averaged_ct(
    characteristic: TorqueCharacteristic, tsr: FloatArray, turbulence_intensity: float
) -> FloatArray:
    """Return the mean Ct at constant rotor speed in normally distributed gusts.

    `tsr` times the result is the mean of Cp weighted by the wind's power. Gusts therefore add no
    energy beyond that of the speed distribution, and a constant Cp is unchanged.
    """
    ratios = np.maximum(1 + turbulence_intensity * GUST_DEVIATIONS, MIN_GUST_RATIO)
    weights = np.exp(-(GUST_DEVIATIONS**2) / 2)
    ct = characteristic.interpolate_ct(tsr[:, None] / ratios)
    return np.asarray(ct @ (weights * ratios**2) / (weights @ ratios**3))


def compute_reference_torque(specification: TurbineSpecification, speeds: FloatArray) -> FloatArray:
    """Return the torque in N m that Ct = 1 stands for, at `speeds` in m/s."""
    return specification.get_operating_point(1.0).compute_torque(1.0) * speeds**2


def find_operating_points(
    characteristic: TorqueCharacteristic,
    specification: TurbineSpecification,
    speeds: FloatArray,
    *,
    is_ideal: bool = False,
) -> OperatingPoints:
    """Find where the rotor runs at each wind speed.

    With a torque curve, this is the first balance of torques that the rotor reaches from rest. The
    curve is linear between its points, and constant beyond its ends.

    Args:
        characteristic: The rotor's Ct.
        specification: Its size, site and load.
        speeds: (n,) wind speeds in m/s.
        is_ideal: Ignore the torque curve. A controller then holds the tip-speed ratio with the
            highest mean power, up to the validated limit, as it does without a curve.
    """
    max_tsr = max(characteristic.tsr[-1], characteristic.find_runaway_tsr() or 0.0)
    grid = np.arange(0, max_tsr + TSR_STEP, TSR_STEP)
    ct = compute_gust_averaged_ct(characteristic, grid, specification.turbulence_intensity)
    scale = compute_reference_torque(specification, speeds)
    scale = scale * characteristic.interpolate_reynolds_factor(speeds)
    rpm_per_tsr = specification.get_operating_point(1.0).compute_rpm(1.0) * speeds
    if is_ideal or not specification.torque_curve:
        # Above the validated range 2D overpredicts power, which a search would exploit.
        is_validated = grid < VALIDATED_TSR[1] + TSR_STEP / 2
        tsr = np.full(len(speeds), grid[np.argmax((grid * ct)[is_validated])])
        torque = scale * np.interp(tsr, grid, ct)
    else:
        curve_rpm, curve_torque = np.transpose(specification.torque_curve)
        surplus = np.outer(scale, ct) - np.interp(
            np.outer(rpm_per_tsr, grid), curve_rpm, curve_torque
        )
        tsr = np.array([_find_first_root(grid, row) for row in surplus])
        torque = np.where(tsr > 0, np.interp(tsr * rpm_per_tsr, curve_rpm, curve_torque), 0.0)
    rpm = tsr * rpm_per_tsr
    return OperatingPoints(
        speeds=speeds, tsr=tsr, rpm=rpm, torque=torque, power=torque * rpm * np.pi / 30
    )


def compute_annual_energy(points: OperatingPoints, specification: TurbineSpecification) -> float:
    """Return the shaft energy in kWh per year, from `points` at the wind distribution's speeds."""
    return float(points.power @ specification.wind.probabilities) * HOURS_PER_YEAR / 1000


def compute_end_loss_factor(aspect_ratio: float, blade_count: int) -> float | None:
    """Return Cp at a height-to-diameter ratio over Cp at the ratio 4, from published 3D results.

    The source's difference between 2D and 3D is not applied, because the flow solver's 2D values
    are already close to its 3D values for tall rotors.

    Returns:
        The interpolated factor, at most 1, for the first tabulated rotor with at least
        `blade_count` blades, or the one with six. None below the source's lowest ratio.
    """
    if aspect_ratio < ASPECT_RATIOS[0] - 1e-9:
        return None
    cp = CP_BY_BLADE_COUNT[next((n for n in CP_BY_BLADE_COUNT if n >= blade_count), 6)]
    return min(float(np.interp(aspect_ratio, ASPECT_RATIOS, cp)) / cp[-1], 1.0)


def list_chart_speeds(specification: TurbineSpecification) -> FloatArray:
    """Return round speeds in m/s, from about half the mean to about 2.5 times the mean."""
    target = specification.wind.mean_speed / 2.5
    step = min(ROUND_STEPS, key=lambda candidate: abs(math.log(candidate / target)))
    return np.round(step * np.arange(1.0, SPEED_COUNT + 1), 2)


def compute_rotor_curve(
    characteristic: TorqueCharacteristic, specification: TurbineSpecification, speed: float
) -> dict[str, FloatArray]:
    """Return one wind speed's curve from standstill to runaway, by CSV column heading.

    `torque_nm` and `power_w` are for a steady wind. The `mean_` columns are averaged over the
    site's gusts, and determine the operating points.
    """
    runaway_tsr = characteristic.find_runaway_tsr() or characteristic.tsr[-1]
    tsr, speeds = np.linspace(0, runaway_tsr, POINTS_PER_CURVE), np.array([speed])
    rpm = tsr * specification.get_operating_point(speed).compute_rpm(1.0)
    scale = compute_reference_torque(specification, speeds)
    scale = scale * characteristic.interpolate_reynolds_factor(speeds)
    torque = scale * characteristic.interpolate_ct(tsr)
    intensity = specification.turbulence_intensity
    mean_torque = scale * compute_gust_averaged_ct(characteristic, tsr, intensity)
    return {
        "wind_speed_m_s": np.full_like(tsr, speed),
        "tsr": tsr,
        "rpm": rpm,
        "torque_nm": torque,
        "power_w": torque * rpm * math.pi / 30,
        "mean_torque_nm": mean_torque,
        "mean_power_w": mean_torque * rpm * math.pi / 30,
    }


def list_curve_rows(
    characteristic: TorqueCharacteristic, specification: TurbineSpecification
) -> list[Row]:
    """Return the curves at all charted speeds as CSV rows."""
    return [
        row
        for speed in list_chart_speeds(specification)
        for row in build_rows(compute_rotor_curve(characteristic, specification, speed))
    ]


def _find_first_root(x: FloatArray, y: FloatArray) -> float:
    """Return the lowest x at which the piecewise linear y is not positive, or else the last x."""
    if (y > 0).all():
        return float(x[-1])
    index = int(np.argmax(y <= 0))
    return float(np.interp(0, y[[index, index - 1]], x[[index, index - 1]]) if index else x[0])
