"""The style of shapeopt's figures, and drawing primitives for shapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from shapeopt.geometry.shape import Shape

BEST_COLOUR, BASELINE_COLOUR, ACCENT_COLOUR = "#0b5394", "#9aa0a6", "#e69138"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A metric name may contain dollar signs.
    "svg.hashsalt": "shapeopt",  # Makes SVG element ids reproducible.
    "pdf.fonttype": 42,  # TrueType: journals reject the default, Type 3.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 11,
}
"""The matplotlib rcParams of every figure."""


def add_legend_above(axes: Axes, column_count: int = 4) -> None:
    """Add a legend above the axes, where it covers no data."""
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=column_count, columnspacing=1)


def fill_shape(
    axes: Axes, shape: Shape, colour: str, label: str | None = None, line_width: float = 0.0
) -> None:
    """Draw a shape as a filled patch.

    Args:
        axes: The axes, whose data coordinates are the shape's units.
        shape: The shape.
        colour: A matplotlib colour.
        label: The legend entry, if any.
        line_width: Outline width in points, which keeps thin sheet visible.
    """
    rings = [Path(np.vstack([ring, ring[:1]]), closed=True) for ring in shape.rings()]
    outline = Path.make_compound_path(*rings)
    axes.add_patch(PathPatch(outline, color=colour, linewidth=line_width, label=label))


def draw_dimension(
    axes: Axes, start: tuple[float, float], end: tuple[float, float], text: str
) -> None:
    """Draw a horizontal or vertical dimension line between two points in data coordinates."""
    arrow = {"arrowstyle": "<->", "color": BEST_COLOUR, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", start, end, arrowprops=arrow)
    x, y = np.mean([start, end], axis=0)
    axes.text(
        x,
        y,
        text,
        color=BEST_COLOUR,
        ha="center",
        va="center",
        rotation=90 * (start[0] == end[0]),
        bbox={"facecolor": "white", "linewidth": 0, "pad": 2},
    )
    axes.update_datalim([start, end])


def compute_common_bounds(shapes: Sequence[Shape]) -> tuple[float, float, float, float]:
    """Return (x0, y0, x1, y1) of the box that contains all `shapes`, in their units."""
    corners = np.array([shape.bounds for shape in shapes])
    (x0, y0), (x1, y1) = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    return x0, y0, x1, y1
