"""Meshes and solves a written case on this machine, and stops the solver on convergence."""

import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shapeopt.protocols import Result
from shapeopt.workers.attempts import read_log_tail
from shapeopt.workers.worker import describe_exit
from shapeopt_surrogates.openfoam.case import (
    INVALID_MESH,
    copy_initial_fields,
    enable_robust_numerics,
)
from shapeopt_surrogates.openfoam.programs import MESHING_STEPS, SOLVER, Programs
from shapeopt_surrogates.openfoam.results import (
    count_sufficient_revolutions,
    has_diverged,
    read_case,
    read_torque_history,
)
from shapeopt_surrogates.openfoam.settings import CaseSettings

POLL_SECONDS = 3.0
MESHING_TIMEOUT_SECONDS = 600.0  # Meshing takes seconds, but gmsh can refine without end.


def run_case(case: Path, programs: Programs, settings: CaseSettings) -> Result:
    """Mesh and solve `case`. A run that diverges is repeated once with robust numerics."""
    with _open_safe_path(case) as path:
        result = mesh_case(path, programs, settings) or solve_case(path, programs, settings)
        if result.status == "diverged":
            enable_robust_numerics(path)
            result = solve_case(path, programs, settings)
    return result


@contextmanager
def _open_safe_path(case: Path) -> Iterator[Path]:
    """Yield `case`, or a link to it if OpenFOAM would reject a character of its path."""
    if sys.platform == "win32" or not re.search(r"[\s'\"$]", str(case)):
        yield case
        return
    with tempfile.TemporaryDirectory() as directory:
        (link := Path(directory, "case")).symlink_to(case)
        yield link


def _print_log_tail(program: str, case: Path) -> None:
    """Copy the tail of a program's log to the attempt's log, which a failure message quotes."""
    print(f"log.{program}:\n{read_log_tail(case / f'log.{program}')}")


def mesh_case(case: Path, programs: Programs, settings: CaseSettings) -> Result | None:
    """Run the meshing steps, and return the failure if there is one."""
    for step in MESHING_STEPS:
        process = programs.start_step(step, case)
        try:
            status = process.wait(MESHING_TIMEOUT_SECONDS * settings.refinement**3)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            return Result("timeout", message=f"{step[0]} did not finish the mesh")
        if status:
            _print_log_tail(step[0], case)
            return Result("crashed", message=f"{step[0]} {describe_exit(status)}")
    if fault := re.search(INVALID_MESH, (case / "log.checkMesh").read_text(errors="replace")):
        _print_log_tail("checkMesh", case)
        return Result("invalid", message=f"the mesh is invalid: {fault[0].strip('* ')}")
    copy_initial_fields(case)
    return None


def solve_case(case: Path, programs: Programs, settings: CaseSettings) -> Result:
    """Run the solver on a meshed case until it converges, diverges or reaches its end time."""
    solver = programs.start_step((SOLVER,), case)
    while solver.poll() is None:
        try:
            solver.wait(POLL_SECONDS)
        except subprocess.TimeoutExpired:
            history = read_torque_history(case, settings)
            if has_diverged(history, settings):
                solver.kill()
            elif count_sufficient_revolutions(history, settings):
                (case / "stop").touch()
    (case / "stop").unlink(missing_ok=True)
    _print_log_tail(SOLVER, case)
    result = read_case(case)
    if result.status == "crashed" and solver.returncode == -signal.SIGFPE:
        return Result("diverged", message=f"{SOLVER} raised a floating-point exception")
    if result.status == "crashed":
        return Result("crashed", message=f"{SOLVER} {describe_exit(solver.returncode)}")
    return result
