"""A dry run: one solve that checks a study before it is left to run."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shapeopt.protocols import Result
from shapeopt.study.execution import ExecutionConfig
from shapeopt.study.plan import Plan
from shapeopt.study.serialization import JsonObject, serialise_warnings
from shapeopt.workers.job import Job


class ConstraintStatus(NamedTuple):
    """A constrained metric's value at the worst operating point, and whether it is in bounds."""

    value: float
    met: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class DryRunResult:
    """The result of `check`.

    Attributes:
        subject: Describes the shape that was solved.
        fidelity: The fidelity at which it was solved.
        result: The evaluator's result, whose message ends with the solver's log.
        seconds: Wall time of the solve, the worker's start included.
        constraints: The status of each constraint, by its text.
        geometry_violations: Names of the geometric constraints that the shape violates.
        workers: Number of parallel solves.
        solves_in_budget: Number of solves that the budget allows.
        problems: What would stop the run. It is empty if the study is ready.
    """

    subject: str
    fidelity: str
    result: Result
    seconds: float
    constraints: Mapping[str, ConstraintStatus]
    geometry_violations: list[str]
    workers: int
    solves_in_budget: int
    problems: list[str]

    def __repr__(self) -> str:
        verdict = "; ".join(self.problems) or "ready"
        return f"<DryRunResult {self.result.status} in {self.seconds:.3g} s: {verdict}>"

    @property
    def hours(self) -> float:
        """Wall time of the whole budget, if every solve took as long as this one."""
        return self.solves_in_budget * self.seconds / self.workers / 3600

    def to_json(self) -> JsonObject:
        """Return the document of `evolve --check --json`."""
        return {
            "status": self.result.status,
            "metrics": dict(self.result.metrics),
            "log": self.result.message,
            "warnings": serialise_warnings(self.result.warnings),
            "subject": self.subject,
            "fidelity": self.fidelity,
            "seconds": self.seconds,
            "constraints": {
                text: {"value": status.value, "met": status.met}
                for text, status in self.constraints.items()
            },
            "misfits": self.geometry_violations,
            "workers": self.workers,
            "solves_in_budget": self.solves_in_budget,
            "problems": self.problems,
        }


def check_plan(plan: Plan, directory: Path, execution: ExecutionConfig) -> DryRunResult:
    """Solve the baseline, or else one example, at the cheapest fidelity.

    Args:
        plan: The study's plan.
        directory: The run's directory, in whose `attempts` the solve's files are kept.
        execution: Where the solve runs.
    """
    problem, budget, spec = plan.problem, plan.budget, plan.problem.objective_spec
    shape = problem.baseline or plan.decode_genomes(plan.encoding.examples[:1])[0]
    with execution.open_pool(problem.evaluator, directory) as pool:
        start_time = time.monotonic()
        result = pool.submit(
            Job("check", shape, problem.fidelities[0], keep_directory=True)
        ).result()
        seconds, worker_count = time.monotonic() - start_time, max(pool.workers, 1)
    metrics = {"area": shape.area, **result.metrics}
    missing = [name for name in spec.metrics if name not in metrics]
    problems = [f"the evaluator gave no metric {name!r}" for name in missing]
    constraints = {}
    for constraint in spec.constraints:
        if constraint.metric in metrics:
            value = spec.get_worst_value(constraint, metrics)
            is_met = not constraint.compute_violation(value)
            constraints[str(constraint)] = ConstraintStatus(value, is_met)
    solve_count = min(
        (budget.generations or math.inf) * plan.search_config.population,
        budget.solves or math.inf,
        (budget.hours or math.inf) * 3600 * worker_count / seconds,
    )
    example = "a decoded design (the study names no baseline)"
    return DryRunResult(
        subject="the baseline" if problem.baseline else example,
        fidelity=problem.fidelities[0],
        result=result,
        seconds=seconds,
        constraints=constraints,
        geometry_violations=list(problem.geometric_constraints.compute_violations(shape)),
        workers=worker_count,
        solves_in_budget=int(solve_count),
        problems=problems if result.ok else [f"the solve ended as {result.status}"],
    )
