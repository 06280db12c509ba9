"""Thumbnails of designs, and the selection of good designs that differ from each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shapeopt.geometry.outline import compute_deviation
from shapeopt.geometry.shape import Shape
from shapeopt.report.figures import compute_common_bounds
from shapeopt.study.journal import Journal
from shapeopt.study.outcome import Outcome
from shapeopt.study.records import Design, HistoryRow

GALLERY_SIZE = 12
MAX_CANDIDATE_COUNT = 400
MIN_RELATIVE_DEVIATION = 0.06
"""Minimum Hausdorff distance between two gallery designs, over the bounding-box diagonal."""
VIEWBOX_SIZE = 1000
"""Side of a thumbnail's SVG view box, in which coordinates are integers."""


@dataclass(frozen=True)
class Thumbnail:
    """A design with its metrics, and its outline as SVG path data."""

    design: Design
    metrics: Mapping[str, float]
    path: str


def list_feasible_rows(outcome: Outcome, fidelity_index: int) -> list[HistoryRow]:
    """Return the feasible designs of the search at one fidelity, without the references."""
    return [
        row
        for row in outcome.history
        if row.request.fidelity_index == fidelity_index
        and not row.design.name
        and row.is_feasible(outcome.objective_spec)
    ]


def list_ranked_designs(outcome: Outcome) -> list[HistoryRow]:
    """Return the feasible designs, best first at the cheapest fidelity, which all of them have."""
    objective = outcome.objective_spec.objectives[0]
    rows = [row for row in list_feasible_rows(outcome, 0) if len(row.design.genome)]
    return sorted(rows, key=lambda row: row.metrics[objective.metric], reverse=objective.maximize)


def build_gallery(outcome: Outcome, journal: Journal) -> list[Thumbnail]:
    """Return the best designs whose outlines differ by `MIN_RELATIVE_DEVIATION` or more."""
    ranked = list_ranked_designs(outcome)
    selected: list[tuple[HistoryRow, Shape]] = []
    for row in ranked[:: len(ranked) // MAX_CANDIDATE_COUNT + 1]:
        if len(selected) == GALLERY_SIZE:
            break
        shape = journal.get_shape(row.design.digest)
        x0, y0, x1, y1 = shape.bounds
        min_deviation = MIN_RELATIVE_DEVIATION * np.hypot(x1 - x0, y1 - y0)
        if all(compute_deviation(shape, other) > min_deviation for _, other in selected):
            selected.append((row, shape))
    return build_thumbnails([(row.design, row.metrics) for row, _ in selected], outcome, journal)


def build_thumbnails(
    designs: Sequence[tuple[Design, Mapping[str, float]]], outcome: Outcome, journal: Journal
) -> list[Thumbnail]:
    """Return a thumbnail for each (design, metrics) pair, all at one scale."""
    shapes = [outcome.export_transform(journal.get_shape(design.digest)) for design, _ in designs]
    if not shapes:
        return []
    x0, y0, x1, y1 = compute_common_bounds(shapes)
    step, centre = max(x1 - x0, y1 - y0) / VIEWBOX_SIZE, np.array([x0 + x1, y0 + y1]) / 2

    def format_path(shape: Shape) -> str:
        rings = shape.replace_polygons(shape.polygons.simplify(step)).rings()
        scaled = (np.rint((ring - centre) / (step, -step) + VIEWBOX_SIZE / 2) for ring in rings)
        return "".join(f"M{' '.join(map(str, r.astype(int).ravel().tolist()))}Z" for r in scaled)

    return [
        Thumbnail(design, metrics, format_path(shape))
        for (design, metrics), shape in zip(designs, shapes, strict=True)
    ]
