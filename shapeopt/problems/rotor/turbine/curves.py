"""Charts of torque and power against rpm at several wind speeds, for choosing a generator."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from shapeopt.problems.rotor.turbine import energy
from shapeopt.problems.rotor.turbine.characteristics import TorqueCharacteristic
from shapeopt.problems.rotor.turbine.specification import TurbineSpecification
from shapeopt.report.figures import ACCENT_COLOUR
from shapeopt.report.sections import Chart


def build_generator_charts(
    characteristic: TorqueCharacteristic, specification: TurbineSpecification
) -> list[Chart]:
    """Return the charts of torque and of power against rpm, with the operating points."""
    speeds = energy.list_chart_speeds(specification)
    curves = [energy.compute_rotor_curve(characteristic, specification, speed) for speed in speeds]
    points = energy.find_operating_points(characteristic, specification, speeds)
    load_label = "load" if specification.torque_curve else "ideal load"

    def draw_curves(axes: Axes, column: str, label: str) -> None:
        colours = colormaps["viridis"](np.linspace(0.75, 0, len(speeds)))
        for speed, curve, colour in zip(speeds, curves, colours, strict=True):
            axes.plot(curve["rpm"], curve[column], color=colour, label=f"{speed:g} m/s")
            axes.plot(curve["rpm"], curve[f"mean_{column}"], "--", color=colour, linewidth=0.9)
        rpm = np.linspace(0, curves[-1]["rpm"][-1], 200)
        if specification.torque_curve:
            load = np.interp(rpm, *np.transpose(specification.torque_curve))
        else:
            load = points.torque[-1] * (rpm / (points.rpm[-1] or 1)) ** 2
        is_torque = column == "torque_nm"
        axes.plot(rpm, load if is_torque else load * rpm * math.pi / 30, color=ACCENT_COLOUR)
        values = points.torque if is_torque else points.power
        axes.plot(points.rpm, values, "o", color=ACCENT_COLOUR, label=load_label)
        axes.add_line(Line2D([], [], linestyle="--", color="0.3", linewidth=0.9, label="in gusts"))
        top = 1.08 * max(float(curves[-1][column].max()), 1e-9)
        axes.set(xlabel="Rotor speed (rpm)", ylabel=label, xlim=(0, None), ylim=(0, top))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, columnspacing=1, fontsize=10)

    rows = energy.list_curve_rows(characteristic, specification)
    caption = "In 2D, out to runaway. Solid: steady wind. Dashed: the mean in the site's gusts."
    return [
        Chart(
            name="torque-rpm",
            title="Torque against rotor speed",
            caption=caption,
            draw=lambda axes: draw_curves(axes, "torque_nm", "Shaft torque (N m)"),
            rows=rows,
        ),
        Chart(
            name="power-rpm",
            title="Power against rotor speed",
            caption=caption,
            draw=lambda axes: draw_curves(axes, "power_w", "Shaft power (W)"),
            rows=rows,
        ),
    ]
