"""The charts that every report has."""

import numpy as np
from matplotlib.axes import Axes

from shapeopt.report.figures import (
    ACCENT_COLOUR,
    BASELINE_COLOUR,
    BEST_COLOUR,
    add_legend_above,
    compute_common_bounds,
    draw_dimension,
    fill_shape,
)
from shapeopt.report.gallery import list_feasible_rows
from shapeopt.report.metrics import format_metric_heading
from shapeopt.report.sections import Chart, Row, build_rows
from shapeopt.study.outcome import EvaluatedDesign, Outcome
from shapeopt.units import UNSPECIFIED

FIDELITY_COLOURS = ("#a9c6e8", ACCENT_COLOUR, BEST_COLOUR)
MAX_MARKER_COUNT = 4000


def list_compared_designs(outcome: Outcome) -> list[tuple[str, str, EvaluatedDesign]]:
    """Return (label, colour, design) for the baseline and the best design, where they exist."""
    designs = [("baseline", BASELINE_COLOUR, outcome.baseline), ("best", BEST_COLOUR, outcome.best)]
    return [(label, colour, design) for label, colour, design in designs if design]


def build_overlay_chart(outcome: Outcome) -> Chart:
    """Return the best design over the baseline, dimensioned, in the units of the CAD export."""
    layers = [
        (label, colour, design.shape) for label, colour, design in list_compared_designs(outcome)
    ]
    best = layers[-1][2]
    unit_suffix = "" if best.units == UNSPECIFIED else f" {best.units}"

    def draw_overlay(axes: Axes) -> None:
        for label, colour, shape in layers:
            fill_shape(axes, shape, colour, label, line_width=0.5)
        left, bottom, right, top = compute_common_bounds([shape for *_, shape in layers])
        x0, y0, x1, y1 = best.bounds
        offset = 0.06 * max(right - left, top - bottom)
        x, y = right + offset, bottom - offset
        draw_dimension(axes, (x0, y), (x1, y), f"{x1 - x0:.4g}{unit_suffix}")
        draw_dimension(axes, (x, y0), (x, y1), f"{y1 - y0:.4g}{unit_suffix}")
        axis_unit = unit_suffix and f" ({best.units})"
        axes.set(xlabel=f"x{axis_unit}", ylabel=f"y{axis_unit}")
        axes.set_aspect("equal", adjustable="datalim")
        axes.autoscale_view()
        add_legend_above(axes)

    rows = [
        row
        for label, _, shape in layers
        for index, ring in enumerate(shape.rings())
        for row in build_rows({"shape": label, "ring": index, "x": ring[:, 0], "y": ring[:, 1]})
    ]
    title = "The best design over the baseline" if outcome.baseline else "The best design"
    return Chart(name="winner", title=title, draw=draw_overlay, rows=rows, height=5.0)


def build_convergence_chart(outcome: Outcome) -> Chart:
    """Return the first objective of every feasible design, and its running best, by fidelity."""
    objective = outcome.objective_spec.objectives[0]
    sign = 1 if objective.maximize else -1
    series = []
    rows: list[Row] = []
    for index, fidelity in enumerate(outcome.fidelities):
        pairs = sorted(
            (row.design.generation, row.metrics[objective.metric])
            for row in list_feasible_rows(outcome, index)
        )
        if not pairs:
            continue
        generations, scores = np.array(pairs).T
        is_generation_end = np.append(np.diff(generations) > 0, True)
        steps = generations[is_generation_end].astype(int)
        running_best = sign * np.maximum.accumulate(sign * scores)[is_generation_end]
        colour = FIDELITY_COLOURS[max(index - len(outcome.fidelities), -len(FIDELITY_COLOURS))]
        series.append((fidelity, colour, generations, scores, steps, running_best))
        rows += build_rows(
            {"fidelity": fidelity, "generation": steps, f"best {objective.metric}": running_best}
        )

    def draw_convergence(axes: Axes) -> None:
        visible_scores = []
        for fidelity, colour, generations, scores, steps, running_best in series:
            sample = slice(None, None, len(scores) // MAX_MARKER_COUNT + 1)
            axes.plot(generations[sample], scores[sample], ".", c=colour, ms=3, rasterized=True)
            axes.step(steps, running_best, where="post", color=colour, label=fidelity)
            visible_scores += [running_best[-1], sign * np.quantile(sign * scores, 0.05)]
        if baseline := outcome.baseline:
            visible_scores.append(baseline.metrics[objective.metric])
            label = f"baseline ({baseline.fidelity})"
            axes.axhline(visible_scores[-1], color=BASELINE_COLOUR, linestyle="--", label=label)
        if visible_scores and (margin := 0.1 * np.ptp(visible_scores)):
            axes.set_ylim(min(visible_scores) - margin, max(visible_scores) + margin)
        axes.locator_params(axis="x", integer=True)
        axes.set(xlabel="Generation", ylabel=format_metric_heading(outcome, objective.metric))
        add_legend_above(axes)

    return Chart(
        name="convergence",
        title="Convergence",
        caption="Each dot is a feasible design, and each line the best so far at one fidelity.",
        draw=draw_convergence,
        rows=rows,
    )
