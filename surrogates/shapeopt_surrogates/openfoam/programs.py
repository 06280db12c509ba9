"""Finds and starts gmsh and OpenFOAM. Both run as external programs, and are never imported."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from shapeopt.errors import InputError
from shapeopt.workers.serve import get_user_environment
from shapeopt.workers.worker import describe_exit

PREFIX_VARIABLE = "SHAPEOPT_OPENFOAM"
MESHING_STEPS = (
    ("gmsh", "-3", "-nt", "1", "rotor.geo", "-o", "rotor.msh"),
    ("gmshToFoam", "rotor.msh"),
    ("createPatch", "-overwrite"),
    ("renumberMesh", "-overwrite", "-constant"),
    ("checkMesh",),
)
SOLVER = "pimpleFoam"
START_TIMEOUT_SECONDS = 120
INSTALLATION_ADVICE = (
    "On Linux, micromamba create -y -p DIR -c conda-forge openfoam=2412 gmsh installs both; then "
    f"set {PREFIX_VARIABLE}=DIR. Or activate your own OpenFOAM v2412 with gmsh on the PATH, or "
    "write the case for another machine with `write_case`"
)


@dataclass(frozen=True)
class Programs:
    """The path of each program by name, and the environment in which they run."""

    paths: dict[str, str]
    environment: dict[str, str]

    def start_step(self, step: tuple[str, ...], case: Path) -> subprocess.Popen[bytes]:
        """Start the command line `step` in `case`, with its output in `log.<program>`."""
        # gmsh reads .gmshrc and .gmsh-options from GMSH_HOME, or else from the user's home.
        environment = {**self.environment, "PWD": str(case), "GMSH_HOME": str(case)}
        with (case / f"log.{step[0]}").open("wb") as log:
            command = [self.paths[step[0]], *step[1:]]
            return subprocess.Popen(command, cwd=case, env=environment, stdout=log, stderr=log)

    def check_startup(self) -> None:
        """Raise InputError if gmsh or the solver cannot start, as when a library is missing."""
        for name, flag in (("gmsh", "-version"), (SOLVER, "-help")):
            try:
                subprocess.run(
                    [self.paths[name], flag],
                    env=self.environment,
                    capture_output=True,
                    timeout=START_TIMEOUT_SECONDS,
                    check=True,
                )
            except subprocess.CalledProcessError as error:
                output = " ".join(error.stderr.decode(errors="replace").split())[-300:]
                cause = f"{describe_exit(error.returncode)}: {output}"
                raise InputError(f"{self.paths[name]} {cause}. {INSTALLATION_ADVICE}") from None
            except (OSError, subprocess.TimeoutExpired) as error:
                raise InputError(f"cannot run {name}: {error}. {INSTALLATION_ADVICE}") from None


def find_programs() -> Programs:
    """Find the programs in `$SHAPEOPT_OPENFOAM/bin`, or else on the PATH.

    Raises:
        InputError: If a program is missing, or OpenFOAM is the incompatible openfoam.org variant.
    """
    environment = get_user_environment()
    search_path = environment.get("PATH", "")
    if prefix := environment.get(PREFIX_VARIABLE):
        prefix_path = Path(prefix).expanduser().absolute() / "bin"
        search_path = os.pathsep.join([str(prefix_path), search_path])
    names = [*(step[0] for step in MESHING_STEPS), SOLVER]
    paths = {name: path for name in names if (path := shutil.which(name, path=search_path))}
    if missing := {"gmsh" if name == "gmsh" else "OpenFOAM" for name in names - paths.keys()}:
        location = f"in {prefix_path} or on the PATH" if prefix else "on the PATH"
        raise InputError(
            f"cannot find {' or '.join(sorted(missing))} {location}. {INSTALLATION_ADVICE}"
        )
    # conda-forge's build runs without activation, once it knows its installation directory.
    installation = Path(paths[SOLVER]).resolve().parents[1]
    if (installation / "etc" / "controlDict").is_file():
        environment["WM_PROJECT_DIR"] = str(installation)
    elif (version := environment.get("WM_PROJECT_VERSION", "")).isdigit() and int(version) < 100:
        raise InputError(
            f"OpenFOAM {version} from openfoam.org has another case format. {INSTALLATION_ADVICE}"
        )
    return Programs(paths, {**environment, "PATH": search_path, "FOAM_SIGFPE": "true"})
