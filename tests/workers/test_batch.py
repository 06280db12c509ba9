import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import shapely

from shapeopt.errors import InputError
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import Result
from shapeopt.workers.batch import Solve, run_solves

SQUARE = Shape.of(shapely.box(0, 0, 1, 1))


@dataclass(frozen=True)
class BarrierEvaluator:
    """Returns only once two solves have started, so it times out if they run serially."""

    directory: Path
    tsr: float
    fidelities = ("standard",)

    def evaluate(self, shape, fidelity):
        (self.directory / str(self.tsr)).touch()
        while len(list(self.directory.iterdir())) < 2:
            time.sleep(0.02)
        return Result("ok", {"tsr": self.tsr, "area": shape.area})


def test_solves_of_different_evaluators_run_concurrently(tmp_path):
    cases = [(0.8, 1), (0.9, 1), (0.8, 4)]
    solves = [
        Solve(BarrierEvaluator(tmp_path, tsr), SQUARE.scaled(area**0.5), "standard")
        for tsr, area in cases
    ]
    fractions = []
    results = run_solves(solves, False, 2, 60, lambda fraction, _: fractions.append(fraction))
    assert [(result.metrics["tsr"], result.metrics["area"]) for result in results] == cases
    assert fractions == pytest.approx([1 / 3, 2 / 3, 1])


def test_invalid_worker_count_is_rejected_in_threads_too(tmp_path):
    with pytest.raises(InputError, match="`workers` must be between 1 and"):
        run_solves([Solve(BarrierEvaluator(tmp_path, 1), SQUARE, "standard")], True, -1, None, None)
