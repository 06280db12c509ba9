"""The rules for writing user-visible files: no input and no foreign file is ever replaced.

A command with one named output calls `check_output_file` before it starts its work. A command
that fills a directory writes through `OutputDirectory`, which keeps a manifest there.
"""

import hashlib
import json
import os
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from shapeopt.errors import InputError
from shapeopt.files import write_table

__all__ = [
    "JOURNAL_NAME",
    "MANIFEST_NAME",
    "RUN_OUTPUT_PATTERNS",
    "OutputDirectory",
    "check_output_file",
]

MANIFEST_NAME = "shapeopt-manifest.jsonl"
JOURNAL_NAME = "journal.sqlite"

_FIGURE_NAMES = (
    "winner",
    "convergence",
    "map",
    "front",
    "power",
    "running-torque",
    "starting-torque",
    "forming",
    "flow",
)
RUN_OUTPUT_PATTERNS = (
    "result.json",
    "history.csv",
    "report.html",
    "best.wkt",
    "best.dxf",
    "best.svg",
    "best-centre-lines.dxf",
    "best-bends.csv",
    "best-template.svg",
    "front.csv",
    *(
        f"front/design-{'[0-9]' * digit_count}.{suffix}"
        for digit_count in range(1, 8)
        for suffix in ("wkt", "dxf")
    ),
    *(
        f"report-figures/{name}.{suffix}"
        for name in _FIGURE_NAMES
        for suffix in ("svg", "pdf", "csv")
    ),
    "report-figures/evolution.gif",
    "report-figures/evolution.csv",
    f"report-solves/{'[0-9a-f]' * 32}-*.json",
)
"""Glob patterns of the files that a run writes. A run without a manifest owns their matches."""


def check_output_file(
    path: Path, *, force: bool, inputs: Iterable[str | os.PathLike[str]] = ()
) -> None:
    """Check that a command may write its named output file.

    Args:
        path: The output file.
        force: Whether an existing file at `path` may be replaced.
        inputs: The files that the command reads. They are never replaced, whatever `force` is.

    Raises:
        InputError: If `path` is a directory or an input, if it exists and `force` is false, or
            if one of its parents is a file.
    """
    if path.is_dir():
        raise InputError(f"{path} is a directory: give a file name")
    _check_parents(path)
    _check_not_input(path, [Path(source) for source in inputs])
    if path.exists() and not force:
        raise InputError(f"{path} exists: choose another name, or replace it with `force=True`")


