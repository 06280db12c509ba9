"""The difference between a shape and its reconstruction, in a form that applies to other shapes.

Small errors become a smooth displacement field, found by non-rigid iterative closest points from
coarse to fine. What remains, such as a missing hole or blade, is added or removed as a patch.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from shapeopt.arrays import FloatArray
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.outline import get_edges
from shapeopt.geometry.shape import Shape

GRID_SIDE, GRID_FILL = 192, 0.7
# The remaining lengths are in cells of that grid.
SMOOTHING_WIDTHS = (16.0, 16.0, 8.0, 8.0, 4.0, 4.0, 2.0, 2.0, 1.0, 1.0)
SAMPLE_SPACING = 0.25
NORMAL_LENGTH = 4.0  # The weight of the normals in the matching, which keeps a wall's faces apart.
MIN_PATCH_RADIUS = 0.4


@dataclass(frozen=True, kw_only=True)
class ShapeResidual:
    """What turns a reconstruction into its original. Build one with `fit_residual`.

    Attributes:
        frame: The grid of the displacement fields.
        fields: (2, side, side) displacements in cells, to be applied in order.
        added: Material that the reconstruction lacks.
        removed: Material that it has in excess.
    """

    frame: Frame
    fields: tuple[FloatArray, ...]
    added: shapely.Geometry
    removed: shapely.Geometry

    def apply_correction(self, shape: Shape, weight: float = 1.0) -> Shape:
        """Return `shape` displaced by the fraction `weight`, and patched if that is above 0.5."""
        polygons = _warp_shape(shape, self.frame, self.fields, weight).polygons
        if weight > 0.5:
            polygons = (polygons | self.added) - self.removed
        return shape.replace_polygons(polygons)


def fit_residual(reconstruction: Shape, original: Shape) -> ShapeResidual:
    """Return the residual that turns `reconstruction` into `original`, which is not empty."""
    bounds = shapely.total_bounds([reconstruction.polygons, original.polygons]).tolist()
    frame = Frame.around(tuple(bounds), GRID_SIDE, original.units, GRID_FILL)
    fields: list[FloatArray] = []
    if not reconstruction.is_empty:
        source, target = (_sample_outline(shape, frame) for shape in (reconstruction, original))
        for width in SMOOTHING_WIDTHS:
            fields.append(_fit_displacement_field(source, target, width))
            source[:, :2] += _interpolate_field(fields[-1], source[:, :2])
    warped = _warp_shape(reconstruction, frame, tuple(fields), 1.0).polygons
    radius = MIN_PATCH_RADIUS * frame.pixel

    def find_patches(difference: shapely.Geometry) -> shapely.Geometry:
        """Drop the slivers, and widen the rest so that it overlaps an outline that moves."""
        return difference.buffer(-radius).buffer(4 * radius)

    return ShapeResidual(
        frame=frame,
        fields=tuple(fields),
        added=Shape.of(find_patches(original.polygons - warped) & original.polygons).polygons,
        removed=find_patches(warped - original.polygons) - original.polygons,
    )


def _sample_outline(shape: Shape, frame: Frame) -> FloatArray:
    """Return (n, 4) positions in cells along the outline, each with its scaled normal."""
    dense = shape.replace_polygons(shape.polygons.segmentize(SAMPLE_SPACING * frame.pixel))
    starts, ends = (frame.to_pixels(points) for points in get_edges(dense))
    angles = np.arctan2(*(ends - starts).T)
    normals = NORMAL_LENGTH * np.column_stack([np.cos(angles), -np.sin(angles)])
    return np.hstack([(starts + ends) / 2, normals])


def _fit_displacement_field(source: FloatArray, target: FloatArray, width: float) -> FloatArray:
    """Return the Gaussian-weighted mean of the offsets between nearest samples, both ways."""
    origins = np.vstack([source, source[KDTree(source).query(target)[1]]])[:, :2]
    offsets = np.vstack([target[KDTree(target).query(source)[1]], target])[:, :2] - origins
    lengths = np.hypot(*offsets.T)
    # A pair that is much farther apart than most belongs to a feature that only one shape has.
    weights = np.exp(-((lengths / (3 * np.quantile(lengths, 0.75) + 0.5)) ** 2))
    cells = np.ravel_multi_index(tuple(origins.T[::-1].astype(int)), (GRID_SIDE,) * 2, mode="clip")
    sums = [np.bincount(cells, values * weights, GRID_SIDE**2) for values in (*offsets.T, 1)]
    smooth = ndimage.gaussian_filter(np.reshape(sums, (3, GRID_SIDE, -1)), (0, width, width))
    # The offset makes the field fall to zero away from the outline.
    return np.asarray(smooth[:2] / (smooth[2] + 0.02 * smooth[2].max()))


def _interpolate_field(field: FloatArray, points: FloatArray) -> FloatArray:
    coordinates = points.T[::-1] - 0.5
    return np.column_stack([ndimage.map_coordinates(part, coordinates, order=1) for part in field])


def _warp_shape(shape: Shape, frame: Frame, fields: tuple[FloatArray, ...], weight: float) -> Shape:
    def move_points(points: FloatArray) -> FloatArray:
        moved = start = frame.to_pixels(points)
        for field in fields:
            moved = moved + _interpolate_field(field, moved)
        return frame.to_plane(start + weight * (moved - start))

    if shape.is_empty:
        return shape
    polygons = shapely.transform(shape.polygons.segmentize(2 * frame.pixel), move_points)
    if not polygons.is_valid:
        polygons = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
    return shape.replace_polygons(polygons)
