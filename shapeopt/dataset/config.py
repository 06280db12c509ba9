"""The options of `generate-dataset`."""

from typing import Annotated, Literal

from pydantic import Field

from shapeopt.options import Count, Integer, Number, Table, option


class DatasetConfig(Table):
    """Sampling and rasterisation options, as Python keywords and command-line options."""

    count: Integer | None = option(
        "Number of images.",
        default_text="the family's grid, or 20000; 4000 from fewer than 200 drawings",
    )
    size: Integer | None = option("Image side.", unit="pixels", default_text="512")
    seed: Annotated[Integer, Field(ge=0)] = option(
        "Seed of the sample and of the split.", default=0
    )
    binarise: bool = option("Threshold the images of idx files.", default=False)
    datum: Literal["origin", "centre", "centroid", "marks"] | None = option(
        "The point on which drawings are aligned.",
        default_text="origin, if the drawings are already aligned",
    )
    variation: Number | None = option(
        "Typical outline displacement as a fraction of a drawing's size; 0 disables variations.",
        default_text="0.1 for one drawing, less for more",
    )
    symmetry: Annotated[Count, Field(le=64)] | None = option(
        "Order of a rotational symmetry about the datum that variations preserve."
    )
