"""Reads the shapes of one `evaluate` call, and plans and runs their solves."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from shapeopt.cad import ReadConfig, read_drawing
from shapeopt.errors import InputError
from shapeopt.files import check_image_suffix, write_atomically
from shapeopt.geometry.shape import Shape
from shapeopt.outputs import JOURNAL_NAME, check_output_file
from shapeopt.planning.shape_source import find_shape_source
from shapeopt.problems.base import ProblemDefinition
from shapeopt.problems.evaluation import run_tasks
from shapeopt.problems.records import EvaluationRequest, EvaluationTask
from shapeopt.problems.registry import restore_problem
from shapeopt.problems.scores import ShapeEvaluation
from shapeopt.protocols import ProgressCallback

type Source = Shape | str | os.PathLike[str]

log = logging.getLogger(__name__)


class BatchEvaluation:
    """The shapes of one `evaluate` call. Construction reads and checks them, and solves nothing.

    Args:
        problem: Plans the solves of each shape.
        sources: Shapes, CAD files, or cases that were solved elsewhere. A repeated file is scored
            once.
        reading: Its fields that are not at their default override the study's.
        follows_study: Whether each shape is scored as the problem's study would score it.
        keeps_solver_files: Whether a solver's case is kept by default.

    Raises:
        InputError: If a source cannot be read or evaluated.
    """

    def __init__(
        self,
        problem: ProblemDefinition[Any],
        sources: Sequence[Source],
        *,
        reading: ReadConfig,
        follows_study: bool,
        keeps_solver_files: bool = False,
    ) -> None:
        self._problem, self._follows_study = problem, follows_study
        self._reading = problem.get_read_config().model_copy(
            update=reading.model_dump(exclude_defaults=True)
        )
        self._input_files = [Path(source) for source in sources if not isinstance(source, Shape)]
        self._tasks: dict[str, list[EvaluationTask]] = {}
        for number, source in enumerate(sources, 1):
            if isinstance(source, Shape):
                request = EvaluationRequest(name=f"shape {number}", shape=source)
            elif not isinstance(source, str | os.PathLike):
                raise InputError(f"invalid `shapes` {source!r:.60}: expected a Shape or a path")
            elif case := problem.read_solved_case(Path(source)):
                self._tasks[str(source)] = [_wrap_in_task(case)]
                continue
            else:
                request = self._read_file(source)
            units = _find_study_units(problem, request.shape) if follows_study else None
            request = replace(request, study_units=units, keeps_solver_files=keeps_solver_files)
            self._tasks[request.name] = problem.plan_evaluation(request)

    def solve_shapes(
        self, *, force: bool, report_progress: ProgressCallback | None
    ) -> list[ShapeEvaluation]:
        """Run every solve, then write the files that the problem's options ask for.

        Args:
            force: Whether those files may be replaced. An input never is.
            report_progress: Receives the completed fraction of the solves.
        """
        writers = self._problem.list_evaluation_outputs()
        if picture := self._problem.study.evaluate.picture:
            check_image_suffix(picture)
        for path in writers:
            check_output_file(path, force=force, inputs=self._input_files)
        tasks = [task for group in self._tasks.values() for task in group]
        evaluations = run_tasks(self._problem, tasks, report_progress)
        if any(evaluation.result.ok for evaluation in evaluations):
            for path, write in writers.items():
                with write_atomically(path) as temporary:
                    write(evaluations, temporary)
                log.info("Wrote %s.", path)
        return evaluations

    def write_cases(self, directory: Path) -> list[Path]:
        """Write the solver's case into `directory`, or several cases into its subdirectories.

        Returns:
            The directory of each case.

        Raises:
            InputError: If the evaluator has no `write_case` method.
        """
        cases = [
            (f"{Path(name).stem}-{task.label}".rstrip("-"), solve)
            for name, group in self._tasks.items()
            for task in group
            for solve in task.solves
        ]
        if not cases or not all(hasattr(solve.evaluator, "write_case") for _, solve in cases):
            raise InputError("`write_case` requires a drawing and an evaluator that writes cases")
        if self._problem.study.evaluate.picture:
            raise InputError("`write_case` solves nothing, so there can be no `picture`")
        paths = []
        for number, (name, solve) in enumerate(cases, 1):
            paths.append(directory / f"{number}-{name}" if len(cases) > 1 else directory)
            solver: Any = solve.evaluator
            solver.write_case(solve.shape, solve.fidelity, paths[-1])
        return paths

    def _read_file(self, source: str | os.PathLike[str]) -> EvaluationRequest:
        reading, notes = self._reading, []
        if run := _find_run_reading(Path(source)):
            # An exported design holds the outline and the marked layers, and nothing else.
            reading = ReadConfig(units=reading.units, default_units=run.default_units)
            layers = {layer.casefold() for layer in read_drawing(source, reading).layers}
            marks = self._reading.marks or run.marks
            if missing := [mark for mark in marks if mark.casefold() not in layers]:
                notes.append(f"it lacks the run's layers {', '.join(missing)}: use the DXF file")
            reading = reading.model_copy(
                update={"marks": tuple(mark for mark in marks if mark not in missing)}
            )
        drawing = read_drawing(source, reading)
        is_configured = reading.marks or reading.layers or self._follows_study
        if len(drawing.layers) > 1 and not (
            is_configured or notes or self._problem.owns_evaluator()
        ):
            notes.append(
                f"the layers {', '.join(drawing.layers)} were merged into one outline: name those "
                "that the evaluator needs in `marks`, or give the `study`"
            )
        return EvaluationRequest(
            name=str(source), shape=drawing.shape, notes=(*drawing.warnings, *notes)
        )


def _wrap_in_task(evaluation: ShapeEvaluation) -> EvaluationTask:
    return EvaluationTask(solves=(), finish=lambda _: evaluation)


def _find_run_reading(path: Path) -> ReadConfig | None:
    """Return the marked layers and units of the run that exported `path`; None if no run did."""
    is_front = path.parent.name == "front" and path.stem.startswith("design-")
    if not (is_front or path.stem in ("best", "best-fitted")):
        return None
    directory = path.absolute().parents[1 if is_front else 0]
    if not (directory / JOURNAL_NAME).is_file():
        return None
    from shapeopt.study.journal import read_journal
    from shapeopt.study.outcome import read_outcome

    with suppress(InputError), read_journal(directory) as journal:
        outcome = read_outcome(journal, directory)
        metadata = outcome.metadata
        problem = restore_problem(metadata.problem, metadata.study, metadata.family, directory)
        return ReadConfig.from_keywords(
            marks=problem.get_read_config().marks,
            default_units=outcome.best.shape.units if outcome.best else None,
        )
    return None


def _find_study_units(problem: ProblemDefinition[Any], shape: Shape) -> str:
    """Return the length unit of the study's designs, without building its design space."""
    from shapeopt.planning.families import make_family

    study = problem.study
    source = find_shape_source(study.shapes, study.encoding, problem.directory)
    if source.units:
        return source.units
    if study.shapes.family:
        return make_family(study.shapes.family).units
    return (problem.reference_drawing or shape).units
