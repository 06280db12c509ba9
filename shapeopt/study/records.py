"""The records of a run: designs, requests for their evaluation, and progress."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from shapeopt.arrays import FloatArray
from shapeopt.protocols import Result
from shapeopt.search.objectives import ObjectiveSpec

BASELINE_NAME = "baseline"

type Stage = Literal["reference", "search", "external", "final", "refinement"]
"""Why a design is evaluated: as the baseline or a starting design; by the search; for an outside
optimiser; as a finalist; or by the refiner. The last two are repeated when a run is extended."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    """A shape that a run has proposed or was given.

    Attributes:
        id: Its number in the run.
        generation: The generation that proposed it, or -1 for a reference design.
        name: The name of a reference design: the baseline or a starting design. Otherwise empty.
        genome: (dimension,) genes. It is empty for a reference design and for a refined one.
        digest: `Shape.digest` of the repaired shape.
        area: Area of the repaired shape, in its units squared.
        geometry_violation: Sum of the violations of the geometric constraints. A design with a
            positive value is not solved.
        reason: Names the violated geometric constraints.
    """

    id: int
    generation: int
    name: str = ""
    genome: FloatArray = field(repr=False)
    digest: str = field(repr=False)
    area: float
    geometry_violation: float = 0.0
    reason: str = field(default="", repr=False)


@dataclass(frozen=True, kw_only=True)
class Request:
    """A request to evaluate a design at one fidelity.

    Attributes:
        design: The design's id.
        fidelity_index: Index into the problem's fidelities, cheapest first.
        due: The generation in which the search takes the result.
        stage: Why it is evaluated.
    """

    design: int
    fidelity_index: int
    due: int = 0
    stage: Stage = "search"


class HistoryRow(NamedTuple):
    """A request, its design and its result."""

    request: Request
    design: Design
    result: Result

    @property
    def metrics(self) -> dict[str, float]:
        """The evaluator's metrics and the area. A failure has none."""
        return get_metrics(self.design, self.result) if self.result.ok else {}

    def is_feasible(self, objective_spec: ObjectiveSpec) -> bool:
        """Return whether the solve succeeded and every constraint holds at every point."""
        if not (self.result.ok and objective_spec.constraints):
            return self.result.ok
        return not objective_spec.compute_violation(objective_spec.extract_values(self.metrics))


@dataclass(kw_only=True)
class Progress:
    """The counters of a run.

    Attributes:
        generation: Number of generations that have been asked for.
        design_count: The id of the next design.
        solve_count: Number of solves that are charged to the budget.
        idle_generations: Consecutive generations that needed no new solve.
        seconds: Wall time, summed over invocations.
        best: The best feasible value of the first objective, by fidelity.
    """

    generation: int = 0
    design_count: int = 0
    solve_count: int = 0
    idle_generations: int = 0
    seconds: float = 0.0
    best: dict[str, float] = field(default_factory=dict)


def get_metrics(design: Design, result: Result) -> dict[str, float]:
    """Return what objectives and constraints may name: the evaluator's metrics, and `area`."""
    return {"area": design.area, **result.metrics}
