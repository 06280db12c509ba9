"""Writes a Shape in the format that the file's suffix names."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from shapeopt.cad.config import WriteConfig
from shapeopt.cad.fitting.recognition import compute_default_tolerance
from shapeopt.errors import InputError
from shapeopt.files import write_atomically
from shapeopt.geometry.shape import Shape
from shapeopt.units import UNSPECIFIED, get_conversion_factor, parse_positive_length

if TYPE_CHECKING:
    from shapeopt.cad.fitting.lines_and_arcs import ArcFit

WRITERS = {
    ".wkt": "wkt",
    ".dxf": "dxf",
    ".svg": "svg",
    ".csv": "coordinates",
    ".dat": "airfoil",
    ".stl": "stl",
    ".step": "step",
    ".stp": "step",
}
"""The module in `shapeopt.cad.writers` for each suffix."""
SOLID_SUFFIXES = (".stl", ".step", ".stp")
SOLID_OPTIONS = ("height", "twist", "end_plates", "plate_diameter", "shaft_bore")
MIN_TOLERANCE_FRACTION = 1e-7
DEFAULT_PLATE_RATIO = 1.1


@dataclass(frozen=True, kw_only=True)
class WriterSettings:
    """A `WriteConfig` with defaults resolved, and lengths in the units of the written shape."""

    tolerance: float
    uses_splines: bool = True
    height: float = 0.0
    twist: float = 0.0
    plate_thickness: float = 0.0
    plate_radius: float = 0.0
    bore_radius: float = 0.0


def write_shape(
    shape: Shape, path: str | os.PathLike[str], config: WriteConfig | None = None, **options: object
) -> None:
    """Write a shape at its real size, replacing any file at `path`.

    DXF, CSV, DAT and WKT files keep the shape's units; SVG, STL and STEP are in millimetres. A
    solid rises from z = 0, and its twist, end plates and bore are about the origin.

    Args:
        shape: The cross-section.
        path: The file, whose suffix selects the format.
        config: Writing options.
        **options: Fields of `WriteConfig`, which override those of `config`.

    Raises:
        InputError: The format cannot hold the shape, an option is invalid or does not apply to
            the format, or a solid is requested for a shape without units.
        RunError: The shape makes no valid solid.
    """
    export_shape(shape, Path(path), WriteConfig.from_keywords(**{**dict(config or ()), **options}))


def export_shape(shape: Shape, path: Path, config: WriteConfig) -> ArcFit | None:
    """Write a shape as `write_shape` does, and return the fit if `arc_tolerance` is set."""
    suffix, fit = path.suffix.lower(), None
    check_export(shape, path, config)
    if config.arc_tolerance is not None:
        from shapeopt.cad.fitting.lines_and_arcs import fit_lines_and_arcs

        fit = fit_lines_and_arcs(shape, config.arc_tolerance)
        shape = fit.shape
    source_units = shape.units
    if suffix in (".svg", *SOLID_SUFFIXES) and shape.units != UNSPECIFIED:
        shape = shape.in_units("mm")

    def resolve_length(name: str, default: float) -> float:
        if (length := getattr(config, name)) is None:
            return default
        factor = get_conversion_factor(source_units, shape.units)
        return factor * parse_positive_length(name, length, source_units)

    x0, y0, x1, y1 = shape.bounds
    size = max(x1 - x0, y1 - y0)
    tolerance = resolve_length("tolerance", compute_default_tolerance(shape))
    settings = WriterSettings(
        tolerance=max(tolerance, MIN_TOLERANCE_FRACTION * size),
        uses_splines=config.arc_tolerance is None,
        height=resolve_length("height", size),
        twist=config.twist,
        plate_thickness=resolve_length("end_plates", 0.0),
        plate_radius=resolve_length("plate_diameter", 2 * DEFAULT_PLATE_RATIO * shape.swept_radius)
        / 2,
        bore_radius=resolve_length("shaft_bore", 0.0) / 2,
    )
    if settings.bore_radius >= min(shape.swept_radius, settings.plate_radius):
        raise InputError(
            f"`shaft_bore` of {config.shaft_bore} would remove the section or the plates"
        )
    with write_atomically(path) as partial_path:
        load_writer(suffix)(shape, partial_path, settings)
    return fit


def load_writer(suffix: str) -> Callable[[Shape, Path, WriterSettings], None]:
    """Import the writer for a suffix in `WRITERS`, such as `".dxf"`."""
    module = import_module(f"shapeopt.cad.writers.{WRITERS[suffix]}")
    writer: Callable[[Shape, Path, WriterSettings], None] = module.write_file
    return writer


def check_export(shape: Shape, path: Path, config: WriteConfig) -> None:
    """Raise an InputError if the format of `path` does not suit the shape or the options."""
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise InputError(f"{path}: unsupported suffix {suffix!r}: use one of {', '.join(WRITERS)}")
    if shape.is_empty:
        raise InputError(f"{path}: the shape is empty")
    if suffix in SOLID_SUFFIXES and shape.units == UNSPECIFIED:
        raise InputError(
            f"{path}: the shape has no units, and a solid needs a real size: set `units` when "
            "reading it, or `diameter` when converting it"
        )
    for name in SOLID_OPTIONS if suffix not in SOLID_SUFFIXES else ():
        if name in config.model_dump(exclude_defaults=True):
            raise InputError(f"{path}: `{name}` applies only to an STL or STEP file")
    if config.plate_diameter is not None and config.end_plates is None:
        raise InputError("`plate_diameter` needs `end_plates`, the thickness of the plates")
