"""The DXF files for cutting a rotor's plates and blanks, in mm.

Only the layer `CUT` is cut. `ROLL_LINES` and `NOTES` are for marking.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from ezdxf.enums import TextEntityAlignment

from shapeopt.cad.fabrication.parts import Blank, RotorParts
from shapeopt.cad.writers.dxf import create_document, get_layer_attributes
from shapeopt.geometry.shape import Shape


def write_plate_drawing(parts: RotorParts, path: Path) -> None:
    """Write an end plate with its slots and holes, seen from above, centred on the axis."""
    radius = parts.plate_diameter / 2
    document = create_document(Shape.of(shapely.box(-radius, -radius, radius, radius), "mm"))
    space, cut = document.modelspace(), get_layer_attributes(document, "CUT")
    for centre, diameter in [(0j, parts.plate_diameter), *parts.holes]:
        space.add_circle((centre.real, centre.imag), diameter / 2, dxfattribs=cut)
    for slot in parts.slots:
        vertices = [(*arc.start, arc.bulge) for arc in slot]
        space.add_lwpolyline(vertices, "xyb", close=True, dxfattribs=cut)
    note = f"End plate, {parts.plate_thickness:.3g} mm thick, {2 * parts.stage_count} pieces"
    _add_note(document, note, (0, -1.06 * radius), radius / 30)
    document.saveas(path)


def write_blank_drawing(parts: RotorParts, blank: Blank, path: Path) -> None:
    """Write a flat blank with its tabs, a roll line at each change of radius, and the radii."""
    outline, blade = parts.build_blank_outline(blank), blank.blades[0]
    document = create_document(Shape.of(shapely.Polygon(outline), "mm"))
    space, height = document.modelspace(), parts.stage_height
    space.add_lwpolyline(outline, close=True, dxfattribs=get_layer_attributes(document, "CUT"))
    for x in blade.distances[1:-1]:
        space.add_line((x, 0), (x, height), get_layer_attributes(document, "ROLL_LINES"))
    text_height = min(blank.length, height) / 50
    midpoints = (blade.distances[:-1] + blade.distances[1:]) / 2
    for x, radius, sweep in zip(midpoints, blade.radii, np.diff(blade.headings), strict=True):
        # The drawing shows the blade's right-hand face, so a left turn curves away from the viewer.
        note = (
            f"R{radius - parts.thickness / 2:.1f} inside, {abs(math.degrees(sweep)):.1f} deg "
            f"{'DOWN' if sweep > 0 else 'UP'}"
        )
        _add_note(document, note if sweep else "FLAT", (x, height / 2), text_height, rotation=90)
    quantity = len(blank.blades) * parts.stage_count
    note = f"Blade, {parts.thickness:.3g} mm thick, {quantity} pieces; inner end on the left"
    _add_note(
        document, note, (blank.length / 2, -parts.plate_thickness - 2 * text_height), text_height
    )
    document.saveas(path)


def _add_note(
    document: Any, text: str, position: tuple[float, float], height: float, rotation: float = 0.0
) -> None:
    attributes = get_layer_attributes(document, "NOTES")
    entity = document.modelspace().add_text(
        text, height=height, rotation=rotation, dxfattribs=attributes
    )
    entity.set_placement(position, align=TextEntityAlignment.MIDDLE_CENTER)
