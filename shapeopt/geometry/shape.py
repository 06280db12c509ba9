"""The Shape: the geometry type that passes between all parts of shapeopt."""

import hashlib
import html
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from shapeopt.arrays import FloatArray, IntArray
from shapeopt.units import get_conversion_factor

MARK_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00")
THUMBNAIL_PIXELS = 240


def rotate_points(points: FloatArray, turns: float) -> FloatArray:
    """Rotate points counter-clockwise about the origin.

    Args:
        points: (n, 2) coordinates.
        turns: The angle in revolutions.

    Returns:
        The (n, 2) rotated coordinates.
    """
    # A matrix product may round a ring's first and last point differently.
    cos, sin = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
    x, y = points.T
    return np.column_stack([cos * x - sin * y, sin * x + cos * y])


def get_ring_points(polygons: shapely.MultiPolygon) -> tuple[FloatArray, IntArray]:
    """Return the vertices of all rings, each ring ending with its first vertex.

    Args:
        polygons: The polygons whose exterior and interior rings are listed.

    Returns:
        The (n, 2) coordinates and the (n,) ring index of each vertex.
    """
    rings = shapely.get_rings(shapely.get_parts(polygons))
    points, ring_indices = shapely.get_coordinates(rings, return_index=True)
    return points, ring_indices


@dataclass(frozen=True, repr=False)
class Mark:
    """A segment of the outline on a named layer, such as a mounting face or a bolt hole.

    Attributes:
        layer: The name of the drawing's layer.
        line: The marked edges in the shape's coordinates; closed for a whole hole or outline.
    """

    layer: str
    line: shapely.LineString

    def __repr__(self) -> str:
        kind = "closed" if self.line.is_closed else "open"
        return f"<Mark {self.layer!r}: {kind}, length {self.line.length:.4g}>"


