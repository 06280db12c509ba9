"""Options common to several commands."""

from pathlib import Path

import click

FILE = click.Path(path_type=Path)
POSITIVE = click.FloatRange(0, min_open=True)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
force_option = click.option("--force", is_flag=True, help="Replace existing output.")
factory_option = click.option(
    "--model",
    "factory",
    metavar="FILE.py:FACTORY",
    help="Source of the custom network with which the encoder was trained.",
)
