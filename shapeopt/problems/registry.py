"""Finds problem definitions by name, and selects the one for a study."""

import logging
import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.options import Command, OptionSpec, list_options
from shapeopt.problems.base import CUSTOM_PROBLEM, ProblemDefinition
from shapeopt.problems.study_file import validate_tables

ENTRY_POINT_GROUP = "shapeopt.problems"
DEFAULT_PROBLEM = "rotor"
BUILT_IN = {
    DEFAULT_PROBLEM: "shapeopt.problems.rotor.definition:RotorProblem",
    "structure": "shapeopt.problems.structure.definition:StructureProblem",
    CUSTOM_PROBLEM: "shapeopt.problems.custom:CustomProblem",
}

type ProblemClass = type[ProblemDefinition[Any]]

log = logging.getLogger(__name__)


def _list_targets() -> dict[str, str]:
    plug_ins = {point.name.lower(): point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    return BUILT_IN | {name: target for name, target in plug_ins.items() if name not in BUILT_IN}


def get_problem_class(name: str) -> ProblemClass:
    """Return the built-in or plug-in problem definition called `name`.

    Raises:
        InputError: If there is none, or its plug-in cannot be loaded.
    """
    targets = _list_targets()
    if name not in targets:
        raise make_unknown_name_error("problem", name, targets)
    return _load_class(name, targets[name])


def _load_class(name: str, target: str) -> ProblemClass:
    try:
        definition = pkgutil.resolve_name(target)
    except Exception as error:
        raise InputError(f"the problem {name!r} cannot be loaded: {error!r}") from error
    if not (isinstance(definition, type) and issubclass(definition, ProblemDefinition)):
        raise InputError(f"the problem {name!r} ({target}) is not a ProblemDefinition subclass")
    return definition


def list_problem_classes() -> list[ProblemClass]:
    """Return every problem definition that loads, the built-in ones first.

    A broken plug-in is omitted, so that it stops only the studies that name it.
    """
    definitions = []
    for name, target in _list_targets().items():
        try:
            definitions.append(_load_class(name, target))
        except InputError as error:
            if name in BUILT_IN:
                raise
            log.debug("%s", error)
    return definitions


def list_study_options() -> dict[str, list[OptionSpec]]:
    """List every study key with its unit, default and help, for the reference page.

    Returns:
        By problem name. `custom` comes first, with the keys that all problems have. Each other
        problem has the keys that it adds or redefines.
    """
    common = list_options(get_problem_class(CUSTOM_PROBLEM).study_model)
    return {CUSTOM_PROBLEM: common} | {
        definition.name: [s for s in list_options(definition.study_model) if s not in common]
        for definition in list_problem_classes()
        if definition.name != CUSTOM_PROBLEM
    }


def list_command_options(command: Command) -> list[OptionSpec]:
    """List the options that any problem declares for `command`, each keyword once."""
    specs: dict[str, OptionSpec] = {}
    for options in list_study_options().values():
        for spec in options:
            if command in spec.commands:
                specs.setdefault(spec.keyword, spec)
    return list(specs.values())


def select_problem_class(name: str | None, family: str | None, evaluator: object) -> ProblemClass:
    """Select the definition that reads a study.

    Args:
        name: The study's `problem` key.
        family: Name of the family behind its shapes, if any.
        evaluator: The name or object of its evaluator; None for the default.

    Returns:
        The named problem; else the owner of the family; else the owner of the evaluator, which
        brings that evaluator's keys, objective and report to a custom study; else `custom`.
    """
    if name not in (None, CUSTOM_PROBLEM):
        return get_problem_class(name)
    definitions = list_problem_classes()
    if name is None and (owner := next((d for d in definitions if d.owns_family(family)), None)):
        return owner
    if evaluator is None:
        return get_problem_class(DEFAULT_PROBLEM)
    evaluator_name = evaluator.lower() if isinstance(evaluator, str) else None
    owners = (d for d in definitions if evaluator_name in d.evaluator_names)
    return next(owners, None) or get_problem_class(CUSTOM_PROBLEM)


def create_default_problem(family: str | None) -> ProblemDefinition[Any]:
    """Create the problem that owns `family`, or else `custom`, with default settings."""
    definition = select_problem_class(None, family, evaluator=object())
    study = validate_tables(definition.study_model, {}, Path.cwd())
    return definition(study, Path.cwd(), family)


def get_shipped_encoder() -> Path:
    """Return the path of the default problem's shipped model."""
    family = get_problem_class(DEFAULT_PROBLEM).get_default_family("rrae")
    path = create_default_problem(family).get_default_encoder()
    assert path
    return path


def restore_problem(
    name: str, tables: Mapping[str, Any], family: str | None, run_directory: Path
) -> ProblemDefinition[Any]:
    """Create the problem of a stored run. The files that its study names may be absent.

    Args:
        name: The problem name that the run recorded.
        tables: Its stored study.
        family: The family behind its shapes.
        run_directory: The run's directory.

    Raises:
        InputError: If the problem is not installed, or no longer accepts the stored study.
    """
    table = tables.get("evaluator", {})
    evaluator = table.get("name") or ("command" if "command" in table else None)
    definition = select_problem_class(name, family, evaluator)
    study = validate_tables(definition.study_model, tables, run_directory)
    return definition(study, run_directory, family)
