"""The keys that every study has. A problem adds its own by subclassing these tables."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from shapeopt.cad.config import Coordinate, ReadConfig, Units
from shapeopt.options import (
    AS_SEQUENCE,
    BOTH_COMMANDS,
    EVALUATE,
    EVOLVE,
    LOWER_CASE,
    Count,
    File,
    Integer,
    Length,
    Names,
    Number,
    Positive,
    Table,
    accept_instances,
    list_options,
    option,
)
from shapeopt.search.config import DEFAULT_PREDICTOR

MAX_POPULATION = 10_000
MAX_SYMMETRY_ORDER = 24
DEFAULT_GENERATIONS = 200
DEFAULT_POPULATION = 16

# A Python caller may give an object wherever a study file gives a path or a name.
if TYPE_CHECKING:
    from shapeopt.geometry.shape import Shape
    from shapeopt.protocols import Encoding, Family

    type ShapeSource = Path | Shape
    type EncoderSource = Path | Encoding
    type FamilySource = str | Family
    type NameOrObject = Any
else:
    ShapeSource = Annotated[
        File, accept_instances("shapeopt.geometry.shape:Shape", "a path or a Shape")
    ]
    EncoderSource = Annotated[File, accept_instances("builtins:object", "a path or an encoder")]
    FamilySource = Annotated[str, accept_instances("builtins:object", "a name or a family")]
    NameOrObject = Annotated[str, accept_instances("builtins:object", "a name")]


def _copy_read_option(name: str, example: str) -> Any:
    (spec,) = (spec for spec in list_options(ReadConfig) if spec.key == name)
    return option(spec.help, default_text=spec.default_text, example=example)


class ShapesTable(Table):
    """The source of the design space, the user's own designs, and how drawings are read."""

    family: Annotated[tuple[FamilySource, ...], AS_SEQUENCE] = option(
        "Family of shapes to search; several give a mixture.",
        default=(),
        commands=EVOLVE,
        metavar="NAME",
        example='"freeform"',
    )
    drawings: Annotated[tuple[ShapeSource, ...], AS_SEQUENCE] = option(
        "CAD files, or directories of them, from which a dataset and an encoder are made.",
        default=(),
        example='["drawings"]',
    )
    dataset: File | None = option("Dataset from which an encoder is made.", example='"dataset.h5"')
    count: Count | None = option("Number of images in a dataset that is made.", example="4000")
    baseline: ShapeSource | None = option(
        "The design to beat.",
        default_text="the problem's",
        commands=EVOLVE,
        example='"current.dxf"',
    )
    start: Annotated[tuple[ShapeSource, ...], AS_SEQUENCE] = option(
        "Design, or directory of an earlier run, that seeds the first generation.",
        default=(),
        commands=EVOLVE,
        example='["idea.dxf", "old-run"]',
    )
    units: Annotated[Literal[Units, "px", "pt"], LOWER_CASE] | None = option(
        "Units of drawings that declare none.", example='"mm"'
    )
    layers: Names = option("Read only these layers.", default=(), example='["outline"]')
    fixed_layers: Names = option(
        "Layers of the baseline whose edges and holes every design keeps exactly.",
        default=(),
        example='["mounting"]',
    )
    wall: Length | None = _copy_read_option("wall", '"2 mm"')
    gap: Length | None = _copy_read_option("gap", '"0.01 mm"')
    part: Count | None = _copy_read_option("part", "1")
    strokes: Annotated[Literal["outline", "material"], LOWER_CASE] | None = _copy_read_option(
        "strokes", '"outline"'
    )
    pixel: Length | None = _copy_read_option("pixel", '"0.1 mm"')
    solid: Annotated[Literal["dark", "light"], LOWER_CASE] | None = _copy_read_option(
        "solid", '"dark"'
    )
    section_height: Coordinate | None = _copy_read_option("section_height", '"100 mm"')
    section_axis: Annotated[Literal["x", "y", "z"], LOWER_CASE] | None = _copy_read_option(
        "section_axis", '"z"'
    )


