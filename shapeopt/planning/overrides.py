"""Loads a study: its file, then `--set` assignments, then options, each overriding the last."""

import logging
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.options import Command, OptionSpec, has_value, list_options
from shapeopt.planning.shape_source import find_shape_source
from shapeopt.problems.base import ProblemDefinition
from shapeopt.problems.registry import (
    DEFAULT_PROBLEM,
    ProblemClass,
    get_problem_class,
    list_command_options,
    list_problem_classes,
    select_problem_class,
)
from shapeopt.problems.study_file import StudyKeyError, format_key, read_tables, validate_tables
from shapeopt.study.config import Study

type StudyLike = str | os.PathLike[str] | Mapping[str, Any] | None
"""A study file, its tables as a mapping, or None for the defaults."""
type Assignments = str | Sequence[str] | Mapping[str, object]
"""`TABLE.KEY=VALUE` strings with TOML values, or values by dotted key."""

EVALUATOR_NAME = ("evaluator", "name")
SOURCE_KEYS = {"shapes": ("family", "drawings", "dataset"), "encoding": ("kind", "encoder")}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Override:
    """A value for a study key. `keyword` is None for a `--set` assignment."""

    path: tuple[str, ...]
    value: object
    keyword: str | None = None


def load_problem(
    source: StudyLike = None,
    options: Mapping[str, object] | None = None,
    assignments: Assignments = (),
    *,
    command: Command = "evolve",
    evaluator_options: Mapping[str, object] | None = None,
) -> ProblemDefinition[Any]:
    """Load and validate a study, and bind it to its problem definition.

    Args:
        source: The study. Its relative paths are resolved against its file's directory.
        options: Values by keyword; None and () count as not given. Relative paths in these and in
            `assignments` are resolved against the current directory.
        assignments: Values for any study key.
        command: The command whose keywords `options` holds.
        evaluator_options: Values for keys of `[evaluator]`.

    Returns:
        The problem, whose `study` is validated and whose `directory` is the study's.

    Raises:
        InputError: If a key, keyword or value is invalid. The message names it.
    """
    if source is None or isinstance(source, Mapping):
        file, tables, directory = None, dict(source or {}), Path.cwd()
    else:
        file, tables, directory = source, read_tables(Path(source)), Path(source).absolute().parent
    keywords = {key: value for key, value in (options or {}).items() if has_value(value)}
    assigned = _parse_assignments(assignments) + [
        _Override(("evaluator", key), value, key)
        for key, value in (evaluator_options or {}).items()
    ]

    def validate_study[StudyT: Study](
        model: type[StudyT], merged: Mapping[str, Any], overrides: Sequence[_Override]
    ) -> StudyT:
        try:
            return validate_tables(model, merged, directory)
        except StudyKeyError as error:
            raise _make_origin_error(error, overrides, file) from None

    # The keys that select the problem are common to all problems, and are validated first.
    overrides = assigned + _match_keywords(keywords, list_options(Study), command)
    selection = validate_study(
        Study, _select_keys(_apply_overrides(tables, overrides, Study)), overrides
    )
    definition, family = _select_definition(
        selection, directory, has_shapes=command == "evolve" or source is not None
    )

    specs = list_options(definition.study_model)
    overrides = _match_keywords(keywords, specs, command)
    matched = {override.keyword for override in overrides}
    foreign = {keyword: value for keyword, value in keywords.items() if keyword not in matched}
    overrides = assigned + overrides + _match_foreign_keywords(foreign, definition, command)
    if matched & {"maximize", "minimize"}:
        tables["objectives"] = {}
    _drop_other_evaluator_keys(tables, selection.evaluator.name, definition, directory)
    model = definition.study_model
    study = validate_study(model, _apply_overrides(tables, overrides, model), overrides)
    if command != "evaluate":  # That table must not influence a search.
        study = study.model_copy(update={"evaluate": type(study.evaluate)()})
    return definition(study, directory, family)


def _parse_assignments(assignments: Assignments) -> list[_Override]:
    if isinstance(assignments, Mapping):
        return [_Override(tuple(key.split(".")), value) for key, value in assignments.items()]
    overrides = []
    for assignment in [assignments] if isinstance(assignments, str) else assignments:
        key, separator, text = (part.strip() for part in assignment.partition("="))
        if not (separator and text and all(key.split("."))):
            raise InputError(
                f"invalid `set` {assignment!r}: expected TABLE.KEY=VALUE, such as search.seed=3"
            )
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:  # A shell removes the quotes of a string.
            value = text
        overrides.append(_Override(tuple(key.split(".")), value))
    return overrides


def _match_keywords(
    keywords: Mapping[str, object], specs: Sequence[OptionSpec], command: Command
) -> list[_Override]:
    return [
        _Override(spec.path, keywords[spec.keyword], spec.keyword)
        for spec in specs
        if command in spec.commands and spec.keyword in keywords
    ]


def _match_foreign_keywords(
    keywords: Mapping[str, object], definition: ProblemClass, command: Command
) -> list[_Override]:
    """Pass another problem's evaluator options on to this evaluator, and refuse the others."""
    specs = {spec.keyword: spec for spec in list_command_options(command)} if keywords else {}
    for keyword in keywords:
        if keyword not in specs:
            raise make_unknown_name_error("option", keyword, specs)
        if specs[keyword].path[0] != "evaluator":
            raise InputError(
                f"`{keyword}` is an option of the problem {_find_owner(specs[keyword].path)}, and "
                f"the problem here is {definition.name}: check `problem` and `evaluator`"
            )
    return _match_keywords(keywords, list(specs.values()), command)


