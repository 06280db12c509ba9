"""Each contract suite fails for an implementation that breaks its protocol."""

import itertools

import numpy as np
import pytest
import shapely

from shapeopt import Parameter, Result, Shape, testing
from shapeopt.problems.base import ProblemDefinition
from shapeopt.search.strategies import Strategy
from shapeopt.study.config import Study

SQUARE = Shape.of(shapely.box(0, 0, 1, 1))


class EvaluatorThatScoresEmptyShapes:
    fidelities = ("standard",)

    def evaluate(self, shape, fidelity):
        return Result("ok", {"mass": shape.area})


class FamilyWithWrongBounds:
    parameters, units, bounds = (Parameter("size", 1, 3),), "m", (0, 0, 1, 1)

    def build(self, values):
        return SQUARE.scaled(values["size"])


class BatchDependentEncoding:
    examples = np.array([[1.0], [2.0]])

    def decode(self, genomes):
        return [SQUARE.scaled(genome[0] / genomes.mean()) for genome in genomes]


class PredictorOfStandardisedScores:
    def fit(self, genomes, scores):
        self.weights = np.linalg.lstsq(genomes, (scores - scores.mean()) / scores.std())[0]

    def predict(self, genomes):
        return genomes @ self.weights, np.ones(len(genomes))


class StrategyWithUnsavedState(Strategy):
    def __init__(self, space, population):
        super().__init__(space, population)
        self.generations = itertools.count(1)

    def ask(self, count):
        return self.space.sample_uniform(count) / next(self.generations)

    def tell(self, offspring, members):
        pass


class UndocumentedStudy(Study):
    pressure: float = 1.0


class UndocumentedProblem(ProblemDefinition):
    study_model = UndocumentedStudy


@pytest.mark.parametrize(
    ("test", "arguments"),
    [
        (
            testing.EvaluatorContract().test_empty_shape_is_a_failed_result,
            (EvaluatorThatScoresEmptyShapes(), SQUARE),
        ),
        (
            testing.FamilyContract().test_members_are_valid_distinct_and_within_bounds,
            (FamilyWithWrongBounds(),),
        ),
        (
            testing.EncodingContract().test_examples_decode_independently_of_their_batch,
            (BatchDependentEncoding(),),
        ),
        (
            testing.PredictorContract().test_predicts_a_smooth_function,
            (PredictorOfStandardisedScores,),
        ),
        (
            testing.StrategyContract().test_resumed_run_equals_an_uninterrupted_one,
            (StrategyWithUnsavedState,),
        ),
        (testing.StrategyContract().test_approaches_the_optimum, ("random",)),
        (testing.ProblemContract().test_every_key_is_documented, (UndocumentedProblem,)),
    ],
)
def test_violation_fails_the_suite(test, arguments):
    with pytest.raises(AssertionError):
        test(*arguments)
