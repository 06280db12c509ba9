"""Problem definitions: all that is known about one kind of part, behind one interface."""

from shapeopt.problems.base import ProblemDefinition
from shapeopt.problems.records import (
    BuildContext,
    DatasetRecipe,
    DesignSpace,
    EvaluationRequest,
    EvaluationTask,
    GeometrySetup,
    TextTable,
)

__all__ = [
    "BuildContext",
    "DatasetRecipe",
    "DesignSpace",
    "EvaluationRequest",
    "EvaluationTask",
    "GeometrySetup",
    "ProblemDefinition",
    "TextTable",
]
