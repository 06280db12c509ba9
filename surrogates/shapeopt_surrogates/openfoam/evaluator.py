"""The `openfoam` evaluator: its options, and the entry points that write or solve a case."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

from pydantic import Field

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.evaluators.options import EvaluatorModel
from shapeopt.geometry.shape import Shape
from shapeopt.options import File, Integer, Number, option
from shapeopt.protocols import Metric, Result
from shapeopt.workers.attempts import create_attempt_directory
from shapeopt.workers.job import Job
from shapeopt.workers.pool import evaluate_in_subprocess
from shapeopt.workers.serve import is_in_worker
from shapeopt_surrogates.flow import FlowEvaluator
from shapeopt_surrogates.openfoam.case import build_case_files, write_case_files
from shapeopt_surrogates.openfoam.execution import run_case
from shapeopt_surrogates.openfoam.programs import find_programs
from shapeopt_surrogates.openfoam.settings import CaseSettings
from shapeopt_surrogates.openfoam.wall_mesh import MeshingError
from shapeopt_surrogates.operating_point import DEFAULT_REYNOLDS, DEFAULT_TSR


class Resolution(NamedTuple):
    """The time step, in degrees of rotation, and the divisor of every cell size."""

    degrees_per_step: float
    refinement: float


# Two degrees per step overpredicts Cp on rotors with many blades.
FIDELITIES = {
    "draft": Resolution(2.0, 1.0),
    "standard": Resolution(1.0, 1.0),
    "fine": Resolution(0.5, 1.5),
}
MAX_REVOLUTIONS = 40


class OpenFoamEvaluator(EvaluatorModel):
    """Scores a rotor that rotates counter-clockwise about the origin, in a stream along +x."""

    version: ClassVar[str] = "1"
    metric_definitions: ClassVar[tuple[Metric, ...]] = FlowEvaluator.metric_definitions

    tsr: Annotated[Number, Field(ge=0.05, le=5)] = option("Tip-speed ratio.", default=DEFAULT_TSR)
    reynolds: Annotated[Number, Field(ge=1e3, le=1e8)] = option(
        "Reynolds number on the swept diameter.", default=DEFAULT_REYNOLDS
    )
    degrees_per_step: Annotated[Number, Field(ge=0.05, le=5)] | None = option(
        "Time step, rounded to a whole number of steps per revolution.",
        unit="degrees",
        default_text="that of the fidelity",
    )
    revolutions: Annotated[Integer, Field(ge=1, le=1000)] | None = option(
        "Fixed length of the run.", default_text=f"until converged, at most {MAX_REVOLUTIONS}"
    )
    refinement: Annotated[Number, Field(ge=0.5, le=8)] | None = option(
        "Divisor of every cell size.", default_text="that of the fidelity"
    )
    cases: Annotated[File | None, Field(exclude=True)] = option(
        "Directory that keeps each solved case, in a new subdirectory."
    )

    @property
    def fidelities(self) -> tuple[str, ...]:
        """Names of the fidelity levels, cheapest first."""
        return tuple(FIDELITIES)

    def check_available(self) -> None:
        """Raise InputError unless gmsh and OpenFOAM are installed and start."""
        find_programs().check_startup()

    def write_case(self, shape: Shape, fidelity: str, directory: str | os.PathLike[str]) -> None:
        """Write a case that its `Allrun` script solves on any machine, and `read_case` reads.

        Args:
            shape: The rotor, about the origin, in any units.
            fidelity: One of `fidelities`.
            directory: A new or empty directory.

        Raises:
            InputError: If the directory is not empty, or the shape cannot be meshed.
        """
        directory = Path(directory)
        # Results that an earlier case left there would be read as this one's.
        if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
            raise InputError(f"{directory} exists and is not empty: choose another directory")
        try:
            files = self._build_files(shape, fidelity)
        except MeshingError as error:
            raise InputError(str(error)) from error
        write_case_files(files, directory)

    def evaluate(self, shape: Shape, fidelity: str = "standard") -> Result:
        """Write, mesh and solve a case in a worker process; see `read_case` for the Result.

        Raises:
            InputError: If gmsh or OpenFOAM is missing, or `fidelity` is unknown.
        """
        programs, settings = find_programs(), self._get_settings(fidelity)
        if not is_in_worker():
            return evaluate_in_subprocess(self, Job("openfoam", shape, fidelity))
        try:
            files = self._build_files(shape, fidelity)
        except MeshingError as error:
            return Result("invalid", message=str(error))
        name = f"tsr{self.tsr:g}-{shape.digest[:8]}"
        case = create_attempt_directory(self.cases or Path.cwd(), name)
        write_case_files(files, case)
        result = run_case(case, programs, settings)
        notes = (result.message, f"the case is in {case}" if self.cases else "")
        # With 0, the worker reports its own measurement of CPU time, which includes the meshing.
        return replace(result, message="; ".join(filter(None, notes)), cpu_seconds=0.0)

    def _build_files(self, shape: Shape, fidelity: str) -> dict[str, str]:
        return build_case_files(shape, self._get_settings(fidelity))

    def _get_settings(self, fidelity: str) -> CaseSettings:
        if fidelity not in FIDELITIES:
            raise make_unknown_name_error("fidelity", fidelity, FIDELITIES)
        default = FIDELITIES[fidelity]
        return CaseSettings(
            tsr=self.tsr,
            reynolds=self.reynolds,
            steps_per_revolution=round(360 / (self.degrees_per_step or default.degrees_per_step)),
            revolutions=self.revolutions or MAX_REVOLUTIONS,
            until_settled=self.revolutions is None,
            refinement=self.refinement or default.refinement,
        )
