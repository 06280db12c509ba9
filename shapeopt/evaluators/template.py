"""A directory of input files, read once and copied into each attempt's directory."""

import os
from pathlib import Path
from typing import NamedTuple

from shapeopt.errors import InputError
from shapeopt.workers.job import LOG_NAME

RESULT_NAME = "result.json"
MAX_TEMPLATE_BYTES = 100 << 20
MAX_TEMPLATE_FILES = 10_000


class TemplateEntry(NamedTuple):
    """A file of a template or, if `content` is None, a subdirectory."""

    name: str
    mode: int
    content: bytes | None


def read_template(directory: Path, study_directory: Path) -> tuple[TemplateEntry, ...]:
    """Return the contents of `directory`, sorted by relative name.

    Raises:
        InputError: If it does not exist, contains `study_directory`, or exceeds the size limits.
    """
    if not directory.is_dir():
        raise InputError(f"template {directory}: no such directory")
    if study_directory.resolve().is_relative_to(directory.resolve()):
        raise InputError(f"template {directory} contains the study: use a separate directory")
    entries: list[TemplateEntry] = []
    byte_count = 0
    for root, directory_names, file_names in os.walk(directory, followlinks=True):
        directory_names[:] = [n for n in directory_names if n not in (".git", "__pycache__")]
        for path in (Path(root, name) for name in directory_names + file_names):
            name = path.relative_to(directory).as_posix()
            # The output of a manual trial run must not be mistaken for an attempt's result.
            if name.lower() in (RESULT_NAME, LOG_NAME) or not (path.is_dir() or path.is_file()):
                continue
            byte_count += path.stat().st_size
            if byte_count > MAX_TEMPLATE_BYTES or len(entries) >= MAX_TEMPLATE_FILES:
                raise InputError(
                    f"template {directory} is over {MAX_TEMPLATE_BYTES >> 20} MB or "
                    f"{MAX_TEMPLATE_FILES} files: read large inputs from {{study_dir}}"
                )
            content = path.read_bytes() if path.is_file() else None
            entries.append(TemplateEntry(name, path.stat().st_mode & 0o777, content))
    return tuple(sorted(entries))


def write_template(entries: tuple[TemplateEntry, ...], directory: Path) -> None:
    """Write a template's entries into the existing `directory`."""
    for name, mode, content in entries:
        if content is None:
            (directory / name).mkdir(exist_ok=True)
        else:
            (directory / name).write_bytes(content)
            (directory / name).chmod(mode | 0o600)
