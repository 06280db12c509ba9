"""The evaluator that runs the user's program on a CAD file of each design."""

import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field, PrivateAttr, field_validator

from shapeopt.cad import WRITERS, load_writer, write_shape
from shapeopt.errors import InputError, RunError, make_unknown_name_error
from shapeopt.evaluators.options import EvaluatorModel
from shapeopt.evaluators.result_parser import read_result
from shapeopt.evaluators.template import RESULT_NAME, TemplateEntry, read_template, write_template
from shapeopt.geometry.shape import Shape
from shapeopt.options import Length, Names, option
from shapeopt.protocols import Result
from shapeopt.units import UNSPECIFIED, parse_positive_length
from shapeopt.workers.job import TRY_LATER_STATUS, Job, TryLater
from shapeopt.workers.pool import evaluate_in_subprocess
from shapeopt.workers.serve import get_user_environment, is_in_worker
from shapeopt.workers.worker import describe_exit

PLACEHOLDER_NAMES = ("shape", "study_dir", "fidelity")
PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
SHELL_OPERATOR = re.compile(r"\|\|?|&&?|;|<|[12]?>>?(&[12])?")
SOLID_FORMATS = ("stl", "step", "stp")
DEFAULT_HEIGHT = "1000 mm"


def split_command(command: str) -> list[str]:
    """Split a command line into arguments at unquoted spaces. Windows paths keep backslashes.

    Raises:
        InputError: If a quote is not closed, or an argument is a shell operator.
    """
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""
    try:
        arguments = list(lexer)
    except ValueError as error:
        raise InputError(f"`command` {command!r}: {str(error).lower()}") from error
    if operator := next(filter(SHELL_OPERATOR.fullmatch, arguments), None):
        raise InputError(
            f"`command` runs without a shell, so {operator!r} has no effect: put the steps in a "
            "script, and run that"
        )
    return arguments


def fill_placeholders(argument: str, **values: str) -> str:
    """Return `argument` with each `{name}` that is in `values` replaced."""
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), argument)


