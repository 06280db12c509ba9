"""The disk cache of compiled kernels."""

import os
import subprocess
import sys

import pytest

CALLER = """
from shapeopt.arrays import compile_kernel
from kernels.callee import get_offset

@compile_kernel()
def add_offset(value):
    return value + get_offset()
"""
CALLEE = """
from shapeopt.arrays import compile_kernel
from kernels.constants import OFFSET

@compile_kernel()
def get_offset():
    return OFFSET
"""
PROGRAM = (
    "from kernels.caller import add_offset;"
    "print(add_offset(1), sum(add_offset.stats.cache_hits.values()))"
)


@pytest.fixture
def package_directory(tmp_path):
    directory = tmp_path / "kernels"
    directory.mkdir()
    for name, source in {"caller": CALLER, "callee": CALLEE, "constants": "OFFSET = 1"}.items():
        (directory / f"{name}.py").write_text(source)
    return directory


def run_program(package_directory, **environment):
    """Return the kernel's result, the number of cache hits and the standard error stream."""
    process = subprocess.run(
        [sys.executable, "-B", "-c", PROGRAM],
        cwd=package_directory.parent,
        env={**os.environ, "NUMBA_CACHE_DIR": "", **environment},
        capture_output=True,
        text=True,
        check=True,
    )
    return *map(int, process.stdout.split()), process.stderr


def test_cache_is_reused_until_an_indirect_dependency_changes(package_directory):
    assert run_program(package_directory) == (2, 0, "")
    assert run_program(package_directory) == (2, 1, "")
    (package_directory / "constants.py").write_text("OFFSET = 5")
    assert run_program(package_directory) == (6, 0, "")


def test_kernel_runs_without_a_writable_cache_directory(package_directory):
    # A regular file blocks the creation of a directory even for the superuser.
    blocker = package_directory / "__pycache__"
    blocker.touch()
    result, _, stderr = run_program(
        package_directory, HOME=str(blocker), XDG_CACHE_HOME=str(blocker)
    )
    assert result == 2
    assert stderr.count("set NUMBA_CACHE_DIR") == 1
