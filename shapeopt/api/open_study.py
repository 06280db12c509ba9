"""Opening a study whose search the caller drives."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from shapeopt.api.running import (
    get_execution_config,
    ignore_progress,
    lock_study_directory,
    plan_run,
    write_run_outputs,
)
from shapeopt.planning.overrides import Assignments, StudyLike, load_problem
from shapeopt.problems.base import CUSTOM_PROBLEM, ProblemDefinition
from shapeopt.study.evaluation_cache import EvaluationCache
from shapeopt.study.execution import open_cache
from shapeopt.study.session import ExternalEvaluator, StudySession


@contextmanager
def open_study(
    study: StudyLike = None,
    *,
    force: bool = False,
    reevaluate: bool = False,
    report: bool = True,
    set: Assignments = (),
    **options: Any,
) -> Iterator[StudySession]:
    """Open a run for ask and tell, or for an outside optimiser, in a `with` block.

    The run is journalled and resumable, like one of `evolve`. When the block ends without an
    exception, the result files and the report are written.

    A study needs no evaluator for ask and tell. It then has the fidelities that `fidelities`
    names, or just `standard`, and nothing detects a change to the caller's own scoring.

    Args:
        study: A study file, its tables as a mapping, or None for the default problem.
        force: Replace the run that the directory holds, as for `evolve`.
        reevaluate: Set the stored scores aside; `ask` then returns the elites again.
        report: Whether to write `report.html`.
        set: Values for any study key, as for `evolve`.
        **options: As for `evolve`.

    Yields:
        The session, with `ask`, `tell`, `decode_genomes` and `evaluate_genomes`.

    Raises:
        InputError: As `evolve` does.
    """
    definition = load_problem(study, options, set)
    if external := _select_external(definition):
        definition = load_problem(study, options | {"evaluator": external}, set)
    execution = get_execution_config(definition.study)
    with lock_study_directory(definition) as run:
        run.check_outputs()
        plan = plan_run(definition, run, ignore_progress, resume=not force)
        with run.open_run(plan, execution, force=force, reevaluate=reevaluate) as journal:
            with ExitStack() as workers:

                @functools.cache
                def get_cache() -> EvaluationCache:
                    return workers.enter_context(open_cache(plan, journal, run.path, execution))

                session = StudySession(plan, journal, run.path, None if external else get_cache)
                try:
                    yield session
                finally:
                    outcome = session.close()
            if outcome.history and not journal.is_detached:
                write_run_outputs(definition, plan, run, journal, report=report)


def _select_external(definition: ProblemDefinition[Any]) -> ExternalEvaluator | None:
    """Return a placeholder, unless the study names an evaluator or suits its problem's default."""
    study = definition.study
    if study.evaluator.name is not None or study.evaluator.command is not None:
        return None
    if definition.evaluator_names and definition.get_name() != CUSTOM_PROBLEM:
        definitions = getattr(definition.build_evaluator(), "metric_definitions", ())
        available = {"area", *(metric.name for metric in definitions)}
        available.update(objective.metric for objective in definition.get_default_objectives())
        if available.issuperset([*study.objectives.maximize, *study.objectives.minimize]):
            return None
    return ExternalEvaluator(study.search.fidelities or ExternalEvaluator.fidelities)
