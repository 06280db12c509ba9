"""`shapeopt convert`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shapeopt.cad.config import ReadConfig, SizeConfig, WriteConfig
from shapeopt.cad.fabrication import FabricationConfig
from shapeopt.cli.drawing_options import add_read_options
from shapeopt.cli.main import replace_keywords
from shapeopt.cli.model_options import add_model_options
from shapeopt.cli.options import FILE, force_option, json_option
from shapeopt.cli.output import print_message, print_result
from shapeopt.errors import InputError
from shapeopt.options import Table, validate_keywords
from shapeopt.outputs import OutputDirectory, check_output_file
from shapeopt.units import UNSPECIFIED, get_length_units

if TYPE_CHECKING:
    from shapeopt.cad import Drawing

FABRICATION_DIMENSIONS = {"height", "twist", "end_plates", "plate_diameter"}
FIT_FIELDS = ("line_count", "arc_count", "deviation")


@click.command()
@click.argument("source", metavar="IN", type=FILE)
@click.argument("target", metavar="OUT", type=FILE)
@add_read_options
@add_model_options(SizeConfig)
@add_model_options(WriteConfig)
@click.option("--sheet", is_flag=True, help="Also write centre lines, bends and a 1:1 template.")
@click.option(
    "--fabrication",
    type=FILE,
    metavar="DIRECTORY",
    help="Also write a rotor's cutting files, bill of materials and assembly into this directory.",
)
@add_model_options(FabricationConfig)
@force_option
@json_option
def command(
    source: Path,
    target: Path,
    reading: ReadConfig,
    sheet: bool,
    fabrication: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Convert the drawing or solid IN to OUT: DXF, SVG, CSV, DAT, WKT, STL or STEP."""
    from shapeopt.cad import read_drawing
    from shapeopt.cad.summary import serialise_drawing, summarise_fit, summarise_shape
    from shapeopt.cad.writing import SOLID_SUFFIXES, check_export, export_shape

    sizing = _extract_config(SizeConfig, options)
    writing = target_writing = _extract_config(WriteConfig, options)
    construction = _extract_config(FabricationConfig, options)
    _check_combination(writing, construction, sheet, fabrication is not None)
    paths = [target]
    if sheet:
        from shapeopt.cad.sheet_metal import fit_sheet, get_sheet_paths, write_sheet

        paths += get_sheet_paths(target)
    for path in paths:
        check_output_file(path, force=force, inputs=[source])
    if fabrication:
        from shapeopt.cad.fabrication.export import FILE_PATTERNS, write_fabrication_files

        outputs = OutputDirectory(fabrication, inputs=[source])
        outputs.check_writable(FILE_PATTERNS, force=force)
        if any(target.resolve().full_match(fabrication.resolve() / name) for name in FILE_PATTERNS):
            raise InputError(f"{target} is also a file of `fabrication`: choose another name")
        if target.suffix.lower() not in SOLID_SUFFIXES:
            target_writing = WriteConfig(**writing.model_dump(exclude=FABRICATION_DIMENSIONS))

    drawing = _resize_drawing(read_drawing(source, reading), sizing, writing, bool(fabrication))
    shape = drawing.shape
    check_export(shape, target, target_writing)
    for warning in drawing.warnings:
        print_message(f"Warning: {source}: {replace_keywords(warning, command)}")
    blades = fit_sheet(shape, max_radii=construction.max_radii) if sheet else None
    lines = []
    if fabrication:
        dimensions = writing.model_dump(include=FABRICATION_DIMENSIONS, exclude_defaults=True)
        result = write_fabrication_files(shape, outputs, construction, **dimensions)
        for note in result.notes:
            print_message(f"Note: {replace_keywords(note, command)}")
        lines.append(f"Wrote {', '.join(path.name for path in result.files)} in {fabrication}.")
    fit = export_shape(shape, target, target_writing)
    drawing = replace(drawing, shape=fit.shape if fit else shape)
    lines.insert(0, f"Wrote {target}: {summarise_shape(drawing.shape)}.")
    document = serialise_drawing(drawing)
    if fit:
        document["fitted"] = {key: getattr(fit, key) for key in FIT_FIELDS}
        lines.insert(1, f"Fitted {summarise_fit(fit)}.")
    if blades:
        write_sheet(blades, target)
        lines.append(f"Wrote {', '.join(map(str, paths[1:]))}.")
    if fabrication:
        paths, blades = paths + result.files, result.sheet or blades
    if blades:
        document["sheet"] = {"thickness_mm": blades.thickness, "deviation_mm": blades.deviation}
        lines.append(
            f"The blades are sheet of {blades.thickness:.3g} mm, "
            f"within {blades.deviation:.2g} mm of the shape."
        )
        if fabrication:
            lines.append(f"Evaluate {fabrication / 'section.dxf'} for the rotor as built.")
    print_result({"files": list(map(str, paths)), **document}, "\n".join(lines), as_json)


def _extract_config[ModelT: Table](model: type[ModelT], options: dict[str, Any]) -> ModelT:
    return validate_keywords(model, {name: options[name] for name in model.model_fields})


def _check_combination(
    writing: WriteConfig, construction: FabricationConfig, has_sheet: bool, has_fabrication: bool
) -> None:
    if has_sheet and writing.twist:
        raise InputError(
            "`sheet` cannot be combined with `twist`: a twisted blade is not a developable "
            "surface, so the table of bends would describe another part"
        )
    unused = construction.model_fields_set - ({"max_radii"} if has_sheet else set())
    if unused and not has_fabrication:
        raise InputError(f"`{min(unused)}` applies only with `fabrication`")


def _resize_drawing(
    drawing: Drawing, sizing: SizeConfig, writing: WriteConfig, has_fabrication: bool
) -> Drawing:
    """Centre, scale and convert the drawing's shape, adding a warning for each assumption."""
    from shapeopt.cad.drawing import DrawingWarning
    from shapeopt.cad.sizing import is_around_origin, move_to_origin, scale_to_diameter

    shape, warnings, axis = drawing.shape, list(drawing.warnings), sizing.axis
    needs_axis = sizing.diameter or writing.twist or writing.end_plates or writing.shaft_bore
    if axis is None and (needs_axis or has_fabrication) and not is_around_origin(shape):
        axis = "centre"
        message = "the origin is not within the shape, which was centred; `axis='origin'` keeps it"
        warnings.append(DrawingWarning(message, "centred"))
    shape = move_to_origin(shape) if axis == "centre" else shape
    shape = shape if sizing.diameter is None else scale_to_diameter(shape, sizing.diameter)
    if shape.units == UNSPECIFIED:
        for name, value in writing:
            if get_length_units(value):
                raise InputError(
                    f"the drawing has no units, so `{name}={value}` has no meaning in it: "
                    "set `units`, or a `diameter` with a unit"
                )
        message = "it declares no units, so its numbers are written unchanged: set `units`"
        warnings.append(DrawingWarning(message, "no_units"))
    shape = shape.in_units(sizing.to_units) if sizing.to_units else shape
    return replace(drawing, shape=shape, warnings=tuple(warnings))
