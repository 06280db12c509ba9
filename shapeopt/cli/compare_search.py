"""`shapeopt compare search`."""

from pathlib import Path
from typing import Any

import click

from shapeopt.cli.options import FILE, factory_option, json_option
from shapeopt.cli.output import format_table, print_result, show_progress

COLUMNS = {
    "median": ".4g",
    "worst": ".4g",
    "best": ".4g",
    "CPU s": ".0f",
    "valid": ".0%",
    "relative cost": ".0%",
}
COUNT = click.IntRange(1)


@click.command()
@click.argument("study", required=False, type=FILE)
@click.option(
    "--search",
    "searches",
    multiple=True,
    metavar="NAME",
    help="Search to run: rrae, rrae-plain, vsvae, dct, dct-distance, pca, parametric, cma or "
    "random.  [default: all that the study's shapes allow]",
)
@click.option(
    "--encoder",
    type=FILE,
    help="Encoder of the rrae searches.  [default: the study's, else encoder.safetensors, else "
    "the shipped model]",
)
@factory_option
@click.option("--vsvae", type=FILE, help="Trained model for the vsvae search.")
@click.option(
    "--family",
    "rivals_family",
    metavar="NAME",
    help="Family of the searches without an encoder.  [default: the study's shapes]",
)
@click.option("--solves", default=1000, type=COUNT, help="Budget of solves for each run.")
@click.option("--seeds", default=5, type=COUNT, help="Number of runs of each search.")
@click.option("--workers", type=COUNT, help="Number of parallel solves.  [default: the cores]")
@click.option(
    "-o", "--output", default="search-comparison", type=FILE, help="Directory for the results."
)
@json_option
def command(
    study: Path | None, output: Path, factory: str | None, as_json: bool, **options: Any
) -> None:
    """Run encodings and strategies on equal budgets. The same command again resumes."""
    from shapeopt.api.compare_searches import compare_searches

    with show_progress("Comparing") as update:
        summaries = compare_searches(output, study, progress=update, model=factory, **options)

    document = [summary.to_json() for summary in summaries]
    table = format_table((row.values() for row in document), COLUMNS)
    print_result(document, f"{table}\nIn {output}: search.png, search.csv and each run.", as_json)
