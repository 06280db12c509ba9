"""The study keys that the rotor problem adds."""

from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from shapeopt.options import (
    BOTH_COMMANDS,
    EVALUATE,
    EVOLVE,
    LOWER_CASE,
    File,
    Integer,
    Length,
    Number,
    Numbers,
    Positive,
    option,
)
from shapeopt.problems.rotor.turbine.config import GeneratorTable, SiteTable, TurbineTable
from shapeopt.study.config import EvaluateTable, EvaluatorTable, GeometryTable, Study
from shapeopt_surrogates.operating_point import DEFAULT_REYNOLDS, DEFAULT_SPEED, DEFAULT_TSR

SENSE_ABBREVIATIONS = {"clockwise": "cw", "counter-clockwise": "ccw"}

_ABBREVIATE_SENSE = BeforeValidator(lambda value: SENSE_ABBREVIATIONS.get(str(value), value))


class RotorGeometryTable(GeometryTable):
    """Repairs that are applied to every design, and constraints checked before it is solved."""

    diameter: Length | None = option(
        "Swept diameter of the rotor, such as 600mm.",
        default_text="1 m in a study, else as drawn",
        commands=BOTH_COMMANDS,
        example='"600 mm"',
    )
    height: Length | None = option(
        "Blade height of the rotor, for power, loads and fabrication.",
        default_text="1 m",
        commands=BOTH_COMMANDS,
        example='"1.2 m"',
    )
    shaft: Length | None = option(
        "Diameter of a round shaft on the axis, which every design contains.",
        default_text="none in a study, else as drawn",
        commands=EVALUATE,
        example='"20 mm"',
    )


class RotorEvaluatorTable(EvaluatorTable):
    """The solver that scores designs. Any further key is an option of that evaluator."""

    tsr: Annotated[Number, Field(ge=0)] | None = option(
        "Tip-speed ratio. At 0, the parked rotor's worst azimuth is scored.",
        default_text=f"{DEFAULT_TSR:g}",
        commands=EVOLVE,
        example=f"{DEFAULT_TSR:g}",
    )
    speed: Positive | None = option(
        "Free-stream speed, which sets the Reynolds number.",
        unit="m/s",
        default_text=f"{DEFAULT_SPEED:g}",
        commands=BOTH_COMMANDS,
        example="5.0",
    )
    fluid: Annotated[str, LOWER_CASE] | None = option(
        "Working fluid: air or water.",
        default_text="air",
        commands=BOTH_COMMANDS,
        metavar="[air|water]",
        example='"air"',
    )
    reynolds: Positive | None = option(
        "Reynolds number on the swept diameter, in place of a speed.",
        default_text=f"{DEFAULT_REYNOLDS:g}",
        commands=BOTH_COMMANDS,
        example=f"{DEFAULT_REYNOLDS:g}",
    )
    cases: File | None = option(
        "openfoam: directory in which cases are kept.",
        default_text="openfoam for `shapeopt evaluate`, else none",
        commands=EVALUATE,
        metavar="DIR",
        example='"openfoam"',
    )
    revolutions: Integer | None = option(
        "openfoam: number of revolutions.",
        default_text="until converged",
        commands=EVALUATE,
        example="8",
    )
    degrees_per_step: Positive | None = option(
        "openfoam: rotation per time step.",
        unit="degrees",
        default_text="the fidelity's",
        commands=EVALUATE,
        example="1.0",
    )
    refinement: Positive | None = option(
        "openfoam: mesh refinement factor.",
        default_text="the fidelity's",
        commands=EVALUATE,
        example="1.5",
    )


class RotorEvaluateTable(EvaluateTable):
    """Options of `shapeopt evaluate` alone."""

    tsr: Numbers | None = option(
        "Tip-speed ratios.",
        default_text="evaluator.tsr",
        commands=EVALUATE,
        metavar="X[,Y...]",
        example="[0.7, 0.9, 1.1]",
    )
    curve: bool = option(
        "Solve tip-speed ratios from 0.2 to 1.6.", default=False, commands=EVALUATE
    )
    static: bool = option(
        "Also solve the parked rotor's torque, by azimuth.", default=False, commands=EVALUATE
    )
    convergence: bool = option(
        "Also solve with a finer mesh, a shorter time step and a larger domain.",
        default=False,
        commands=EVALUATE,
    )
    rpm_curves: File | None = option(
        "With a site: write torque and power against rpm, at several speeds, to this CSV file.",
        commands=EVALUATE,
        example='"curves.csv"',
    )
    axis: Numbers | None = option(
        "Position of the axis, in the drawing's units.",
        default_text="detected",
        commands=EVALUATE,
        metavar="X,Y",
        example="[0, 0]",
    )
    sense: Annotated[Literal["cw", "ccw"], _ABBREVIATE_SENSE, LOWER_CASE] | None = option(
        "Direction of rotation of the drawing.",
        default_text="as the flow drives it",
        commands=EVALUATE,
        example='"ccw"',
    )

    @field_validator("tsr", mode="wrap")
    @classmethod
    def _check_ratios(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        ratios = validate(value)
        if ratios == ():
            raise ValueError("expected at least one tip-speed ratio")
        if isinstance(value, str) and 0 in ratios:  # As in the decimal comma of "0,9".
            raise ValueError("write decimals with a point, and use `static=True` for standstill")
        return ratios

    @field_validator("axis")
    @classmethod
    def _check_axis(cls, axis: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if axis is not None and len(axis) != 2:
            raise ValueError("expected two numbers, such as 250,250")
        return axis


class RotorStudy(Study):
    """A study of rotors."""

    geometry: RotorGeometryTable = Field(default_factory=RotorGeometryTable)
    evaluator: RotorEvaluatorTable = Field(default_factory=RotorEvaluatorTable)
    evaluate: RotorEvaluateTable = Field(default_factory=RotorEvaluateTable)
    site: SiteTable = Field(default_factory=SiteTable)
    turbine: TurbineTable = Field(default_factory=TurbineTable)
    generator: GeneratorTable = Field(default_factory=GeneratorTable)

    @model_validator(mode="after")
    def _check_site(self) -> Self:
        if not self.site.is_defined:
            if self.generator.model_dump(exclude_defaults=True):
                raise ValueError("[generator] needs a site: give `mean_speed` or `wind_file`")
            if self.evaluate.rpm_curves:
                raise ValueError("`rpm_curves` needs a site: give `mean_speed` or `wind_file`")
        return self
