"""The `custom` problem: any part, taken as drawn and scored by the evaluator that a study names."""

from shapeopt.problems.base import CUSTOM_PROBLEM, ProblemDefinition
from shapeopt.study.config import Study


class CustomProblem(ProblemDefinition[Study]):
    """Brings no evaluator, objective or baseline, and neither moves nor scales a drawing."""

    name = CUSTOM_PROBLEM
