"""Writes a CSV table of vertices."""

import csv
from pathlib import Path

import shapely

from shapeopt.cad.writing import WriterSettings
from shapeopt.files import escape_csv_formula
from shapeopt.geometry.marks import label_edges
from shapeopt.geometry.shape import Shape
from shapeopt.units import UNSPECIFIED


def write_file(shape: Shape, path: Path, settings: WriterSettings) -> None:
    """Write every vertex of every loop, with the layer of the edge after it. Loops are closed."""
    unit = "" if shape.units == UNSPECIFIED else f"_{shape.units}"
    column_count = 4 if shape.marks else 3
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([f"x{unit}", f"y{unit}", "loop", "layer"][:column_count])
        for number, ring in enumerate(shapely.get_rings(shapely.get_parts(shape.polygons)), 1):
            points, layers = label_edges(ring, shape.marks)
            for (x, y), layer in zip([*points.tolist(), points[0]], [*layers, ""], strict=True):
                writer.writerow([x, y, number, escape_csv_formula(layer)][:column_count])
