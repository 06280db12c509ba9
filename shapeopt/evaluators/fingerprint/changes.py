"""Compares two fingerprints, and describes their differences to the user."""

import hashlib
from collections.abc import Mapping

type Fingerprint = dict[str, str]
"""Values by part name, such as `{"option tsr": "0.9", "file deck.inp": "sha256:..."}`."""

UNVERIFIED = "<unverified>"
"""Stored value of a part that an earlier format did not record."""
SOLVER_OUTPUT = "<written by the solver>"
"""Stored value of a file that the solver itself modifies, and that is therefore not an input."""

DIGEST_PREFIX = "sha256:"
DATA_PREFIX = "data "
MAX_LISTED_CHANGES = 10


def hash_bytes(content: bytes) -> str:
    """Return the digest of `content`, as the value of a fingerprint part."""
    return DIGEST_PREFIX + hashlib.sha256(content).hexdigest()[:32]


def add_part(fingerprint: Fingerprint, name: str, value: str) -> None:
    """Add a part. If `name` already has another value, the new part is `<name> (2)`, and so on."""
    unique_name, number = name, 1
    while fingerprint.setdefault(unique_name, value) != value:
        number += 1
        unique_name = f"{name} ({number})"


def describe_changes(stored: Mapping[str, str], current: Mapping[str, str]) -> list[str]:
    """Return one phrase for each part that is known to differ, such as `file a.py was edited`.

    Args:
        stored: The fingerprint of a run. Its unverified parts and solver outputs are skipped.
        current: The fingerprint of the evaluator now.

    Returns:
        The phrases. The list is empty if no part is known to differ.
    """
    if "evaluator" in stored and stored["evaluator"] not in (current["evaluator"], UNVERIFIED):
        return [f"evaluator: {stored['evaluator']} -> {current['evaluator']}"]
    changes = []
    for name in {**stored, **current}:
        old, new = stored.get(name), current.get(name)
        if old in (new, UNVERIFIED, SOLVER_OUTPUT):
            continue
        if old is None or new is None:
            changes.append(f"{name} was {'added' if old is None else 'removed'}")
        elif DIGEST_PREFIX in old + new:
            changes.append(f"{name} {'was edited' if name.startswith('file ') else 'has changed'}")
        else:
            changes.append(f"{name}: {old} -> {new}")
    if len(changes) > MAX_LISTED_CHANGES:
        return [*changes[:MAX_LISTED_CHANGES], f"{len(changes) - MAX_LISTED_CHANGES} more changes"]
    return changes


def mark_solver_outputs(before: Mapping[str, str], after: Mapping[str, str]) -> Fingerprint:
    """Return `before`, with the data files that the solver modified marked as its outputs.

    A path in a command or an option may name an input deck or a log. Only a solve shows which.

    Args:
        before: The fingerprint from before the first solve.
        after: The same evaluator's fingerprint, computed again after that solve.
    """
    outputs = {
        name: SOLVER_OUTPUT
        for name in {**before, **after}
        if before.get(name) != after.get(name)
        and any(
            fingerprint.get(name, "").startswith(DATA_PREFIX) for fingerprint in (before, after)
        )
    }
    return {**before, **outputs}
