"""Declares each option once, as a pydantic field with its unit, default and help.

The study key, the command-line option, the Python keyword, the template of `shapeopt init` and the
reference page are all derived from that field. This module does not import numpy.
"""

import math
import os
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.units import parse_length

__all__ = [
    "AS_SEQUENCE",
    "BOTH_COMMANDS",
    "EVALUATE",
    "EVOLVE",
    "LOWER_CASE",
    "Count",
    "File",
    "Files",
    "Integer",
    "Length",
    "Names",
    "Number",
    "Numbers",
    "OptionSpec",
    "Positive",
    "Table",
    "accept_instances",
    "describe_cause",
    "find_table_model",
    "has_value",
    "list_options",
    "option",
    "validate_keywords",
]

type Command = Literal["evolve", "evaluate"]

EVOLVE: tuple[Command, ...] = ("evolve",)
EVALUATE: tuple[Command, ...] = ("evaluate",)
BOTH_COMMANDS = EVOLVE + EVALUATE


class Table(BaseModel):
    """A table of a study file: immutable, with no unknown keys and no NaN or infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def option(
    help: str,
    *,
    default: object = None,
    unit: str = "",
    default_text: str = "",
    commands: Sequence[Command] = (),
    keyword: str | None = None,
    flags: Sequence[str] = (),
    metavar: str | None = None,
    example: str | None = None,
) -> Any:
    """Declare a field of a `Table`.

    Args:
        help: One or more full sentences.
        default: The field's default value, or `...` if the key is required.
        unit: Unit of a numeric value, such as `m/s`.
        default_text: Describes a default that is computed, such as `the number of cores`.
        commands: The commands, and functions of the same name, that take the field as an option
            and keyword. Every field is also a study key, and can be given with `--set`.
        keyword: The Python keyword, if it differs from the field's name.
        flags: The command-line flags, if they differ from `--keyword`.
        metavar: Placeholder for the value in `--help`.
        example: A value in TOML syntax for the template, if the default is not a useful one.

    Returns:
        A pydantic field.
    """
    details: dict[str, Any] = {
        "unit": unit,
        "default_text": default_text,
        "commands": list(commands),
        "keyword": keyword,
        "flags": list(flags),
        "metavar": metavar,
        "example": example,
    }
    return Field(default=default, description=help, json_schema_extra=details)


@dataclass(frozen=True, kw_only=True)
class OptionSpec:
    """One field of a model, as `option` declared it.

    Attributes:
        path: Names of the enclosing tables, then of the field.
        help: Description.
        unit: Unit of a numeric value; `length` for a number or a string such as `"2 mm"`.
        default: Default value; None if the field is required.
        default_text: The default as shown to users; empty if there is none.
        commands: The commands that take it as an option.
        keyword: Python keyword.
        flags: Command-line flags.
        metavar: Placeholder in `--help`, or None to derive it from the type.
        example: A valid value in TOML syntax, or None.
        types: Every type and `Literal` value that occurs in the annotation.
        is_in_array: Whether the enclosing table is repeated, as `[[loads]]` is.
    """

    path: tuple[str, ...]
    help: str
    unit: str
    default: object
    default_text: str
    commands: tuple[str, ...]
    keyword: str
    flags: tuple[str, ...]
    metavar: str | None
    example: str | None
    types: tuple[object, ...]
    is_in_array: bool = False

    @property
    def key(self) -> str:
        """The dotted study key, such as `budget.solves`."""
        return ".".join(self.path)

    @property
    def choices(self) -> tuple[str, ...]:
        """The allowed values of a `Literal` field."""
        return tuple(value for value in self.types if isinstance(value, str))


def list_options(model: type[BaseModel]) -> list[OptionSpec]:
    """List the fields of `model` and of its nested tables, in the order of declaration."""
    return list(_iterate_options(model, (), is_in_array=False))


def _iterate_options(
    model: type[BaseModel], parent: tuple[str, ...], is_in_array: bool
) -> Iterator[OptionSpec]:
    for name, field in model.model_fields.items():
        types = tuple(_iterate_types(field.annotation))
        table = find_table_model(field)
        if table and dict not in types:
            yield from _iterate_options(table, (*parent, name), is_in_array or tuple in types)
            continue
        details: dict[str, Any] = {}
        if isinstance(field.json_schema_extra, dict):
            details = field.json_schema_extra
        keyword = details.get("keyword") or name
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        is_length = float in types and str in types
        yield OptionSpec(
            path=(*parent, name),
            help=field.description or "",
            unit=details.get("unit") or ("length" if is_length else ""),
            default=default,
            default_text=details.get("default_text") or _format_default(default),
            commands=tuple(details.get("commands", ())),
            keyword=keyword,
            flags=tuple(details.get("flags") or [f"--{keyword.replace('_', '-')}"]),
            metavar=details.get("metavar"),
            example=details.get("example"),
            types=types,
            is_in_array=is_in_array,
        )


def find_table_model(field: FieldInfo) -> type[BaseModel] | None:
    """Return the model of a field that holds one or more tables, or None for any other field."""
    for member in _iterate_types(field.annotation):
        if isinstance(member, type) and issubclass(member, BaseModel):
            return member
    return None


def _iterate_types(annotation: object) -> Iterator[object]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        yield from _iterate_types(annotation.__value__)
    elif origin is Annotated:
        yield from _iterate_types(arguments[0])
    else:
        yield origin or annotation
        for argument in arguments:
            yield from _iterate_types(argument)


def _format_default(default: object) -> str:
    if isinstance(default, bool):
        return str(default).lower()
    if isinstance(default, float):
        return f"{default:g}"
    if isinstance(default, tuple | dict):
        return ", ".join(map(_format_default, default))
    return "" if default is None else str(default)


def validate_keywords[ModelT: BaseModel](
    model: type[ModelT], keywords: Mapping[str, object]
) -> ModelT:
    """Validate the keyword arguments of a function, or the options of a command.

    Args:
        model: A model without nested tables.
        keywords: Values by keyword. None and () count as not given.

    Raises:
        InputError: If a keyword is unknown or a value is invalid. The message names both.
    """
    fields = {spec.keyword: spec.key for spec in list_options(model)}
    if unknown := keywords.keys() - fields.keys():
        raise make_unknown_name_error("option", min(unknown), fields)
    values = {fields[keyword]: value for keyword, value in keywords.items() if has_value(value)}
    try:
        return model.model_validate(values)
    except ValidationError as error:
        details = error.errors()[0]
        if not details["loc"]:
            raise InputError(describe_cause(details)) from None
        name = str(details["loc"][0])
        keyword = next(keyword for keyword, field in fields.items() if field == name)
        if name not in values:
            raise InputError(f"`{keyword}` is required") from None
        cause = describe_cause(details)
        raise InputError(f"invalid `{keyword}` {values[name]!r:.80}: {cause}") from None


def has_value(value: object) -> bool:
    """Return whether an option has a value. click passes None or () for one that has none."""
    return value is not None and not (isinstance(value, tuple) and not value)


def describe_cause(details: ErrorDetails) -> str:
    """Return what is wrong with a value, as a clause that follows the value in a message."""
    return details["msg"].removeprefix("Value error, ").replace("Input should", "it should")


def accept_instances(class_name: str, description: str) -> WrapValidator:
    """Build a validator with which a path or name field also accepts a Python object.

    Args:
        class_name: `module:Class` of the accepted objects, imported only when one is given.
        description: What the field expects, for the error message.
    """

    def validate_value(value: object, validate_text: ValidatorFunctionWrapHandler) -> object:
        if isinstance(value, str | os.PathLike):
            return validate_text(value)
        is_toml_value = isinstance(value, int | float | list | dict)
        if is_toml_value or not isinstance(value, pkgutil.resolve_name(class_name)):
            raise ValueError(f"expected {description}")
        return value

    return WrapValidator(validate_value)


def _resolve_path(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("directory", "."), path.expanduser()).absolute()


def _reject_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def _check_length(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError('expected a length such as "2 mm"')
    if parse_length(value) < 0:
        raise ValueError("expected a length above zero")
    return value


def _wrap_in_sequence(value: object) -> object:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple | range) else [value]


def _split_numbers(value: object) -> object:
    if not isinstance(value, str):
        return _wrap_in_sequence(value)
    try:
        numbers = [float(part) for part in value.replace(",", " ").split()]
    except ValueError:
        numbers = []
    if not numbers or not all(map(math.isfinite, numbers)):
        raise ValueError("expected numbers with decimal points, such as 0.6,0.8")
    return numbers


AS_SEQUENCE = BeforeValidator(_wrap_in_sequence)
"""Lets a tuple field take a single value."""
LOWER_CASE = BeforeValidator(
    lambda value: value.strip().lower() if isinstance(value, str) else value
)
"""Makes a string field case-insensitive."""

File = Annotated[Path, AfterValidator(_resolve_path)]
"""A path, made absolute against the study file's directory."""
Files = Annotated[tuple[File, ...], AS_SEQUENCE]
Names = Annotated[tuple[str, ...], AS_SEQUENCE]
Number = Annotated[float, BeforeValidator(_reject_boolean)]
Numbers = Annotated[tuple[Number, ...], BeforeValidator(_split_numbers)]
"""One number, a list, or a comma-separated string."""
Positive = Annotated[float, Field(gt=0), BeforeValidator(_reject_boolean)]
Integer = Annotated[int, BeforeValidator(_reject_boolean)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_reject_boolean)]
Length = Annotated[float | str, BeforeValidator(_check_length)]
"""A non-negative number in the shape's units, or a string with a unit. See `parse_length`."""
