"""The flow solves behind a turbine's results: tip-speed ratios, parked angles, Reynolds numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shapeopt.geometry.shape import Shape
from shapeopt.problems.rotor.alignment import detect_symmetry_order
from shapeopt.problems.rotor.turbine.characteristics import (
    ParkedCharacteristic,
    TorqueCharacteristic,
)
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification
from shapeopt.protocols import Result
from shapeopt_surrogates.flow import DIRECTION_TRIAL, REYNOLDS_LIMITS, SHORT_DRAFT, Resolution

SCREENING = "screening"
"""The cheapest fidelity, which solves only what a study's objectives and constraints need."""

POWER_RATIOS = (0.6, 0.8, 0.9, 1.0, 1.1, 1.2)
LOW_RATIOS = (0.2, 0.4)
RUNAWAY_RATIOS = (1.4, 1.7, 2.0, 2.4)
SCREENING_POWER_RATIOS = (0.7, 0.9, 1.1, 1.3)
SCREENING_RUNAWAY_RATIOS = (1.7, 2.1)
SPEED_FACTORS = (0.5, 2.0)
"""Multiples of the design speed at which the Reynolds number's effect is solved."""
PARKED_STEP_DEGREES, SCREENING_PARKED_STEP_DEGREES = 15, 30


@dataclass(frozen=True, kw_only=True)
class SweepPoint:
    """One flow solve.

    Attributes:
        kind: The curve that it belongs to.
        tsr: Tip-speed ratio; 0 for a parked rotor.
        speed: Stream speed in m/s, which sets the Reynolds number.
        resolution: A fidelity of the flow solver.
        angle: Degrees by which a parked rotor is rotated from the drawing.
    """

    kind: Literal["running", "parked", "reynolds"]
    tsr: float
    speed: float
    resolution: str | Resolution
    angle: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """The results of a sweep.

    Attributes:
        symmetry_order: Order of the section's rotational symmetry.
        running: The solves at the design speed, by rising tip-speed ratio.
        torque: Their mean Ct, with the Reynolds number's effect.
        parked: The parked rotor's coefficients, or None if screening left them out.
    """

    symmetry_order: int
    running: Sequence[Result]
    torque: TorqueCharacteristic
    parked: ParkedCharacteristic | None


def plan_sweep(
    section: Shape,
    specification: TurbineSpecification,
    design_tsr: float,
    fidelity: str,
    *,
    includes_parked: bool = True,
    includes_runaway: bool = True,
) -> list[SweepPoint]:
    """List the solves for one rotor.

    The ratios that yield power are solved at `fidelity`, and the others and the parked rotor in
    short `draft` runs. Screening uses fewer points, shorter runs and one Reynolds number.

    Args:
        section: The rotor, on its axis.
        specification: Its size and site.
        design_tsr: A ratio that is always solved, and at which the Reynolds number is varied.
        fidelity: `screening`, or a fidelity of the flow solver.
        includes_parked: Whether to solve the parked rotor.
        includes_runaway: Whether to solve the ratios beyond those that yield power.
    """
    speed, is_screening = specification.wind.design_speed, fidelity == SCREENING
    main: str | Resolution = SHORT_DRAFT if is_screening else fidelity
    auxiliary = DIRECTION_TRIAL if is_screening else SHORT_DRAFT
    ratios: dict[float, str | Resolution] = {}
    if specification.torque_curve or not is_screening:
        ratios |= dict.fromkeys(LOW_RATIOS, auxiliary)
    if specification.torque_curve or includes_runaway:
        runaway_ratios = SCREENING_RUNAWAY_RATIOS if is_screening else RUNAWAY_RATIOS
        ratios |= dict.fromkeys(runaway_ratios, auxiliary)
    power_ratios = SCREENING_POWER_RATIOS if is_screening else POWER_RATIOS
    ratios |= dict.fromkeys([*power_ratios, design_tsr], main)
    points = [
        SweepPoint(kind="running", tsr=tsr, speed=speed, resolution=ratios[tsr])
        for tsr in sorted(ratios)
    ]
    for factor in () if is_screening else SPEED_FACTORS:
        reynolds = specification.get_operating_point(factor * speed).reynolds
        if REYNOLDS_LIMITS[0] <= reynolds <= REYNOLDS_LIMITS[1]:
            points.append(
                SweepPoint(kind="reynolds", tsr=design_tsr, speed=factor * speed, resolution=main)
            )
    if includes_parked:
        period = 360 / detect_symmetry_order(section)
        step = SCREENING_PARKED_STEP_DEGREES if is_screening else PARKED_STEP_DEGREES
        parked = SweepPoint(kind="parked", tsr=0.0, speed=speed, resolution=auxiliary)
        angles = np.linspace(0, period, max(round(period / step), 2), endpoint=False)
        points += [replace(parked, angle=angle) for angle in angles.tolist()]
    return points


def find_sweep_failure(points: Sequence[SweepPoint], results: Sequence[Result]) -> Result | None:
    """Return the first failure, with its point in the message. One past runaway is ignored."""
    is_past_runaway = False
    for point, result in zip(points, results, strict=False):
        if result.ok:
            is_past_runaway = point.tsr >= RUNAWAY_RATIOS[0] and result.metrics["ct"] <= 0
        elif not (is_past_runaway and point.kind == "running"):
            condition = (
                f"at TSR {point.tsr:g}" if point.tsr else f"parked at {point.angle:g} degrees"
            )
            return replace(result, message=f"{condition}: {result.message}")
    return None


def reduce_sweep(section: Shape, points: Sequence[SweepPoint], results: Sequence[Result]) -> Sweep:
    """Arrange the results of `points` into curves. `find_sweep_failure` must have found none."""

    def select_solved(kind: str) -> list[tuple[SweepPoint, Result]]:
        return [(p, r) for p, r in zip(points, results, strict=True) if p.kind == kind and r.ok]

    running = select_solved("running")
    ct_by_tsr = {point.tsr: result.metrics["ct"] for point, result in running}
    factors = {running[0][0].speed: 1.0}
    for point, result in select_solved("reynolds"):
        # A ratio of torques near zero would be noise.
        if min(ct_by_tsr[point.tsr], result.metrics["ct"]) > 0.05:
            factors[point.speed] = result.metrics["ct"] / ct_by_tsr[point.tsr]
    torque = TorqueCharacteristic(
        tsr=np.array(list(ct_by_tsr)),
        ct=np.array(list(ct_by_tsr.values())),
        speeds=np.array(sorted(factors)),
        reynolds_factors=np.array([factors[speed] for speed in sorted(factors)]),
    )
    symmetry_order, parked = detect_symmetry_order(section), None
    if solved := select_solved("parked"):
        ct, cd, cl, force_max = (
            np.array([result.metrics[name] for _, result in solved])
            for name in ("ct", "cd", "cl", "force_max")
        )
        force = cd + 1j * cl
        parked = ParkedCharacteristic(
            symmetry_order=symmetry_order,
            angles=np.array([point.angle for point, _ in solved]),
            ct=ct,
            force=force,
            peak_force=force_max * np.exp(1j * np.angle(force)),
        )
    return Sweep(
        symmetry_order=symmetry_order,
        running=[result for _, result in running],
        torque=torque,
        parked=parked,
    )
