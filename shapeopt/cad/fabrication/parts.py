"""The parts of a sheet-metal rotor, as exact lines and arcs in mm.

Each stage is a unit of blades between two identical plates. Tabs on the blades pass through slots
in the plates and end flush with them, so that stages stack plate to plate.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from shapeopt.cad.curves import Arc
from shapeopt.cad.tangent_arcs import ArcChain
from shapeopt.errors import InputError

TAB_PITCH_MM, MAX_TAB_WIDTH_MM = 150.0, 25.0
MAX_BOLT_HOLE_DIAMETER_MM = 6.5
BOLT_COUNT = 4
POLYLINE_TOLERANCE_MM = 0.005


@dataclass(frozen=True)
class Blank:
    """The flat pattern that congruent blades share.

    Attributes:
        blades: The centre lines of those blades in one stage.
        tabs: (start, end) of each tab along the developed length, on both edges.
    """

    blades: list[ArcChain]
    tabs: list[tuple[float, float]]

    @property
    def length(self) -> float:
        """The developed length at the middle of the sheet (K-factor 0.5)."""
        return self.blades[0].length


@dataclass(frozen=True, kw_only=True)
class RotorParts:
    """The dimensions of every part, in mm.

    Attributes:
        blades: Centre lines of the blades in the lowest stage.
        thickness: Blade thickness.
        stage_height: Blade height between the two plates of a stage.
        stage_count: Number of stages.
        stage_angle: Counter-clockwise rotation of each stage against the one below, in degrees.
        plate_thickness: Plate thickness, which is also the tab height.
        plate_diameter: Plate diameter.
        shaft_diameter: Shaft diameter.
        clearance: Gap on each side of a tab or the shaft.
    """

    blades: list[ArcChain]
    thickness: float
    stage_height: float
    stage_count: int
    stage_angle: float
    plate_thickness: float
    plate_diameter: float
    shaft_diameter: float
    clearance: float

    def __post_init__(self) -> None:
        strips = [_build_strip_polygon(blade, self.thickness) for blade in self.blades]
        if any(blade.radii.min() <= self.thickness / 2 + self.clearance for blade in self.blades):
            raise InputError(
                f"a blade has a bend too tight to roll from {self.thickness:.3g} mm sheet: "
                "use a smaller `max_radii`, or round the drawing's corners"
            )
        shaft = shapely.Point(0, 0).buffer(self.shaft_diameter / 2, quad_segs=32)
        if shapely.union_all([shaft, *strips]).area < shapely.area([shaft, *strips]).sum() - 1e-3:
            raise InputError(
                "the rolled blades intersect each other or the shaft: use a larger `max_radii`"
            )
        if self.plate_diameter / 2 < self.swept_radius + self.thickness:
            raise InputError(
                f"`plate_diameter` is {self.plate_diameter:.4g} mm, but the blades sweep "
                f"{2 * self.swept_radius:.4g} mm: the plates must extend beyond the slots"
            )

    @cached_property
    def swept_radius(self) -> float:
        """The distance from the axis to the farthest blade surface."""
        points = np.vstack([blade.to_polyline(POLYLINE_TOLERANCE_MM) for blade in self.blades])
        return float(np.hypot(*points.T).max()) + self.thickness / 2

    @property
    def stage_pitch(self) -> float:
        """The height of one stage with its two plates."""
        return self.stage_height + 2 * self.plate_thickness

    @property
    def shaft_overhang(self) -> float:
        """The length by which the shaft extends beyond each outer plate, for bearings."""
        return 4 * self.shaft_diameter

    @property
    def shaft_length(self) -> float:
        """The total length of the shaft."""
        return self.stage_count * self.stage_pitch + 2 * self.shaft_overhang

    @cached_property
    def blanks(self) -> list[Blank]:
        """One blank for each set of congruent blades."""
        groups: dict[tuple[float, ...], list[ArcChain]] = {}
        for blade in self.blades:
            key = np.round([*blade.distances, *np.diff(blade.headings)], 6)
            groups.setdefault(tuple(key), []).append(blade)
        return [Blank(blades, _distribute_tabs(blades[0].length)) for blades in groups.values()]

    @cached_property
    def slots(self) -> list[list[Arc]]:
        """The counter-clockwise outline of each slot in a plate."""
        gap = self.clearance
        return [
            blade.extract_range(start - gap, end + gap).build_strip(self.thickness + 2 * gap)
            for blank in self.blanks
            for blade in blank.blades
            for start, end in blank.tabs
        ]

    @cached_property
    def holes(self) -> list[tuple[complex, float]]:
        """(centre, diameter) of the shaft hole, and of the bolt holes that join stages."""
        shaft_hole = (0j, self.shaft_diameter + 2 * self.clearance)
        rim_width = self.plate_diameter / 2 - self.swept_radius
        diameter = min(MAX_BOLT_HOLE_DIAMETER_MM, round(rim_width / 3, 1))
        if self.stage_count == 1 or diameter < 1:
            return [shaft_hole]
        radius = self.swept_radius + rim_width / 2
        upper = radius * np.exp(2j * np.pi * np.arange(BOLT_COUNT) / BOLT_COUNT)
        # The next stage meets these holes with a second set, unless the sets coincide or overlap.
        lower = upper * np.exp(-1j * math.radians(self.stage_angle))
        separation = np.abs(upper - lower[0]).min()
        if 1e-6 < separation < 2 * diameter:
            return [shaft_hole]
        centres = upper if separation <= 1e-6 else np.append(upper, lower)
        return [shaft_hole, *((complex(centre), diameter) for centre in centres)]

    @property
    def plate_area(self) -> float:
        """The area of one plate without its slots and holes, in mm^2."""
        hole_area = sum(math.pi * diameter**2 / 4 for _, diameter in self.holes)
        slot_length = sum(
            len(blank.blades) * (end - start + 2 * self.clearance)
            for blank in self.blanks
            for start, end in blank.tabs
        )
        slot_area = slot_length * (self.thickness + 2 * self.clearance)
        return math.pi * self.plate_diameter**2 / 4 - hole_area - slot_area

    def build_blank_outline(self, blank: Blank) -> list[tuple[float, float]]:
        """Return the corners of a blank: x along the blade from its inner end, and y up."""
        depth = self.plate_thickness
        edge = [(0.0, 0.0)]
        for start, end in blank.tabs:
            edge += [(start, 0.0), (start, -depth), (end, -depth), (end, 0.0)]
        edge.append((blank.length, 0.0))
        return edge + [(x, self.stage_height - y) for x, y in reversed(edge)]


def _distribute_tabs(length: float) -> list[tuple[float, float]]:
    """Return at least two evenly spaced tabs, with the outer ones one tab width from the ends."""
    width = min(MAX_TAB_WIDTH_MM, length / 6)
    count = max(math.ceil(length / TAB_PITCH_MM), 2)
    starts = np.linspace(width, length - 2 * width, count).tolist()
    return [(start, start + width) for start in starts]


def _build_strip_polygon(blade: ArcChain, width: float) -> shapely.Polygon:
    line = shapely.LineString(blade.to_polyline(POLYLINE_TOLERANCE_MM))
    return line.buffer(width / 2, cap_style="flat")
