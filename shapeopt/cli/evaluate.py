"""`shapeopt evaluate`."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from shapeopt.cad.config import ReadConfig
from shapeopt.cli.drawing_options import add_read_options
from shapeopt.cli.model_options import add_study_options, set_option
from shapeopt.cli.options import FILE, force_option, json_option
from shapeopt.cli.output import print_result, show_progress
from shapeopt.cli.text_blocks import format_blocks

log = logging.getLogger(__name__)


@click.command()
@click.argument("shapes", metavar="SHAPE...", nargs=-1, required=True, type=FILE)
@click.option(
    "--study",
    type=FILE,
    help="Score as this study file would: with its layers, units, evaluator and points.",
)
@add_study_options("evaluate")
@set_option
@add_read_options
@force_option
@json_option
def command(
    shapes: tuple[Path, ...],
    study: Path | None,
    assignments: tuple[str, ...],
    reading: ReadConfig,
    force: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Score CAD files. A SHAPE may also be a case from --write-case that has been solved."""
    from shapeopt.planning.evaluation import BatchEvaluation
    from shapeopt.planning.overrides import load_problem
    from shapeopt.problems.scores import group_by_shape

    problem = load_problem(study, options, assignments, command="evaluate")
    batch = BatchEvaluation(
        problem, shapes, reading=reading, follows_study=study is not None, keeps_solver_files=True
    )
    if directory := problem.study.evaluate.write_case:
        with suppress(ValueError):
            directory = directory.relative_to(Path.cwd())
        cases = [str(path) for path in batch.write_cases(directory)]
        lines = [f"Wrote {case}: solve it, then run `shapeopt evaluate {case}`." for case in cases]
        print_result(cases, "\n".join(lines), as_json)
        return 0

    with show_progress("Solving") as report_progress:
        evaluations = batch.solve_shapes(force=force, report_progress=report_progress)
    entries, paragraphs = [], []
    for name, group in group_by_shape(evaluations).items():
        entries += problem.serialise_evaluations(group)
        paragraphs.append(f"{name}\n{format_blocks(problem.format_evaluations(group), indent=2)}")
        for note in group[0].notes:
            log.warning("%s: %s", name, note)
    print_result(entries, "\n\n".join(paragraphs), as_json)
    return 0 if all(evaluation.result.ok for evaluation in evaluations) else 1
