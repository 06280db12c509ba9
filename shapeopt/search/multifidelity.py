"""Multi-fidelity correction: estimating each design's values at the finest fidelity.

A search exploits the errors of a coarse solver. Elites are therefore solved again at finer
fidelities, the discrepancy between consecutive fidelities is modelled, and selection uses the
corrected values. They are never reported: every reported figure is a solver's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.protocols import Predictor
from shapeopt.search.candidates import Candidate
from shapeopt.search.objectives import ObjectiveSpec

MIN_DISCREPANCY_SAMPLES = 6
GEOMETRY_PENALTY, FAILURE_PENALTY = 1.0, 2.0  # See `Candidate.penalty`.


@dataclass(kw_only=True)
class FidelityRecord:
    """The results of one design at each fidelity.

    Attributes:
        id: The design's number in its run.
        point: (dimension,) position in the search space.
        values: For each fidelity solved so far, cheapest first, the value vector of
            `ObjectiveSpec.extract_values`, or None for a failure.
        geometry_violation: Positive if the shape violates a geometric constraint. Such a shape
            is not solved.
        area_violations: The signed violation of the bounds on the area, if there are any.
    """

    id: int
    point: FloatArray
    values: list[FloatArray | None] = field(default_factory=list)
    geometry_violation: float = 0.0
    area_violations: tuple[float, ...] = ()

    @property
    def successful_values(self) -> list[FloatArray]:
        """The value vector at each fidelity, or an empty list if any fidelity failed."""
        values = [value for value in self.values if value is not None]
        return values if len(values) == len(self.values) else []


def estimate_candidates(
    records: Sequence[FidelityRecord],
    objective_spec: ObjectiveSpec,
    create_predictor: Callable[[], Predictor],
) -> list[Candidate]:
    """Score every record at the finest fidelity that any of them has reached.

    Args:
        records: The designs.
        objective_spec: The objectives and constraints that the value vectors belong to.
        create_predictor: Returns an unfitted model for one metric's discrepancy.

    Returns:
        One candidate per record, in the same order.
    """
    solved = [record for record in records if record.successful_values]
    value_lists = [record.successful_values for record in solved]
    points = np.array([record.point for record in solved])
    values = np.array([by_fidelity[-1] for by_fidelity in value_lists])
    fidelity_counts = np.array([len(by_fidelity) for by_fidelity in value_lists], int)
    for index in range(1, fidelity_counts.max(initial=0)):
        discrepancies = np.array([v[index] - v[index - 1] for v in value_lists if len(v) > index])
        is_coarser = fidelity_counts <= index
        if is_coarser.any():
            values[is_coarser] += _predict_discrepancy(
                points[~is_coarser], discrepancies, points[is_coarser], create_predictor
            )
    estimates = {record.id: row for record, row in zip(solved, values, strict=True)}
    return [_build_candidate(r, estimates.get(r.id), objective_spec) for r in records]


def _predict_discrepancy(
    points: FloatArray,
    discrepancies: FloatArray,
    query_points: FloatArray,
    create_predictor: Callable[[], Predictor],
) -> FloatArray:
    """Return the discrepancy at `query_points`: the mean one wherever no model can be fitted."""
    predicted = np.tile(discrepancies.mean(axis=0), (len(query_points), 1))
    if len(points) < MIN_DISCREPANCY_SAMPLES:
        return predicted
    for metric_index, targets in enumerate(discrepancies.T):
        model = create_predictor()
        try:
            model.fit(points, targets)
        except np.linalg.LinAlgError, ValueError:
            continue
        mean = model.predict(query_points)[0]
        predicted[:, metric_index] = np.where(np.isfinite(mean), mean, predicted[:, metric_index])
    return predicted


def _build_candidate(
    record: FidelityRecord, values: FloatArray | None, objective_spec: ObjectiveSpec
) -> Candidate:
    if values is None:
        violation = record.geometry_violation
        penalty = GEOMETRY_PENALTY + violation / (1 + violation) if violation else FAILURE_PENALTY
        return Candidate(
            id=record.id,
            point=record.point,
            scores=(),
            penalty=penalty,
            constraint_values=record.area_violations,
        )
    violation = objective_spec.compute_violation(values)
    scores = objective_spec.compute_scores(values)
    return Candidate(
        id=record.id,
        point=record.point,
        scores=scores,
        penalty=violation / (1 + violation),
        constraint_values=objective_spec.compute_signed_violations(values) + record.area_violations,
    )
