"""Sections of beams and extrusions, in millimetres, centred on the origin with y up."""

from collections.abc import Mapping

import numpy as np
import shapely

from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Parameter

WIDTH, DEPTH = 100.0, 200.0
MIN_THICKNESS = 4.0
# Heights of a free-form beam's width variables above the neutral axis, in half depths.
STATIONS = (0.0, 0.3, 0.55, 0.75, 0.88, 1.0)
PROFILE_WIDTH, PROFILE_DEPTH = 120.0, 60.0


class _BeamFamily:
    units = "mm"
    bounds = (-WIDTH / 2, -DEPTH / 2, WIDTH / 2, DEPTH / 2)


class FreeBeam(_BeamFamily):
    """A doubly symmetric section 200 mm deep, whose width is free at each of six heights.

    The family contains bars, diamonds and crosses as well as I sections, and favours none.
    """

    parameters = tuple(Parameter(f"width_{k}", MIN_THICKNESS, WIDTH) for k in range(len(STATIONS)))

    def build(self, values: Mapping[str, float]) -> Shape:
        quarter = [(values[f"width_{k}"] / 2, s * DEPTH / 2) for k, s in enumerate(STATIONS)]
        right = np.vstack([np.array(quarter[:0:-1]) * (1, -1), quarter])
        return Shape.of(shapely.Polygon(np.vstack([right, -right])), self.units)


class IBeam(_BeamFamily):
    """A rolled I section with parallel flanges and round roots."""

    parameters = (
        Parameter("depth", 100, DEPTH),
        Parameter("width", 50, WIDTH),
        Parameter("flange", MIN_THICKNESS, 25),
        Parameter("web", MIN_THICKNESS, 20),
        Parameter("root_radius", 0, 12),
    )

    def build(self, values: Mapping[str, float]) -> Shape:
        section = _build_rounded_box(values["width"], values["depth"], 0)
        bay = _build_rounded_box(
            WIDTH, values["depth"] - 2 * values["flange"], values["root_radius"]
        )
        for side in (-1, 1):
            shift = np.array([side * (WIDTH + values["web"]) / 2, 0])
            section -= shapely.Polygon(shapely.get_coordinates(bay) + shift)
        return Shape.of(section, self.units)


class HollowBeam(_BeamFamily):
    """A rectangular tube with round corners, whose flanges and webs may differ in thickness."""

    parameters = (
        Parameter("depth", 100, DEPTH),
        Parameter("width", 50, WIDTH),
        Parameter("flange", MIN_THICKNESS, 25),
        Parameter("web", MIN_THICKNESS, 15),
        Parameter("inner_radius", 0, 9),
    )

    def build(self, values: Mapping[str, float]) -> Shape:
        width, depth, web, flange = (values[name] for name in ("width", "depth", "web", "flange"))
        outer = _build_rounded_box(width, depth, values["inner_radius"] + min(web, flange))
        inner = _build_rounded_box(width - 2 * web, depth - 2 * flange, values["inner_radius"])
        return Shape.of(outer - inner, self.units)


class Extrusion:
    """A profile of 120 x 60 mm with several cells; `lean` tilts its ribs as in a truss."""

    units = "mm"
    bounds = (-PROFILE_WIDTH / 2, -PROFILE_DEPTH / 2, PROFILE_WIDTH / 2, PROFILE_DEPTH / 2)
    parameters = (
        Parameter("cells", 2, 5, 1),
        Parameter("face", 2, 8),
        Parameter("side", 2, 6),
        Parameter("rib", 1.5, 4),
        Parameter("lean", 0, 0.6),
        Parameter("radius", 0.5, 3),
    )

    def build(self, values: Mapping[str, float]) -> Shape:
        count, radius = round(values["cells"]), values["radius"]
        width, depth = PROFILE_WIDTH - 2 * values["side"], PROFILE_DEPTH - 2 * values["face"]
        pitch = width / count
        ribs = []
        for k in range(1, count):
            middle = np.array([k * pitch - width / 2, 0])
            half = np.array([(-1) ** k * values["lean"] * pitch / 2, depth / 2])
            ribs.append(shapely.LineString([middle - 2 * half, middle + 2 * half]))
        inside = _build_rounded_box(width, depth, 0)
        cells = inside - shapely.union_all(shapely.buffer(ribs, values["rib"] / 2))
        cells = cells.buffer(-radius, join_style="mitre").buffer(radius)
        return Shape.of(
            _build_rounded_box(PROFILE_WIDTH, PROFILE_DEPTH, radius) - cells, self.units
        )


def _build_rounded_box(width: float, depth: float, radius: float) -> shapely.Polygon:
    x, y = width / 2 - radius, depth / 2 - radius
    return shapely.box(-x, -y, x, y).buffer(radius)
