"""Writing and reading cases, which needs neither gmsh nor OpenFOAM."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from shapeopt.errors import InputError
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.openfoam import OpenFoamEvaluator, read_case
from shapeopt_surrogates.openfoam.programs import MESHING_STEPS, SOLVER
from shapeopt_surrogates.openfoam.settings import read_settings

STEPS_PER_REVOLUTION = 72
needs_posix_shell = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


def write_torque(case, ct, first_step=1, step_factor=1):
    """Write a table as the forces function object does, but with another column order."""
    step = read_settings(case).time_step * step_factor
    newton_metres = np.asarray(ct) * 0.5 * 7**2 * 1.0 * 0.5 * 0.1
    rows = [f"{n * step:.10g}\t{m} 9 9\n" for n, m in enumerate(newton_metres, first_step)]
    (directory := case / f"postProcessing/forces/{(first_step - 1) * step:g}").mkdir(parents=True)
    header = "# Moment\n#\n# Time \ttotal_z total_x total_y\n"
    (directory / "moment.dat").write_text(header + "".join(rows) + "99.0\t1.")


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def case(tmp_path):
    evaluator = OpenFoamEvaluator(tsr=0.8, degrees_per_step=360 / STEPS_PER_REVOLUTION)
    evaluator.write_case(sandia_rotor().in_units("mm"), "draft", tmp_path / "case")
    return tmp_path / "case"


@pytest.fixture
def mock_installation(tmp_path):
    """A prefix whose programs only record their environment."""
    prefix = tmp_path / "mock foam"
    for name in ("bin", "etc"):
        (prefix / name).mkdir(parents=True)
    (prefix / "etc/controlDict").touch()
    for name in (*(step[0] for step in MESHING_STEPS), SOLVER):
        (prefix / "bin" / name).write_text('#!/bin/sh\necho "$WM_PROJECT_DIR;$GMSH_HOME;$PWD"\n')
        (prefix / "bin" / name).chmod(0o755)
    return prefix


def test_case_is_self_contained_and_independent_of_size(case, tmp_path):
    contents = [path.read_bytes() for path in case.rglob("*") if path.is_file()]
    assert not any(str(tmp_path).encode() in text or b"\r" in text for text in contents)
    points = [line for line in (case / "rotor.geo").read_text().splitlines() if "Point(" in line]
    radii = np.hypot(*np.array([line.split("{")[1].split(",")[:2] for line in points], float).T)
    assert 0.5 < radii[radii < 0.69].max() < 0.51
    assert "angularSpeed 11.2;" in (case / "system/parameters").read_text()
    with pytest.raises(InputError, match="not empty"):
        OpenFoamEvaluator().write_case(sandia_rotor(), "draft", case)


def test_torque_is_read_by_column_name_across_a_restart_until_converged(case):
    revolutions = np.arange(1, 40 * STEPS_PER_REVOLUTION + 1) / STEPS_PER_REVOLUTION
    ct = 0.3 + 0.12 * np.exp(-revolutions / 5) + 0.4 * np.sin(4 * np.pi * revolutions)
    write_torque(case, [*ct[:720], 5, 5, 5])
    assert "has run 10.0 of 40 revolutions" in read_case(case).message
    write_torque(case, ct[720:], first_step=721)
    result = read_case(case)
    assert result.ok and not result.warnings and 12 < result.metrics["revolutions"] < 40
    assert result.metrics["cp"] == pytest.approx(0.8 * 0.3, abs=0.005)
    assert result.metrics["ripple"] == pytest.approx(0.8, abs=0.02)


def test_drifting_torque_has_a_warning(case):
    write_torque(case, np.linspace(0.6, 0.2, 40 * STEPS_PER_REVOLUTION))
    (warning,) = read_case(case).warnings
    assert warning.code == "not_converged" and "after 40 revolutions" in warning.message


@pytest.mark.parametrize("value", [np.nan, 1e6])
def test_divergence_is_a_failure(case, value):
    write_torque(case, [*np.full(100, 0.3), value])
    assert read_case(case).status == "diverged"


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("system/parameters", "windSpeed 7;", "windSpeed 10;", "windSpeed 10, but .* with 7"),
        ("system/parameters", "angularSpeed 11.2;", "angularSpeed\t14 ;", "angularSpeed 14"),
        ("system/parameters", "inflowK", "viscosity 1e-6;\ninflowK", "viscosity 1e-6"),
        ("shapeopt-case.json", '"tsr": 0.8', '"tsr": 1.6', "angularSpeed 11.2"),
        ("constant/dynamicMeshDict", "$angularSpeed", "20", "omega 20"),
        ("constant/transportProperties", "$viscosity", "1e-6", "nu 1e-6"),
        ("system/controlDict", "rhoInf 1;", "rhoInf 1.2;", "rhoInf 1.2"),
        ("0.orig/U", "($windSpeed 0 0)", "(10 0 0)", r"\(10 0 0\)"),
    ],
)
def test_edited_operating_point_is_rejected(case, name, old, new, cause):
    write_torque(case, np.full(40 * STEPS_PER_REVOLUTION, 0.3))
    replace_text(case / name, old, new)
    with pytest.raises(InputError, match=cause):
        read_case(case)


def test_other_edits_are_accepted(case):
    write_torque(case, np.full(40 * STEPS_PER_REVOLUTION, 0.3))
    replace_text(case / "system/parameters", "windSpeed 7;", "windSpeed 7.0; // windSpeed 9;")
    replace_text(case / "system/controlDict", "purgeWrite 2;", "purgeWrite 0;")
    assert read_case(case).metrics["cp"] == pytest.approx(0.24)


def test_results_with_another_time_step_are_rejected(case):
    write_torque(case, np.full(80 * STEPS_PER_REVOLUTION, 0.3), step_factor=0.5)
    with pytest.raises(InputError, match="solved with a time step"):
        read_case(case)


@needs_posix_shell
def test_allrun_uses_the_prefix_and_records_its_parameters(case, mock_installation, tmp_path):
    replace_text(case / "system/parameters", "windSpeed 7;", "windSpeed 10;")
    environment = {"PATH": os.defpath, "SHAPEOPT_OPENFOAM": mock_installation.name}
    subprocess.run([case / "Allrun"], env=environment, cwd=tmp_path, check=True)
    installation, gmsh_home, directory = (case / "log.gmsh").read_text().strip().split(";")
    assert (installation, gmsh_home) == (str(mock_installation), directory)
    shutil.rmtree(case / "system")  # Only the results are copied back from another machine.
    with pytest.raises(InputError, match="windSpeed 10"):
        read_case(case)


@needs_posix_shell
def test_allrun_names_a_failed_step(case, mock_installation):
    (mock_installation / "bin/gmshToFoam").write_text("#!/bin/sh\necho no such patch\nexit 3\n")
    environment = {"PATH": os.defpath, "SHAPEOPT_OPENFOAM": str(mock_installation)}
    process = subprocess.run([case / "Allrun"], env=environment, capture_output=True, text=True)
    assert process.returncode == 3
    assert "no such patch" in process.stderr and "gmshToFoam failed" in process.stderr


def test_other_directories_and_later_formats_are_rejected(case):
    with pytest.raises(InputError, match="not a case"):
        read_case(case.parent)
    (case / "shapeopt-case.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="format version 2"):
        read_case(case)


def test_missing_programs_are_reported_with_installation_advice(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("SHAPEOPT_OPENFOAM", raising=False)
    with pytest.raises(InputError, match=r"OpenFOAM or gmsh.*micromamba create"):
        OpenFoamEvaluator().check_available()
    with pytest.raises(InputError, match="OpenFOAM or gmsh"):
        OpenFoamEvaluator().evaluate(sandia_rotor(), "draft")


@needs_posix_shell
def test_availability_check_starts_the_programs(mock_installation, monkeypatch):
    monkeypatch.setenv("SHAPEOPT_OPENFOAM", str(mock_installation))
    OpenFoamEvaluator().check_available()
    (mock_installation / "bin/gmsh").write_text("#!/bin/sh\necho no libGLU.so.1 >&2\nexit 127\n")
    with pytest.raises(InputError, match="gmsh exited with status 127: no libGLU"):
        OpenFoamEvaluator().check_available()
