"""Validates an evaluator's options with pydantic, against the signature that declares them."""

import inspect
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Mapping
from dataclasses import InitVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, get_args

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, with_config

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.options import Table

STUDY_DIRECTORY_PARAMETER = "study_dir"
_CONFIG = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True, extra="forbid")


class EvaluatorModel(Table):
    """Base class of an evaluator whose options are pydantic fields.

    An invalid option raises InputError. A field declared with `Field(exclude=True)`, such as an
    output directory, is not part of the fingerprint.
    """

    if not TYPE_CHECKING:  # Type checkers derive the constructor from the fields.

        def __init__(self, **options: object) -> None:
            for name in options.keys() - type(self).model_fields.keys():
                raise make_unknown_name_error("evaluator option", name, type(self).model_fields)
            try:
                super().__init__(**options)
            except ValidationError as error:
                raise convert_validation_error(error, options) from None


def convert_validation_error(error: ValidationError, options: Mapping[str, object]) -> InputError:
    """Return an InputError that names the first invalid option of `options`, and its value."""
    detail = error.errors()[0]
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    reason = detail["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not detail["loc"]:
        return InputError(f"evaluator options: {reason}")
    name = str(detail["loc"][0])
    if name not in options:
        return InputError(f"the evaluator needs the option {name!r}")
    return InputError(f"evaluator option {name} = {options[name]!r}: {reason}")


def validate_options(
    target: Callable[..., object], options: Mapping[str, object], study_directory: Path
) -> dict[str, object]:
    """Return `options` as validated keyword arguments for `target`.

    Args:
        target: An evaluator class, or a function whose first parameter is the shape.
        options: Values by parameter name. Each is converted to its parameter's annotated type.
        study_directory: Base of relative paths, and the value of a parameter named `study_dir`.

    Raises:
        InputError: If an option is unknown, missing or invalid.
    """
    is_model = False
    if inspect.isclass(target) and issubclass(target, BaseModel):
        is_model = True
        target.model_rebuild()  # With `defer_build`, the signature lists no fields until then.
    parameters, accepts_any_name = _get_parameters(target)
    has_directory = parameters.pop(STUDY_DIRECTORY_PARAMETER, None) is not None
    for name in options:
        if name not in parameters and not accepts_any_name:
            raise make_unknown_name_error("evaluator option", name, parameters)
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in options:
            raise InputError(f"the evaluator needs the option {name!r}")
    annotations = {name: _get_annotation(parameters.get(name), is_model) for name in options}
    schema = with_config(_CONFIG)(TypedDict("Options", annotations))  # type: ignore[operator]
    try:
        validated = TypeAdapter(schema).validate_python(
            dict(options), context={"directory": study_directory}
        )
    except ValidationError as error:
        raise convert_validation_error(error, options) from None
    for name, value in options.items():
        if isinstance(value, bool) and not isinstance(validated[name], bool):
            raise InputError(f"evaluator option {name} = {value!r}: it should not be true or false")
    arguments = {name: _resolve_paths(value, study_directory) for name, value in validated.items()}
    return {STUDY_DIRECTORY_PARAMETER: study_directory, **arguments} if has_directory else arguments


def _get_parameters(target: Callable[..., object]) -> tuple[dict[str, inspect.Parameter], bool]:
    """Return the named parameters that are options, and whether `target` takes `**keywords`."""
    try:
        signature = inspect.signature(target, eval_str=True)
    except NameError:  # An annotation names something that only a type checker imports.
        signature = inspect.signature(target, annotation_format=Format.FORWARDREF)
    parameters = list(signature.parameters.values())
    accepts_any_name = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    if not inspect.isclass(target):
        if not parameters:
            name = getattr(target, "__qualname__", type(target).__qualname__)
            raise InputError(f"{name} must take the shape as its first parameter")
        del parameters[0]
    variadic_kinds = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
    return {p.name: p for p in parameters if p.kind not in variadic_kinds}, accepts_any_name


def _get_annotation(parameter: inspect.Parameter | None, is_model: bool) -> object:
    """Return the type to validate against. A pydantic model validates all but paths itself."""
    if parameter is None or parameter.annotation is parameter.empty:
        return Any
    annotation = parameter.annotation
    if isinstance(annotation, InitVar):
        annotation = annotation.type
    if _has_type(annotation, lambda item: isinstance(item, ForwardRef)):
        return Any
    if isinstance(annotation, str) or (is_model and not _has_type(annotation, _is_path_type)):
        return Any
    return annotation


def _is_path_type(annotation: object) -> bool:
    return annotation is Path


def _has_type(annotation: object, predicate: Callable[[object], bool]) -> bool:
    return predicate(annotation) or any(_has_type(a, predicate) for a in get_args(annotation))


def _resolve_paths(value: object, study_directory: Path) -> object:
    """Return `value` with each Path in it made absolute."""
    if isinstance(value, Path):
        return study_directory / value.expanduser()
    if type(value) is dict:
        return {key: _resolve_paths(item, study_directory) for key, item in value.items()}
    if isinstance(value, list | tuple | set) and type(value) in (list, tuple, set):
        return type(value)(_resolve_paths(item, study_directory) for item in value)
    return value
