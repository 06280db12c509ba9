"""Creates evaluators from a name, a class or a function."""

import inspect
import pkgutil
from collections.abc import Mapping
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

from pydantic import ValidationError

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.evaluators.function import FileEvaluator, FunctionEvaluator
from shapeopt.evaluators.options import convert_validation_error, validate_options
from shapeopt.files import require_file
from shapeopt.protocols import Evaluator
from shapeopt.workers.serve import describe_exception

PLUG_IN_GROUP = "shapeopt.evaluators"
BUILT_IN = {
    "flow": "shapeopt_surrogates.flow:FlowEvaluator",
    "openfoam": "shapeopt_surrogates.openfoam:OpenFoamEvaluator",
    "section": "shapeopt_surrogates.section:SectionEvaluator",
    "command": "shapeopt.evaluators.command:CommandEvaluator",
}


def list_evaluator_names() -> list[str]:
    """Return the names of the built-in evaluators and of the installed plug-ins."""
    return sorted({*BUILT_IN, *entry_points(group=PLUG_IN_GROUP).names})


def make_evaluator(
    name: str, options: Mapping[str, object] | None = None, study_dir: Path | None = None
) -> Evaluator:
    """Create an evaluator by name.

    Args:
        name: A built-in evaluator, an installed plug-in, or `file.py:name`.
        options: The evaluator's options.
        study_dir: Base of relative paths in `name` and `options`. Default: the working directory.

    Raises:
        InputError: If the name is unknown, its code cannot be loaded, or an option is invalid.
    """
    options, study_dir = dict(options or {}), Path(study_dir or ".").absolute()
    file_name, _, attribute = name.rpartition(":")
    if file_name.lower().endswith(".py"):
        path = study_dir / Path(file_name).expanduser()
        require_file(path, "Python")
        return FileEvaluator.read_file(
            path, attribute, options, partial(convert_to_evaluator, study_dir=study_dir)
        )
    if name.lower().endswith(".py"):
        raise InputError(f"`evaluator` must name the function or class in the file: {name}:NAME")
    if name.lower() in BUILT_IN:
        return convert_to_evaluator(
            pkgutil.resolve_name(BUILT_IN[name.lower()]), options, study_dir
        )
    for plug_in in entry_points(group=PLUG_IN_GROUP, name=name):
        try:
            loaded = plug_in.load()
        except Exception as error:
            raise InputError(
                f"the plug-in {name!r} cannot be loaded: {describe_exception(error)}"
            ) from error
        return convert_to_evaluator(loaded, options, study_dir)
    raise make_unknown_name_error("evaluator", name, [*list_evaluator_names(), "file.py:name"])


def convert_to_evaluator(
    source: object, options: Mapping[str, object] | None = None, study_dir: Path | None = None
) -> Evaluator:
    """Create an evaluator from a Python object.

    Args:
        source: An evaluator, an evaluator class, or a function from a Shape to a dict of metrics.
        options: The class's fields, or the function's parameters after the shape.
        study_dir: Base of relative paths in `options`. Default: the working directory.

    Raises:
        InputError: If `source` is none of these, or an option is invalid.
    """
    options, study_dir = options or {}, Path(study_dir or ".").absolute()
    if inspect.isclass(source):
        try:
            source = source(**validate_options(source, options, study_dir))
        except ValidationError as error:
            raise convert_validation_error(error, options) from None
    elif callable(source) and not hasattr(source, "evaluate"):
        return FunctionEvaluator(source, validate_options(source, options, study_dir))
    elif options:
        raise make_unknown_name_error("evaluator option", next(iter(options)), [])
    if isinstance(source, Evaluator):
        return source
    if callable(source) and not hasattr(source, "evaluate"):
        return FunctionEvaluator(source)
    raise InputError(
        f"`evaluator` must be a function of a shape, or an object with `fidelities` and "
        f"`evaluate(shape, fidelity)`, not {source!r:.60}"
    )
