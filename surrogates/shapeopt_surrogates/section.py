"""Geometric properties of a beam's cross-section, exact for its polygons."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from shapeopt.errors import make_unknown_name_error
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Metric, Result, ResultWarning
from shapeopt.units import METRES_PER_UNIT, UNSPECIFIED

METRICS = (
    Metric("area", "Area", "{length}^2"),
    Metric("perimeter", "Perimeter", "{length}"),
    Metric("holes", "Holes"),
    Metric("width", "Width", "{length}"),
    Metric("height", "Height", "{length}"),
    Metric("cx", "Centroid x", "{length}"),
    Metric("cy", "Centroid y", "{length}"),
    Metric("ixx", "Second moment of area about x", "{length}^4"),
    Metric("iyy", "Second moment of area about y", "{length}^4"),
    Metric("ixy", "Product of area", "{length}^4"),
    Metric("i11", "Major principal second moment", "{length}^4"),
    Metric("i22", "Minor principal second moment", "{length}^4"),
    Metric("phi", "Angle of the major principal axis", "deg"),
    Metric("zxx", "Section modulus about x", "{length}^3"),
    Metric("zyy", "Section modulus about y", "{length}^3"),
    Metric("zxx_top", "Section modulus about x, top fibre", "{length}^3"),
    Metric("zxx_bottom", "Section modulus about x, bottom fibre", "{length}^3"),
    Metric("zyy_right", "Section modulus about y, right fibre", "{length}^3"),
    Metric("zyy_left", "Section modulus about y, left fibre", "{length}^3"),
    Metric("rx", "Radius of gyration about x", "{length}"),
    Metric("ry", "Radius of gyration about y", "{length}"),
    Metric("ixx_per_area", "Second moment about x per area", "{length}^2"),
    Metric("iyy_per_area", "Second moment about y per area", "{length}^2"),
)


@dataclass(frozen=True)
class SectionEvaluator:
    """Scores a cross-section by `compute_section_properties`.

    Attributes:
        units: Length unit of the metrics. Default: that of the shape.
    """

    version: ClassVar[str] = "1"

    units: str | None = None

    def __post_init__(self) -> None:
        if self.units is not None and self.units not in METRES_PER_UNIT:
            raise make_unknown_name_error("unit", self.units, METRES_PER_UNIT)

    @property
    def fidelities(self) -> tuple[str, ...]:
        """The single fidelity level, which is exact."""
        return ("standard",)

    @property
    def metric_definitions(self) -> tuple[Metric, ...]:
        """Labels and units of the metrics."""
        unit = self.units or "{length}"
        return tuple(Metric(m.name, m.label, m.format_unit(unit)) for m in METRICS)

    def evaluate(self, shape: Shape, fidelity: str = "standard") -> Result:
        """Return the section properties of `shape`. An empty shape is `invalid`."""
        if shape.is_empty:
            return Result("invalid", message="the section is empty")
        if self.units and shape.units != UNSPECIFIED:
            shape = shape.in_units(self.units)
        message = f"its {shape.regions} separate pieces are assumed to bend as one"
        warnings = (ResultWarning("disconnected_section", message),) if shape.regions > 1 else ()
        return Result("ok", compute_section_properties(shape), warnings=warnings)


def compute_section_properties(shape: Shape) -> dict[str, float]:
    """Return the area, centroidal second moments and elastic section moduli of a section.

    The integrals follow from Green's theorem over the polygons' edges.

    Args:
        shape: A non-empty cross-section.

    Returns:
        The values of `METRICS` by name, in powers of `shape.units`. `ixx` resists bending about
        the x axis. `phi` is the counter-clockwise angle from x to the major principal axis, in
        degrees. `zxx` and `zyy` are the moduli of the extreme fibre.
    """
    area, (cx, cy) = shape.area, shape.centroid
    rings = [ring - (cx, cy) for ring in shape.rings()]
    x, y = np.concatenate(rings).T
    u, v = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings]).T
    cross = x * v - u * y
    ixx = float(cross @ (y * y + y * v + v * v)) / 12
    iyy = float(cross @ (x * x + x * u + u * u)) / 12
    ixy = float(cross @ (x * v + 2 * x * y + 2 * u * v + u * y)) / 24
    ixy = ixy if abs(ixy) > 1e-13 * (ixx + iyy) else 0.0
    mean, mohr_radius = (ixx + iyy) / 2, math.hypot((ixx - iyy) / 2, ixy)
    x0, y0, x1, y1 = shape.bounds
    return {
        "area": area,
        "perimeter": shape.polygons.length,
        "holes": shape.holes,
        "width": x1 - x0,
        "height": y1 - y0,
        "cx": cx,
        "cy": cy,
        "ixx": ixx,
        "iyy": iyy,
        "ixy": ixy,
        "i11": mean + mohr_radius,
        "i22": mean - mohr_radius,
        "phi": math.degrees(math.atan2(0.0 - 2 * ixy, ixx - iyy) / 2),
        "zxx": ixx / max(y1 - cy, cy - y0),
        "zyy": iyy / max(x1 - cx, cx - x0),
        "zxx_top": ixx / (y1 - cy),
        "zxx_bottom": ixx / (cy - y0),
        "zyy_right": iyy / (x1 - cx),
        "zyy_left": iyy / (cx - x0),
        "rx": math.sqrt(ixx / area),
        "ry": math.sqrt(iyy / area),
        "ixx_per_area": ixx / area,
        "iyy_per_area": iyy / area,
    }
