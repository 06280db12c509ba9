"""Distinguishing a broken evaluator from a sequence of bad designs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from shapeopt.errors import RunError
from shapeopt.protocols import Result

MAX_INITIAL_FAILURES = 8
RECHECK_FAILURE_COUNT = 3  # After this many, a design that has been solved is solved again.


class SolverError(RunError):
    """So many solves failed that the cause is probably the evaluator, not the designs."""


@dataclass
class ConsecutiveFailureCounter:
    """Counts consecutive failures, in the order in which the designs were requested."""

    count: int = 0
    has_success: bool = False

    def record_result(self, result: Result, limit: int) -> None:
        """Count a result. After a success, an `invalid` one is the design's fault, and is ignored.

        Raises:
            SolverError: If `limit` consecutive solves, or all of the first few, have failed.
        """
        if result.ok:
            self.count, self.has_success = 0, True
        elif result.status != "invalid" or not self.has_success:
            self.count += 1
        if not self.has_success and self.count >= min(limit, MAX_INITIAL_FAILURES):
            raise make_solver_error(f"the first {self.count} designs all failed", result)
        if self.count >= limit:
            cause = f"{self.count} designs in a row failed (budget.failures_in_a_row)"
            raise make_solver_error(cause, result)

    def serialise_state(self) -> dict[str, Any]:
        """Return the journal's form of the counter."""
        return {"length": self.count, "any_success": self.has_success}

    @classmethod
    def restore_state(cls, state: Mapping[str, Any]) -> Self:
        """Return the counter that `serialise_state` stored."""
        return cls(state["length"], state["any_success"])


def make_solver_error(cause: str, result: Result) -> SolverError:
    """Return the error that stops a run, with the last failed `result` and how to resume."""
    return SolverError(
        f"{cause}, so the run has stopped. Once the cause is fixed, the same command resumes it "
        "and retries them; add `reevaluate=True` if the fix edits the evaluator."
        f"\nThe last status was {result.status}: {result.message}"
    )
