"""Approximating the best design by lines and arcs, and scoring the approximation."""

import dataclasses

from shapeopt.cad import fit_lines_and_arcs
from shapeopt.study.evaluation_cache import EvaluationCache
from shapeopt.study.journal import Journal
from shapeopt.study.outcome import EvaluatedDesign
from shapeopt.study.plan import Problem


def evaluate_fitted_design(
    best: EvaluatedDesign,
    tolerance: float,
    problem: Problem,
    journal: Journal,
    cache: EvaluationCache,
) -> None:
    """Fit the best design, and solve the fit unrepaired. `Outcome.fitted` reads the result.

    The fit enters neither the history nor the budget.

    Args:
        best: The run's best design.
        tolerance: Maximum deviation from its outline, in the scored shape's units.
        problem: The run's problem.
        journal: The run's journal.
        cache: Obtains the result.

    Raises:
        InputError: If the tolerance is too small for the shape.
    """
    fit = fit_lines_and_arcs(best.scored_shape, tolerance)
    digest = fit.shape.digest
    journal.add_shape(fit.shape, digest)
    journal.remove_failures([(digest, best.fidelity)])
    cache.wait_for_result(dataclasses.replace(best.design, digest=digest), best.fidelity)
    stored = {
        "source": best.design.digest,
        "digest": digest,
        "tolerance": tolerance,
        "line_count": fit.line_count,
        "arc_count": fit.arc_count,
        "deviation": fit.deviation,
        "geometry_violations": list(problem.geometric_constraints.compute_violations(fit.shape)),
    }
    journal.set_metadata("fitted", stored)
