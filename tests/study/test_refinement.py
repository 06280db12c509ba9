"""The refinement stage."""

import dataclasses

import pytest
import shapely

from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Result
from shapeopt.study.plan import Budget

OPTIMUM, OVERSIZED = (Shape.of(shapely.box(0, 0, *sides)) for sides in ((6.01, 3), (20, 20)))


@dataclasses.dataclass
class FixedRefiner:
    identity = "fixed"
    reserved_solves = 10
    log: list = dataclasses.field(default_factory=list)

    def refine_designs(self, session):
        before = session.remaining_solves
        results = session.evaluate_shapes([OPTIMUM, OVERSIZED, OPTIMUM], "standard")
        session.record_result(OPTIMUM.scaled(0.5), "standard", Result("ok", {"score": 1.0}))
        self.log.append((before, session.remaining_solves, results, len(session.solved)))


def test_refined_designs_compete_and_are_charged_once(runs):
    refiner = FixedRefiner()
    outcome = runs.run_plan(refiner=refiner, budget=Budget(solves=30))
    before, after, results, solved_count = refiner.log[0]
    assert before == 30 - solved_count >= 10 and after == before - 2
    assert [result.status for result in results] == ["ok", "invalid", "ok"]
    assert results[0].metrics["area"] == OPTIMUM.area
    assert outcome.best.shape.digest == OPTIMUM.scaled(0.5).digest
    assert outcome.best.design.genome.size == 0

    history, call_count = runs.read_history(), len(runs.calls)
    runs.run_plan(refiner=refiner, budget=Budget(solves=30))
    assert (runs.read_history(), len(runs.calls)) == (history, call_count)
    assert refiner.log[1] == refiner.log[0]


def test_extended_run_with_refiner_equals_uninterrupted_run(runs):
    for name, generations in (("run", 2), ("run", 6), ("uninterrupted", 6)):
        runs.run_plan(name, refiner=FixedRefiner(), generations=generations)
    assert runs.read_history() == runs.read_history("uninterrupted")
    with pytest.raises(InputError, match="refiner"):
        runs.run_plan()
