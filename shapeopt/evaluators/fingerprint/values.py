"""Converts Python values and code to JSON data that is equal in every process."""

import argparse
import dataclasses
import dis
import enum
import inspect
import io
import json
import logging
import os
import sys
import threading
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np
import shapely
from pydantic import BaseModel

from shapeopt.evaluators.fingerprint.changes import Fingerprint, add_part, hash_bytes
from shapeopt.evaluators.fingerprint.files import FileParts
from shapeopt.evaluators.local_modules import list_user_import_roots, read_local_module
from shapeopt.workers.serialisation import FIRST_PARTY_PACKAGES, is_user_module

MAX_DEPTH = 12
MAX_VALUE_CHARACTERS = 120
# The state of these objects differs between processes, and does not define a score.
OPAQUE_TYPES = (logging.Logger, logging.Handler, io.IOBase, threading.Thread, type(os.environ))


def get_qualified_name(value: object) -> str:
    """Return the qualified name of a function or a class, or else that of the object's class."""
    return str(getattr(value, "__qualname__", type(value).__qualname__))


def format_value(data: object) -> str:
    """Return JSON data as a part's value: its text if that is short, and otherwise its digest."""
    text = json.dumps(data, sort_keys=True)
    return text if len(text) <= MAX_VALUE_CHARACTERS else hash_bytes(text.encode())


