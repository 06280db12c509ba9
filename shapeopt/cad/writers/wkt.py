"""Writes well-known text: every digit of the polygons, without units or layers."""

from pathlib import Path

import shapely

from shapeopt.cad.writing import WriterSettings
from shapeopt.geometry.shape import Shape


def write_file(shape: Shape, path: Path, settings: WriterSettings) -> None:
    """Write a MULTIPOLYGON. GEOS would round to 16 digits, whereas `repr` keeps every bit."""

    def format_ring(ring: shapely.LinearRing) -> str:
        return f"({', '.join(f'{x!r} {y!r}' for x, y in shapely.get_coordinates(ring).tolist())})"

    regions = (
        ", ".join(map(format_ring, shapely.get_rings(part))) for part in shape.polygons.geoms
    )
    path.write_text(f"MULTIPOLYGON (({'), ('.join(regions)}))\n", encoding="utf-8")
