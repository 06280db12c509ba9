"""Evaluators that the user writes in Python: a function object, or a name in a file."""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.evaluators.local_modules import SourceFile, find_local_modules, install_snapshot
from shapeopt.evaluators.result_parser import parse_result
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Evaluator, Metric, Result
from shapeopt.workers.serve import describe_exception, prepare_evaluator

type EvaluatorFactory = Callable[[object, Mapping[str, object]], Evaluator]


@dataclass(frozen=True)
class FunctionEvaluator:
    """Scores a shape with `function(shape, **options)`, which returns a dict of metrics."""

    function: Callable[..., object]
    options: Mapping[str, object] = field(default_factory=dict)

    @property
    def fidelities(self) -> tuple[str, ...]:
        """The single fidelity level."""
        return ("standard",)

    def evaluate(self, shape: Shape, fidelity: str) -> Result:
        """Call the function, and parse its return value."""
        return parse_result(self.function(shape, **self.options), "the function")


def load_name(file: Path, source: bytes, name: str) -> Any:
    """Execute `source` as a module, and return its attribute `name`.

    Args:
        file: The module's path, which need not exist on this machine.
        source: The module's code.
        name: The attribute.

    Raises:
        InputError: If the code raises an exception, or does not define `name`.
    """
    module = ModuleType(f"_shapeopt_user_{file.stem}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # Dataclasses look up their module.
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # For imports of sibling modules by a computed name.
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} cannot be loaded: {describe_exception(error)}") from error
    if not hasattr(module, name):
        defined = [key for key, value in vars(module).items() if inspect.getmodule(value) is module]
        raise make_unknown_name_error(f"name in {file.name}", name, defined)
    return getattr(module, name)


@dataclass(frozen=True, kw_only=True)
class FileEvaluator:
    """The evaluator `file.py:name`.

    The file, and the modules in its directory that it imports, are read once and sent to the
    workers. Editing them during a run therefore has no effect.

    Attributes:
        source: The file.
        name: The function, class or evaluator in it.
        options: The options, before validation.
        modules: The imported local modules, by name.
        factory: Creates the evaluator from the named object and `options`.
    """

    source: SourceFile
    name: str
    options: Mapping[str, object]
    modules: Mapping[str, SourceFile] = field(repr=False)
    factory: EvaluatorFactory = field(repr=False)

    @classmethod
    def read_file(
        cls, path: Path, name: str, options: Mapping[str, object], factory: EvaluatorFactory
    ) -> Self:
        """Read and load the file, so that its errors are raised here and not in a worker."""
        source = SourceFile(path, path.read_bytes())
        modules = find_local_modules(source, [path.parent])
        evaluator = cls(source=source, name=name, options=options, modules=modules, factory=factory)
        _ = evaluator.loaded
        return evaluator

    @cached_property
    def loaded(self) -> Evaluator:
        """The evaluator that the file defines. Each process loads it once."""
        install_snapshot(self.modules)
        target = load_name(self.source.path, self.source.content, self.name)
        return self.factory(target, self.options)

    @property
    def fidelities(self) -> tuple[str, ...]:
        """The loaded evaluator's fidelity levels."""
        return self.loaded.fidelities

    @property
    def metric_definitions(self) -> tuple[Metric, ...]:
        """The loaded evaluator's metric definitions."""
        return tuple(getattr(self.loaded, "metric_definitions", ()))

    def check_available(self) -> None:
        """Run the loaded evaluator's availability check, if it has one."""
        getattr(self.loaded, "check_available", lambda: None)()

    def prepare(self) -> None:
        """Load and prepare the evaluator."""
        prepare_evaluator(self.loaded)

    def evaluate(self, shape: Shape, fidelity: str) -> Result:
        """Score `shape` with the loaded evaluator."""
        return self.loaded.evaluate(shape, fidelity)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "loaded"}
