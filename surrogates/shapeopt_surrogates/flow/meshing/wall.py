"""The row of wall cells along a body of unit diameter.

The cell centres lie on the outline offset into the fluid. The offset turns sheet, knife edges and
corners into smooth curves, so none of them is a special case.
"""

from dataclasses import dataclass

import numpy as np
import shapely

from shapeopt.arrays import ComplexArray, FloatArray, IntArray
from shapeopt_surrogates.flow.meshing.kernels import compute_clearance
from shapeopt_surrogates.flow.meshing.points import to_complex, to_pairs
from shapeopt_surrogates.flow.resolution import Resolution

SPACING_GROWTH_RATE = 0.25
"""Maximum change of the cell length per unit length along the wall (dimensionless)."""
MAX_SAGITTA = 0.3
"""Maximum deviation of the wall from a cell's chord, in first-cell distances."""
MIN_FILLET_RADIUS = 0.6
"""Minimum concave radius of the row of centres, in first-cell distances."""
ROUGHNESS_TOLERANCE = 0.3
"""Protrusions below this height, in first-cell distances, do not reduce the clearance."""


class MeshError(Exception):
    """No mesh that represents the shape could be generated."""


@dataclass(frozen=True, kw_only=True)
class Wall:
    """The wall cells of all outlines, ordered with solid on the left. Lengths are in D.

    Attributes:
        centres: (n, 2) cell centres.
        normals: (n, 2) unit normals, pointing into the fluid.
        successor: (n,) index of the next cell along the outline.
        vertices: (n, 2) point of the outline between each cell and its successor.
        clearance: (n,) radius of the largest circle of fluid that is tangent at each centre.
        distance: Distance from the centres to the outline.
    """

    centres: FloatArray
    normals: FloatArray
    successor: IntArray
    vertices: FloatArray
    clearance: FloatArray
    distance: float

    @property
    def length(self) -> float:
        """Total length of the wall faces."""
        return float(np.hypot(*(self.vertices[self.successor] - self.vertices).T).sum())

    @property
    def corner_cells(self) -> IntArray:
        """Indices of the cells whose wall face cuts off a concave corner close to their centre."""
        chord = self.vertices[self.successor] - self.vertices
        offset = self.centres[self.successor] - self.vertices
        height = (offset[:, 0] * chord[:, 1] - offset[:, 1] * chord[:, 0]) / np.hypot(*chord.T)
        is_confined = self.clearance[self.successor] < 8 * self.distance
        cells: IntArray = self.successor[is_confined & (height < self.distance / 2)]
        return cells

    @property
    def outline_count(self) -> int:
        """Number of closed outlines."""
        return int(np.count_nonzero(np.diff(self.successor, prepend=0) < 0))

    @property
    def spacing(self) -> FloatArray:
        """(n,) length of each cell along the wall."""
        forward = np.hypot(*(self.centres[self.successor] - self.centres).T)
        spacing: FloatArray = forward / 2
        spacing[self.successor] += forward / 2
        return spacing


def compute_min_gap(distance: float) -> float:
    """Return the width below which gaps are sealed, for wall cell centres at `distance`."""
    return 2 * (1 + MIN_FILLET_RADIUS) * distance


def fill_holes(geometry: shapely.Geometry) -> shapely.Geometry:
    """Return `geometry` with its enclosed holes filled, since the flow cannot reach them."""
    parts = shapely.get_parts(geometry)
    if not shapely.get_num_interior_rings(parts).any():
        return geometry
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(parts)))


def offset_outline(body: shapely.Geometry, distance: float) -> shapely.Geometry:
    """Return `body` dilated by `distance`, with gaps below `compute_min_gap` sealed."""
    simplified = shapely.simplify(shapely.normalize(body), distance / 100)
    fillet_radius = MIN_FILLET_RADIUS * distance
    dilated = shapely.buffer(simplified, (1 + MIN_FILLET_RADIUS) * distance, quad_segs=8)
    return shapely.orient_polygons(shapely.buffer(fill_holes(dilated), -fillet_radius, quad_segs=4))


def check_wall(wall: Wall, body: shapely.Geometry, offset: shapely.Geometry) -> None:
    """Check that a discretised wall has the length and area of the body with its gaps sealed.

    Args:
        wall: The wall cells.
        body: The solid.
        offset: The result of `offset_outline` for `body`.

    Raises:
        MeshError: The length or the enclosed area differs.
    """
    sealed = shapely.buffer(offset, -0.97 * wall.distance, quad_segs=4)
    start, end = wall.vertices, wall.vertices[wall.successor]
    area = (start[:, 0] * end[:, 1] - start[:, 1] * end[:, 0]).sum() / 2
    tolerance = 0.25 * wall.distance * offset.length
    if sealed.area < body.area - tolerance or abs(area - sealed.area) > tolerance:
        raise MeshError(f"the wall encloses {area:.3g} D^2, and the shape {sealed.area:.3g} D^2")
    if abs(wall.length - sealed.length) > 0.1 * offset.length:
        raise MeshError(f"the wall is {wall.length:.3g} D long, and the shape {sealed.length:.3g}")


