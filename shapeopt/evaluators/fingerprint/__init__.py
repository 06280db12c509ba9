"""Identifies what an evaluator computes, so that scores of different problems never mix."""

from shapeopt.evaluators.fingerprint.builder import compute_fingerprint_parts
from shapeopt.evaluators.fingerprint.changes import (
    UNVERIFIED,
    Fingerprint,
    describe_changes,
    mark_solver_outputs,
)
from shapeopt.evaluators.fingerprint.format_1 import migrate_format_1_fingerprint

__all__ = [
    "UNVERIFIED",
    "Fingerprint",
    "compute_fingerprint_parts",
    "describe_changes",
    "mark_solver_outputs",
    "migrate_format_1_fingerprint",
]
