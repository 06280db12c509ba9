"""Writes DXF R2010: circles, polylines with bulges, and splines by control points, facing +Z."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

from ezdxf import zoom
from ezdxf.filemanagement import new

from shapeopt.cad.curves import Arc, Loop, Spline, find_circle
from shapeopt.cad.fitting.recognition import fit_regions
from shapeopt.cad.readers.dxf import OUTLINE_COUNT_VARIABLE, UNIT_CODES
from shapeopt.cad.writing import WriterSettings
from shapeopt.geometry.shape import Shape

OUTLINE_LAYER = "OUTLINE"


def write_file(shape: Shape, path: Path, settings: WriterSettings) -> None:
    """Write marked edges on their layers, and the other curves on `OUTLINE_LAYER`."""
    document = create_document(shape)
    for region in fit_regions(shape, settings.tolerance, settings.uses_splines):
        for loop in region:
            _add_loop(document, loop)
    document.header.custom_vars.append(OUTLINE_COUNT_VARIABLE, str(len(document.modelspace())))
    document.saveas(path)


def create_document(shape: Shape) -> Any:
    """Create an empty ezdxf document that has the shape's units, and opens with it in view."""
    codes = {name: code for code, name in UNIT_CODES.items()}
    document = new("R2010", units=codes.get(shape.units, 0))
    document.header["$MEASUREMENT"] = int(shape.units not in ("in", "ft"))
    x0, y0, x1, y1 = shape.bounds
    document.modelspace().reset_extents((x0, y0, 0), (x1, y1, 0))
    zoom.center(document.modelspace(), ((x0 + x1) / 2, (y0 + y1) / 2), (x1 - x0, y1 - y0))
    return document


def get_layer_attributes(document: Any, layer: str) -> dict[str, str]:
    """Return the DXF attributes of an entity on `layer`, which is created if it is new."""
    name = re.sub(r'[<>/\\":;?*|=`,\x00-\x1f]', "_", layer) or OUTLINE_LAYER
    if name not in document.layers:
        document.layers.add(name, color=1 + len(document.layers) % 6 if layer else 7)
    return {"layer": name}


def _add_loop(document: Any, loop: Loop) -> None:
    space = document.modelspace()
    if half := find_circle(loop):
        attributes = get_layer_attributes(document, half.layer)
        space.add_circle(half.centre, half.radius, dxfattribs=attributes)
        return
    for (layer, _), group in groupby(loop, lambda curve: (curve.layer, type(curve))):
        curves, attributes = list(group), get_layer_attributes(document, layer)
        for curve in curves:
            if isinstance(curve, Spline):
                space.add_open_spline(curve.control_points, 3, curve.knots, dxfattribs=attributes)
        if rows := [(*curve.start, curve.bulge) for curve in curves if isinstance(curve, Arc)]:
            is_closed = len(curves) == len(loop)
            rows += [] if is_closed else [(*curves[-1].end, 0.0)]
            polyline = space.add_lwpolyline([], close=is_closed, dxfattribs=attributes)
            # Appending the vertices one at a time would take quadratic time.
            polyline.lwpoints.extend([(x, y, 0.0, 0.0, bulge) for x, y, bulge in rows])
