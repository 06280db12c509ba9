"""Reads well-known text, which has neither units nor layers."""

from pathlib import Path

import numpy as np
import shapely

from shapeopt.cad import limits
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Curve, Sketch
from shapeopt.cad.topology.nesting import build_hierarchy, make_polygons
from shapeopt.errors import InputError


def read_sketch(path: Path, config: ReadConfig) -> Sketch:
    """Read valid polygons as material, and anything else as curves."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    limits.enforce_limit(text.count(","), limits.MAX_POINTS, "points")
    collection_count = text.upper().count("COLLECTION")
    limits.enforce_limit(collection_count, limits.MAX_NESTING_DEPTH, "geometry collections")
    try:
        geometry = shapely.force_2d(shapely.from_wkt(text.strip()))
        limits.check_coordinates(shapely.get_coordinates(geometry))
    except (shapely.errors.ShapelyError, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"not readable as well-known text: {str(error).strip()}") from None
    parts = shapely.get_parts(geometry)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    parts = parts[~shapely.is_empty(parts)]
    polygons, lines = (parts[shapely.get_dimensions(parts) == dimension] for dimension in (2, 1))
    sketch = Sketch()
    if len(polygons) + len(lines) < len(parts):
        sketch.add_warning("unsupported_entities", "ignored single points")
    if len(polygons) and not len(lines) and _is_valid(material := shapely.multipolygons(polygons)):
        sketch.material = material
    else:
        curves = (*shapely.get_rings(polygons), *lines)
        sketch.curves = [Curve(shapely.get_coordinates(c)) for c in curves if not c.is_empty]
    return sketch


def _is_valid(material: shapely.MultiPolygon) -> bool:
    """Test validity. GEOS takes quadratic time for nested regions, so it decides only the rest."""
    regions = shapely.get_parts(material)
    if len(regions) > 1 and shapely.is_valid(regions).all():
        rings, indices = shapely.get_rings(regions, return_index=True)
        is_shell = np.diff(indices, prepend=-1) > 0
        polygons = make_polygons(rings)
        if len(polygons) == len(rings):
            order = np.argsort(-shapely.area(polygons), kind="stable")
            hierarchy = build_hierarchy(polygons[order])
            is_shell = np.append(is_shell[order], False)
            if not hierarchy.has_contacts and (is_shell[:-1] != is_shell[hierarchy.parents]).all():
                return True
    return bool(material.is_valid)
