"""A study so small that hundreds of solves take a second: finding the best of some rectangles."""

import csv
import dataclasses
from concurrent.futures import Future
from contextlib import contextmanager

import numpy as np
import pytest
import shapely

from shapeopt.geometry.constraints import GeometricConstraints
from shapeopt.geometry.repair import Repair
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Result
from shapeopt.search.config import SearchConfig
from shapeopt.search.objectives import Objective, ObjectiveSpec
from shapeopt.study.execution import open_cache, run_search
from shapeopt.study.export import write_results
from shapeopt.study.outcome import read_outcome
from shapeopt.study.plan import Budget, Plan, Problem
from shapeopt.study.run_directory import lock_run_directory

BASELINE = Shape.of(shapely.box(0, 0, 2, 2))


class RectangleEncoding:
    """The sides are rounded, so that designs repeat and scores tie."""

    dimension = 2
    identity = "rectangles"
    examples = np.random.default_rng(0).uniform(1, 9, (64, 2))

    def decode(self, genomes):
        return [Shape.of(shapely.box(0, 0, *sides)) for sides in genomes.clip(1, 9).round(1)]


@dataclasses.dataclass(frozen=True)
class NamedEvaluator:
    """Gives a plan its fingerprint. `InlinePool` does the solving."""

    option: float = 0.0
    point_count: int = 1


def score_rectangle(shape, fidelity):
    """The optimum is 6 wide and 3 high."""
    width, height = shape.bounds[2:]
    return Result("ok", {"score": -round(np.hypot(width - 6, height - 3), 1), "width": width})


@dataclasses.dataclass
class InlinePool:
    """An ExecutionConfig and its pool, which solves each job as it is submitted."""

    solver: object
    calls: list
    workers = 1

    @contextmanager
    def open_pool(self, evaluator, run_directory):
        yield self

    def submit(self, job):
        future = Future()
        try:
            future.set_result(self.solver(job.shape, job.fidelity))
            self.calls.append((job.shape.digest, job.fidelity))
        except Exception as error:
            future.set_exception(error)
        return future


class RunHarness:
    """Runs rectangle studies under `directory`, and records each solve in `calls`."""

    score_rectangle = staticmethod(score_rectangle)
    evaluator_class = NamedEvaluator

    def __init__(self, directory):
        self.directory, self.calls = directory, []

    def build_plan(self, generations=8, **settings):
        """Each setting is a field of the plan, its problem or its search configuration."""

        def pop_fields(record_class):
            names = [field.name for field in dataclasses.fields(record_class)]
            return {name: settings.pop(name) for name in names if name in settings}

        spec = {"objectives": (Objective("score"),)} | pop_fields(ObjectiveSpec)
        constraints = {"max_area": 60} | pop_fields(GeometricConstraints)
        problem = {
            "name": "custom",
            "evaluator": NamedEvaluator(),
            "fidelities": ("standard",),
            "objective_spec": ObjectiveSpec(**spec),
            "repair": Repair(),
            "geometric_constraints": GeometricConstraints(**constraints),
            "baseline": BASELINE,
        } | pop_fields(Problem)
        config = {"population": 6, "exploration": 1, "surrogate": False} | pop_fields(SearchConfig)
        defaults = {"encoding": RectangleEncoding(), "budget": Budget(generations=generations)}
        return Plan(
            problem=Problem(**problem), search_config=SearchConfig(**config), **defaults | settings
        )

    def create_pool(self, solver=score_rectangle):
        return InlinePool(solver, self.calls)

    def run_plan(
        self, name="run", solver=score_rectangle, force=False, reevaluate=False, **settings
    ):
        plan, pool = self.build_plan(**settings), self.create_pool(solver)
        with (
            lock_run_directory(self.directory / name) as run,
            run.open_run(plan, pool, force=force, reevaluate=reevaluate) as journal,
        ):
            with open_cache(plan, journal, run.path, pool) as cache:
                run_search(plan, journal, cache, lambda *_: None)
            outcome = read_outcome(journal, run.path)
            write_results(outcome, run.outputs)
        return outcome

    def read_history(self, name="run"):
        with (self.directory / name / "history.csv").open(encoding="utf-8") as file:
            return [{**row, "cpu_seconds": None} for row in csv.DictReader(file)]

    def read_files(self, name="run"):
        paths = (path for path in (self.directory / name).rglob("*") if path.is_file())
        return {
            path.relative_to(self.directory / name).as_posix(): path.read_bytes() for path in paths
        }

    def fail_after(self, call_count, solver, failure):
        """Return a solver that, after `call_count` more solves, raises or returns `failure`."""
        limit = len(self.calls) + call_count

        def solve_shape(shape, fidelity):
            if len(self.calls) < limit:
                return solver(shape, fidelity)
            if isinstance(failure, Exception):
                raise failure
            return failure

        return solve_shape


@pytest.fixture
def runs(tmp_path):
    return RunHarness(tmp_path)
