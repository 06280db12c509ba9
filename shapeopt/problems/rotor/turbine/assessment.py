"""A turbine's metrics and warnings, computed from the results of its sweep."""

import math
from collections.abc import Iterator

import numpy as np

from shapeopt.geometry.shape import Shape
from shapeopt.problems.rotor.turbine import energy, loads, starting
from shapeopt.problems.rotor.turbine.metrics import ANNUAL_ENERGY, BEARINGS, TURBINE_METRICS
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification
from shapeopt.problems.rotor.turbine.sweep import Sweep
from shapeopt.protocols import Result, ResultWarning
from shapeopt_surrogates.flow import VALIDATED_TSR

# A load is mismatched where the tip-speed ratio over the ideal one leaves this range.
STALL_RATIO, OVERSPEED_RATIO = 0.5, 1.4
MIN_WARNING_FRACTION = 0.1
"""A mismatch is reported if it affects this fraction of the wind's energy."""


def assess_turbine(
    section: Shape, sweep: Sweep, specification: TurbineSpecification, *, has_runaway: bool = True
) -> Result:
    """Compute energy, starting, mass and loads.

    Args:
        section: The rotor on its axis, at any scale.
        sweep: Its coefficients. Without parked solves, starting and loads are left out.
        specification: Its size, construction, site and load.
        has_runaway: Whether the sweep extends towards runaway. If not, loads are left out.

    Returns:
        The applicable `TURBINE_METRICS`, warnings, and the arrays from which a report draws curves.
    """
    mass = loads.compute_mass_properties(section, specification)
    speeds, torque = np.array(specification.wind.speeds), sweep.torque
    points = energy.find_operating_points(torque, specification, speeds)
    ideal = energy.find_operating_points(torque, specification, speeds, is_ideal=True)
    metrics = _compute_energy_metrics(sweep, points, specification, mass.blade_count)
    metrics |= {"mass_kg": mass.mass, "inertia_kg_m2": mass.inertia}
    arrays, warnings = torque.to_arrays(), list[ResultWarning]()
    if specification.torque_curve:
        metrics["ideal_energy_kwh"] = energy.compute_annual_energy(ideal, specification)
        warnings += _check_load_matching(points, ideal, specification)
    if metrics["operating_tsr"] > VALIDATED_TSR[1]:
        message = (
            f"the rotor runs at TSR {metrics['operating_tsr']:.2f}, above the validated "
            f"{VALIDATED_TSR[1]:g}, where 2D overpredicts power"
        )
        warnings.append(ResultWarning("outside_validated_range", message))
    if "end_loss_factor" not in metrics:
        message = (
            f"there is no estimate after losses: height / diameter is "
            f"{specification.height / specification.diameter:.2g}, and the end-loss data begin at "
            f"{energy.ASPECT_RATIOS[0]:g}"
        )
        warnings.append(ResultWarning("no_end_loss_data", message))
    if sweep.parked:
        angles, ct = starting.combine_stage_torques(sweep.parked, specification)
        arrays |= {"static_angle": angles, "static_ct": ct}
        starting_ct = float(ct.min()) - starting.STATIC_CT_MARGIN
        metrics |= {"static_ct_min": float(ct.min()), "starting_ct": starting_ct}
        if (start_speed := starting.compute_start_speed(starting_ct, specification)) is None:
            message = (
                f"starting is not assured: static Ct is {ct.min():.2f} at "
                f"{angles[ct.argmin()]:.0f} degrees, and 2D overpredicts it by about "
                f"{starting.STATIC_CT_MARGIN:g}. A further stage at an angle evens it out"
            )
            warnings.append(ResultWarning("start_not_assured", message))
        else:
            metrics["start_speed"] = start_speed
    runaway_tsr = torque.find_runaway_tsr()
    if has_runaway and runaway_tsr is not None:
        rpm = specification.get_operating_point(specification.survival_speed).compute_rpm(
            runaway_tsr
        )
        metrics |= {"runaway_tsr": runaway_tsr, "runaway_rpm": rpm}
        metrics["centrifugal_force_n"] = mass.blade_moment * (rpm * math.pi / 30) ** 2
        if sweep.parked:
            metrics |= _compute_load_metrics(sweep, specification, float(ideal.tsr[0]), runaway_tsr)
    if has_runaway and torque.ct[-1] > 0:
        consequence = "is extrapolated" if runaway_tsr else "and the loads are left out"
        message = f"torque is still positive at TSR {torque.tsr[-1]:g}, so runaway {consequence}"
        warnings.append(ResultWarning("runaway_not_reached", message))
    ordered = {m.name: metrics[m.name] for m in TURBINE_METRICS if m.name in metrics}
    return Result("ok", ordered, arrays, warnings=tuple(warnings))


