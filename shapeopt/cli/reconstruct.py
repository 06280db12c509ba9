"""`shapeopt reconstruct`."""

from dataclasses import asdict
from pathlib import Path

import click

from shapeopt.cad.config import ReadConfig
from shapeopt.cli.drawing_options import add_read_options
from shapeopt.cli.options import FILE, factory_option, force_option, json_option
from shapeopt.cli.output import print_message, print_result


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="IMAGE_OR_SHAPE...", type=FILE)
@click.option(
    "--encoder",
    type=FILE,
    help="A model file.  [default: encoder.safetensors, or else the shipped rotor model]",
)
@factory_option
@click.option(
    "--shrink",
    type=click.FloatRange(0, 1, min_open=True),
    help="For a vsvae: first shorten each segment to this fraction of its length, and draw that.",
)
@add_read_options
@click.option(
    "-o", "--output", required=True, metavar="DIR", type=FILE, help="The output directory."
)
@force_option
@json_option
def command(
    files: tuple[Path, ...],
    encoder: Path | None,
    factory: str | None,
    shrink: float | None,
    reading: ReadConfig,
    output: Path,
    force: bool,
    as_json: bool,
) -> None:
    """Encode and decode images or drawings; write DIR/<stem>.png, and print each code z."""
    from shapeopt.api.reconstruct_files import reconstruct_files
    from shapeopt.planning.shape_source import DEFAULT_ENCODER

    if encoder is None and Path(DEFAULT_ENCODER).exists():
        encoder = Path(DEFAULT_ENCODER)
    elif encoder is None:
        print_message(
            f"Using the rotor model shipped with shapeopt (there is no {DEFAULT_ENCODER} here)."
        )
    results = reconstruct_files(files, encoder, output, factory, reading, force, shrink)
    lines = []
    for result in results:
        for warning in result.warnings:
            print_message(f"Warning: {result.file}: {warning}")
        nms = "" if result.nms is None else f"NMS {result.nms:.3g}, "
        lines.append(f"{result.file} -> {result.image}: {nms}L1 {result.l1:.2g}")
        if result.segment_error is not None:
            lines.append(
                f"  The recovered end points are off by {result.segment_error:.2g} pixels."
            )
        lines.append(f"  z = {' '.join(f'{value:.5g}' for value in result.z)}")
    print_result([asdict(result) for result in results], "\n".join(lines), as_json)
