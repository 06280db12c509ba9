"""The solves that a rotor's report adds: power curve, static torque and manufacturing tolerance."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, ValidationError

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.outputs import OutputDirectory
from shapeopt.problems.rotor.solvers import list_parked_azimuths
from shapeopt.protocols import Result
from shapeopt.workers.batch import Solve, run_solves
from shapeopt_surrogates.flow import FlowEvaluator

CACHE_DIRECTORY = "report-solves"
CURVE_RATIOS = (0.4, 0.6, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4)
PARKED_FIDELITY = "draft"
"""A parked rotor converges slowly, and a finer mesh changes its torque less than the 2D error."""
FORMING_ERRORS = (0.0025, 0.005, 0.01)
"""Root-mean-square displacements of the outline, over the diameter."""
COPIES_PER_ERROR = 3
WAVE_COUNT, WAVELENGTH_DIAMETERS = 8, 0.7

type Curve = list[tuple[float, float]]

log = logging.getLogger(__name__)


class RotorDiagnostics(BaseModel):
    """Solved (x, y) points. A solve that failed has no point.

    Attributes:
        power: Cp against tip-speed ratio.
        running_torque: Ct against azimuth in degrees, at the design ratio.
        static_torque: The parked rotor's Ct against azimuth in degrees.
        forming: Cp at the design ratio against forming error, starting with the exact shape.
    """

    power: Curve
    running_torque: Curve
    static_torque: Curve
    forming: Curve


def run_diagnostics(
    rotor: Shape,
    solver: FlowEvaluator,
    fidelity: str,
    outputs: OutputDirectory,
    *,
    includes_curves: bool = True,
) -> RotorDiagnostics:
    """Solve a rotor's diagnostics, or read them from the run's `report-solves/`.

    Args:
        rotor: The shape as it was scored.
        solver: The flow solver at the design point.
        fidelity: Of the running solves.
        outputs: The run's directory.
        includes_curves: Whether to solve other tip-speed ratios and the parked rotor.
    """
    settings = f"{solver!r} {solver.version} {fidelity} {includes_curves}"
    key = hashlib.sha256(settings.encode()).hexdigest()[:12]
    name = f"{CACHE_DIRECTORY}/{rotor.digest}-{key}.json"
    try:
        return RotorDiagnostics.model_validate_json((outputs.path / name).read_bytes())
    except FileNotFoundError, ValidationError:
        pass
    ratios = sorted({solver.tsr, *(CURVE_RATIOS if includes_curves else ())})
    azimuths = list_parked_azimuths(rotor).tolist() if includes_curves else []
    errors = [error for error in FORMING_ERRORS for _ in range(COPIES_PER_ERROR)]
    groups = (
        [Solve(replace(solver, tsr=tsr), rotor, fidelity) for tsr in ratios],
        [Solve(replace(solver, tsr=0.0), rotor.rotated(a), PARKED_FIDELITY) for a in azimuths],
        [Solve(solver, perturb_shape(rotor, e, seed), fidelity) for seed, e in enumerate(errors)],
    )
    results = iter(
        run_solves([solve for group in groups for solve in group], True, None, None, None)
    )
    running, parked, perturbed = ([next(results) for _ in group] for group in groups)
    design = running[ratios.index(solver.tsr)]
    diagnostics = RotorDiagnostics(
        power=_collect_points(ratios, running, "cp"),
        running_torque=get_azimuth_curve(design),
        static_torque=_collect_points(azimuths, parked, "ct"),
        forming=_collect_points([0.0, *errors], [design, *perturbed], "cp"),
    )
    try:
        outputs.write_text(name, diagnostics.model_dump_json())
    except InputError as error:
        log.warning("The report's solves are not cached: %s", error)
    return diagnostics


def get_azimuth_curve(result: Result) -> Curve:
    """Return a running solve's (azimuth in degrees, Ct) points; none if it has no such arrays."""
    angles, ct = (np.asarray(result.arrays.get(key, ())).tolist() for key in ("angle", "ct"))
    return list(zip(angles, ct, strict=False))


def perturb_shape(rotor: Shape, error: float, seed: int) -> Shape:
    """Deform a rotor by smooth random waves, with an RMS displacement of `error` diameters."""
    rng, diameter = np.random.default_rng(seed), 2 * rotor.swept_radius
    directions, phases = rng.uniform(0, 2 * np.pi, (2, WAVE_COUNT))
    wavenumber = 2 * np.pi / (WAVELENGTH_DIAMETERS * diameter)
    kx, ky = wavenumber * np.cos(directions), wavenumber * np.sin(directions)
    amplitudes = rng.standard_normal((WAVE_COUNT, 2))

    def compute_displacements(points: FloatArray) -> FloatArray:
        return np.asarray(np.sin(points[:, :1] * kx + points[:, 1:] * ky + phases) @ amplitudes)

    rms = np.sqrt((compute_displacements(np.vstack(rotor.rings())) ** 2).sum(axis=1).mean())
    return rotor.map_points(lambda p: p + compute_displacements(p) * error * diameter / rms)


def _collect_points(x: Sequence[float], results: Sequence[Result], metric: str) -> Curve:
    return [(k, r.metrics[metric]) for k, r in zip(x, results, strict=True) if r.ok]
