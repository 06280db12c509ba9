"""Running a study, from its file to its report."""

import logging
from typing import Any

from shapeopt.api.running import (
    get_execution_config,
    get_run_path,
    ignore_progress,
    lock_study_directory,
    plan_run,
    write_run_outputs,
)
from shapeopt.errors import InputError, RunError
from shapeopt.planning.overrides import Assignments, StudyLike, load_problem
from shapeopt.protocols import ProgressCallback
from shapeopt.study.budget import check_budget
from shapeopt.study.dry_run import DryRunResult, check_plan
from shapeopt.study.execution import ExecutionConfig, open_cache, run_search, run_verification
from shapeopt.study.export import write_results
from shapeopt.study.fitting import evaluate_fitted_design
from shapeopt.study.loop import build_search
from shapeopt.study.outcome import Outcome, read_outcome

log = logging.getLogger(__name__)


def evolve(
    study: StudyLike = None,
    *,
    force: bool = False,
    reevaluate: bool = False,
    report: bool = True,
    progress: ProgressCallback | None = None,
    set: Assignments = (),
    **options: Any,
) -> Outcome:
    """Run, resume or extend a search, and write its results into the run's directory.

    Args:
        study: A study file, its tables as a mapping, or None for the default problem.
        force: Replace the run that the directory holds. That run is kept until the new one has a
            successful solve, and an interrupted call resumes with the same arguments.
        reevaluate: Continue a run whose evaluator has changed: its scores are set aside under
            `superseded/`, and its elites are solved again.
        report: Whether to write `report.html`.
        progress: Is called with the completed fraction and a line of detail.
        set: Values for any study key, as `TABLE.KEY=VALUE` strings or by dotted key.
        **options: The options of `shapeopt evolve`. `evaluator`, `encoder`, `strategy`,
            `predictor`, `baseline` and `start` also take objects.

    Returns:
        The run's results.

    Raises:
        InputError: If the study is invalid, if the stored run has other settings or another
            evaluator, or if an output would replace an input or a file that shapeopt did not write.
        RunError: If the evaluator seems broken, or no design satisfies the constraints.
    """
    definition = load_problem(study, options, set)
    execution, report_progress = get_execution_config(definition.study), progress or ignore_progress
    verification = definition.build_verification(get_run_path(definition.study))
    with lock_study_directory(definition) as run:
        run.check_outputs()
        plan = plan_run(definition, run, report_progress, resume=not force)
        check_budget(plan)
        with run.open_run(plan, execution, force=force, reevaluate=reevaluate) as journal:
            with open_cache(plan, journal, run.path, execution) as cache:
                run_search(plan, journal, cache, report_progress)
                if journal.is_detached and not journal.find_cheapest_success():
                    raise RunError(f"no design was solved, so the run in {run.path} is kept")
                journal.replace_file()
                journal.set_metadata("fitted", None)
                best = baseline = None
                if plan.arc_tolerance or verification:
                    outcome = read_outcome(journal, run.path)
                    write_results(outcome, run.outputs)  # The steps below may fail or take hours.
                    best, baseline = outcome.best, outcome.baseline
                if best and plan.arc_tolerance:
                    report_progress(1.0, "fitting lines and arcs")
                    evaluate_fitted_design(best, plan.arc_tolerance, plan.problem, journal, cache)
            if best and verification:
                report_progress(1.0, f"verifying with {', '.join(verification)}")
                designs = [scored.design for scored in (best, baseline) if scored]
                local = ExecutionConfig(execution.workers)
                run_verification(verification, designs, journal, run.path, local)
            report_progress(1.0, "writing the results")
            outcome = write_run_outputs(definition, plan, run, journal, report=report)
    if outcome.best is None:
        raise RunError(
            f"no design met the constraints in {outcome.generations} generations: "
            f"{run.path / ('report.html' if report else 'history.csv')} shows why"
        )
    return outcome


def check(study: StudyLike = None, *, set: Assignments = (), **options: Any) -> DryRunResult:
    """Solve a study's baseline once, to see that everything works and what it costs.

    A run that the directory holds is left as it is.

    Args:
        study: A study file, its tables as a mapping, or None for the default problem.
        set: Values for any study key, as for `evolve`.
        **options: As for `evolve`.

    Returns:
        The solve's result, the constraints' status and an estimate of the run's duration.

    Raises:
        InputError: If the study is invalid.
    """
    definition = load_problem(study, options, set)
    definition.build_verification(get_run_path(definition.study))
    with lock_study_directory(definition) as run:
        try:
            run.check_outputs()
        except InputError as error:
            log.warning("The run itself would be refused: %s", error)
        plan = plan_run(definition, run, ignore_progress, resume=False)
        check_budget(plan)
        build_search(plan)
        return check_plan(plan, run.path, get_execution_config(definition.study))
