"""The figure of a compression comparison: reconstructions, residuals and rate-distortion curves."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shapeopt.compare.compression import TRACED_SUFFIX, Comparison

RESIDUAL_LIMIT = 0.25
PANEL_INCHES = 1.9


@matplotlib.rc_context({"text.parse_math": False})
def draw_comparison(comparison: Comparison) -> Figure:
    """Draw each method where its L1 is nearest to the first encoder's, and all the curves."""
    curves = comparison.encoders + comparison.codecs
    target, original = curves[0].points[0], comparison.images[0] / 255
    figure = Figure(figsize=(PANEL_INCHES * (len(curves) + 1), 9.5), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(4.5, 5))[:, 0]
    panels = top.subplots(2, len(curves) + 1, subplot_kw={"xticks": [], "yticks": []})
    panels[0, 0].imshow(original, cmap="gray_r", vmin=0, vmax=1)
    panels[0, 0].set_title("A test image")
    panels[1, 0].axis("off")
    for curve, (image_axes, residual_axes) in zip(curves, panels.T[1:], strict=True):
        point = curve.find_nearest_point(target.l1)
        image_axes.imshow(point.example, cmap="gray_r", vmin=0, vmax=1)
        image_axes.set_title(f"{curve.name}\n{point.size:,.0f} bytes")
        residual = original - point.example
        mappable = residual_axes.imshow(
            residual, cmap="RdBu", vmin=-RESIDUAL_LIMIT, vmax=RESIDUAL_LIMIT
        )
        residual_axes.set_xlabel(f"L1 {np.abs(residual).mean():.2g}")
    top.colorbar(mappable, cax=panels[1, 0].inset_axes((0.3, 0, 0.08, 1)), label="residual")
    error_names = [name for name in ("l1", "nms") if getattr(target, name) > 0] or ["l1"]
    for axes, name in zip(np.ravel(bottom.subplots(1, len(error_names))), error_names, strict=True):
        _plot_rate_curves(axes, comparison, name)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _plot_rate_curves(axes: Axes, comparison: Comparison, error_name: str) -> None:
    colours: dict[str, str] = {}
    for index, curve in enumerate(comparison.encoders + comparison.codecs):
        sizes, errors = np.array([(p.size, getattr(p, error_name)) for p in curve.points]).T
        colour = colours.setdefault(curve.name.removesuffix(TRACED_SUFFIX), f"C{index}")
        line_style = ".--" if curve.name.endswith(TRACED_SUFFIX) else ".-"
        style, marker_size = ("*", 14) if index < len(comparison.encoders) else (line_style, 6)
        axes.plot(sizes, errors, style, color=colour, markersize=marker_size, label=curve.name)
    target = getattr(comparison.encoders[0].points[0], error_name)
    axes.axhline(target, color="grey", linewidth=0.6)
    label = f"{error_name.upper()}, mean of {len(comparison.images)} test images"
    axes.set(xscale="log", yscale="log", xlabel="bytes per image", ylabel=label)
    axes.set_ylim(bottom=max(axes.get_ylim()[0], target / 100))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
