"""The records that pass from a reader to the caller: `Sketch`, `Drawing` and `DrawingError`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.units import UNSPECIFIED

type GeometryArray = NDArray[Any]
"""A one-dimensional array of shapely geometries."""
type Point = Sequence[float] | FloatArray

MAX_LISTED_CANDIDATES = 12


class DrawingWarning(str):
    """A message about content that was ignored or changed, with a stable `code`."""

    code: str

    def __new__(cls, message: str, code: str = "") -> Self:
        warning = super().__new__(cls, message)
        warning.code = code
        return warning


class Curve(NamedTuple):
    """(n, 2) points along one drawn curve. A closed curve repeats its first point."""

    points: FloatArray
    layer: str = ""


class Candidate(NamedTuple):
    """One interpretation of an ambiguous file, which the option `part` selects."""

    label: str
    geometries: GeometryArray


@dataclass(kw_only=True)
class Sketch:
    """A reader's result.

    Attributes:
        curves: Curves that still have to be joined and nested.
        material: Finished material, for formats that define it. `curves` then only supply marks.
        units: Units of the coordinates, as the file declares them.
        layers: All layer names in the file.
        text_anchors: Positions of texts, which help to identify a title block.
        may_have_annotation: Whether the curves may include a sheet frame or dimensions.
        surrounds_painted_areas: Whether thin strokes lie around all filled areas.
        is_part_selected: Whether the reader has applied the option `part` itself.
        notes: Assumptions made.
        warnings: Content ignored or changed.
    """

    curves: list[Curve] = field(default_factory=list)
    material: shapely.Geometry | None = None
    units: str = UNSPECIFIED
    layers: list[str] = field(default_factory=list)
    text_anchors: list[Point] = field(default_factory=list)
    may_have_annotation: bool = False
    surrounds_painted_areas: bool = False
    is_part_selected: bool = False
    notes: list[str] = field(default_factory=list)
    warnings: list[DrawingWarning] = field(default_factory=list)

    def add_note(self, message: str) -> None:
        """Record an assumption once."""
        if message not in self.notes:
            self.notes.append(message)

    def add_warning(self, code: str, message: str) -> None:
        """Record that content was ignored or changed."""
        self.warnings.append(DrawingWarning(message, code))


@dataclass(frozen=True, kw_only=True)
class Drawing:
    """A shape with a record of how its file was interpreted.

    Attributes:
        shape: The cross-section.
        notes: Assumptions made.
        warnings: Content ignored or changed; each string has a `code`.
        layers: All layer names in the file.
        ignored: Curves that are not part of the shape.
    """

    shape: Shape
    notes: tuple[str, ...] = ()
    warnings: tuple[DrawingWarning, ...] = ()
    layers: tuple[str, ...] = ()
    ignored: tuple[shapely.LineString, ...] = field(default=(), repr=False)


class DrawingError(InputError):
    """A refused drawing, with the geometry that a picture needs to show the cause.

    Args:
        message: The cause.
        curves: The curves that were read.
        locations: Positions of the cause.
        candidates: The interpretations that `part` selects from.
    """

    def __init__(
        self,
        message: str,
        *,
        curves: Sequence[Curve] = (),
        locations: Sequence[Point] = (),
        candidates: Sequence[Candidate] = (),
    ) -> None:
        super().__init__(message)
        self.curves = curves
        self.locations = locations
        self.candidates = candidates


def select_candidate(candidates: Sequence[Candidate], part: int | None, ambiguity: str) -> int:
    """Return the index of the candidate to read.

    Args:
        candidates: The interpretations, the most likely first.
        part: The user's one-based choice, or None.
        ambiguity: Why the first candidate cannot be assumed; empty if it can.

    Raises:
        DrawingError: The file is ambiguous and `part` is None, or `part` is out of range.
    """
    if part is not None and part <= len(candidates):
        return part - 1
    if part is None and not ambiguity:
        return 0
    listed = candidates[:MAX_LISTED_CANDIDATES]
    choices = []
    for number, (label, geometries) in enumerate(listed, 1):
        x0, y0, x1, y1 = shapely.total_bounds(geometries)
        centre = format_point(np.round([(x0 + x1) / 2, (y0 + y1) / 2], 9))
        choices.append(f"`part={number}` for {label} ({x1 - x0:.4g} x {y1 - y0:.4g} at {centre})")
    if len(candidates) > len(listed):
        choices.append(f"and so on up to {len(candidates)}")
    cause = ambiguity if part is None else f"there is no part {part}"
    raise DrawingError(f"{cause}: set {'; '.join(choices)}", candidates=listed)


def format_point(point: Point) -> str:
    """Format a position for a message."""
    return f"({point[0] + 0.0:.6g}, {point[1] + 0.0:.6g})"


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, such as `2 holes`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