class CommandEvaluator(EvaluatorModel):
    """Runs a program, without a shell, in a new directory, and reads `result.json` from there."""

    version: ClassVar[str] = "1"

    command: tuple[str, ...] = option(
        "The command line, as one string or a list of arguments. `{shape}` becomes the path of "
        "the design's file, `{study_dir}` the study's directory and `{fidelity}` the level.",
        default=...,
        example='"mysolver {shape}"',
    )
    shape_format: str = option("File format of the design.", default="dxf")
    height: Length | None = option(
        "Extrusion height of every design in the formats stl and step.",
        default_text=DEFAULT_HEIGHT,
    )
    template: Annotated[Path | None, Field(exclude=True)] = option(
        "Directory of input files that is copied into each attempt's directory."
    )
    fidelities: Annotated[Names, Field(min_length=1)] = option(
        "Names of the solver's fidelity levels, cheapest first.", default=("standard",)
    )
    study_dir: Path = Field(default_factory=Path.cwd, exclude=True)

    _template_entries: tuple[TemplateEntry, ...] = PrivateAttr(())

    @field_validator("command", mode="before")
    @classmethod
    def _split_string(cls, command: object) -> object:
        return split_command(command) if isinstance(command, str) else command

    @field_validator("command")
    @classmethod
    def _check_arguments(cls, arguments: tuple[str, ...]) -> tuple[str, ...]:
        if not arguments or not arguments[0]:
            raise InputError("`command` is empty: write it like 'mysolver {shape}'")
        for name in PLACEHOLDER.findall(" ".join(arguments)):
            # Other braces belong to the program's own syntax, as in awk.
            is_similar = get_close_matches(name.lower(), PLACEHOLDER_NAMES, 1, 0.85)
            if is_similar and name not in PLACEHOLDER_NAMES:
                raise make_unknown_name_error("placeholder", name, PLACEHOLDER_NAMES)
        return arguments

    @field_validator("shape_format")
    @classmethod
    def _normalise_format(cls, name: str) -> str:
        formats = [suffix.removeprefix(".") for suffix in WRITERS]
        if (shape_format := name.lower().removeprefix(".")) not in formats:
            raise make_unknown_name_error("shape_format", name, formats)
        return shape_format

    @field_validator("study_dir")
    @classmethod
    def _make_absolute(cls, directory: Path) -> Path:
        return directory.absolute()

    def model_post_init(self, context: object) -> None:
        """Check `height`, and read the template."""
        if self.height is not None:
            parse_positive_length("height", self.height, "mm")
            if self.shape_format not in SOLID_FORMATS:
                raise InputError(
                    f"evaluator option height = {self.height!r} needs shape_format stl or step, "
                    f"not {self.shape_format}"
                )
        if self.template is not None:
            self._template_entries = read_template(self.study_dir / self.template, self.study_dir)

    @property
    def template_entries(self) -> tuple[TemplateEntry, ...]:
        """The template's files, as they were when this evaluator was created."""
        return self._template_entries

    def prepare(self) -> None:
        """Import the writer of `shape_format`."""
        load_writer(f".{self.shape_format}")

    def evaluate(self, shape: Shape, fidelity: str) -> Result:
        """Write `shape`, run the command in a worker process, and read its result.

        Raises:
            InputError: If the program is missing or not executable.
            RunError: If the program cannot start, or `{study_dir}` is not on this machine.
        """
        if not is_in_worker():
            return evaluate_in_subprocess(self, Job("design", shape, fidelity))
        if shape.is_empty:
            return Result("invalid", message="the shape is empty")
        design_path = Path.cwd() / f"design.{self.shape_format}"
        Path(RESULT_NAME).unlink(missing_ok=True)  # Operating points share one directory.
        write_template(self.template_entries, Path.cwd())
        try:
            self._write_design(shape, design_path)
        except (InputError, RunError) as error:
            return Result("invalid", message=f"no {self.shape_format} file can be made: {error}")
        values = {"shape": str(design_path), "study_dir": str(self.study_dir), "fidelity": fidelity}
        status = self._run_program([fill_placeholders(word, **values) for word in self.command])
        if status == TRY_LATER_STATUS:
            raise TryLater(f"exit status {status}")
        if status != 0:
            message = f"the solver {describe_exit(status)}{self._describe_relative_path()}"
            return Result("crashed", message=message)
        return read_result(Path(RESULT_NAME))

    def find_program(self, name: str, directory: Path | None = None) -> str | None:
        """Return the program's path: in `directory`, on the PATH, or in the study's directory."""
        candidates = [*([directory / name] if directory else []), name, self.study_dir / name]
        return next(filter(None, (shutil.which(str(path)) for path in candidates)), None)

    def _write_design(self, shape: Shape, path: Path) -> None:
        if self.shape_format not in SOLID_FORMATS:
            write_shape(shape, path)
            return
        if shape.units == UNSPECIFIED:  # Solids are in millimetres, so the numbers stay as drawn.
            shape = replace(shape, units="mm")
        # The writer's default height depends on the shape, which would make scores incomparable.
        write_shape(shape, path, height=self.height or DEFAULT_HEIGHT)

    def _run_program(self, arguments: list[str]) -> int:
        if "{study_dir}" in " ".join(self.command) and not self.study_dir.is_dir():
            raise RunError(
                f"this machine cannot see {self.study_dir}: put the solver's files in a template "
                "directory, which is sent with each job"
            )
        name = arguments[0]
        if (program := self.find_program(name, Path.cwd())) is None:
            exists = Path(name).is_file() or (self.study_dir / name).is_file()
            cause = "it is not executable; name its interpreter first" if exists else "not found"
            raise InputError(f"cannot run {name!r}: {cause}")
        print("$", shlex.join(arguments))
        environment = {**get_user_environment(), "PWD": str(Path.cwd())}
        try:
            return subprocess.run([program, *arguments[1:]], env=environment).returncode
        except OSError as error:
            raise RunError(f"cannot run {program}: {error.strerror}") from error

    def _describe_relative_path(self) -> str:
        """Return a hint if an argument names a file as though the solver ran beside the study."""
        for argument in self.command[1:]:
            if (self.study_dir / argument).is_file() and not Path(argument).exists():
                return f" (it runs in its own directory: did you mean {{study_dir}}/{argument}?)"
        return ""
