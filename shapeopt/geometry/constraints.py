"""Geometric constraints, which are checked before a design is solved."""

import math
from dataclasses import dataclass

from shapeopt.geometry.shape import Shape
from shapeopt.geometry.thickness import measure_gaps, measure_walls

WIDTH_TOLERANCE = 0.05  # Fraction of the minimum wall and gap.
ROUNDING_TOLERANCE = 1e-9  # Relative violations below this are rounding errors.
EMPTY_SHAPE_VIOLATION = 10.0


@dataclass(frozen=True, kw_only=True)
class GeometricConstraints:
    """Bounds on a design's geometry. Lengths and areas are in the shape's units.

    Attributes:
        min_wall: Minimum wall thickness, checked to within 5%; 0 for none.
        min_gap: Minimum gap width, checked to within 5%; 0 for none.
        min_area: Minimum area; 0 for none.
        max_area: Maximum area.
        connected: Whether the design must be one piece.
        keep_in: The region that must contain all material.
        keep_out: The region that must contain no material.
        piece_count: The exact number of disconnected pieces; None for any.
    """

    min_wall: float = 0.0
    min_gap: float = 0.0
    min_area: float = 0.0
    max_area: float = math.inf
    connected: bool = False
    keep_in: Shape | None = None
    keep_out: Shape | None = None
    piece_count: int | None = None

    def compute_violations(self, shape: Shape) -> dict[str, float]:
        """Check a design against every constraint.

        Args:
            shape: The repaired design.

        Returns:
            The relative violation (dimensionless, positive) of each violated constraint, by
            name. It is empty if the design satisfies all of them.
        """
        if shape.is_empty:
            return {"no material": EMPTY_SHAPE_VIOLATION}
        area, piece_count = shape.area, shape.regions
        violations = {
            "min_area": 1 - area / self.min_area if self.min_area else 0.0,
            "max_area": area / self.max_area - 1,
            "connected": 1 - 1 / piece_count if self.connected else 0.0,
        }
        if self.piece_count:
            lower, upper = sorted((piece_count, self.piece_count))
            violations["piece_count"] = 1 - lower / upper
        if self.min_wall:
            wall = measure_walls(shape, self.min_wall).narrowest
            violations["min_wall"] = 1 - WIDTH_TOLERANCE - wall / self.min_wall
        if self.min_gap:
            gap = measure_gaps(shape, self.min_gap).narrowest
            violations["min_gap"] = 1 - WIDTH_TOLERANCE - gap / self.min_gap
        if self.keep_in:
            violations["keep_in"] = (shape.polygons - self.keep_in.polygons).area / area
        if self.keep_out:
            violations["keep_out"] = (shape.polygons & self.keep_out.polygons).area / area
        return {name: value for name, value in violations.items() if value > ROUNDING_TOLERANCE}