def discretise_wall(outlines: list[FloatArray], resolution: Resolution) -> Wall:
    """Distribute wall cells along offset outlines, refined by curvature and by gap width.

    Args:
        outlines: Closed (n, 2) polylines at `resolution.first_cell` from the solid, which lies on
            their left. The first point is not repeated.
        resolution: The cell sizes.
    """
    distance = resolution.first_cell
    tolerance = ROUGHNESS_TOLERANCE * distance
    curves = [_resample_outline(outline, distance / 2) for outline in outlines]
    obstacles = np.concatenate([curve[::4] for curve in curves])
    x, y = obstacles.real.astype(np.float32), obstacles.imag.astype(np.float32)
    centres, normals, vertices, successor, first_index = [], [], [], [], 0
    for curve in curves:
        tangent = _smooth_periodic(np.roll(curve, -1) - np.roll(curve, 1), 2.0)
        normal = -1j * tangent / np.abs(tangent)
        step = np.abs(np.diff(curve)).mean()
        curvature = np.abs(np.angle(np.roll(normal, -1) / normal)) / step
        clearance = compute_clearance(curve[::4].copy(), normal[::4].copy(), x, y, tolerance)
        spacing = _compute_spacing(curvature, np.repeat(clearance, 4)[: len(curve)], resolution)
        cell_coordinate = np.r_[0, np.cumsum(step / _limit_growth(spacing, step))]
        count = max(round(cell_coordinate[-1]), 6)
        index = np.arange(len(curve) + 1)
        half_cells = np.arange(2 * count) * cell_coordinate[-1] / (2 * count)
        positions = np.interp(half_cells, cell_coordinate, index)
        points = np.interp(positions, index, np.r_[curve, curve[0]])
        directions = np.interp(positions, index, np.r_[normal, normal[0]])
        start, between, end = points[::2], points[1::2], np.roll(points[::2], -1)
        # A vertex lies on the perpendicular bisector, so that the face to it stays orthogonal.
        midpoint, outward = (start + end) / 2, -1j * (end - start) / np.abs(end - start)
        vertices.append(midpoint + outward * (((between - midpoint) / outward).real - distance))
        successor.append(first_index + np.roll(np.arange(count), -1))
        first_index += count
        centres.append(start)
        normals.append(directions[::2] / np.abs(directions[::2]))
    centre, normal = np.concatenate(centres), np.concatenate(normals)
    return Wall(
        centres=to_pairs(centre),
        normals=to_pairs(normal),
        successor=np.concatenate(successor),
        vertices=to_pairs(np.concatenate(vertices)),
        clearance=compute_clearance(centre, normal, x, y, tolerance),
        distance=distance,
    )


def _compute_spacing(
    curvature: FloatArray, clearance: FloatArray, resolution: Resolution
) -> FloatArray:
    """Return the target cell length at each sample of an offset outline."""
    distance, angle = resolution.first_cell, resolution.max_turning_angle
    radius = 1 / np.maximum(curvature, 1e-9)
    spacing = np.minimum(
        angle * np.minimum(radius, 4 * clearance), np.sqrt(8 * MAX_SAGITTA * distance * radius)
    )
    return np.minimum(np.maximum(spacing, 3.5 * distance * angle), resolution.wall_spacing)


def _resample_outline(outline: FloatArray, step: float) -> ComplexArray:
    """Return evenly spaced points of a closed outline, from the one farthest from the axis."""
    points = to_complex(outline)
    points = np.roll(points, -int(np.argmax(np.abs(points) + 1e-6 * points.real)))
    points = np.r_[points, points[0]]
    arc_length = np.r_[0, np.cumsum(np.abs(np.diff(points)))]
    count = max(int(arc_length[-1] / step), 24)
    return np.asarray(np.interp(np.arange(count) * arc_length[-1] / count, arc_length, points))


def _smooth_periodic(values: ComplexArray, sigma: float) -> ComplexArray:
    """Convolve periodic `values` with an unnormalised Gaussian of `sigma` samples."""
    radius = int(3 * sigma)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return np.convolve(np.r_[values[-radius:], values, values[:radius]], weights, "valid")


def _limit_growth(spacing: FloatArray, step: float) -> FloatArray:
    """Return the largest periodic function below `spacing` that obeys SPACING_GROWTH_RATE."""
    tiled = np.tile(spacing, 3)
    ramp = np.arange(len(tiled)) * step * SPACING_GROWTH_RATE
    forward = np.minimum.accumulate(tiled - ramp) + ramp
    backward = np.minimum.accumulate((tiled + ramp)[::-1])[::-1] - ramp
    limited: FloatArray = np.minimum(forward, backward)[len(spacing) : 2 * len(spacing)]
    return limited
