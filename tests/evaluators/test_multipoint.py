from dataclasses import dataclass

import pytest
import shapely

from shapeopt.errors import InputError
from shapeopt.evaluators.multipoint import MultipointEvaluator
from shapeopt.geometry.shape import Shape
from shapeopt.protocols import (
    Metric,
    Result,
    ResultWarning,
    get_metric_definition,
    get_point_count,
    get_point_values,
)

SQUARE = Shape.of(shapely.box(0, 0, 1, 1))


@dataclass(frozen=True)
class ConstantEvaluator:
    result: Result
    fidelities = ("standard",)
    metric_definitions = (Metric("stress", "Stress", "MPa"),)

    def evaluate(self, shape, fidelity):
        return self.result


def make_multipoint(*results):
    return MultipointEvaluator(tuple(map(ConstantEvaluator, results)))


def test_every_point_is_available_to_constraints():
    warning = ResultWarning("not_converged", "residual 0.1")
    evaluator = make_multipoint(
        Result("ok", {"stress": 52, "gap_min": 1}, warnings=(warning,)),
        Result("ok", {"stress": 184, "gap_min": 3}, warnings=(warning,)),
    )
    result = evaluator.evaluate(SQUARE, "standard")
    assert (result.metrics["stress"], result.metrics["gap_min"]) == (118, 1)
    assert get_point_values(result.metrics, "stress", get_point_count(evaluator)) == (52, 184)
    assert get_point_values(result.metrics, "stress_1", 2) == (52,)
    assert result.warnings == (warning,)
    assert get_metric_definition(evaluator, "stress_2").label == "Stress at point 2"


def test_failure_at_one_point_fails_the_design():
    evaluator = make_multipoint(Result("ok", {"stress": 1}), Result("diverged", message="NaN"))
    result = evaluator.evaluate(SQUARE, "standard")
    assert (result.status, result.message) == ("diverged", "at operating point 2: NaN")


def test_metric_that_collides_with_a_point_value_is_rejected():
    result = Result("ok", {"mode": 1, "mode_1": 2})
    with pytest.raises(InputError, match="'mode' and 'mode_1'"):
        make_multipoint(result, result).evaluate(SQUARE, "standard")
