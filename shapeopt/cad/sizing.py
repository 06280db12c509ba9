"""Gives a Shape its real size and position before it is written."""

import shapely

from shapeopt.geometry.shape import Shape
from shapeopt.units import get_length_units, parse_positive_length


def scale_to_diameter(shape: Shape, diameter: str | float) -> Shape:
    """Scale `shape` about the origin to sweep `diameter`, whose unit it takes if there is one."""
    units = get_length_units(diameter) or shape.units
    factor = parse_positive_length("diameter", diameter, units) / (2 * shape.swept_radius)
    scaled = shape.scaled(factor)
    return Shape(scaled.polygons, units, scaled.marks)


def move_to_origin(shape: Shape) -> Shape:
    """Translate `shape` so that its minimum bounding circle is centred on the origin."""
    centre = shapely.minimum_bounding_circle(shape.polygons).centroid
    return shape.translated(-centre.x, -centre.y)


def is_around_origin(shape: Shape) -> bool:
    """Return whether the origin lies well within the bounding box, and so can be the axis."""
    x0, y0, x1, y1 = shape.bounds
    margin = 0.1 * min(x1 - x0, y1 - y0)
    return x0 + margin < 0 < x1 - margin and y0 + margin < 0 < y1 - margin
