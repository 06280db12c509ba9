"""The stages after the last generation: retraining on the elites, then outline refinement."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from shapeopt.arrays import FloatArray
from shapeopt.geometry.design_rules import DesignRules
from shapeopt.geometry.shape import Shape
from shapeopt.problems.structure.elites import (
    ScoredShape,
    is_distinct,
    sample_offspring,
    select_elites,
)
from shapeopt.problems.structure.shape_optimiser import ShapeOptimiser
from shapeopt.problems.structure.shape_problem import ShapeProblem, build_shape_problems
from shapeopt.protocols import Result
from shapeopt.study.plan import Problem
from shapeopt.study.refinement import RefinementSession
from shapeopt_surrogates.stress import StressEvaluator
from shapeopt_surrogates.stress.meshing import ModelError

OFFSPRING_COUNT = 24
REFINEMENT_SOLVES = 90
MAX_RESERVED_FRACTION = 0.5  # Of a budget of solves.
START_COUNT = 3
MIN_START_DIFFERENCE = 0.25  # See `is_distinct`.
RACE_STEPS, MAIN_STEPS = 8, 20
RACE_MOVE_LIMIT = 0.14
MOVE_LIMITS = (0.14, 0.05, 0.015, 0.008)  # At the start and end of each fidelity's steps.
# A finer level takes as many steps as fit in this number of elements, within these limits.
ELEMENTS_PER_LEVEL, MIN_STEPS, MAX_STEPS = 32_000, 2, 16
MAX_EXTRA_STEPS = 4  # At the last level, until a design is feasible.
# The stress limit is lowered by these fractions. They cover the discretisation error, and the
# change of curvature when the outline is converted to another format.
TARGET_MARGIN, ACCEPTED_MARGIN = 0.035, 0.02


@dataclass(frozen=True, kw_only=True)
class StructureRefiner:
    """The `Refiner` of a structure study.

    Attributes:
        problem: The run's problem.
        rules: The part's design rules.
        retraining_count: The number of rounds of retraining on the elites.
        refines_outline: Whether the outline refinement runs. It needs the `stress` evaluator.
        training_options: The keywords of `train_encoder` for the elites.
        directory: The run's directory.
        seed: The study's random seed.
        solve_budget: The study's limit on solves, or infinity.
    """

    problem: Problem
    rules: DesignRules
    retraining_count: int
    refines_outline: bool
    training_options: Mapping[str, Any]
    directory: Path
    seed: int
    solve_budget: float

    @property
    def identity(self) -> str:
        """The settings that a resumed run must match."""
        return f"{self.retraining_count} retrainings, refine = {self.refines_outline}"

    @property
    def reserved_solves(self) -> int:
        """The solves that the generations leave for these stages."""
        count = self.retraining_count * OFFSPRING_COUNT + self.refines_outline * REFINEMENT_SOLVES
        return int(min(count, MAX_RESERVED_FRACTION * self.solve_budget))

    def refine_designs(self, session: RefinementSession) -> None:
        """Breed from the elites, and refine the outlines of the best layouts."""
        designs = [ScoredShape(shape, result.metrics) for shape, result in session.solved]
        random = np.random.default_rng(self.seed)
        for index in range(self.retraining_count):
            session.report_progress(f"retraining on the elites, round {index + 1}")
            designs += self._evaluate_offspring(session, designs, random)
        evaluator = self.problem.evaluator
        if not (self.refines_outline and isinstance(evaluator, StressEvaluator)):
            self._promote_best(session, designs)
            return
        problems = build_shape_problems(self.problem, evaluator, self.rules, designs)
        for index, shape_problem in enumerate(problems):
            solve_limit = min(session.remaining_solves / (len(problems) - index), REFINEMENT_SOLVES)
            refinement = OutlineRefinement(
                session=session,
                evaluator=evaluator,
                problem=shape_problem,
                fidelities=self.problem.fidelities,
                solve_limit=int(solve_limit),
            )
            count = max(START_COUNT // len(problems), 1)
            refinement.refine_starts(self._select_starts(designs, shape_problem, count))

    def _evaluate_offspring(
        self, session: RefinementSession, designs: list[ScoredShape], random: np.random.Generator
    ) -> list[ScoredShape]:
        reserve = REFINEMENT_SOLVES if self.refines_outline else len(self.problem.fidelities)
        count = int(min(OFFSPRING_COUNT, max(session.remaining_solves - reserve, 0)))
        elites = select_elites(designs, self.problem.objective_spec, self.rules.envelope)
        if len(elites) < 3 or count < OFFSPRING_COUNT // 3:
            return []
        offspring = sample_offspring(
            [elite.shape for elite in elites],
            count,
            envelope=self.rules.envelope,
            training_options=self.training_options,
            directory=self.directory,
            random=random,
        )
        shapes = [self.problem.repair(shape) for shape in offspring]
        results = session.evaluate_shapes(shapes, self.problem.fidelities[0])
        return [ScoredShape(s, r.metrics) for s, r in zip(shapes, results, strict=True) if r.ok]

    def _promote_best(self, session: RefinementSession, designs: list[ScoredShape]) -> None:
        """Solve the best feasible offspring at the last fidelity, where designs are compared."""
        spec = self.problem.objective_spec
        values = [(spec.extract_values(d.metrics), d.shape) for d in designs[len(session.solved) :]]
        feasible = [(spec.compute_scores(v), s) for v, s in values if not spec.compute_violation(v)]
        feasible.sort(key=lambda pair: pair[0], reverse=True)
        count = int(min(START_COUNT, session.remaining_solves))
        session.evaluate_shapes([s for _, s in feasible[:count]], self.problem.fidelities[-1])

    def _select_starts(
        self, designs: list[ScoredShape], problem: ShapeProblem, count: int
    ) -> list[Shape]:
        """Return the best design of each number of holes, then other distinct designs."""
        ranked = sorted(designs, key=lambda design: problem.compute_merit(design.metrics))
        ranked = ranked[: max(len(ranked) // 2, count)]
        best_by_holes = {design.shape.holes: design for design in reversed(ranked)}
        starts = sorted(best_by_holes.values(), key=ranked.index)[:count]
        for design in ranked:
            if len(starts) < count and is_distinct(
                design, starts, self.rules.envelope, MIN_START_DIFFERENCE
            ):
                starts.append(design)
        return [design.shape for design in starts]


@dataclass(kw_only=True)
class OutlineRefinement:
    """Races several starts at the first fidelity, and takes the best through the finer ones.

    Attributes:
        session: Journals the solves.
        evaluator: The study's evaluator.
        problem: What the outline is optimised for.
        fidelities: The study's fidelity levels.
        solve_limit: The number of solves that are left for this refinement.
    """

    session: RefinementSession
    evaluator: StressEvaluator
    problem: ShapeProblem
    fidelities: Sequence[str]
    solve_limit: int
    _element_count: int = field(default=0, init=False)
    _is_accepted: bool = field(default=False, init=False)

    def refine_starts(self, starts: Sequence[Shape]) -> None:
        """Refine `starts`. With few solves left, each stage is shortened in proportion."""
        fraction = min(self.solve_limit / REFINEMENT_SOLVES, 1.0)
        starts = starts[: max(round(fraction * len(starts)), 1)]
        target = self.problem.tighten_stress_limits(TARGET_MARGIN)
        optimisers = [ShapeOptimiser(target, start) for start in starts]
        if not optimisers:
            return
        first, *finer = self.fidelities
        race = [RACE_MOVE_LIMIT] * min(RACE_STEPS, self.solve_limit // 4)
        merits = [self._run_steps(optimiser, first, race) for optimiser in optimisers]
        best = optimisers[int(np.argmin(merits))]
        self._run_steps(best, first, np.geomspace(*MOVE_LIMITS[:2], int(fraction * MAIN_STEPS)))
        finer = finer or [first]
        for index, fidelity in enumerate(finer, 1):
            self._is_accepted = False
            count = np.clip(
                ELEMENTS_PER_LEVEL / (3.5 * self._element_count + 1), MIN_STEPS, MAX_STEPS
            )
            count = min(int(count), self.solve_limit // (len(finer) - index + 2) + 1)
            self._run_steps(
                best, fidelity, np.geomspace(MOVE_LIMITS[index], MOVE_LIMITS[index + 1], count)
            )
        for _ in range(MAX_EXTRA_STEPS):
            if not self._is_accepted:
                self._run_steps(best, self.fidelities[-1], [MOVE_LIMITS[2]])

    def _run_steps(
        self, optimiser: ShapeOptimiser, fidelity: str, move_limits: Sequence[float] | FloatArray
    ) -> float:
        """Solve and advance once for each move limit, and return the best merit."""
        merit = math.inf
        for move_limit in move_limits:
            if min(self.solve_limit, self.session.remaining_solves) < 1:
                break
            self.solve_limit -= 1
            shape, start_time = optimiser.shape, time.process_time()
            try:
                solution = self.evaluator.solve_shape(shape, fidelity)
            except ModelError as error:
                self.session.record_result(shape, fidelity, Result("invalid", message=str(error)))
                optimiser.advance_outline(None, fidelity, move_limit)
                continue
            self._element_count = len(solution.part.elements)
            metrics = solution.compute_metrics()
            result = Result("ok", metrics, cpu_seconds=time.process_time() - start_time)
            metrics = metrics | {"area": shape.area}
            merit = min(merit, self.problem.compute_merit(metrics))
            self._record_result(shape, fidelity, result, metrics)
            self.session.report_progress(
                f"refining the outline at {fidelity}: area {shape.area:.5g}, "
                f"stress_max {metrics['stress_max']:.4g}"
            )
            optimiser.advance_outline(solution, fidelity, move_limit)
        return merit

    def _record_result(
        self, shape: Shape, fidelity: str, result: Result, metrics: Mapping[str, float]
    ) -> None:
        if fidelity == self.fidelities[-1]:
            is_safe = self.problem.tighten_stress_limits(ACCEPTED_MARGIN).is_feasible(metrics)
            self._is_accepted |= is_safe
            if self.problem.is_feasible(metrics) and not is_safe:
                message = "stress_max is within the meshing and export error of its limit"
                result = replace(result, status="invalid", message=message)
        self.session.record_result(shape, fidelity, result)
