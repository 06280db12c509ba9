"""Plans, runs and formats the solves of `evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from shapeopt.errors import make_unknown_name_error
from shapeopt.problems.base import ProblemDefinition
from shapeopt.problems.records import EvaluationRequest, EvaluationTask, TextTable
from shapeopt.problems.scores import ShapeEvaluation, list_messages
from shapeopt.protocols import Evaluator, ProgressCallback, Result, get_metric_definition
from shapeopt.units import UNSPECIFIED
from shapeopt.workers.batch import Solve, run_solves

DEFAULT_FIDELITY = "standard"


def find_fidelity(evaluator: Evaluator, name: str | None) -> str:
    """Return the evaluator's fidelity level called `name`, in any letter case.

    Args:
        evaluator: Any evaluator.
        name: None selects `standard` if the evaluator has it, and else its finest level.

    Raises:
        InputError: If the evaluator has no such level.
    """
    levels = evaluator.fidelities
    if name is None:
        return DEFAULT_FIDELITY if DEFAULT_FIDELITY in levels else levels[-1]
    for candidate in (name, name.lower()):
        if candidate in levels:
            return candidate
    raise make_unknown_name_error("fidelity", name, levels)


def select_fidelity(
    problem: ProblemDefinition[Any], request: EvaluationRequest, evaluator: Evaluator
) -> str:
    """Return the requested fidelity level; with a study, by default that of its final scores."""
    name = problem.study.evaluate.fidelity
    if name is None and request.study_units:
        return problem.select_fidelities(evaluator)[-1]
    return find_fidelity(evaluator, name)


def plan_single_solve(
    problem: ProblemDefinition[Any], request: EvaluationRequest
) -> EvaluationTask:
    """Plan one solve of a shape with the study's evaluator."""
    evaluator, shape = problem.build_evaluator(), request.shape
    if request.study_units:
        shape = problem.align_drawing(request.name, shape, request.study_units)
    fidelity = select_fidelity(problem, request, evaluator)

    def build_entry(results: Sequence[Result]) -> ShapeEvaluation:
        (result,) = results
        if request.study_units:  # A study adds this metric to those of its evaluator.
            result = replace(result, metrics={"area": shape.area, **result.metrics})
        return ShapeEvaluation(
            name=request.name,
            result=result,
            fidelity=fidelity,
            notes=request.notes,
            shape=shape,
            metric_definitions=[get_metric_definition(evaluator, name) for name in result.metrics],
        )

    return EvaluationTask(solves=[Solve(evaluator, shape, fidelity)], finish=build_entry)


def run_tasks(
    problem: ProblemDefinition[Any],
    tasks: Sequence[EvaluationTask],
    report_progress: ProgressCallback | None = None,
) -> list[ShapeEvaluation]:
    """Run the solves of all tasks concurrently, with the study's workers and timeout.

    Returns:
        One evaluation for each task, in order.
    """
    solves, study = [solve for task in tasks for solve in task.solves], problem.study
    timeout = study.evaluator.timeout
    in_threads = timeout is None and problem.get_evaluator_name() in problem.thread_safe_evaluators
    results = iter(run_solves(solves, in_threads, study.run.workers, timeout, report_progress))
    return [task.finish(list(islice(results, len(task.solves)))) for task in tasks]


def format_metrics(evaluation: ShapeEvaluation) -> list[str | TextTable]:
    """Format one evaluation as a table of metrics with labels and units, then its messages."""
    result = evaluation.result
    if not result.ok:
        return [f"{result.status}: {result.message}"]
    units = evaluation.shape.units if evaluation.shape else UNSPECIFIED
    length_unit = "length" if units == UNSPECIFIED else units
    metrics = [get_metric_definition(evaluation, name) for name in result.metrics]
    rows = [
        (m.name, result.metrics[m.name], m.format_unit(length_unit), m.label * (m.label != m.name))
        for m in metrics
    ]
    columns = {"value": ".6g", "unit": "s", "description": "s"}
    return [TextTable(rows, columns, "metric"), *list_messages(result)]
