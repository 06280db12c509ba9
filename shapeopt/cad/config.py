"""The options for reading and writing CAD files. This module does not import numpy."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field

from shapeopt.options import (
    LOWER_CASE,
    Count,
    Length,
    Names,
    Number,
    Table,
    option,
    validate_keywords,
)
from shapeopt.units import UNSPECIFIED, parse_length

MAX_TWIST_DEGREES = 3600.0


def _check_coordinate(value: object) -> object:
    parse_length(str(value))
    return value


Units = Literal["m", "cm", "mm", "um", "in", "ft"]
FileUnits = Annotated[
    Literal[Units, "px", "pt"] | None,
    LOWER_CASE,
    BeforeValidator(lambda value: None if value == UNSPECIFIED else value),
]
Coordinate = Annotated[float | str, BeforeValidator(_check_coordinate)]
"""Like `Length`, but it may be negative."""


class _Config(Table):
    @classmethod
    def from_keywords(cls, **keywords: object) -> Self:
        """Validate keyword arguments, of which None and () count as not given.

        Raises:
            InputError: A keyword is unknown or a value is invalid. The message names both.
        """
        return validate_keywords(cls, keywords)

    @property
    def is_default(self) -> bool:
        """Whether every field has its default value."""
        return not self.model_dump(exclude_defaults=True)


class CommandReadConfig(_Config):
    """The reading options that are also options of every command that reads drawings."""

    units: FileUnits = option(
        "Units of the file's numbers, overriding those that it declares. For SVG, px is 1/96 inch "
        "and pt is 1/72 inch."
    )
    layers: Names = option(
        "Read only this layer; repeatable.", default=(), flags=["--layer"], metavar="NAME"
    )
    marks: Names = option(
        "Keep this layer's edges and holes exact and named; repeatable.",
        default=(),
        flags=["--mark"],
        metavar="LAYER",
    )
    part: Count | None = option(
        "Number of the outline to read, from the list in the refusal of an ambiguous file."
    )
    wall: Length | None = option("Read open curves as centre lines of walls of this thickness.")
    strokes: Annotated[Literal["outline", "material"], LOWER_CASE] | None = option(
        "Whether the width of SVG strokes and DXF polylines is material.",
        default_text="by its size relative to the drawing",
    )
    gap: Length | None = option(
        "Join curve ends up to this distance apart.", default_text="1/10000 of the diagonal"
    )
    pixel: Length | None = option("Width of one pixel of an image.")
    solid: Annotated[Literal["dark", "light"], LOWER_CASE] | None = option(
        "Tone of the material in an image, or on an SVG page with a background.",
        default_text="the opposite of the border",
    )
    section_height: Coordinate | None = option(
        "Coordinate along the axis at which an STL or STEP solid is cut.",
        default_text="mid-height between the end plates",
    )
    section_axis: Annotated[Literal["x", "y", "z"], LOWER_CASE] | None = option(
        "Axis normal to the section of a solid.", default_text="its extrusion axis"
    )


class ReadConfig(CommandReadConfig):
    """How to read a file. A length is a number in the file's units, or a string such as `2mm`."""

    default_units: FileUnits = option("Units of a file that declares none.")

    @property
    def named_layers(self) -> frozenset[str]:
        """Case-folded names in `layers` and `marks`."""
        return frozenset(name.casefold() for name in (*self.layers, *self.marks))

    @property
    def marked_layers(self) -> frozenset[str]:
        """Case-folded names in `marks`."""
        return frozenset(name.casefold() for name in self.marks)

    @property
    def selected_layers(self) -> frozenset[str]:
        """Case-folded names of the layers to read; empty if all layers are read."""
        return self.named_layers if self.layers else frozenset()


class WriteConfig(_Config):
    """How to write a file. A length is a number in the shape's units, or a string such as `2mm`."""

    arc_tolerance: Length | None = option(
        "Replace the outlines by few lines and tangent arcs within this distance."
    )
    tolerance: Length | None = option(
        "Largest distance of the written curves and facets from the polygons.",
        default_text="1/5000 of the longer side, at most 1/100 of the mean wall thickness",
    )
    height: Length | None = option("Height of a solid.", default_text="the shape's longer side")
    twist: Annotated[Number, Field(ge=-MAX_TWIST_DEGREES, le=MAX_TWIST_DEGREES)] = option(
        "Counter-clockwise twist of a solid from bottom to top.", default=0.0, unit="degrees"
    )
    end_plates: Length | None = option("Thickness of a disc added at each end of a solid.")
    plate_diameter: Length | None = option(
        "Diameter of the end plates.", default_text="1.1 swept diameters"
    )
    shaft_bore: Length | None = option("Diameter of a bore along the axis of a solid.")


class SizeConfig(_Config):
    """How `convert` scales and positions a shape before writing it."""

    diameter: Length | None = option("Scale the shape to sweep this diameter about its axis.")
    axis: Annotated[Literal["origin", "centre"], LOWER_CASE] | None = option(
        "Axis of the diameter, twist and plates; centre moves the shape's centre to the origin.",
        default_text="origin, unless that is outside the shape",
    )
    to_units: Annotated[Units, LOWER_CASE] | None = option("Units of a DXF, CSV, DAT or WKT file.")
