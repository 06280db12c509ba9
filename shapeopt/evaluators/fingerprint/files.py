"""The fingerprint parts of the files on which an evaluator's scores depend."""

import ast
import hashlib
import os
import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from shapeopt.evaluators.fingerprint.changes import (
    DATA_PREFIX,
    DIGEST_PREFIX,
    Fingerprint,
    add_part,
    hash_bytes,
)
from shapeopt.evaluators.local_modules import SourceFile, find_local_modules
from shapeopt.outputs import JOURNAL_NAME, MANIFEST_NAME, RUN_OUTPUT_PATTERNS

MAX_HASHED_BYTES = 1 << 30  # A larger input is identified by sizes and modification times.
MAX_SCANNED_FILE_BYTES = 1 << 20
MAX_DIRECTORY_FILES = 10_000
FILE_REFERENCE = re.compile(r"(?<![\w./-])[\w./-]{0,250}\.[A-Za-z]\w{0,11}\b")
STUDY_TABLE = re.compile(rb"^\[(evaluator|objectives|budget)\]", re.MULTILINE)
DOCUMENTATION_SUFFIXES = (".md", ".rst", ".log")


class FileParts:
    """Collects one part for each file, and follows the references in it to further files.

    Attributes:
        parts: Digests by part name, such as `file solver.py`.
    """

    def __init__(self) -> None:
        self.parts: Fingerprint = {}
        self._visited: set[Path] = set()

    def add_content(self, name: str, content: bytes) -> None:
        """Add a file that is held in memory."""
        is_python = name.endswith(".py")
        add_part(
            self.parts,
            f"file {name}",
            hash_bytes(_normalise_code(content) if is_python else content),
        )

    def add_python_file(
        self,
        source: SourceFile,
        roots: Sequence[Path],
        *,
        snapshot: Mapping[str, SourceFile] | None = None,
        data_directories: Sequence[Path] = (),
        is_script: bool = False,
    ) -> None:
        """Add a Python file, the local modules that it imports, and the files that they name.

        Args:
            source: The file.
            roots: Directories of local modules.
            snapshot: Modules that were read earlier, which take the place of the files on disk.
            data_directories: Further base directories of the file names in the code.
            is_script: Whether the file's `if __name__ == "__main__"` block runs.
        """
        modules = find_local_modules(source, roots, snapshot)
        for file in (source, *modules.values()):
            if file.path not in self._visited:
                self._visited.add(file.path)
                code = _normalise_code(file.content, keep_main_block=is_script and file is source)
                root = next((r for r in roots if file.path.is_relative_to(r)), file.path.parent)
                add_part(
                    self.parts, f"file {file.path.relative_to(root).as_posix()}", hash_bytes(code)
                )
                directories = [file.path.parent, source.path.parent, *data_directories]
                self.add_references(_list_strings(code), list(dict.fromkeys(directories)))

    def add_path(self, path: Path) -> bool:
        """Add a file or a directory, and return whether its content is covered.

        A directory is not covered if it holds a study or a run, has too many files, or is a shared
        directory of temporary files.
        """
        if path in self._visited:
            return True
        if path.is_dir():
            if digest := _hash_directory(path):
                self._visited.add(path)
                add_part(self.parts, f"directory {path.name}", DATA_PREFIX + digest)
            return bool(digest)
        if not (path.is_file() and os.access(path, os.R_OK)):
            return False
        if path.suffix.lower() == ".py":
            source = SourceFile(path, path.read_bytes())
            self.add_python_file(source, [path.parent], is_script=True)
            return True
        self._visited.add(path)
        add_part(self.parts, f"file {path.name}", DATA_PREFIX + _hash_file(path))
        if path.stat().st_size <= MAX_SCANNED_FILE_BYTES and b"\0" not in (
            text := path.read_bytes()
        ):
            # A deck may include other decks, and a shell script may run other scripts.
            names = FILE_REFERENCE.findall(text.decode(errors="replace"))
            self.add_references(names, [path.parent])
        return True

    def add_location(self, path: Path) -> None:
        """Identify by its absolute path a file or directory whose content cannot be covered."""
        name = f"{'directory' if path.is_dir() else 'file'} {path.name}"
        add_part(self.parts, name, DATA_PREFIX + hash_bytes(os.fsencode(path)))

    def add_references(self, texts: Iterable[str], directories: Sequence[Path]) -> None:
        """Add each file that one of `texts` names, absolutely or relative to `directories`."""
        for text in dict.fromkeys(texts):
            # A leading slash may follow a directory's variable, as in f"{directory}/deck.inp".
            names = dict.fromkeys((text, text.lstrip("/")))
            for path in (directory / name for directory in directories for name in names):
                if path.is_file() and _is_input_candidate(path):
                    self.add_path(path)
                    break


