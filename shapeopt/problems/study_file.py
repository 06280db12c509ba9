"""Reads a study file and validates it, with an error message that names the faulty key."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.files import require_file
from shapeopt.options import describe_cause, find_table_model, list_options

MAX_STUDY_BYTES = 1 << 20
MAX_VALUE_CHARACTERS = 80

type KeyPath = tuple[str | int, ...]


class StudyKeyError(InputError):
    """A study key is unknown or has an invalid value.

    Attributes:
        path: The tables and array indices that lead to the key, then the key.
        is_unknown: Whether the model has no such key.
        detail: The value and what is wrong with it, without the key.
    """

    def __init__(
        self, message: str, path: KeyPath = (), *, is_unknown: bool = False, detail: str = ""
    ) -> None:
        super().__init__(message)
        self.path, self.is_unknown, self.detail = path, is_unknown, detail


def read_tables(path: Path) -> dict[str, Any]:
    """Parse a study file without validating it.

    Raises:
        InputError: If the file is missing, larger than 1 MB, or not TOML in UTF-8.
    """
    require_file(path, "study")
    if path.stat().st_size > MAX_STUDY_BYTES:
        raise InputError(f"{path} is not a study file: it is over {MAX_STUDY_BYTES >> 20} MB")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a study file in TOML and UTF-8: {error}") from error


def validate_tables[ModelT: BaseModel](
    model: type[ModelT], tables: Mapping[str, Any], directory: Path
) -> ModelT:
    """Validate a study's tables.

    Args:
        model: The study model.
        tables: The parsed file.
        directory: Relative paths are resolved against it.

    Raises:
        StudyKeyError: For the first unknown key or, if there is none, the first invalid value.
    """
    try:
        return model.model_validate(tables, context={"directory": directory})
    except ValidationError as error:
        details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise _make_key_error(model, tables, details) from None


def format_key(path: KeyPath) -> str:
    """Format a key path as `loads[0].force`."""
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path).removeprefix(".")


def _make_key_error(
    model: type[BaseModel], tables: Mapping[str, Any], details: ErrorDetails
) -> StudyKeyError:
    if details["type"] == "extra_forbidden":
        message = _describe_unknown_key(model, details["loc"])
        return StudyKeyError(message, details["loc"], is_unknown=True)
    if details["type"] == "missing" and isinstance(details["loc"][-1], str):
        return StudyKeyError(f"the key {format_key(details['loc'])} is required", details["loc"])
    path, value = _locate_value(tables, details["loc"])
    cause = describe_cause(details)
    if details["type"] in ("model_type", "dict_type"):
        cause = "it should be a table of keys"
    elif details["type"] == "tuple_type" and isinstance(value, Mapping):
        cause = f"it should be an array of tables, each headed [[{format_key(path)}]]"
    if not path:
        return StudyKeyError(cause)
    text = repr(value)
    if len(text) > MAX_VALUE_CHARACTERS:
        text = f"{text[:MAX_VALUE_CHARACTERS]}..."
    detail = f"{text}: {cause}"
    return StudyKeyError(f"{format_key(path)} = {detail}", path, detail=detail)


def _locate_value(tables: Mapping[str, Any], location: KeyPath) -> tuple[KeyPath, object]:
    """Follow a pydantic location as far as it names keys, and not the members of a union."""
    value: Any = tables
    for depth, part in enumerate(location):
        is_key = isinstance(value, Mapping) and part in value
        is_index = isinstance(value, list | tuple) and part in range(len(value))
        if not (is_key or is_index):
            return location[:depth], value
        value = value[part]
    return location, value


def _describe_unknown_key(model: type[BaseModel], location: Sequence[str | int]) -> str:
    *parents, key = (part for part in location if isinstance(part, str))
    table = model
    for name in parents:
        if name in table.model_fields:  # Otherwise it is the key of a mapping, such as a metric.
            table = find_table_model(table.model_fields[name]) or table
    for spec in list_options(model):
        if spec.path[-1] == key:
            owner = ".".join(spec.path[:-1])
            position = f"under [{owner}]" if owner else "above the first table"
            return f"the key {format_key(tuple(location))!r} belongs {position}"
    kind = f"key in [{'.'.join(parents)}]:" if parents else "table or key"
    return str(make_unknown_name_error(kind, key, table.model_fields))
