"""A run's result in sentences and tables."""

import math
from collections import Counter

from shapeopt.protocols import get_point_values
from shapeopt.report.metrics import (
    format_metric_heading,
    format_number,
)
from shapeopt.report.sections import Table
from shapeopt.search.objectives import Constraint
from shapeopt.study.outcome import EvaluatedDesign, Outcome

MAX_FAILURE_CAUSES = 12


def format_gain(outcome: Outcome) -> str:
    """Compare the best design's first objective with the baseline's, if both exist."""
    if not (outcome.best and outcome.baseline):
        return ""
    objective = outcome.objective_spec.objectives[0]
    best, baseline = (d.metrics[objective.metric] for d in (outcome.best, outcome.baseline))
    label = outcome.get_metric(objective.metric).label
    if label[1:2].islower() and label != objective.metric:
        label = label[0].lower() + label[1:]
    comparison = f"{format_difference(best, baseline)} {label} than the baseline"
    if (best > baseline) == objective.maximize and best != baseline:
        return f"The best design has {comparison}."
    return f"The search did not beat the baseline: its best design has {comparison}."


def format_difference(value: float, reference: float) -> str:
    """Return a text such as `12.0% more`. It is absolute unless both values are positive."""
    is_relative = reference > 0 and value >= 0
    amount = f"{abs(value / reference - 1):.1%}" if is_relative else f"{abs(value - reference):.4g}"
    return f"{amount} {'more' if value > reference else 'less'}"


def format_uncertainty(outcome: Outcome) -> str:
    """Describe the gain's uncertainty, and the gain at other fidelities and in other solvers."""
    best, baseline = outcome.best, outcome.baseline
    if not (best and baseline):
        return ""
    metric, sentences = outcome.objective_spec.metrics[0], []
    if (error := f"{metric}_error") in best.metrics and error in baseline.metrics:
        difference = best.metrics[metric] - baseline.metrics[metric]
        combined = math.hypot(best.metrics[error], baseline.metrics[error])
        sentences.append(
            f"The difference of {difference:.3g} has an uncertainty of {combined:.2g}."
        )
    digests = (best.design.digest, baseline.design.digest)
    scores: dict[str, dict[str, float]] = {}
    for row in outcome.history:
        fidelity = outcome.fidelities[row.request.fidelity_index]
        if row.design.digest in digests and row.result.ok and fidelity != best.fidelity:
            scores.setdefault(f"at {fidelity}", {})[row.design.digest] = row.metrics[metric]
    for design in (best, baseline):
        for solver, result in design.verified.items():
            if metric in result.metrics:
                scores.setdefault(f"in {solver}", {})[design.design.digest] = result.metrics[metric]
    comparisons = [
        f"{format_difference(pair[digests[0]], pair[digests[1]])} {source}"
        for source, pair in scores.items()
        if len(pair) == 2
    ]
    if comparisons:
        sentences.append(f"The same two shapes give {', '.join(comparisons)}.")
    return " ".join(sentences) or "The solver gives no estimate of its error."


def list_regressions(outcome: Outcome) -> list[str]:
    """Return a sentence for each objective and operating point in which the baseline is better."""
    if not (outcome.best and outcome.baseline):
        return []
    sentences = []
    for objective in outcome.objective_spec.objectives:
        best_values = _get_point_values(outcome, outcome.best, objective.metric)
        baseline_values = _get_point_values(outcome, outcome.baseline, objective.metric)
        for number, (best, baseline) in enumerate(
            zip(best_values, baseline_values, strict=True), 1
        ):
            if best < baseline if objective.maximize else best > baseline:
                point = f" at operating point {number}" if len(best_values) > 1 else ""
                sentences.append(
                    f"{format_metric_heading(outcome, objective.metric)}{point}: "
                    f"{format_number(best)} against the baseline's {format_number(baseline)}."
                )
    return sentences


def build_metric_table(outcome: Outcome, best: EvaluatedDesign) -> Table:
    """Return every metric of the best design, the baseline and the starting designs."""
    columns = {"Best": best, "Baseline": outcome.baseline, **outcome.starts}
    designs = {heading: design for heading, design in columns.items() if design}
    rows: list[list[str | float | None]] = [
        [format_metric_heading(outcome, name), *(d.metrics.get(name) for d in designs.values())]
        for name in dict.fromkeys([*outcome.objective_spec.metrics, *best.metrics])
    ]
    for solver, best_result in best.verified.items():
        # A solver that lacks the objective, such as annual energy, is compared on its first metric.
        objective = outcome.objective_spec.metrics[0]
        metric = objective
        if objective not in best_result.metrics:
            metric = next(iter(best_result.metrics), objective)
        results = [design.verified.get(solver) for design in designs.values()]
        cells = [
            result.metrics.get(metric, result.status) if result else None for result in results
        ]
        rows.append([f"{format_metric_heading(outcome, metric)} in {solver}", *cells])
    shapes = [design.shape for design in designs.values()]
    sizes = [
        f"{format_number(x1 - x0)} \N{MULTIPLICATION SIGN} {format_number(y1 - y0)}"
        for x0, y0, x1, y1 in (shape.bounds for shape in shapes)
    ]
    rows.append([f"Size ({shapes[0].units})", *sizes])
    return Table(title="Metrics", header=["", *designs], rows=rows)


def build_constraint_table(outcome: Outcome) -> Table | None:
    """Return each constraint with its worst value and whether it is met, or None without any.

    If no design is feasible, the table shows the one with the smallest violation.
    """
    spec = outcome.objective_spec
    if not spec.constraints:
        return None
    columns = {}
    if outcome.best:
        columns["Best"] = outcome.best.metrics
    elif solved := [row for row in outcome.history if row.result.ok and not row.design.name]:
        nearest = min(
            solved, key=lambda row: spec.compute_violation(spec.extract_values(row.metrics))
        )
        columns[f"Nearest (no. {nearest.design.id})"] = nearest.metrics
    if outcome.baseline:
        columns["Baseline"] = outcome.baseline.metrics
    rows = []
    for constraint in spec.constraints:
        cells = [format_metric_heading(outcome, constraint.metric), _format_bounds(constraint)]
        for metrics in columns.values():
            worst = spec.get_worst_value(constraint, metrics)
            verdict = "not met" if constraint.compute_violation(worst) else "met"
            cells.append(f"{format_number(worst, 3)}: {verdict}")
        rows.append(cells)
    return Table(title="Constraints", header=["", "Limit", *columns], rows=rows)


def build_failure_table(outcome: Outcome) -> Table | None:
    """Return the most frequent causes of failed evaluations, or None if none failed."""
    counts = Counter(
        (row.result.status, row.result.message.partition("\n")[0])
        for row in outcome.history
        if not row.result.ok
    )
    rows = [(*cause, str(count)) for cause, count in counts.most_common(MAX_FAILURE_CAUSES)]
    return Table(header=["Status", "Cause", "Count"], rows=rows) if rows else None


def _format_bounds(constraint: Constraint) -> str:
    bounds = (
        ("\N{GREATER-THAN OR EQUAL TO}", constraint.low),
        ("\N{LESS-THAN OR EQUAL TO}", constraint.high),
    )
    return ", ".join(
        f"{sign}\N{NO-BREAK SPACE}{format_number(bound, 6)}"
        for sign, bound in bounds
        if bound is not None
    )


def _get_point_values(outcome: Outcome, design: EvaluatedDesign, name: str) -> tuple[float, ...]:
    return get_point_values(design.metrics, name, outcome.objective_spec.point_count)
