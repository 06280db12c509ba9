"""Repair: the conversion of a decoded shape into a manufacturable part."""

import math
from dataclasses import dataclass, replace

import numpy as np
import shapely

from shapeopt.geometry.centreline import convert_to_sheet
from shapeopt.geometry.design_rules import DesignRules
from shapeopt.geometry.fairing import smooth_outline
from shapeopt.geometry.marks import restore_marks
from shapeopt.geometry.outline import build_from_rings, compute_deviation
from shapeopt.geometry.shape import Shape
from shapeopt.geometry.symmetry import AVERAGING_TOLERANCE, symmetrise_shape
from shapeopt.geometry.thickness import measure_gaps, measure_walls

REPAIR_THRESHOLD = 0.96  # Fraction of the minimum wall or gap; within the constraints' tolerance.
MAX_PASSES = 6


@dataclass(frozen=True, kw_only=True)
class Repair:
    """The operations applied to every design before it is scored.

    Lengths are in the shape's units. A step whose setting is 0 is skipped, so `Repair()` changes
    nothing. Repair is idempotent, except for `origin_offset` and for sheets, which a second
    repair moves by up to 5% of their thickness.

    Attributes:
        symmetry: The order of the rotational symmetry about `symmetry_centre`.
        diameter: The swept diameter to which the shape is scaled, about `symmetry_centre`.
        min_wall: The thickness to which thinner walls are thickened.
        min_gap: The width below which gaps are filled.
        min_island_size: The bounding-box diagonal below which pieces and holes are removed.
        fairing: The wavelength below which ripples are removed.
        sheet: The thickness of the unbranched strips that replace the blades. It supersedes
            `min_wall` and `min_gap`.
        min_bend_radius: The minimum radius of a sheet blade's centre line.
        shaft: The diameter of a disc at `symmetry_centre` that every design contains.
        origin_offset: The final translation, which moves designs to the baseline's position.
        template: The shape whose marked edges and holes every design keeps exactly.
        units: The units that replace those of the incoming shapes; None keeps them.
        symmetry_centre: The centre of rotation, in the coordinates of the incoming shapes.
        design_rules: The rules of a machined part, enforced after `origin_offset`.
    """

    symmetry: int = 1
    diameter: float = 0.0
    min_wall: float = 0.0
    min_gap: float = 0.0
    min_island_size: float = 0.0
    fairing: float = 0.0
    sheet: float = 0.0
    min_bend_radius: float = 0.0
    shaft: float = 0.0
    origin_offset: tuple[float, float] = (0.0, 0.0)
    template: Shape | None = None
    units: str | None = None
    symmetry_centre: tuple[float, float] = (0.0, 0.0)
    design_rules: DesignRules | None = None

    def __call__(self, shape: Shape) -> Shape:
        """Return the repaired `shape`, which is empty if no material remains."""
        if self.units and shape.units != self.units:
            shape = replace(shape, units=self.units)
        centre = np.array(self.symmetry_centre)
        if centre.any():
            shape = shape.translated(*-centre)
        shape = self._convert_to_sheet(shape) if self.sheet else self._enforce_min_features(shape)
        if (offset := centre + self.origin_offset).any():
            shape = shape.translated(*offset)
        if self.design_rules:
            shape = self.design_rules.enforce_rules(shape)
        return restore_marks(shape, self.template) if self.template else shape

    def add_shaft(self, shape: Shape) -> Shape:
        """Return `shape`, which is centred on the origin, united with the shaft's disc."""
        if not self.shaft or shape.is_empty:
            return shape
        disc = self._shaft_disc
        if (disc - shape.polygons).area < 0.01 * disc.area:
            return shape
        return shape.replace_polygons(shape.polygons | disc)

    def remove_shaft(self, shape: Shape) -> Shape:
        """Return the blades of `shape`; a blade that meets the shaft ends just outside it."""
        if not self.shaft:
            return shape
        return shape.replace_polygons(shape.polygons - self._shaft_disc.buffer(0.01 * self.shaft))

    @property
    def _shaft_disc(self) -> shapely.Polygon:
        return shapely.Point(0, 0).buffer(self.shaft / 2, quad_segs=6 * self.symmetry)

    def _convert_to_sheet(self, shape: Shape) -> Shape:
        shape = self._clean_outline(shape)
        blades = convert_to_sheet(shape, self.sheet, self.min_bend_radius)
        if self.diameter and not blades.is_empty:
            # Thinner blades sweep a smaller circle, and scaling them would change the thickness.
            enlarged = shape.scaled(self.diameter / 2 / blades.swept_radius)
            blades = convert_to_sheet(enlarged, self.sheet, self.min_bend_radius)
        blades = symmetrise_shape(blades, self.symmetry, self.sheet / 2)
        return self.add_shaft(self._scale_to_diameter(blades))

    def _enforce_min_features(self, shape: Shape) -> Shape:
        valid_shape = None
        for _ in range(MAX_PASSES):
            shape = self._clean_outline(shape)
            if shape is valid_shape or shape.is_empty:
                return shape
            repaired = self._thicken_walls(self._fill_gaps(self.add_shaft(shape)))
            valid_shape = shape if repaired is shape else None
            shape = repaired
        return self._clean_outline(shape)

    def _clean_outline(self, shape: Shape) -> Shape:
        shape = remove_islands(self._scale_to_diameter(shape), self.min_island_size)
        if self.fairing:
            shape = smooth_outline(shape, self.fairing)
        tolerance = AVERAGING_TOLERANCE * 2 * shape.swept_radius
        return self._scale_to_diameter(symmetrise_shape(shape, self.symmetry, tolerance))

    def _scale_to_diameter(self, shape: Shape) -> Shape:
        if not self.diameter or shape.is_empty:
            return shape
        factor = self.diameter / 2 / shape.swept_radius
        return shape if abs(factor - 1) < 1e-9 else shape.scaled(factor)

    def _fill_gaps(self, shape: Shape) -> Shape:
        if (
            not self.min_gap
            or measure_gaps(shape, self.min_gap).narrowest >= REPAIR_THRESHOLD * self.min_gap
        ):
            return shape
        # The radius has a margin, so that the new fillets still satisfy `min_gap` once faired.
        radius = 0.53 * self.min_gap
        closed = shape.polygons.buffer(radius, quad_segs=8).buffer(-radius, quad_segs=8)
        return shape.replace_polygons(closed | shape.polygons)

    def _thicken_walls(self, shape: Shape) -> Shape:
        if not self.min_wall:
            return shape
        spans = measure_walls(shape, self.min_wall)
        if spans.narrowest >= REPAIR_THRESHOLD * self.min_wall:
            return shape
        added = shapely.buffer(spans.build_midlines(), self.min_wall / 2, quad_segs=8)
        return shape.replace_polygons(shapely.union_all([shape.polygons, *added]))


def remove_islands(shape: Shape, min_size: float) -> Shape:
    """Remove small pieces and holes.

    Args:
        shape: The shape to clean.
        min_size: The minimum diagonal of a ring's bounding box, in the shape's units.

    Returns:
        The cleaned shape, or `shape` itself if no ring is smaller.
    """
    rings = shape.rings()
    retained = [ring for ring in rings if np.hypot(*np.ptp(ring, axis=0)) >= min_size]
    return shape if len(retained) == len(rings) else build_from_rings(retained, shape)


def measure_repair_change(repair: Repair, baseline: Shape) -> float:
    """Measure how far a repair moves the outline of a drawing.

    Args:
        repair: The study's repair.
        baseline: The drawing in its own position, to which `origin_offset` moves designs.

    Returns:
        The largest displacement as a fraction of the bounding box's diagonal; infinite if the
        repair removes all material.
    """
    repaired = repair(baseline.translated(*-np.array(repair.origin_offset)))
    if repaired.is_empty:
        return math.inf
    diagonal = math.dist(baseline.bounds[:2], baseline.bounds[2:])
    return compute_deviation(repaired, baseline) / diagonal
