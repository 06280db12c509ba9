"""The settings of a case, the parameters derived from them, and the check that both agree."""

import dataclasses
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from shapeopt.errors import InputError
from shapeopt.files import require_version

FORMAT_VERSION = 1
SETTINGS_NAME = "shapeopt-case.json"
PARAMETERS_NAME = "system/parameters"
PARAMETER_LOG_NAME = "postProcessing/parameters"
"""`Allrun` appends the parameters here each time that it starts the solver."""

FREE_STREAM_SPEED = 7.0  # m/s, on a rotor scaled to 1 m. The viscosity sets the Reynolds number.
TURBULENCE_INTENSITY = 0.01
EDDY_VISCOSITY_RATIO = 10.0

# Cp, the tip-speed ratio and the Reynolds number are reported on the basis of these entries.
FIXED_PARAMETERS = ("windSpeed", "viscosity", "angularSpeed", "timeStep")
FIXED_ENTRIES = {
    "constant/dynamicMeshDict": {"omega": "$angularSpeed", "origin": "(0 0 0)", "axis": "(0 0 1)"},
    "constant/transportProperties": {"nu": "$viscosity"},
    "system/controlDict": {"deltaT": "$timeStep", "rhoInf": "1", "CofR": "(0 0 0)"},
    "0.orig/U": {"internalField uniform": "($windSpeed 0 0)"},
    "0/U": {"internalField uniform": "($windSpeed 0 0)"},
}
COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class CaseSettings:
    """The settings with which a case was written. The field names are its stored keys.

    Attributes:
        tsr: Tip-speed ratio.
        reynolds: Reynolds number on the swept diameter.
        steps_per_revolution: Number of time steps in one revolution.
        revolutions: Length of the run.
        until_settled: Whether the run ends on convergence, with `revolutions` as its limit.
        refinement: Divisor of every cell size.
    """

    tsr: float
    reynolds: float
    steps_per_revolution: int
    revolutions: int
    until_settled: bool
    refinement: float

    @property
    def time_step(self) -> float:
        """Time step in seconds."""
        return 2 * math.pi / self.angular_velocity / self.steps_per_revolution

    @property
    def angular_velocity(self) -> float:
        """Angular velocity of the rotor in rad/s."""
        return self.tsr * FREE_STREAM_SPEED / 0.5

    def compute_parameters(self) -> dict[str, float]:
        """Return the values of `system/parameters`, in SI units."""
        viscosity = FREE_STREAM_SPEED / self.reynolds
        kinetic_energy = 1.5 * (TURBULENCE_INTENSITY * FREE_STREAM_SPEED) ** 2
        return {
            "windSpeed": FREE_STREAM_SPEED,
            "viscosity": viscosity,
            "angularSpeed": self.angular_velocity,
            "inflowK": kinetic_energy,
            "inflowOmega": kinetic_energy / (EDDY_VISCOSITY_RATIO * viscosity),
            "timeStep": self.time_step,
            "stepsPerRevolution": self.steps_per_revolution,
            "duration": self.time_step * self.steps_per_revolution * self.revolutions,
        }

    def to_json(self) -> str:
        """Return the content of the settings file."""
        stored = {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}
        return json.dumps(stored, indent=2) + "\n"


def read_settings(case: Path) -> CaseSettings:
    """Return the settings of the case in the directory `case`.

    Raises:
        InputError: If the settings file is missing, malformed or of a later format.
    """
    path = case / SETTINGS_NAME
    if not path.is_file():
        raise InputError(f"{case} is not a case that shapeopt wrote: it has no {SETTINGS_NAME}")
    try:
        stored = json.loads(path.read_bytes())
        version = int(stored.pop("format_version"))
        if version <= FORMAT_VERSION:
            settings = TypeAdapter(CaseSettings).validate_python(stored)
            settings.compute_parameters()
    except (ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
        raise InputError(f"{path} is damaged: write the case again") from error
    require_version(path, version, FORMAT_VERSION)
    return settings


def check_operating_point(case: Path, settings: CaseSettings) -> None:
    """Check that no edit has moved `case` from the operating point in `settings`.

    Files that are absent are skipped, since only the results need be copied from another machine.

    Raises:
        InputError: If an entry on which the coefficients depend has another value.
    """
    parameters = settings.compute_parameters()
    expected_parameters = {name: f"{parameters[name]:.15g}" for name in FIXED_PARAMETERS}
    files = dict.fromkeys((PARAMETERS_NAME, PARAMETER_LOG_NAME), expected_parameters)
    for name, entries in (files | FIXED_ENTRIES).items():
        if not (path := case / name).is_file():
            continue
        text = " ".join(COMMENT.sub("", path.read_text(errors="replace")).split())
        for key, expected in entries.items():
            for actual in re.findall(rf"(?<![\w$]){key} ([^;]*?) ?;", text):
                if not _is_same_value(actual, expected):
                    raise InputError(
                        f"{path} has {key} {actual}, but the case was written with {expected}, "
                        "so its Cp would be wrong: write a new case, with `tsr`, `reynolds` or "
                        "the option degrees_per_step as required"
                    )


def _is_same_value(actual: str, expected: str) -> bool:
    try:
        return math.isclose(float(actual), float(expected), rel_tol=1e-9)
    except ValueError:
        return actual.replace(" ", "") == expected.replace(" ", "")
