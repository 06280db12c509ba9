"""The options of every command that reads drawings."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from shapeopt.cad.config import CommandReadConfig, ReadConfig
from shapeopt.cli.model_options import add_model_options


def add_read_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options to a command, which receives them as `reading: ReadConfig`."""

    @wraps(function)
    def call_command(**arguments: Any) -> Any:
        keywords = {name: arguments.pop(name) for name in CommandReadConfig.model_fields}
        return function(reading=ReadConfig.from_keywords(**keywords), **arguments)

    return add_model_options(CommandReadConfig)(call_command)
