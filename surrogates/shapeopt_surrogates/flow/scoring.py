"""Runs a rotor to statistical convergence, and reports its metrics and warnings."""

import math
import time
from dataclasses import replace
from functools import cache

import numpy as np
import shapely

from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Result, ResultWarning, Status
from shapeopt_surrogates.flow.convergence import estimate_mean
from shapeopt_surrogates.flow.darrieus import DARRIEUS_MESSAGE, find_darrieus_blades
from shapeopt_surrogates.flow.fidelities import LEVELS
from shapeopt_surrogates.flow.limits import (
    MAX_OUTLINE_LENGTH,
    VALIDATED_REYNOLDS,
    VALIDATED_THICKNESS,
)
from shapeopt_surrogates.flow.limits import VALIDATED_TSR as VALIDATED_TSR
from shapeopt_surrogates.flow.meshing import MeshError, mesh_body
from shapeopt_surrogates.flow.meshing.wall import compute_min_gap
from shapeopt_surrogates.flow.resolution import Resolution
from shapeopt_surrogates.flow.rotor import Body, DivergenceError, RotorRun
from shapeopt_surrogates.flow.solver import Simulation


@cache
def load_kernels() -> None:
    """Compile the kernels or load them from the cache, so that no solve's time includes it."""
    mesh = mesh_body(
        shapely.Point(0, 0).buffer(0.5), replace(LEVELS["draft"].refined(0.5), domain=2.0)
    )
    Simulation(mesh, reynolds=1e5, angular_velocity=1.0).advance_time(5, 0.01)


def solve_rotor(
    shape: Shape, tsr: float, reynolds: float, resolution: Resolution
) -> tuple[Result, RotorRun | None]:
    """Solve the flow around a rotor, with one retry on another mesh at half the time step.

    Args:
        shape: The rotor, which rotates counter-clockwise about the origin.
        tsr: Tip-speed ratio; zero for a parked rotor.
        reynolds: U D / nu.
        resolution: The discretisation.

    Returns:
        The result, and the run that produced it, or None after a failure.
    """
    load_kernels()
    start_time = time.thread_time()
    # Where blades touch, a rigid motion can make a valid outline self-intersect by rounding error.
    input_area, shape = shape.area, shape.replace_polygons(shapely.make_valid(shape.polygons))
    if shape.is_empty or not math.isclose(shape.area, input_area, rel_tol=1e-6):
        return Result("invalid", message="the shape is empty, or its outline self-intersects"), None
    if tsr and find_darrieus_blades(shape):
        return Result("invalid", message=DARRIEUS_MESSAGE), None
    body = Body.of(shape)
    if (length := body.outline.length) > MAX_OUTLINE_LENGTH:
        message = f"the outline is {length:.0f} D long; the maximum is {MAX_OUTLINE_LENGTH} D"
        return Result("invalid", message=message), None
    for attempt in (resolution, replace(resolution.refined(1.15), steps=2 * resolution.steps)):
        status: Status
        try:
            run = RotorRun(body, tsr=tsr, reynolds=reynolds, resolution=attempt)
            while len(run.windows) < attempt.max_windows and not run.is_converged:
                run.add_window()
        except MeshError as error:
            status, message = "invalid", f"cannot mesh the rotor: {error}"
        except DivergenceError:
            status, message = "diverged", "the flow solver diverged, also at half the time step"
        else:
            return replace(summarise_run(run), cpu_seconds=time.thread_time() - start_time), run
    return Result(status, message=message, cpu_seconds=time.thread_time() - start_time), None


def summarise_run(run: RotorRun) -> Result:
    """Return the metrics, the phase-averaged loads and the warnings of a run so far."""
    ct, tsr, windows = estimate_mean(run.window_cts), run.tsr, np.array(run.windows)
    force, torque = np.tensordot(ct.weights, windows, 1).T
    metrics = {
        "cp": tsr * ct.mean,
        "ct": ct.mean,
        "tsr": tsr,
        "cp_error": tsr * ct.error,
        "ct_error": ct.error,
        "cd": force.real.mean(),
        "cl": force.imag.mean(),
        "force_max": np.abs(windows[ct.weights > 0, :, 0]).max(),
        "reynolds": run.reynolds,
        "cells": len(run.simulation.mesh.centres),
    }
    arrays = {}
    if tsr:
        phases = 2 * np.pi * np.arange(1, run.steps_per_period + 1) / run.steps_per_period
        azimuth = np.degrees(phases - run.body.drawing_angle) % 360
        order = np.argsort(azimuth)
        curves = {"angle": azimuth, "ct": torque.real, "cd": force.real, "cl": force.imag}
        arrays = {name: values[order] for name, values in curves.items()}
        metrics |= {"ct_min": torque.real.min(), "ct_max": torque.real.max()}
        metrics |= {"ripple": np.ptp(torque.real), "revolutions": run.revolutions}
    warnings = _list_warnings(run)
    if not run.is_converged:
        message = f"the flow is aperiodic: Ct is a mean with a standard error of {ct.error:.2g}"
        warnings.append(ResultWarning("not_converged", message))
    return Result("ok", metrics, arrays, warnings=tuple(warnings))


def _list_warnings(run: RotorRun) -> list[ResultWarning]:
    tsr, outline, wall = run.tsr, run.body.outline, run.simulation.mesh.wall
    messages = []
    if tsr and not VALIDATED_TSR[0] <= tsr <= VALIDATED_TSR[1]:
        bias = ", where 2D URANS overpredicts Cp" if tsr > VALIDATED_TSR[1] else ""
        messages.append("TSR outside the validated {:g} to {:g}".format(*VALIDATED_TSR) + bias)
    if not VALIDATED_REYNOLDS[0] <= run.reynolds <= VALIDATED_REYNOLDS[1]:
        messages.append(
            "Reynolds number outside the validated {:,.0f} to {:,.0f}".format(*VALIDATED_REYNOLDS)
        )
    thickness = 2 * outline.area / outline.length
    if not 0.95 * VALIDATED_THICKNESS[0] <= thickness <= VALIDATED_THICKNESS[1]:
        messages.append(
            "mean thickness outside the validated {:g} to {:g} D".format(*VALIDATED_THICKNESS)
        )
    warnings = [ResultWarning("outside_validated_range", message) for message in messages]
    if tsr == 0:
        warnings.append(ResultWarning("static_torque_bias", "2D URANS overpredicts static torque"))
    is_merged = wall.outline_count < shapely.get_num_geometries(outline)
    if is_merged or wall.length < 0.93 * outline.length:
        gap = compute_min_gap(wall.distance)
        message = f"gaps and grooves narrower than {gap:.2g} D were solved as closed"
        warnings.append(ResultWarning("gaps_sealed", message))
    return warnings
