"""The aerodynamic charts of a rotor's report, and the comparison of two rotors' curves."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes

from shapeopt.errors import RunError
from shapeopt.geometry.shape import Shape
from shapeopt.problems.rotor.alignment import detect_symmetry_order
from shapeopt.problems.rotor.diagnostics import Curve, RotorDiagnostics
from shapeopt.problems.rotor.flow_picture import draw_flow, get_field_columns, render_flow_frames
from shapeopt.problems.rotor.turbine.starting import STATIC_CT_MARGIN
from shapeopt.report.figures import ACCENT_COLOUR, BASELINE_COLOUR, BEST_COLOUR, add_legend_above
from shapeopt.report.sections import Animation, Block, Chart, TextList, build_rows
from shapeopt_surrogates.flow import VALIDATED_TSR, FlowEvaluator, compute_vorticity_frames

COLOURS = {"baseline": BASELINE_COLOUR, "best": BEST_COLOUR}
MIN_CP_LOSS, MIN_STATIC_CT_LOSS = 0.005, 0.02
"""Smaller differences from the baseline are within the noise of a solve."""
FRAME_COUNT, FRAME_DURATION_MS = 18, 80

type Diagnostics = Mapping[str, RotorDiagnostics]
"""By label: `best`, and `baseline` if the run has one."""


def list_aerodynamic_losses(diagnostics: Diagnostics) -> list[str]:
    """Return sentences on the tip-speed ratios and the starting where the baseline is better."""
    if "baseline" not in diagnostics:
        return []
    best, baseline, sentences = diagnostics["best"], diagnostics["baseline"], []
    baseline_cp = dict(baseline.power)
    points = [(tsr, cp, baseline_cp[tsr]) for tsr, cp in best.power if tsr in baseline_cp]
    for is_loss, group in groupby(points, lambda p: p[2] > 0 and p[2] - p[1] > MIN_CP_LOSS):
        if is_loss:
            losses = list(group)
            tsr, cp, reference = max(losses, key=lambda point: point[2] - point[1])
            comparison = f"Cp {cp:.3f} against {reference:.3f}"
            if len(losses) == 1:
                sentences.append(f"At TSR {tsr:g}: {comparison}.")
            else:
                span = f"From TSR {losses[0][0]:g} to {losses[-1][0]:g}"
                sentences.append(f"{span}; most at {tsr:g}, with {comparison}.")
    if best.static_torque and baseline.static_torque:
        ct, reference = (min(y for _, y in each.static_torque) for each in (best, baseline))
        if reference - ct > MIN_STATIC_CT_LOSS:
            sentences.append(f"In starting: minimum static Ct {ct:.2f} against {reference:.2f}.")
    return sentences


def build_power_chart(diagnostics: Diagnostics, method: str) -> Chart:
    """Return Cp against tip-speed ratio. Every quoted value is that of a solve."""
    curves = {label: each.power for label, each in diagnostics.items()}
    peaks = {label: max(curve, key=lambda p: p[1]) for label, curve in curves.items() if curve}
    sentences = [
        f"The {'best design' if label == 'best' else label}'s highest solved Cp is {cp:.3f}, "
        f"at TSR {tsr:g}."
        for label, (tsr, cp) in peaks.items()
    ]
    if len(peaks) == 2 and peaks["baseline"][1] > 0:
        gain = peaks["best"][1] / peaks["baseline"][1] - 1
        sentences.append(f"From peak to peak the gain is {gain:+.0%}.")
    caption = " ".join([*sentences, f"Above TSR {VALIDATED_TSR[1]:g}, 2D overpredicts.", method])
    chart = _build_curve_chart("power", "Power curves", caption, curves, "tip-speed ratio", "Cp")

    def draw_power(axes: Axes) -> None:
        axes.axvspan(*VALIDATED_TSR, color="0.94", label="validated range")
        chart.draw(axes)

    return replace(chart, draw=draw_power)


def build_running_torque_chart(diagnostics: Diagnostics, tsr: float) -> Chart:
    """Return one stage's Ct against azimuth at the design tip-speed ratio."""
    curves = {label: each.running_torque for label, each in diagnostics.items()}
    caption = f"One stage at TSR {tsr:g}, by degrees of rotation from the drawing."
    return _build_torque_chart("running-torque", "Running torque", caption, curves, "-")


