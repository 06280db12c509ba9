"""Derives click options from the fields of pydantic models."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
from pydantic import BaseModel

from shapeopt.cli.options import FILE
from shapeopt.options import Command, OptionSpec, list_options

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

set_option = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="TABLE.KEY=VALUE",
    help="Set any study key; repeatable. `shapeopt init` lists the keys.",
)


def add_model_options(model: type[BaseModel]) -> Decorator:
    """Add one option for each field of `model`.

    The command receives each by its keyword: None or () if it was not given, and otherwise
    unvalidated, so that the model alone defines what is valid.
    """
    return _add_options(list_options(model))


def add_study_options(command: Command) -> Decorator:
    """Add the options that the installed problems declare for `command`."""
    from shapeopt.problems.registry import list_command_options

    return _add_options(list_command_options(command))


def _add_options(specs: Iterable[OptionSpec]) -> Decorator:
    decorators = [_build_option(spec) for spec in specs]

    def apply_options(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply_options


def _build_option(spec: OptionSpec) -> Decorator:
    is_flag = bool in spec.types
    text = spec.help
    if spec.unit not in ("", "length"):
        text += f"  [unit: {spec.unit}]"
    if spec.default_text and not (is_flag and spec.default is False):
        text += f"  [default: {spec.default_text}]"
    if is_flag:
        flag = spec.flags[0] + (f"/--no-{spec.flags[0][2:]}" if spec.default is not False else "")
        return click.option(flag, spec.keyword, is_flag=True, default=None, help=text)
    return click.option(
        *spec.flags,
        spec.keyword,
        type=FILE if Path in spec.types else click.STRING,
        multiple=tuple in spec.types and float not in spec.types,
        metavar=spec.metavar or _derive_metavar(spec),
        help=text,
    )


def _derive_metavar(spec: OptionSpec) -> str:
    if spec.choices:
        return f"[{'|'.join(spec.choices)}]"
    if spec.unit == "length":
        return "LENGTH"
    metavars = {Path: "PATH", int: "INTEGER", float: "NUMBER"}
    return next((name for kind, name in metavars.items() if kind in spec.types), "TEXT")
