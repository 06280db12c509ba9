"""Comparing searches at equal cost: their convergence curves, summary table and figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.outputs import MANIFEST_NAME, OutputDirectory
from shapeopt.protocols import Metric
from shapeopt.study.outcome import Outcome

TABLE_NAME, FIGURE_NAME = "search.csv", "search.png"
TABLE_HEADER = b"search,final,worst,best,cpu_seconds,valid_share,first_needs"
COST_SAMPLE_COUNT = 200


@dataclass(frozen=True)
class Trace:
    """The convergence curve of one run.

    Attributes:
        cost: (n,) cumulative CPU seconds of the solver.
        best: (n,) best feasible score at the finest fidelity so far. Scores are signed so that
            higher is better, and are minus infinity until there is one.
        valid_fraction: Fraction of the proposed designs that were solved successfully.
    """

    cost: FloatArray
    best: FloatArray
    valid_fraction: float

    @classmethod
    def read_outcome(cls, outcome: Outcome) -> Self:
        """Return the curve of a run's first objective."""
        spec, finest = outcome.objective_spec, len(outcome.fidelities) - 1
        proposed = [row for row in outcome.history if not row.design.name]
        distinct = {(r.design.digest, r.request.fidelity_index): r for r in proposed}.values()
        scores = [
            spec.compute_scores(spec.extract_values(row.metrics))[0]
            if row.request.fidelity_index == finest and row.is_feasible(spec)
            else -np.inf
            for row in distinct
        ]
        return cls(
            np.cumsum([row.result.cpu_seconds for row in distinct]),
            np.maximum.accumulate(scores),
            float(np.mean([row.result.ok for row in proposed if row.request.fidelity_index == 0])),
        )

    def sample_best(self, costs: FloatArray) -> FloatArray:
        """Return the best score that had been reached at each of (m,) `costs`."""
        return np.append(-np.inf, self.best)[np.searchsorted(self.cost, costs, side="right")]


@dataclass(frozen=True, kw_only=True)
class BenchmarkSummary:
    """One search's results over the seeds. A value that was never reached is None.

    Attributes:
        search: The search's name.
        final: Median final value of the objective.
        worst: Worst final value.
        best: Best final value.
        cpu_seconds: Median CPU time of the solver.
        valid_fraction: Median fraction of the proposed designs that were solved successfully.
        relative_cost: The cost at which the first search's median reaches `final`, divided by the
            cost at which this search's does.
    """

    search: str
    final: float | None
    worst: float | None
    best: float | None
    cpu_seconds: float
    valid_fraction: float
    relative_cost: float | None

    def to_json(self) -> dict[str, str | float | None]:
        """Return its row of `search.csv` and of `compare search --json`."""
        return {
            "search": self.search,
            "final": self.final,
            "worst": self.worst,
            "best": self.best,
            "cpu_seconds": self.cpu_seconds,
            "valid_share": self.valid_fraction,
            "first_needs": self.relative_cost,
        }


def summarise_traces(traces: Mapping[str, Sequence[Trace]], sign: float) -> list[BenchmarkSummary]:
    """Summarise each search over its seeds.

    Args:
        traces: One curve per seed, by search. The first search is the reference for the costs.
        sign: 1 if the objective is maximised, and -1 if it is minimised.
    """
    costs = _sample_costs(traces)
    medians = {name: _compute_quantile(runs, costs, 0.5) for name, runs in traces.items()}
    reference = next(iter(medians.values()))

    def to_value(score: float) -> float | None:
        return float(sign * score) if np.isfinite(score) else None

    summaries = []
    for name, runs in traces.items():
        final, final_scores = medians[name][-1], [run.best[-1] for run in runs]
        relative_cost = None
        if np.isfinite(final) and reference[-1] >= final:
            reference_cost = costs[np.argmax(reference >= final)]
            relative_cost = float(reference_cost / costs[np.argmax(medians[name] >= final)])
        summaries.append(
            BenchmarkSummary(
                search=name,
                final=to_value(final),
                worst=to_value(min(final_scores)),
                best=to_value(max(final_scores)),
                cpu_seconds=float(np.median([run.cost[-1] for run in runs])),
                valid_fraction=float(np.median([run.valid_fraction for run in runs])),
                relative_cost=relative_cost,
            )
        )
    return summaries


def check_comparison_outputs(outputs: OutputDirectory) -> None:
    """Raise InputError if the table or the figure would replace a file that is not shapeopt's.

    A comparison that was written without a manifest is recognised by its table's header.
    """
    table = outputs.path / TABLE_NAME
    if table.is_file() and not (outputs.path / MANIFEST_NAME).exists():
        with table.open("rb") as file:
            if file.read(len(TABLE_HEADER)) == TABLE_HEADER:
                outputs.adopt_files([TABLE_NAME, FIGURE_NAME])
    outputs.check_writable([TABLE_NAME, FIGURE_NAME])


def write_comparison(
    traces: Mapping[str, Sequence[Trace]], sign: float, metric: Metric, outputs: OutputDirectory
) -> None:
    """Write the summary table, and a figure of each search's median and range over the seeds.

    Args:
        traces: One curve per seed, by search.
        sign: 1 if the objective is maximised, and -1 if it is minimised.
        metric: The objective.
        outputs: Where to write.
    """
    from matplotlib.figure import Figure

    outputs.write_table(TABLE_NAME, [row.to_json() for row in summarise_traces(traces, sign)])
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes, costs = figure.subplots(), _sample_costs(traces)
    for name, runs in traces.items():
        low, median, high = (sign * _compute_quantile(runs, costs, q) for q in (0, 0.5, 1))
        (line,) = axes.plot(costs, median, label=name)
        axes.fill_between(costs, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
    unit = f" ({metric.unit})" if metric.unit else ""
    axes.set_xlabel("Solver CPU time (s)")
    axes.set_ylabel(f"{metric.label}{unit}, best at the finest fidelity", parse_math=False)
    figure.legend(loc="outside right upper", frameon=False)
    with outputs.write_file(FIGURE_NAME) as path:
        figure.savefig(path, dpi=150)


def _sample_costs(traces: Mapping[str, Sequence[Trace]]) -> FloatArray:
    max_cost = max(run.cost[-1] for runs in traces.values() for run in runs)
    return np.linspace(0, max_cost or 1.0, COST_SAMPLE_COUNT + 1)[1:]


def _compute_quantile(runs: Sequence[Trace], costs: FloatArray, quantile: float) -> FloatArray:
    curves = [run.sample_best(costs) for run in runs]
    return np.asarray(np.quantile(curves, quantile, axis=0, method="lower"))
