"""Finds the user's modules that a Python file imports, and imports them from a snapshot."""

import ast
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path

from shapeopt.workers.serialisation import FIRST_PARTY_PACKAGES, is_installed_path


@dataclass(frozen=True)
class SourceFile:
    """A Python file's path, and its content when it was read."""

    path: Path
    content: bytes = field(repr=False)


def list_user_import_roots() -> list[Path]:
    """Return the directories on `sys.path` that do not hold installed packages."""
    return [path for entry in sys.path if not is_installed_path(path := Path(entry).absolute())]


def find_local_modules(
    source: SourceFile, roots: Sequence[Path], snapshot: Mapping[str, SourceFile] | None = None
) -> dict[str, SourceFile]:
    """Return the modules under `roots` that `source` imports, directly or indirectly, by name.

    Import statements are read at any nesting level, and no code runs. An installed package takes
    precedence over a local module of the same name, as it does when the file is loaded.

    Args:
        source: The importing file.
        roots: Directories to search, in order.
        snapshot: Modules that were read earlier, which take the place of the files on disk.
    """
    modules: dict[str, SourceFile] = {}
    visited_names: set[str] = set()
    pending = [(source, _get_package_name(source.path, roots))]
    while pending:
        for name in _iter_imported_names(*pending.pop()):
            if name not in visited_names:
                visited_names.add(name)
                if module := (snapshot or {}).get(name) or read_local_module(name, roots):
                    modules[name] = module
                    is_package = module.path.name == "__init__.py"
                    pending.append((module, name if is_package else name.rpartition(".")[0]))
    return modules


def read_local_module(name: str, roots: Sequence[Path]) -> SourceFile | None:
    """Return the source of the module `name` under one of `roots`, unless it is installed."""
    parts = name.split(".")
    if parts[0] in sys.stdlib_module_names or parts[0] in FIRST_PARTY_PACKAGES:
        return None
    for root in roots:
        for path in (root.joinpath(*parts, "__init__.py"), Path(f"{root.joinpath(*parts)}.py")):
            if path.is_file():
                installed_roots = [entry for entry in sys.path if is_installed_path(Path(entry))]
                if PathFinder.find_spec(parts[0], installed_roots):
                    return None
                return SourceFile(path, path.read_bytes())
    return None


def _get_package_name(path: Path, roots: Sequence[Path]) -> str:
    """Return the dotted name of the package that contains `path`, or "" if there is none."""
    root = next((root for root in roots if path.is_relative_to(root)), path.parent)
    return ".".join(path.parent.relative_to(root).parts)


def _iter_imported_names(source: SourceFile, package: str) -> Iterator[str]:
    """Yield the absolute name of each module that `source` may import, and of its parents."""
    try:
        tree = ast.parse(source.content)
    except SyntaxError, ValueError:
        return
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            names = [".".join(filter(None, (base, node.module, a.name))) for a in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            names = [str(item.value) for item in node.args[:1] if isinstance(item, ast.Constant)]
        for parts in (name.split(".") for name in names):
            for length in range(1, len(parts) + 1):
                if parts[length - 1].isidentifier() and parts[0]:
                    yield ".".join(parts[:length])


class _SnapshotImporter(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Imports modules from memory, so that neither later edits nor stale bytecode affect them."""

    def __init__(self) -> None:
        self.modules: Mapping[str, SourceFile] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if module := self.modules.get(name):
            return spec_from_file_location(name, module.path, loader=self)
        if any(other.startswith(f"{name}.") for other in self.modules):
            child = next(other for other in self.modules if other.startswith(f"{name}."))
            child_path = self.modules[child].path
            depth = child.count(".") - name.count(".") - (child_path.name != "__init__.py")
            namespace = ModuleSpec(name, None, is_package=True)
            namespace.submodule_search_locations = [str(child_path.parents[depth])]
            return namespace
        return None

    def get_filename(self, name: str) -> str:
        return str(self.modules[name].path)

    def get_data(self, path: str) -> bytes:
        contents = {str(module.path): module.content for module in self.modules.values()}
        return contents[path] if path in contents else Path(path).read_bytes()


_importer = _SnapshotImporter()


def install_snapshot(modules: Mapping[str, SourceFile]) -> None:
    """Make `import` load `modules` from memory, and unload those of a previous snapshot."""
    if modules == _importer.modules:
        return
    # Two studies in one process may each have a module of the same name.
    stale_packages = {name.partition(".")[0] for name in _importer.modules}
    for name, module in modules.items():
        if getattr(sys.modules.get(name), "__file__", None) not in (None, str(module.path)):
            stale_packages.add(name.partition(".")[0])
    for name in [name for name in sys.modules if name.partition(".")[0] in stale_packages]:
        del sys.modules[name]
    _importer.modules = modules
    if _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)
