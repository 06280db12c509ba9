"""Writes a case: the fixed dictionaries, the parameters, the geometry and the `Allrun` script."""

import shutil
from pathlib import Path

from shapeopt.geometry.shape import Shape
from shapeopt.outputs import OutputDirectory
from shapeopt_surrogates.openfoam.gmsh_script import build_gmsh_script
from shapeopt_surrogates.openfoam.programs import MESHING_STEPS
from shapeopt_surrogates.openfoam.settings import PARAMETERS_NAME, SETTINGS_NAME, CaseSettings
from shapeopt_surrogates.openfoam.wall_mesh import MeshingError, build_wall_meshes

TEMPLATE_DIRECTORY = Path(__file__).with_name("template")
INVALID_MESH = r"\*\*\*.*(negative|Open cells|incorrectly oriented|openness).*|defaultFaces"
"""Matches the fatal findings in checkMesh's log, as a Python and as a POSIX regular expression."""


def build_case_files(shape: Shape, settings: CaseSettings) -> dict[str, str]:
    """Return the text of each file of a case, by relative name. Needs neither gmsh nor OpenFOAM.

    Args:
        shape: The rotor, about the origin, in any units.
        settings: The operating point and the discretisation.

    Raises:
        MeshingError: If the shape cannot be meshed.
    """
    if shape.is_empty:
        raise MeshingError("the shape is empty")
    if not shape.polygons.is_valid:
        raise MeshingError("the outline intersects itself")
    walls = build_wall_meshes(shape.scaled(0.5 / shape.swept_radius), settings.refinement)
    parameters = settings.compute_parameters()
    parameters["compressedLayers"] = any(wall.has_compressed_layers for wall in walls)
    files = {
        path.relative_to(TEMPLATE_DIRECTORY).as_posix(): path.read_text()
        for path in sorted(TEMPLATE_DIRECTORY.rglob("*"))
        if path.is_file()
    }
    return files | {
        PARAMETERS_NAME: _format_parameters(parameters),
        SETTINGS_NAME: settings.to_json(),
        "Allrun": _fill_script(files["Allrun"]),
        "rotor.geo": build_gmsh_script(walls, settings.refinement),
        "rotor.foam": "",  # ParaView opens the case through this file.
    }


def write_case_files(files: dict[str, str], case: Path) -> None:
    """Write the result of `build_case_files` into the directory `case`."""
    with OutputDirectory(case).stage_files() as directory:
        for name, text in files.items():
            (directory / name).parent.mkdir(exist_ok=True)
            (directory / name).write_text(text, newline="\n")  # Windows may write for Linux.
        (directory / "Allrun").chmod(0o755)


def enable_robust_numerics(case: Path) -> None:
    """Delete the results of a diverged run, and select the under-relaxed numerics."""
    shutil.copy(case / "system/robustNumerics.orig", case / "system/robustNumerics")
    for pattern in ("postProcessing", "0.[0-9]*", "[1-9]*"):
        for directory in case.glob(pattern):
            shutil.rmtree(directory)


def copy_initial_fields(case: Path) -> None:
    """Create the initial time directory. Its fields name patches that exist only after meshing."""
    shutil.copytree(case / "0.orig", case / "0")


def _format_parameters(parameters: dict[str, float]) -> str:
    heading = (
        "// SI units, for a diameter of 1 m. The speeds, the viscosity and the time step must\n"
        f"// agree with {SETTINGS_NAME}: write a new case to change them.\n"
    )
    return heading + "".join(f"{name} {value:.15g};\n" for name, value in parameters.items())


def _fill_script(script: str) -> str:
    steps = "\n".join(f"    run_step {' '.join(step)}" for step in MESHING_STEPS)
    return script.replace("@MESHING_STEPS@", steps).replace("@INVALID_MESH@", INVALID_MESH)
