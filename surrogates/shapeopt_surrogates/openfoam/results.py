"""Reads the torque history of a case, and tests it for statistical convergence."""

import os
import re
from pathlib import Path

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.protocols import Result, ResultWarning
from shapeopt_surrogates.openfoam.gmsh_script import DEPTH
from shapeopt_surrogates.openfoam.settings import (
    FREE_STREAM_SPEED,
    CaseSettings,
    check_operating_point,
    read_settings,
)

# Each doubling of the revolutions changes Cp by under half as much as the previous one. After a
# change this small, the next is therefore below 0.005.
CP_TOLERANCE = 0.008
MIN_REVOLUTIONS = 12
DIVERGENCE_CT = 20.0  # No rotor approaches this after the impulsive start.
MAX_DRAG_ROTOR_TSR = 2.0
TORQUE_SCALE = 0.5 * FREE_STREAM_SPEED**2 * 0.5 * DEPTH  # rho U^2 D R / 2, times the mesh's depth.


def read_case(case: str | os.PathLike[str]) -> Result:
    """Return the Result of a case that was solved on this or another machine. Needs no OpenFOAM.

    Args:
        case: A directory with `shapeopt-case.json` and `postProcessing/`.

    Returns:
        The coefficients, averaged over the last quarter of the revolutions, and the arrays `angle`
        (degrees), `ct` and `cp_by_revolution`. An unfinished case has the status `crashed`.

    Raises:
        InputError: If `case` is not a case, or was edited to another operating point.
    """
    case = Path(case)
    settings = read_settings(case)
    check_operating_point(case, settings)
    history = read_torque_history(case, settings)
    elapsed = len(history) / settings.steps_per_revolution
    if has_diverged(history, settings):
        return Result("diverged", message=f"the torque diverged within {elapsed:.1f} revolutions")
    revolution_count = count_sufficient_revolutions(history, settings)
    if revolution_count is None:
        message = (
            f"the case has run {elapsed:.1f} of {settings.revolutions} revolutions: "
            f"{case / 'Allrun'} runs the rest"
        )
        return Result("crashed", message=message)
    ct = _split_revolutions(history, settings)[:revolution_count]
    cp = settings.tsr * ct.mean(axis=1)
    window, phase_average = _get_last_quarter(cp), _get_last_quarter(ct).mean(axis=0)
    metrics = {
        "cp": float(window.mean()),
        "ct": float(window.mean() / settings.tsr),
        "tsr": settings.tsr,
        "reynolds": settings.reynolds,
        "ct_min": float(phase_average.min()),
        "ct_max": float(phase_average.max()),
        "ripple": float(np.ptp(phase_average)),
        "revolutions": revolution_count,
    }
    if len(window) > 1:
        metrics["cp_error"] = window.std(ddof=1) / np.sqrt(len(window))
    if cell_counts := _read_log_values(case / "log.checkMesh", r"\n\s+cells:\s+(\d+)"):
        metrics["cells"] = cell_counts[0]
    angles = np.arange(1, len(phase_average) + 1) * 360 / len(phase_average)
    arrays = {"angle": angles, "ct": phase_average, "cp_by_revolution": cp}
    warnings = _list_warnings(cp, settings)
    return Result("ok", metrics, arrays, cpu_seconds=_read_cpu_seconds(case), warnings=warnings)


def read_torque_history(case: Path, settings: CaseSettings) -> FloatArray:
    """Return Ct at every time step so far. Where a restart repeats steps, the later file is used.

    Raises:
        InputError: If a table is malformed, or its times are not multiples of the time step.
    """
    paths = sorted((case / "postProcessing" / "forces").glob("*/moment*.dat"), key=lambda p: p.name)
    tables = [_read_columns(path, ("Time", "total_z")) for path in paths]
    ct_by_step: dict[int, float] = {}
    for table in sorted((table for table in tables if len(table)), key=lambda table: table[0, 0]):
        steps = table[:, 0] / settings.time_step
        if not np.allclose(np.diff(steps), 1, atol=0.01):
            raise InputError(
                f"{case} was solved with a time step of {np.diff(table[:, 0]).mean():.6g} s, but "
                f"written with {settings.time_step:.6g} s: write a new case"
            )
        step_numbers = np.rint(steps).astype(int).tolist()
        ct_by_step.update(zip(step_numbers, table[:, 1] / TORQUE_SCALE, strict=True))
    history: list[float] = []
    while len(history) + 1 in ct_by_step:
        history.append(ct_by_step[len(history) + 1])
    return np.array(history)


