"""Decides whether a curve's width is a pen width or the thickness of material."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from shapeopt.arrays import BoolArray, FloatArray
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Curve, DrawingError
from shapeopt.cad.topology.gaps import MAX_GAP_FRACTION
from shapeopt.cad.topology.joining import find_free_endpoints, get_endpoints, join_lines, make_lines


class WidthThresholds(NamedTuple):
    """Stroke widths as fractions of the drawing's longer side.

    Attributes:
        open_material: Above this, an open stroke that bounds nothing is material.
        max_pen: Up to this, any other stroke is a line without thickness.
        min_material: From this, every stroke is material.
    """

    open_material: float
    max_pen: float
    min_material: float


def find_wide_strokes(
    curves: Sequence[FloatArray],
    widths: FloatArray,
    size: float,
    thresholds: WidthThresholds,
    config: ReadConfig,
) -> BoolArray:
    """Return which strokes are material.

    Args:
        curves: The (n, 2) centre line of each stroke.
        widths: The width of each; 0 if the file gives none.
        size: The drawing's longer side.
        thresholds: The format's conventions.
        config: `strokes` overrides the thresholds, and `wall` the width of open strokes.

    Raises:
        DrawingError: A width is between `max_pen` and `min_material`.
    """
    if config.strokes or not widths.any():
        return np.asarray((widths > 0) & (config.strokes == "material"))
    ratios = np.round(widths / size, 6)
    is_closed = np.array([(points[0] == points[-1]).all() for points in curves])
    if config.wall is not None:
        return np.asarray(is_closed & (ratios >= thresholds.min_material))
    is_wide = ratios >= thresholds.min_material
    is_open_wall = ~is_closed & ~is_wide & (ratios > thresholds.open_material)
    if is_open_wall.any() and _is_centre_line_drawing(curves, is_open_wall, size):
        is_wide |= is_open_wall
    for index in np.flatnonzero(~is_wide & (ratios > thresholds.max_pen)).tolist():
        raise DrawingError(
            f"a curve of width {widths[index]:.3g} in a drawing of size {size:.4g} may be an "
            "outline or a wall: set `strokes='outline'` or `strokes='material'`",
            curves=[Curve(points) for points in curves],
            locations=[curves[index][0]],
        )
    return is_wide


def _is_centre_line_drawing(
    curves: Sequence[FloatArray], is_candidate: BoolArray, size: float
) -> bool:
    """Return whether the candidates span the drawing, and neither close nor meet other curves."""
    gap = 1e-4 * size
    candidates = [points for points, flag in zip(curves, is_candidate, strict=True) if flag]
    others = make_lines([p for p, flag in zip(curves, is_candidate, strict=True) if not flag])
    chains = join_lines(make_lines(candidates), gap)
    if not len(chains) or np.ptp(np.concatenate(candidates), axis=0).max() < 0.5 * size:
        return False
    ends = get_endpoints(chains)
    if (np.hypot(*(ends[::2] - ends[1::2]).T) < MAX_GAP_FRACTION * shapely.length(chains)).any():
        return False
    if (shapely.length(others[shapely.is_closed(others)]) > shapely.length(chains).max()).any():
        return False
    is_free = find_free_endpoints(np.vstack([ends, get_endpoints(others)]), gap)
    return bool(is_free[: len(ends)].reshape(-1, 2).any(axis=1).all())
