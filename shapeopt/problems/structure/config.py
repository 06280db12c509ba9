"""The study keys of the `structure` problem. This module does not import numpy."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from shapeopt.options import (
    AS_SEQUENCE,
    LOWER_CASE,
    Integer,
    Length,
    Positive,
    Table,
    option,
)
from shapeopt.study.config import EvaluatorTable, GeometryTable, ShapeSource, Study
from shapeopt_surrogates.stress import Load, Material, Support
from shapeopt_surrogates.stress.evaluator import StressOptions

type MirrorName = Annotated[Literal["left-right", "top-bottom"], LOWER_CASE]


class StructureGeometryTable(GeometryTable):
    """The part's thickness, and the rules that repair enforces on every design."""

    min_wall: Length | None = option(
        "Thinner walls are thickened to this.",
        default_text="2% of the part's longer side",
        example='"3 mm"',
    )
    keep_in: ShapeSource | None = option(
        "Drawing of the envelope, to which every design is clipped.",
        default_text="the baseline's outer outline",
        example='"envelope.dxf"',
    )
    thickness: Length | None = option("Thickness of the part. Required.", example='"5 mm"')
    edge_distance: Length | None = option(
        "Width of the material that stays around every marked hole and edge; at least min_wall.",
        default_text="min_wall",
        example='"3 mm"',
    )
    min_inside_radius: Length | None = option(
        "Minimum radius of inside corners: the radius of the cutter.",
        default_text="half of min_wall, or 1% of the part's longer side if that is more",
        example='"2 mm"',
    )
    keep_solid: ShapeSource | None = option(
        "Drawing of regions that must stay solid.", example='"pads.dxf"'
    )
    mirror: Annotated[tuple[MirrorName, ...], AS_SEQUENCE] = option(
        "Mirror symmetry about the centre of the marked edges: left-right, top-bottom or both.",
        default=(),
        example='"left-right"',
    )
    held_area: Annotated[Literal["baseline"], LOWER_CASE] | Positive | None = option(
        'The exact area of every design, or "baseline" for that of the drawing.',
        unit="length^2",
        example='"baseline"',
    )


class StructureEvaluatorTable(StressOptions, EvaluatorTable):
    """The solver that scores designs."""

    model_config = ConfigDict(extra="allow")


class TopologyTable(Table):
    """How the training shapes are generated, and what follows the last generation."""

    runs: Annotated[Integer, Field(ge=0, le=1000)] | None = option(
        "Number of topology optimisations that give the training shapes. With 0, they are "
        "variations of the baseline, and keep its holes.",
        default_text="24; 0 if a held area fills over 85% of the envelope",
        example="24",
    )
    retrainings: Annotated[Integer, Field(ge=0, le=100)] = option(
        "Number of times that the encoder is retrained on the elites, to breed from them.",
        default=2,
    )
    refine: bool = option("End with a gradient-based refinement of the outline.", default=True)


class StructureStudy(Study):
    """A study of a flat part with supports and loads."""

    geometry: StructureGeometryTable = Field(default_factory=StructureGeometryTable)
    evaluator: StructureEvaluatorTable = Field(default_factory=StructureEvaluatorTable)
    material: Material | None = None
    supports: Annotated[tuple[Support, ...], AS_SEQUENCE] = ()
    loads: Annotated[tuple[Load, ...], AS_SEQUENCE] = ()
    topology: TopologyTable = Field(default_factory=TopologyTable)