class OutputDirectory:
    """A directory in which shapeopt replaces or removes only the files that it wrote.

    The manifest holds one JSON line per write, with the file's relative name and SHA-256 digest.
    A file is owned while its content matches one of its lines, so a file that the user has edited
    is foreign. A line is appended before its file is moved into position: a killed process
    therefore leaves no unowned output, and two processes may write to one directory.

    Constructing an instance touches nothing, and any number of instances may share a directory.

    Args:
        path: The directory. It is created by the first write.
        inputs: The files that the command reads, which are never replaced or removed.

    Raises:
        InputError: If `path`, or one of its parents, is a file.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, inputs: Iterable[str | os.PathLike[str]] = ()
    ) -> None:
        self.path = Path(path)
        self._inputs = [Path(source) for source in inputs]
        self._manifest = self.path / MANIFEST_NAME
        _check_parents(self._manifest)

    def __repr__(self) -> str:
        return f"OutputDirectory({str(self.path)!r})"

    def check_writable(self, patterns: Iterable[str], *, force: bool = True) -> None:
        """Check, before long work starts, that its outputs can be written.

        Args:
            patterns: Relative names or glob patterns of the outputs.
            force: Whether files that shapeopt wrote earlier may be replaced.

        Raises:
            InputError: If a match is an input or a foreign file, or exists and `force` is false.
        """
        digests = self._read_manifest()
        for pattern in patterns:
            _check_parents(self.path / pattern)
            for path in sorted(self.path.glob(pattern)):
                self._check_replaceable(path, digests)
                check_output_file(path, force=force)

    @contextmanager
    def stage_files(self) -> Iterator[Path]:
        """Yield an empty directory whose files become outputs if the block succeeds.

        Each file keeps its name relative to the yielded directory.

        Raises:
            InputError: If a file would replace an input or a foreign file. Nothing is written.
        """
        self.create()
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.path) as temporary:
            staging_directory = Path(temporary)
            yield staging_directory
            staged = {
                path.relative_to(staging_directory).as_posix(): path
                for path in sorted(staging_directory.rglob("*"))
                if path.is_file()
            }
            digests = self._read_manifest()
            for name in staged:
                _check_parents(self.path / name)
                self._check_replaceable(self.path / name, digests)
            self._append_to_manifest({name: _hash_file(path) for name, path in staged.items()})
            for name, path in staged.items():
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                path.replace(self.path / name)

    @contextmanager
    def write_file(self, name: str) -> Iterator[Path]:
        """Yield a temporary path, which becomes the output `name` if the block succeeds.

        Args:
            name: The path relative to the directory, such as `report-figures/map.svg`.

        Raises:
            InputError: If `name` is an input or a foreign file.
        """
        with self.stage_files() as staging_directory:
            (staging_directory / name).parent.mkdir(parents=True, exist_ok=True)
            yield staging_directory / name

    def write_text(self, name: str, text: str) -> Path:
        """Write the output `name` as UTF-8 text, and return its path."""
        with self.write_file(name) as path:
            path.write_text(text, encoding="utf-8")
        return self.path / name

    def write_table(self, name: str, rows: Sequence[Mapping[str, object]]) -> Path:
        """Write the output `name` as CSV with one line per row, and return its path."""
        with self.write_file(name) as path:
            write_table(path, rows)
        return self.path / name

    def remove_files(self, pattern: str = "**", *, keep: Iterable[str] = ()) -> None:
        """Remove owned files, and the subdirectories that this leaves empty.

        Foreign files, edited files and inputs stay.

        Args:
            pattern: A glob pattern for the relative names. The default matches every output.
            keep: Relative names that are not removed.
        """
        digests = self._read_manifest()
        for name in digests.keys() - set(keep):
            path = self.path / name
            if not Path(name).full_match(pattern) or _is_input(path, self._inputs):
                continue
            if self._is_owned(path, digests):
                path.unlink()
                for parent in Path(name).parents[:-1]:
                    with suppress(OSError):  # The subdirectory holds other files.
                        (self.path / parent).rmdir()

    def adopt_files(self, patterns: Iterable[str]) -> None:
        """Record as owned the matching files, which a release without manifests wrote."""
        self.create()
        self._append_to_manifest(self._hash_matches(patterns))

    def create(self) -> None:
        """Create the directory and its manifest, if they do not exist."""
        if not self._manifest.exists():
            adopted = self._hash_unrecorded_run()
            self.path.mkdir(parents=True, exist_ok=True)
            self._append_to_manifest(adopted)

    def _check_replaceable(self, path: Path, digests: Mapping[str, set[str]]) -> None:
        _check_not_input(path, self._inputs)
        if path.exists(follow_symlinks=False) and not self._is_owned(path, digests):
            is_recorded = path.relative_to(self.path).as_posix() in digests
            cause = "has changed since shapeopt wrote it" if is_recorded else "is not shapeopt's"
            raise InputError(
                f"{path} exists and {cause}, so it will not be replaced: move it, or choose "
                "another `output`"
            )

    def _is_owned(self, path: Path, digests: Mapping[str, set[str]]) -> bool:
        recorded = digests.get(path.relative_to(self.path).as_posix())
        if not recorded or path.is_symlink() or not path.is_file():
            return False
        return _hash_file(path) in recorded

    def _read_manifest(self) -> dict[str, set[str]]:
        """Return the digests that each relative name has had."""
        if not self._manifest.exists():
            return {name: {digest} for name, digest in self._hash_unrecorded_run().items()}
        digests: dict[str, set[str]] = {}
        for line in self._manifest.read_bytes().splitlines():
            with suppress(ValueError):  # A full disk truncates a line before its file is moved.
                record = json.loads(line)
                name = Path(record["name"])
                if not name.anchor and ".." not in name.parts:
                    digests.setdefault(record["name"], set()).add(record["sha256"])
        return digests

    def _append_to_manifest(self, digests: Mapping[str, str]) -> None:
        lines = (json.dumps({"name": name, "sha256": digest}) for name, digest in digests.items())
        with self._manifest.open("a", encoding="utf-8") as file:
            # The separator comes first, so that a truncated line cannot corrupt the next.
            file.write("".join(f"\n{line}" for line in lines))

    def _hash_unrecorded_run(self) -> dict[str, str]:
        """Return the digests of the outputs of a run that has a journal and no manifest."""
        return self._hash_matches(RUN_OUTPUT_PATTERNS if _has_started_run(self.path) else ())

    def _hash_matches(self, patterns: Iterable[str]) -> dict[str, str]:
        return {
            path.relative_to(self.path).as_posix(): _hash_file(path)
            for pattern in patterns
            for path in self.path.glob(pattern)
            if path.is_file()
        }


def _has_started_run(directory: Path) -> bool:
    """Return whether the journal holds a run. That of a format-1 dry run is empty."""
    if not (directory / JOURNAL_NAME).is_file():
        return False
    with (
        suppress(sqlite3.DatabaseError),
        closing(sqlite3.connect(directory / JOURNAL_NAME)) as connection,
    ):
        return bool(connection.execute("SELECT 1 FROM facts WHERE name = 'identity'").fetchone())
    return False


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_input(path: Path, inputs: Sequence[Path]) -> bool:
    return path.exists() and any(source.exists() and path.samefile(source) for source in inputs)


def _check_not_input(path: Path, inputs: Sequence[Path]) -> None:
    if _is_input(path, inputs):
        raise InputError(
            f"{path} is both an input and an output of this command, and an input is never "
            "replaced: choose another output, or use a copy as the input"
        )


def _check_parents(path: Path) -> None:
    for parent in path.parents:
        if parent.is_file():
            raise InputError(f"{parent} is a file, but the output needs it to be a directory")
