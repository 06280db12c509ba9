"""The last stage of a run, in which a problem improves the best designs outside the encoding."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Result
from shapeopt.study.evaluation_cache import EvaluationCache
from shapeopt.study.journal import Journal
from shapeopt.study.plan import Problem
from shapeopt.study.records import Design, HistoryRow, Request, get_metrics


class Refiner(Protocol):
    """Proposes shapes after the last generation. They compete for the best design.

    It runs again whenever the run is resumed or extended. If it is deterministic, the repeated
    evaluations are found in the journal.
    """

    @property
    def identity(self) -> str:
        """A string that changes with its settings, which a resumed run must match."""

    @property
    def reserved_solves(self) -> int:
        """The generations end this many solves short of the budget."""

    def refine_designs(self, session: RefinementSession) -> None:
        """Evaluate improved shapes through `session`."""


class RefinementSession:
    """What a `Refiner` may read and do. Every shape is in the scored coordinates.

    Args:
        problem: The run's problem.
        journal: The run's journal.
        cache: Obtains the results.
        generation: The generation that refined designs are listed under.
        solve_limit: Solves that are left in the budget, or infinity.
        deadline: The `time.monotonic()` at which the budget of hours ends, or infinity.
        show_detail: Shows a line of progress.
    """

    def __init__(
        self,
        *,
        problem: Problem,
        journal: Journal,
        cache: EvaluationCache,
        generation: int,
        solve_limit: float,
        deadline: float,
        show_detail: Callable[[str], None],
    ) -> None:
        self._problem, self._journal, self._cache = problem, journal, cache
        self._generation, self._show_detail = generation, show_detail
        self._solve_limit, self._deadline = solve_limit, deadline
        self._designs: dict[str, Design] = {}

    @cached_property
    def solved(self) -> Sequence[tuple[Shape, Result]]:
        """Each distinct shape that the search solved at the first fidelity, in id order.

        The baseline and infeasible designs are included. The metrics include `area`.
        """
        rows: dict[str, HistoryRow] = {}
        for row in sorted(self._journal.read_history(), key=lambda row: row.design.id):
            request = row.request
            if row.result.ok and request.fidelity_index == 0 and request.stage != "refinement":
                rows.setdefault(row.design.digest, row)
        return [
            (self._journal.get_shape(digest), add_area(row.design, row.result))
            for digest, row in rows.items()
        ]

    @property
    def remaining_solves(self) -> float:
        """Solves left in the budget: infinity if it has no limit, and 0 once its time is over."""
        return 0 if time.monotonic() > self._deadline else max(self._solve_limit, 0)

    def evaluate_shapes(self, shapes: Sequence[Shape], fidelity: str) -> list[Result]:
        """Solve repaired shapes in parallel, or find their results in the journal.

        A shape that violates a geometric constraint is `invalid`, and is not solved. The caller
        keeps within `remaining_solves`.

        Returns:
            One result per shape, without arrays. The metrics of a success include `area`.
        """
        designs = [self._request_shape(shape, fidelity) for shape in shapes]
        for design, shape in zip(designs, shapes, strict=True):
            self._cache.submit_design(design, fidelity, shape)
        return [add_area(d, self._cache.wait_for_result(d, fidelity)) for d in designs]

    def record_result(self, shape: Shape, fidelity: str, result: Result) -> None:
        """Journal a result that the refiner obtained from the run's evaluator in this process."""
        design = self._request_shape(shape, fidelity)
        if not design.geometry_violation and not self._journal.get_result(design.digest, fidelity):
            self._journal.add_result(design.digest, fidelity, result)
        self._journal.commit()

    def report_progress(self, detail: str) -> None:
        """Show one line of progress."""
        self._show_detail(detail)

    def _request_shape(self, shape: Shape, fidelity: str) -> Design:
        journal, index = self._journal, self._problem.fidelities.index(fidelity)
        with journal.open_transaction():
            if (design := self._designs.get(shape.digest)) is None:
                design_id = journal.get_next_design_id()
                design = self._problem.build_design(shape, design_id, self._generation)
                self._designs[design.digest] = design
                journal.add_design(design, shape)
            if not journal.has_request(design.id, index):
                is_cached = journal.is_cached(design.digest, index, fidelity)
                self._solve_limit -= not (is_cached or design.geometry_violation)
                request = Request(design=design.id, fidelity_index=index, stage="refinement")
                journal.add_request(request)
        return design


def add_area(design: Design, result: Result) -> Result:
    """Return `result` with the design's `area` among its metrics, if it is a success."""
    return dataclasses.replace(result, metrics=get_metrics(design, result))
