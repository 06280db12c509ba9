"""Comparing a stored run with a plan: what has changed in the settings and in the evaluator."""

from typing import NamedTuple

from shapeopt.evaluators.fingerprint import (
    UNVERIFIED,
    compute_fingerprint_parts,
    describe_changes,
    migrate_format_1_fingerprint,
)
from shapeopt.protocols import Evaluator
from shapeopt.study.journal import Journal
from shapeopt.study.serialization import GEOMETRIC_CONSTRAINT_KEYS, REPAIR_KEYS, JsonObject

MAX_VALUE_LENGTH = 24  # Longer values, such as digests, are not quoted.
_FIELD_NAMES = {key: name for name, key in (REPAIR_KEYS | GEOMETRIC_CONSTRAINT_KEYS).items()}


class EvaluatorComparison(NamedTuple):
    """How an evaluator differs from that of a stored run.

    Attributes:
        changes: One phrase for each part that is known to differ.
        unverified: The parts, such as input files, that a format-1 journal did not record.
    """

    changes: list[str]
    unverified: list[str]


def compare_evaluator(journal: Journal, evaluator: Evaluator) -> EvaluatorComparison:
    """Compare an evaluator's fingerprint with the one in a started run's journal."""
    current, stored = compute_fingerprint_parts(evaluator), journal.get_metadata("fingerprint")
    if journal.format_version == 1:
        identity = journal.get_metadata("identity")["evaluator"]
        stored = migrate_format_1_fingerprint(evaluator, identity, stored or "")
    unverified = [part for part, value in stored.items() if value == UNVERIFIED]
    return EvaluatorComparison(describe_changes(stored, current), unverified)


def describe_identity_changes(stored: JsonObject, current: JsonObject) -> dict[str, str]:
    """Return a phrase, such as `seed: 0 -> 1`, for each key in which two identities differ."""
    return {
        key: _describe_change(key, stored.get(key), current.get(key))
        for key in stored | current
        if stored.get(key) != current.get(key)
    }


def _describe_change(name: str, old: object, new: object) -> str:
    if isinstance(old, dict) and isinstance(new, dict):
        changes = (
            _describe_change(_FIELD_NAMES.get(key) or key, old.get(key), new.get(key))
            for key in old | new
            if old.get(key) != new.get(key)
        )
        return f"{name}: {', '.join(changes)}"
    if max(len(str(old)), len(str(new))) > MAX_VALUE_LENGTH:
        return name
    return f"{name} {old} -> {new}"
