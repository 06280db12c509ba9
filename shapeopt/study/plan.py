"""The plan of a run: a study with every default resolved and every file read."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import JsonValue

from shapeopt.arrays import FloatArray
from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.geometry.repair import Repair
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Encoding, Evaluator, Result, get_point_count
from shapeopt.search.config import SearchConfig
from shapeopt.search.objectives import ObjectiveSpec
from shapeopt.study.records import Design

if TYPE_CHECKING:
    from shapeopt.study.refinement import Refiner


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What makes a design valid and good.

    Attributes:
        name: The name of its `ProblemDefinition`.
        evaluator: Scores the repaired shapes.
        fidelities: The evaluator's fidelities that the run uses, cheapest first.
        objective_spec: Objectives and constraints. Its point count is taken from the evaluator.
        repair: Is applied to every decoded shape.
        geometric_constraints: Are checked before a shape is solved.
        baseline: The shape that the result is compared with, as it is scored.
    """

    name: str
    evaluator: Evaluator
    fidelities: tuple[str, ...]
    objective_spec: ObjectiveSpec
    repair: Repair
    geometric_constraints: GeometricConstraints
    baseline: Shape | None = None

    def __post_init__(self) -> None:
        spec = dataclasses.replace(self.objective_spec, point_count=get_point_count(self.evaluator))
        object.__setattr__(self, "objective_spec", spec)

    def compute_area_violations(self, area: float) -> tuple[float, ...]:
        """Return the signed relative violation of each bound on the area that is set."""
        low, high = self.geometric_constraints.min_area, self.geometric_constraints.max_area
        below = (1 - area / low,) if low else ()
        return below + ((area / high - 1,) if math.isfinite(high) else ())

    def build_design(
        self, shape: Shape, design_id: int, generation: int, genome: FloatArray | None = None
    ) -> Design:
        """Return the record of a repaired shape, checked against the geometric constraints."""
        violations = self.geometric_constraints.compute_violations(shape)
        return Design(
            id=design_id,
            generation=generation,
            genome=np.empty(0) if genome is None else genome,
            digest=shape.digest,
            area=shape.area,
            geometry_violation=sum(violations.values()),
            reason=f"outside the limits on geometry: {', '.join(violations)}" if violations else "",
        )


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The limits of a run, which ends at the first that it reaches. None is no limit.

    Attributes:
        generations: Number of generations.
        solves: Number of distinct evaluations, at any fidelity.
        hours: Wall time, summed over invocations.
        failures_in_a_row: Consecutive failures after which the evaluator is taken to be broken.
    """

    generations: int | None = None
    solves: int | None = None
    hours: float | None = None
    failures_in_a_row: int = 20


@dataclass(frozen=True, kw_only=True)
class Starts:
    """What a search begins with.

    Attributes:
        shapes: Reference designs by name, which are scored unrepaired.
        seed_genomes: Members of the first generation, around which the rest of it is sampled.
        extra_genomes: Further members of the first generation.
        results: Results of earlier runs by (digest, fidelity), which are not charged to the budget.
    """

    shapes: Mapping[str, Shape] = field(default_factory=dict)
    seed_genomes: tuple[FloatArray, ...] = ()
    extra_genomes: tuple[FloatArray, ...] = ()
    results: Mapping[tuple[str, str], Result] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RunMetadata:
    """A description of a run, for `result.json` and the report.

    Attributes:
        problem: The name of the problem.
        design_space: A phrase that describes the encoding.
        family: The family behind the encoding, if there is one.
        study: The study's settings that are not defaults.
        versions: Library versions by distribution name.
        problem_metadata: What the problem needs to build its report sections later.
    """

    problem: str = "custom"
    design_space: str = ""
    family: str | None = None
    study: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    problem_metadata: JsonValue = None


@dataclass(frozen=True, kw_only=True)
class ExportTransform:
    """Maps a scored shape to the coordinates of the user's drawing. The default is the identity.

    Attributes:
        mirrored: Whether the shape is first reflected in the x axis.
        scale: The factor that is applied next. It includes any conversion of units.
        offset: The translation that is applied last, in the exported units.
        units: The exported shape's units, or None to keep the scored shape's.
    """

    mirrored: bool = False
    scale: float = 1.0
    offset: tuple[float, float] = (0.0, 0.0)
    units: str | None = None

    def __call__(self, shape: Shape) -> Shape:
        if self.mirrored:
            shape = shape.mirrored()
        if self.scale != 1:
            shape = shape.scaled(self.scale)
        if any(self.offset):
            shape = shape.translated(*self.offset)
        return dataclasses.replace(shape, units=self.units or shape.units)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Everything that a run needs.

    Attributes:
        problem: The evaluator, objectives and geometry.
        encoding: Maps genomes to shapes.
        search_config: The strategy and its settings.
        budget: When the run ends.
        starts: The starting designs.
        metadata: A description for the outputs.
        export_transform: Is applied to every exported shape.
        arc_tolerance: If given, the best design is also fitted with lines and arcs to within this
            distance, in the scored shape's units, and scored again.
        refiner: Improves the best designs after the last generation.
    """

    problem: Problem
    encoding: Encoding
    search_config: SearchConfig
    budget: Budget
    starts: Starts = field(default_factory=Starts)
    metadata: RunMetadata = field(default_factory=RunMetadata)
    export_transform: ExportTransform = field(default_factory=ExportTransform)
    arc_tolerance: float | None = None
    refiner: Refiner | None = None

    def decode_genomes(self, genomes: FloatArray) -> Sequence[Shape]:
        """Return the repaired shape of each row of (n, dimension) `genomes`."""
        return [self.problem.repair(shape) for shape in self.encoding.decode(genomes)]
