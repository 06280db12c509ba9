"""Migrates the evaluator identity and the source digest that a format-1 journal stores."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shapeopt.evaluators.command import CommandEvaluator, fill_placeholders
from shapeopt.evaluators.fingerprint.builder import compute_fingerprint_parts
from shapeopt.evaluators.fingerprint.changes import DIGEST_PREFIX, UNVERIFIED, Fingerprint
from shapeopt.evaluators.fingerprint.values import format_value
from shapeopt.evaluators.function import FileEvaluator
from shapeopt.evaluators.multipoint import MultipointEvaluator
from shapeopt.protocols import Evaluator

BUILT_IN_NAMES = ("FlowEvaluator", "OpenFoamEvaluator", "SectionEvaluator", "CommandEvaluator")
BUILT_IN_VERSION = "1"
SCRIPT_SUFFIXES = {".py", ".sh", ".m", ".jl", ".r", ".js", ".pl", ".bat", ".cmd", ".ps1"}


def migrate_format_1_fingerprint(evaluator: Evaluator, identity: str, digest: str) -> Fingerprint:
    """Return the fingerprint of a format-1 run, for comparison with that of `evaluator`.

    Args:
        evaluator: The evaluator with which the run would resume.
        identity: The journal's `identity["evaluator"]`: JSON text with a name and options.
        digest: The journal's `fingerprint`: one digest of the user's scripts and template.

    Returns:
        A value for each of the evaluator's parts, which is `UNVERIFIED` where format 1 did not
        record enough to compare it.
    """
    current = compute_fingerprint_parts(evaluator)
    recorded = dict(_parse_identity(json.loads(identity)))
    stored = {}
    for name, value in current.items():
        # An option that format 1 did not have changes nothing while it is unset.
        is_unset = "option " in name and value == "null"
        stored[name] = recorded.get(name, value if is_unset else UNVERIFIED)
        if stored[name] != value and stored[name].startswith(("[", "{", DIGEST_PREFIX)):
            stored[name] = UNVERIFIED  # Format 1 encoded sets, arrays and objects differently.
    stored |= {name: value for name, value in recorded.items() if name not in current}
    sources = _list_sources(evaluator)
    if _hash_sources(evaluator) == digest:
        stored |= {
            f"file {name}": current[f"file {name}"] for name in sources if f"file {name}" in current
        }
    elif isinstance(evaluator, FileEvaluator):
        stored[f"file {evaluator.source.path.name}"] = DIGEST_PREFIX + digest
    return stored


def _parse_identity(identity: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the parts in a format-1 identity: `{name: options}` or `[function, options]`."""
    is_function = isinstance(identity, list)
    name, options = identity if is_function else next(iter(identity.items()))
    if name == "AveragedEvaluator":
        yield f"{prefix}evaluator", f"{len(options['points'])} operating points"
        for number, point in enumerate(options["points"], 1):
            yield from _parse_identity(point, f"{prefix}point {number}: ")
        return
    if not isinstance(name, str):  # A partial or a callable object.
        return
    yield f"{prefix}evaluator", name
    if name in BUILT_IN_NAMES:
        yield f"{prefix}version", BUILT_IN_VERSION
    if ":" in name:
        if not isinstance(options, list):  # A class, stored with its default options too.
            return
        options = options[1]
    for key, value in options.items():
        if key != "study_dir":
            yield f"{prefix}option {key}", format_value(value)


def _list_sources(evaluator: object) -> dict[str, bytes]:
    """Return the files that format 1 hashed, in its order and encoding, by name."""
    if isinstance(evaluator, MultipointEvaluator):
        return _list_sources(evaluator.points[0])
    if isinstance(evaluator, FileEvaluator):
        return {evaluator.source.path.name: evaluator.source.content}
    if not isinstance(evaluator, CommandEvaluator):
        return {}
    sources = {
        name: name.encode(errors="replace") + b"\0" + (content or b"")
        for name, _, content in evaluator.template_entries
    }
    directory = evaluator.study_dir
    paths = [directory / fill_placeholders(w, study_dir=str(directory)) for w in evaluator.command]
    scripts: list[Path] = [paths[0], *(p for p in paths if p.suffix.lower() in SCRIPT_SUFFIXES)]
    return sources | {path.name: path.read_bytes() for path in scripts if path.is_file()}


def _hash_sources(evaluator: object) -> str:
    """Return the digest that format 1 would store for `evaluator`."""
    if isinstance(evaluator, MultipointEvaluator):
        sources = [digest.encode() for p in evaluator.points if (digest := _hash_sources(p))]
    else:
        sources = list(_list_sources(evaluator).values())
    digests = b"".join(hashlib.sha256(source).digest() for source in sources)
    return hashlib.sha256(digests).hexdigest()[:32] if sources else ""
