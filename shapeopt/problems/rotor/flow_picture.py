"""Pictures and animation frames of the vorticity around a rotor."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation
from PIL import Image

from shapeopt.arrays import FloatArray
from shapeopt.geometry.shape import Shape
from shapeopt.report.figures import STYLE, fill_shape
from shapeopt_surrogates.flow import FlowField

COLOUR_MAP = "RdBu_r"
VORTICITY_LIMIT = 12.0
"""The ends of the colour scale, in U / D."""
X_LIMITS, Y_LIMITS = (-1.0, 2.6), (-1.25, 1.25)
"""The view, in diameters."""
FRAME_INCHES, FRAME_DPI, FRAME_COLOUR_COUNT = (5.2, 3.6), 100, 97


def get_field_columns(field: FlowField, rotor: Shape, is_mirrored: bool) -> dict[str, FloatArray]:
    """Return the plotted x / D, y / D and vorticity of each point, by column heading."""
    sign, diameter = -1 if is_mirrored else 1, 2 * rotor.swept_radius
    x, y = field.points.T / diameter
    return {"x / D": x, "y / D": sign * y, "vorticity (U / D)": sign * field.vorticity}


def draw_flow(axes: Axes, field: FlowField, rotor: Shape, is_mirrored: bool = False) -> None:
    """Draw a flow field with its rotor, axes and colour bar.

    Args:
        axes: The axes to draw on.
        field: The flow around `rotor`.
        rotor: The counter-clockwise rotor, at the field's azimuth.
        is_mirrored: Draw the mirror image, which rotates clockwise.
    """
    colours = _draw_vorticity(axes, field, rotor, is_mirrored)
    axes.figure.colorbar(colours, label="vorticity (U / D)", shrink=0.8)
    axes.set_xlabel("x / D, along the stream")


def render_flow_frames(
    fields: Sequence[FlowField], rotor: Shape, degrees: float, is_mirrored: bool
) -> list[Image.Image]:
    """Render the result of `compute_vorticity_frames`, over `degrees` of rotation, as images."""
    # One palette of the colour map and greys, for all frames, prevents flicker.
    colours = matplotlib.colormaps[COLOUR_MAP](np.linspace(0, 1, FRAME_COLOUR_COUNT), bytes=True)
    greys = np.linspace((0, 0, 0), (200, 200, 200), 6).astype(np.uint8)
    palette, frames = Image.new("P", (1, 1)), []
    palette.putpalette(np.vstack([colours[:, :3], greys]).tobytes())
    for index, field in enumerate(fields):
        with matplotlib.rc_context(STYLE):
            figure = Figure(FRAME_INCHES, dpi=FRAME_DPI)
            axes = figure.add_axes((0, 0, 1, 1))
            axes.set_axis_off()
            _draw_vorticity(axes, field, rotor.rotated(index * degrees / len(fields)), is_mirrored)
            canvas = FigureCanvasAgg(figure)
            canvas.draw()  # type: ignore[no-untyped-call]
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3])  # type: ignore[no-untyped-call]
        frames.append(image.quantize(palette=palette, dither=Image.Dither.NONE))
    return frames


def _draw_vorticity(
    axes: Axes, field: FlowField, rotor: Shape, is_mirrored: bool
) -> ScalarMappable:
    x, y, vorticity = get_field_columns(field, rotor, is_mirrored).values()
    colours = axes.tripcolor(
        Triangulation(x, y, field.triangles),
        vorticity,
        shading="gouraud",
        cmap=COLOUR_MAP,
        clim=(-VORTICITY_LIMIT, VORTICITY_LIMIT),
        rasterized=True,
    )
    outline = rotor.scaled(0.5 / rotor.swept_radius)
    fill_shape(axes, outline.mirrored() if is_mirrored else outline, "black", line_width=0.8)
    axes.set(xlim=X_LIMITS, ylim=Y_LIMITS, aspect=1)
    return colours
