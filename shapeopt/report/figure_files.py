"""Rendering of charts and animations, for the page and as files beside it."""

import base64
import io
import logging
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure

from shapeopt.errors import InputError
from shapeopt.outputs import OutputDirectory
from shapeopt.report.figures import STYLE
from shapeopt.report.sections import Animation, Chart, Row

FIGURES_DIRECTORY = "report-figures"
FIGURE_WIDTH_INCHES = 6.4
RASTER_DPI = 150

log = logging.getLogger(__name__)


class FigureWriter:
    """Writes figures into a run's `report-figures/`.

    A file that the user added or edited is left unchanged. The page embeds its own copy of each
    figure, so it is current either way.

    Args:
        outputs: The run directory.
    """

    def __init__(self, outputs: OutputDirectory) -> None:
        self._outputs = outputs
        self._names: set[str] = set()

    def write_figure(self, figure: Chart | Animation) -> str:
        """Write a figure and its CSV file, and return it as a data URL.

        Raises:
            ValueError: If another figure of the report has the same `name`.
        """
        if isinstance(figure, Chart):
            contents, media_type, suffix = _render_chart(figure), "image/svg+xml", "svg"
        else:
            contents, media_type, suffix = {"gif": _render_animation(figure)}, "image/gif", "gif"
        for file_suffix, content in contents.items():
            self._write_file(f"{figure.name}.{file_suffix}", content)
        if figure.rows:
            self._write_file(f"{figure.name}.csv", figure.rows)
        return f"data:{media_type};base64,{base64.b64encode(contents[suffix]).decode()}"

    def remove_stale_files(self) -> None:
        """Remove the figures of earlier reports that this report does not have."""
        self._outputs.remove_files(f"{FIGURES_DIRECTORY}/*", keep=self._names)

    def _write_file(self, file_name: str, content: bytes | Sequence[Row]) -> None:
        name = f"{FIGURES_DIRECTORY}/{file_name}"
        if name in self._names:
            raise ValueError(f"two figures of the report have the file name {file_name!r}")
        self._names.add(name)
        try:
            if isinstance(content, bytes):
                with self._outputs.write_file(name) as path:
                    path.write_bytes(content)
            else:
                self._outputs.write_table(name, content)
        except InputError:
            log.warning("%s was added or edited by the user, and is not updated.", name)


def _render_chart(chart: Chart) -> dict[str, bytes]:
    """Return the chart's SVG and PDF by suffix. They hold no date, so they are reproducible."""
    contents = {}
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(FIGURE_WIDTH_INCHES, chart.height), layout="constrained")
        chart.draw(figure.subplots())
        for suffix, date_key in (("svg", "Date"), ("pdf", "CreationDate")):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, dpi=RASTER_DPI, metadata={date_key: None})
            contents[suffix] = buffer.getvalue()
            figure.set_layout_engine("none")
    return contents


def _render_animation(animation: Animation) -> bytes:
    buffer = io.BytesIO()
    first_frame, *other_frames = animation.frames
    first_frame.save(
        buffer,
        format="gif",
        append_images=other_frames,
        save_all=True,
        duration=list(animation.durations_ms),
        loop=0,
    )
    return buffer.getvalue()
