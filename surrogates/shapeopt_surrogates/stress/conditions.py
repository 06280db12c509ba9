"""The material, supports and loads of a part. This module does not import numpy."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from shapeopt.options import LOWER_CASE, Number, Positive, Table, option

DEFAULT_CASE = "default"
MAX_YOUNGS_MODULUS = 2e6  # MPa. Diamond has 1.2e6, so a larger value is in another unit.
MIN_DENSITY = 25.0  # kg/m3. No solid exceeds 23 g/cm3, so a smaller value is in another unit.
LOAD_KINDS = ("force", "bearing", "pressure", "stress")


def _check_modulus(value: float) -> float:
    if value > MAX_YOUNGS_MODULUS:
        raise ValueError("expected a value in MPa, such as 70000 for aluminium")
    return value


def _check_density(value: float) -> float:
    if value < MIN_DENSITY:
        raise ValueError("expected a value in kg/m3, such as 2700 for aluminium")
    return value


class Material(Table):
    """An isotropic, linear elastic material."""

    youngs_modulus: Annotated[Positive, AfterValidator(_check_modulus)] = option(
        "Young's modulus.", default=..., unit="MPa", example="70000"
    )
    poisson_ratio: Annotated[Number, Field(gt=-1, lt=0.5)] = option("Poisson's ratio.", default=0.3)
    density: Annotated[Positive, AfterValidator(_check_density)] | None = option(
        "Density. The metrics mass and frequency need it.", unit="kg/m3", example="2700"
    )
    yield_strength: Positive | None = option(
        "Yield strength. The metric safety_factor needs it.", unit="MPa", example="240"
    )


class Support(Table):
    """A displacement condition on every edge of one layer."""

    layer: str = option("The drawing's layer with the edges.", default=..., example='"BOLT"')
    kind: Annotated[Literal["clamped", "pinned", "sliding"], LOWER_CASE] = option(
        "A clamped edge is fixed. A pinned hole or edge rotates rigidly about its centre. "
        "A sliding edge moves along itself only.",
        default="clamped",
    )


class Load(Table):
    """A traction on every edge of one layer: exactly one of the four kinds."""

    layer: str = option("The drawing's layer with the edges.", default=..., example='"LOAD"')
    force: tuple[Number, Number] | None = option(
        "Total force [x, y], spread evenly over the edges.", unit="N", example="[0, -1000]"
    )
    bearing: tuple[Number, Number] | None = option(
        "Total force [x, y] of a pin: a cosine pressure on the half of the hole that it faces.",
        unit="N",
        example="[0, -1000]",
    )
    pressure: Number | None = option(
        "Pressure on the edges; a negative value pulls.", unit="MPa", example="10"
    )
    stress: tuple[Number, Number, Number] | None = option(
        "Far-field stress [xx, yy, xy], whose traction acts on the edges.",
        unit="MPa",
        example="[2, 1, 0]",
    )
    case: str | None = option(
        "Name of the load case. A load without one acts in every case.", example='"braking"'
    )

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        kinds = [kind for kind in LOAD_KINDS if getattr(self, kind) is not None]
        if len(kinds) != 1:
            raise ValueError(
                f"the load on layer {self.layer!r} needs exactly one of {', '.join(LOAD_KINDS)}; "
                f"it has {' and '.join(kinds) or 'none'}"
            )
        if not any(self.force or self.bearing or self.stress or [self.pressure]):
            raise ValueError(f"the {kinds[0]} on layer {self.layer!r} is zero")
        return self


def list_load_cases(loads: Sequence[Load]) -> list[str]:
    """Return the names of the load cases, in the order of their first load."""
    return list(dict.fromkeys(load.case for load in loads if load.case)) or [DEFAULT_CASE]
