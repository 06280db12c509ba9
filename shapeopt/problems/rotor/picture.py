"""The figure of `evaluate --picture`: each rotor's flow, torque and power curve."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shapeopt.errors import InputError
from shapeopt.problems.rotor.alignment import CLOCKWISE
from shapeopt.problems.rotor.flow_picture import draw_flow
from shapeopt.problems.rotor.tasks import RotorEvaluation
from shapeopt.problems.rotor.turbine.curves import build_generator_charts
from shapeopt.problems.scores import ShapeEvaluation, get_power_curve, group_by_shape
from shapeopt.report.figures import ACCENT_COLOUR, BEST_COLOUR, STYLE, add_legend_above
from shapeopt_surrogates.flow import VALIDATED_TSR, FlowEvaluator, vorticity_field


def write_picture(evaluations: Sequence[ShapeEvaluation], path: Path) -> None:
    """Write a row of plots per rotor, and a second with a site.

    Its flow is solved again, at its best tip-speed ratio.

    Raises:
        InputError: If no rotor was solved.
    """
    solved = [
        e for e in evaluations if isinstance(e, RotorEvaluation) and e.mounting and e.result.ok
    ]
    groups = list(group_by_shape(solved).values())
    if not groups:
        raise InputError("`picture`: there is no solved rotor to draw")
    widths = [1.5, 1, 1] if any(len(get_power_curve(group)) > 1 for group in groups) else [1.5, 1]
    with matplotlib.rc_context(STYLE):
        row_count = sum(2 if group[0].site else 1 for group in groups)
        figure = Figure((4.2 * sum(widths), 3.9 * row_count), layout="constrained")
        panels = iter(figure.subfigures(row_count, squeeze=False).flat)
        for group in groups:
            row = next(panels).subplots(1, len(widths), width_ratios=widths)
            best = max(group, key=lambda entry: (bool(entry.tsr), entry.result.metrics["cp"]))
            _draw_flow(row[0], best)
            _draw_torque(row[1], [entry for entry in group if entry is best or not entry.tsr])
            for axes in row[2:]:
                _draw_power(axes, group)
            if site := group[0].site:
                charts = build_generator_charts(site.characteristic, site.specification)
                for chart, axes in zip(charts, next(panels).subplots(1, 2), strict=True):
                    chart.draw(axes)
        figure.savefig(path, dpi=110)


def _draw_flow(axes: Axes, entry: RotorEvaluation) -> None:
    assert entry.mounting
    rotor, solver = entry.mounting.rotor, FlowEvaluator(entry.tsr, entry.result.metrics["reynolds"])
    field = vorticity_field(rotor, solver, entry.fidelity)
    draw_flow(axes, field, rotor, is_mirrored=entry.mounting.sense == CLOCKWISE)
    axes.set_title(f"{Path(entry.name).name} at TSR {entry.tsr:g}, in flow", loc="left")


def _draw_torque(axes: Axes, entries: Sequence[RotorEvaluation]) -> None:
    axes.axhline(0, color="black", linewidth=0.6)
    for entry in entries:
        angles, ct = entry.result.arrays["angle"], entry.result.arrays["ct"]
        if entry.tsr:
            axes.plot(angles, ct, color=BEST_COLOUR, label=f"TSR {entry.tsr:g}")
        else:
            axes.plot(angles, ct, "o-", color=ACCENT_COLOUR, label="parked (2D overpredicts)")
    axes.set(xlabel="azimuth from the drawing (degrees)", ylabel="Ct", xticks=range(0, 361, 90))
    add_legend_above(axes, 1)


def _draw_power(axes: Axes, entries: Sequence[RotorEvaluation]) -> None:
    axes.axvspan(*VALIDATED_TSR, color="0.93", label="validated range")
    if curve := get_power_curve(entries):
        axes.plot(*np.transpose(curve), "o-", color=BEST_COLOUR)
        tsr, cp = max(curve, key=lambda point: point[1])
        axes.plot(tsr, cp, "*", color=ACCENT_COLOUR, markersize=13, label=f"best solve {cp:.3f}")
    axes.set(xlabel="tip-speed ratio", ylabel="Cp")
    add_legend_above(axes, 1)
