"""The geometric rules of a machined plate, enforced by repair instead of rejection.

A design is processed as a blank: its outline before clipping to the envelope, in which the marked
edges and holes lie inside solid material. Clipping then cuts the marks exactly, and can add only
convex corners, so the inside radius holds.
"""

import hashlib
import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal

import numpy as np
import shapely

from shapeopt.arrays import ComplexArray, FloatArray
from shapeopt.geometry.curves import (
    build_from_curves,
    compute_normals,
    compute_turning_angles,
    resample_curve,
    smooth_rings,
    to_complex,
)
from shapeopt.geometry.shape import Shape
from shapeopt.geometry.symmetry import (
    AVERAGING_TOLERANCE,
    NO_SYMMETRY,
    Symmetry,
    symmetrise_shape,
)
from shapeopt.geometry.thickness import measure_walls

MAX_PASSES = 5
QUADRANT_SEGMENTS = 12
MAX_AREA_ITERATIONS = 12
AREA_TOLERANCE = 1e-7  # Fraction of the held area.
SMOOTHING_RATIO = 0.35  # Gaussian deviation over the inside radius.
WIDTH_MARGIN = 1.04  # Walls and fillets are made this much larger, because smoothing thins them.
THIN_RATIO = 0.99  # Fraction of the minimum wall below which a wall is thickened.
CORNER_ANGLE = math.radians(15)
FACET_ANGLE = math.radians(4)
FACET_LENGTH = 0.02  # Fraction of the envelope's extent.
FACET_GROWTH = 0.3


@dataclass(frozen=True)
class MirrorLine:
    """The line of symmetry on which the coordinate `axis` equals `position`."""

    axis: Literal["x", "y"]
    position: float

    def reflect_points(self, points: FloatArray) -> FloatArray:
        """Return the mirror images of (n, 2) `points`."""
        index, reflected = "xy".index(self.axis), points.copy()
        reflected[:, index] = 2 * self.position - points[:, index]
        return reflected

    def mirror_half(self, shape: Shape) -> Shape:
        """Return the half of `shape` beyond the line, united with its mirror image."""
        if shape.is_empty:
            return shape
        index, tolerance = "xy".index(self.axis), 1e-9 * shape.extent
        bounds = np.array(shape.bounds) + shape.extent * np.array([-1, -1, 1, 1])
        bounds[index] = self.position

        def snap_points(points: FloatArray) -> FloatArray:
            points[np.abs(points[:, index] - self.position) < tolerance, index] = self.position
            return points

        half = shape.replace_polygons(shape.polygons & shapely.box(*bounds)).polygons
        half = shapely.make_valid(shapely.transform(half, snap_points), method="structure")
        return shape.replace_polygons(half | shapely.transform(half, self.reflect_points))


