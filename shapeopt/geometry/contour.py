"""Sub-pixel tracing of images and scalar fields into polygons."""

from collections.abc import Callable

import contourpy
import numpy as np
import shapely
from numpy.typing import ArrayLike

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.shape import Shape


def trace_field(field: FloatArray, frame: Frame, level: float = 0.0) -> Shape:
    """Trace the region in which a smooth scalar field exceeds a level.

    Args:
        field: (rows, columns) values at the pixel centres of `frame`.
        frame: The position of the pixels in the plane.
        level: The value of the field on the outline.

    Returns:
        The region, in the frame's units. It may be empty.
    """
    padded = np.pad(field.astype(float) - level, 1, mode="edge")
    # Negated border values put the outline of material that reaches the frame on the frame's edge.
    for border in (padded[0], padded[-1], padded[:, 0], padded[:, -1]):
        border[:] = -np.abs(border)
    return _trace_padded_field(padded, frame, lambda points: points)


def trace_image(image: ArrayLike, frame: Frame) -> Shape:
    """Trace the Shape in an anti-aliased image: the inverse of `rasterise`.

    Args:
        image: (rows, columns) material coverage, from 0 to 255. An image with no value above 1,
            such as a Boolean mask or a network's output, is read as from 0 to 1.
        frame: The position of the pixels in the plane. Its `size` is the image's longer side,
            or 0 for an image of any size.

    Returns:
        The region with over 50% coverage, in the frame's units. It may be empty.

    Raises:
        InputError: If `image` is not a 2D array of the frame's size with values in range.
    """
    values = np.asarray(image)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "buif":
        raise InputError(
            "`image` must be a numeric array of shape (rows, columns), "
            f"not {values.dtype} of shape {values.shape}"
        )
    if frame.size and max(values.shape) != frame.size:
        raise InputError(
            f"`image` has shape {values.shape}, but `frame` has size {frame.size}: "
            f"pass frame.resized({max(values.shape)})"
        )
    minimum, maximum = float(values.min()), float(values.max())
    if not 0 <= minimum <= maximum <= 255:
        raise InputError(
            "`image` values must be from 0 to 255 or from 0 to 1, "
            f"not from {minimum:g} to {maximum:g}"
        )
    padded = np.pad(values, 1) / (255.0 if maximum > 1 else 1.0) - 0.5
    return _trace_padded_field(padded, frame, lambda points: _refine_by_coverage(points, padded))


def _trace_padded_field(
    padded: FloatArray, frame: Frame, refine_points: Callable[[FloatArray], FloatArray]
) -> Shape:
    """Trace where `padded`, which has one more pixel on each side than the frame, is positive."""
    solid = padded > 0
    rows, columns = np.flatnonzero(solid.any(axis=1)), np.flatnonzero(solid.any(axis=0))
    if not len(rows):
        return Shape.of(shapely.MultiPolygon(), frame.units)
    window = padded[rows[0] - 1 : rows[-1] + 2, columns[0] - 1 : columns[-1] + 2]
    generator = contourpy.contour_generator(z=window, fill_type="ChunkCombinedOffsetOffset")
    points, ring_starts, polygon_starts = (
        np.asarray(chunks[0]) for chunks in generator.filled(0.0, np.inf)
    )
    pixels = refine_points(points + np.array([columns[0] - 1, rows[0] - 1])) - 0.5
    offsets = (ring_starts.astype(np.int64), polygon_starts.astype(np.int64))
    polygons = shapely.multipolygons(
        shapely.from_ragged_array(shapely.GeometryType.POLYGON, frame.to_plane(pixels), offsets)
    )
    if not polygons.is_valid:
        polygons = shapely.make_valid(polygons, method="structure")
    return Shape.of(polygons, frame.units)


def _refine_by_coverage(points: FloatArray, padded: FloatArray) -> FloatArray:
    """Move contour points, each between two pixel centres, to the edge that the coverage implies.

    Coverage is not linear across an edge, so interpolation has errors of up to 0.09 pixel. Where
    the edge crosses the two pixels steeply, the sum of their coverage gives its position instead.
    """
    grid_distance = np.abs(points - np.rint(points))
    step = np.eye(2, dtype=int)[grid_distance.argmax(axis=1)]
    first = np.where(step, np.floor(points), np.rint(points)).astype(int)
    second = first + step
    a, b = padded[first[:, 1], first[:, 0]], padded[second[:, 1], second[:, 0]]
    fraction = (0.5 + np.sign(a) * (a + b)).clip(1e-3, 1 - 1e-3)
    return np.where((np.abs(a - b) >= 0.5)[:, None], first + fraction[:, None] * step, points)
