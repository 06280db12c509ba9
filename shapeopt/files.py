"""Primitives for reading and writing files. `shapeopt.outputs` decides what may be replaced."""

import csv
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from shapeopt.errors import InputError

IMAGE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")


def require_file(path: Path, kind: str) -> None:
    """Raise InputError unless `path` is a file. `kind`, such as `study`, names what is expected."""
    if not path.is_file():
        cause = "a directory, not a" if path.is_dir() else "no such"
        raise InputError(f"{path}: {cause} {kind} file")


def check_image_suffix(path: Path) -> None:
    """Raise InputError unless `path` ends in a suffix under which a figure can be saved."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{path}: a picture must be one of {', '.join(IMAGE_SUFFIXES)}")


def require_version(path: Path, version: int, max_version: int) -> None:
    """Raise InputError if the format `version` of `path` is above `max_version`."""
    if version > max_version:
        raise InputError(
            f"{path} has format version {version}, and this shapeopt reads up to {max_version}: "
            "upgrade shapeopt"
        )


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write `rows` atomically as CSV, with the union of their keys and with formulas escaped."""
    columns = list({name: None for row in rows for name in row})
    with write_atomically(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(escape_csv_formula, columns))
        writer.writerows(
            [escape_csv_formula(row.get(name, "")) for name in columns] for row in rows
        )


def escape_csv_formula(cell: object) -> object:
    """Return `cell`, prefixed with an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r]|\s*[-=+@]", cell) else cell