@dataclass(frozen=True, kw_only=True)
class DesignRules:
    """The rules that every design of a part satisfies. Lengths are in the envelope's units.

    Attributes:
        envelope: The region that may contain material. Its marks lie on its outline.
        solid: The region that must contain material, as far as it lies in the envelope. It
            extends to both sides of every mark.
        min_inside_radius: The radius of the cutter: the minimum radius of unmarked inside corners.
        min_wall: The thickness to which thinner walls are thickened; 0 for none.
        mirrors: The lines of mirror symmetry.
        symmetry: The rotational symmetry.
        area: The area that every design has; 0 if it is free.
    """

    envelope: Shape
    solid: Shape
    min_inside_radius: float
    min_wall: float = 0.0
    mirrors: tuple[MirrorLine, ...] = ()
    symmetry: Symmetry = NO_SYMMETRY
    area: float = 0.0

    @property
    def digest(self) -> str:
        """A hash that changes with any of the rules."""
        values = [getattr(self, field.name) for field in fields(self)]
        text = repr([value.digest if isinstance(value, Shape) else value for value in values])
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    @property
    def smoothing_length(self) -> float:
        """The standard deviation of the Gaussian that smooths a blank's outline."""
        return SMOOTHING_RATIO * self.min_inside_radius

    def enforce_rules(self, shape: Shape) -> Shape:
        """Repair a design.

        Args:
            shape: Any shape in the envelope's coordinates.

        Returns:
            One piece with the envelope's marks and a smooth free outline. Rules that contradict
            each other, such as a held area below what the walls need, remain violated.
        """
        max_length = FACET_LENGTH * self.envelope.extent
        curves = smooth_rings(self.build_blank(shape), self.smoothing_length)
        curves = [resample_curve(curve, FACET_ANGLE, max_length, FACET_GROWTH) for curve in curves]
        part = self.cut_part(curves)
        # A larger offset would break the other rules, so the area then stays violated.
        if 0 < abs(self._estimate_offset(part)) < self.smoothing_length / 4:
            return self.cut_part(self.offset_to_area(curves))
        return part

    def build_blank(self, shape: Shape) -> Shape:
        """Return the unsmoothed blank of `shape`: one piece, with walls and fillets to size."""
        blank = self.envelope.replace_polygons(shape.polygons)
        pass_count = MAX_AREA_ITERATIONS if self.area else MAX_PASSES
        for index in range(pass_count):
            blank = blank.replace_polygons(blank.polygons & self.envelope.polygons)
            blank = blank.replace_polygons(blank.polygons | self._padded_solid)
            blank = self._close_corners(self._connect_pieces(self._apply_symmetry(blank)))
            part = self._clip_blank(blank)
            offset = self._estimate_offset(part)
            spans = measure_walls(part, self.min_wall) if self.min_wall else None
            is_thin = spans is not None and spans.narrowest < THIN_RATIO * self.min_wall
            if index == pass_count - 1 or not (is_thin or abs(offset) > self.smoothing_length / 10):
                break
            if spans is not None and is_thin:
                spans = measure_walls(part, WIDTH_MARGIN * self.min_wall)
                is_solid = shapely.contains_xy(self.solid.polygons, *spans.midpoints.T)
                spans.widths[is_solid & (spans.widths >= THIN_RATIO * self.min_wall)] = np.inf
                blank = self._add_walls(blank, spans.build_midlines())
            if offset:
                blank = blank.replace_polygons(blank.polygons.buffer(offset))
        return blank

    def offset_to_area(self, curves: list[ComplexArray]) -> list[ComplexArray]:
        """Offset a blank's smooth rings along their normals until the part has the held area."""
        normals = [compute_normals(curve) for curve in curves]
        for _ in range(MAX_AREA_ITERATIONS if self.area else 0):
            part = self.cut_part(curves)
            if abs(part.area / self.area - 1) < AREA_TOLERANCE:
                break
            offset = self._estimate_offset(part)
            curves = [c + offset * n for c, n in zip(curves, normals, strict=True)]
        return curves

    def cut_part(self, curves: list[ComplexArray]) -> Shape:
        """Cut the part from a blank's smooth rings: symmetric, clipped, with the solid region."""
        blank = self._apply_symmetry(build_from_curves(curves, self.envelope))
        return self._clip_blank(blank.replace_polygons(blank.polygons | self.solid.polygons))

    @cached_property
    def _padded_solid(self) -> shapely.Geometry:
        """The solid region with an allowance for the shrinkage that smoothing causes."""
        pieces = shapely.get_parts(self.solid.polygons)
        outlines = [to_complex(shapely.get_coordinates(p.exterior)[:-1]) for p in pieces]
        has_corner = [compute_turning_angles(outline).max() > CORNER_ANGLE for outline in outlines]
        allowances = self.smoothing_length * np.where(has_corner, 0.8, 1 / 8)
        return shapely.union_all(shapely.buffer(pieces, allowances, quad_segs=QUADRANT_SEGMENTS))

    @cached_property
    def _wall_centres(self) -> shapely.Geometry:
        """The points at which a disc of the minimum wall's diameter fits in the envelope."""
        return self.envelope.polygons.buffer(-WIDTH_MARGIN * self.min_wall / 2)

    @cached_property
    def _free_region(self) -> shapely.Geometry:
        """The region in which the outline can move."""
        region = self.envelope.polygons - self.solid.polygons
        return region.buffer(-1e-6 * self.envelope.extent)

    def _apply_symmetry(self, shape: Shape) -> Shape:
        order, (x, y) = self.symmetry
        if order > 1:
            tolerance = AVERAGING_TOLERANCE * self.envelope.extent
            shape = symmetrise_shape(shape.translated(-x, -y), order, tolerance).translated(x, y)
        for mirror in self.mirrors:
            shape = mirror.mirror_half(shape)
        return shape

    def _clip_blank(self, blank: Shape) -> Shape:
        """Clip to the envelope, and drop the slivers that this detaches."""
        part = self.envelope.replace_polygons(blank.polygons & self.envelope.polygons)
        if part.regions < 2:
            return part
        pieces = shapely.get_parts(part.polygons)
        is_anchored = shapely.intersects(pieces, self.solid.polygons)
        return part.replace_polygons(shapely.multipolygons(pieces[is_anchored]))

    def _close_corners(self, blank: Shape) -> Shape:
        radius = WIDTH_MARGIN * self.min_inside_radius
        dilated = blank.polygons.buffer(radius, quad_segs=QUADRANT_SEGMENTS)
        return blank.replace_polygons(dilated.buffer(-radius, quad_segs=QUADRANT_SEGMENTS))

    def _connect_pieces(self, blank: Shape) -> Shape:
        """Join the pieces that hold a solid region by the shortest bars, and drop the others."""
        pieces = shapely.get_parts(blank.polygons)
        is_anchored = shapely.intersects(pieces, self.solid.polygons)
        is_joined = np.arange(len(pieces)) == is_anchored.argmax()
        bars = []
        while (is_anchored & ~is_joined).any():  # Prim's algorithm.
            distances = shapely.distance(pieces[is_joined, None], pieces[~is_joined])
            first, second = np.unravel_index(distances.argmin(), distances.shape)
            index = np.flatnonzero(~is_joined)[second]
            bars.append(shapely.shortest_line(pieces[is_joined][first], pieces[index]))
            is_joined[index] = True
        blank = blank.replace_polygons(shapely.multipolygons(pieces[is_joined]))
        for mirror in self.mirrors:
            bars += [shapely.transform(bar, mirror.reflect_points) for bar in bars]
        return self._apply_symmetry(self._add_walls(blank, bars)) if bars else blank

    def _add_walls(self, blank: Shape, lines: list[shapely.LineString]) -> Shape:
        """Add walls of the minimum thickness along `lines`, shifted to fit in the envelope."""
        width = WIDTH_MARGIN * (self.min_wall or 2 * self.min_inside_radius)

        def project_points(points: FloatArray) -> FloatArray:
            is_outside = ~shapely.contains_xy(self._wall_centres, *points.T)
            links = shapely.shortest_line(shapely.points(points[is_outside]), self._wall_centres)
            points[is_outside] = shapely.get_coordinates(links)[1::2]
            return points

        if not self._wall_centres.is_empty:
            shapely.prepare(self._wall_centres)
            lines = [line.segmentize(width) if line.length else line for line in lines]
            lines = shapely.transform(lines, project_points)
        walls = shapely.buffer(shapely.simplify(lines, width / 200), width / 2, quad_segs=6)
        return blank.replace_polygons(shapely.union_all([blank.polygons, *walls]))

    def _estimate_offset(self, part: Shape) -> float:
        """Return the offset of the free outline that gives the held area, to first order."""
        if not self.area or part.is_empty:
            return 0.0
        free_length = (part.polygons.boundary & self._free_region).length
        return float((self.area - part.area) / max(free_length, 0.1 * self.envelope.extent))