def has_diverged(history: FloatArray, settings: CaseSettings) -> bool:
    """Return whether the Ct `history` is non-finite, or unphysical after the impulsive start."""
    after_start = history[settings.steps_per_revolution // 4 :]
    return not (np.isfinite(history).all() and (np.abs(after_start) < DIVERGENCE_CT).all())


def count_sufficient_revolutions(history: FloatArray, settings: CaseSettings) -> int | None:
    """Return the number of revolutions that define the result, or None if more are needed."""
    cp = settings.tsr * _split_revolutions(history, settings).mean(axis=1)
    if settings.until_settled:
        for count in range(MIN_REVOLUTIONS, min(len(cp), settings.revolutions) + 1):
            # Two consecutive counts, so that an irregular flow does not pass by chance.
            if all(abs(_compute_drift(cp[:n])) < CP_TOLERANCE for n in (count - 1, count)):
                return count
    return settings.revolutions if len(cp) >= settings.revolutions else None


def _read_columns(path: Path, names: tuple[str, ...]) -> FloatArray:
    """Return the named columns of a function object's table, whose last line may be incomplete."""
    lines = path.read_text(errors="replace").split("\n")[:-1]
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    header = next((line[1:].split() for line in reversed(lines) if line.startswith("#")), [])
    if rows and not set(names) <= set(header):
        raise InputError(f"{path} has no columns {' and '.join(names)}: is this OpenFOAM v2412?")
    try:
        table = [[float(row[header.index(name)]) for name in names] for row in rows]
    except (ValueError, IndexError) as error:
        raise InputError(f"{path} has a damaged row") from error
    return np.array(table).reshape(-1, len(names))


def _split_revolutions(history: FloatArray, settings: CaseSettings) -> FloatArray:
    """Return the complete revolutions of `history`, one in each row."""
    step_count = settings.steps_per_revolution
    return history[: len(history) // step_count * step_count].reshape(-1, step_count)


def _get_last_quarter(revolutions: FloatArray) -> FloatArray:
    return revolutions[-max(1, len(revolutions) // 4) :]


def _compute_drift(cp: FloatArray) -> float:
    """Return the change in the reported Cp between half of the revolutions and all of them."""
    first_half = cp[: max(1, len(cp) // 2)]
    return float(_get_last_quarter(cp).mean() - _get_last_quarter(first_half).mean())


def _list_warnings(cp: FloatArray, settings: CaseSettings) -> tuple[ResultWarning, ...]:
    warnings = []
    if len(cp) < MIN_REVOLUTIONS or abs(_compute_drift(cp)) >= CP_TOLERANCE:
        message = f"not converged after {len(cp)} revolutions"
        if len(cp) > 1:
            message += f": Cp changed by {_compute_drift(cp):+.4f} over their second half"
        warnings.append(ResultWarning("not_converged", message))
    if settings.tsr > MAX_DRAG_ROTOR_TSR:
        message = (
            f"TSR {settings.tsr:g} is above {MAX_DRAG_ROTOR_TSR:g}: the OpenFOAM mesh is sized "
            "for drag-driven rotors, and does not resolve the boundary layer of an airfoil blade"
        )
        warnings.append(ResultWarning("outside_validated_range", message))
    return tuple(warnings)


def _read_log_values(path: Path, pattern: str) -> list[float]:
    text = path.read_text(errors="replace") if path.is_file() else ""
    return [float(number) for number in re.findall(pattern, text)]


def _read_cpu_seconds(case: Path) -> float:
    """Return the solver's CPU time, summed over its restarts, at which the logged time resets."""
    logged = _read_log_values(case / "log.pimpleFoam", r"ExecutionTime = ([\d.]+) s")
    times = np.array([0.0, *logged, 0.0])
    return float(times[:-1][np.diff(times) < 0].sum())
