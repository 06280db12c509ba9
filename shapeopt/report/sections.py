"""The content that a problem adds to a report. Importing it loads no plotting library.

A section only describes its content. The report draws each chart, writes its files, and escapes
every text.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shapeopt.arrays import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from PIL.Image import Image

type Row = Mapping[str, object]
"""One line of a CSV file: values by column heading."""


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A matplotlib figure, saved as `report-figures/NAME.svg`, `.pdf` and `.csv`.

    Attributes:
        name: File stem, unique within the report.
        title: Heading above the figure.
        draw: Draws on the axes that it receives.
        caption: Text between the heading and the figure.
        rows: The plotted values, for the CSV file.
        height: Figure height in inches. The width is 6.4.
    """

    name: str
    title: str
    draw: Callable[[Axes], object]
    caption: str = ""
    rows: Sequence[Row] = ()
    height: float = 4.0


@dataclass(frozen=True, kw_only=True)
class Animation:
    """A looping animation, saved as `report-figures/NAME.gif`.

    Attributes:
        name: File stem, unique within the report.
        title: Heading above the animation.
        frames: Pillow images of one size.
        durations_ms: Display time of each frame in milliseconds.
        caption: Text between the heading and the animation.
        rows: Values for `NAME.csv`, which is not written if there are none.
    """

    name: str
    title: str
    frames: Sequence[Image]
    durations_ms: Sequence[int]
    caption: str = ""
    rows: Sequence[Row] = ()


@dataclass(frozen=True, kw_only=True)
class Table:
    """A table. Numbers are shown to four significant digits, and None as an empty cell.

    Attributes:
        header: Column headings. Without them the table has no heading row.
        rows: Cells by row. The first cell of a row is its label.
        title: Heading above the table.
        caption: Text below the table.
    """

    header: Sequence[str] = ()
    rows: Sequence[Sequence[str | float | None]]
    title: str = ""
    caption: str = ""


@dataclass(frozen=True)
class KeyFigure:
    """A headline value in large type, such as `Annual energy`, `212 kWh`, `baseline: 180 kWh`."""

    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class TextList:
    """A bulleted list under a heading."""

    title: str
    items: Sequence[str]


type Block = Chart | Animation | Table | TextList


@dataclass(frozen=True, kw_only=True)
class ReportSection:
    """A titled part of the report.

    Attributes:
        title: Section heading. That of the first screen is the page's heading.
        text: Introductory paragraph.
        key_figures: Headline values, shown in a row below `text`.
        blocks: Laid out in two columns on a wide screen, and in one on a phone.
        is_first_screen: Whether the section opens the page, ahead of the search's results.
    """

    title: str
    text: str = ""
    key_figures: Sequence[KeyFigure] = ()
    blocks: Sequence[Block] = ()
    is_first_screen: bool = False


def build_rows(columns: Mapping[str, FloatArray | Sequence[object] | str | float]) -> list[Row]:
    """Transpose columns of one length into rows. A scalar is repeated in every row."""
    arrays = [array.tolist() for array in np.broadcast_arrays(*map(np.asarray, columns.values()))]
    return [dict(zip(columns, row, strict=True)) for row in zip(*arrays, strict=True)]
