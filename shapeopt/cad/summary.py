"""Describes a drawing for `inspect` and `convert`, as JSON and as text."""

from typing import TYPE_CHECKING

import numpy as np

from shapeopt.cad.drawing import Drawing, format_count, format_point
from shapeopt.geometry.shape import Shape
from shapeopt.units import UNSPECIFIED

if TYPE_CHECKING:
    from shapeopt.cad.fitting.lines_and_arcs import ArcFit


def serialise_drawing(drawing: Drawing) -> dict[str, object]:
    """Return the drawing's JSON document, whose lengths are in its `units`."""
    shape = drawing.shape
    return {
        "kind": "shape",
        "units": shape.units,
        "regions": shape.regions,
        "holes": shape.holes,
        "area": shape.area,
        "bounds": list(shape.bounds),
        "centroid": list(shape.centroid),
        "swept_diameter": 2 * shape.swept_radius,
        "layers": list(drawing.layers),
        "marks": [
            {"layer": mark.layer, "length": mark.line.length, "closed": bool(mark.line.is_closed)}
            for mark in shape.marks
        ],
        "notes": list(drawing.notes),
        "warnings": list(drawing.warnings),
        "warning_codes": [warning.code for warning in drawing.warnings],
    }


def summarise_shape(shape: Shape) -> str:
    """Return the shape's size and its numbers of regions and holes, in one line."""
    x0, y0, x1, y1 = shape.bounds
    unit = " (no units)" if shape.units == UNSPECIFIED else f" {shape.units}"
    return (
        f"{x1 - x0:.6g} x {y1 - y0:.6g}{unit}, {format_count(shape.regions, 'region')}, "
        f"{format_count(shape.holes, 'hole')}"
    )


def summarise_fit(fit: ArcFit) -> str:
    """Return the numbers of lines and arcs, and their distance from the original outline."""
    unit = "" if fit.shape.units == UNSPECIFIED else f" {fit.shape.units}"
    return (
        f"{format_count(fit.line_count, 'line')} and {format_count(fit.arc_count, 'arc')}, "
        f"within {fit.deviation:.2g}{unit} of the shape"
    )


def list_properties(drawing: Drawing) -> list[tuple[str, str]]:
    """Return the name and the text of each property that the drawing has."""
    shape = drawing.shape
    x0, y0, x1, y1 = shape.bounds
    rows = [
        ("area", f"{shape.area:.6g}" + ("" if shape.units == UNSPECIFIED else f" {shape.units}^2")),
        ("bounds", f"{format_point((x0, y0))} to {format_point((x1, y1))}"),
        ("centroid", format_point(np.round(np.divide(shape.centroid, x1 - x0), 9) * (x1 - x0))),
        ("layers", ", ".join(drawing.layers)),
        ("marked", ", ".join(sorted({mark.layer for mark in shape.marks}))),
        *(("note", note) for note in drawing.notes),
        *(("warning", warning) for warning in drawing.warnings),
    ]
    return [(name, text) for name, text in rows if text]
