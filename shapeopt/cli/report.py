"""`shapeopt report`."""

from pathlib import Path

import click

from shapeopt.cli.options import FILE, json_option
from shapeopt.cli.output import print_result


@click.command()
@click.argument("run", default="run", type=FILE)
@json_option
def command(run: Path, as_json: bool) -> None:
    """Write RUN/report.html, for a finished or running search."""
    from shapeopt.api.report_run import report_run

    path = report_run(run)
    print_result({"path": str(path)}, f"Wrote {path}.", as_json)
