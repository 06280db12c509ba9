"""Writes SVG with its size in millimetres, and the shape's origin as the user origin."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.cad.curves import Arc, Spline
from shapeopt.cad.fitting.recognition import fit_regions
from shapeopt.cad.writing import WriterSettings
from shapeopt.geometry.shape import Shape


def write_file(shape: Shape, path: Path, settings: WriterSettings) -> None:
    """Write the material as one filled path, and marked edges as strokes on Inkscape layers."""
    x0, y0, x1, y1 = shape.bounds
    size = max(x1 - x0, y1 - y0)
    regions = fit_regions(shape, settings.tolerance, settings.uses_splines)
    loops = [loop for region in regions for loop in region]
    outline = " ".join(f"{format_path_data(loop)} Z" for loop in loops)
    body = [f'<path fill="#30475e" fill-rule="evenodd" d="{outline}"/>']
    marked_paths: dict[str, list[str]] = {}
    for loop in loops:
        for layer, curves in groupby(loop, lambda curve: curve.layer):
            if layer:
                element = f'<path d="{format_path_data(list(curves))}"/>'
                marked_paths.setdefault(layer, []).append(element)
    for layer, elements in marked_paths.items():
        body.append(
            f'<g inkscape:groupmode="layer" inkscape:label={quoteattr(layer)} fill="none" '
            f'stroke="#d1495b" stroke-width="{size / 300:.3g}">{"".join(elements)}</g>'
        )
    margin = size / 50
    box = (x0 - margin, y0 - margin, x1 + margin, y1 + margin)
    path.write_text(format_page(box, "mm" if shape.units == "mm" else "", body), encoding="utf-8")


def format_page(box: tuple[float, float, float, float], unit: str, body: Sequence[str]) -> str:
    """Return a document that shows `box` (x0, y0, x1, y1; y up) at one `unit` per user unit."""
    x0, y0, x1, y1 = box
    width, height = f"{x1 - x0:.12g}", f"{y1 - y0:.12g}"
    return "\n".join(
        [
            '<svg xmlns="http://www.w3.org/2000/svg" '
            'xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape" '
            f'width="{width}{unit}" height="{height}{unit}" '
            f'viewBox="{x0:.12g} {-y1:.12g} {width} {height}">',
            *body,
            "</svg>\n",
        ]
    )


def format_path_data(curves: Sequence[Arc | Spline]) -> str:
    """Return the `d` attribute for consecutive curves."""
    commands = [f"M {_format_point(curves[0].start)}"]
    for curve in curves:
        if isinstance(curve, Spline):
            spans = _convert_to_bezier(curve)
            commands += [f"C {' '.join(map(_format_point, span))}" for span in spans]
        elif curve.bulge:
            # Near a half circle, the ends and the radius determine the centre poorly.
            stops = (curve.middle, curve.end) if abs(curve.sweep) > 2 else (curve.end,)
            arc = f"A {curve.radius:.15g} {curve.radius:.15g} 0 0 {int(curve.bulge < 0)}"
            commands += [f"{arc} {_format_point(stop)}" for stop in stops]
        else:
            commands.append(f"L {_format_point(curve.end)}")
    return " ".join(commands)


def _format_point(point: FloatArray) -> str:
    return f"{point[0]:.15g},{0.0 - point[1]:.15g}"


def _convert_to_bezier(spline: Spline) -> FloatArray:
    """Return (spans, 3, 2) points: each span's two inner control points and its end."""
    from scipy.interpolate import BSpline

    curve = BSpline(spline.knots, spline.control_points, 3)
    breaks = spline.knots[3:-3]
    points, slopes, thirds = curve(breaks), curve(breaks, 1), np.diff(breaks)[:, None] / 3
    handles = (points[:-1] + thirds * slopes[:-1], points[1:] - thirds * slopes[1:])
    return np.stack([*handles, points[1:]], axis=1)
