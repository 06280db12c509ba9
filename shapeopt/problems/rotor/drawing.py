"""The dimensioned drawing of a rotor that opens its report."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Rectangle

from shapeopt.geometry.shape import Shape
from shapeopt.report.figures import (
    ACCENT_COLOUR,
    BASELINE_COLOUR,
    BEST_COLOUR,
    draw_dimension,
    fill_shape,
)
from shapeopt.report.metrics import format_number
from shapeopt.report.sections import Chart


def build_rotor_drawing(
    rotor: Shape,
    baseline: Shape | None,
    *,
    is_mirrored: bool,
    stream: str,
    height: float | None,
    stage_count: int,
) -> Chart:
    """Return the plan with flow and rotation arrows, and the elevation if the height is known.

    Args:
        rotor: The counter-clockwise section on its axis, in metres.
        baseline: The baseline in the same frame, which is drawn behind it.
        is_mirrored: Draw the mirror images, which rotate clockwise.
        stream: The label of the flow arrows.
        height: Blade height in metres.
        stage_count: Number of stages in the elevation.
    """
    diameter, sign = 2 * rotor.swept_radius, -1 if is_mirrored else 1

    def draw_plan(axes: Axes) -> None:
        layers = ((baseline, BASELINE_COLOUR, "baseline", 0.8), (rotor, BEST_COLOUR, "best", 2.0))
        for shape, colour, label, line_width in layers:
            if shape:
                shape = (shape.mirrored() if is_mirrored else shape).scaled(1 / diameter)
                fill_shape(axes, shape, colour, label, line_width)
        axes.add_patch(Circle((0, 0), 0.5, fill=False, linestyle=":", color="0.4"))
        arrow = {"arrowstyle": "-|>", "color": ACCENT_COLOUR, "linewidth": 2, "mutation_scale": 16}
        for y in (-0.25, 0, 0.25):
            axes.annotate("", (-0.58, y), (-0.86, y), arrowprops=arrow)
        axes.text(-0.73, 0.33, stream, ha="center")
        arc = 0.58 * np.exp(1j * np.radians(90 + sign * np.linspace(-28, 28, 20)))
        axes.plot(arc.real[:-1], arc.imag[:-1], color=ACCENT_COLOUR, linewidth=2)
        tip, tail = ((point.real, point.imag) for point in (arc[-1], arc[-4]))
        axes.annotate("", tip, tail, arrowprops=arrow | {"shrinkA": 0, "shrinkB": 0})
        axes.text(0, 0.63, "clockwise" if is_mirrored else "counter-clockwise", ha="center")
        draw_dimension(axes, (-0.5, -0.6), (0.5, -0.6), _format_millimetres(diameter))
        if height:
            _draw_elevation(axes, height, diameter, stage_count)
        axes.set(xlim=(-0.9, 1.6 if height else 0.9), ylim=(-0.68, 0.74), aspect=1)
        axes.set_axis_off()
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 0), borderpad=0, handlelength=1, fontsize=9
        )

    caption = (
        "Seen from above, and from the side at a smaller scale." if height else "Seen from above."
    )
    return Chart(name="rotor", title="The rotor", caption=caption, draw=draw_plan, height=3.7)


def _draw_elevation(axes: Axes, height: float, diameter: float, stage_count: int) -> None:
    width = min(0.6, 1.0 * diameter / height)
    drawn_height, centre = width * height / diameter, 1.05
    levels = np.linspace(-drawn_height / 2, drawn_height / 2, stage_count + 1)
    corner = (centre - width / 2, levels[0])
    axes.add_patch(
        Rectangle(corner, width, drawn_height, color=BEST_COLOUR, alpha=0.2, linewidth=0)
    )
    axes.hlines(levels, centre - 0.55 * width, centre + 0.55 * width, BEST_COLOUR, linewidth=2)
    axes.vlines(centre, levels[0] - 0.12, levels[-1] + 0.06, "0.3", linewidth=2)
    x = centre + 0.55 * width + 0.1
    draw_dimension(axes, (x, levels[0]), (x, levels[-1]), _format_millimetres(height))


def _format_millimetres(metres: float) -> str:
    return f"{format_number(1000 * metres)} mm"
