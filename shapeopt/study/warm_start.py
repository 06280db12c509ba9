"""The best designs of a stored run, from which a new or a re-evaluated run starts."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from shapeopt.arrays import FloatArray
from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Encoding, Result
from shapeopt.search.candidates import Candidate, sort_best_first
from shapeopt.search.objectives import ObjectiveSpec
from shapeopt.study.changes import compare_evaluator
from shapeopt.study.journal import read_journal
from shapeopt.study.outcome import read_outcome
from shapeopt.study.plan import Problem
from shapeopt.study.records import HistoryRow
from shapeopt.study.serialization import REPAIR_KEYS, hash_marks, serialise_fields

MAX_REUSED_DESIGNS = 200  # If their results are reused.
MAX_RESOLVED_DESIGNS = 4  # If they have to be solved again.
MAX_RANKED_DESIGNS = 4000  # Non-dominated sorting is quadratic.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WarmStart:
    """What a new run takes from an earlier one.

    Attributes:
        genomes: The best designs' genomes, best first, if the encoding is the same. Else empty.
        shapes: Otherwise the best designs' scored shapes, which the caller encodes.
        results: Results by (digest, fidelity), if the evaluator is known to be the same.
    """

    genomes: Sequence[FloatArray]
    shapes: Sequence[Shape]
    results: Mapping[tuple[str, str], Result]


def load_warm_start(directory: Path, problem: Problem, encoding: Encoding) -> WarmStart:
    """Read the best designs and the reusable results of the run in `directory`.

    Args:
        directory: The earlier run.
        problem: The new run's problem.
        encoding: The new run's encoding.

    Raises:
        InputError: If the directory holds no run, or one without a feasible design.
    """
    with read_journal(directory) as journal:
        identity, outcome = journal.get_identity(), read_outcome(journal, directory)
        comparison = compare_evaluator(journal, problem.evaluator)
        has_same_marks = identity.get("marked edges") == hash_marks(problem.baseline)
        is_same = has_same_marks and not comparison.changes and not comparison.unverified
        required = set(problem.objective_spec.metrics)
        reusable = [r for r in outcome.history if is_same and required <= set(r.metrics)]
        spec = problem.objective_spec if reusable else outcome.objective_spec
        rows = rank_rows(reusable or outcome.history, spec, fidelity_index=0)
        best = [row for row in rows if row.is_feasible(spec)]
        if not best:
            raise InputError(f"{directory} holds no feasible design to start from")
        keys = ((r.design.digest, outcome.fidelities[r.request.fidelity_index]) for r in reusable)
        results = {key: result for key in keys if (result := journal.get_result(*key, arrays=True))}
        if identity["encoder"] != encoding.identity:
            shapes = [journal.get_shape(row.design.digest) for row in best[:MAX_RESOLVED_DESIGNS]]
            return WarmStart((), shapes, results)
    is_free = reusable and identity["repair"] == serialise_fields(problem.repair, REPAIR_KEYS)
    kept = best[: MAX_REUSED_DESIGNS if is_free else MAX_RESOLVED_DESIGNS]
    log.info("Starting from the best %d designs of %s.", len(kept), directory.name)
    return WarmStart([row.design.genome for row in kept], (), results)


def rank_rows(
    history: Iterable[HistoryRow], spec: ObjectiveSpec, fidelity_index: int
) -> list[HistoryRow]:
    """Return, best first, the successful rows at one fidelity that have a genome."""
    rows = [
        row
        for row in history
        if row.result.ok and row.design.genome.size and row.request.fidelity_index == fidelity_index
    ]
    if len(spec.objectives) > 1:
        rows = rows[-MAX_RANKED_DESIGNS:]
    candidates = []
    for index, row in enumerate(rows):
        values = spec.extract_values(row.metrics)
        scores, penalty = spec.compute_scores(values), spec.compute_violation(values)
        candidates.append(
            Candidate(id=index, point=row.design.genome, scores=scores, penalty=penalty)
        )
    return [rows[candidate.id] for candidate in sort_best_first(candidates)]
