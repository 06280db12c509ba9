"""Writing a rotor's fabrication files into a directory."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import shapely

from shapeopt.cad import write_shape
from shapeopt.cad.fabrication.config import (
    DENSITIES,
    PLATE_DIAMETER_RATIO,
    SHAFT_MATERIAL,
    FabricationConfig,
)
from shapeopt.cad.fabrication.drawings import write_blank_drawing, write_plate_drawing
from shapeopt.cad.fabrication.parts import RotorParts
from shapeopt.cad.sheet_metal import (
    Sheet,
    detect_shaft_diameter,
    fit_sheet,
    remove_shaft,
    write_bend_table,
)
from shapeopt.errors import InputError
from shapeopt.files import write_table
from shapeopt.geometry.shape import Shape
from shapeopt.geometry.symmetry import detect_symmetry
from shapeopt.outputs import OutputDirectory
from shapeopt.units import UNSPECIFIED, get_conversion_factor, parse_length, parse_positive_length

WELD_LENGTH = 2.0
"""Length of the joint between a blade and the shaft, in sheet thicknesses."""
FILE_PATTERNS = (
    "assembly.step",
    "bends.csv",
    "bill-of-materials.csv",
    "blade-[0-9]*.dxf",
    "end-plate.dxf",
    "section.dxf",
    "twisted.stl",
)
"""Glob patterns of the files that `write_fabrication_files` may write."""
DEFAULT_SHAFT_RATIO = 1 / 32
"""Shaft diameter over swept diameter, if neither the options nor the drawing give a shaft."""
PRINT_TOLERANCE_RATIO = 0.025
"""Chordal tolerance of the STL file over the mean wall thickness."""


@dataclass(frozen=True, kw_only=True)
class FabricationResult:
    """What `write_fabrication_files` wrote.

    Attributes:
        files: The written paths.
        sheet: The blades as they are rolled, or None if the section is not of sheet.
        notes: Assumed dimensions, and files that were left out with the reason.
    """

    files: list[Path]
    sheet: Sheet | None
    notes: list[str]


def write_fabrication_files(
    shape: Shape,
    outputs: OutputDirectory,
    config: FabricationConfig,
    *,
    height: str | float | None = None,
    end_plates: str | float | None = None,
    plate_diameter: str | float | None = None,
    twist: float | None = None,
    min_bend_radius: float = 0.0,
    prefix: str = "",
) -> FabricationResult:
    """Write the cutting files, bill of materials, assembly and printable solid of a rotor, in mm.

    A section that is not of one sheet thickness gets only the printable solid. A length is a
    number in the shape's units, or a string such as `"3 mm"`.

    Args:
        shape: The section, with the rotation axis at the origin.
        outputs: The destination. Earlier fabrication files there are replaced.
        config: Shaft, stages, material, number of radii and clearance.
        height: Total blade height of all stages. Defaults to the swept diameter.
        end_plates: Plate thickness. Defaults to the blade thickness.
        plate_diameter: Defaults to 1.1 swept diameters.
        twist: Twist of the printable solid in degrees. Defaults to half the symmetry period.
        min_bend_radius: Lower bound on the blades' radii, in the shape's units.
        prefix: Subdirectory of `outputs` for the files, with a trailing slash.

    Raises:
        InputError: If the shape has no units, a dimension is invalid, the parts would not fit, or
            a file that shapeopt did not write is in the way. Nothing is written in that case.
    """
    if shape.units == UNSPECIFIED:
        raise InputError("fabrication files need the real size: set `units` or `diameter`")
    units, millimetres_per_unit = shape.units, get_conversion_factor(shape.units, "mm")
    shape, notes = shape.in_units("mm"), []
    diameter = 2 * shape.swept_radius

    def parse_dimension(name: str, length: str | float | None, default: float) -> float:
        if length is None:
            return default
        return parse_positive_length(name, length, units) * millimetres_per_unit

    drawn_shaft = round(detect_shaft_diameter(shape), 2)
    default_shaft = drawn_shaft or max(round(DEFAULT_SHAFT_RATIO * diameter), 1)
    shaft = parse_dimension("shaft", config.shaft, default_shaft)
    if shaft > diameter / 2:
        raise InputError(f"`shaft` is {shaft:g} mm, over half the swept diameter {diameter:.4g} mm")
    if config.shaft is None and not drawn_shaft:
        notes.append(f"the drawing has no shaft, so one of {shaft:g} mm is assumed: set `shaft`")
    total_height = parse_dimension("height", height, diameter)
    if height is None:
        notes.append(f"the height is assumed to be {total_height:.4g} mm: set `height`")
    blades, sheet = remove_shaft(shape, max(shaft, drawn_shaft)), None
    try:
        sheet = fit_sheet(blades, min_bend_radius * millimetres_per_unit, config.max_radii)
    except InputError as error:
        notes.append(f"only the printable solid is written, because {error}")
    wall = round(sheet.thickness if sheet else 2 * blades.area / blades.polygons.length, 2)
    plate_thickness = parse_dimension("end_plates", end_plates, wall)
    plate_size = parse_dimension(
        "plate_diameter", plate_diameter, round(PLATE_DIAMETER_RATIO * diameter, 1)
    )
    clearance = parse_length(config.clearance, units) * millimetres_per_unit
    symmetry_order = detect_symmetry(shape).order
    parts = sheet and RotorParts(
        blades=sheet.blades,
        thickness=wall,
        stage_height=total_height / config.stages,
        stage_count=config.stages,
        stage_angle=config.get_stage_angle(symmetry_order),
        plate_thickness=plate_thickness,
        plate_diameter=plate_size,
        shaft_diameter=shaft,
        clearance=clearance,
    )
    section = sheet.shape if sheet else blades
    shaft_disc = shapely.Point(0, 0).buffer(shaft / 2, quad_segs=32)
    with outputs.stage_files() as staging_directory:
        directory = staging_directory / prefix
        write_shape(
            section,
            directory / "twisted.stl",
            tolerance=PRINT_TOLERANCE_RATIO * min(wall, diameter / 200),
            height=total_height,
            twist=180 / symmetry_order if twist is None else twist,
            end_plates=plate_thickness,
            plate_diameter=plate_size,
            shaft_bore=shaft + 2 * clearance,
        )
        if sheet and parts:
            # A blade that is drawn up to the shaft is welded to it, which closes the fit's gap.
            weld_zone = shaft_disc.buffer(WELD_LENGTH * wall if shaft > drawn_shaft - wall else 0)
            welded_shaft = shaft_disc | (shape.polygons & weld_zone)
            as_built = section.replace_polygons(section.polygons | welded_shaft)
            write_shape(as_built, directory / "section.dxf")
            write_bend_table(sheet, directory / "bends.csv")
            notes += _write_parts(parts, config, directory)
        names = [f"{prefix}{path.name}" for path in sorted(directory.iterdir())]
    for pattern in FILE_PATTERNS:
        outputs.remove_files(prefix + pattern, keep=names)
    return FabricationResult(
        files=[outputs.path / name for name in names], sheet=sheet, notes=notes
    )


def _write_parts(parts: RotorParts, config: FabricationConfig, directory: Path) -> list[str]:
    """Write the drawings, the bill of materials and the assembly, and return notes."""
    write_plate_drawing(parts, directory / "end-plate.dxf")
    for number, blank in enumerate(parts.blanks, 1):
        write_blank_drawing(parts, blank, directory / f"blade-{number}.dxf")
    write_table(directory / "bill-of-materials.csv", _list_materials(parts, config))
    if not find_spec("OCP"):
        return ["assembly.step needs Open CASCADE: install shapeopt with the extra [step]"]
    from shapeopt.cad.fabrication.assembly import write_assembly

    write_assembly(parts, directory / "assembly.step")
    return []


def _list_materials(parts: RotorParts, config: FabricationConfig) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    material = config.material if isinstance(config.material, str) else f"{config.density:g} kg/m^3"

    def add_row(name: str, quantity: int, volume: float, **dimensions: float) -> None:
        is_shaft = name == "shaft"
        mass = 1e-9 * volume * (DENSITIES[SHAFT_MATERIAL] if is_shaft else config.density)
        sizes = {
            f"{key}_mm": round(dimensions[key], 2) if key in dimensions else ""
            for key in ("thickness", "length", "width", "diameter")
        }
        rows.append(
            {
                "part": name,
                "quantity": quantity,
                "material": SHAFT_MATERIAL if is_shaft else material,
                **sizes,
                "unit_mass_kg": round(mass, 4),
                "total_mass_kg": round(quantity * mass, 4),
                "file": "" if is_shaft else f"{name}.dxf",
            }
        )

    for number, blank in enumerate(parts.blanks, 1):
        add_row(
            f"blade-{number}",
            len(blank.blades) * parts.stage_count,
            shapely.Polygon(parts.build_blank_outline(blank)).area * parts.thickness,
            thickness=parts.thickness,
            length=blank.length,
            width=parts.stage_pitch,
        )
    add_row(
        "end-plate",
        2 * parts.stage_count,
        parts.plate_area * parts.plate_thickness,
        thickness=parts.plate_thickness,
        diameter=parts.plate_diameter,
    )
    shaft_volume = math.pi * parts.shaft_diameter**2 / 4 * parts.shaft_length
    add_row("shaft", 1, shaft_volume, length=parts.shaft_length, diameter=parts.shaft_diameter)
    return rows
