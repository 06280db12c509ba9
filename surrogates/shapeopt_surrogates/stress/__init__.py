"""Linear plane elasticity on quadratic finite elements: the `stress` evaluator."""

from shapeopt_surrogates.stress.conditions import Load, Material, Support
from shapeopt_surrogates.stress.evaluator import StressEvaluator

__all__ = ["Load", "Material", "StressEvaluator", "Support"]
