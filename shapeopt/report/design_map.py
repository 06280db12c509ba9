"""An interactive scatter plot of designs: the Pareto front, or else the searched space."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from shapeopt.arrays import FloatArray
from shapeopt.report.figure_files import FigureWriter
from shapeopt.report.figures import BASELINE_COLOUR, BEST_COLOUR, add_legend_above
from shapeopt.report.gallery import Thumbnail, build_thumbnails, list_ranked_designs
from shapeopt.report.metrics import format_metric_heading
from shapeopt.report.sections import Chart, build_rows
from shapeopt.study.journal import Journal
from shapeopt.study.outcome import Outcome

MAX_MARKER_COUNT = 240
GRID_CELLS_PER_SIDE = 40
"""The map shows only the best design in each cell of a square grid."""
MAX_PCA_SAMPLE_COUNT = 2000


@dataclass(frozen=True)
class DesignMap:
    """A rendered scatter plot.

    Attributes:
        chart: Its title and caption.
        url: The image as a data URL.
        markers: (left, top, thumbnail) of each design, in fractions of the image size.
    """

    chart: Chart
    url: str
    markers: list[tuple[float, float, Thumbnail]]


def write_design_map(outcome: Outcome, journal: Journal, writer: FigureWriter) -> DesignMap:
    """Plot the Pareto front, or the feasible genomes on their first two principal components."""
    objective, front = outcome.objective_spec.objectives[0], outcome.front
    if front:
        name, title = "front", "Pareto front"
        caption = f"The non-dominated designs at the {front[0].fidelity} fidelity."
        columns = outcome.objective_spec.metrics[:2]
        labels = [format_metric_heading(outcome, column) for column in columns]
        designs = [(m.design, m.metrics) for m in front[:: len(front) // MAX_MARKER_COUNT + 1]]
        points = np.array([[metrics[column] for column in columns] for _, metrics in designs])
    else:
        name, title = "map", "Map of the search"
        caption = f"The best design in each region, at the {outcome.fidelities[0]} fidelity."
        columns = labels = ["first principal axis of the genomes", "second principal axis"]
        ranked = list_ranked_designs(outcome)
        points = _project_genomes(np.array([row.design.genome for row in ranked]))
        cells = (points - points.min(axis=0)) / (np.ptp(points) or 1) * GRID_CELLS_PER_SIDE
        indices = np.sort(np.unique(cells.astype(int), axis=0, return_index=True)[1])
        indices = indices[:: len(indices) // MAX_MARKER_COUNT + 1][::-1]  # The best lies on top.
        designs, points = [(ranked[k].design, ranked[k].metrics) for k in indices], points[indices]
    scores = [metrics[objective.metric] for _, metrics in designs]
    drawn_axes: list[Axes] = []

    def draw_markers(axes: Axes) -> None:
        drawn_axes.append(axes)
        axes.set(xlabel=labels[0], ylabel=labels[1])
        if front:
            axes.plot(*points.T, "o", color=BEST_COLOUR, label="front")
            if baseline := outcome.baseline:
                position = (baseline.metrics[column] for column in columns)
                axes.plot(*position, "s", color=BASELINE_COLOUR, label="baseline")
            add_legend_above(axes)
        else:
            colour_map = "viridis" if objective.maximize else "viridis_r"
            markers = axes.scatter(
                points[:, 0], points[:, 1], c=scores, cmap=colour_map, linewidths=0
            )
            axes.figure.colorbar(markers, label=format_metric_heading(outcome, objective.metric))

    ids, coordinates = [design.id for design, _ in designs], zip(columns, points.T, strict=True)
    rows = build_rows({"design": ids, objective.metric: scores, **dict(coordinates)})
    chart = Chart(name=name, title=title, caption=caption, draw=draw_markers, rows=rows, height=4.8)
    url = writer.write_figure(chart)
    # The axes have their final position only after the figure has been rendered.
    positions = (drawn_axes[0].transData - drawn_axes[0].figure.transFigure).transform(points)
    thumbnails = build_thumbnails(designs, outcome, journal)
    markers = [(x, 1 - y, item) for (x, y), item in zip(positions, thumbnails, strict=True)]
    return DesignMap(chart, url, markers)


def _project_genomes(genomes: FloatArray) -> FloatArray:
    """Return (n, 2) coordinates on the first two principal axes of the standardised genomes."""
    deviations = genomes.std(axis=0)
    standardised = (genomes - genomes.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    sample = standardised[:: len(standardised) // MAX_PCA_SAMPLE_COUNT + 1]
    principal_axes = np.linalg.svd(sample, full_matrices=False)[2]
    return np.asarray(standardised @ np.vstack([principal_axes, 0 * principal_axes[:1]])[:2].T)
