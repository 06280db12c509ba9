"""Computes an evaluator's fingerprint: its name, version, options, code and input files."""

import re
from collections.abc import Mapping
from pathlib import Path

from shapeopt.evaluators.command import CommandEvaluator, fill_placeholders
from shapeopt.evaluators.fingerprint.changes import Fingerprint
from shapeopt.evaluators.fingerprint.files import FileParts
from shapeopt.evaluators.fingerprint.values import ValueEncoder, format_value, get_qualified_name
from shapeopt.evaluators.function import FileEvaluator, FunctionEvaluator
from shapeopt.evaluators.local_modules import list_user_import_roots
from shapeopt.evaluators.multipoint import MultipointEvaluator
from shapeopt.evaluators.options import STUDY_DIRECTORY_PARAMETER
from shapeopt.protocols import Evaluator

# Its script identifies a solver. An interpreter differs between machines and environments.
INTERPRETER_NAME = re.compile(
    r"(python|pypy|py|uv|(ba|da|z|k)?sh|env|perl|ruby|node|julia|rscript|octave|matlab|java|cmd"
    r"|pwsh|powershell|mpirun|mpiexec|srun|ssh|docker|nice|timeout)[\d.]*(exe)?",
    re.IGNORECASE,
)
ARGUMENT_SEPARATOR = re.compile(r"[\s=,;'\"<>@]+|(?=\{study_dir\})")


def compute_fingerprint_parts(evaluator: Evaluator) -> Fingerprint:
    """Return the named parts on which an evaluator's scores depend.

    The parts are `evaluator`, `version`, one `option NAME` for each option, one `file NAME` or
    `directory NAME` for each input, and, for Python objects, one `function NAME` or
    `variable NAME` for each definition in the user's code that the evaluator refers to. The names
    of a nested evaluator's parts have a prefix, such as `point 2: `.

    The result is equal in every process, and after a study's directory has moved.
    """
    encoder = ValueEncoder()
    return _build_parts(evaluator, encoder) | encoder.parts | encoder.files.parts


def _build_parts(evaluator: object, encoder: ValueEncoder) -> Fingerprint:
    """Return the name, version and options of `evaluator`. Its code and files go to `encoder`."""
    if isinstance(evaluator, FileEvaluator):
        return _build_file_parts(evaluator, encoder)
    if isinstance(evaluator, MultipointEvaluator):
        parts = {"evaluator": f"{evaluator.point_count} operating points"}
        for number, point in enumerate(evaluator.points, 1):
            parts |= _add_prefix(f"point {number}: ", _build_parts(point, encoder))
        return parts
    is_function = isinstance(evaluator, FunctionEvaluator)
    definition = evaluator.function if isinstance(evaluator, FunctionEvaluator) else type(evaluator)
    parts = {"evaluator": get_qualified_name(definition)}
    if (version := getattr(evaluator, "version", None)) is not None:
        parts["version"] = str(version)
    else:
        encoder.plug_in_packages.add((getattr(definition, "__module__", "") or "").split(".")[0])
    if isinstance(evaluator, CommandEvaluator):
        _add_command_files(evaluator, encoder.files)
        options = evaluator.model_dump()
        return parts | {f"option {name}": format_value(value) for name, value in options.items()}
    parts |= _build_option_parts(_get_options(evaluator, encoder), encoder)
    encoded = encoder.encode(definition)
    if is_function and not isinstance(encoded, str):  # A partial, a method or a callable object.
        parts["bound arguments"] = format_value(encoded)
    return parts


def _get_options(evaluator: object, encoder: ValueEncoder) -> Mapping[str, object]:
    """Return the options, and make the study's directory a base of relative file names."""
    is_function = isinstance(evaluator, FunctionEvaluator)
    options = dict(evaluator.options) if is_function else encoder.get_state(evaluator)  # type: ignore[attr-defined]
    directory = options.pop(STUDY_DIRECTORY_PARAMETER, None)
    directory = directory or getattr(evaluator, STUDY_DIRECTORY_PARAMETER, None)
    if isinstance(directory, Path):
        encoder.directories = [directory, *encoder.directories]
    return options


def _build_option_parts(options: Mapping[str, object], encoder: ValueEncoder) -> Fingerprint:
    parts: Fingerprint = {}
    for name, value in options.items():
        if isinstance(value, Evaluator) and not isinstance(value, type):
            parts |= _add_prefix(f"{name}: ", _build_parts(value, encoder))
        else:
            parts[f"option {name}"] = format_value(encoder.encode(value))
    return parts


def _build_file_parts(evaluator: FileEvaluator, encoder: ValueEncoder) -> Fingerprint:
    """Return the parts of `file.py:name`, whose source code covers all but the stated options."""
    loaded, path = evaluator.loaded, evaluator.source.path
    encoder.directories = [path.parent]
    options = _get_options(loaded, encoder)
    encoder.files.add_python_file(
        evaluator.source,
        [path.parent, *list_user_import_roots()],
        snapshot=evaluator.modules,
        data_directories=encoder.directories,
    )
    # A validated value has its paths resolved. An attribute that exists but is not among the
    # options was declared as not comparable.
    stated_options = {
        name: options.get(name, value)
        for name, value in evaluator.options.items()
        if name in options or not hasattr(loaded, name)
    }
    parts = {"evaluator": f"{path.name}:{evaluator.name}"}
    if isinstance(loaded, CommandEvaluator | MultipointEvaluator):
        return _build_parts(loaded, encoder) | parts
    if (version := getattr(loaded, "version", None)) is not None:
        parts["version"] = str(version)
    return parts | _build_option_parts(stated_options, encoder)


def _add_prefix(prefix: str, parts: Fingerprint) -> Fingerprint:
    return {prefix + name: value for name, value in parts.items()}


def _add_command_files(evaluator: CommandEvaluator, files: FileParts) -> None:
    """Add the template, the program, and the files and directories that the arguments name."""
    for entry in evaluator.template_entries:
        if entry.content is not None:
            files.add_content(entry.name, entry.content)
    template_names = {Path(entry.name) for entry in evaluator.template_entries}
    directory = evaluator.study_dir
    program = fill_placeholders(evaluator.command[0], study_dir=str(directory))
    paths = []
    if Path(program) not in template_names and (program_path := evaluator.find_program(program)):
        paths.append(Path(program_path).absolute())
    for argument in evaluator.command[1:]:
        for word in dict.fromkeys([argument, *ARGUMENT_SEPARATOR.split(argument)]):
            paths += [
                Path(fill_placeholders(word, study_dir=str(directory), fidelity=fidelity))
                for fidelity in evaluator.fidelities
            ]
    for path in paths:
        # A relative path refers to the attempt's directory, and so to the template.
        is_input = path.is_absolute() and not directory.is_relative_to(path)
        if is_input and not INTERPRETER_NAME.fullmatch(path.name):
            files.add_path(path)
