"""`shapeopt evolve`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shapeopt.cli.model_options import add_study_options, set_option
from shapeopt.cli.options import FILE, force_option, json_option
from shapeopt.cli.output import print_result, show_progress
from shapeopt.cli.text_blocks import format_blocks
from shapeopt.errors import InputError
from shapeopt.problems.records import TextTable
from shapeopt.problems.registry import restore_problem

if TYPE_CHECKING:
    from shapeopt.study.dry_run import DryRunResult
    from shapeopt.study.outcome import Outcome


@click.command()
@click.argument("study", required=False, type=FILE)
@add_study_options("evolve")
@set_option
@click.option("--check", "is_dry_run", is_flag=True, help="Solve the baseline once, and stop.")
@click.option(
    "--reevaluate",
    is_flag=True,
    help="Continue a run whose evaluator has changed, by scoring its elites again.",
)
@force_option
@json_option
def command(
    study: Path | None,
    assignments: tuple[str, ...],
    is_dry_run: bool,
    reevaluate: bool,
    force: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Search for the best shape. The same command again resumes or extends the run."""
    from shapeopt.api.evolve import check, evolve

    if is_dry_run:
        dry_run = check(study, set=assignments, **options)
        print_result(dry_run.to_json(), format_blocks(_format_dry_run(dry_run)), as_json)
        return 1 if dry_run.problems else 0
    with show_progress("Evolving") as report_progress:
        outcome = evolve(
            study,
            set=assignments,
            force=force,
            reevaluate=reevaluate,
            progress=report_progress,
            **options,
        )
    document = {"run": str(outcome.folder), **outcome.to_json()}
    print_result(document, format_blocks(_format_summary(outcome)), as_json)
    return 0


def _format_summary(outcome: Outcome) -> list[str | TextTable]:
    from shapeopt.report.summary import format_gain

    best = outcome.best
    assert best
    blocks: list[str | TextTable] = [
        f"{outcome.generations} generations, {len(outcome.solves)} solves, "
        f"{outcome.seconds:.0f} s. Scores at the {best.fidelity} fidelity:",
        *_format_scores(outcome),
    ]
    if outcome.baseline:
        blocks.append(format_gain(outcome))
    if outcome.front:
        blocks.append(f"The Pareto front holds {len(outcome.front)} designs: see front.csv.")
    if fitted := outcome.fitted:
        verdict = "" if fitted.feasible else " It does NOT satisfy the constraints."
        blocks.append(
            f"best-fitted.dxf has {fitted.line_count} lines and {fitted.arc_count} arcs, within "
            f"{fitted.deviation:.3g} {fitted.shape.units} of the best design.{verdict}"
        )
    notes = [best.message, *(warning.message for warning in best.warnings)]
    blocks += [f"Note: {note}" for note in notes if note]
    blocks.append(f"In {outcome.folder}: report.html, best.dxf, best.svg, best.wkt, history.csv.")
    metadata = outcome.metadata
    with suppress(InputError):  # A plug-in's model may reject the study without its files.
        problem = restore_problem(metadata.problem, metadata.study, metadata.family, outcome.folder)
        blocks += problem.format_summary(outcome)
    return blocks


def _format_scores(outcome: Outcome) -> list[str | TextTable]:
    """Format a row for each reported design, then a line for each failed verification."""
    assert outcome.best
    spec = outcome.objective_spec
    names = list(dict.fromkeys(spec.metrics))
    constraints = {constraint.metric: constraint for constraint in spec.constraints}
    objectives = {objective.metric for objective in spec.objectives}
    designs = [("best", outcome.best), ("baseline", outcome.baseline), *outcome.starts.items()]
    scores = [(label, design.metrics) for label, design in designs if design]
    results = [
        (f"{label} in {solver}", result)
        for label, design in designs
        for solver, result in (design.verified.items() if design else ())
    ]
    results += [("best, fitted", outcome.fitted.result)] if outcome.fitted else []
    scores += [(label, result.metrics) for label, result in results if result.ok]

    def get_value(metrics: Mapping[str, float], name: str) -> float | None:
        if name in metrics and name not in objectives:  # A constraint holds at every point.
            return spec.get_worst_value(constraints[name], metrics)
        return metrics.get(name)

    definitions = map(outcome.get_metric, names)
    headings = [f"{m.label} ({m.unit})" if m.unit else m.label for m in definitions]
    columns = dict.fromkeys(headings if len(set(headings)) == len(names) else names, ".4g")
    rows = [(label, *(get_value(metrics, name) for name in names)) for label, metrics in scores]
    failures = [f"{label}: {r.status}: {r.message}" for label, r in results if not r.ok]
    return [TextTable(rows, columns, "design"), *failures]


def _format_dry_run(dry_run: DryRunResult) -> list[str | TextTable]:
    result = dry_run.result
    blocks: list[str | TextTable] = [
        f"Solved {dry_run.subject} at {dry_run.fidelity} in {dry_run.seconds:.3g} s: "
        f"{result.status}",
        result.message,
        *(f"Note: {warning.message}" for warning in result.warnings),
    ]
    if result.metrics:
        blocks.append(TextTable(list(result.metrics.items()), {"value": ".6g"}, "metric"))
    blocks += [
        f"Constraint {name}: {status.value:.6g}, {'met' if status.met else 'NOT met'}"
        for name, status in dry_run.constraints.items()
    ]
    blocks += [f"Geometric constraint {name}: NOT met" for name in dry_run.geometry_violations]
    if dry_run.problems:
        return [*blocks, *(f"Not ready: {problem}." for problem in dry_run.problems)]
    return [
        *blocks,
        f"About {dry_run.solves_in_budget:,} solves fit the budget. At this rate, start-up "
        f"included, {dry_run.workers} workers need {dry_run.hours:.2g} hours for them.",
    ]