def _is_input_candidate(path: Path) -> bool:
    """Return false for files that code may mention but that no score depends on."""
    if path.suffix.lower() in DOCUMENTATION_SUFFIXES or path.name in (JOURNAL_NAME, MANIFEST_NAME):
        return False
    if path.parts[1:2] in (("proc",), ("sys",)) or not os.access(path, os.R_OK):
        return False
    if (path.parent / JOURNAL_NAME).exists() and any(map(path.match, RUN_OUTPUT_PATTERNS)):
        return False
    return path.name != "result.json" and not _is_study_file(path)


def _is_study_file(path: Path) -> bool:
    return path.suffix == ".toml" and bool(STUDY_TABLE.search(path.read_bytes()))


def _normalise_code(source: bytes, *, keep_main_block: bool = True) -> bytes:
    """Return Python code without its comments, docstrings and formatting."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:
        return source
    for node in ast.walk(tree):
        is_documentable = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if is_documentable and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
            node.body = node.body or [ast.Pass()]  # type: ignore[attr-defined]
    for node in tree.body if not keep_main_block else ():
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            node.body = [ast.Pass()]
    return ast.unparse(tree).encode(errors="replace")


def _list_strings(source: bytes) -> list[str]:
    """Return the string literals in Python code, and the joined ones of `"a" / "b.json"`."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError, ValueError:
        return []
    literals = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    joined = re.findall(r"(?:'[^'\n]+'(?: / |, ))+'[^'\n]+'", source.decode(errors="replace"))
    return literals + ["/".join(re.findall(r"'([^']+)'", chain)) for chain in joined]


def _get_file_stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _hash_file(path: Path) -> str:
    if path.stat().st_size > MAX_HASHED_BYTES:
        return hash_bytes(repr(_get_file_stamp(path)).encode())
    with path.open("rb") as file:
        return DIGEST_PREFIX + hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _hash_directory(directory: Path) -> str | None:
    """Return the digest of a tree's names and contents, or None if it is not a solver's input."""
    if directory.stat().st_mode & stat.S_ISVTX:
        return None
    paths: list[Path] = []
    for root, directory_names, file_names in directory.walk():
        directory_names[:] = [n for n in directory_names if n[0] != "." and n != "__pycache__"]
        paths += [root / name for name in file_names if name[0] != "."]
        if len(paths) > MAX_DIRECTORY_FILES or not {JOURNAL_NAME, MANIFEST_NAME}.isdisjoint(
            file_names
        ):
            return None
    paths = sorted(path for path in paths if path.is_file() and os.access(path, os.R_OK))
    if sum(path.stat().st_size for path in paths) > MAX_HASHED_BYTES:
        return hash_bytes(repr([(path.name, _get_file_stamp(path)) for path in paths]).encode())
    if any(map(_is_study_file, paths)):
        return None
    listing = (f"{path.relative_to(directory).as_posix()} {_hash_file(path)}" for path in paths)
    return hash_bytes("\n".join(listing).encode(errors="replace"))
