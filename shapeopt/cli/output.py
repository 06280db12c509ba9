"""Terminal output: results on stdout, progress and messages on stderr."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

LOG_INTERVAL_SECONDS = 15.0
MAX_TABLE_WIDTH = 10_000


def print_message(message: str) -> None:
    """Print a status or error message on stderr."""
    click.echo(message, err=True)


def print_result(document: object, text: str, as_json: bool) -> None:
    """Print a command's result on stdout: `document` as JSON if `as_json`, else `text`."""
    click.echo(json.dumps(document, indent=2, allow_nan=False) if as_json else text)


def format_table(rows: Iterable[Iterable[Any]], columns: Mapping[str, str], title: str = "") -> str:
    """Render a table as plain text. Cells are never wrapped or interpreted as markup.

    Args:
        rows: Each row is a name followed by one value for each column. None prints as a dash.
        columns: Format specification of each value column, by heading.
        title: Heading of the name column.

    Returns:
        The table, without a trailing newline.
    """
    from rich.console import Console
    from rich.table import Column, Table

    value_columns = (
        Column(heading, justify="left" if spec == "s" else "right")
        for heading, spec in columns.items()
    )
    table = Table(title, *value_columns, box=None, pad_edge=False)
    for name, *values in rows:
        cells = zip(values, columns.values(), strict=True)
        table.add_row(str(name), *("-" if v is None else format(v, spec) for v, spec in cells))
    console = Console(width=MAX_TABLE_WIDTH, color_system=None, markup=False, emoji=False)
    with console.capture() as capture:
        console.print(table)
    return capture.get().rstrip()


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """Show a live progress bar on a terminal, or periodic lines when stderr is redirected.

    Args:
        title: Label of the operation.

    Yields:
        A callback that takes the completed fraction (0 to 1) and a line of detail.
    """
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=20),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[detail]}", markup=False),
    )
    is_live = console.is_terminal
    with bars.Progress(
        *columns, console=console, transient=True, disable=not is_live, refresh_per_second=2
    ) as display:
        task = display.add_task(title, total=1.0, detail="")
        last_log_time = time.monotonic()

        def report_progress(fraction: float, detail: str = "") -> None:
            nonlocal last_log_time
            display.update(task, completed=fraction, detail=detail)
            if not is_live and time.monotonic() - last_log_time > LOG_INTERVAL_SECONDS:
                last_log_time = time.monotonic()
                print_message(f"{title} {fraction:4.0%} {detail}")

        yield report_progress
