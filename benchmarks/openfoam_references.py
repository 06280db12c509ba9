"""Compute the OpenFOAM reference values of a directory of rotors.

    python benchmarks/openfoam_references.py benchmarks/data/blind-rotors WORK_DIRECTORY

The data directory holds `cases.csv` and the rotors that it names. Each case runs in two stages: the
initial transient, with a long time step, which develops the wake; then the
revolutions that are measured. Results are appended to `openfoam.csv` in the work directory.
Finished stages are skipped, so the same command resumes after an interruption.
"""

import argparse
import csv
import shutil
from pathlib import Path

import numpy as np

from shapeopt import Result, read_shape
from shapeopt_surrogates.openfoam import OpenFoamEvaluator, read_case
from shapeopt_surrogates.openfoam.execution import mesh_case, solve_case
from shapeopt_surrogates.openfoam.programs import find_programs
from shapeopt_surrogates.openfoam.settings import read_settings

TRANSIENT_REVOLUTIONS = 14
TRANSIENT_DEGREES = (4, 2, 1)  # The first time step at which the run does not diverge is used.
MEASURED_REVOLUTIONS = 4
AVERAGED_REVOLUTIONS = 3
RESTART_FIELDS = ("U", "p", "k", "omega", "nut")
COLUMNS = ("name", "status", "cp", "cp_error", "cells", "cpu_seconds", "cp_by_revolution")


def read_rows(path: Path) -> list[dict[str, str]]:
    """Return the rows of a CSV file, or none if it does not exist."""
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def copy_final_fields(source: Path, target: Path) -> None:
    """Start `target` from the end of `source`, whose mesh is then back in its initial position."""
    fields = max(source.glob("[1-9]*"), key=lambda path: float(path.name))
    for name in RESTART_FIELDS:
        shutil.copy(fields / name, target / "0")


def run_stage(rotor: Path, options: dict, directory: Path, initial: Path | None = None) -> Result:
    """Solve one stage in `directory`, from rest or from the final fields of the case `initial`.

    A run that diverges is repeated with SIMPLEC, which tolerates higher Courant numbers.
    """
    if directory.exists() and (result := read_case(directory)).ok:
        return result
    for uses_simplec in (False, True):
        shutil.rmtree(directory, ignore_errors=True)
        OpenFoamEvaluator(**options).write_case(read_shape(rotor), "standard", directory)
        if uses_simplec:
            with (directory / "system/parameters").open("a") as parameters:
                parameters.write("compressedLayers 1;\n")
        programs, settings = find_programs(), read_settings(directory)
        if failure := mesh_case(directory, programs, settings):
            return failure
        if initial:
            copy_final_fields(initial, directory)
        if (result := solve_case(directory, programs, settings)).status != "diverged":
            break
    return result


def run_reference(case: dict[str, str], data_directory: Path, work_directory: Path) -> dict:
    """Solve both stages of `case`, and return its row of the results table."""
    rotor = data_directory / case["rotor"]
    point = {name: case[name] for name in ("tsr", "reynolds", "refinement")}
    for degrees in TRANSIENT_DEGREES:
        transient_directory = work_directory / case["name"] / f"transient-{degrees}"
        options = {**point, "revolutions": TRANSIENT_REVOLUTIONS, "degrees_per_step": degrees}
        result = transient = run_stage(rotor, options, transient_directory)
        if transient.status != "diverged":
            break
    if transient.ok:
        options = {**point, "revolutions": MEASURED_REVOLUTIONS}
        directory = work_directory / case["name"] / "measured"
        result = run_stage(rotor, options, directory, transient_directory)
    if not result.ok:
        return {"name": case["name"], "status": result.status}
    history = result.arrays["cp_by_revolution"]
    window = history[-AVERAGED_REVOLUTIONS:]
    return {
        "name": case["name"],
        "status": result.status,
        "cp": f"{window.mean():.4f}",
        "cp_error": f"{window.std(ddof=1) / np.sqrt(len(window)):.4f}",
        "cells": int(result.metrics["cells"]),
        "cpu_seconds": round(transient.cpu_seconds + result.cpu_seconds),
        "cp_by_revolution": " ".join(f"{cp:.4f}" for cp in history),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("work_directory", type=Path)
    arguments = parser.parse_args()
    work_directory = arguments.work_directory.absolute()
    results_path = work_directory / "openfoam.csv"
    while True:
        finished = {row["name"] for row in read_rows(results_path)}
        cases = read_rows(arguments.data_directory / "cases.csv")
        if not (pending := [case for case in cases if case["name"] not in finished]):
            return
        row = run_reference(pending[0], arguments.data_directory, work_directory)
        print(row, flush=True)
        with results_path.open("a", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            if not finished:
                writer.writeheader()
            writer.writerow(row)


if __name__ == "__main__":
    main()