@dataclass(frozen=True, repr=False)
class Shape:
    """A cross-section: polygons with holes, with y up. It may be empty.

    Construct it with `Shape.of`, which orients every ring so that material lies to its left.
    A notebook displays a Shape as a drawing.

    Attributes:
        polygons: The material, as a shapely MultiPolygon.
        units: The length unit of the coordinates, such as "mm", or "unspecified".
        marks: The edges and holes of the layers that were named in `marks` when the drawing
            was read. A study keeps them exact in every design, so an evaluator can attach
            supports and loads to `[m.line for m in shape.marks if m.layer == "BOLT"]`.
    """

    polygons: shapely.MultiPolygon
    units: str = "m"
    marks: tuple[Mark, ...] = ()

    @classmethod
    def of(
        cls, geometry: shapely.Geometry, units: str = "m", marks: tuple[Mark, ...] = ()
    ) -> Shape:
        """Build a Shape from the polygons of any shapely geometry.

        Args:
            geometry: Its points, lines and zero-area polygons are ignored.
            units: The length unit of the coordinates.
            marks: Marked segments of the outline.

        Returns:
            The Shape, with material to the left of every ring.
        """
        parts = shapely.get_parts(geometry)
        if isinstance(geometry, shapely.MultiPolygon) and (shapely.area(parts) > 0).all():
            return cls(shapely.orient_polygons(geometry), units, marks)
        parts = shapely.get_parts(parts)
        solid = parts[shapely.area(parts) > 0]
        polygons = shapely.multipolygons(solid) if len(solid) else shapely.MultiPolygon()
        return cls(shapely.orient_polygons(polygons), units, marks)

    @property
    def is_empty(self) -> bool:
        """Whether the shape has no material."""
        return bool(self.polygons.is_empty)

    @property
    def area(self) -> float:
        """The area of the material, in `units` squared."""
        return float(self.polygons.area)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The bounding box (x_min, y_min, x_max, y_max)."""
        x_min, y_min, x_max, y_max = self.polygons.bounds
        return x_min, y_min, x_max, y_max

    @property
    def extent(self) -> float:
        """The longer side of the bounding box, in `units`."""
        x_min, y_min, x_max, y_max = self.bounds
        return max(x_max - x_min, y_max - y_min)

    @property
    def centroid(self) -> tuple[float, float]:
        """The (x, y) centroid of the material."""
        point = self.polygons.centroid
        return point.x, point.y

    @property
    def regions(self) -> int:
        """The number of disconnected pieces."""
        return int(shapely.get_num_geometries(self.polygons))

    @property
    def holes(self) -> int:
        """The number of holes in all pieces."""
        return int(shapely.get_num_interior_rings(shapely.get_parts(self.polygons)).sum())

    @property
    def swept_radius(self) -> float:
        """The distance from the origin to the farthest point, in `units`."""
        return float(np.hypot(*shapely.get_coordinates(self.polygons).T).max(initial=0.0))

    @property
    def digest(self) -> str:
        """A hash of the polygons and units that is independent of each ring's start vertex."""
        outline = shapely.to_wkb(shapely.normalize(self.polygons))
        return hashlib.sha256(outline + self.units.encode()).hexdigest()[:32]

    def rings(self) -> list[FloatArray]:
        """Return every ring as (n, 2) vertices, the first not repeated, material on the left."""
        points, ring_indices = get_ring_points(self.polygons)
        ends = np.cumsum(np.bincount(ring_indices)).tolist()
        return [points[start : end - 1] for start, end in pairwise([0, *ends])]

    def replace_polygons(self, geometry: shapely.Geometry) -> Shape:
        """Return a Shape of the polygons in `geometry`, with the same units and marks."""
        return Shape.of(geometry, self.units, self.marks)

    def map_points(self, transform: Callable[[FloatArray], FloatArray]) -> Shape:
        """Return the Shape with `transform` applied to the (n, 2) vertices of rings and marks."""
        marks = tuple(Mark(m.layer, shapely.transform(m.line, transform)) for m in self.marks)
        return Shape.of(shapely.transform(self.polygons, transform), self.units, marks)

    def scaled(self, factor: float) -> Shape:
        """Return the Shape scaled by `factor` about the origin."""
        return self.map_points(lambda points: points * factor)

    def translated(self, x: float, y: float) -> Shape:
        """Return the Shape translated by (`x`, `y`), in `units`."""
        return self.map_points(lambda points: points + np.array([x, y]))

    def rotated(self, degrees: float) -> Shape:
        """Return the Shape rotated counter-clockwise about the origin by `degrees`."""
        return self.map_points(lambda points: rotate_points(points, degrees / 360))

    def mirrored(self) -> Shape:
        """Return the Shape reflected in the x axis."""
        return self.map_points(lambda points: points * np.array([1.0, -1.0]))

    def in_units(self, units: str) -> Shape:
        """Return the same part with its coordinates converted to `units`.

        Raises:
            InputError: If either unit is not a physical length unit.
        """
        scaled = self.scaled(get_conversion_factor(self.units, units))
        return Shape(scaled.polygons, units, scaled.marks)

    def __repr__(self) -> str:
        if self.is_empty:
            return "<Shape: empty>"
        x_min, y_min, x_max, y_max = self.bounds
        layers = ", ".join(dict.fromkeys(mark.layer for mark in self.marks))
        return (
            f"<Shape: {x_max - x_min:.4g} x {y_max - y_min:.4g} {self.units}, "
            f"area={self.area:.5g}, regions={self.regions}, holes={self.holes}"
            f"{f', marks: {layers}' if layers else ''}>"
        )

    def _repr_svg_(self) -> str | None:
        """Return the SVG thumbnail that a notebook displays, or None for an empty shape."""
        if self.is_empty:
            return None
        x_min, y_min, x_max, y_max = self.bounds
        scale, margin = THUMBNAIL_PIXELS / self.extent, 4

        def format_points(points: FloatArray) -> str:
            pixels = (points - (x_min, y_max)) * (scale, -scale) + margin
            return " ".join(f"{x:.2f},{y:.2f}" for x, y in pixels)

        outline = "".join(f"M{format_points(ring)}Z" for ring in self.rings())
        layers = list(dict.fromkeys(mark.layer for mark in self.marks))
        marks = "".join(
            f'<polyline points="{format_points(shapely.get_coordinates(mark.line))}" fill="none" '
            f'stroke="{MARK_COLOURS[layers.index(mark.layer) % len(MARK_COLOURS)]}" '
            f'stroke-width="2"><title>{html.escape(mark.layer)}</title></polyline>'
            for mark in self.marks
        )
        width, height = (scale * side + 2 * margin for side in (x_max - x_min, y_max - y_min))
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}">'
            f"<title>{html.escape(repr(self))}</title>"
            f'<path d="{outline}" fill="#4c78a8" fill-rule="evenodd"/>{marks}</svg>'
        )
