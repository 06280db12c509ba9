"""A turbine's assumptions and results in sentences and rows, for the terminal and the report."""

from collections.abc import Mapping

from shapeopt.problems.rotor.turbine.energy import END_LOSS_SOURCE
from shapeopt.problems.rotor.turbine.metrics import BEARINGS, LOAD_CASES
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification

LOADS_DISCLAIMER = (
    "The loads are a first check, not a certification: 2D and quasi-static, with no safety "
    "factor, fatigue or resonance."
)


def format_site(specification: TurbineSpecification) -> str:
    """Describe the site in one sentence."""
    wind = specification.wind
    return (
        f"Site: {specification.fluid} of {specification.fluid_density:.4g} kg/m³ at a mean "
        f"{wind.mean_speed:.3g} m/s ({wind.description}), turbulence intensity "
        f"{specification.turbulence_intensity:.0%}, survival speed "
        f"{specification.survival_speed:g} m/s."
    )


def format_loss_sources(metrics: Mapping[str, float], specification: TurbineSpecification) -> str:
    """Name the source of each loss in `net_energy_kwh`. Empty if there is no such estimate."""
    if "end_loss_factor" not in metrics:
        return ""
    aspect_ratio, efficiency = (
        specification.height / specification.diameter,
        specification.efficiency,
    )
    generator = (
        f"a generator efficiency of {efficiency:.0%} (the given generator.efficiency)"
        if efficiency
        else "no generator loss (generator.efficiency is not given)"
    )
    return (
        f"The estimate after losses has an end-loss factor of {metrics['end_loss_factor']:.2f} at "
        f"height / diameter {aspect_ratio:.3g} ({END_LOSS_SOURCE}), and {generator}."
    )


def format_shaft(diameter: float) -> str:
    """Describe the stress in a shaft of `diameter` metres, or ask for one if that is 0."""
    if not diameter:
        return "The bending stress needs geometry.shaft."
    return (
        f"Stress is peak bending in a solid {1000 * diameter:.4g} mm shaft, with the bearings at "
        "the ends of the blades."
    )


def build_load_rows(metrics: Mapping[str, float]) -> tuple[list[str], list[list[str | float]]]:
    """Return the headings of the value columns, and a row for each load case in `metrics`."""
    columns = {"force_n": "Mean force (N)", "peak_force_n": "Peak force (N)"}
    columns |= {f"stress_{key}_mpa": f"Stress, {text} (MPa)" for key, text in BEARINGS.items()}
    columns = {key: heading for key, heading in columns.items() if f"parked_{key}" in metrics}
    rows: list[list[str | float]] = [
        [label, *(metrics[f"{case}_{key}"] for key in columns)]
        for case, label in LOAD_CASES.items()
    ]
    return list(columns.values()), rows if columns else []
