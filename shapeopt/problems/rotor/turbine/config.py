"""The study tables `[site]`, `[turbine]` and `[generator]`. This module does not import numpy."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shapeopt.cad.fabrication.config import ConstructionOptions
from shapeopt.options import (
    BOTH_COMMANDS,
    LOWER_CASE,
    File,
    Length,
    Number,
    Positive,
    Table,
    option,
)

DEFAULT_SURVIVAL_SPEED = 50.0
MAX_SPEED = 120.0
"""Upper bound on every speed, in m/s."""

Speed = Annotated[Positive, Field(le=MAX_SPEED)]
NonNegative = Annotated[Number, Field(ge=0)]
SpeedUnits = Literal["m/s", "km/h", "mph", "knots", "ft/s"]


class SiteTable(Table):
    """The wind at the rotor's height. With a site, the default objective is annual energy."""

    mean_speed: Annotated[Positive, Field(le=30)] | None = option(
        "Annual mean speed of a Weibull distribution. Adds annual energy, starting and loads.",
        unit="m/s",
        commands=BOTH_COMMANDS,
        example="4.5",
    )
    weibull_shape: Annotated[Number, Field(ge=0.8, le=50)] = option(
        "Shape parameter k of the Weibull distribution.", default=2.0, commands=BOTH_COMMANDS
    )
    wind_file: File | None = option(
        "CSV file of measured speeds, or of hours per speed, in place of the mean speed.",
        commands=BOTH_COMMANDS,
        example='"wind.csv"',
    )
    wind_column: str | None = option(
        "Heading of the wind file's speed column.",
        default_text="the only speed column",
        example='"speed 10 m"',
    )
    wind_units: Annotated[SpeedUnits, LOWER_CASE] | None = option(
        "Units of the wind file's speeds.",
        default_text="those that the file states, or else m/s",
        example='"knots"',
    )
    density: Positive | None = option(
        "Density of the fluid at the site.",
        unit="kg/m^3",
        default_text="1.204 for air, 998.2 for water",
        example="1.204",
    )
    turbulence_intensity: Annotated[Number, Field(ge=0, le=0.5)] = option(
        "Standard deviation over mean of the gusts that the rotor's speed does not follow.",
        default=0.2,
    )
    cut_in_speed: NonNegative = option(
        "No energy counts below this speed.", default=0.0, unit="m/s"
    )
    cut_out_speed: Speed | None = option(
        "No energy counts above this speed.", unit="m/s", example="25"
    )
    survival_speed: Speed | None = option(
        "Gust speed at which the loads and the runaway rpm are computed.",
        unit="m/s",
        default_text=f"{DEFAULT_SURVIVAL_SPEED:g} in air",
        commands=BOTH_COMMANDS,
        example="40",
    )
    warm_start: bool = option(
        "Start a search that names no rotor from the best one shipped with shapeopt.", default=True
    )

    @property
    def is_defined(self) -> bool:
        """Whether the table gives a wind distribution."""
        return self.mean_speed is not None or self.wind_file is not None

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        keys = self.model_dump(exclude_defaults=True).keys()
        if keys and not self.is_defined:
            raise ValueError(f"`{min(keys)}` needs `mean_speed` or `wind_file`")
        if self.wind_file and (conflicts := keys & {"mean_speed", "weibull_shape"}):
            raise ValueError(f"give either `wind_file` or `{min(conflicts)}`, not both")
        if not self.wind_file and (unused := keys & {"wind_column", "wind_units"}):
            raise ValueError(f"`{min(unused)}` needs `wind_file`")
        if self.cut_out_speed and self.cut_out_speed <= self.cut_in_speed:
            raise ValueError(
                f"`cut_out_speed` {self.cut_out_speed:g} is not above "
                f"`cut_in_speed` {self.cut_in_speed:g}"
            )
        return self


class TurbineTable(ConstructionOptions):
    """The rotor's construction, for its energy, loads and fabrication files."""

    end_plates: Length | None = option(
        "Thickness of the two plates of each stage.",
        default_text="the blade thickness",
        example='"3 mm"',
    )
    plate_diameter: Length | None = option(
        "Diameter of the plates.", default_text="1.1 swept diameters", example='"660 mm"'
    )


class GeneratorTable(Table):
    """The load on the rotor's shaft: a generator or a pump. It needs a site."""

    torque_curve: tuple[tuple[NonNegative, NonNegative], ...] = option(
        "Load torque against rotor speed, as [rpm, N m] pairs.",
        default=(),
        default_text="a controller that holds the best tip-speed ratio",
        example="[[0, 0], [100, 0.8], [200, 3.2], [400, 12]]",
    )
    torque_curve_file: File | None = option(
        "CSV file with the columns rpm and torque, in place of the pairs.",
        example='"generator.csv"',
    )
    efficiency: Annotated[Positive, Field(le=1)] | None = option(
        "Output power over shaft power, from the generator's data sheet.",
        default_text="no generator loss is applied",
        example="0.8",
    )
    cogging_torque: NonNegative = option(
        "Cogging and bearing torque that the parked rotor must overcome.", default=0.0, unit="N m"
    )

    @model_validator(mode="after")
    def _check_single_curve(self) -> Self:
        if self.torque_curve and self.torque_curve_file:
            raise ValueError("give either `torque_curve` or `torque_curve_file`, not both")
        return self
