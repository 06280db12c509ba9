"""The key figures and sections that a site adds to a rotor's report."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from shapeopt.problems.rotor.turbine import energy
from shapeopt.problems.rotor.turbine.characteristics import TorqueCharacteristic
from shapeopt.problems.rotor.turbine.curves import build_generator_charts
from shapeopt.problems.rotor.turbine.metrics import ANNUAL_ENERGY, MASS_METRICS, RUNAWAY_METRICS
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification
from shapeopt.problems.rotor.turbine.summary import (
    LOADS_DISCLAIMER,
    build_load_rows,
    format_loss_sources,
    format_shaft,
)
from shapeopt.report.charts import list_compared_designs
from shapeopt.report.figures import BASELINE_COLOUR, BEST_COLOUR, add_legend_above
from shapeopt.report.metrics import format_metric_heading, format_number
from shapeopt.report.sections import Block, Chart, KeyFigure, ReportSection, Table, build_rows
from shapeopt.study.outcome import Outcome

type Characteristics = Mapping[str, TorqueCharacteristic]
"""By label: `best`, and `baseline` if the run has one."""

HIGH_SPEED_INDEX = 4
"""The charted speed at which the first screen gives a second power: about twice the mean."""


def build_key_figures(
    outcome: Outcome, characteristics: Characteristics, specification: TurbineSpecification
) -> list[KeyFigure]:
    """Return energy, power, rpm and start-up speed, each with the baseline's value."""
    metrics = {label: design.metrics for label, _, design in list_compared_designs(outcome)}

    def build_figure(label: str, texts: Mapping[str, str]) -> KeyFigure:
        detail = f"baseline {texts['baseline']}" if "baseline" in texts else ""
        return KeyFigure(label, texts["best"], detail)

    net_label = "After end and generator losses" if specification.efficiency else "After end losses"
    figures = [
        build_figure(label, {k: f"{format_number(m[name], 3)} kWh" for k, m in metrics.items()})
        for name, label in (
            (ANNUAL_ENERGY, "Shaft energy a year, 2D"),
            ("net_energy_kwh", net_label),
        )
        if all(name in each for each in metrics.values())
    ]
    for speed in (
        specification.wind.mean_speed,
        energy.list_chart_speeds(specification)[HIGH_SPEED_INDEX],
    ):
        texts = {}
        for label, characteristic in characteristics.items():
            point = energy.find_operating_points(characteristic, specification, np.array([speed]))
            texts[label] = f"{format_number(point.power[0], 3)} W, {point.rpm[0]:.0f} rpm"
        figures.append(build_figure(f"Shaft power at {speed:.3g} m/s", texts))
    if "starting_ct" in metrics["best"]:
        texts = {
            label: f"{each['start_speed']:.1f} m/s" if "start_speed" in each else "not assured"
            for label, each in metrics.items()
        }
        if metrics["best"].get("start_speed") == 0:
            texts = {k: "yes" if "start_speed" in m else "not assured" for k, m in metrics.items()}
        figures.append(build_figure("Starts from any angle", texts))
    return figures


def build_energy_section(
    outcome: Outcome, characteristics: Characteristics, specification: TurbineSpecification
) -> ReportSection:
    """Return the energy by wind speed, the operating points and the curves for a generator."""
    assert outcome.best
    best = characteristics["best"]
    load = (
        "The load follows the given torque curve."
        if specification.torque_curve
        else "No torque curve is given, so an ideal load holds the best mean tip-speed ratio."
    )
    points = energy.find_operating_points(
        best, specification, energy.list_chart_speeds(specification)
    )
    columns = (points.speeds, points.tsr, points.rpm, points.torque, points.power)
    caption = "Means in the site's gusts, at the shaft, in 2D."
    if effects := [
        f"{factor - 1:+.1%} at {speed:.3g} m/s"
        for speed, factor in zip(best.speeds, best.reynolds_factors, strict=True)
        if factor != 1
    ]:
        caption += (
            f" Against {specification.wind.design_speed:.3g} m/s, the Reynolds number changes the "
            f"torque coefficient by {' and '.join(effects)}."
        )
    table = Table(
        title="Operating points",
        header=["Wind (m/s)", "TSR", "Speed (rpm)", "Torque (N m)", "Power (W)"],
        rows=[[format_number(value, 3) for value in row] for row in np.transpose(columns)],
        caption=caption,
    )
    return ReportSection(
        title="Energy and generator",
        text=f"{load} {format_loss_sources(outcome.best.metrics, specification)}",
        blocks=[
            _build_energy_chart(characteristics, specification),
            table,
            *build_generator_charts(best, specification),
        ],
    )


