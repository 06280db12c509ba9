"""The named fidelities of the flow solver, and resolutions derived from them."""

from dataclasses import replace

from shapeopt.errors import make_unknown_name_error
from shapeopt_surrogates.flow.resolution import Resolution

LEVELS = {
    "draft": Resolution(
        first_cell=0.0017,
        wall_spacing=0.03,
        max_turning_angle=0.8,
        growth_rate=0.38,
        max_core_cell_size=0.09,
        wake_growth_rate=0.19,
        steps=56,
        warm_up=17.0,
        tolerance=0.015,
        min_windows=4,
        max_windows=16,
        converged_windows=1,
    ),
    "standard": Resolution(
        first_cell=0.0012,
        wall_spacing=0.018,
        max_turning_angle=0.55,
        growth_rate=0.24,
        max_core_cell_size=0.055,
        wake_growth_rate=0.12,
        steps=120,
        warm_up=24.0,
        tolerance=0.005,
        min_windows=6,
        max_windows=36,
        converged_windows=2,
    ),
    "fine": Resolution(
        first_cell=0.001,
        wall_spacing=0.009,
        max_turning_angle=0.33,
        growth_rate=0.16,
        max_core_cell_size=0.028,
        wake_growth_rate=0.075,
        steps=216,
        warm_up=34.0,
        tolerance=0.005,
        min_windows=8,
        max_windows=36,
        converged_windows=2,
    ),
}
SHORT_DRAFT = replace(LEVELS["draft"], max_windows=4)
"""`draft` with the shortest averaging time, for screening parked rotors."""
DIRECTION_TRIAL = replace(SHORT_DRAFT.refined(0.7), steps=36, warm_up=6.0)
"""Enough to tell which direction of rotation gives more torque."""


def get_resolution(fidelity: str | Resolution) -> Resolution:
    """Return the resolution of a named fidelity, or `fidelity` itself if it is a Resolution.

    Raises:
        InputError: The name is unknown.
    """
    if isinstance(fidelity, Resolution):
        return fidelity
    if fidelity not in LEVELS:
        raise make_unknown_name_error("fidelity", fidelity, LEVELS)
    return LEVELS[fidelity]


def build_refinements(fidelity: str | Resolution) -> dict[str, Resolution]:
    """Return the resolutions of a convergence study by label, each refined in one respect."""
    base = get_resolution(fidelity)
    return {
        "cells 1.5 times shorter": base.refined(1.5),
        "first cell half as high": replace(base, first_cell=base.first_cell / 2),
        "time step halved": replace(base, steps=2 * base.steps),
        "domain twice as wide": replace(base, domain=2 * base.domain),
    }
