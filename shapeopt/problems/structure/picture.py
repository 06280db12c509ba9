"""Plots of a part's stress field."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation

from shapeopt.geometry.shape import Shape
from shapeopt_surrogates.stress.solution import StressSolution

LEVEL_COUNT = 16
SUBTRIANGLES = np.array([(0, 3, 5), (3, 1, 4), (5, 4, 2), (3, 4, 5)])  # Of a six-node triangle.
SUPPORT_COLOUR, LOAD_COLOUR = "#000000", "#d81b60"
ARROW_LENGTH = 0.14  # Fraction of the part's extent.
PANEL_INCHES = 5.5


def draw_stress_field(
    axes: Axes,
    solution: StressSolution,
    case: int,
    max_stress: float | None = None,
    outline: Shape | None = None,
) -> None:
    """Draw the von Mises stress of one load case, with its supports, loads and peak.

    Args:
        axes: The axes to draw on.
        solution: The solved part.
        case: The index of the load case.
        max_stress: The top of the colour scale in MPa; by default the case's peak.
        outline: A shape to draw as a dashed outline, such as the baseline.
    """
    shape, evaluator, name = solution.shape, solution.evaluator, solution.case_names[case]
    max_stress = max_stress or float(solution.sampled_von_mises[case].max())
    levels = np.asarray(MaxNLocator(LEVEL_COUNT).tick_values(0, max_stress))
    triangles = solution.part.elements[:, SUBTRIANGLES].reshape(-1, 3)
    x, y = solution.part.nodes.T
    values = solution.nodal_von_mises[case].clip(0, levels[-1])
    contours = axes.tricontourf(
        Triangulation(x, y, triangles), values, levels=levels, cmap=colormaps["viridis"]
    )
    contours.set_rasterized(True)
    colour_axes = axes.inset_axes((1.03, 0, 0.04, 1))
    axes.figure.colorbar(contours, cax=colour_axes, label="von Mises stress (MPa)")
    for ring in outline.rings() if outline else []:
        axes.fill(*ring.T, fill=False, edgecolor="grey", linestyle="--", linewidth=0.7)
    loads = [load for load in evaluator.loads if load.case in (None, name)]
    styles = [(s.layer, f"{s.layer}: {s.kind}", SUPPORT_COLOUR) for s in evaluator.supports]
    styles += [(load.layer, f"{load.layer}: load", LOAD_COLOUR) for load in loads]
    for layer, label, colour in dict.fromkeys(styles):
        lines = [shapely.get_coordinates(m.line) for m in shape.marks if m.layer == layer]
        points = np.vstack([np.vstack([line, (np.nan, np.nan)]) for line in lines])
        axes.plot(*points.T, color=colour, linewidth=1.8, label=_escape_text(label))
    for load in loads:
        if force := load.force or load.bearing:
            lines = [mark.line for mark in shape.marks if mark.layer == load.layer]
            x, y = shapely.multilinestrings(lines).centroid.coords[0]
            dx, dy = ARROW_LENGTH * shape.extent * np.array(force) / np.hypot(*force)
            axes.arrow(x, y, dx, dy, width=0.005 * shape.extent, color=LOAD_COLOUR, zorder=3)
    axes.plot(*solution.peak_points[case], "o", color="red", fillstyle="none", ms=10, label="peak")
    axes.set(aspect="equal", xlabel=f"x ({shape.units})", ylabel=f"y ({shape.units})")
    axes.use_sticky_edges = False
    axes.margins(0.04)
    axes.grid(False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize="small", frameon=False)


def write_stress_picture(solutions: Sequence[tuple[str, StressSolution]], path: Path) -> None:
    """Write one row of plots for each named solution, with one plot for each load case."""
    row_count, column_count = len(solutions), len(solutions[0][1].case_names)
    size = (1.15 * PANEL_INCHES * column_count, PANEL_INCHES * row_count)
    figure = Figure(figsize=size, layout="compressed")
    grid = figure.subplots(row_count, column_count, squeeze=False)
    for row, (name, solution) in zip(grid, solutions, strict=True):
        for case, axes in enumerate(row):
            draw_stress_field(axes, solution, case)
            label = f"{name}, {solution.case_names[case]}" if column_count > 1 else name
            peak = solution.sampled_von_mises[case].max()
            axes.set_title(_escape_text(f"{label}: peak {peak:.4g} MPa"), pad=24)
    figure.savefig(path, dpi=150, bbox_inches="tight")


def _escape_text(text: str) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return text.replace("$", r"\$")
