"""Reads the cross-section of a solid in a binary or ASCII STL file."""

import re
from pathlib import Path

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.cad import limits
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Curve, Sketch
from shapeopt.cad.readers.sections import (
    choose_section_plane,
    remove_collinear_points,
    slice_triangles,
)
from shapeopt.cad.topology.nesting import fill_loops, fill_segments
from shapeopt.errors import InputError
from shapeopt.units import METRES_PER_UNIT, UNSPECIFIED

HEADER_BYTES = 80
TRIANGLE_RECORD = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
HEADER_PATTERN = re.compile(rb"shapeopt; units: (\w+)(?:; origin: (-?\d+) (-?\d+))?")
"""The header that shapeopt writes. STL itself stores neither units nor an origin."""
_VERTEX_PATTERN = re.compile(rb"^[ \t]*vertex[ \t]+([^\r\n]*)", re.IGNORECASE | re.MULTILINE)


def read_sketch(path: Path, config: ReadConfig) -> Sketch:
    """Cut the mesh across its extrusion axis."""
    data = path.read_bytes()
    triangles = _parse_triangles(data)
    limits.check_coordinates(triangles)
    sketch, origin = Sketch(), np.zeros(2)
    if header := HEADER_PATTERN.match(data[:HEADER_BYTES]):
        sketch.units = header[1].decode() if header[1].decode() in METRES_PER_UNIT else UNSPECIFIED
        config = config.model_copy(update={"section_axis": config.section_axis or "z"})
        if header[2] and config.section_axis == "z":
            origin = np.array([float(header[2]), float(header[3])])
    names = (config.units, sketch.units, config.default_units)
    units = next((name for name in names if name in METRES_PER_UNIT), None) or UNSPECIFIED
    plane = choose_section_plane(triangles, config, units, sketch)
    segments = slice_triangles(triangles, plane)
    if not len(segments):
        raise InputError(f"there is no material at height {plane.height:.6g}: set `section_height`")
    limits.enforce_limit(len(segments), limits.MAX_POINTS, "points")
    if not _is_closed_and_oriented(triangles):
        sketch.add_note("the mesh is not a closed, oriented surface; its section is read as curves")
        sketch.curves = [Curve(segment + origin) for segment in segments]
        return sketch
    # The nonzero rule merges bodies that overlap, such as blades and their shaft.
    lines = shapely.multilinestrings(shapely.linestrings(segments))
    loops = shapely.get_parts(shapely.line_merge(lines, directed=True))
    if shapely.is_closed(loops).all():
        material = fill_loops(loops, is_even_odd=False)
    else:
        material = fill_segments(segments, is_even_odd=False)
    precision = np.finfo(np.float32).eps * np.abs(segments).max()
    material = remove_collinear_points(material, float(precision))
    sketch.material = shapely.transform(material, lambda points: points + origin)
    return sketch


def _parse_triangles(data: bytes) -> FloatArray:
    """Return the (n, 3, 3) corners. The header of a binary file may also start with `solid`."""
    count = int.from_bytes(data[HEADER_BYTES : HEADER_BYTES + 4], "little")
    available_count = (len(data) - HEADER_BYTES - 4) // TRIANGLE_RECORD.itemsize
    if 0 < count <= available_count:
        limits.enforce_limit(count, limits.MAX_TRIANGLES, "triangles")
        return np.frombuffer(data, TRIANGLE_RECORD, count, HEADER_BYTES + 4)["corners"].astype(
            float
        )
    vertices = _VERTEX_PATTERN.findall(data)
    if not vertices:
        is_binary = b"\0" in data[: 2 * HEADER_BYTES] and count > available_count >= 0
        raise InputError(
            f"the file is truncated: it has {available_count:,} of {count:,} triangles"
            if is_binary
            else "not an STL file with triangles"
        )
    if b"endsolid" not in data[-1024:].lower():
        raise InputError("the file is truncated: it does not end with `endsolid`")
    try:
        numbers = np.fromstring(b" ".join(vertices).replace(b",", b"."), sep=" ")
        return numbers.reshape(len(vertices), 3).reshape(-1, 3, 3)
    except ValueError:
        raise InputError("a facet does not have three vertices of three numbers each") from None


def _is_closed_and_oriented(triangles: FloatArray) -> bool:
    """Return whether every directed edge occurs as often as its reverse, by comparing hashes."""
    bits = (triangles + 0.0).view(np.uint64)
    multipliers = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)
    vertices = ((bits ^ (bits >> np.uint64(32))) * multipliers).sum(axis=2)
    mixed = (vertices ^ (vertices >> np.uint64(29))) * multipliers[0]
    forward = vertices * np.roll(mixed, -1, axis=1)
    backward = np.roll(vertices, -1, axis=1) * mixed
    return bool(forward.sum() == backward.sum())