class EncodingTable(Table):
    """How a genome becomes a shape."""

    kind: Annotated[Literal["rrae", "vsvae", "dct", "pca", "parametric"], LOWER_CASE] | None = (
        option(
            "Kind of encoding.",
            default_text="parametric for a family, else rrae",
            commands=EVOLVE,
            keyword="encoding",
            example='"rrae"',
        )
    )
    encoder: EncoderSource | None = option(
        "Trained encoder.",
        default_text="one trained on the study's shapes, else encoder.safetensors, else the "
        "problem's shipped model",
        commands=EVOLVE,
        example='"encoder.safetensors"',
    )
    model: NameOrObject | None = option(
        "Network to train, or the source of a custom network.",
        commands=EVOLVE,
        metavar="FILE.py:NAME",
        example='"network.py:create"',
    )
    length: Count | None = option(
        "Genome length of an encoding that the study builds.", commands=EVOLVE, example="8"
    )
    field: Annotated[Literal["image", "distance"], LOWER_CASE] = option(
        "What dct and pca compress: the image or its signed distance field.",
        default="image",
        commands=EVOLVE,
    )
    minutes: Positive | None = option("Training time of an encoder.", unit="min", example="10")
    epochs: Count | None = option("Number of training epochs of an encoder.", example="15")


class GeometryTable(Table):
    """Repairs that are applied to every design, and constraints checked before it is solved."""

    symmetry: Annotated[Count, Field(le=MAX_SYMMETRY_ORDER)] | None = option(
        "Order of the rotational symmetry; 1 imposes none.",
        default_text="the baseline's",
        example="2",
    )
    diameter: Length | None = option(
        "Designs are scaled to sweep a circle of this diameter.",
        commands=EVOLVE,
        example='"600 mm"',
    )
    min_wall: Length | None = option("Thinner walls are thickened to this.", example='"9 mm"')
    min_gap: Length | None = option("Narrower gaps are filled.", example='"9 mm"')
    sheet: Length | None = option(
        "Sheet thickness. Designs become unbranched strips; replaces min_wall.", example='"2 mm"'
    )
    min_bend_radius: Length | None = option("Minimum bend radius of a sheet.", example='"10 mm"')
    shaft: Length | None = option("Diameter of a disc at the origin.", example='"20 mm"')
    fairing: Length | None = option(
        "Ripples of a shorter wavelength are removed.",
        default_text="the problem's, else 8 pixels",
        example='"30 mm"',
    )
    min_area: Positive | None = option("Minimum area.", unit="length^2", example="0.01")
    max_area: Positive | None = option("Maximum area.", unit="length^2", example="0.04")
    connected: bool | None = option(
        "true requires one piece, and false allows any number.",
        default_text="as many pieces as the baseline in a study on drawings, else false",
        example="true",
    )
    keep_in: ShapeSource | None = option(
        "Drawing of the region that must contain all material.", example='"envelope.dxf"'
    )
    keep_out: ShapeSource | None = option(
        "Drawing of a region that must contain no material.", example='"cable-duct.dxf"'
    )


class ObjectivesTable(Table):
    """The metrics to optimise. Several objectives give a Pareto front."""

    maximize: Names = option(
        "Metric to maximise.",
        default=(),
        default_text="the problem's objective",
        commands=EVOLVE,
        metavar="METRIC",
        example='["cp"]',
    )
    minimize: Names = option(
        "Metric to minimise. Several objectives give a Pareto front.",
        default=(),
        commands=EVOLVE,
        metavar="METRIC",
        example='["area"]',
    )


