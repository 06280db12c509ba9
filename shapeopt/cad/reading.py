"""Reads a Shape from a file of any supported format."""

import logging
import os
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from shapeopt.cad import limits
from shapeopt.cad.config import ReadConfig
from shapeopt.cad.drawing import Curve, Drawing, DrawingError, Sketch, format_point
from shapeopt.errors import InputError
from shapeopt.files import require_file
from shapeopt.geometry.shape import Mark, Shape
from shapeopt.units import METRES_PER_UNIT, UNSPECIFIED, parse_positive_length


class Reader(NamedTuple):
    """A module in `shapeopt.cad.readers`, and the size limit of its files."""

    module: str
    max_bytes: int


IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
READERS = {
    ".dxf": Reader("dxf", limits.MAX_CAD_BYTES),
    ".svg": Reader("svg", limits.MAX_TEXT_BYTES),
    ".wkt": Reader("wkt", limits.MAX_CAD_BYTES),
    ".stl": Reader("stl", limits.MAX_MESH_BYTES),
    **dict.fromkeys((".step", ".stp"), Reader("step", limits.MAX_CAD_BYTES)),
    **dict.fromkeys((".dat", ".csv", ".tsv", ".txt"), Reader("coordinates", limits.MAX_TEXT_BYTES)),
    **dict.fromkeys(IMAGE_SUFFIXES, Reader("image", limits.MAX_IMAGE_BYTES)),
}
DEFAULT_GAP_FRACTION = 1e-4
"""The default of `gap`, as a fraction of the drawing's diagonal."""


def read_shape(
    path: str | os.PathLike[str], config: ReadConfig | None = None, **options: object
) -> Shape:
    """Read the cross-section in a file, and log a warning for any content that was ignored.

    Args:
        path: A DXF, SVG, WKT, STL or STEP file, a coordinate list or an image.
        config: Reading options.
        **options: Fields of `ReadConfig`, which override those of `config`.

    Returns:
        The shape, in the file's units.

    Raises:
        InputError: The file is missing, malformed or ambiguous, or an option is invalid.
    """
    drawing = read_drawing(path, config, **options)
    for warning in drawing.warnings:
        logging.getLogger("shapeopt").warning("%s: %s", path, warning)
    return drawing.shape


def read_drawing(
    path: str | os.PathLike[str], config: ReadConfig | None = None, **options: object
) -> Drawing:
    """Read the cross-section in a file, with a record of what was assumed and ignored.

    Args:
        path: A DXF, SVG, WKT, STL or STEP file, a coordinate list or an image.
        config: Reading options.
        **options: Fields of `ReadConfig`, which override those of `config`.

    Returns:
        The shape with its notes, warnings and layers.

    Raises:
        InputError: The file is missing or an option is invalid.
        DrawingError: The file is malformed or ambiguous. This is a subclass of InputError.
    """
    path = Path(path)
    config = ReadConfig.from_keywords(**{**dict(config or ()), **options})
    require_file(path, "shape")
    sketch = Sketch()
    try:
        if path.suffix.lower() not in READERS:
            raise InputError(f"unsupported suffix {path.suffix!r}: use one of {', '.join(READERS)}")
        reader = READERS[path.suffix.lower()]
        limits.enforce_limit(path.stat().st_size, reader.max_bytes, "bytes")
        module = import_module(f"shapeopt.cad.readers.{reader.module}")
        # Overflow in a malformed file ends in `check_coordinates`.
        with np.errstate(all="ignore"):
            sketch = module.read_sketch(path, config)
            return _interpret_sketch(sketch, config)
    except shapely.errors.GEOSException as error:
        raise DrawingError(f"{path}: the geometry is degenerate: {error}") from None
    except InputError as error:
        cause = error if isinstance(error, DrawingError) else DrawingError("")
        message = f"{path}: {error}"
        if len(sketch.layers) > 1 and (cause.locations or cause.candidates):
            message += f"; or select `layers` from {', '.join(sketch.layers)}"
        raise DrawingError(
            message,
            curves=cause.curves or sketch.curves,
            locations=cause.locations,
            candidates=cause.candidates,
        ) from None