class ValueEncoder:
    """Encodes values, and collects a part for each function, class and variable that they use.

    Code is hashed only if it is the user's, or belongs to one of `plug_in_packages`.

    Attributes:
        parts: Values by part name, such as `function score` or `variable LOAD`.
        files: The files that the values and the code name.
        directories: Base directories of file names that are given as strings.
        plug_in_packages: Installed top-level packages whose code is hashed too.
    """

    def __init__(self) -> None:
        self.parts: Fingerprint = {}
        self.files = FileParts()
        self.directories = [Path.cwd()]
        self.plug_in_packages: set[str] = set()
        self._visited_code: dict[int, object] = {}
        self._ancestor_ids: list[int] = []

    def encode(self, value: object) -> object:
        """Return `value` as JSON data that has no addresses, hash order or absolute paths."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, enum.Enum):
            return [str(value), self.encode(value.value)]
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):  # A study file's 1 and 1.0 are the same option.
            return float(value) if isinstance(value, float) or abs(value) < 2**53 else value
        if isinstance(value, str):
            self.files.add_references([value], self.directories)
            return value
        if isinstance(value, Path):
            return self._encode_path(value.absolute())
        if id(value) in self._ancestor_ids or len(self._ancestor_ids) > MAX_DEPTH:
            return get_qualified_name(value)
        self._ancestor_ids.append(id(value))
        try:
            return self._encode_object(value)
        finally:
            self._ancestor_ids.pop()

    def get_state(self, value: object) -> dict[str, object]:
        """Return the attributes that define an object, except those declared as not comparable."""
        if dataclasses.is_dataclass(value):
            fields = [field for field in dataclasses.fields(value) if field.compare]
            return {field.name: getattr(value, field.name, None) for field in fields}
        if isinstance(value, BaseModel):
            excluded = {name for name, field in type(value).model_fields.items() if field.exclude}
            return {name: item for name, item in value if name not in excluded}
        slots = inspect.getmembers_static(type(value), inspect.ismemberdescriptor)
        state = {name: getattr(value, name, None) for name, _ in slots}
        # A library's private attributes are mostly caches; the user's may be options.
        hidden_prefix = "__" if self._is_hashed(type(value)) else "_"
        return {
            name: item
            for name, item in (state | getattr(value, "__dict__", {})).items()
            if not name.startswith(hidden_prefix)
            and not isinstance(getattr(type(value), name, None), cached_property)
        }

    def add_code(self, definition: object) -> None:
        """Add the parts of a function or a class, and of the user's code that it refers to."""
        if id(definition) in self._visited_code or not self._is_hashed(definition):
            return
        self._visited_code[id(definition)] = definition
        ancestor_ids, self._ancestor_ids = self._ancestor_ids, []
        if isinstance(definition, FunctionType):
            self._add_function(definition)
        elif isinstance(definition, type):
            self._add_class(definition)
        self._ancestor_ids = ancestor_ids

    def _encode_path(self, path: Path) -> str:
        # The directory of the study or of the script also holds files that no score depends on.
        if any(directory.is_relative_to(path) for directory in self.directories):
            return "."
        if not self.files.add_path(path):
            self.files.add_location(path)
        return path.name

    def _encode_object(self, value: object) -> object:
        if isinstance(value, OPAQUE_TYPES):
            return get_qualified_name(value)
        if isinstance(value, ModuleType):
            self._add_module(value.__name__, value)
            return value.__name__
        if isinstance(value, Mapping):
            return {self._encode_key(key): self.encode(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, Set):
            return sorted((self.encode(item) for item in sorted(value, key=str)), key=format_value)
        if isinstance(value, bytes | bytearray):
            return hash_bytes(bytes(value))
        if isinstance(value, shapely.Geometry):
            return hash_bytes(shapely.to_wkb(value))
        if isinstance(value, partial):
            return self.encode([value.func, value.args, value.keywords])
        if inspect.ismethod(value):
            return self.encode([value.__func__, value.__self__])
        if callable(value) and hasattr(value, "__wrapped__") and not inspect.isfunction(value):
            return self.encode(value.__wrapped__)  # A cached or a compiled function.
        if inspect.isroutine(value) or inspect.isclass(value):
            self.add_code(value)
            if hasattr(value, "__wrapped__"):
                self.encode(value.__wrapped__)
            return get_qualified_name(value)
        if hasattr(value, "__array__") and not dataclasses.is_dataclass(value):
            with suppress(TypeError, ValueError, RuntimeError):
                return self._encode_array(np.asarray(value))
        return self._encode_instance(value)

    def _encode_key(self, key: object) -> str:
        return key if isinstance(key, str) else json.dumps(self.encode(key), sort_keys=True)

    def _encode_array(self, array: np.ndarray) -> object:
        if array.dtype.hasobject:
            return self.encode(array.tolist())
        return hash_bytes(f"{array.dtype}{array.shape}".encode() + array.tobytes())

    def _encode_instance(self, value: object) -> object:
        self.add_code(type(value))
        state = self.get_state(value)
        if isinstance(version := getattr(type(value), "version", None), str):
            state["version"] = version
        if not state and not hasattr(value, "__dict__") and " at 0x" not in (text := repr(value)):
            return text  # A value type of the standard library, such as Decimal or date.
        return {get_qualified_name(value): self.encode(state)}

    def _is_hashed(self, definition: object) -> bool:
        module_name = getattr(definition, "__module__", None) or ""
        package, module = module_name.partition(".")[0], sys.modules.get(module_name)
        if package in FIRST_PARTY_PACKAGES or package in sys.stdlib_module_names:
            return False
        # `__main__` in a notebook has no file.
        has_no_file = not getattr(module, "__file__", None)
        return has_no_file or package in self.plug_in_packages or is_user_module(module)

    def _add_function(self, function: FunctionType) -> None:
        codes = list(_iter_code_objects(function.__code__))
        names = {name for code in codes for name in code.co_names}
        variables: dict[str, object] = {}
        for instruction in (item for code in codes for item in dis.get_instructions(code)):
            name = instruction.argval
            if instruction.opname == "LOAD_GLOBAL" and name in function.__globals__:
                variables[name] = function.__globals__[name]
            elif instruction.opname == "IMPORT_NAME" and name:
                for module_name in (name, *(f"{name}.{member}" for member in sorted(names))):
                    self._add_module(module_name)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            with suppress(ValueError):  # The enclosing function has not assigned it yet.
                variables[name] = cell.cell_contents
        outer_directories = self.directories
        self.directories = [
            Path(function.__code__.co_filename).absolute().parent,
            *self.directories,
        ]
        constants = [[c for c in code.co_consts if not isinstance(c, CodeType)] for code in codes]
        if function.__doc__ is not None and constants[0][:1] == [function.__doc__]:
            constants[0][0] = ""
        bytecode = [(code.co_code, code.co_names) for code in codes]
        defaults = (function.__defaults__, function.__kwdefaults__)
        data = json.dumps(self.encode([bytecode, constants, defaults]), sort_keys=True)
        add_part(self.parts, f"function {function.__qualname__}", hash_bytes(data.encode()))
        for name, value in variables.items():
            if isinstance(value, argparse.Namespace):  # It also holds the budget of the search.
                value = {key: item for key, item in vars(value).items() if key in names}
            if not name.startswith("__"):
                self._add_variable(name, value)
        self.directories = outer_directories

    def _add_class(self, definition: type) -> None:
        for base in definition.__bases__:
            self.add_code(base)
        for name, member in vars(definition).items():
            for accessor in ("fget", "func", "__func__"):
                member = getattr(member, accessor, member)
            is_generated = name.startswith(("__", "_abc_", "_is_", "model_"))
            if isinstance(member, FunctionType):
                if not is_generated or name in ("__init__", "__post_init__", "__call__"):
                    self.add_code(member)
            elif not (is_generated or inspect.ismemberdescriptor(member)):
                self._add_variable(f"{definition.__qualname__}.{name}", member)

    def _add_variable(self, name: str, value: object) -> None:
        add_part(self.parts, f"variable {name}", format_value(self.encode(value)))

    def _add_module(self, name: str, module: ModuleType | None = None) -> None:
        roots = list_user_import_roots()
        if module and is_user_module(module):
            path = Path(str(module.__file__)).absolute()
            depth = name.count(".") + (path.stem == "__init__")
            roots = [*path.parents[depth : depth + 1], *roots]
            if path.suffix != ".py":
                self.files.add_path(path)  # A compiled extension module.
        if source := read_local_module(name, roots):
            self.files.add_python_file(source, roots)


def _iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code`, and that of the functions and generator expressions nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_name != "__annotate__":
            yield from _iter_code_objects(constant)