def _find_owner(path: Sequence[str | int]) -> str | None:
    """Return the name of the first problem that has the key or table `path`."""
    names = tuple(part for part in path if isinstance(part, str))
    for definition in list_problem_classes():
        if any(spec.path[: len(names)] == names for spec in list_options(definition.study_model)):
            return definition.name
    return None


def _select_keys(tables: Mapping[str, Any]) -> dict[str, Any]:
    """Return only the keys on which the choice of the problem depends."""
    selected = {"problem": tables.get("problem")}
    for name, keys in {**SOURCE_KEYS, "evaluator": ("name", "command")}.items():
        table = tables.get(name, {})
        is_table = isinstance(table, Mapping)
        selected[name] = {key: table[key] for key in keys if key in table} if is_table else table
    return selected


def _select_definition(
    selection: Study, directory: Path, *, has_shapes: bool
) -> tuple[ProblemClass, str | None]:
    """Return the problem definition of a study, and the family behind its shapes."""
    evaluator = selection.evaluator.name
    if evaluator is None and selection.evaluator.command is not None:
        evaluator = "command"
    definition = select_problem_class(selection.problem, None, evaluator)
    if not has_shapes:
        return definition, None
    source = find_shape_source(selection.shapes, selection.encoding, directory)
    if not source.is_default:
        return select_problem_class(selection.problem, source.family, evaluator), source.family
    if selection.problem is None and not definition.evaluator_names:
        definition = get_problem_class(DEFAULT_PROBLEM)
    return definition, definition.get_default_family(selection.encoding.kind or "rrae")


def _drop_other_evaluator_keys(
    tables: dict[str, Any], new_name: object, definition: ProblemClass, directory: Path
) -> None:
    """Remove the file's options for its evaluator, if an override has selected another one."""
    table = tables.get("evaluator")
    if not isinstance(table, Mapping) or not isinstance(old_name := table.get("name"), str):
        return
    old, new = (
        (directory / name if ".py:" in name.lower() else name.lower())
        for name in (old_name, new_name if isinstance(new_name, str) else "")
    )
    if old == new:
        return
    kept: dict[str, Any] = {key: table[key] for key in ("timeout",) if key in table}
    if old in definition.evaluator_names and new in definition.evaluator_names:
        keys = (*definition.shared_evaluator_keys, "points")
        kept |= {key: table[key] for key in keys if key in table}
    if dropped := [key for key in table if key not in (*kept, "name")]:
        log.warning("The study's options for %s are not used: %s.", old_name, ", ".join(dropped))
    tables["evaluator"] = kept


def _apply_overrides(
    tables: Mapping[str, Any], overrides: Sequence[_Override], model: type[Study]
) -> Mapping[str, Any]:
    path_keys = {spec.path for spec in list_options(model) if Path in spec.types}
    for override in overrides:
        is_path = tuple(part for part in override.path if not part.isdigit()) in path_keys
        value = _resolve_from_current_directory(override, override.value, is_path)
        tables = _set_value(tables, override.path, value, override)
    return tables


def _resolve_from_current_directory(override: _Override, value: object, is_path: bool) -> object:
    if isinstance(value, list | tuple) and is_path:
        return [_resolve_from_current_directory(override, item, is_path) for item in value]
    if isinstance(value, str | os.PathLike) and is_path:
        return Path(value).expanduser().absolute()
    is_code = override.path in (EVALUATOR_NAME, ("encoding", "model"))
    if is_code and isinstance(value, str) and ".py:" in value.lower():
        return str(Path(value).expanduser().absolute())
    return value


def _set_value(container: Any, path: Sequence[str], value: object, override: _Override) -> Any:
    """Return a copy of nested tables and arrays, with `value` at `path`."""
    if not path:
        return value
    key, *rest = path
    if isinstance(container, Mapping):
        return {**container, key: _set_value(container.get(key, {}), rest, value, override)}
    if isinstance(container, list | tuple) and key.isdecimal() and int(key) < len(container):
        items = list(container)
        items[int(key)] = _set_value(items[int(key)], rest, value, override)
        return items
    parent = ".".join(override.path[: -len(path)])
    raise InputError(
        f"cannot set {'.'.join(override.path)}: {parent} = {container!r:.60} has no entry {key!r}"
    )


def _make_origin_error(
    error: StudyKeyError, overrides: Sequence[_Override], file: object
) -> InputError:
    """Say where an invalid value came from, and which problem has an unknown key."""
    message, names = str(error), tuple(map(str, error.path))
    if error.is_unknown and (owner := _find_owner(error.path)):
        message = f'{format_key(error.path)} requires problem = "{owner}"'
    for override in reversed(overrides):
        length = min(len(names), len(override.path)) if error.is_unknown else len(override.path)
        if names and names[:length] == override.path[:length]:
            if override.keyword and error.detail:
                return InputError(f"invalid `{override.keyword}` {error.detail}")
            return InputError(f"`{override.keyword or 'set'}`: {message}")
    return InputError(f"{file}: {message}" if file else message)
