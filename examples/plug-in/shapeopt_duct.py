"""An installable evaluator. Its fields are its options in a study file."""

from dataclasses import dataclass

from shapely import Polygon

from shapeopt import Result, Shape
from shapeopt.protocols import Metric


@dataclass(frozen=True)
class Duct:
    """Scores a section's holes as ducts. `blockage` is the area fraction lost to deposits."""

    blockage: float = 0.0

    metric_definitions = (
        Metric("hydraulic_diameter", "Hydraulic diameter", "{length}"),
        Metric("flow_area", "Flow area", "{length}^2"),
    )

    @property
    def fidelities(self) -> tuple[str, ...]:
        return ("standard",)

    def evaluate(self, shape: Shape, fidelity: str) -> Result:
        ducts = [Polygon(ring) for region in shape.polygons.geoms for ring in region.interiors]
        if not ducts:
            return Result("invalid", message="the section has no hole")
        area = (1 - self.blockage) * sum(duct.area for duct in ducts)
        wetted_perimeter = sum(duct.length for duct in ducts)
        return Result("ok", {"hydraulic_diameter": 4 * area / wetted_perimeter, "flow_area": area})
