"""The repair of rotors that are rolled from sheet, so that the scored rotor is the built one."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from shapeopt.arrays import FloatArray
from shapeopt.cad.sheet_metal import POLYLINE_TOLERANCE, fit_blades, thicken_blades
from shapeopt.cad.tangent_arcs import ArcChain
from shapeopt.geometry.centreline import extract_centre_lines
from shapeopt.geometry.repair import Repair
from shapeopt.geometry.shape import Shape, rotate_points

RADIUS_MARGIN = 1.05
"""Factor on the minimum bend radius, which covers the final scaling to the swept diameter."""
GAP_MARGIN = 1.25
"""Factor on the minimum gap between a blade and the shaft, which covers the error of the fit."""
MAX_WELD_OFFSET = 0.6
"""A blade that passes within this fraction of the shaft's radius from the axis is welded to it."""
MAX_COUNTERPART_DISTANCE = 0.05
"""Mean distance over diameter within which a line is the rotated copy of another."""


@dataclass(frozen=True)
class RolledSheetRepair(Repair):
    """A sheet repair that ends by fitting each blade with a few tangent arcs.

    Closed cavities are filled first. A blade that runs into the shaft ends on it, and one that
    grazes the shaft is cut back by the minimum gap.

    Attributes:
        max_radii: Maximum number of arcs in a blade.
    """

    max_radii: int = field(kw_only=True)

    def __call__(self, shape: Shape) -> Shape:
        """Return the repaired `shape`, which is empty if no blade remains."""
        exteriors = shapely.get_exterior_ring(shapely.get_parts(shape.polygons))
        if shape.holes:
            shape = shape.replace_polygons(shapely.union_all(shapely.polygons(exteriors)))
        shape = Repair.__call__(replace(self, shaft=0.0), shape)
        lines = [] if shape.is_empty else self._symmetrise_lines(extract_centre_lines(shape))
        lines = [part for line in lines for part in self._cut_at_shaft(line)]
        if not lines:
            return shape.replace_polygons(shapely.MultiPolygon())
        min_radius = RADIUS_MARGIN * max(self.min_bend_radius, self.sheet)
        blades = fit_blades(lines, self.sheet, min_radius=min_radius, max_radii=self.max_radii)
        for _ in range(2):  # Moving a root onto the shaft changes the swept radius slightly.
            points = np.vstack([b.to_polyline(POLYLINE_TOLERANCE * self.sheet) for b in blades])
            scale = (self.diameter - self.sheet) / 2 / np.hypot(*points.T).max()
            blades = [self._move_root(b.transform_about_origin(scale=scale)) for b in blades]
        rolled = thicken_blades(blades, self.sheet, shape)
        return self.add_shaft(rolled.scaled(self.diameter / 2 / rolled.swept_radius))

    @property
    def _shaft_gap(self) -> float:
        return GAP_MARGIN * max(self.min_gap, 2 * self.sheet)

    def _symmetrise_lines(self, lines: list[FloatArray]) -> list[FloatArray]:
        """Replace the counterparts of each line, longest first, by its rotated copies.

        A region that branches has one centre line, which need not be symmetric.
        """
        remaining = sorted(map(shapely.LineString, lines), key=lambda line: -line.length)
        max_distance, symmetric = MAX_COUNTERPART_DISTANCE * self.diameter, []
        while remaining:
            points = shapely.get_coordinates(remaining.pop(0))
            copy_count = self.symmetry
            if (
                copy_count % 2 == 0
                and np.hypot(*(points + points[::-1]).T).max() < 2 * max_distance
            ):
                # An S-shaped blade through the axis is its own copy after half a revolution.
                points, copy_count = (points - points[::-1]) / 2, copy_count // 2
            for index in range(copy_count):
                copy = rotate_points(points, index / self.symmetry)
                probes = shapely.points(copy[:: len(copy) // 8 + 1])
                distances = [shapely.distance(line, probes).mean() for line in remaining]
                if index and distances and min(distances) < max_distance:
                    del remaining[int(np.argmin(distances))]
                symmetric.append(copy)
        return symmetric

    def _cut_at_shaft(self, points: FloatArray) -> list[FloatArray]:
        """Return the parts of a centre line outside the shaft, without fragments."""
        line, axis = shapely.LineString(points), shapely.Point(0, 0)
        if self.shaft:
            is_welded = line.distance(axis) < MAX_WELD_OFFSET * self.shaft / 2
            radius = (self.shaft + self.sheet) / 2 + (0 if is_welded else self._shaft_gap)
            line = line - axis.buffer(radius)
        parts = shapely.get_parts(line)
        return [shapely.get_coordinates(p) for p in parts if p.length > self.min_island_size]

    def _move_root(self, blade: ArcChain) -> ArcChain:
        """Translate a welded blade radially, until its round end overlaps the shaft."""
        if not self.shaft or abs(blade.start) > (self.shaft + self.sheet + self._shaft_gap) / 2:
            return blade
        radius = self.shaft / 2 + self.sheet / 8
        return replace(blade, start=blade.start * radius / abs(blade.start))
