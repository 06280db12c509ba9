"""Attempt directories: creating and removing them, and reading their logs."""

import errno
import itertools
import os
import re
import shutil
import tempfile
from pathlib import Path

from shapeopt.workers.job import LOG_NAME

FAILURE_NAME = "failure.txt"
MAX_TAIL_LINES = 20
MAX_TAIL_CHARACTERS = 2000
MAX_DUMP_LINES = 4
LOG_WINDOW_BYTES = 1 << 16
DISK_PROBE_BYTES = 1 << 20
CONTROL_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
FAULT_DUMP = re.compile(r"Fatal Python error: |Windows fatal exception: ")
DISK_FULL = re.compile(
    r"no space left on device|disk quota exceeded|not enough space on the disk", re.IGNORECASE
)


def create_attempt_directory(parent: Path, name: str) -> Path:
    """Create and return the first of `<name>.1`, `<name>.2`, ... that `parent` does not contain."""
    stem = re.sub(r"[^\w.+-]", "_", name)[:100]
    attempt_numbers = itertools.count(1)
    while True:
        directory = parent / f"{stem}.{next(attempt_numbers)}"
        try:
            directory.mkdir(parents=True)
        except FileExistsError:
            if not parent.is_dir():
                raise
        else:
            return directory


def remove_unfinished_attempts(parent: Path) -> None:
    """Remove the attempt directories that a killed run left in `parent`. Failed attempts remain."""
    for directory in parent.glob("[0-9]" * 6 + "*-*.[0-9]*"):
        if not (directory / FAILURE_NAME).exists():
            shutil.rmtree(directory, ignore_errors=True)


def read_log_tail(path: Path) -> str:
    """Return the last lines of a log of any size, indented and without terminal control codes.

    A fault handler's stack dump is cut to its first lines, which name the signal and the failing
    call. In full, it would displace the solver's own output.
    """
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - LOG_WINDOW_BYTES))
        text = CONTROL_CODES.sub("", file.read(LOG_WINDOW_BYTES).decode(errors="replace"))
    dump_start = match.start() if (match := FAULT_DUMP.search(text)) else len(text)
    output_lines = _indent_lines(text[:dump_start][-MAX_TAIL_CHARACTERS:])[-MAX_TAIL_LINES:]
    dump_lines = _indent_lines(text[dump_start:][:MAX_TAIL_CHARACTERS])[:MAX_DUMP_LINES]
    return "\n".join(output_lines + dump_lines)


def _indent_lines(text: str) -> list[str]:
    return [f"    {line.rstrip()}" for line in text.splitlines() if line.strip()]


def check_disk_space(directory: Path, failure_message: str) -> None:
    """Check that a full disk did not cause the failure of the attempt in `directory`.

    The log is searched as well as the disk probed, since a solver may delete its files on failure.

    Raises:
        OSError: If the disk is or was full.
    """
    if DISK_FULL.search(failure_message + read_log_tail(directory / LOG_NAME)):
        raise OSError(errno.ENOSPC, "the solver ran out of disk space", str(directory.parent))
    try:
        with tempfile.TemporaryFile(dir=directory.parent) as probe:
            probe.write(bytes(DISK_PROBE_BYTES))
            probe.flush()
            os.fsync(probe.fileno())  # A network file system reports the error only here.
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(directory.parent)) from error
