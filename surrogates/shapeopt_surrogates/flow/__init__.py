"""A fast URANS solver for rotors. docs/flow-solver.md describes the method."""

from shapeopt_surrogates.flow.evaluator import FlowEvaluator
from shapeopt_surrogates.flow.fidelities import (
    DIRECTION_TRIAL,
    LEVELS,
    SHORT_DRAFT,
    build_refinements,
)
from shapeopt_surrogates.flow.fields import FlowField, compute_vorticity_frames, vorticity_field
from shapeopt_surrogates.flow.limits import REYNOLDS_LIMITS, TSR_LIMITS, VALIDATED_TSR
from shapeopt_surrogates.flow.resolution import Resolution

__all__ = [
    "DIRECTION_TRIAL",
    "LEVELS",
    "REYNOLDS_LIMITS",
    "SHORT_DRAFT",
    "TSR_LIMITS",
    "VALIDATED_TSR",
    "FlowEvaluator",
    "FlowField",
    "Resolution",
    "build_refinements",
    "compute_vorticity_frames",
    "vorticity_field",
]
