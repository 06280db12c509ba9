"""Writes a watertight binary STL mesh of the extruded section."""

import logging
from pathlib import Path

import numpy as np

from shapeopt.cad.drawing import format_point
from shapeopt.cad.readers.stl import HEADER_BYTES, TRIANGLE_RECORD
from shapeopt.cad.writers.extrusion import iterate_triangles
from shapeopt.cad.writing import WriterSettings
from shapeopt.geometry.shape import Shape


def write_file(shape: Shape, path: Path, settings: WriterSettings) -> None:
    """Write the mesh, centred on the origin if single precision would otherwise distort it."""
    points = np.concatenate(shape.rings())
    if len(np.unique(points[:, 0] + 1j * points[:, 1])) < len(points):
        # Where outlines share a vertex, four faces would meet at one edge.
        shape = shape.replace_polygons(
            shape.polygons.buffer(settings.tolerance / 4, join_style="bevel")
        )
    header, origin = f"shapeopt; units: {shape.units}", np.zeros(3)
    spacing = np.spacing(np.float32(np.abs(points).max()))
    is_far = np.abs(points).max() > 10 * np.ptp(points, axis=0).max()
    if (
        is_far
        and spacing > settings.tolerance / 10
        and not (settings.twist or settings.plate_thickness)
    ):
        origin[:2] = np.round(shape.centroid)
        header += f"; origin: {origin[0]:.0f} {origin[1]:.0f}"
        logging.getLogger("shapeopt").warning(
            "The STL mesh has its origin at %s, because STL stores only seven digits.",
            format_point(origin),
        )
    count = 0
    with path.open("wb") as file:
        file.write(header.encode().ljust(HEADER_BYTES) + bytes(4))
        for triangles in iterate_triangles(shape, settings):
            corners = (triangles - origin).astype(np.float32)
            # Dropping a triangle whose corners were rounded to one point keeps the mesh closed.
            is_kept = (corners != np.roll(corners, 1, axis=1)).any(axis=2).all(axis=1)
            sides = triangles[is_kept, 1:] - triangles[is_kept, :1]
            normals = np.cross(sides[:, 0], sides[:, 1])
            records = np.zeros(len(normals), TRIANGLE_RECORD)
            records["corners"] = corners[is_kept]
            records["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(
                1e-300
            )
            file.write(records.tobytes())
            count += len(records)
        file.seek(HEADER_BYTES)
        file.write(count.to_bytes(4, "little"))
