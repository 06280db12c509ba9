"""Rasterisation of a Shape with exact area coverage in each pixel."""

import math

import numpy as np
import shapely

from shapeopt.arrays import FloatArray, IntArray, UInt8Array, compile_kernel
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.outline import get_edges
from shapeopt.geometry.shape import Shape


def rasterise(shape: Shape, frame: Frame) -> UInt8Array:
    """Draw a shape as an anti-aliased image.

    Args:
        shape: The shape, in the frame's units. Material outside the frame is clipped.
        frame: The position of the pixels in the plane.

    Returns:
        The (size, size) coverage, from 0 (void) to 255 (solid), with row 0 at the top.
    """
    x0, y0, x1, y1 = shape.bounds
    box = (frame.left, frame.top - frame.width, frame.left + frame.width, frame.top)
    if x0 < box[0] or y0 < box[1] or x1 > box[2] or y1 > box[3]:
        shape = shape.replace_polygons(shape.polygons & shapely.box(*box))
    starts, ends = (frame.to_pixels(points).clip(0, frame.size) for points in get_edges(shape))
    image = np.zeros((frame.size, frame.size), np.uint8)
    _fill_rows(starts, ends, image)
    return image


@compile_kernel()
def _fill_rows(starts: FloatArray, ends: FloatArray, image: UInt8Array) -> None:
    """Fill each row: an edge adds the area to its right, and a prefix sum gives the coverage."""
    size = len(image)
    first, crossing = _group_edges_by_row(starts, ends, size)
    change = np.zeros(size + 2)
    for row in range(size):
        left, right = size, 0
        for edge in crossing[first[row] : first[row + 1]]:
            xa, ya, xb, yb = starts[edge, 0], starts[edge, 1], ends[edge, 0], ends[edge, 1]
            y0, y1 = min(max(ya, row), row + 1.0), min(max(yb, row), row + 1.0)
            slope = (xb - xa) / (yb - ya)
            x0, x1 = xa + slope * (y0 - ya), xa + slope * (y1 - ya)
            low, high = max(min(x0, x1), 0.0), max(x0, x1, 0.0)
            _add_edge(change, low, high, y1 - y0)
            left, right = min(left, int(low)), max(right, int(high) + 2)
        coverage, grey = 0.0, 0
        for column in range(left, right):
            if change[column] != 0.0:
                coverage += change[column]
                change[column] = 0.0
                grey = int(min(max(coverage, 0.0), 1.0) * 255 + 0.5)
            if grey and column < size:
                image[row, column] = grey


@compile_kernel()
def _add_edge(change: FloatArray, low: float, high: float, height: float) -> None:
    """Add an edge that spans `low` to `high` in x, and `height` downwards, within one row."""
    for column in range(int(low), int(high) + 1):
        a, b = max(low, column), min(high, column + 1.0)
        part = height * (b - a) / (high - low) if high > low else height
        left_fraction = 0.5 * (a + b) - column
        change[column] += part * (1.0 - left_fraction)
        change[column + 1] += part * left_fraction


@compile_kernel()
def _group_edges_by_row(
    starts: FloatArray, ends: FloatArray, size: int
) -> tuple[IntArray, IntArray]:
    """Index the edges: those that cross row r are `crossing[first[r]:first[r + 1]]`."""
    first = np.zeros(size + 2, np.int64)
    crossing = np.empty(0, np.int64)
    for is_fill_pass in (False, True):
        for edge in range(len(starts)):
            ya, yb = starts[edge, 1], ends[edge, 1]
            if ya != yb:
                for row in range(int(min(ya, yb)), math.ceil(max(ya, yb))):
                    if is_fill_pass:
                        crossing[first[row + 1]] = edge
                        first[row + 1] += 1
                    else:
                        first[row + 2] += 1
        if not is_fill_pass:
            for row in range(size + 1):
                first[row + 1] += first[row]
            crossing = np.empty(first[-1], np.int64)
    return first, crossing
