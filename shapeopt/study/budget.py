"""Deciding whether a run's budget allows another generation."""

import math

from shapeopt.errors import InputError
from shapeopt.search.search import DESIGNS_PER_PROMOTION
from shapeopt.study.plan import Plan, Problem
from shapeopt.study.records import Progress

FINALIST_COUNT = 3  # At the finest fidelity, for one objective. It doubles at each coarser one.
MAX_IDLE_GENERATIONS = 100
REFINEMENT_TIME_FRACTION = 0.25  # Of `budget.hours`, if the plan has a refiner.


def count_finalists(problem: Problem) -> dict[int, int]:
    """Return, by fidelity index, how many elites are promoted after the last generation."""
    finest, objective_count = len(problem.fidelities) - 1, len(problem.objective_spec.objectives)
    return {
        index: FINALIST_COUNT * objective_count**2 * 2 ** (finest - index)
        for index in range(1, finest + 1)
    }


def count_reserved_solves(plan: Plan) -> int:
    """Return the maximum cost, in solves, of one more generation and the final stages."""
    population, finer_count = plan.search_config.population, len(plan.problem.fidelities) - 1
    promotion_count = finer_count * math.ceil(population / DESIGNS_PER_PROMOTION)
    refinement_count = plan.refiner.reserved_solves if plan.refiner else 0
    finalist_count = sum(count_finalists(plan.problem).values())
    return population + promotion_count + finalist_count + refinement_count


def check_budget(plan: Plan) -> None:
    """Raise InputError if the budget of solves does not cover one generation."""
    baseline_count = len(plan.problem.fidelities) if plan.problem.baseline else 0
    minimum = baseline_count + len(plan.starts.shapes) + count_reserved_solves(plan)
    if plan.budget.solves is not None and plan.budget.solves < minimum:
        raise InputError(
            f"a budget of {plan.budget.solves} solves is too small: one generation needs {minimum}"
        )


def is_budget_spent(plan: Plan, progress: Progress, elapsed_seconds: float, lag: int) -> bool:
    """Return whether another generation would exceed the budget.

    Args:
        plan: The run's plan.
        progress: Its counters.
        elapsed_seconds: Its wall time so far.
        lag: The strategy's lag, in generations.
    """
    budget, generation = plan.budget, progress.generation
    if budget.generations is not None and generation >= budget.generations:
        return True
    if budget.solves and progress.solve_count + count_reserved_solves(plan) > budget.solves:
        return True
    if budget.generations is None and progress.idle_generations >= MAX_IDLE_GENERATIONS:
        return True
    completed_count = generation - 1 - lag
    if budget.hours is None or completed_count < 1:
        return False
    # The pending generations and the next one are extrapolated from the completed ones.
    expected_seconds = elapsed_seconds * (generation + 1) / completed_count
    fraction = 1 - REFINEMENT_TIME_FRACTION if plan.refiner else 1
    return expected_seconds > 3600 * budget.hours * fraction


def compute_spent_fraction(plan: Plan, progress: Progress) -> float:
    """Return the fraction, from 0 to 1, of the limit that is nearest to being reached."""
    budget = plan.budget
    fractions = (
        progress.generation / (budget.generations or math.inf),
        progress.solve_count / (budget.solves or math.inf),
        progress.seconds / 3600 / (budget.hours or math.inf),
    )
    return min(max(fractions), 1.0)