def build_static_torque_chart(diagnostics: Diagnostics, subject: str) -> Chart:
    """Return the parked rotor's Ct against azimuth, with the margin that starting needs."""
    curves = {label: each.static_torque for label, each in diagnostics.items()}
    caption = (
        f"{subject} 2D overpredicts static Ct by about {STATIC_CT_MARGIN:g}, so starting is "
        "assured only above the dashed line."
    )
    chart = _build_torque_chart("starting-torque", "Starting torque", caption, curves, "o-")

    def draw_static_torque(axes: Axes) -> None:
        axes.axhline(STATIC_CT_MARGIN, color=ACCENT_COLOUR, linestyle="--", label="2D margin")
        chart.draw(axes)

    return replace(chart, draw=draw_static_torque)


def build_forming_chart(diagnostics: Diagnostics, method: str) -> Chart:
    """Return Cp of randomly deformed copies against the size of the deformation."""
    curves = {k: [(100 * e, cp) for e, cp in each.forming] for k, each in diagnostics.items()}
    caption = f"Each dot is a copy whose blades are deformed by smooth random waves. {method}"
    x_label = "root-mean-square error (% of diameter)"
    title = "Sensitivity to forming error"
    return _build_curve_chart("forming", title, caption, curves, x_label, "Cp", "o")


def build_flow_figures(
    rotor: Shape, solver: FlowEvaluator, fidelity: str, is_mirrored: bool
) -> list[Block]:
    """Solve the flow, and return its animation over one period of the rotor, and a snapshot."""
    degrees = 360 / detect_symmetry_order(rotor)
    try:
        fields = compute_vorticity_frames(rotor, solver, fidelity, FRAME_COUNT, degrees)
    except RunError as error:
        return [TextList("The flow", [f"It could not be solved: {error}"])]
    animation = Animation(
        name="flow-animation",
        title="The flow",
        caption=f"Vorticity at TSR {solver.tsr:g}, with the stream from the left. "
        "Red rotates counter-clockwise, and blue clockwise.",
        frames=render_flow_frames(fields, rotor, degrees, is_mirrored),
        durations_ms=[FRAME_DURATION_MS] * FRAME_COUNT,
    )
    snapshot = Chart(
        name="flow",
        title="The flow at the drawn position",
        caption=f"Solved with flow at {fidelity}.",
        draw=lambda axes: draw_flow(axes, fields[0], rotor, is_mirrored),
        rows=build_rows(get_field_columns(fields[0], rotor, is_mirrored)),
    )
    return [animation, snapshot]


def _build_torque_chart(
    name: str, title: str, caption: str, curves: Mapping[str, Curve], style: str
) -> Chart:
    labels = ("angle (degrees)", "torque coefficient")
    chart = _build_curve_chart(name, title, caption, curves, *labels, style)

    def draw_torque(axes: Axes) -> None:
        axes.axhline(0, color="black", linewidth=0.6)
        axes.locator_params(axis="x", steps=[3, 4.5, 9])
        chart.draw(axes)

    return replace(chart, draw=draw_torque)


def _build_curve_chart(
    name: str,
    title: str,
    caption: str,
    curves: Mapping[str, Curve],
    x_label: str,
    y_label: str,
    style: str = "o-",
) -> Chart:
    def draw_curves(axes: Axes) -> None:
        for label, curve in curves.items():
            axes.plot(*np.reshape(curve, (-1, 2)).T, style, color=COLOURS[label], label=label, ms=5)
        axes.set(xlabel=x_label, ylabel=y_label)
        add_legend_above(axes)

    rows = [{"rotor": k, x_label: x, y_label: y} for k, curve in curves.items() for x, y in curve]
    return Chart(name=name, title=title, caption=caption, draw=draw_curves, rows=rows)
