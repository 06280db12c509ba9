"""`shapeopt inspect`."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name

import click

from shapeopt.cad.config import ReadConfig
from shapeopt.cli.drawing_options import add_read_options
from shapeopt.cli.main import replace_keywords
from shapeopt.cli.options import FILE, factory_option, force_option, json_option
from shapeopt.cli.output import MAX_TABLE_WIDTH, print_message, print_result
from shapeopt.files import check_image_suffix
from shapeopt.outputs import check_output_file

MODEL_SUFFIX = ".safetensors"
DESCRIBERS = {
    ".h5": "shapeopt.dataset.format:describe_dataset",
    ".hdf5": "shapeopt.dataset.format:describe_dataset",
    MODEL_SUFFIX: "shapeopt.networks.serialization:describe_model",
}
"""The function that describes each kind of file that is not a drawing."""
RUN_DESCRIBER = "shapeopt.study.journal:describe_run"
MAX_LISTED_ITEMS = 12


@click.command()
@click.argument("path", metavar="FILE", type=FILE)
@add_read_options
@click.option(
    "--picture",
    type=FILE,
    help="Plot the drawing, the cause of its refusal, or a model's latent space into this file.",
)
@factory_option
@force_option
@json_option
def command(
    path: Path,
    reading: ReadConfig,
    picture: Path | None,
    factory: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Describe a drawing, a solid, a dataset, a model or a run."""
    if picture:
        check_image_suffix(picture)
        check_output_file(picture, force=force, inputs=[path])
    describer = RUN_DESCRIBER if path.is_dir() else DESCRIBERS.get(path.suffix.lower())
    if describer is None:
        _inspect_drawing(path, reading, picture, as_json)
        return
    if not reading.is_default or (picture and path.suffix.lower() != MODEL_SUFFIX):
        raise click.UsageError(f"{path} is not a drawing: omit the options for drawings")
    document = resolve_name(describer)(path)
    if picture:
        from shapeopt.networks.model import Model
        from shapeopt.networks.plots.manifold import write_manifold

        write_manifold(Model.load(path, factory), picture)
    print_result(document, "\n".join([str(path), *_format_document(document, "  ")]), as_json)


def _inspect_drawing(path: Path, reading: ReadConfig, picture: Path | None, as_json: bool) -> None:
    from shapeopt.cad import DrawingError, read_drawing
    from shapeopt.cad.summary import list_properties, serialise_drawing, summarise_shape

    try:
        drawing = read_drawing(path, reading)
    except DrawingError as error:
        if picture:
            from shapeopt.cad.picture import write_refusal_picture

            write_refusal_picture(error, replace_keywords(str(error), command), picture)
            print_message(f"Wrote {picture}, which shows the cause of the refusal.")
        raise
    if picture:
        from shapeopt.cad.picture import write_drawing_picture

        write_drawing_picture(drawing, picture)
    rows = [(name, replace_keywords(text, command)) for name, text in list_properties(drawing)]
    text = "" if as_json else f"{path}: {summarise_shape(drawing.shape)}\n{_format_grid(rows)}"
    print_result(serialise_drawing(drawing), text, as_json)


def _format_grid(rows: Iterable[tuple[str, str]]) -> str:
    from rich.console import Console
    from rich.table import Table

    grid = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    for row in rows:
        grid.add_row(*row)
    console = Console(width=MAX_TABLE_WIDTH, color_system=None, markup=False, emoji=False)
    with console.capture() as capture:
        console.print(grid)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _format_document(document: Mapping[str, object], indent: str) -> Iterator[str]:
    """Yield one `key: value` line for each entry that has a value, indenting nested tables."""
    for name, value in document.items():
        if isinstance(value, dict):
            if value:
                yield f"{indent}{name}"
                yield from _format_document(value, indent + "  ")
        elif value not in (None, [], ""):
            items = value if isinstance(value, list) else [value]
            texts = [f"{item:.6g}" if isinstance(item, float) else str(item) for item in items]
            ellipsis = ", ..." if len(texts) > MAX_LISTED_ITEMS else ""
            yield f"{indent}{name}: {', '.join(texts[:MAX_LISTED_ITEMS])}{ellipsis}"