def _compute_energy_metrics(
    sweep: Sweep,
    points: energy.OperatingPoints,
    specification: TurbineSpecification,
    blade_count: int,
) -> dict[str, float]:
    wind, torque = specification.wind, sweep.torque
    annual_energy = energy.compute_annual_energy(points, specification)
    ct_error = np.interp(points.tsr, torque.tsr, [r.metrics["ct_error"] for r in sweep.running])
    torque_error = ct_error * energy.compute_reference_torque(specification, points.speeds)
    power_error = (torque_error * points.rpm * math.pi / 30) @ wind.probabilities
    at_mean = energy.find_operating_points(torque, specification, np.array([wind.mean_speed]))
    metrics = {
        ANNUAL_ENERGY: annual_energy,
        f"{ANNUAL_ENERGY}_error": float(power_error) * energy.HOURS_PER_YEAR / 1000,
        "operating_tsr": round(float(points.tsr @ wind.energy_fractions), 6),
        "mean_speed_power_w": float(at_mean.power[0]),
        "mean_speed_rpm": float(at_mean.rpm[0]),
    }
    aspect_ratio = specification.height / specification.diameter
    if factor := energy.compute_end_loss_factor(aspect_ratio, blade_count):
        metrics["end_loss_factor"] = factor
        metrics["net_energy_kwh"] = annual_energy * factor * (specification.efficiency or 1.0)
    return metrics


def _check_load_matching(
    points: energy.OperatingPoints,
    ideal: energy.OperatingPoints,
    specification: TurbineSpecification,
) -> Iterator[ResultWarning]:
    first_rpm, last_rpm = specification.torque_curve[0][0], specification.torque_curve[-1][0]
    conditions = {
        "generator_stall": (
            points.tsr < STALL_RATIO * ideal.tsr,
            "the load stalls the rotor: its torque is too high",
        ),
        "generator_overspeed": (
            points.tsr > OVERSPEED_RATIO * ideal.tsr,
            "the rotor runs near runaway: the load's torque is too low",
        ),
        "torque_curve_extrapolated": (
            (points.rpm < first_rpm) | (points.rpm > last_rpm),
            f"the torque curve covers only {first_rpm:g} to {last_rpm:g} rpm, and its end values "
            "are held",
        ),
    }
    for code, (is_affected, text) in conditions.items():
        fraction = specification.wind.energy_fractions[is_affected].sum()
        if fraction >= MIN_WARNING_FRACTION:
            speeds = points.speeds[is_affected]
            yield ResultWarning(
                code,
                f"{text} at speeds between {speeds.min():.1f} and {speeds.max():.1f} m/s, which "
                f"carry {fraction:.0%} of the site's energy",
            )


def _compute_load_metrics(
    sweep: Sweep, specification: TurbineSpecification, running_tsr: float, runaway_tsr: float
) -> dict[str, float]:
    """Return the loads at the survival speed: parked, at the best TSR, and at runaway."""
    assert sweep.parked
    parked, order, ratios = sweep.parked, sweep.symmetry_order, sweep.torque.tsr
    parked_mean, parked_peak = (
        loads.compute_shaft_load(parked.angles, force, order, specification, period=parked.period)
        for force in (parked.force, parked.peak_force)
    )
    # Each case as (mean force, peak force, moment on one bearing, moment on two bearings).
    cases = {"parked": (parked_mean.force, *parked_peak)}
    point, running_loads = specification.get_operating_point(specification.survival_speed), []
    for result in sweep.running:
        force = result.arrays["cd"] + 1j * result.arrays["cl"]
        peak = loads.compute_shaft_load(result.arrays["angle"], force, order, specification)
        running_loads.append((abs(force.mean()) * point.reference_force, *peak))
    for case, tsr in (("running", running_tsr), ("runaway", runaway_tsr)):
        mean, peak_force, one, two = (
            np.interp(tsr, ratios, v) for v in np.transpose(running_loads)
        )
        cases[case] = (mean, peak_force, one, two)
    metrics: dict[str, float] = {}
    for case, values in cases.items():
        metrics |= {f"{case}_force_n": values[0], f"{case}_peak_force_n": values[1]}
    moments = {case: values[2:] for case, values in cases.items()}
    moments["shaft"] = tuple(np.max(list(moments.values()), axis=0))
    metrics["bending_moment_nm"] = moments["shaft"][0]
    if diameter := specification.shaft_diameter:
        for case, pair in moments.items():
            for key, moment in zip(BEARINGS, pair, strict=True):
                metrics[f"{case}_stress_{key}_mpa"] = loads.compute_bending_stress(moment, diameter)
    return metrics
