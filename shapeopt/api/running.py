"""The steps that `evolve`, `check` and `open_study` share: planning a run, and its outputs."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from shapeopt.api.report_run import write_run_report
from shapeopt.outputs import JOURNAL_NAME
from shapeopt.planning.assemble import build_plan
from shapeopt.problems import BuildContext, ProblemDefinition
from shapeopt.protocols import ProgressCallback
from shapeopt.study.config import Study
from shapeopt.study.execution import ExecutionConfig
from shapeopt.study.export import write_results
from shapeopt.study.journal import Journal
from shapeopt.study.outcome import Outcome, read_outcome
from shapeopt.study.plan import Plan
from shapeopt.study.run_directory import RunDirectory, lock_run_directory

DEFAULT_RUN_NAME = "run"


def get_run_path(study: Study) -> Path:
    """Return the absolute path of a study's run directory."""
    return study.run.output or Path(DEFAULT_RUN_NAME).absolute()


def get_execution_config(study: Study) -> ExecutionConfig:
    """Return where a study's solves run."""
    return ExecutionConfig(study.run.workers, study.evaluator.timeout, study.run.scheduler)


def list_input_files(definition: ProblemDefinition[Any]) -> list[Path]:
    """Return the paths that a study names, in any key, and the journals of the runs among them."""

    def iter_paths(value: object) -> Iterator[Path]:
        if isinstance(value, BaseModel):
            yield from iter_paths([item for name, item in value if name != "output"])
        elif isinstance(value, Mapping):
            yield from iter_paths(list(value.values()))
        elif isinstance(value, list | tuple):
            for item in value:
                yield from iter_paths(item)
        elif isinstance(value, str | os.PathLike):  # An evaluator's option may be either.
            yield definition.directory / os.fsdecode(value)

    paths = [path for path in iter_paths(definition.study) if os.path.exists(path)]  # noqa: PTH110
    return [path / JOURNAL_NAME if path.is_dir() else path for path in paths]


@contextmanager
def lock_study_directory(definition: ProblemDefinition[Any]) -> Iterator[RunDirectory]:
    """Yield the study's run directory, locked, with the study's inputs protected."""
    with lock_run_directory(get_run_path(definition.study), list_input_files(definition)) as run:
        yield run


def plan_run(
    definition: ProblemDefinition[Any],
    run: RunDirectory,
    report_progress: ProgressCallback,
    *,
    resume: bool,
) -> Plan:
    """Build a study's plan, and any dataset and encoder that it needs.

    Args:
        definition: The problem, bound to its study.
        run: The locked run directory.
        report_progress: Receives the progress of a training.
        resume: Whether a run that is stored in the directory is to be continued.

    Raises:
        InputError: If the study is invalid, or the stored run was made with other shapes.
    """
    resumed = run.read_search_config() if resume else None

    def refuse_new_encoder() -> None:
        if resumed:
            raise run.make_changed_settings_error("other shapes or another encoder")

    context = BuildContext(
        run_directory=run.path, before_building=refuse_new_encoder, report_progress=report_progress
    )
    return build_plan(definition, context, resumed)


def write_run_outputs(
    definition: ProblemDefinition[Any],
    plan: Plan,
    run: RunDirectory,
    journal: Journal,
    *,
    report: bool,
) -> Outcome:
    """Write a run's result files, those of its problem and, if `report` is true, its report."""
    outcome = read_outcome(journal, run.path)
    write_results(outcome, run.outputs)
    definition.write_outputs(outcome, plan, run.outputs)
    if report:
        write_run_report(outcome, journal)
    return outcome


def ignore_progress(fraction: float, detail: str) -> None:
    """Do nothing: the ProgressCallback of a caller who gave none."""
