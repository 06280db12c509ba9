"""The HTML report of a run. It knows no problem: a problem describes its part in `sections`."""

from shapeopt.report.sections import (
    Animation,
    Chart,
    KeyFigure,
    ReportSection,
    Table,
    TextList,
    build_rows,
)

__all__ = [
    "Animation",
    "Chart",
    "KeyFigure",
    "ReportSection",
    "Table",
    "TextList",
    "build_rows",
]
