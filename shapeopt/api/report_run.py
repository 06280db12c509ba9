"""Writing a run's report, with the sections that its problem adds."""

import logging
import os
from pathlib import Path

from shapeopt.errors import InputError
from shapeopt.outputs import JOURNAL_NAME
from shapeopt.problems.registry import restore_problem
from shapeopt.report.page import write_report
from shapeopt.study.journal import Journal, read_journal
from shapeopt.study.outcome import Outcome, read_outcome

log = logging.getLogger(__name__)


def report_run(run: str | os.PathLike[str]) -> Path:
    """Write the report of a finished or running search, from its journal alone.

    Args:
        run: The run's directory, or its journal file.

    Returns:
        The path of `report.html` in that directory.

    Raises:
        InputError: If `run` holds no run, or a `report.html` that shapeopt did not write.
    """
    run_directory = Path(run).parent if Path(run).name == JOURNAL_NAME else Path(run)
    with read_journal(run_directory) as journal:
        return write_run_report(read_outcome(journal, run_directory.absolute()), journal)


def write_run_report(outcome: Outcome, journal: Journal) -> Path:
    """Write the report of `outcome`, and return its path.

    If the run's problem is not installed, the report has only the generic sections.
    """
    metadata = outcome.metadata
    try:
        problem = restore_problem(metadata.problem, metadata.study, metadata.family, outcome.folder)
    except InputError as error:
        log.warning("The report lacks the sections of the problem %s: %s", metadata.problem, error)
        return write_report(outcome, journal)
    return write_report(outcome, journal, problem.build_report_sections(outcome, journal))
