"""`shapeopt generate-dataset`."""

from pathlib import Path
from typing import Any

import click

from shapeopt.cad.config import ReadConfig
from shapeopt.cli.drawing_options import add_read_options
from shapeopt.cli.model_options import add_model_options
from shapeopt.cli.options import FILE, force_option, json_option
from shapeopt.cli.output import print_result, show_progress
from shapeopt.dataset.config import DatasetConfig


@click.command()
@click.option(
    "--family",
    multiple=True,
    metavar="NAME",
    help="A family of shapes; repeat the option for a mixture.  [default: parabolic]",
)
@click.option(
    "--from",
    "sources",
    multiple=True,
    type=FILE,
    help="A drawing, a directory of drawings or MNIST idx files, instead of a family; repeatable. "
    "--units then applies only to files that declare none.",
)
@add_model_options(DatasetConfig)
@add_read_options
@click.option("-o", "--output", default="dataset.h5", type=FILE, help="The file to write.")
@force_option
@json_option
def command(output: Path, as_json: bool, reading: ReadConfig, **options: Any) -> None:
    """Rasterise a family of shapes, or variations of your drawings, into an HDF5 file."""
    from shapeopt.api.generate_dataset import generate_dataset
    from shapeopt.dataset.format import describe_dataset

    options |= reading.model_dump(exclude_defaults=True)
    with show_progress("Drawing") as report_progress:
        dataset = generate_dataset(output, progress=report_progress, **options)
    size = dataset.frame.size
    text = (
        f"Wrote {output}: {len(dataset):,} images of {size} x {size} pixels "
        f"({len(dataset.test):,} for test), {output.stat().st_size / 1e6:.0f} MB."
    )
    print_result({"path": str(output), **describe_dataset(output)}, text, as_json)