def _interpret_sketch(sketch: Sketch, config: ReadConfig) -> Drawing:
    _check_layer_names(sketch, config)
    sketch.units = units = _resolve_units(sketch, config)
    if sketch.material is not None and config.part and not sketch.is_part_selected:
        rings = shapely.get_rings(shapely.get_parts(sketch.material))
        sketch.curves += [Curve(shapely.get_coordinates(ring)) for ring in rings]
        sketch.material = None
    material = sketch.material
    ignored: list[shapely.LineString] = []
    gap = DEFAULT_GAP_FRACTION * _measure_diagonal(sketch)
    if config.gap is not None:
        gap = parse_positive_length("gap", config.gap, units)
    if material is None:
        from shapeopt.cad.topology.assembly import assemble_material

        wall = None if config.wall is None else parse_positive_length("wall", config.wall, units)
        material, ignored = assemble_material(sketch, config, gap, wall)
    shape = Shape.of(material, units, _extract_marks(sketch, config, material, gap))
    if shape.is_empty:
        raise InputError("no outline was found: nothing in the file encloses an area")
    return Drawing(
        shape=shape,
        notes=tuple(sketch.notes),
        warnings=tuple(sketch.warnings),
        layers=tuple(sketch.layers),
        ignored=tuple(ignored),
    )


def _check_layer_names(sketch: Sketch, config: ReadConfig) -> None:
    known_names = {name.casefold() for name in sketch.layers}
    for name in (*config.layers, *config.marks):
        if name.casefold() not in known_names:
            layers = f"its layers are {', '.join(sketch.layers)}"
            raise InputError(
                f"nothing is drawn on a layer {name!r}: "
                + (layers if known_names else "it has no layers")
            )


def _measure_diagonal(sketch: Sketch) -> float:
    if sketch.material is not None and not sketch.material.is_empty:
        points = np.reshape(sketch.material.bounds, (2, 2))
    elif sketch.curves:
        points = np.concatenate([curve.points for curve in sketch.curves])
    else:
        raise InputError("; ".join(["no outline was found", *sketch.warnings]))
    limits.enforce_limit(len(points), limits.MAX_POINTS, "points")
    limits.check_coordinates(points)
    diagonal = float(np.hypot(*np.ptp(points, axis=0)))
    if diagonal < limits.MIN_EXTENT:
        raise InputError(f"no outline was found: the drawing's diagonal is only {diagonal:.3g}")
    return diagonal


def _resolve_units(sketch: Sketch, config: ReadConfig) -> str:
    declared = sketch.units
    requested = config.units or (config.default_units if declared == UNSPECIFIED else None)
    if requested is None or requested == declared or requested not in METRES_PER_UNIT:
        if declared == UNSPECIFIED:
            sketch.add_note("the file declares no units: set them with `units`")
        return declared
    if declared == UNSPECIFIED:
        sketch.add_note(f"the file declares no units; read as {requested}")
    else:
        message = f"the file declares {declared}, but its numbers were read as {requested}"
        sketch.add_warning("units_overridden", message)
    return requested


def _extract_marks(
    sketch: Sketch, config: ReadConfig, material: shapely.Geometry, gap: float
) -> tuple[Mark, ...]:
    marked_layers = config.marked_layers
    if not marked_layers or material.is_empty:
        return ()
    from shapeopt.cad.topology.joining import join_lines, make_lines

    outline = material.boundary
    shapely.prepare(outline)
    marks = []
    for layer in (name for name in sketch.layers if name.casefold() in marked_layers):
        lines = make_lines([curve.points for curve in sketch.curves if curve.layer == layer])
        for line in join_lines(lines, gap):
            points = shapely.get_coordinates(shapely.segmentize(line, line.length / 8))
            off_outline = points[~shapely.dwithin(outline, shapely.points(points), 2 * gap)]
            if len(off_outline):
                raise DrawingError(
                    f"a curve on layer {layer} is not on the outline at "
                    f"{format_point(off_outline[0])}: `marks` takes only edges and holes",
                    locations=off_outline[:1].tolist(),
                )
            marks.append(Mark(layer, line))
    return tuple(marks)