class Bounds(Table):
    """The allowed range of one metric."""

    min: Number | None = None
    max: Number | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("expected a min or a max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class EvaluatorTable(Table):
    """The solver that scores designs. Any further key is an option of that evaluator."""

    model_config = ConfigDict(extra="allow")

    name: NameOrObject | None = option(
        "A built-in evaluator (flow, openfoam, stress, section, command), a plug-in, or "
        "file.py:name.",
        default_text="the problem's",
        commands=BOTH_COMMANDS,
        keyword="evaluator",
        metavar="NAME",
        example='"flow"',
    )
    timeout: Positive | None = option(
        "Timeout of one evaluation.", unit="s", commands=BOTH_COMMANDS, example="3600"
    )
    points: tuple[dict[str, Any], ...] = option(
        "Evaluator options for each operating point. Objectives use the mean over the points, and "
        "constraints hold at every point.",
        default=(),
        example="[{ load = 1.0 }, { load = 2.0 }]",
    )
    command: Any = option(
        "Command line of an external solver, such as 'mysolver {shape}'.",
        commands=BOTH_COMMANDS,
        example='"mysolver {shape}"',
    )
    shape_format: str | None = option(
        "File format of {shape}.",
        default_text="dxf",
        commands=BOTH_COMMANDS,
        metavar="SUFFIX",
        example='"dxf"',
    )
    template: File | None = option(
        "Directory that is copied for each run of the command.",
        commands=BOTH_COMMANDS,
        example='"deck"',
    )

    def get_options(self) -> dict[str, Any]:
        """Return the keys that were given for the evaluator itself."""
        study_keys = ("name", "timeout", "points")
        return {
            key: value
            for key, value in self
            if key in self.model_fields_set and key not in study_keys and value is not None
        }


class SearchTable(Table):
    """The search algorithm."""

    strategy: Annotated[NameOrObject, LOWER_CASE] | None = option(
        "Search strategy: ga, memetic, nsga2, cma, random or a plug-in.",
        default_text="ga; nsga2 for several objectives",
        commands=EVOLVE,
        metavar="NAME",
        example='"ga"',
    )
    population: Annotated[Count, Field(ge=2, le=MAX_POPULATION)] | None = option(
        "Number of designs per generation.",
        default_text=f"{DEFAULT_POPULATION}, or fewer for a small budget of solves",
        commands=EVOLVE,
        example=str(DEFAULT_POPULATION),
    )
    seed: Annotated[Integer, Field(ge=0)] = option(
        "Random seed. With the study, it determines the whole history.", default=0, commands=EVOLVE
    )
    surrogate: bool = option(
        "Prescreen offspring with a surrogate model.", default=True, commands=EVOLVE
    )
    predictor: Annotated[NameOrObject, LOWER_CASE] = option(
        "The surrogate model: gaussian-process or a plug-in.",
        default=DEFAULT_PREDICTOR,
        commands=EVOLVE,
        metavar="NAME",
    )
    fidelities: Names = option(
        "Fidelity levels of the multi-fidelity schedule.",
        default=(),
        default_text="all of the evaluator's",
        commands=EVOLVE,
        flags=["--fidelity"],
        metavar="LEVEL",
        example='["draft", "standard"]',
    )
    verify: Annotated[str, LOWER_CASE] | None = option(
        "A second evaluator, such as openfoam, that scores the best design and the baseline.",
        commands=EVOLVE,
        metavar="NAME",
        example='"openfoam"',
    )


class BudgetTable(Table):
    """The search stops at the first limit that it reaches."""

    generations: Count | None = option(
        "Maximum number of generations.",
        default_text=f"{DEFAULT_GENERATIONS} if no limit is given",
        commands=EVOLVE,
        example=str(DEFAULT_GENERATIONS),
    )
    solves: Count | None = option(
        "Maximum number of solves; never exceeded.", commands=EVOLVE, example="400"
    )
    hours: Positive | None = option(
        "Approximate wall-clock limit, over all invocations.",
        unit="h",
        commands=EVOLVE,
        example="48",
    )
    failures_in_a_row: Count = option(
        "Number of consecutive failed solves after which the run stops, resumable.", default=20
    )


class RunTable(Table):
    """Where the run is stored and solved. These keys do not affect its history."""

    output: File | None = option(
        "Run directory.",
        default_text="run",
        commands=EVOLVE,
        flags=["-o", "--output"],
        metavar="RUN",
        example='"run"',
    )
    workers: Count | None = option(
        "Number of concurrent solves.",
        default_text="the number of cores",
        commands=BOTH_COMMANDS,
        example="4",
    )
    scheduler: str | None = option(
        "Address of a Dask scheduler on which to solve.",
        commands=EVOLVE,
        metavar="ADDRESS",
        example='"tls://head-node:8786"',
    )


class ExportTable(Table):
    """Further output files. These keys may be added to a finished run."""

    arc_tolerance: Length | None = option(
        "Also fit the best design with lines and arcs to within this distance, score the fit, and "
        "write it as best-fitted.dxf.",
        example='"0.1 mm"',
    )


class EvaluateTable(Table):
    """Options of `shapeopt evaluate` alone."""

    fidelity: str | None = option(
        "Fidelity level, such as draft, standard or fine.",
        default_text="standard; with a study, its finest",
        commands=EVALUATE,
        metavar="LEVEL",
        example='"standard"',
    )
    picture: File | None = option(
        "Plot the solution into this PNG, SVG or PDF file.",
        commands=EVALUATE,
        example='"solution.png"',
    )
    write_case: File | None = option(
        "Write the solver's case into this directory, and do not solve it.",
        commands=EVALUATE,
        metavar="DIR",
        example='"case"',
    )


class Study(Table):
    """A whole study, with every path made absolute."""

    problem: Annotated[str, LOWER_CASE] | None = option(
        "The problem definition: rotor, structure, custom or a plug-in.",
        default_text="the problem that owns the shapes' family, else custom",
        commands=BOTH_COMMANDS,
        metavar="NAME",
        example='"rotor"',
    )
    shapes: ShapesTable = Field(default_factory=ShapesTable)
    encoding: EncodingTable = Field(default_factory=EncodingTable)
    geometry: GeometryTable = Field(default_factory=GeometryTable)
    objectives: ObjectivesTable = Field(default_factory=ObjectivesTable)
    constraints: dict[str, Bounds] = option(
        "Bounds on any metric: a min, a max or both.", default={}, example="area = { max = 0.04 }"
    )
    evaluator: EvaluatorTable = Field(default_factory=EvaluatorTable)
    search: SearchTable = Field(default_factory=SearchTable)
    budget: BudgetTable = Field(default_factory=BudgetTable)
    run: RunTable = Field(default_factory=RunTable)
    export: ExportTable = Field(default_factory=ExportTable)
    evaluate: EvaluateTable = Field(default_factory=EvaluateTable)


def serialise_study(study: Study, directory: Path) -> dict[str, Any]:
    """Convert the settings that differ from their defaults to JSON data.

    Args:
        study: The validated study.
        directory: The study file's directory. Paths inside it become relative and others are
            reduced to their names, so that a shared report discloses no directory.

    Returns:
        The tables, without `[run]` and `[evaluate]`. An object is represented by its name.
    """

    def convert_value(value: object) -> Any:
        if isinstance(value, BaseModel):
            fields = type(value).model_fields
            defaults = {key: f.get_default(call_default_factory=True) for key, f in fields.items()}
            return {
                key: convert_value(item)
                for key, item in value
                if key not in defaults or item != defaults[key]
            }
        if isinstance(value, Mapping):
            return {str(key): convert_value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [convert_value(item) for item in value]
        if isinstance(value, Path):
            is_inside = value.is_relative_to(directory)
            return value.relative_to(directory).as_posix() if is_inside else value.name
        if isinstance(value, str):
            text = value.removeprefix(f"{directory}{os.sep}")
            return Path(text).name if ".py:" in text and Path(text).is_absolute() else text
        if value is None or isinstance(value, int | float):
            return value
        return f"<{getattr(value, '__name__', type(value).__name__)}>"

    return {
        key: table for key, table in convert_value(study).items() if key not in ("run", "evaluate")
    }
