"""Clips curves to a region, for SVG clip paths and DXF XCLIP boundaries."""

import numpy as np
import shapely

from shapeopt.arrays import FloatArray


def clip_curve(points: FloatArray, region: shapely.Geometry) -> list[FloatArray]:
    """Return the parts of an (n, 2) curve that lie within `region`.

    A closed curve that the region cuts is closed again along the region's boundary.
    """
    line = shapely.LineString(points)
    if region.covers(line):
        return [points]
    if line.is_closed and len(points) > 3 and region.intersects(line):
        area = shapely.make_valid(shapely.Polygon(points), method="structure", keep_collapsed=False)
        lines = shapely.get_rings(shapely.get_parts(area & region))
    else:
        parts = shapely.get_parts(line & region)
        lines = parts[shapely.length(parts) > 0]
    return [np.asarray(shapely.get_coordinates(part)) for part in lines]
