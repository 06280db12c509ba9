"""How a rotor is built. `convert` and a study's `[turbine]` table share these options."""

from typing import Annotated

from pydantic import AfterValidator, Field

from shapeopt.options import LOWER_CASE, Count, Length, Number, Table, option

DEFAULT_MAX_RADII = 3
PLATE_DIAMETER_RATIO = 1.1
"""Default end plate diameter over the swept diameter."""
DENSITIES = {"aluminium": 2700.0, "steel": 7850.0, "stainless": 7900.0, "pla": 1240.0}
"""Nominal densities in kg/m^3."""
SHAFT_MATERIAL = "steel"


def _check_material(material: str | float) -> str | float:
    if isinstance(material, str):
        material = {"aluminum": "aluminium", "stainless steel": "stainless"}.get(material, material)
        if material in DENSITIES:
            return material
    try:
        if 10 <= float(material) <= 25_000:
            return float(material)
    except ValueError:
        pass
    raise ValueError(f"expected one of {', '.join(DENSITIES)}, or a density in kg/m^3")


class ConstructionOptions(Table):
    """The options that determine a rotor's stages, mass and blanks."""

    stages: Annotated[Count, Field(le=6)] = option(
        "Number of stages of equal height, stacked on the shaft.", default=1
    )
    stage_angle: Annotated[Number, Field(ge=0, le=360)] | None = option(
        "Rotation of each stage against the one below.",
        unit="degrees",
        default_text="evenly spaced: 90 for two stages of two blades",
        example="90",
    )
    material: Annotated[str | Number, LOWER_CASE, AfterValidator(_check_material)] = option(
        f"Material of the blades and plates: {', '.join(DENSITIES)}, or a density.",
        default="aluminium",
        unit="kg/m^3",
        metavar="NAME",
    )
    max_radii: Annotated[Count, Field(le=40)] = option(
        "Maximum number of tangent arcs in a blade that is rolled from sheet.",
        default=DEFAULT_MAX_RADII,
    )
    clearance: Length = option(
        "Gap on each side of a tab in its slot, and of the shaft in its hole.", default="0.1 mm"
    )

    @property
    def density(self) -> float:
        """The density of the blades and plates, in kg/m^3."""
        return DENSITIES[self.material] if isinstance(self.material, str) else self.material

    def get_stage_angle(self, symmetry_order: int) -> float:
        """Return the angle between stages in degrees, for a section of that rotational symmetry."""
        if self.stage_angle is not None:
            return self.stage_angle
        return 360 / (symmetry_order * self.stages)


class FabricationConfig(ConstructionOptions):
    """The options of `convert --fabrication`, beside the height, plates and twist of a solid."""

    shaft: Length | None = option(
        "Shaft diameter.", default_text="the drawing's disc on the axis, or 1/32 swept diameter"
    )
