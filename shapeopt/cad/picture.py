"""Plots what was read from a file, or why the file was refused."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as PlotPath

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.drawing import Drawing, DrawingError
from shapeopt.cad.summary import summarise_shape
from shapeopt.files import write_atomically
from shapeopt.units import UNSPECIFIED

MATERIAL_COLOUR, OUTLINE_COLOUR, ERROR_COLOUR = "#a9bfd4", "#30475e", "#ff0000"
LINE_COLOURS = ("C1", "C2", "C4", "C5", "C6", "C8", "C9", "C0")
MAX_LEGEND_ENTRIES = 12
DOTS_PER_INCH = 130


def write_drawing_picture(drawing: Drawing, path: Path) -> None:
    """Plot the material, the marked edges and the ignored curves on axes of equal scale."""
    shape = drawing.shape
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    rings = (PlotPath(np.vstack([ring, ring[:1]]), closed=True) for ring in shape.rings())
    outline = PlotPath.make_compound_path(*rings)
    axes.add_artist(
        PathPatch(outline, facecolor=MATERIAL_COLOUR, edgecolor=OUTLINE_COLOUR, linewidth=0.8)
    )
    axes.update_datalim(np.reshape(shape.bounds, (2, 2)))
    _plot_layers(axes, ((m.layer, shapely.get_coordinates(m.line)) for m in shape.marks), 2.5)
    if drawing.ignored:
        lines = [shapely.get_coordinates(line) for line in drawing.ignored]
        axes.add_collection(
            LineCollection(lines, color=ERROR_COLOUR, linestyle=":", label="ignored")
        )
    unit = "" if shape.units == UNSPECIFIED else f" ({shape.units})"
    axes.set(title=summarise_shape(shape), xlabel=f"x{unit}", ylabel=f"y{unit}")
    _save_figure(figure, axes, path)


def write_refusal_picture(error: DrawingError, message: str, path: Path) -> None:
    """Plot the curves of a refused file, with the cause circled and the candidates numbered.

    Args:
        error: The refusal.
        message: Its text, as the user sees it.
        path: The picture file.
    """
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes = figure.subplots()
    curves = [c for c in error.curves if (np.abs(c.points) < limits.MAX_COORDINATE).all()]
    _plot_layers(axes, ((curve.layer, curve.points) for curve in curves), 1.0)
    if len(error.locations):
        x, y = np.array(error.locations).T
        axes.plot(x, y, "o", color=ERROR_COLOUR, fillstyle="none", ms=16, mew=2, label="cause")
    for index, candidate in enumerate(error.candidates):
        x0, y0, x1, y1 = shapely.total_bounds(candidate.geometries)
        margin = 0.012 * (1 + index % 3) * max(x1 - x0, y1 - y0)
        x, y = shapely.box(x0 - margin, y0 - margin, x1 + margin, y1 + margin).exterior.xy
        axes.plot(x, y, "--", color=ERROR_COLOUR, linewidth=0.8)
        style = {"boxstyle": "round", "facecolor": "white", "edgecolor": ERROR_COLOUR}
        axes.text(
            x[index % 4], y[index % 4], f"part {index + 1}", ha="center", va="center", bbox=style
        )
        if not curves:
            lines = [shapely.get_coordinates(geometry) for geometry in candidate.geometries]
            axes.add_collection(LineCollection(lines, color=OUTLINE_COLOUR, linewidth=1))
    title = "\n".join(textwrap.wrap(f"Refused: {message}", 105, max_lines=8))
    axes.set_title(title, loc="left", fontsize=9, parse_math=False)
    axes.set(xlabel="x", ylabel="y")
    if not axes.has_data():
        axes.set_axis_off()
    _save_figure(figure, axes, path)


def _plot_layers(axes: Axes, curves: Iterable[tuple[str, FloatArray]], width: float) -> None:
    layers: dict[str, list[FloatArray]] = {}
    for layer, points in curves:
        layers.setdefault(layer, []).append(points)
    for index, (layer, lines) in enumerate(layers.items()):
        colour = LINE_COLOURS[index % len(LINE_COLOURS)] if layer else OUTLINE_COLOUR
        is_listed = layer and index < MAX_LEGEND_ENTRIES
        label = f"layer {layer}".replace("$", r"\$") if is_listed else None
        axes.add_collection(LineCollection(lines, color=colour, linewidth=width, label=label))


def _save_figure(figure: Figure, axes: Axes, path: Path) -> None:
    labels: Sequence[str] = axes.get_legend_handles_labels()[1]
    if labels:
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
    axes.set_aspect("equal", "datalim")
    axes.autoscale_view()
    axes.grid(alpha=0.3)
    with write_atomically(path) as partial_path:
        figure.savefig(partial_path, dpi=DOTS_PER_INCH)