def build_loads_section(outcome: Outcome, specification: TurbineSpecification) -> ReportSection:
    """Return the load cases at the survival speed, with mass, inertia and runaway."""
    assert outcome.best
    headings, rows = build_load_rows(outcome.best.metrics)
    caption = (
        "Parked: at the worst angle. Running: at the best tip-speed ratio. Runaway: without load "
        f"or brake. {format_shaft(specification.shaft_diameter)}"
    )
    blocks: list[Block] = []
    if rows:
        texts = [[c if isinstance(c, str) else format_number(c, 3) for c in row] for row in rows]
        title = f"The best design at {specification.survival_speed:g} m/s"
        blocks.append(Table(title=title, header=["", *headings], rows=texts, caption=caption))
    designs = list_compared_designs(outcome)[::-1]
    mass_rows = [
        [
            format_metric_heading(outcome, metric.name),
            *(
                format_number(d.metrics[metric.name], 3) if metric.name in d.metrics else None
                for *_, d in designs
            ),
        ]
        for metric in (*MASS_METRICS, *RUNAWAY_METRICS)
        if metric.name in outcome.best.metrics
    ]
    header = ["", *(label.capitalize() for label, *_ in designs)]
    blocks.append(Table(title="Mass and runaway", header=header, rows=mass_rows))
    return ReportSection(title="Loads", text=LOADS_DISCLAIMER, blocks=blocks)


def _build_energy_chart(
    characteristics: Characteristics, specification: TurbineSpecification
) -> Chart:
    speeds, probabilities = np.array(specification.wind.speeds), specification.wind.probabilities
    width = float(energy.list_chart_speeds(specification)[0]) / 2
    is_shown = specification.wind.energy_fractions[::-1].cumsum()[::-1] > 1e-3
    edges = width * np.arange(speeds[is_shown].max() // width + 2)
    energies = {}
    for label, characteristic in characteristics.items():
        power = energy.find_operating_points(characteristic, specification, speeds).power
        cumulative = np.cumsum(power * probabilities) * energy.HOURS_PER_YEAR / 1000
        # Interpolating the cumulative energy avoids aliasing between the two sets of bins.
        upper_speeds = np.append((speeds[:-1] + speeds[1:]) / 2, speeds[-1])
        energies[label] = np.diff(np.interp(edges, upper_speeds, cumulative, left=0))

    def draw_energy(axes: Axes) -> None:
        for label, values in energies.items():
            is_best = label == "best"
            colour = BEST_COLOUR if is_best else BASELINE_COLOUR
            axes.stairs(values, edges, fill=not is_best, color=colour, label=label, linewidth=2)
        axes.set(xlabel="Wind speed (m/s)", ylabel="Shaft energy a year (kWh)")
        add_legend_above(axes)

    rows = [
        row
        for label, values in energies.items()
        for row in build_rows(
            {"rotor": label, "from_m_s": edges[:-1], "to_m_s": edges[1:], "energy_kwh": values}
        )
    ]
    caption = f"In 2D, in bins of {width:g} m/s."
    title = "Energy by wind speed"
    return Chart(
        name="energy", title=title, caption=caption, draw=draw_energy, rows=rows, height=3.2
    )
