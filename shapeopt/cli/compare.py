"""`shapeopt compare`, and its command `compression`."""

from pathlib import Path

import click

from shapeopt.cli import compare_search
from shapeopt.cli.options import FILE, factory_option, force_option, json_option
from shapeopt.cli.output import format_table, print_result, show_progress
from shapeopt.files import check_image_suffix, write_table
from shapeopt.outputs import check_output_file

COLUMN_FORMATS = {
    "bytes": ",.0f",
    "L1": ".3g",
    "NMS": ".3g",
    "model bytes": ",",
    "to match L1": ",.0f",
    "to match NMS": ",.0f",
}


@click.group()
def command() -> None:
    """Compare the encoder with other codecs, or searches with each other."""


command.add_command(compare_search.command, "search")


@command.command("compression")
@click.option("--data", default="dataset.h5", type=FILE, help="The dataset.")
@click.option(
    "--encoder",
    "encoders",
    default=["encoder.safetensors"],
    multiple=True,
    type=FILE,
    help="A model file; repeatable. The codecs are matched to the first.",
)
@factory_option
@click.option("--count", default=16, type=click.IntRange(1), help="Number of test images.")
@click.option(
    "-o",
    "--output",
    default="compression.png",
    type=FILE,
    help="The figure. The table is written beside it as CSV.",
)
@force_option
@json_option
def compare_codecs(
    data: Path,
    encoders: tuple[Path, ...],
    factory: str | None,
    count: int,
    output: Path,
    force: bool,
    as_json: bool,
) -> None:
    """Compare the RRAE with 2D-DCT, JPEG, JPEG 2000 and PCA on test images."""
    check_image_suffix(output)
    table_path = output.with_suffix(".csv")
    for path in (output, table_path):
        check_output_file(path, force=force, inputs=[data, *encoders])

    from shapeopt.compare.compression import compare_compression
    from shapeopt.compare.compression_figure import draw_comparison
    from shapeopt.networks.plots.panels import save_figure

    with show_progress("Comparing") as report_progress:
        comparison = compare_compression(data, encoders, count, factory, report_progress)
    rows = comparison.rows()
    save_figure(draw_comparison(comparison), output)
    write_table(table_path, rows)
    text = (
        f"{format_table((row.values() for row in rows), COLUMN_FORMATS)}\n"
        f"Means over {len(comparison.images)} test images. A number counts as 4 bytes; a dash "
        "means never reached. A traced row scores the outline traced from the decoded pixels.\n"
        f"Wrote {output} and {table_path}."
    )
    print_result(rows, text, as_json)
